"""Labelled ground for training a detector, and the varied patches that are cut from it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...geo.boxes import corners, upright
from ...raster.imagery.reading import BLANK

PATCH_PX = 96
MOST_LOG_SCALE = 0.2  # A patch is enlarged or reduced by up to about a fifth.
INSET_PX = 2  # A box is learnt only if its centre lies this far inside the patch.
IGNORED_SCALE = np.array([1, 1, 1.2, 1.4, 1])  # The ignored ground is a little longer and wider than its box.


@dataclass(frozen=True)
class Scene:
    """RGB pixels with their boxes. Only ground that is `known` teaches that nothing is there."""

    pixels: np.ndarray
    known: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    zoom: float = 1.0  # scene pixels in one of the detector's


def ignore_boxes(known: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """`known`, less the ground under boxes that may or may not be objects."""
    known = known.astype(np.uint8)
    for outline in corners(boxes * IGNORED_SCALE):
        cv2.fillConvexPoly(known, np.rint(outline - 0.5).astype(np.int32), 0)
    return known.astype(bool)


def cut_patch(scene: Scene, centre: np.ndarray, rng: np.random.Generator) -> Scene:
    """A patch around `centre` at the detector's resolution: turned, mirrored and a little rescaled."""
    turn = rng.uniform(0, 2 * np.pi)
    scale = np.exp(rng.uniform(-MOST_LOG_SCALE, MOST_LOG_SCALE)) / scene.zoom
    mirror = rng.choice([-1, 1])
    cos, sin = np.cos(turn), np.sin(turn)
    linear = scale * np.array([[cos, -sin], [sin, cos]]) @ np.diag([1, mirror])
    shift = PATCH_PX / 2 - linear @ centre
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])  # OpenCV uses pixel centres.
    size = (PATCH_PX, PATCH_PX)
    pixels = cv2.warpAffine(scene.pixels, matrix, size, borderValue=(BLANK,) * 3)
    known = cv2.warpAffine(scene.known.view(np.uint8), matrix, size, flags=cv2.INTER_NEAREST)

    centres = scene.boxes[:, :2] @ linear.T + shift
    offset = np.abs(centres - PATCH_PX / 2).max(axis=1, initial=0) - PATCH_PX / 2
    boxes = np.column_stack([centres, scene.boxes[:, 2:4] * scale, mirror * scene.boxes[:, 4] + turn])
    whole = offset < -INSET_PX
    cut_off = ~whole & (offset < boxes[:, 2])
    return Scene(pixels, ignore_boxes(known, boxes[cut_off]), upright(boxes[whole]), scene.classes[whole])


def choose_centre(scene: Scene, rng: np.random.Generator, near_boxes: float) -> np.ndarray:
    """A place for a patch: by a box with chance `near_boxes`, and otherwise anywhere."""
    if len(scene.boxes) and rng.random() < near_boxes:
        jitter = rng.uniform(-0.4, 0.4, 2) * PATCH_PX * scene.zoom
        return scene.boxes[rng.integers(len(scene.boxes)), :2] + jitter
    size = np.array(scene.known.shape[::-1])
    inset = np.minimum(0.35 * PATCH_PX * scene.zoom, size / 2)
    return rng.uniform(inset, size - inset)
