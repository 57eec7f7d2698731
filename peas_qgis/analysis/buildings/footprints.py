"""From a map's patches of building to footprints that do not overlap."""

from collections.abc import Iterator

import numpy as np
import shapely

from ...geo.outlines import on_map, without_specks
from ...geo.region import Region
from ...raster.classes.patches import trace_patches
from ...raster.classes.reading import ClassRaster
from .walls import straighten

FINEST_M = 0.5  # Finer cells show gutters and bays, which a cadastre leaves out.


def draw_footprints(mapped: ClassRaster, code: int, region: Region, least_m2: float) -> Iterator[np.ndarray]:
    """Batches of footprints on the map. Each is drawn alone, so two may overlap a little."""
    grid = region.grid
    scale = min(grid.cell_m / FINEST_M, 1)
    for _, patches in trace_patches(mapped, [code], region):
        # Where an outline begins depends on the tiles, unless it is normalised.
        outlines = shapely.normalize(shapely.simplify(without_specks(patches, least_m2 / grid.cell_m**2), 0))
        straight = [straighten(outline) for outline in shapely.transform(outlines, lambda xy: xy * scale)]
        footprints = shapely.get_parts(np.array(straight, object))
        yield on_map(shapely.transform(footprints, lambda xy: xy / scale), grid)


def without_overlaps(footprints: np.ndarray, neighbours: np.ndarray, least_area: float) -> np.ndarray:
    """Of two that overlap, the smaller gives way. `neighbours` include the footprints themselves."""
    trimmed = footprints.copy()
    for own, other in shapely.STRtree(neighbours).query(footprints, "intersects").T:
        if _precedence(neighbours[other]) > _precedence(footprints[own]):
            trimmed[own] -= neighbours[other]
    parts = shapely.get_parts(trimmed)
    return parts[shapely.area(parts) >= least_area]


def _precedence(footprint: shapely.Polygon) -> tuple[float, ...]:
    return footprint.area, *footprint.bounds
