"""The patches of a class raster as polygons, whole across its tiles.

Outlines run through the middle of each cell's edge, so they have no stair steps and neighbours never
overlap. Their coordinates are the lattice's columns and rows.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import shapely
from contourpy import FillType, contour_generator

from ...geo.codes import count_codes
from ...geo.grid import Grid
from ...geo.region import Region
from ...runtime.tiles import run_tiles
from .reading import ClassRaster

TILE_PX = 512
# A city's streets or a whole forest would be one polygon that no program can draw. Beyond this many
# vertices, a patch is left in pieces that meet along the edges of tiles.
MOST_VERTICES = 100_000

Pieces = dict[int, np.ndarray]  # outlines, by class code


def trace_patches(
    mapped: ClassRaster, codes: list[int], region: Region, tile_px: int = TILE_PX
) -> Iterator[tuple[int, np.ndarray]]:
    """Batches of the patches of these codes, each with its code."""
    # A tile's outlines reach from its first cells' centres to those of the next tile.
    reach = Region(region.grid.padded(1), region.outline.buffer(2 * region.grid.cell, join_style="mitre"))
    return _join(run_tiles(partial(_trace_tile, mapped, codes), reach.tiles(tile_px)), codes)


def _trace_tile(mapped: ClassRaster, codes: list[int], tile: Grid) -> Pieces:
    values = mapped.read(tile.window(tile.column, tile.row, tile.width + 1, tile.height + 1))
    rows, columns = np.indices(values.shape, float)
    rows += tile.row + 0.5
    columns += tile.column + 0.5
    counts, pieces = count_codes(values), {}
    for code in (code for code in codes if counts[code]):
        tracer = contour_generator(
            columns, rows, values == code, name="threaded", thread_count=1,  # the one that frees the GIL
            fill_type=FillType.ChunkCombinedOffsetOffset,
        )  # fmt: skip
        (points,), (rings,), (owners,) = tracer.filled(0.5, 2)  # type: ignore[misc]
        outlines = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, owners))
        pieces[code] = _straighten(outlines)
    return pieces


def _join(traced: Iterable[tuple[Grid, Pieces]], codes: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    """Finished patches, with their code. Only those that a later tile may continue stay in memory."""
    nothing = np.empty(0, object)
    unfinished = dict.fromkeys(codes, nothing)
    for tile, pieces in traced:
        left, top = tile.column + 0.5, tile.row + 0.5
        right, bottom = left + tile.width, top + tile.height
        for code in codes:
            old, new = unfinished[code], pieces.get(code, nothing)
            near = shapely.intersects(shapely.envelope(old), shapely.box(left, top, right, bottom))
            cut = (shapely.bounds(new)[:, :2] == (left, top)).any(axis=1)
            joined = shapely.disjoint_subset_union_all(np.concatenate([old[near], new[cut]]))
            patches = np.concatenate([old[~near], new[~cut], shapely.get_parts(joined)])
            _, _, east, south = shapely.bounds(patches).T
            waits = (south == bottom) | ((east >= right) & (south >= top))
            waits &= shapely.get_num_coordinates(patches) < MOST_VERTICES
            unfinished[code] = patches[waits]
            yield code, patches[~waits]
    yield from unfinished.items()


def _straighten(outlines: np.ndarray) -> np.ndarray:
    """Without the vertices that lie along straight edges."""
    return shapely.simplify(outlines, 0, preserve_topology=False)
