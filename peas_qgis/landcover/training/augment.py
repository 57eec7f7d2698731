"""Variation of training patches, so that a model holds on imagery of other dates."""

import cv2
import numpy as np

from ...geo.codes import NODATA
from ...raster.imagery.reading import BLANK


def cut_varied(
    pixels: np.ndarray, labels: np.ndarray, size_px: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A turned, mirrored and rescaled patch from the middle half of a block, in other light."""
    centre = rng.uniform(0.25, 0.75, 2) * len(labels)
    matrix = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(0, 360), np.exp(rng.uniform(-0.2, 0.2)))
    matrix[:, 2] += size_px / 2 - centre
    size = (size_px, size_px)
    labels = cv2.warpAffine(labels, matrix, size, flags=cv2.INTER_NEAREST, borderValue=(NODATA,))
    bands = [cv2.warpAffine(band, matrix, size, borderValue=(BLANK,)) for band in cv2.split(pixels)]
    if rng.random() < 0.4:
        sigma = rng.uniform(0.4, 1.3)
        bands = [cv2.GaussianBlur(band, (0, 0), sigma) for band in bands]
    pixels = np.dstack(
        [cv2.LUT(band, curve) for band, curve in zip(bands, _tone_curves(len(bands), rng), strict=True)]
    )
    if len(bands) >= 3:
        grey = pixels[..., :3].mean(axis=2, keepdims=True, dtype=np.float32)
        pixels[..., :3] = (grey + np.float32(rng.uniform(0.6, 1.5)) * (pixels[..., :3] - grey)).clip(0, 255)
    return (pixels[::-1], labels[::-1]) if rng.random() < 0.5 else (pixels, labels)


def _tone_curves(bands: int, rng: np.random.Generator) -> np.ndarray:
    """For each band, a table of another exposure, gamma, white balance and haze."""
    strength = rng.uniform(0.2, 1.1)
    balance = rng.normal(0, np.where(np.arange(bands) < 3, 0.07, 0.12))  # infrared varies most
    gain = np.exp(strength * (rng.normal(0, 0.2) + balance))[:, None]
    gamma, haze = np.exp(strength * rng.normal(0, 0.22)), strength * rng.uniform(-0.08, 0.12)
    return (255 * (haze + (1 - haze) * gain * np.linspace(0, 1, 256) ** gamma)).clip(0, 255).astype(np.uint8)
