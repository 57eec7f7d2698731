"""Soft labels: what a detector finds in a scene when it looks from several sides."""

from collections.abc import Callable

import cv2
import numpy as np

from .boxes import suppress, upright

FAINT = 0.05  # the least score that counts as a sighting
STRIDE_PX = 32  # suits any YOLO

Scan = Callable[[np.ndarray], np.ndarray]


def read_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Boxes, scores and classes from a scanner's rows, with one box for each object.

    Classes are subtypes of one thing, so their scores add: a silver car is no less a car.
    """
    scores = rows[:, 5:].sum(axis=1).clip(0, 1)
    boxes, kept, _ = suppress(upright(rows[:, :5].astype(float)), scores)
    return boxes, scores[kept], rows[kept, 5:].argmax(axis=1)


def look(scan: Scan, pixels: np.ndarray, zoom: float, views: int) -> tuple[np.ndarray, ...]:
    """Boxes in the scene's pixels, their mean score over turned and rescaled views, and classes."""
    sightings = []
    for view in range(views):
        scale = (1.15 if view % 2 else 1.0) / zoom
        image = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
        image = np.rot90(image, view % 4)
        flipped = view >= 4
        image = image[::-1] if flipped else image
        height, width = image.shape[:2]
        rows = scan(np.pad(image, [(0, -height % STRIDE_PX), (0, -width % STRIDE_PX), (0, 0)], "edge"))
        boxes, scores, classes = read_rows(rows[rows[:, 5:].sum(axis=1) > FAINT])
        if flipped:
            boxes[:, 1], boxes[:, 4] = height - boxes[:, 1], -boxes[:, 4]
        for _ in range(view % 4):
            boxes[:, :2] = np.column_stack([height - boxes[:, 1], boxes[:, 0]])
            boxes[:, 4] += np.pi / 2
            height, width = width, height
        boxes[:, :4] /= scale
        sightings.append((upright(boxes), scores, classes))
    boxes, scores, classes = (np.concatenate(part) for part in zip(*sightings, strict=True))
    merged, kept, group = suppress(boxes, scores)
    return merged, (np.bincount(group, scores) / views).clip(0, 1), classes[kept]
