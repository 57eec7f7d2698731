"""Change maps whose truth is known: a real class raster with trees felled, and maps that miss some of it."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio

import peas_qgis as peas

MISSES = {
    "patches": "Half of the felled patches are still canopy in the later map",
    "parts": "Half of each patch is still canopy",
    "unseen": "Half of the patches are canopy in neither map",
    "shaky": "As the first, and each map's outlines wander by a metre",
}
PATCH_RADII_PX = (8, 20)
WANDER_PX = 2


class Felling(NamedTuple):
    change: str  # the output of map-change
    truth: np.ndarray  # on its grid, in its codes


def fell(reference: Path, share: float, miss: str, folder: Path) -> Felling:
    """Fell this share of the canopy, in square patches, and map the change with one of the MISSES."""
    rng = np.random.default_rng(0)
    with rasterio.open(reference) as dataset:
        before, profile = dataset.read(1), dataset.profile
    after, first_map, second_map = before.copy(), before.copy(), before.copy()
    trees = np.argwhere(before == 1)
    for number, (row, column) in enumerate(rng.permutation(trees)):
        if (after != before).sum() >= share * len(trees):
            break
        radius = rng.integers(*PATCH_RADII_PX)
        patch = np.s_[max(row - radius, 0) : row + radius, max(column - radius, 0) : column + radius]
        felled = after[patch] == 1
        after[patch][felled] = 0
        if miss == "parts":
            felled[:, radius:] = False
        is_missed = miss != "parts" and number % 2
        if not is_missed or miss == "unseen":
            second_map[patch][felled] = 0
        if is_missed and miss == "unseen":
            first_map[patch][felled] = 0
    for name, values in [("first", first_map), ("second", second_map)]:
        with rasterio.open(folder / f"{name}.tif", "w", **profile) as dataset:
            dataset.write(_wandering(values, rng) if miss == "shaky" else values, 1)
    change = folder / "change.tif"
    peas.map_change(before=folder / "first.tif", after=folder / "second.tif", largest_shift=0, output=change)
    with rasterio.open(change) as dataset:
        mapped = dataset.read_masks(1) > 0
    return Felling(str(change), np.where(mapped & (before < 3), 3 * before + after, 255))


def _wandering(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows, columns = np.indices(values.shape, np.float32)
    for coordinates in (rows, columns):
        field = cv2.GaussianBlur(rng.standard_normal(values.shape, np.float32), (0, 0), 8)
        coordinates += WANDER_PX * field / field.std()
    moved = cv2.remap(values, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    return np.where(values < 3, np.where(moved < 3, moved, values), values)
