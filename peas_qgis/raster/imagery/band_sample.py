"""Settling what a mosaic's bands hold, from a sample of all of it and never from the extent in hand."""

import numpy as np
from rasterio.windows import Window

from ...errors import InputError
from ..files import RasterFile, at_overview, reading
from ..mosaic import Mosaic
from .band_order import likely_order
from .bands import RGB, USUAL, BandLayout, Bands, band_numbers, name_bands, white_level

SAMPLE_FILES, SAMPLE_WINDOWS, SAMPLE_PX = 16, 64, 64
FEW_WINDOWS, DENSE_WINDOWS = 16, 576  # Imagery that is mostly blank is sampled again, more densely.
COARSEST_SAMPLE_M = 1.25  # Cells up to this size still show crowns and their shade.
MOST_BLANK = 0.01  # of a window: more, and the edge of a collar could pass for shade


def read_bands(mosaic: Mosaic, given: str | None) -> dict[BandLayout, Bands]:
    """The bands of each layout among the files. An order that the pixels contradict is refused."""
    groups: dict[BandLayout, list[RasterFile]] = {}
    for file in mosaic.files:
        groups.setdefault(file.layout, []).append(file)
    samples = {layout: _sample(mosaic, files) for layout, files in groups.items()}
    names = {
        layout: name_bands(layout, samples[layout], given, str(files[0])) for layout, files in groups.items()
    }
    whites = _white_levels(samples, names)
    bands = {}
    for layout, files in groups.items():
        alpha = names[layout].index("alpha") + 1 if "alpha" in names[layout] else None
        white = 255 if layout.is_palette else whites[layout.dtype]
        bands[layout] = Bands(band_numbers(names[layout]), alpha, white)
        is_assumed = not (given or layout.is_described or layout.is_palette) and names[layout][:3] == RGB
        if is_assumed:
            count = 4 if names[layout][:4] == USUAL else 3
            windows = samples[layout][:count] / white
            if _are_shown(windows).sum() < FEW_WINDOWS:
                windows = _sample(mosaic, files, DENSE_WINDOWS)[:count] / white
            ground_m2 = sum(file.width * file.height * mosaic.cell_m_of(file) ** 2 for file in files)
            _check_order(windows, ground_m2, files[0])
    return bands


def _sample(mosaic: Mosaic, files: list[RasterFile], windows: int = SAMPLE_WINDOWS) -> np.ndarray:
    """Values (band, window, pixel) from all over files of one layout, with NaN where all bands are nodata."""
    chosen = files[:: -(-len(files) // SAMPLE_FILES)]
    across = int(np.sqrt(windows / len(chosen)))
    samples = []
    for file in chosen:
        file = _cheapest_level(mosaic, file)
        width, height = min(SAMPLE_PX, file.width), min(SAMPLE_PX, file.height)
        for row, column in np.ndindex(across, across):
            left = int((column + 0.5) / across * (file.width - width))
            top = int((row + 0.5) / across * (file.height - height))
            with reading(file.path):
                dataset = mosaic.open(file)
                stored = dataset.read(window=Window(left, top, width, height)).reshape(dataset.count, -1)
            with np.errstate(over="ignore"):  # the nodata of 64-bit floats
                values = stored.astype(np.float32)
            if dataset.nodata is not None:
                values[:, (stored == dataset.nodata).all(axis=0)] = np.nan
            # A file smaller than a window is repeated to fill one.
            samples.append(values.take(np.arange(SAMPLE_PX**2), axis=1, mode="wrap"))
    return np.stack(samples, axis=1)


def _cheapest_level(mosaic: Mosaic, file: RasterFile) -> RasterFile:
    """The file itself, unless it is JPEG 2000, which decodes a million pixels for the smallest window.

    An overview will do for bytes. For other types it would dull the highlights that set the white level.
    """
    with reading(file.path):
        dataset = mosaic.open(file)
    if not dataset.driver.startswith("JP2") or file.layout.dtype != "uint8":
        return file
    fitting = sum(factor * mosaic.cell_m_of(file) <= COARSEST_SAMPLE_M for factor in dataset.overviews(1))
    return at_overview(file, fitting - 1) if fitting else file


def _white_levels(
    samples: dict[BandLayout, np.ndarray], names: dict[BandLayout, list[str]]
) -> dict[str, float]:
    """White for each data type. Files with alpha and files without share one, so that no seam shows."""
    values: dict[str, list[np.ndarray]] = {}
    for layout, sample in samples.items():
        if layout.dtype != "uint8" and not layout.is_palette:
            numbers = list(band_numbers(names[layout]).values())[:3]
            values.setdefault(layout.dtype, []).append(sample[np.subtract(numbers, 1)].ravel())
    return {"uint8": 255, **{dtype: white_level(np.concatenate(parts)) for dtype, parts in values.items()}}


def _are_shown(windows: np.ndarray) -> np.ndarray:
    """Which windows are not blank. They are values (band, window, pixel) as shares of white."""
    colours = np.nan_to_num(windows[:3])
    blank = (colours <= 0).all(axis=0) | (colours >= 1).all(axis=0)
    return np.asarray(blank.mean(axis=1) <= MOST_BLANK)


def _check_order(windows: np.ndarray, ground_m2: float, file: RasterFile) -> None:
    shown = _are_shown(windows)
    order = likely_order(np.nan_to_num(windows[:, shown]), ground_m2 * shown.mean()) if shown.any() else None
    if order == RGB:
        raise InputError(
            f"The fourth band of {file} does not look like near infrared, and may hold heights or a mask. "
            "Set `bands` to red,green,blue to leave it out or, if it is infrared, to red,green,blue,nir."
        )
    if order:
        raise InputError(
            f"The colours of {file} do not fit the order red, green, blue. Its bands seem to be "
            f"{', '.join(order)}. Set `bands` to {','.join(order)} or, if it looks natural in QGIS, to "
            f"{','.join(USUAL[: len(order)])}."
        )
