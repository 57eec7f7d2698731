"""`lidar-statistics`: AutoGeoLabel's layers, from the points within a circle around each cell's centre."""

from functools import partial

import numba
import numpy as np

from ..geo.grid import Grid
from ..raster.writing import raster_writer
from ..runtime.progress import stage
from ..runtime.tiles import run_tiles
from ..runtime.workspace import Workspace
from ..tools.lidar import LidarStatistics
from ..vector.area import AreaOfInterest
from .points.blocks import RETURNS
from .points.cloud import Cloud, corner_mm, open_cloud

QUANTITIES = ("elevation", "returns", "intensity")
BANDS = [
    *(f"{quantity}_{statistic}" for quantity in QUANTITIES for statistic in ("min", "max", "mean", "std")),
    "count",
]
TILE_PX = 256  # The sums of a tile of this size fit in the processor's cache.


def lidar_statistics(params: LidarStatistics, workspace: Workspace) -> LidarStatistics.Result:
    aoi = AreaOfInterest(params.area, params.extent)
    with stage(0, 0.6):
        cloud = open_cloud(params.points, params.height_unit, aoi, workspace)
    region = cloud.region(params.resolution)
    tiles = region.tiles(cloud.tile_px(min(params.tile_size, TILE_PX), params.resolution))
    compute = partial(_tile_statistics, cloud, params.diameter)
    writer = raster_writer(params.output, region.grid, BANDS, "float32", np.nan, workspace.provenance)
    with stage(0.6, 1), writer as write:
        for tile, layers in run_tiles(compute, tiles, workspace.scheduler, cloud.threads):
            layers[:, ~region.covers(tile)] = np.nan
            write(tile, layers)
    return {"points": int(cloud.runs["count"].sum())}


def _tile_statistics(cloud: Cloud, diameter_m: float, tile: Grid) -> np.ndarray:
    window = tile.padded(int(diameter_m / 2 / tile.cell_m) + 1)
    return circle_statistics(cloud.read(window)[0], window, diameter_m)[:, *window.slices(tile)]


def circle_statistics(points: np.ndarray, grid: Grid, diameter_m: float) -> np.ndarray:
    """The BANDS of a window's points. Where a circle is empty the count is 0, and the rest NaN."""
    cell_mm = round(1000 * grid.cell_m, 6)
    west, north = corner_mm(grid)
    first_centre = (grid.column + 0.5) * cell_mm - west, (grid.row + 0.5) * cell_mm - north
    return _accumulate(points, *grid.shape, *first_centre, cell_mm, round(500 * diameter_m, 6))


@numba.njit(nogil=True, cache=True, fastmath={"nnan", "nsz", "contract"})
def _accumulate(
    points: np.ndarray, height: int, width: int, x0: float, y0: float, cell: float, radius: float
) -> np.ndarray:
    lows = np.full((height, width, 4), 3e38, np.float32)
    highs = np.full((height, width, 4), -3e38, np.float32)
    sums = np.zeros((height, width, 8))
    per_cell = 1 / cell
    for point in points:
        x, y = point["x"] - x0, point["y"] - y0
        returns, intensity = np.float32(point["returns"] & RETURNS), np.float32(point["intensity"])
        values = point["z"], returns, intensity, np.float32(1)
        top, bottom = int((y - radius) * per_cell + 1), int((y + radius) * per_cell + 1)
        for row in range(max(top, 0), min(bottom, height)):
            room = radius * radius - (row * cell - y) ** 2
            reach = np.sqrt(max(room - 1e-3, 0.0))
            left, right = int((x - reach) * per_cell + 1), int((x + reach) * per_cell + 1)
            for column in range(max(left, 0), min(right, width)):
                for k in range(4):
                    value = values[k]
                    lows[row, column, k] = min(lows[row, column, k], value)
                    highs[row, column, k] = max(highs[row, column, k], value)
                    sums[row, column, k] += value
                    sums[row, column, 4 + k] += np.float64(value) * value
    return _finish(lows, highs, sums)


@numba.njit(nogil=True, cache=True)
def _finish(lows: np.ndarray, highs: np.ndarray, sums: np.ndarray) -> np.ndarray:
    height, width, _ = sums.shape
    layers = np.full((13, height, width), np.nan, np.float32)
    for row, column in np.ndindex(height, width):
        count = layers[12, row, column] = sums[row, column, 3]
        for k in range(3 if count else 0):
            mean = sums[row, column, k] / count
            layers[4 * k, row, column] = lows[row, column, k]
            layers[4 * k + 1, row, column] = highs[row, column, k]
            layers[4 * k + 2, row, column] = mean
            layers[4 * k + 3, row, column] = np.sqrt(max(sums[row, column, 4 + k] / count - mean * mean, 0.0))
    return layers
