"""Drawn things that are not cars, and the roofs on which most of them stand."""

import cv2
import numpy as np

from peas_qgis.cars.training.drawing import SPRITE_SHAPE

ALONG, ACROSS = np.meshgrid(*(np.linspace(-1, 1, n, dtype=np.float32) for n in SPRITE_SHAPE[::-1]))
ROOF_TONES = [
    (225, 228, 232),
    (195, 190, 182),
    (130, 135, 140),
    (75, 80, 88),
    (190, 110, 85),
    (205, 165, 135),
    (110, 135, 130),
]


def blotches(rng: np.random.Generator, cells: int, shape: tuple[int, int]) -> np.ndarray:
    noise = rng.normal(0, 1, (cells, cells)).astype(np.float32)
    return cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)


def draw_clutter(rng: np.random.Generator) -> np.ndarray:
    """An RGBA sprite of a skip, pallets, a solar panel, a shrub, a stain, a vent, tanks or a dormer."""
    sprite = np.ones((*SPRITE_SHAPE, 4), np.float32)
    tone = rng.choice([rng.uniform(30, 250), rng.uniform(200, 255)])
    sprite[..., :3] = tone * rng.normal(1, rng.choice([0.02, 0.15]), 3)
    oval = (3 * (1 - ALONG**2 - ACROSS**2)).clip(0, 1)
    match rng.integers(9):
        case 0:  # a skip, or a skylight in its frame
            sprite[3:-3, 3:-3, :3] *= rng.uniform(0.3, 1.3)
        case 1:
            sprite[:, :: rng.integers(4, 12), :3] *= rng.uniform(0.2, 0.6)
        case 2:
            sprite[..., :3] = rng.uniform(20, 70) * np.array([0.8, 1, 1.5])
            sprite[:: rng.choice([12, 23]), :, :3] = sprite[:, :: rng.integers(9, 20), :3] = 170
        case 3:
            leaves = 1 + 0.3 * blotches(rng, 7, SPRITE_SHAPE)
            sprite[..., :3] = leaves[..., None] * rng.uniform(25, 90) * np.array([0.85, 1.1, 0.75])
            sprite[..., 3] = oval
        case 4:
            sprite[..., :3] = rng.uniform(30, 130) * np.array([1, rng.uniform(0.8, 1), rng.uniform(0.5, 1)])
            sprite[..., 3] = (oval * (0.5 + 0.4 * blotches(rng, 6, SPRITE_SHAPE))).clip(0, 1)
        case 5:  # a vent in its soot
            box = (np.abs(ALONG) < rng.uniform(0.2, 0.5)) & (np.abs(ACROSS) < 0.7)
            sprite[~box, :3] = 60
            sprite[..., 3] = np.maximum(box, rng.uniform(0.1, 0.6) * oval * (1 - ALONG**2))
        case 6:
            x, y = (ALONG * rng.choice([0.5, 1, 1.5]) + 0.5) % 1 * 2 - 1, ACROSS
            sprite[..., :3] *= (
                0.8 + 0.3 * np.cos(np.arctan2(y, x) * rng.integers(1, 3) + rng.uniform(0, 6))
            )[..., None]
            sprite[..., 3] = x**2 + y**2 < 1
        case 7:  # a dormer, or a box with its dark side
            sprite[rng.uniform(0.6, 1) < ALONG, :3] *= rng.uniform(0.2, 0.8)
            sprite[rng.choice([0, 0.7, 1]) < ACROSS, :3] *= rng.uniform(0.4, 0.95)
        case 8:  # plant with fans
            for x in np.linspace(0, SPRITE_SHAPE[1], rng.integers(3, 6))[1:-1]:
                cv2.circle(sprite, (int(x), 12), int(rng.integers(3, 8)), (50, 50, 55, 1), -1)
    return sprite.clip(0, 255)


def draw_roof(rng: np.random.Generator, size_px: int) -> np.ndarray:
    """Strips of roof in a few materials, some ribbed, with walls' shadows between them."""
    canvas = np.empty((size_px, size_px, 3), np.float32)
    top = 0
    while top < size_px:
        strip = canvas[top : (top := top + int(rng.integers(60, 400)))]
        strip[:] = np.array(ROOF_TONES[rng.integers(len(ROOF_TONES))]) * rng.uniform(0.75, 1.1)
        strip[:, :: rng.integers(4, 50)] *= rng.uniform(0.8, 1.1)
        strip[len(strip) // 2 :] *= rng.choice([1, rng.uniform(0.6, 1.2)])
        strip[: rng.integers(1, 25)] *= rng.uniform(0.3, 1.2)
    for cells in (5, 25):
        canvas *= 1 + rng.uniform(0, 0.04) * blotches(rng, cells, canvas.shape[:2])[..., None]
    return canvas
