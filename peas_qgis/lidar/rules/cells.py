"""From points to what the rules look at: each half-metre cell's top, and its highest solid return."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from ...geo.filters import blur, closing, nearest, total
from ..points.blocks import GROUND, LAST, WATER
from ..points.cloud import HAS_BUILDINGS, HAS_GROUND
from ..terrain.ground import CELL_M as COARSE_M
from ..terrain.noise import cell_roughness

CELL_M = 0.5
CELL_MM, COARSE_MM = round(1000 * CELL_M), round(1000 * COARSE_M)
VOXEL_MM, VOXEL_HEIGHT_M, VOXEL_LEVELS = 4000, 2.0, 512
LONELY = 4  # Fewer points than this in 27 voxels are taken for a bird or an echo.
NEAR_GROUND_M = 0.35
WALL_SPAN_M = 2.5  # No bank of earth rises this much across a coarse cell.
WIDEST_GAP_PX = 6  # The gaps between scan lines are narrower than twice this.


@dataclass(frozen=True)
class Cells:
    """Grids of one shape. A point is metres east and south of its cell's corner, and elevation; or NaN."""

    top: np.ndarray  # the highest point
    solid: np.ndarray  # the highest point at which a pulse ended
    index: np.ndarray  # the top's place among the points, or -1
    kind: np.ndarray  # the survey's class of the top
    flags: np.ndarray  # the top's `returns`
    ground: np.ndarray  # elevation
    covered: np.ndarray  # whether the survey saw this ground
    closest: np.ndarray  # the flat index of the nearest cell that has a point
    filled: np.ndarray  # the share of the cells around that have a point
    noise: np.ndarray  # of the survey's points on open ground nearby, in metres

    @cached_property
    def elevation(self) -> np.ndarray:
        """Of the top of each cell, or of the nearest that has one."""
        return self.spread(self.top[..., 2])

    @cached_property
    def height(self) -> np.ndarray:
        """Above the ground, of the top of each cell or of the nearest that has one."""
        return self.spread(self.top[..., 2] - self.ground)

    @cached_property
    def split(self) -> np.ndarray:
        """Whether that top's pulse went on to a later return."""
        return self.spread(self.flags & LAST == 0)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The values of the cells that have points, given to their empty neighbours too."""
        return values.take(self.closest)


def grid_points(points: np.ndarray, terrain: np.ndarray, noise: np.ndarray) -> Cells:
    """The cells of a window's points, over coarse terrain that is refined from the points near it."""
    company = _is_company(points, *terrain.shape)
    top, solid, index, kind, flags, residual, weight = _grid(points, company, terrain)
    ground = terrain + blur(residual, 2) / (blur(weight, 2) + 0.01)
    present = index >= 0
    covered = closing(present, WIDEST_GAP_PX)
    filled = total(present, 12) / np.maximum(total(covered, 12), 1)
    return Cells(top, solid, index, kind, flags, ground, covered, nearest(present)[1], filled, noise)


def coarse_lows(points: np.ndarray, height: int, width: int) -> np.ndarray:
    """The layers of `terrain.LOWS`, on coarse cells."""
    factor = COARSE_MM // CELL_MM
    company = _is_company(points, height * factor, width * factor)
    ground, lowest, seen, wall = _lows(points, company, height, width)
    return np.stack([ground, lowest, seen, cell_roughness(points, height, width), wall], dtype=np.float32)


@numba.njit(nogil=True, cache=True)
def _is_company(points: np.ndarray, height: int, width: int) -> np.ndarray:
    """Which points have others near them. The rest are noise that the survey did not flag."""
    rows, columns = height * CELL_MM // VOXEL_MM + 3, width * CELL_MM // VOXEL_MM + 3
    voxels = np.zeros((rows, columns, VOXEL_LEVELS), np.uint8)
    levels = np.empty(len(points), np.int16)
    for i, point in enumerate(points):
        levels[i] = int(np.floor(point["z"] / VOXEL_HEIGHT_M)) % VOXEL_LEVELS
        place = point["y"] // VOXEL_MM + 1, point["x"] // VOXEL_MM + 1, levels[i]
        voxels[place] = min(voxels[place] + 1, LONELY)
    company = np.ones(len(points), np.bool_)
    for i, point in enumerate(points):
        row, column = point["y"] // VOXEL_MM + 1, point["x"] // VOXEL_MM + 1
        if voxels[row, column, levels[i]] < LONELY:
            near = 0
            for down, right, up in np.ndindex(3, 3, 3):
                near += voxels[row + down - 1, column + right - 1, (levels[i] + up - 1) % VOXEL_LEVELS]
            company[i] = near >= LONELY
    return company


@numba.njit(nogil=True, cache=True)
def _lows(points: np.ndarray, company: np.ndarray, height: int, width: int) -> tuple[np.ndarray, ...]:
    sums, counts = np.zeros((height, width)), np.zeros((height, width))
    lowest, seen = np.full((height, width), np.nan), np.full((height, width), np.nan)
    bottom, top = np.full((height, width), np.inf), np.full((height, width), -np.inf)  # of the ground class
    for i, point in enumerate(points):
        cell = point["y"] // COARSE_MM, point["x"] // COARSE_MM
        seen[cell] = point["kind"] == WATER or seen[cell] == 1
        if not point["returns"] & HAS_GROUND:
            if company[i]:
                lowest[cell] = np.fmin(lowest[cell], point["z"])
        elif point["kind"] in (GROUND, WATER):
            sums[cell] += point["z"]
            counts[cell] += 1
            # Where buildings have a class of their own, walled ground is a terrace or a cliff.
            if point["kind"] == GROUND and not point["returns"] & HAS_BUILDINGS:
                bottom[cell], top[cell] = min(bottom[cell], point["z"]), max(top[cell], point["z"])
    return sums / counts, lowest, seen, top - bottom > WALL_SPAN_M


@numba.njit(nogil=True, cache=True)
def _grid(points: np.ndarray, company: np.ndarray, terrain: np.ndarray) -> tuple[np.ndarray, ...]:
    height, width = terrain.shape
    best = np.full((2, height, width), -1, np.int32)  # of the top, and of the solid
    highest = np.full((2, height, width), -np.inf, np.float32)
    residual, weight = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    for i, point in enumerate(points):
        if not company[i]:
            continue
        row, column = point["y"] // CELL_MM, point["x"] // CELL_MM
        for layer in range(2 if point["returns"] & LAST else 1):
            is_higher = point["z"] > highest[layer, row, column]
            if point["z"] == highest[layer, row, column]:
                # Ties are settled by place, so that the order of the points does not matter.
                rival = points[best[layer, row, column]]
                is_higher = (point["x"], point["y"]) > (rival["x"], rival["y"])
            if is_higher:
                best[layer, row, column], highest[layer, row, column] = i, point["z"]
        above = point["z"] - terrain[row, column]
        if point["kind"] == GROUND if point["returns"] & HAS_GROUND else abs(above) < NEAR_GROUND_M:
            residual[row, column] += np.rint(above * 256) / 256  # such sums are exact in any order
            weight[row, column] += 1
    places = np.full((2, height, width, 3), np.nan, np.float32)
    kind, flags = np.zeros((height, width), np.uint8), np.zeros((height, width), np.uint8)
    for layer, row, column in np.ndindex(2, height, width):
        if best[layer, row, column] >= 0:
            point = points[best[layer, row, column]]
            places[layer, row, column, 0] = (point["x"] - column * CELL_MM) / 1000
            places[layer, row, column, 1] = (point["y"] - row * CELL_MM) / 1000
            places[layer, row, column, 2] = point["z"]
            if layer == 0:
                kind[row, column], flags[row, column] = point["kind"], point["returns"]
    return places[0], places[1], best[0], kind, flags, residual, weight
