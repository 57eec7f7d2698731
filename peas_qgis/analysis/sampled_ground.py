"""Checks that a sample is used with the map and the area on which it was drawn, which set its weights."""

import numpy as np
import shapely

from ..errors import InputError
from ..geo.region import Region
from ..raster.classes.reading import ClassRaster
from ..tools.privacy import public_name
from ..vector.layer import Layer
from .sampling import Design, strata_within
from .strata import Strata

STRAY_SHARE = 0.001  # of an area, which may lie outside the sampled ground because of rounding
# The box around this many random points holds less than this share of the ground in 1 sample of 10,000.
LEAST_JUDGED_POINTS, LEAST_SPANNED_SHARE = 25, 0.5


def sampled_strata(
    sampled: ClassRaster, wanted: shapely.Geometry | None, design: Design | None, points: Layer
) -> tuple[Strata, np.ndarray]:
    """The strata that a sample represents, and their cells. `design` is None if PEAS did not draw it."""
    if design and design.digest:
        return _strata_as_drawn(sampled, wanted, design, points.name)
    if design and design.map_name != public_name(str(sampled)):
        raise _another_map(points.name, design, sampled)
    strata = strata_within(sampled, wanted)
    cells = strata.census().cells
    if len(points) >= LEAST_JUDGED_POINTS:
        _refuse_bunched(points, strata, cells.sum())
    return strata, cells


def _strata_as_drawn(
    sampled: ClassRaster, wanted: shapely.Geometry | None, design: Design, sample_name: str
) -> tuple[Strata, np.ndarray]:
    # A copy does not record its area, so both the whole map and the wanted area are tried.
    for area in [None, wanted] if design.is_copy and wanted else [design.area]:
        is_elsewhere = area is not None and not area.intersects(sampled.mosaic.footprint)
        drawn = strata_within(sampled, None if is_elsewhere else area)
        census = drawn.census()
        if census.digest == design.digest:
            break
    else:
        raise _another_map(sample_name, design, sampled)
    if wanted is None:
        return drawn, census.cells
    strata = strata_within(sampled, wanted)
    ground = strata.region.outline
    if area is not None and (ground - area).area > STRAY_SHARE * ground.area:
        raise InputError(
            f"{sample_name} was drawn on only part of this ground, and says nothing of the rest. "
            "Leave `area` and `extent` empty to assess the part that was sampled."
        )
    return strata, strata.census().cells


def _refuse_bunched(points: Layer, strata: Strata, mapped_cells: int) -> None:
    grid, ground = strata.region.grid, strata.region.outline
    spanned = ground & shapely.box(*shapely.total_bounds(points.to(grid.crs).geometries))
    if not 0 < spanned.area < LEAST_SPANNED_SHARE * ground.area:
        return
    share = Strata(strata.mapped, Region(grid, spanned)).census().cells.sum() / max(mapped_cells, 1)
    if share < LEAST_SPANNED_SHARE:
        raise InputError(
            f"The points of {points.name} span only {share:.0%} of {strata.mapped}, and say nothing of the "
            "rest. Give the `area` in which they were sampled."
        )


def _another_map(sample_name: str, design: Design, sampled: ClassRaster) -> InputError:
    return InputError(
        f"{sample_name} was drawn on the map {design.map_name}, and {sampled} is another map or has been "
        "made again, so the points' weights would be wrong. Give the map that it was drawn on as "
        "`sampled_map`, or draw a new sample."
        + (" If it was drawn with an `area` or an `extent`, give that again." if design.is_copy else "")
    )
