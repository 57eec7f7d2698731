"""Photometric augmentation: a patch as another camera, on another day, might give it.

Each change is drawn at random. `strength` scales its chance or its size, and at 1 the changes span those
between national orthophotos and satellite images.
"""

import cv2
import numpy as np

COARSE_CHANCE, MOST_COARSENING = 0.6, 2.15
BLUR_CHANCE, BLUR_PX = 0.25, (0.3, 0.8)
SHARPENING_CHANCE, SHARPENING = 0.25, (0.3, 1.5)
GREY_CHANCE, SATURATION_RANGE = 0.06, 0.5
# Standard deviations of logarithms. Infrared varies more than a visible band does.
EXPOSURE_SPREAD, GAMMA_SPREAD, VISIBLE_SPREAD, INFRARED_SPREAD = 0.2, 0.25, 0.06, 0.12
MOST_HAZE, HAZE_BRIGHTNESS = 0.35, (0.4, 0.9)
MOST_NOISE = 0.025  # of white
JPEG_CHANCE, JPEG_QUALITIES = 0.4, (50, 95)


def vary_camera(pixels: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """Bytes (row, column, band) that are coarser or sharper, in other light, noisier and compressed."""
    height, width, bands = pixels.shape
    if rng.random() < COARSE_CHANCE * strength:
        coarsening = 1 + (MOST_COARSENING - 1) * rng.random() ** 2
        pixels = _resized(pixels, round(width / coarsening), round(height / coarsening), cv2.INTER_AREA)
    if rng.random() < BLUR_CHANCE * strength:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(*BLUR_PX))
    image = pixels.astype(np.float32) / 255
    if rng.random() < SHARPENING_CHANCE:
        image += rng.uniform(*SHARPENING) * (image - cv2.GaussianBlur(image, (0, 0), 1.0))
    image = _in_other_light(np.atleast_3d(image), rng, strength)
    image += rng.normal(0, strength * MOST_NOISE * rng.random() ** 2, (*image.shape[:2], 1))
    pixels = (255 * image).clip(0, 255).astype(np.uint8)
    if rng.random() < JPEG_CHANCE * strength and bands >= 3:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*JPEG_QUALITIES))]
        pixels[..., :3] = cv2.imdecode(cv2.imencode(".jpg", pixels[..., :3], quality)[1], cv2.IMREAD_COLOR)
    return _resized(pixels, width, height, cv2.INTER_LINEAR)


def _in_other_light(image: np.ndarray, rng: np.random.Generator, strength: float) -> np.ndarray:
    """Values from 0 to 1 with another saturation, exposure, white balance, gamma and haze."""
    is_grey = rng.random() < GREY_CHANCE * strength
    saturation = 0 if is_grey else 1 + strength * rng.uniform(-SATURATION_RANGE, SATURATION_RANGE)
    grey = image[..., :3].mean(axis=2, keepdims=True)
    image[..., :3] = grey + saturation * (image[..., :3] - grey)

    exposure = rng.normal(0, EXPOSURE_SPREAD)
    balance = rng.normal(0, np.where(np.arange(image.shape[2]) < 3, VISIBLE_SPREAD, INFRARED_SPREAD))
    gain = np.exp(strength * (exposure + balance * (not is_grey)))
    gamma = np.exp(strength * rng.normal(0, GAMMA_SPREAD))
    haze = strength * MOST_HAZE * rng.random() ** 3
    return (image.clip(0, 1) ** gamma * gain).clip(0, 1) * (1 - haze) + haze * rng.uniform(*HAZE_BRIGHTNESS)


def _resized(pixels: np.ndarray, width: int, height: int, interpolation: int) -> np.ndarray:
    return cv2.resize(pixels, (width, height), interpolation=interpolation).reshape(height, width, -1)
