"""Drawn cars, added to real scenes.

Soft labels hold only the cars that the detector already finds. Drawn cars give it examples of the rest.
"""

import cv2
import numpy as np

from ...geo.boxes import centred_on, locate
from ...geo.filters import blur
from .drawing import cast_shadow, choose_colour, draw_car, paste
from .scenes import Scene, ignore_boxes

# A drawn car stands one or two bays from a real one. Bays are these shares of a car's length and width.
BAY_LENGTH, BAY_WIDTH, SIDE_BY_SIDE_CHANCE = 1.3, 1.55, 0.6
_FOOTPRINT = np.array([-0.45, 0, 0.45] * 2), np.repeat([-0.3, 0.3], 3)  # the points that must be free
SHADOW_SPREAD_PX, SHADOW_DEPTHS, BLUR_PX = 4, (0.2, 0.6), (0.4, 1.5)
BLACK_AND_WHITE = (0.2, 99.9)  # percentiles of the scene


def add_drawn_cars(scene: Scene, has_subtypes: bool, rng: np.random.Generator) -> Scene:
    """The scene with drawn cars in free places beside its own, in its light and about as sharp."""
    free = cv2.erode(ignore_boxes(scene.known, scene.boxes).view(np.uint8), np.ones((3, 3))).view(bool)
    paint, cover = np.zeros((2, *scene.pixels.shape), np.float32)
    boxes, classes = [], []
    for box in _neighbouring_bays(scene.boxes, rng):
        if centred_on(free, locate(box[None], *_FOOTPRINT)[0]).all():
            colour = choose_colour(rng)
            sprite = draw_car(colour, rng)
            paste(paint, sprite, box)
            paste(cover, np.dstack([np.ones_like(sprite[..., :3]), sprite[..., 3]]), box)
            free = ignore_boxes(free, box[None])
            boxes.append(box)
            classes.append(int(has_subtypes and colour != "white"))
    if not boxes:
        return scene

    light = np.ones(scene.pixels.shape, np.float32)
    cast_shadow(light, np.array(boxes), rng.normal(0, SHADOW_SPREAD_PX, 2), rng.uniform(*SHADOW_DEPTHS))
    blur_px = rng.uniform(*BLUR_PX)
    paint, cover, light = (blur(layer, blur_px) for layer in (paint, cover, light))
    black, white = np.percentile(scene.pixels[scene.known][::7], BLACK_AND_WHITE, axis=0)
    ground = black + (scene.pixels - black) * light
    pixels = ground * (1 - cover) + black * cover + paint * (white - black) / 255
    all_boxes, all_classes = np.vstack([scene.boxes, boxes]), np.concatenate([scene.classes, classes])
    return Scene(pixels.clip(0, 255).astype(np.uint8), scene.known, all_boxes, all_classes)


def _neighbouring_bays(boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    bays = rng.choice([-2, -1, 1, 2], (len(boxes), 1))
    is_beside = rng.random(bays.shape) < SIDE_BY_SIDE_CHANCE
    centres = locate(boxes, BAY_LENGTH * bays * ~is_beside, BAY_WIDTH * bays * is_beside)[:, 0]
    return np.column_stack([centres, boxes[:, 2:]])
