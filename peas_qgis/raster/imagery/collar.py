"""Undeclared collars and fill: the pure black or white that stands in a file where it shows no ground.

Each unbroken patch of pure black or white is judged as a whole. One that runs out of the window is followed
only until it ends or is large enough, so the answer does not depend on the window, nor the cost on the file.
"""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from rasterio.windows import Window

from ...geo.filters import dilate, erode
from ...runtime.cache import cached
from ..files import Patch

JPEG_SLACK = 0.012  # of full scale
JPEG_FRINGE_PX, JPEG_FRINGE_SLACK = 8, 0.048  # Compression roughens a block's width of fill, by so much.
# Shade that is clipped to black reaches about 200 m² in real imagery, and saturated roofs 3,000 m².
LARGEST_SHADOW_M2, LARGEST_ROOF_M2 = 400, 20_000
# From this size, white at the edge of the imagery is told from a roof by its look.
LEAST_BAY_M2 = 1_000
# A saturated roof is nearly white around the patch too, and the ground beside fill is not.
GLARE = 0.8  # of white
RIM_PX = 2  # How far out that is judged: resampling and compression blur the first pixel.
SPARSE_STEP_PX = 4  # between the pixels at which a window is first searched
FIRST_REACH_PX, LONGEST_REACH_PX = 16, 512  # how far beyond what is known of a patch each step looks
# These two bound what is read. A patch that fills so little of so large a box is a line, such as a seam.
LINE_BOX_PX, LINE_SHARE = 2**18, 0.05
LARGEST_PATCH_PX = 2**22


@dataclass(frozen=True)
class _Fill:
    """One value that may be fill in one file."""

    patch: Patch
    bands: list[int]
    value: float
    slack: float
    cell_m: float
    corners: list[tuple[int, int]]  # the rows and columns of the file's corners from which it spreads

    @property
    def certain_px(self) -> float:
        """The size from which a patch is fill, wherever it lies."""
        certain_m2 = LARGEST_ROOF_M2 if self.value > 0 else LARGEST_SHADOW_M2
        return min(certain_m2 / self.cell_m**2, LARGEST_PATCH_PX)

    @property
    def least_px(self) -> float:
        """The size below which a patch is fill only if it holds a corner."""
        return min(LEAST_BAY_M2 / self.cell_m**2, self.certain_px)

    def find(self, values: np.ndarray) -> np.ndarray | None:
        """Which of the window's values are fill, unless none is."""
        pure = _is_pure(values, self.value, self.slack)
        if not pure.any():
            return None
        # Most windows hold only glints and specks of shade, which are not worth labelling one by one.
        seeds = _seeds_on_edge(pure)
        if _rough_largest_px(pure) < self.least_px / 2 and not any(self._follow(*seed) for seed in seeds):
            return None
        count, labels = cv2.connectedComponents(pure.view(np.uint8))
        sizes_px = np.bincount(labels[pure], minlength=count)
        is_fill = sizes_px >= self.certain_px
        doubtful = {labels[seed]: seed for seed in seeds}
        for label in np.flatnonzero(~is_fill & (sizes_px >= self.least_px)):
            doubtful[label] = divmod(int(np.argmax(labels == label)), labels.shape[1])
        for label, seed in doubtful.items():
            is_fill[label] = is_fill[label] or self._follow(*seed)
        return is_fill[labels] if is_fill.any() else None

    def _follow(self, row: int, column: int) -> bool:
        """Whether the patch that holds this pixel of the window is fill."""
        row, column = row + self.patch.window.row_off, column + self.patch.window.col_off
        box, reach_px = Window(column, row, 1, 1), FIRST_REACH_PX
        while True:
            window = self._grown(box, reach_px)
            values = replace(self.patch, window=window).read_colours(self.bands)
            _, labels = cv2.connectedComponents(_is_pure(values, self.value, self.slack).view(np.uint8))
            inside = labels == labels[row - window.row_off, column - window.col_off]
            if inside.sum() >= self.certain_px or self._holds_corner(inside, window):
                return True
            left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
            box = Window(window.col_off + left, window.row_off + top, width, height)
            with_rim = self._grown(box, RIM_PX)
            if with_rim.intersection(window) == with_rim:
                is_at_edge = (with_rim.width, with_rim.height) != (width + 2 * RIM_PX, height + 2 * RIM_PX)
                return self._is_bay(inside, values, is_at_edge)
            if width * height > max(LINE_BOX_PX, inside.sum() / LINE_SHARE):
                return False
            reach_px = min(2 * reach_px, LONGEST_REACH_PX)

    def _grown(self, box: Window, reach_px: int) -> Window:
        (top, bottom), (left, right) = box.toranges()
        rows = max(top - reach_px, 0), min(bottom + reach_px, self.patch.file.height)
        columns = max(left - reach_px, 0), min(right + reach_px, self.patch.file.width)
        return Window(columns[0], rows[0], columns[1] - columns[0], rows[1] - rows[0])

    def _holds_corner(self, inside: np.ndarray, window: Window) -> bool:
        places = ((row - window.row_off, column - window.col_off) for row, column in self.corners)
        return any(
            0 <= row < window.height and 0 <= column < window.width and inside[row, column]
            for row, column in places
        )

    def _is_bay(self, inside: np.ndarray, values: np.ndarray, is_at_edge: bool) -> bool:
        """Whether a whole white patch meets the file's edge or black fill, and looks like no roof."""
        if inside.sum() < self.least_px:
            return False
        rim = values[:, dilate(inside, RIM_PX) & ~dilate(inside, RIM_PX - 1)]
        if not (is_at_edge or _is_pure(rim, 0, self.slack).any()):
            return False
        # Most roofs have vents or skylights, which are holes in the patch.
        outlines, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        enclosed = cv2.drawContours(np.zeros(inside.shape, np.uint8), outlines, -1, 1, cv2.FILLED) > 0
        body = values[:, erode(enclosed, JPEG_FRINGE_PX)]
        is_spotless = _is_pure(body, self.value, JPEG_FRINGE_SLACK * self.value).all()
        has_glare = 2 * (rim > GLARE * self.value).all(axis=0).sum() > rim.shape[1]
        return bool(is_spotless and not has_glare)


def in_collar(patch: Patch, values: np.ndarray, bands: list[int], white: float, cell_m: float) -> np.ndarray:
    """Which of a patch's `values`, those of these `bands`, are black or white fill."""
    dataset = patch.dataset
    is_lossy = dataset.driver.startswith("JP") or dataset.profile.get("compress") in ("jpeg", "webp")
    slack = JPEG_SLACK * white * is_lossy
    key = "corners", patch.file.version, patch.file.path, *bands
    corner_values = cached(key, partial(_read_corners, patch, bands))
    brightest = np.iinfo(values.dtype).max if values.dtype.kind != "f" else white
    collar = np.zeros(values.shape[1:], bool)
    # An undeclared nodata such as -9999 is darker than any ground, and some programs fill with 254.
    in_corners = {float(pixel.flat[0]) for pixel in corner_values.values()}
    unusual = [value for value in in_corners if value < 0 or (value == brightest - 1 and not is_lossy)]
    for value in dict.fromkeys([0, white, brightest, *unusual]):
        corners = [corner for corner, pixel in corner_values.items() if _is_pure(pixel, value, slack).all()]
        if value > 0 and len(corners) == 1:  # White in a single corner may be a roof.
            corners = []
        fill = _Fill(patch, bands, value, slack, cell_m, corners).find(values)
        if fill is not None and is_lossy:
            near = cv2.dilate(fill.view(np.uint8), np.ones((2 * JPEG_FRINGE_PX + 1,) * 2)) > 0
            fill = near & _is_pure(values, value, JPEG_FRINGE_SLACK * white)
        if fill is not None:
            collar |= fill
    return collar


def _read_corners(patch: Patch, bands: list[int]) -> dict[tuple[int, int], np.ndarray]:
    unstriped = replace(patch, file=replace(patch.file, striped=False))  # One pixel is not worth a strip.
    return {
        (row, column): replace(unstriped, window=Window(column, row, 1, 1)).read_colours(bands)
        for row in (0, patch.file.height - 1)
        for column in (0, patch.file.width - 1)
    }


def _seeds_on_edge(pure: np.ndarray) -> list[tuple[int, int]]:
    """The row and column of the first pixel of each run along the array's edges."""

    def starts(line: np.ndarray) -> list[int]:
        return np.flatnonzero(np.diff(line, prepend=False) & line).tolist()

    rows, columns = (0, pure.shape[0] - 1), (0, pure.shape[1] - 1)
    along_rows = [(row, column) for row in rows for column in starts(pure[row])]
    along_columns = [(row, column) for column in columns for row in starts(pure[:, column])]
    return along_rows + along_columns


def _rough_largest_px(pure: np.ndarray) -> int:
    sparse = np.ascontiguousarray(pure[::SPARSE_STEP_PX, ::SPARSE_STEP_PX])
    _, labels = cv2.connectedComponents(sparse.view(np.uint8))
    return int(np.bincount(labels[sparse], minlength=1).max()) * SPARSE_STEP_PX**2


def _is_pure(values: np.ndarray, value: float, slack: float) -> np.ndarray:
    """Where all the bands are within `slack` of `value`."""
    low, high = value - slack, value + slack
    if values.dtype == np.uint8:  # Bytes are compared several times as fast with bytes as with floats.
        if value:
            return np.asarray(values.min(axis=0) >= np.uint8(np.ceil(low)))
        return np.asarray(values.max(axis=0) <= np.uint8(high))
    return np.asarray(((values >= low) & (values <= high)).all(axis=0))
