"""Undeclared collars: the pure black or white that fills a file beyond the ground that it shows."""

from functools import partial

import cv2
import numpy as np
from rasterio.windows import Window

from .memory import recall
from .raster_files import Patch

THUMBNAIL_PX = 1024
JPEG_SLACK = 0.012  # of full scale
# Saturated white in a single corner may be a roof. More of it than this is not.
LARGEST_ROOF_M2 = 20_000
# A thumbnail decodes the whole file. Of a file larger than this, only a window with a blank edge needs one.
HUGE_PIXELS, BLANK_EDGE_PX = 2**26, 16
COLUMN_PX = 4096  # read at a time, so that a row of blocks stays in GDAL's cache
CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


def in_collar(patch: Patch, values: np.ndarray, bands: list[int], white: float, cell_m: float) -> np.ndarray:
    """Which of a patch's `values` lie in pure black or white that spreads from the file's corners."""
    dataset, key = patch.dataset, (patch.file.version, patch.file.path, *bands, white)
    lossy = dataset.driver.startswith("JP") or dataset.profile.get("compress") in ("jpeg", "webp")
    slack, corners = JPEG_SLACK * white * lossy, recall(("corners", key), partial(_corners, patch, bands))
    brightest = np.iinfo(corners.dtype).max if corners.dtype.kind != "f" else white
    huge = dataset.width * dataset.height > HUGE_PIXELS
    for value in dict.fromkeys([0, white, brightest]):
        pure = _is_pure(corners, value, slack)
        if not pure.any() or (huge and not _has_blank_edge(values, value, slack)):
            continue
        least_px = 0 if value == 0 or pure.sum() > 1 else LARGEST_ROOF_M2 / cell_m**2
        bits = recall(("collar", key, value), partial(_spread, patch, bands, value, slack, least_px))
        if bits is not None:
            rows, columns = (
                np.arange(*span) * cells // size
                for span, cells, size in zip(
                    patch.window.toranges(), _shrunk(dataset.shape), dataset.shape, strict=True
                )
            )
            near = np.unpackbits(bits[rows], axis=1).view(bool)[:, columns]
            return near & _is_pure(values, value, 4 * slack) if near.any() else near
    return np.zeros(values.shape[1:], bool)


def _corners(patch: Patch, bands: list[int]) -> np.ndarray:
    rows, columns = np.mod(CORNERS, np.array(patch.dataset.shape)[:, None]).tolist()
    windows = (Window(column, row, 1, 1) for row, column in zip(rows, columns, strict=True))
    return np.hstack([patch.dataset.read(bands, window=window)[:, 0] for window in windows])


def _has_blank_edge(values: np.ndarray, value: float, slack: float) -> bool:
    edge = _is_pure(np.hstack([values[:, 0], values[:, -1], values[..., 0], values[..., -1]]), value, slack)
    return bool(edge.sum() >= min(BLANK_EDGE_PX, len(edge) / 4))


def _spread(patch: Patch, bands: list[int], value: float, slack: float, least_px: float) -> np.ndarray | None:
    """The ground in which this value means no data, as a thumbnail's bits, unless there is too little."""
    dataset, (height, width) = patch.dataset, _shrunk(patch.dataset.shape)
    scale, pure = dataset.width / width, np.empty((height, width), np.uint8)
    for part in np.array_split(range(width), 1 if patch.file.striped else -(-dataset.width // COLUMN_PX)):
        window = Window(part[0] * scale, 0, len(part) * scale, dataset.height)
        pure[:, part] = _is_pure(
            dataset.read(bands, window=window, out_shape=(height, len(part))), value, slack
        )
    _, patches = cv2.connectedComponents(pure)
    collar = np.isin(patches, patches[CORNERS]) & (patches > 0)
    if collar.sum() * scale**2 < least_px:
        return None
    return np.packbits(cv2.dilate(collar.view(np.uint8), np.ones((3, 3))), axis=1)


def _shrunk(shape: tuple[int, int]) -> list[int]:
    return [max(round(n * THUMBNAIL_PX / max(*shape, THUMBNAIL_PX)), 1) for n in shape]


def _is_pure(values: np.ndarray, value: float, slack: float) -> np.ndarray:
    return np.asarray(((values >= value - slack) & (values <= value + slack)).all(axis=0))
