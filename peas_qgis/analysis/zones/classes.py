"""The area and the share of each class of a map in each zone."""

import json
import re
from functools import partial

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import JSONFeatureSource
from exactextract.raster import NumPyRasterSource

from ...errors import InputError
from ...geo.codes import NODATA
from ...geo.grid import Grid
from ...geo.region import MOST_CELLS, Region, no_overlap
from ...geo.scores import percentage
from ...raster.classes.legend import apply_class_names, is_same_name
from ...raster.classes.reading import ClassRaster
from ...runtime.progress import stage
from ...runtime.tiles import run_tiles
from ...vector.layer import Layer

TILE_PX = 1024
SEALED = ("building", "paved")
LEAST_CELLS = 1e-6  # A zone with less mapped ground than this, which is only rounding, gets NULL.


def class_fields(zones: Layer, mapped: ClassRaster, class_names: str | None) -> dict[str, np.ndarray]:
    grid = mapped.grid
    outlines = zones.to(grid.crs).geometries
    ground = _tiles_around(outlines, grid) & mapped.mosaic.footprint
    if ground.area / grid.cell**2 > MOST_CELLS:
        raise InputError(
            f"{zones.name} covers {ground.area / grid.cell**2:.1e} cells of {mapped}, and the limit is "
            f"{MOST_CELLS:.0e}. Give fewer `zones` at a time."
        )
    index = shapely.STRtree(outlines)
    tiles = Region(grid, ground).tiles(TILE_PX)
    zones_by_tile = [(tile, index.query(tile.outline, predicate="intersects")) for tile in tiles]
    work = [(tile, near) for tile, near in zones_by_tile if len(near)]
    if not work:
        raise no_overlap(zones.name, mapped)
    with stage(0, 0.2):
        (legend,) = apply_class_names(class_names, map=mapped.legend(ground))
    mapped = mapped.named(legend)
    codes = list(mapped.names)
    cells = np.zeros((len(zones), len(codes)))
    with stage(0.2, 1):
        for (_, near), covered in run_tiles(partial(_tile_cells, mapped, outlines), work):
            cells[near] += covered[:, codes]
    total = cells.sum(axis=1)
    cells[total < LEAST_CELLS] = np.nan
    by_name = dict(zip(mapped.names.values(), cells.T, strict=True))
    columns = dict(zip(_field_names(mapped.names), cells.T, strict=True))
    if "TRANSITIONS" in mapped.tags:
        columns |= _net_changes(json.loads(mapped.tags["TRANSITIONS"]), codes, cells)
    fields = {}
    for name, column in columns.items():
        fields[f"{name}_m2"] = column * grid.cell_m**2
        fields[f"{name}_pct"] = 100 * column / total
    if (sealed := _sealed(by_name)) is not None and "sealed" not in columns:
        fields["sealed_pct"] = 100 * sealed / total
    return {**fields, "mapped_pct": percentage(total * grid.cell**2, shapely.area(outlines))}


def _sealed(by_name: dict[str, np.ndarray]) -> np.ndarray | None:
    """A map that has no class for paving cannot tell what is sealed."""
    found = [values for name, values in by_name.items() if any(is_same_name(name, own) for own in SEALED)]
    return np.sum(found, axis=0) if len(found) == len(SEALED) else None


def _net_changes(transitions: list[list[str]], codes: list[int], cells: np.ndarray) -> dict[str, np.ndarray]:
    """Each class's gain less its loss. `transitions` has the earlier and the later class of each code."""
    net = {name: 0 * cells[:, 0] for name, _ in transitions}
    for code, column in zip(codes, cells.T, strict=True):
        if code < len(transitions) and len(set(transitions[code])) > 1:
            before, after = transitions[code]
            net[before] -= column
            net[after] += column
    columns = dict(zip(_field_names(dict(enumerate(net))), net.values(), strict=True))
    if (sealed := _sealed(net)) is not None:
        columns["sealed"] = sealed
    return {f"{name}_net": column for name, column in columns.items()}


def _tiles_around(outlines: np.ndarray, grid: Grid) -> shapely.Geometry:
    """The ground of the tiles that the outlines' bounds reach. It is a simple shape even for many zones."""
    bounds = shapely.bounds(outlines[shapely.area(outlines) > 0])
    north_west, south_east = (grid.to_cells(bounds[:, corner]) / TILE_PX for corner in ([0, 3], [2, 1]))
    spans = np.unique(np.hstack([np.floor(north_west), np.ceil(south_east)]), axis=0) * TILE_PX
    return shapely.union_all(shapely.box(*grid.to_map(spans[:, :2]).T, *grid.to_map(spans[:, 2:]).T))


def _field_names(names: dict[int, str]) -> list[str]:
    """Class names as parts of field names, which any format and any spreadsheet takes as they are."""
    plain = [re.sub(r"\W+", "_", name.casefold()).strip("_") or "class" for name in names.values()]
    reserved = ("mapped", "scanned", "occupancy", "trees_scanned")
    return [
        f"{name}_{code}" if plain.count(name) > 1 or name in reserved else name
        for code, name in zip(names, plain, strict=True)
    ]


def _tile_cells(mapped: ClassRaster, outlines: np.ndarray, work: tuple[Grid, np.ndarray]) -> np.ndarray:
    """For each zone that touches a tile, its cells of each code, those on its edge counted in part."""
    tile, near = work
    parts = shapely.buffer(shapely.intersection(outlines[near], tile.padded(1).outline), 0)
    present = np.flatnonzero(~shapely.is_empty(parts))
    shapes = [part.__geo_interface__ for part in parts[present]]
    features = JSONFeatureSource([{"type": "Feature", "geometry": s, "properties": {}} for s in shapes])
    raster = NumPyRasterSource(mapped.read(tile), *tile.bounds, nodata=NODATA)
    results = exact_extract(raster, features, ["unique", "frac", "count"])
    cells = np.zeros((len(near), NODATA))
    for zone, result in zip(present, results, strict=True):
        found = result["properties"]
        cells[zone, found["unique"].astype(int)] = found["frac"] * found["count"]
    return cells
