"""Soft labels: what a detector finds in a chip, merged with the user's labels into a scene to train on."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from ...geo.boxes import centred_on, suppress, upright
from ...raster.imagery.reading import Image
from ..architecture import Meaning
from ..colour import grey_threshold, name_colours
from ..detections import FAINT_SCORE, NO_DETECTIONS, Detections
from .dataset import Chip, Target
from .scenes import Scene, ignore_boxes
from .user_labels import NOT_AS_IT_LOOKS, UNKNOWN

# Mean scores over the views. A detection between these two is neither a car nor background in training.
SURE, DOUBTFUL = 0.3, 0.04
PAPER_SURE = 0.25  # where the F1 of the paper's recipe peaks
VIEWS, ENLARGEMENT = 4, 1.15  # Every second view is enlarged by this.
STRIDE_PX = 32  # suits any YOLO
EDGE_PX = 6  # A car that the chip's edge cuts may be missed.

Scan = Callable[[np.ndarray], np.ndarray]  # from a tile's pixels to a `Scanner`'s rows


def detect_augmented(scan: Scan, pixels: np.ndarray, views: int, zoom: float = 1) -> Detections:
    """Detections in these pixels, scored by their mean over turned, enlarged and mirrored views.

    `zoom` is the number of these pixels in one of the detector's.
    """
    found = Detections.join([_detect_in_view(scan, pixels, view, zoom) for view in range(views)])
    boxes, kept, group = suppress(found.boxes, found.scores)
    return Detections(boxes, (np.bincount(group, found.scores) / views).clip(0, 1), found.classes[kept])


def _detect_in_view(scan: Scan, pixels: np.ndarray, view: int, zoom: float) -> Detections:
    scale = (ENLARGEMENT if view % 2 else 1.0) / zoom
    is_mirrored, quarter_turns = divmod(view, 4)
    image = np.rot90(cv2.resize(pixels, None, fx=scale, fy=scale), quarter_turns)
    image = image[::-1] if is_mirrored else image
    height, width = image.shape[:2]
    anchors = scan(np.pad(image, [(0, -height % STRIDE_PX), (0, -width % STRIDE_PX), (0, 0)], "edge"))
    found = Detections.from_anchors(anchors[anchors[:, 5:].sum(axis=1) > FAINT_SCORE])

    boxes = found.boxes
    if is_mirrored:
        boxes[:, 1], boxes[:, 4] = height - boxes[:, 1], -boxes[:, 4]
    for _ in range(quarter_turns):
        boxes[:, :2] = np.column_stack([height - boxes[:, 1], boxes[:, 0]])
        boxes[:, 4] += np.pi / 2
        height, width = width, height
    boxes[:, :4] /= scale
    return replace(found, boxes=upright(boxes))


def subtypes_by_pixels(image: Image, boxes: np.ndarray, paper: bool) -> np.ndarray:
    """Indices into SUBTYPES, by the paper's rule or by ours."""
    is_white = grey_threshold(image, boxes) if paper else name_colours(image, boxes) == "white"
    return np.where(is_white, 0, 1)


def label_chip(chip: Chip, target: Target, teacher: Scan | None, paper: bool) -> Scene:
    """The user's labels on checked ground. The rest is labelled by the teacher, or else unknown."""
    found = detect_augmented(teacher, chip.image.pixels, 1 if paper else VIEWS) if teacher else NO_DETECTIONS
    found = found.on(chip.image.valid & ~chip.checked)
    is_sure = found.scores > (PAPER_SURE if paper else SURE)
    sure = found.take(is_sure)
    doubtful = NO_DETECTIONS if paper else found.take(~is_sure & (found.scores > DOUBTFUL))

    boxes, classes = np.vstack([chip.boxes, sure.boxes]), np.concatenate([chip.classes, sure.classes])
    if target.meaning is Meaning.SUBTYPES:
        classes[len(chip.boxes) :] = UNKNOWN
        seeming = subtypes_by_pixels(chip.image, boxes, paper)
        classes = np.select([classes == UNKNOWN, classes == NOT_AS_IT_LOOKS], [seeming, 1 - seeming], classes)
    has_class = classes != UNKNOWN

    inner = np.s_[EDGE_PX:-EDGE_PX, EDGE_PX:-EDGE_PX]
    known = np.zeros_like(chip.checked)
    known[inner] = (chip.image.valid if teacher else chip.checked)[inner]
    known = ignore_boxes(known, np.vstack([boxes[~has_class], doubtful.boxes]))
    return Scene(chip.image.pixels, known, boxes[has_class], classes[has_class])


def without_held_out(scene: Scene, chip: Chip) -> Scene:
    is_held_out = centred_on(chip.held_out, scene.boxes)
    known = ignore_boxes(scene.known & ~chip.held_out, scene.boxes[is_held_out])
    return replace(scene, known=known, boxes=scene.boxes[~is_held_out], classes=scene.classes[~is_held_out])
