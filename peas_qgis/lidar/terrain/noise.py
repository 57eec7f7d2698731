"""A survey's own noise: how far its points on open ground scatter about a plane.

It is about 0.02 m for LiDAR and 0.1 m for photogrammetry. It is measured near each place, so it does not
depend on the extent or the files, and a survey that was put together from two sensors has both values.
"""

import cv2
import numba
import numpy as np

from ...geo.filters import interpolate
from ...geo.planes import fit_plane
from ..points.blocks import RETURNS
from .ground import CELL_M

CELL_MM = round(1000 * CELL_M)
LEAST_POINTS = 6  # A plane takes three, and the rest measure the scatter.
NOISIEST_M = 0.3  # A rougher cell holds a bush, a kerb or a wall.
BLOCK_PX = 8
LEAST_CELLS = 6  # of open ground in a block


def ground_noise(roughness: np.ndarray, is_ground: np.ndarray) -> np.ndarray:
    """The noise in metres at each coarse cell of a window whose edges lie on whole blocks, or 0.

    Grass and crops only ever add to the scatter, so a block is measured by its lower quartile, and
    takes the least such value of the blocks around it.
    """
    roughness = np.where(is_ground & (roughness < NOISIEST_M), roughness, np.float32("nan"))
    if np.isnan(roughness).all():
        return np.zeros_like(roughness)
    rows, columns = (n // BLOCK_PX for n in roughness.shape)
    blocks = roughness.reshape(rows, BLOCK_PX, columns, BLOCK_PX).swapaxes(1, 2).reshape(rows, columns, -1)
    counts = np.sum(~np.isnan(blocks), axis=2, keepdims=True)
    quartiles = np.take_along_axis(np.sort(blocks), counts // 4, axis=2)  # NaNs are sorted last.
    measured = np.where(counts >= LEAST_CELLS, quartiles, np.float32("inf"))[..., 0]
    smoothest = cv2.erode(measured, np.ones((3, 3)))
    noise = interpolate(np.where(smoothest < NOISIEST_M, smoothest, np.float32("nan")))
    return np.nan_to_num(noise).repeat(BLOCK_PX, axis=0).repeat(BLOCK_PX, axis=1)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def cell_roughness(points: np.ndarray, height: int, width: int) -> np.ndarray:
    """The RMS about a plane of each coarse cell's points. It is NaN where they are few or pulses split."""
    sums = np.zeros((height, width, 10))
    for point in points:
        cell = sums[point["y"] // CELL_MM, point["x"] // CELL_MM]
        # Sums of whole millimetres and centimetres are exact, so the order of the points does not matter.
        x, y, z = float(point["x"] % CELL_MM), float(point["y"] % CELL_MM), np.rint(100.0 * point["z"])
        count = np.nan if point["returns"] & RETURNS > 1 else 1.0
        for number, term in enumerate((count, x, y, z, x * x, x * y, y * y, x * z, y * z, z * z)):
            cell[number] += term
    roughness = np.full((height, width), np.nan, np.float32)
    for row, column in np.ndindex(height, width):
        n, sx, sy, sz, sxx, sxy, syy, sxz, syz, szz = sums[row, column]
        if n >= LEAST_POINTS:
            roughness[row, column] = fit_plane(n, sx, sy, sz, sxx, sxy, syy, sxz, syz, szz)[3] / 100
    return roughness
