"""From a sheet and a teacher's sightings to scenes to train on."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..sample.vehicles import cast_shadow, choose_colour, draw_car, paste
from .boxes import locate
from .colour import grey_threshold, name_colours
from .detector import SUBTYPES
from .lessons import Lesson, Sheet, within
from .marks import NOT_AS_IT_LOOKS, UNKNOWN
from .scenes import Scene, doubt
from .soft_labels import Scan, look

# Mean scores over several views. Between them a sighting teaches nothing.
SURE, DOUBTFUL = 0.3, 0.04
PAPER_SURE = 0.25  # where its F1 peaks
VIEWS = 4
EDGE_PX = 6  # a car that the sheet's edge cuts may be missed


@dataclass(frozen=True)
class Sightings:
    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray

    def take(self, which: np.ndarray) -> "Sightings":
        return Sightings(self.boxes[which], self.scores[which], self.classes[which])


NOTHING = Sightings(np.zeros((0, 5)), np.zeros(0), np.zeros(0, int))


def sight(scan: Scan, sheet: Sheet, views: int) -> Sightings:
    seen = Sightings(*look(scan, sheet.image.pixels, 1, views))
    return seen.take(within(sheet.image.valid, seen.boxes))


def subtypes(sheet: Sheet, boxes: np.ndarray, paper: bool) -> np.ndarray:
    """Indices into SUBTYPES, from the pixels."""
    return np.where(
        grey_threshold(sheet.image, boxes) if paper else name_colours(sheet.image, boxes) == "white", 0, 1
    )


def label_sheet(lesson: Lesson, sheet: Sheet, teacher: Scan | None, paper: bool) -> Scene:
    """The user's labels on checked ground. The rest is labelled by the teacher, or else unknown."""
    seen = sight(teacher, sheet, 1 if paper else VIEWS) if teacher else NOTHING
    seen = seen.take(~within(sheet.checked, seen.boxes))
    sure = seen.scores > (PAPER_SURE if paper else SURE)
    boxes = np.vstack([sheet.boxes, seen.boxes[sure]])
    by_pixels = lesson.classes == SUBTYPES
    classes = np.concatenate(
        [sheet.classes, np.full(sure.sum(), UNKNOWN) if by_pixels else seen.classes[sure]]
    )
    if by_pixels:
        looks = subtypes(sheet, boxes, paper)
        classes = np.select([classes == UNKNOWN, classes == NOT_AS_IT_LOOKS], [looks, 1 - looks], classes)
    known = np.zeros_like(sheet.checked)
    known[EDGE_PX:-EDGE_PX, EDGE_PX:-EDGE_PX] = (sheet.image.valid if teacher else sheet.checked)[
        EDGE_PX:-EDGE_PX, EDGE_PX:-EDGE_PX
    ]
    known = doubt(
        known,
        np.vstack([boxes[classes == UNKNOWN], seen.boxes[~sure & (seen.scores > DOUBTFUL) & (not paper)]]),
    )
    return Scene(sheet.image.pixels, known, boxes[classes != UNKNOWN], classes[classes != UNKNOWN])


def without_held_out(scene: Scene, sheet: Sheet) -> Scene:
    held = within(sheet.held_out, scene.boxes)
    return replace(
        scene,
        known=doubt(scene.known & ~sheet.held_out, scene.boxes[held]),
        boxes=scene.boxes[~held],
        classes=scene.classes[~held],
    )


def rehearse(scene: Scene, classes: list[str], rng: np.random.Generator) -> Scene:
    """The scene with drawn cars in free places beside its own, in its light and about as sharp.

    Soft labels hold only the cars that the teacher could see. Drawn ones keep the hard kinds in view.
    """
    free = cv2.erode(doubt(scene.known, scene.boxes).view(np.uint8), np.ones((3, 3))).view(bool)
    steps = rng.choice([-2, -1, 1, 2], (len(scene.boxes), 1))
    beside = rng.random(steps.shape) < 0.6
    places = np.column_stack(
        [locate(scene.boxes, 1.3 * steps * ~beside, 1.55 * steps * beside)[:, 0], scene.boxes[:, 2:]]
    )
    layer, shade = np.zeros((2, *scene.pixels.shape), np.float32), np.ones(scene.pixels.shape, np.float32)
    boxes, colours = [], []
    for box in places:
        probes = locate(box[None], np.array([-0.45, 0, 0.45] * 2), np.repeat([-0.3, 0.3], 3))[0]
        if within(free, probes).all():
            boxes.append(box)
            colours.append(choose_colour(rng))
            sprite = draw_car(colours[-1], rng)
            paste(layer[0], sprite, box)
            paste(layer[1], np.dstack([np.ones_like(sprite[..., :3]), sprite[..., 3]]), box)
            free = doubt(free, box[None])
    if not boxes:
        return scene
    cast_shadow(shade, np.array(boxes), rng.normal(0, 4, 2), rng.uniform(0.2, 0.6))
    sigma = rng.uniform(0.4, 1.5)
    paint, cover, shade = (cv2.GaussianBlur(a, (0, 0), sigma) for a in (layer[0], layer[1], shade))
    black, white = np.percentile(scene.pixels[scene.known][::7], [0.2, 99.9], axis=0)
    pixels = (
        (black + (scene.pixels - black) * shade) * (1 - cover) + black * cover + paint * (white - black) / 255
    )
    kinds = [int(colour != "white" and classes == SUBTYPES) for colour in colours]
    return Scene(
        pixels.clip(0, 255).astype(np.uint8),
        scene.known,
        np.vstack([scene.boxes, boxes]),
        np.concatenate([scene.classes, kinds]),
    )
