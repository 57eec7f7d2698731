"""A detector's scores on held-out ground, against the user's labels or else the soft ones."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from ...geo.boxes import corners
from ...geo.matching import Counts, match
from ...tools.cars import THRESHOLD
from ..detections import Detections

THRESHOLDS = np.arange(0.1, 0.91, 0.05).round(2)
SAME_PLACE_PX = 8  # A detection this near an object has found it. For cars, that is 2 m.
CHIP_SPACING_PX = 10_000


@dataclass(frozen=True)
class Scores:
    """F1 at each of THRESHOLDS, for the place alone and for place and class, and the mAP at IoU 0.5."""

    place_f1: np.ndarray
    class_f1: np.ndarray
    map50: float

    @property
    def f1(self) -> tuple[float, float]:
        """For the place, and for place and class, at the default threshold."""
        index = np.abs(THRESHOLDS - THRESHOLD).argmin()
        return float(self.place_f1[index]), float(self.class_f1[index])


def side_by_side(chips: list[Detections]) -> Detections:
    """The detections of all the chips as one set, with each chip's moved clear of the others."""
    step = np.array([CHIP_SPACING_PX, 0, 0, 0, 0])
    moved = [replace(found, boxes=found.boxes + number * step) for number, found in enumerate(chips)]
    return Detections.join(moved)


def evaluate(found: Detections, true: Detections) -> Scores:
    f1s = []
    for threshold in THRESHOLDS:
        kept = found.take(found.scores >= threshold)
        hits, partners = match(kept.boxes[:, :2], true.boxes[:, :2], SAME_PLACE_PX)
        right = (kept.classes[hits] == true.classes[partners]).sum()
        f1s.append([Counts(count, len(kept), len(true)).f1 for count in (len(hits), right)])
    precisions = [
        average_precision(found.take(found.classes == c), true.boxes[true.classes == c])
        for c in np.unique(true.classes)
    ]
    place_f1, class_f1 = np.transpose(f1s)
    return Scores(place_f1, class_f1, float(np.mean(precisions)) if precisions else 0.0)


def average_precision(found: Detections, true: np.ndarray) -> float:
    """The area under the precision envelope, with a hit at an oriented IoU of 0.5."""
    ranked = shapely.polygons(corners(found.boxes[np.argsort(-found.scores)]))
    targets = shapely.polygons(corners(true))
    box, target = shapely.STRtree(targets).query(ranked)
    shared = shapely.area(shapely.intersection(ranked[box], targets[target]))
    close = shared >= 0.5 * (shapely.area(ranked[box]) + shapely.area(targets[target]) - shared)
    hit = np.zeros(len(ranked), bool)
    hit[box[close][np.unique(target[close], return_index=True)[1]]] = True  # each target's surest detection
    precision = np.cumsum(hit) / np.arange(1, len(hit) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hit].sum() / len(true))
