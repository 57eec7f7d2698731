"""The report of a detector's training."""

from pathlib import Path

import cv2
import numpy as np

from ...present.report import new_chart, write_report
from ..architecture import Meaning
from ..detections import Detections
from .dataset import Dataset
from .evaluation import THRESHOLDS
from .rounds import Round

CROP_PX, CROP_COLUMNS, CROP_ROWS = 28, 15, 2


def write_detector_report(
    path: Path, dataset: Dataset, rounds: list[Round], chosen: int, provenance: dict[str, str]
) -> None:
    titles = ["Start", *(f"Round {number}" for number in range(1, len(rounds)))]
    score = "F1" if dataset.has_truth else "Agreement"
    curves = new_chart("Least confidence", score)
    for number, (title, done) in enumerate(zip(titles, rounds, strict=True)):
        curves.plot(THRESHOLDS, done.scores.place_f1, color=f"C{number}", label=title)
        curves.plot(THRESHOLDS, done.scores.class_f1, "--", color=f"C{number}", linewidth=1)
    first_class = [np.sum(Detections.join(done.found).classes == 0) / max(done.count, 1) for done in rounds]
    write_report(
        path,
        "detector_training",
        provenance,
        dataset=dataset,
        has_subtypes=dataset.target.meaning is Meaning.SUBTYPES,
        rounds=rounds,
        titles=titles,
        chosen=chosen,
        score=score,
        curves=curves,
        first_class_shares=first_class,
        crops=[_crops_by_class(dataset, done.found) for done in rounds],
    )


def _crops_by_class(dataset: Dataset, found: list[Detections]) -> dict[str, np.ndarray]:
    """For each class that was found, a picture of detections from the surest to the least sure."""
    joined = Detections.join(found)
    chip_numbers = np.repeat(np.arange(len(found)), [len(each) for each in found])
    surest_first = np.argsort(-joined.scores, kind="stable")
    pictures = {}
    for index in np.unique(joined.classes):
        members = surest_first[joined.classes[surest_first] == index]
        spread = np.unique(np.linspace(0, len(members) - 1, CROP_ROWS * CROP_COLUMNS).astype(int))
        crops = np.full((CROP_ROWS * CROP_COLUMNS, CROP_PX + 1, CROP_PX + 1, 3), 255, np.uint8)
        for crop, member in zip(crops, members[spread], strict=False):
            pixels, centre = dataset.chips[chip_numbers[member]].image.pixels, joined.boxes[member, :2] - 0.5
            crop[:CROP_PX, :CROP_PX] = cv2.getRectSubPix(pixels, (CROP_PX, CROP_PX), tuple(centre))
        picture = np.vstack([np.hstack(list(row)) for row in np.split(crops, CROP_ROWS)])
        pictures[dataset.target.classes[index]] = cv2.resize(picture, None, fx=2, fy=2)
    return pictures
