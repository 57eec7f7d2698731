"""The user's labels for a detector: their boxes, their usual size and their classes."""

import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import InputError
from ...geo.grid import Grid
from ...tools.source import Source
from ...tools.tables import CARS
from ...vector.cars import SUBTYPES, colours_in, stated_subtypes, subtypes_in
from ...vector.reading import read_batches
from ..architecture import Meaning
from ..placing import given_boxes

# These stand in place of a class index. UNKNOWN means that the user gave no class. NOT_AS_IT_LOOKS means that
# they corrected only one of a car's colour and subtype, so its subtype is the opposite of the colour rule's.
UNKNOWN, NOT_AS_IT_LOOKS = -1, -2


@dataclass(frozen=True)
class UserLabels:
    """Labels as plain arrays, since they may be a whole city's cars with a few corrected."""

    grid: Grid
    boxes: np.ndarray  # in the grid's pixels. A point has a box of no size.
    words: np.ndarray  # of the class field, or else subtypes
    is_contradictory: np.ndarray  # whether a label's subtype and colour disagree
    has_class_field: bool

    @property
    def size_m(self) -> tuple[float, float] | None:
        """The usual length and width, unless they are all points."""
        sizes = self.boxes[self.boxes[:, 2] > 0, 2:4]
        return tuple(np.median(sizes, axis=0) * self.grid.cell_m) if len(sizes) else None

    @cached_property
    def centres(self) -> np.ndarray:
        return self.grid.to_map(self.boxes[:, :2])

    def class_names(self, first_names: list[str], are_cars: bool, is_colour_imagery: bool) -> list[str]:
        """The classes that are to be learnt, by a detector that starts with `first_names`."""
        if self.has_class_field:
            used = set(self.words) - {""}
            return next((names for names in (first_names, SUBTYPES) if used <= set(names)), sorted(used))
        if Meaning.of(first_names) is Meaning.OWN:
            return first_names
        if not are_cars:
            return ["object"]
        return SUBTYPES if is_colour_imagery else ["car"]

    def class_indices(self, names: list[str]) -> np.ndarray:
        """Each label's place among the class names, or UNKNOWN or NOT_AS_IT_LOOKS."""
        if not self.has_class_field and Meaning.of(names) is not Meaning.SUBTYPES:
            return np.full(len(self.boxes), 0 if len(names) == 1 else UNKNOWN)
        indices = np.array([names.index(word) if word else UNKNOWN for word in self.words], int)
        return indices if self.has_class_field else np.where(self.is_contradictory, NOT_AS_IT_LOOKS, indices)


def read_user_labels(source: Source | None, class_field: str | None, grid: Grid) -> UserLabels:
    if class_field and not source:
        raise InputError("`class_field` is a field of the `labels`, which are missing.")
    parts = [(np.zeros((0, 5)), np.zeros(0, object), np.zeros(0, bool))]
    for batch in read_batches(source, CARS, split=True) if source else []:
        labels = batch.located().to(grid.crs)
        subtypes, stated = subtypes_in(labels, colours_in(labels)), stated_subtypes(labels)
        words = labels.labels(class_field) if class_field else subtypes
        words = np.array([*map(sys.intern, words)], object)  # so that a million labels share a few strings
        parts.append((given_boxes(labels.geometries, grid), words, (stated != "") & (stated != subtypes)))
    boxes, words, is_contradictory = map(np.concatenate, zip(*parts, strict=True))
    return UserLabels(grid, boxes, words, is_contradictory, bool(class_field))
