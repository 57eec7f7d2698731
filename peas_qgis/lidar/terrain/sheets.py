"""The terrain under a whole survey, made sheet by sheet on a coarse grid.

The sheets lie on a fixed lattice, so the terrain does not depend on the tile size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

from ...geo.filters import interpolate
from ...geo.grid import Grid
from ...geo.region import Region
from ...raster.writing import raster_writer
from ...runtime.progress import stage
from ...runtime.tiles import run_tiles
from ...runtime.workspace import Workspace
from .ground import CELL_M, find_false_ground, find_ground
from .noise import ground_noise
from .water import find_water

SHEET_PX = 1024
SHEET_MARGIN_PX = 192  # The middle of the widest roof is no further than this from the ground.
WIDE_VOID_PX = 51  # A given terrain cannot be interpolated across a void 100 m wide.

# The layers of a coarse tile: the ground where it is known; the lowest surface where it is not; 1 where the
# survey marks water, 0 where it saw anything else; the roughness of its points; and 1 where its ground
# class climbs a wall. All are NaN elsewhere.
LOWS = ["ground", "lowest", "seen", "roughness", "wall"]
TERRAIN = ["terrain", "water", "noise", "false_ground"]
ReadLows = Callable[[Grid], np.ndarray]


@dataclass(frozen=True)
class Layers:
    """Coarse layers in a scratch file."""

    path: Path
    grid: Grid

    def read(self, window: Grid) -> np.ndarray:
        part = window & self.grid
        with rasterio.open(self.path) as dataset:
            values = np.full((dataset.count, *window.shape), np.nan, np.float32)
            if part.size:
                stored = Window.from_slices(*self.grid.slices(part))
                values[:, *window.slices(part)] = dataset.read(window=stored)
        return values

    def under(self, grid: Grid, count: int | None = None) -> np.ndarray:
        """The first so many layers, interpolated on a grid whose lattice subdivides the coarse one."""
        factor = round(CELL_M / grid.cell_m)
        fine = grid.padded(factor, factor)
        column, row, width, height = (n // factor for n in (fine.column, fine.row, fine.width, fine.height))
        coarse = self.read(self.grid.window(column, row, width, height))
        return np.stack([cv2.resize(layer, fine.shape[::-1])[fine.slices(grid)] for layer in coarse[:count]])


def make_terrain(
    workspace: Workspace,
    read_lows: ReadLows,
    lattice: Grid,
    outline: shapely.Geometry,
    tile_px: int,
    threads: int | None = None,
    read_lowest: ReadLows | None = None,
) -> Layers:
    """The layers of TERRAIN within `outline`: its elevation, 1 on water, its noise, and 1 on false ground.

    False ground is a roof that the survey has put in its ground class.
    `read_lowest` gives the lowest surface alone, for the wide voids of a ground that is otherwise known.
    """
    grid = lattice.with_cells(CELL_M).around(outline.bounds).padded(16, 32)
    region = Region(grid, outline.buffer(32 * grid.cell, join_style="mitre"))

    def save(name: str, bands: list[str], compute: ReadLows, tiles: list[Grid]) -> Layers:
        path = workspace.scratch / f"{name}.tif"
        with raster_writer(path, grid, bands, "float32", np.nan, {}, compress="none") as write:
            for tile, layers in run_tiles(compute, tiles, workspace.scheduler, threads):
                write(tile, layers)
        return Layers(path, grid)

    with stage(0, 0.6):
        lows = save("lows", LOWS, read_lows, region.tiles(tile_px))
    lattice_sheets = Region(grid.padded(0, SHEET_PX), region.outline).tiles(SHEET_PX)
    sheets = [sheet & grid for sheet in lattice_sheets if (sheet & grid).size]
    with stage(0.6, 1):
        return save("terrain", TERRAIN, partial(_sheet_terrain, lows, outline, read_lowest), sheets)


def _sheet_terrain(
    lows: Layers, outline: shapely.Geometry, read_lowest: ReadLows | None, sheet: Grid
) -> np.ndarray:
    window = sheet.padded(SHEET_MARGIN_PX, 32) & lows.grid
    ground, lowest, seen, roughness, wall = lows.read(window)
    false_ground = find_false_ground(ground, wall == 1)
    ground[false_ground] = np.nan
    if read_lowest:
        void = np.isnan(ground) & Region(window, outline).covers(window)
        lowest = _lowest_in_voids(void, partial(read_lowest, window))
    if not np.isnan(lowest).all():
        ground = np.where(np.isnan(ground), find_ground(np.fmin(lowest, ground)), ground)
    terrain = interpolate(ground)
    noise = ground_noise(roughness, ~np.isnan(ground))
    return np.stack([terrain, find_water(seen, terrain), noise, false_ground])[:, *window.slices(sheet)]


def _lowest_in_voids(void: np.ndarray, read_lowest: Callable[[], np.ndarray]) -> np.ndarray:
    """The lowest surface in the wide voids, and NaN elsewhere."""
    square = np.ones((WIDE_VOID_PX,) * 2, np.uint8)
    middles = cv2.erode(void.view(np.uint8), square, borderValue=0)
    if not middles.any():
        return np.full(void.shape, np.nan, np.float32)
    lowest = read_lowest()
    middles[np.isnan(lowest)] = 0
    # A void's narrow parts go with it, since the filter knows a large roof by the walls all round it.
    is_near = cv2.dilate(middles, square, iterations=3) > 0
    return np.where(void & is_near, lowest, np.float32("nan"))
