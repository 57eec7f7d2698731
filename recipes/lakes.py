"""Drawn lakes on real ground. The open imagery has little water, and none that fills a whole window."""

import cv2
import numpy as np

from peas_qgis.geo.filters import blur

SHEET_PX = 512  # Each square of this size gets water of its own colour.
SHORE_CELLS, PATCH_CELLS = (
    4,
    6,
)  # across a sheet: the scales of a shore's bends, and of the water's patchiness
FLOODED_SHARES = (0.4, 1)
# Red, green, blue and near infrared of water that is deep, green with algae, muddy, shallow and under cloud.
WATERS = np.array(
    [(22, 34, 48, 15), (42, 68, 44, 25), (112, 100, 74, 45), (60, 112, 112, 25), (84, 96, 104, 35)]
)
MOST_RIPPLE, MOST_PATCHINESS = 5, 0.08  # in grey levels, and as a share of the brightness


def flood(pixels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Four bands with lakes on them, and where those are. The sides must be whole sheets."""
    flooded, is_water = pixels.copy(), np.zeros(pixels.shape[:2], bool)
    for row, column in np.ndindex(*np.floor_divide(is_water.shape, SHEET_PX)):
        sheet = np.s_[row * SHEET_PX : (row + 1) * SHEET_PX, column * SHEET_PX : (column + 1) * SHEET_PX]
        depth = _smooth_noise(SHORE_CELLS, rng) + 0.1 * _smooth_noise(8 * SHORE_CELLS, rng)
        is_water[sheet] = depth <= np.quantile(depth, rng.uniform(*FLOODED_SHARES))
        cover = blur(is_water[sheet], 0.8)[..., None]
        flooded[sheet] = (cover * _water(rng) + (1 - cover) * pixels[sheet]).clip(0, 255)
    return flooded, is_water


def _water(rng: np.random.Generator) -> np.ndarray:
    colour = rng.dirichlet(np.full(len(WATERS), 0.3)) @ WATERS
    patches = 1 + rng.uniform(0, MOST_PATCHINESS) * _smooth_noise(PATCH_CELLS, rng)
    along_px, across_px = rng.uniform(0.5, 3), rng.uniform(0.4, 1)
    ripples = cv2.GaussianBlur(
        rng.normal(size=(SHEET_PX, SHEET_PX)), (0, 0), sigmaX=along_px, sigmaY=across_px
    )
    ripples *= MOST_RIPPLE * rng.random() ** 2 / ripples.std()
    return colour * patches[..., None] + ripples[..., None]


def _smooth_noise(cells: int, rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.normal(size=(cells, cells)), (SHEET_PX, SHEET_PX), interpolation=cv2.INTER_CUBIC)
