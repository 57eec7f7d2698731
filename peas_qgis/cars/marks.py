"""The user's labels for a detector: their boxes, their usual size and their classes."""

import sys
from dataclasses import dataclass

import numpy as np

from ..analysis.car_fields import contradicted, subtypes_in
from ..errors import InputError
from ..geo.grid import Grid
from ..geo.vectors import read_batches
from ..tools.job import Job
from ..tools.tables import CARS
from .detector import SUBTYPES
from .placing import given_boxes

# In place of a class: none was given; or half of our own output was corrected, so the pixels mislead.
UNKNOWN, NOT_AS_IT_LOOKS = -1, -2


@dataclass(frozen=True)
class Marks:
    """Labels as plain arrays, since they may be a whole city's cars with a few corrected."""

    grid: Grid
    boxes: np.ndarray  # in the grid's pixels
    words: np.ndarray  # of the class field, or else subtypes
    contradicted: np.ndarray

    @property
    def size_m(self) -> tuple[float, float] | None:
        """The usual length and width, unless they are all points."""
        sizes = self.boxes[self.boxes[:, 2] > 0, 2:4]
        return tuple(np.median(sizes, axis=0) * self.grid.cell_m) if len(sizes) else None

    @property
    def centres(self) -> np.ndarray:
        return self.grid.to_map(self.boxes[:, :2])

    def on(self, window: Grid, which: np.ndarray) -> np.ndarray:
        """Some of the boxes, in the pixels of any window."""
        boxes = self.boxes[which]
        boxes[:, :2] = window.to_cells(self.grid.to_map(boxes[:, :2]))
        boxes[:, 2:4] *= self.grid.cell / window.cell
        return boxes

    def classes(self, job: Job, known: list[str], cars: bool, coloured: bool) -> tuple[list[str], np.ndarray]:
        """The class names, and each label's index among them. `known` are the first detector's."""
        words = self.words
        if job.class_field:
            if not job.labels:
                raise InputError("`class_field` is a field of the `labels`, which are missing.")
            names = sorted(set(words) - {""})
            names = next((same for same in (known, SUBTYPES) if set(names) <= set(same)), names)
        elif not cars or known not in (["car"], SUBTYPES):
            names = known if known not in (["car"], SUBTYPES) else ["object"]
            words = np.full(len(words), names[0] if len(names) == 1 else "", object)
        elif coloured:
            names = SUBTYPES
        else:
            names, words = ["car"], np.full(len(words), "car", object)
        classes = np.array([names.index(word) if word else UNKNOWN for word in words], int)
        misleading = self.contradicted & (names == SUBTYPES and not job.class_field)
        return names, np.where(misleading, NOT_AS_IT_LOOKS, classes)


def read_marks(job: Job, grid: Grid) -> Marks:
    parts = [(np.zeros((0, 5)), np.zeros(0, object), np.zeros(0, bool))]
    for batch in read_batches(job.labels, CARS, split=True) if job.labels else []:
        labels = batch.located().to(grid.crs)
        words = labels.labels(job.class_field) if job.class_field else subtypes_in(labels)
        shared = np.array([*map(sys.intern, words)], object)
        parts.append((given_boxes(labels.geometries, grid), shared, contradicted(labels)))
    return Marks(grid, *map(np.concatenate, zip(*parts, strict=True)))
