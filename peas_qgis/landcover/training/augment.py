"""Variation of training patches, so that a model holds on imagery of other dates."""

import cv2
import numpy as np

from ...geo.codes import NODATA
from ...nets.augmentation import vary_camera
from ...raster.imagery.reading import BLANK

STRENGTHS = (0.2, 1)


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
    pixels = vary_camera(np.dstack(bands), rng, rng.uniform(*STRENGTHS))
    return (pixels[::-1], labels[::-1]) if rng.random() < 0.5 else (pixels, labels)
