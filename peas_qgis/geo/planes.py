"""The least-squares plane through some points, from the sums of their coordinates and products."""

import numba
import numpy as np

LEAST_BREADTH = 0.02  # Points whose scatter is thinner than this lie in a line, as on a wire.


@numba.njit(nogil=True, cache=True, error_model="numpy", inline="always")
def fit_plane(
    n: float,
    sx: float,
    sy: float,
    sz: float,
    sxx: float,
    sxy: float,
    syy: float,
    sxz: float,
    syz: float,
    szz: float,
) -> tuple[float, float, float, float]:
    """The slopes along x and y, z at the origin, and the RMS residual, which is infinite for a line."""
    sxx, sxy, syy = sxx - sx * sx / n, sxy - sx * sy / n, syy - sy * sy / n
    sxz, syz, szz = sxz - sx * sz / n, syz - sy * sz / n, szz - sz * sz / n
    determinant = sxx * syy - sxy * sxy
    if determinant <= LEAST_BREADTH * (sxx + syy) ** 2:
        return 0.0, 0.0, 0.0, np.inf
    along_x = (sxz * syy - syz * sxy) / determinant
    along_y = (syz * sxx - sxz * sxy) / determinant
    level = (sz - along_x * sx - along_y * sy) / n
    squares = max(szz - along_x * sxz - along_y * syz, 0.0)
    return along_x, along_y, level, np.sqrt(squares / (n - 3))
