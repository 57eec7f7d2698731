"""A stratified random sample of a map's cells, for someone to label blind, and the record of its design."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from ..errors import InputError
from ..geo.region import all_blank, choose_region
from ..present.styles import choice_style
from ..raster.classes.reading import ClassRaster
from ..tools.privacy import public_name
from ..tools.source import Source
from ..tools.tables import SAMPLE
from ..vector.geopackage import store_style, write_layer
from ..vector.layer import Layer
from ..vector.reading import read_tags
from .strata import NEAR, STRATA, Strata

LEAST_POINTS = 2  # in a stratum, however small it is
# On a change map, changed ground and the ground near it get this many times as many points per hectare as
# the rest. Net change is estimated best when the density follows each stratum's variance (Neyman allocation).
CHANGE_DENSITY, NEAR_DENSITY = 3, 1.5
# Every point names its map and that map's fingerprint in this field, which a copy in any format keeps.
DRAWN_ON = "drawn_on"


@dataclass(frozen=True)
class Design:
    """What a sample of ours was drawn on."""

    map_name: str
    digest: str | None = None  # of the map's strata; version 0.1 recorded none
    area: shapely.Geometry | None = None  # in the map's CRS, unless all of the map was sampled
    is_copy: bool = False  # A copy has lost the record of its area.


def strata_within(mapped: ClassRaster, area: shapely.Geometry | None) -> Strata:
    return Strata(mapped, choose_region(mapped.grid, mapped.mosaic.footprint, area, mapped))


def write_sample(
    path: Path,
    strata: Strata,
    area: shapely.Geometry | None,
    choices: list[str],
    size: int,
    seed: int,
    tags: dict[str, str],
) -> int:
    """Write points in random order, with nothing that tells the map's class, and say how many."""
    mapped, census = strata.mapped, strata.census()
    if not census.cells.any():
        raise all_blank(mapped)
    rng = np.random.default_rng(seed)
    sizes = allocate(census.cells, strata.is_change, size)
    places = shapely.points(rng.permutation(_draw(strata, census.tile_cells, sizes, rng)))
    origin = f"{public_name(str(mapped))} #{census.digest}"
    fields = {"class": np.full(len(places), None), DRAWN_ON: np.full(len(places), origin, object)}
    area_tag = {"PEAS_SAMPLED_AREA": shapely.to_wkb(area, hex=True)} if area else {}
    write_layer(path, SAMPLE, Layer(places, mapped.grid.crs, fields), "Point", tags | area_tag)
    store_style(path, SAMPLE, choice_style("class", choices, hidden=DRAWN_ON))
    return len(places)


def read_design(sample: Source, points: Layer) -> Design | None:
    """None if the points do not come from `write_sample`."""
    tags = read_tags(sample)
    is_original = tags.get("PEAS_TOOL") == "assess-map"
    field = points.find(DRAWN_ON)
    origins = set(filter(None, points.fields[field])) if field else set()
    if len(origins) > 1:
        raise InputError(
            f"{sample} mixes samples of different maps or areas, whose points have different weights. "
            "Give `reference` one of them at a time."
        )
    if origins:
        map_name, _, digest = str(origins.pop()).rpartition(" #")
        return Design(map_name, digest, shapely.from_wkb(tags.get("PEAS_SAMPLED_AREA")), not is_original)
    return Design(json.loads(tags["PEAS_PARAMETERS"])["map"]) if is_original else None


def allocate(cells: np.ndarray, is_change: np.ndarray, size: int) -> np.ndarray:
    """How many points each stratum gets."""
    present = cells > 0
    if is_change.any():
        is_near = np.arange(STRATA) >= NEAR
        weights = cells * np.select([is_change, is_near], [CHANGE_DENSITY, NEAR_DENSITY], 1)
    else:
        # Half are shared equally, so that a rare class's accuracy is measured too, and half by area.
        weights = present / present.sum() + cells / cells.sum()
    least = np.minimum(cells, LEAST_POINTS)
    spare = max(size - least.sum(), 0)
    running_total = np.rint(spare * np.cumsum(weights) / weights.sum()).astype(int)
    return np.minimum(least + np.diff(running_total, prepend=0), cells)


def _draw(strata: Strata, tile_cells: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random cells' centres. A stratum's cells are numbered tile by tile, so few tiles need be read."""
    totals = tile_cells.sum(axis=0)
    drawn = {stratum: rng.choice(totals[stratum], sizes[stratum], False) for stratum in np.flatnonzero(sizes)}
    centres = []
    for tile, here, ends in zip(strata.tiles, tile_cells, tile_cells.cumsum(axis=0), strict=True):
        values = None
        for stratum, numbers in drawn.items():
            numbers = numbers - (ends - here)[stratum]
            numbers = numbers[(numbers >= 0) & (numbers < here[stratum])]
            if len(numbers):
                values = strata.read(tile) if values is None else values
                rows, columns = np.nonzero(values == stratum)
                centres.append(tile.to_map(np.column_stack([columns[numbers], rows[numbers]]) + 0.5))
    return np.concatenate(centres)
