"""Sites at a spacing, which form a square grid on open ground and follow narrow verges too.

The lattice is cut into squares as wide as the spacing, and each gets at most one site. The squares take
turns in four phases, within which no two are neighbours. So a site depends only on the ground near it,
and not on the tile or the extent.
"""

import math

import numba
import numpy as np

from ...geo.grid import Grid

PHASES = 4


def place_sites(is_free: np.ndarray, window: Grid, spacing_px: float) -> np.ndarray:
    """Which cells are sites. The window's edges must be those of squares."""
    side_px = math.ceil(spacing_px)
    offsets = np.argwhere(np.ones((side_px, side_px), bool))
    from_middle = np.hypot(*(offsets - side_px // 2).T)
    middle_first = offsets[np.argsort(from_middle, kind="stable")]
    first_square = window.row // side_px, window.column // side_px
    return _place(is_free, first_square, side_px, spacing_px, middle_first)


@numba.njit(nogil=True, cache=True)
def _place(
    is_free: np.ndarray, first_square: tuple[int, int], side_px: int, spacing_px: float, offsets: np.ndarray
) -> np.ndarray:
    rows, columns = is_free.shape[0] // side_px, is_free.shape[1] // side_px
    sites = np.full((rows + 2, columns + 2, 2), np.inf)  # of each square, with a rim of empty squares
    is_site = np.zeros(is_free.shape, np.bool_)
    for phase, row, column in np.ndindex(PHASES, rows, columns):
        if 2 * ((first_square[0] + row) % 2) + (first_square[1] + column) % 2 != phase:
            continue
        neighbours = sites[row : row + 3, column : column + 3]
        for index in range(len(offsets)):
            y, x = row * side_px + offsets[index, 0], column * side_px + offsets[index, 1]
            if is_free[y, x] and _is_clear_of(neighbours, y, x, spacing_px):
                sites[row + 1, column + 1] = y, x
                is_site[y, x] = True
                break
    return is_site


@numba.njit(nogil=True, cache=True)
def _is_clear_of(sites: np.ndarray, y: int, x: int, spacing_px: float) -> bool:
    for row, column in np.ndindex(3, 3):
        if (sites[row, column, 0] - y) ** 2 + (sites[row, column, 1] - x) ** 2 < spacing_px**2:
            return False
    return True
