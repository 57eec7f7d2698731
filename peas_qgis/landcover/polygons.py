"""Clean polygons from a class raster, whole across its tiles."""

from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import shapely

from ..geo.classes import NODATA, ClassRaster
from ..geo.geopackage import store_style
from ..geo.grid import Grid
from ..geo.outlines import on_map, trace
from ..geo.styles import category_style, class_colours
from ..geo.tiles import run_tiles
from ..geo.vectors import Layer, layer_writer

LAYER = "land_cover"
SPECK_M2 = 3.0  # smaller patches are dropped, and smaller holes filled


def write_polygons(mapped: ClassRaster, tiles: list[Grid], path: Path, tags: dict[str, str]) -> None:
    """Only patches that reach the current row of tiles stay in memory, to be joined with the next."""
    names = {code: name for code, name in mapped.names.items() if name != "other"}
    unfinished = {code: np.empty(0, object) for code in names}
    with layer_writer(path, LAYER, "Polygon", tags) as add:
        traced = run_tiles(partial(_trace_tile, mapped, list(names)), tiles)
        for bottom, row in groupby(traced, key=lambda item: item[0].row + item[0].height):
            outlines, codes, cut = (
                np.concatenate(part) for part in zip(*(patches for _, patches in row), strict=True)
            )
            for code, name in names.items():
                joined = _join(np.concatenate([unfinished[code], outlines[cut & (codes == code)]]))
                reaches = (shapely.bounds(joined)[:, 3] == bottom) & (
                    bottom < tiles[-1].row + tiles[-1].height
                )
                unfinished[code] = joined[reaches]
                add(
                    _features(
                        np.concatenate([outlines[~cut & (codes == code)], joined[~reaches]]),
                        code,
                        name,
                        mapped.grid,
                    )
                )
    colours = class_colours(names)
    store_style(path, LAYER, category_style("class", {names[code]: colours[code] for code in names}, "fill"))


def _trace_tile(
    mapped: ClassRaster, wanted: list[int], tile: Grid
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A tile's patches, their codes, and whether the tile's edge cuts them."""
    values = mapped.read(tile)
    outlines, codes = trace(values, np.isin(values, wanted) & (values != NODATA), tile)
    edges = [tile.column, tile.row, tile.column + tile.width, tile.row + tile.height]
    return outlines, codes, (shapely.bounds(outlines) == edges).any(axis=1)


def _join(outlines: np.ndarray) -> np.ndarray:
    return shapely.get_parts(shapely.disjoint_subset_union_all(outlines)) if len(outlines) else outlines


def _features(outlines: np.ndarray, code: int, name: str, grid: Grid) -> Layer:
    """Outlines through the middle of each cell's edge: no stair steps, and neighbours still never overlap."""
    rings, owner = shapely.get_rings(
        outlines[shapely.area(outlines) * grid.cell_m**2 >= SPECK_M2], return_index=True
    )
    large = shapely.area(shapely.polygons(rings)) * grid.cell_m**2 >= SPECK_M2
    corners, ring = shapely.get_coordinates(shapely.segmentize(rings[large], 1), return_index=True)
    within = ring[1:] == ring[:-1]
    polygons = np.empty(0, object)
    if within.any():
        smooth = shapely.linearrings(
            (corners[1:] + corners[:-1])[within].round() / 2, indices=ring[1:][within]
        )
        polygons = on_map(
            shapely.simplify(shapely.polygons(smooth, indices=owner[large]), 0, preserve_topology=False), grid
        )
    fields = {
        "class": np.full(len(polygons), name, object),
        "code": np.full(len(polygons), code),
        "area_m2": shapely.area(polygons) * grid.unit_m**2,
    }
    return Layer(polygons, grid.crs, fields)
