"""Undeclared collars: the pure black or white that fills a file beyond the ground that it shows."""

from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

THUMBNAIL_PX = 1024
JPEG_SLACK = 0.012  # of full scale
# Saturated white in a single corner may be a roof. More of it than this is not.
LARGEST_ROOF_M2 = 20_000


@dataclass(frozen=True)
class Collar:
    """A collar's value, and on a thumbnail the ground where that value means no data."""

    value: float
    slack: float
    near: np.ndarray

    def covers(self, values: np.ndarray, dataset: DatasetReader, window: Window) -> np.ndarray:
        rows, columns = (
            np.arange(*span) * cells // size
            for span, cells, size in zip(window.toranges(), self.near.shape, dataset.shape, strict=True)
        )
        near = self.near[np.ix_(rows, columns)]
        return near & _is_pure(values, self.value, self.slack) if near.any() else near


def find_collar(dataset: DatasetReader, bands: list[int], white: float, cell_m: float) -> Collar | None:
    """The file's collar, if pure black or white spreads from its corners."""
    rows, columns = [0, 0, -1, -1], [0, -1, 0, -1]
    corners = np.hstack([
        dataset.read(bands, window=Window(column % dataset.width, row % dataset.height, 1, 1))[:, 0]
        for row, column in zip(rows, columns, strict=True)
    ])  # fmt: skip
    lossy = dataset.driver.startswith("JP") or dataset.profile.get("compress") in ("jpeg", "webp")
    slack = JPEG_SLACK * white * lossy
    brightest = np.iinfo(corners.dtype).max if corners.dtype.kind != "f" else white
    for value in dict.fromkeys([0, white, brightest]):
        pure = _is_pure(corners, value, slack)
        if not pure.any():
            continue
        shrink = max(*dataset.shape, THUMBNAIL_PX) / THUMBNAIL_PX
        thumbnail = dataset.read(bands, out_shape=tuple(max(round(n / shrink), 1) for n in dataset.shape))
        _, parts = cv2.connectedComponents(_is_pure(thumbnail, value, slack).view(np.uint8))
        collar = np.isin(parts, parts[rows, columns]) & (parts > 0)
        if value == 0 or pure.sum() > 1 or collar.sum() * (shrink * cell_m) ** 2 > LARGEST_ROOF_M2:
            return Collar(value, 4 * slack, cv2.dilate(collar.view(np.uint8), np.ones((3, 3))) > 0)
    return None


def _is_pure(values: np.ndarray, value: float, slack: float) -> np.ndarray:
    return np.asarray(((values >= value - slack) & (values <= value + slack)).all(axis=0))
