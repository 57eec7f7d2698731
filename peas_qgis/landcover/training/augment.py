"""Variation of training patches, so that a model holds on imagery of other dates."""

import cv2
import numpy as np

from ...geo.codes import NODATA
from ...nets.augmentation import vary_camera
from ...raster.imagery.bands import COLOUR_INFRARED, USUAL
from ...raster.imagery.reading import BLANK
from ..architecture import TOKEN_PX, WINDOW_PX
from ..models import dino_bands
from .blocks import Patch

SCALE_RANGE = 0.25  # as a logarithm
STRENGTHS = (0.2, 1)
NO_BLUE_CHANCE, NO_INFRARED_CHANCE = 0.1, 0.5  # so that a dino network can do without either band
# Standard deviations of the changes that are made to a patch whose tokens are fixed, in grey levels or as
# logarithms. They keep the branch on the pixels from relying on exact colours.
CONTRAST_SPREAD, BRIGHTNESS_SPREAD, TINT_SPREAD = 0.15, 12, 4


def cut_varied(block: Patch, core_px: int, side_px: int, rng: np.random.Generator) -> Patch:
    """A turned, mirrored and rescaled patch around a place in a block's core, as from another camera."""
    centre = len(block.labels) / 2 + rng.uniform(-core_px / 2, core_px / 2, 2)
    scale = np.exp(rng.uniform(-SCALE_RANGE, SCALE_RANGE))
    matrix = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(0, 360), scale)
    matrix[:, 2] += side_px / 2 - centre
    size = (side_px, side_px)
    labels = cv2.warpAffine(
        np.array(block.labels), matrix, size, flags=cv2.INTER_NEAREST, borderValue=(NODATA,)
    )
    bands = [
        cv2.warpAffine(band, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        for band in cv2.split(np.array(block.pixels))
    ]
    pixels = vary_camera(np.dstack(bands), rng, rng.uniform(*STRENGTHS))
    return Patch(pixels[::-1], labels[::-1]) if rng.random() < 0.5 else Patch(pixels, labels)


def cut_view(block: Patch, core_px: int, bands: list[str], rng: np.random.Generator) -> Patch:
    """A varied window for the dino encoder. Bands that repeat one another still do."""
    view = cut_varied(block, core_px, WINDOW_PX, rng)
    if bands == USUAL and rng.random() < NO_BLUE_CHANCE:
        bands = dino_bands(COLOUR_INFRARED)
        return view._replace(pixels=view.pixels[..., [USUAL.index(name) for name in bands]])
    return view._replace(pixels=view.pixels[..., [bands.index(name) for name in bands]])


def crop_view(view: Patch, side_px: int, rng: np.random.Generator) -> Patch:
    """A part of an encoded window, in slightly other light and perhaps without its infrared."""
    last = (WINDOW_PX - side_px) // TOKEN_PX
    top, left = TOKEN_PX * rng.integers(-2, last + 3, 2).clip(0, last)  # The edges get their share.
    patch = view.crop(top, left, side_px)
    pixels = patch.pixels.astype(np.float32)
    infrared_excess = (pixels[..., 3] - pixels[..., 0]) * (rng.random() > NO_INFRARED_CHANCE)
    offsets = rng.normal(0, BRIGHTNESS_SPREAD) + rng.normal(0, TINT_SPREAD, 4)
    pixels = (pixels - BLANK) * np.float32(np.exp(rng.normal(0, CONTRAST_SPREAD))) + np.float32(
        BLANK + offsets
    )
    pixels[..., 3] = pixels[..., 0] + infrared_excess
    return patch._replace(pixels=pixels)
