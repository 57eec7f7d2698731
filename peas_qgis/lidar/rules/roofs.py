"""Roofs: surfaces that fit planes, and on which pulses end unless they are glass."""

from dataclasses import dataclass

import cv2
import numba
import numpy as np

from ...geo.filters import dilate, erode
from ...geo.planes import fit_plane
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
GLASS_BUMP_M = 0.15  # A cell of a see-through roof is nearer than this to the mean of those around it.
COVERED_M = 0.2  # A roof with a return this far above it lies under a crown.
# The tolerances are at least these multiples of the survey's noise. About nine in ten windows on a true
# plane then pass, and nearly all its points. A noisy window also widens, so that few crowns pass by chance.
NOISE_RMS, NOISE_ON_PLANE, MOST_NOISE_WIDENING = 1.4, 3.0, 1.45
# No plant is this much flatter than the tolerance over so large a facet.
SURE_SHARE, SURE_FACET_M2 = 0.5, 2.0


@dataclass(frozen=True)
class Roofs:
    on_top: np.ndarray  # the cells whose top lies on a roof
    sure: np.ndarray  # the cells that are too flat to be anything but built


def find_roofs(cells: Cells) -> Roofs:
    height = cells.solid[..., 2] - cells.ground
    high = height > LOWEST_ROOF_M
    sparse_widening = 1 / np.sqrt(np.maximum(cells.filled, 0.05))
    noise_rms = NOISE_RMS * cells.noise
    widening = np.maximum(sparse_widening, np.minimum(noise_rms / PLANE_RMS_M, MOST_NOISE_WIDENING))
    reach = np.float32(FULL_REACH_PX) * widening
    planes, residual = _fit_planes(cells.solid, high, reach)
    tolerance = np.where(height < HEDGE_M, np.float32(HEDGE_RMS_M), np.float32(PLANE_RMS_M)) * sparse_widening
    seeds = _facets(cells, residual < np.maximum(tolerance, noise_rms), LEAST_FACET_M2)
    sure = _facets(cells, residual < np.maximum(SURE_SHARE * tolerance, cells.noise), SURE_FACET_M2)
    on_plane = np.maximum(ON_PLANE_M, NOISE_ON_PLANE * cells.noise)
    on_roof = _grow(cells.solid, high, seeds, planes, reach, on_plane)
    is_uncovered = cells.top[..., 2] - cells.solid[..., 2] < COVERED_M
    glass = _see_through(cells, reach, SURE_SHARE * PLANE_RMS_M * sparse_widening, on_plane)
    return Roofs(cells.spread((on_roof & is_uncovered) | glass), sure | glass)


def _see_through(cells: Cells, reach: np.ndarray, tolerance: np.ndarray, on_plane: np.ndarray) -> np.ndarray:
    """Roofs of glass or sheeting, which pulses go through as they do a crown, but whose tops fit planes."""
    passed = cells.split & (cells.index >= 0) & (cells.height > LOWEST_ROOF_M)
    # Fitting is slow, and nearly every crown is too rough to be worth it.
    is_smooth = erode(np.abs(cells.elevation - cv2.blur(cells.elevation, (3, 3))) < GLASS_BUMP_M, 1)
    planes, residual = _fit_planes(cells.top, passed & is_smooth, reach)
    seeds = _facets(cells, residual < tolerance, LEAST_FACET_M2)
    return _grow(cells.top, passed & dilate(seeds, GROWTH_STEPS), seeds, planes, reach, on_plane)


def _facets(cells: Cells, flat: np.ndarray, least_m2: float) -> np.ndarray:
    """The flat cells that lie in patches of at least this area."""
    spread = cells.spread(flat)
    patches = cv2.connectedComponents(spread.view(np.uint8))[1][spread]
    # Counting the flat cells alone is several times as fast as OpenCV's statistics of all cells.
    spread[spread.copy()] = np.bincount(patches)[patches] >= least_m2 / CELL_M**2
    return flat & spread


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _fit_planes(solid: np.ndarray, high: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Around each high return, the plane (slopes east and south, elevation at its corner) and its RMS.

    The RMS is infinite where there is no plane, or only a wall.
    """
    height, width = high.shape
    planes = np.empty((height, width, 3), np.float32)  # It is read only where the RMS is finite.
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
        if n >= LEAST_POINTS:
            east, south, level, rms = fit_plane(n, sx, sy, sz, sxx, sxy, syy, sxz, syz, szz)
            planes[row, column] = east, south, base + level
            residual[row, column] = rms if east * east + south * south < STEEPEST**2 else np.inf
    return planes, residual


@numba.njit(nogil=True, cache=True)
def _grow(
    solid: np.ndarray,
    high: np.ndarray,
    seeds: np.ndarray,
    planes: np.ndarray,
    reach: np.ndarray,
    on_plane: np.ndarray,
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
            radius, best = max(int(reach[row, column] / 1.5), 1), on_plane[row, column]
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
