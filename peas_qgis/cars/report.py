"""The report of a detector's training."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..nets.modelfile import Model
from ..report import Report
from ..tools.job import Job
from .detector import SUBTYPES
from .evaluation import THRESHOLDS, Scores
from .lessons import Lesson
from .teaching import Sightings

CROP_PX, CROP_COLUMNS, CROP_ROWS = 28, 15, 2


@dataclass(frozen=True)
class Round:
    model: Model
    counts: np.ndarray  # of each class, at the default threshold
    scores: Scores
    f1: tuple[float, float]  # for the place, and for place and class, at the default threshold
    crops: dict[str, np.ndarray]

    @property
    def count(self) -> int:
        return int(self.counts.sum())


def crop_sheets(lesson: Lesson, found: list[Sightings]) -> dict[str, np.ndarray]:
    """For each class that was found, a picture of detections from the surest to the least sure."""
    sheets = {}
    for index, name in enumerate(lesson.classes):
        members = [
            (score, n, box)
            for n, seen in enumerate(found)
            for score, box in zip(
                seen.scores[seen.classes == index], seen.boxes[seen.classes == index], strict=True
            )
        ]
        if not members:
            continue
        members.sort(key=lambda member: -member[0])
        picture = np.full((CROP_ROWS, CROP_COLUMNS, CROP_PX + 1, CROP_PX + 1, 3), 255, np.uint8)
        picks = np.unique(np.linspace(0, len(members) - 1, CROP_ROWS * CROP_COLUMNS).astype(int))
        for place, (_, n, box) in enumerate(members[pick] for pick in picks):
            crop = cv2.getRectSubPix(lesson.sheets[n].image.pixels, (CROP_PX, CROP_PX), tuple(box[:2] - 0.5))
            picture[*divmod(place, CROP_COLUMNS), :CROP_PX, :CROP_PX] = crop
        sheets[name] = cv2.resize(np.vstack([np.hstack(list(row)) for row in picture]), None, fx=2, fy=2)
    return sheets


def write_report(job: Job, lesson: Lesson, rounds: list[Round], chosen: int) -> None:
    titles = ["Start", *(f"Round {number}" for number in range(1, len(rounds)))]
    report = Report("Training of a detector")
    report.text(f"The model that was saved: {titles[chosen].lower()}. It works at {lesson.resolution_m:g} m.")
    report.text(
        "Scores are against your labels, on the quarter of your area that was kept out of training."
        if lesson.has_truth
        else "No held-out ground was labelled completely, so false cars cannot be told and accuracy was not "
        "measured. The scores show agreement with the first detector's soft labels, and with any of yours, "
        "on a quarter of the ground. Look at the crops, and use 'Assess detections'."
    )
    score = "F1" if lesson.has_truth else "Agreement"
    if lesson.classes == SUBTYPES:
        learnt = rounds[chosen].model.architecture.get("subtypes") == "learnt"
        report.text(
            "It tells white from coloured "
            + ("as it has learnt to." if learnt else "by the pixels, as the first detector does.")
        )
    share = "White share" if lesson.classes == SUBTYPES else f"Share of {lesson.classes[0]}"
    report.table(
        ["", "Count", share, score, f"{score} with the class", "mAP50"],
        (
            [title, r.count, f"{r.counts[0] / max(r.count, 1):.1%}", *r.f1, r.scores.map50]
            for title, r in zip(titles, rounds, strict=True)
        ),
    )
    reference = "your labels" if lesson.has_truth else "the soft labels"
    caption = f"F1 against confidence, with {reference} taken as true. Dashed lines need the class right too."
    with report.plot("Least confidence", score, caption) as axes:
        for number, (title, done) in enumerate(zip(titles, rounds, strict=True)):
            axes.plot(THRESHOLDS, done.scores.place_f1, color=f"C{number}", label=title)
            axes.plot(THRESHOLDS, done.scores.class_f1, "--", color=f"C{number}", linewidth=1)
    for title, done in zip(titles, rounds, strict=True):
        report.heading(title)
        for name, picture in done.crops.items():
            report.picture(picture, f"{name}, from the surest to the least sure")
    report.save(job.report, job.provenance)
