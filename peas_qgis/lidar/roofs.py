"""Roofs: surfaces on which pulses end, and which fit planes."""

import numba
import numpy as np

from ..geo.filters import larger_than
from .cells import CELL_M, Cells

LOWEST_ROOF_M = 1.8  # a shed's; cars are lower
PLANE_POINTS, LEAST_POINTS = 11, 6  # a plane's window widens until it should hold this many returns
FULL_REACH_PX = np.sqrt(PLANE_POINTS / np.pi)  # its radius when every cell has a return
PLANE_RMS_M = 0.05  # ranging noise and roof tiles; it widens with the window
# A clipped hedge is nearly as flat as a roof, so what is as low as one must be flatter.
HEDGE_M, HEDGE_RMS_M = 3.0, 0.025
STEEPEST = 2.5  # rise over run; steeper planes are walls
LEAST_FACET_M2 = 1.0  # foliage fits a plane by chance, but not in several cells side by side
ON_PLANE_M, GROWTH_STEPS = 0.08, 6


def roof_elevations(cells: Cells) -> np.ndarray:
    """The elevation of each solid return that lies on a roof, and NaN elsewhere."""
    height = cells.solid[..., 2] - cells.ground
    high = height > LOWEST_ROOF_M
    widening = 1 / np.sqrt(np.maximum(cells.filled, 0.05))
    reach = np.float32(FULL_REACH_PX) * widening
    planes, residual = _fit_planes(cells.solid, high, reach)
    flat = residual < np.where(height < HEDGE_M, HEDGE_RMS_M, PLANE_RMS_M) * widening
    seeds = flat & (np.hypot(planes[..., 0], planes[..., 1]) < STEEPEST)
    seeds &= larger_than(cells.spread(seeds), LEAST_FACET_M2 / CELL_M**2)
    return np.where(_grow(cells.solid, high, seeds, planes, reach), cells.solid[..., 2], np.float32("nan"))


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _fit_planes(solid: np.ndarray, high: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Around each high return, the plane (slopes east and south, elevation at its corner) and its RMS."""
    height, width = high.shape
    planes = np.zeros((height, width, 3), np.float32)
    residual = np.full((height, width), np.inf, np.float32)
    for row, column in np.ndindex(height, width):
        if not high[row, column]:
            continue
        radius, base = reach[row, column], solid[row, column, 2]
        n = sx = sy = sz = sxx = sxy = syy = sxz = syz = szz = 0.0
        for r in range(max(row - int(radius), 0), min(row + int(radius) + 1, height)):
            for c in range(max(column - int(radius), 0), min(column + int(radius) + 1, width)):
                z = solid[r, c, 2] - base
                if (r - row) ** 2 + (c - column) ** 2 <= radius * radius and z == z:
                    x, y = solid[r, c, 0] + (c - column) * CELL_M, solid[r, c, 1] + (r - row) * CELL_M
                    n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
                    sxx, sxy, syy = sxx + x * x, sxy + x * y, syy + y * y
                    sxz, syz, szz = sxz + x * z, syz + y * z, szz + z * z
        sxx, sxy, syy = sxx - sx * sx / n, sxy - sx * sy / n, syy - sy * sy / n
        sxz, syz, szz = sxz - sx * sz / n, syz - sy * sz / n, szz - sz * sz / n
        determinant = sxx * syy - sxy * sxy
        if (
            n >= LEAST_POINTS and determinant > 0.02 * (sxx + syy) ** 2
        ):  # or the points are in a line, as on a wire
            east, south = (sxz * syy - syz * sxy) / determinant, (syz * sxx - sxz * sxy) / determinant
            planes[row, column] = east, south, base + (sz - east * sx - south * sy) / n
            residual[row, column] = np.sqrt(max(szz - east * sxz - south * syz, 0.0) / (n - 3))
    return planes, residual


@numba.njit(nogil=True, cache=True)
def _grow(
    solid: np.ndarray, high: np.ndarray, seeds: np.ndarray, planes: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """The seeds, and the returns that continue their planes: out to eaves, up to ridges, under crowns."""
    height, width = high.shape
    joined = np.where(seeds, 0, 255).astype(np.uint8)  # the step at which each return joined a roof
    candidates = np.argwhere(high & ~seeds)
    for step in range(1, GROWTH_STEPS + 1):
        for i in range(len(candidates)):
            row, column = int(candidates[i, 0]), int(candidates[i, 1])
            if joined[row, column] < step:
                continue
            radius, best = max(int(reach[row, column] / 1.5), 1), ON_PLANE_M
            x, y, z = solid[row, column]
            for r in range(max(row - radius, 0), min(row + radius + 1, height)):
                for c in range(max(column - radius, 0), min(column + radius + 1, width)):
                    if joined[r, c] == step - 1:
                        east, south, level = planes[r, c]
                        level += (east * (column - c) + south * (row - r)) * CELL_M
                        if abs(level + east * x + south * y - z) < best:
                            best, joined[row, column] = abs(level + east * x + south * y - z), step
                            planes[row, column] = east, south, np.float32(level)
    return joined < 255
