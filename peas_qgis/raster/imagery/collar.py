"""Undeclared collars and fill: one flat colour that stands in a file where it shows no ground.

A blob is an unbroken area of one colour, and each is judged as a whole. One that runs out of the window is
followed only until it ends or is large enough, so the cost does not depend on the size of the file.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import cv2
import numpy as np
from rasterio.windows import Window

from ...geo.filters import dilate, erode
from ...runtime.cache import cached
from ..files import Patch

# How far a pixel may be from a colour and still have it, as shares of white.
JPEG_SLACK = 0.012  # Compression moves black and white by this much.
FRINGE_SLACK, FRINGE_PX = 0.048, 8  # It roughens a block's width along the edge of fill by this much.
GLARE_SLACK = 0.2  # An overexposed roof is this near to white around its blob.

# In real imagery, shade that is clipped to black reaches about 200 m², and flat roofs 3,000 m².
LARGEST_SHADOW_M2, LARGEST_ROOF_M2 = 400, 20_000
LEAST_HOLE_M2 = 1_000  # From this size, a blob is told from a roof by its look.
RIM_PX = 2  # The ground around a blob is judged this far out, since resampling blurs the first pixel.
MOST_FADING = 0.5  # Fill is unlike most of that ground.

LEAST_RUN_M, LEAST_RUN_PX = 10, 8  # Real ground seldom has so long a run of equal pixels.
FIRST_REACH_PX, LONGEST_REACH_PX = 16, 512  # how far beyond what is known of a blob each step looks
# These bound what is read. A blob that fills so little of so large a box is a line, such as a seam.
LINE_BOX_PX, LINE_SHARE = 2**18, 0.05
LARGEST_BLOB_PX = 2**22

UNJUDGED, GROUND, FILL = 1, 2, 3  # the states of a pixel that has the colour

Colour = tuple[float, ...]  # a value for each band
Pixel = tuple[int, int]  # a row and a column


def in_collar(patch: Patch, values: np.ndarray, bands: list[int], white: float, cell_m: float) -> np.ndarray:
    """Which of a patch's `values`, those of these `bands`, are fill."""
    dataset = patch.dataset
    is_lossy = dataset.driver.startswith("JP") or dataset.profile.get("compress") in ("jpeg", "webp")
    key = "corners", patch.file.version, patch.file.path, *bands
    corners = cached(key, partial(_read_corners, patch, bands))
    brightest = white if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    usual = {(level,) * len(bands) for level in (0, white, brightest)}
    # An undeclared nodata such as -9999 is darker than any ground, and some programs fill with 254.
    usual |= {colour for colour in corners.values() if max(colour) < 0 or set(colour) == {brightest - 1}}
    runs = _long_runs(values, max(round(LEAST_RUN_M / cell_m), LEAST_RUN_PX))
    # Other fill is a perfect grey, or as saturated as magenta is. It takes three bands to show either.
    unnatural = {colour for colour in runs if len(set(colour)) == 1 or set(colour) == {0, brightest}}
    colours = usual | unnatural if len(bands) >= 3 else usual

    collar = np.zeros(values.shape[1:], bool)
    for colour in colours:
        slack = JPEG_SLACK * white if is_lossy and colour in usual else 0
        seeds = _seeds_on_edges(values, colour, slack) + runs.get(colour, [])
        if not seeds:
            continue
        own_corners = [pixel for pixel, own in corners.items() if _has_colour(np.array(own), colour, slack)]
        # White in a single corner may be a roof, and any other colour may be the ground's own.
        is_collar = max(colour) <= 0 or (colour in usual and len(own_corners) > 1)
        blobs = _Blobs(patch, bands, colour, slack, white, cell_m**2, own_corners if is_collar else [])
        fill = blobs.find_fill(values, seeds)
        if is_lossy and fill.any():
            near = cv2.dilate(fill.view(np.uint8), np.ones((2 * FRINGE_PX + 1,) * 2)) > 0
            fill = near & _has_colour(values, colour, FRINGE_SLACK * white)
        collar |= fill
    return collar


@dataclass(frozen=True)
class _Blobs:
    """The blobs of one colour in a file. One that reaches any of these `corners` is a collar."""

    patch: Patch
    bands: list[int]
    colour: Colour
    slack: float
    white: float
    cell_m2: float
    corners: list[Pixel]

    @property
    def certain_px(self) -> float:
        """The size from which a blob is fill, whatever it looks like."""
        certain_m2 = LARGEST_ROOF_M2 if max(self.colour) > 0 else LARGEST_SHADOW_M2
        return min(certain_m2 / self.cell_m2, LARGEST_BLOB_PX)

    def find_fill(self, values: np.ndarray, seeds: list[Pixel]) -> np.ndarray:
        """The blobs that are fill, among those that hold these pixels of the window."""
        states = _has_colour(values, self.colour, self.slack).view(np.uint8)
        for row, column in seeds:
            if states[row, column] == UNJUDGED:
                size_px, *_ = cv2.floodFill(states, None, (column, row), (GROUND,), flags=8)
                in_file = row + self.patch.window.row_off, column + self.patch.window.col_off
                if size_px >= self.certain_px or self._is_fill(*in_file):
                    cv2.floodFill(states, None, (column, row), (FILL,), flags=8)
        return states == FILL

    def _is_fill(self, row: int, column: int) -> bool:
        """Follow the blob that holds this pixel of the file, in ever larger windows, until it is judged."""
        box, reach_px = Window(column, row, 1, 1), FIRST_REACH_PX
        while True:
            window = self._grown(box, reach_px)
            values = replace(self.patch, window=window).read_colours(self.bands)
            states = _has_colour(values, self.colour, self.slack).view(np.uint8)
            seed = column - window.col_off, row - window.row_off
            size_px, _, _, (left, top, width, height) = cv2.floodFill(states, None, seed, (FILL,), flags=8)
            box = Window(window.col_off + left, window.row_off + top, width, height)
            if size_px >= self.certain_px or self._reaches_corner(box):
                return True
            with_rim = self._grown(box, RIM_PX)
            if with_rim.intersection(window) == with_rim:
                return size_px * self.cell_m2 >= LEAST_HOLE_M2 and self._looks_cut_out(states == FILL, values)
            if width * height > max(LINE_BOX_PX, size_px / LINE_SHARE):
                return False
            reach_px = min(2 * reach_px, LONGEST_REACH_PX)

    def _grown(self, box: Window, reach_px: int) -> Window:
        (top, bottom), (left, right) = box.toranges()
        top, bottom = max(top - reach_px, 0), min(bottom + reach_px, self.patch.file.height)
        left, right = max(left - reach_px, 0), min(right + reach_px, self.patch.file.width)
        return Window(left, top, right - left, bottom - top)

    def _reaches_corner(self, box: Window) -> bool:
        rows, columns = (range(*limits) for limits in box.toranges())
        return any(row in rows and column in columns for row, column in self.corners)

    def _looks_cut_out(self, blob: np.ndarray, values: np.ndarray) -> bool:
        """Whether a whole blob is spotless and ends sharply amid imagery. A roof has vents, or fades out."""
        rim = values[:, dilate(blob, RIM_PX) & ~dilate(blob, RIM_PX - 1)]
        if (rim == rim[:, :1]).all():
            return False
        is_bright = min(self.colour) > (1 - GLARE_SLACK) * self.white
        fading = (GLARE_SLACK if is_bright else FRINGE_SLACK) * self.white
        fades_out = _has_colour(rim, self.colour, fading).mean() > MOST_FADING
        outlines, _ = cv2.findContours(blob.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        enclosed = cv2.drawContours(np.zeros(blob.shape, np.uint8), outlines, -1, 1, cv2.FILLED) > 0
        body = values[:, erode(enclosed, FRINGE_PX)]
        is_spotless = _has_colour(body, self.colour, FRINGE_SLACK * self.white).all()
        return bool(is_spotless and not fades_out)


def _read_corners(patch: Patch, bands: list[int]) -> dict[Pixel, Colour]:
    unstriped = replace(patch, file=replace(patch.file, striped=False))  # One pixel is not worth a strip.
    corners = {}
    for row, column in product((0, patch.file.height - 1), (0, patch.file.width - 1)):
        pixel = replace(unstriped, window=Window(column, row, 1, 1)).read_colours(bands)
        corners[row, column] = tuple(pixel.ravel().tolist())
    return corners


def _long_runs(values: np.ndarray, run_px: int) -> dict[Colour, list[Pixel]]:
    """A pixel in each long run of one colour, by that colour. Rows half a run apart are searched."""
    step = run_px // 2
    rows = values[:, ::step]
    is_repeated = (rows == np.roll(rows, 1, axis=2)).all(axis=0)
    in_run = cv2.erode(is_repeated.view(np.uint8), np.ones((1, run_px), np.uint8)) > 0
    runs: dict[Colour, list[Pixel]] = {}
    for row, column in np.argwhere(_starts(in_run)).tolist():
        runs.setdefault(tuple(rows[:, row, column].tolist()), []).append((row * step, column))
    return runs


def _seeds_on_edges(values: np.ndarray, colour: Colour, slack: float) -> list[Pixel]:
    """A pixel in each run of this colour along the window's edges, where the tip of a blob may show."""
    rows, columns = [0, values.shape[1] - 1], [0, values.shape[2] - 1]
    along_rows = _starts(_has_colour(values[:, rows], colour, slack))
    along_columns = _starts(_has_colour(values[:, :, columns], colour, slack).T)
    seeds = [(rows[edge], column) for edge, column in np.argwhere(along_rows).tolist()]
    return seeds + [(row, columns[edge]) for edge, row in np.argwhere(along_columns).tolist()]


def _starts(mask: np.ndarray) -> np.ndarray:
    """Where each run along the rows of a mask begins."""
    return np.diff(mask, prepend=False) & mask


def _has_colour(values: np.ndarray, colour: Colour, slack: float) -> np.ndarray:
    """Where all the bands of `values` (band, ...) are within `slack` of a colour."""
    has_colour = np.ones(values.shape[1:], bool)
    for band, level in zip(values, colour, strict=True):
        low, high = level - slack, level + slack
        if values.dtype.kind != "f":  # Bytes are compared several times as fast with integers as with floats.
            low, high = math.ceil(low), math.floor(high)
        has_colour &= (band >= low) & (band <= high)
    return has_colour
