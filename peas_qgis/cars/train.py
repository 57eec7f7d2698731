"""`train-detector`: scan, subtype from pixels, train on these soft labels, and repeat."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..geo.bands import RGB
from ..nets.device import Device, choose_training_device
from ..nets.modelfile import Model, weights_of
from ..progress import advance, log, stage
from ..tools.cars import THRESHOLD
from ..tools.job import Job, Result
from .detector import SUBTYPES, TASK, load_detector_model
from .evaluation import evaluate, side_by_side
from .fitting import fit
from .lessons import Lesson, open_lesson, within
from .report import Round, crop_sheets, write_report
from .scenes import Scene, choose_centre, cut_patch, degrade
from .teaching import Sightings, label_sheet, rehearse, sight, subtypes, without_held_out
from .yolo import restore_network, scan_with, with_classes

RATE, NEW_OBJECT_RATE = 1e-3, 2e-3
CLASS_BOOST = 20  # the first detector was taught to ignore colour, so its class layers have most to learn
LABEL_WEIGHT = 5  # how much more often a user's box is trained on than a soft one


def train_detector(job: Job) -> Result:
    start = load_detector_model(job.model)
    rng = np.random.default_rng(job.seed)
    torch.manual_seed(job.seed)
    with stage(0, 0.05):
        lesson = open_lesson(job, start, rng)
    device, paper = choose_training_device(job.device), job.recipe == "paper"
    network, model = restore_network(start), start
    rounds: list[Round] = []
    for number in range(1, job.rounds + 1):
        with stage(0.05 + 0.93 * (number - 1) / job.rounds, 0.05 + 0.93 * number / job.rounds):
            scenes = _label(lesson, network if _can_teach(model, lesson) else None, paper, device)
            if not rounds:
                # Every round is scored against the same labels.
                reference = [
                    _held_out(lesson, i, Sightings(s.boxes, np.ones(len(s.boxes)), s.classes))
                    for i, s in enumerate(scenes)
                ]
                rounds.append(_assess(lesson, network, start, reference, paper, device))
            network = with_classes(network, start.architecture, list(model.classes.values()), lesson.classes)
            with stage(0.15, 0.95):
                _train(job, lesson, network, scenes, rng, device)
            architecture = {"width": start.architecture["width"], "cars": bool(lesson.cars)}
            model = Model(
                TASK,
                architecture,
                RGB,
                lesson.resolution_m,
                dict(enumerate(lesson.classes)),
                weights_of(network),
            )
            rounds.append(_assess(lesson, network, model, reference, paper, device))
            score = "F1 on your held-out labels" if lesson.has_truth else "agreement with the first labels"
            log.info(f"Round {number}: {rounds[-1].count:,} found; {score} {rounds[-1].f1[0]:.3f}")
    chosen = _choose(lesson, rounds)
    if chosen == 0:
        log.warning(
            "No round beat the first detector on the held-out ground, so that is the one that is saved."
            + ("" if job.area else " Give the `area` that you checked, so that a gain can be measured.")
        )
    rounds[chosen].model.save(job.output, job.provenance)
    if job.report:
        write_report(job, lesson, rounds, chosen)
    place_f1, class_f1 = rounds[chosen].f1
    scores = {"f1": place_f1, "class_f1": class_f1, "start_f1": rounds[0].f1[0]}
    if not lesson.has_truth:
        return {"cars": rounds[chosen].count, **dict.fromkeys(scores), "agreement": place_f1, "round": chosen}
    return {"cars": rounds[chosen].count, **scores, "round": chosen}


def _can_teach(model: Model, lesson: Lesson) -> bool:
    classes = list(model.classes.values())
    return classes == lesson.classes or (lesson.cars and lesson.classes in (SUBTYPES, ["car"]))


def _label(lesson: Lesson, network: Any, paper: bool, device: Device) -> list[Scene]:
    teacher = scan_with(network, device) if network else None
    scenes = []
    for sheet in lesson.sheets:
        scenes.append(label_sheet(lesson, sheet, teacher, paper))
        advance(0.15 * len(scenes) / len(lesson.sheets))
    if not any(len(scene.boxes) for scene in scenes):
        raise InputError(
            "The detector finds nothing in this imagery to learn from. "
            "Choose ground with cars, or give `labels`."
        )
    return scenes


def _train(
    job: Job, lesson: Lesson, network: Any, scenes: list[Scene], rng: np.random.Generator, device: Device
) -> None:
    scenes = [without_held_out(scene, sheet) for scene, sheet in zip(scenes, lesson.sheets, strict=True)]
    labelled = [sheet.trusted.sum() if job.area else len(sheet.boxes) for sheet in lesson.sheets]
    weights = np.array([len(scene.boxes) + 10 * scene.known.mean() for scene in scenes])
    weights += LABEL_WEIGHT * np.array(labelled)
    drawn = job.recipe != "paper" and lesson.cars and lesson.classes in (SUBTYPES, ["car"])
    versions = [
        [scene, *(rehearse(scene, lesson.classes, rng) for _ in range(2 * drawn))] for scene in scenes
    ]

    def draw() -> Scene:
        choices = versions[rng.choice(len(versions), p=weights / weights.sum())]
        scene = choices[rng.integers(len(choices))]
        patch = cut_patch(scene, choose_centre(scene, rng, 0.65), rng)
        return replace(patch, pixels=degrade(patch.pixels, rng, rng.uniform(0, 0.5)))

    fit(network, draw, job.steps, RATE if lesson.cars else NEW_OBJECT_RATE, device, CLASS_BOOST)


def _held_out(lesson: Lesson, index: int, seen: Sightings) -> Sightings:
    """What is scored: all that lies on held-out ground or, if the user checked some of that, on it alone."""
    sheet = lesson.sheets[index]
    return seen.take(within(sheet.held_out & sheet.area if lesson.has_truth else sheet.held_out, seen.boxes))


def _assess(
    lesson: Lesson, network: Any, model: Model, reference: list[Sightings], paper: bool, device: Device
) -> Round:
    """A model's round. Its own subtypes are used only if they beat the pixels' on the user's labels."""
    scan = scan_with(network, device)
    found = [sight(scan, sheet, views=1) for sheet in lesson.sheets]
    knows_classes = list(model.classes.values()) == lesson.classes
    if lesson.classes != SUBTYPES:
        return _score(
            lesson,
            model,
            found if knows_classes else [replace(s, classes=0 * s.classes) for s in found],
            reference,
        )
    by_pixels = [
        replace(s, classes=subtypes(sheet, s.boxes, paper))
        for s, sheet in zip(found, lesson.sheets, strict=True)
    ]
    plain = _score(lesson, model, by_pixels, reference)
    if not knows_classes or not (paper or lesson.labelled):
        return plain
    learnt = _score(
        lesson, replace(model, architecture={**model.architecture, "subtypes": "learnt"}), found, reference
    )
    return learnt if paper or learnt.f1 > plain.f1 else plain


def _score(lesson: Lesson, model: Model, found: list[Sightings], reference: list[Sightings]) -> Round:
    held_out = [_held_out(lesson, index, seen) for index, seen in enumerate(found)]
    scores = evaluate(side_by_side(held_out), side_by_side(reference))
    sure = [seen.take(seen.scores >= THRESHOLD) for seen in found]
    counts = np.bincount(side_by_side(sure).classes, minlength=len(lesson.classes))
    return Round(model, counts, scores, scores.at(THRESHOLD), crop_sheets(lesson, sure))


def _choose(lesson: Lesson, rounds: list[Round]) -> int:
    """The last round or, given labels, the best of those that score no worse than the start.

    Without an area, the reference is the labels and the first soft labels. Any other car counts as false,
    so a round that has begun to invent cars is not chosen.
    """
    if not lesson.labelled:
        return len(rounds) - 1
    first = rounds[0]
    comparable = _can_teach(first.model, lesson)
    worthy = [
        n for n, r in enumerate(rounds) if (min(np.subtract(r.f1, first.f1)) >= 0 if comparable else n > 0)
    ]
    return max(worthy, key=lambda n: (sum(rounds[n].f1), n))
