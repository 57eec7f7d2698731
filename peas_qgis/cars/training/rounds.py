"""The soft-label loop: label with the detector, train on those labels, score the result, and repeat."""

from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ...nets.augmentation import vary_camera
from ...nets.device import Device
from ...nets.modelfile import Model, weights_of
from ...raster.imagery.bands import RGB
from ...runtime.progress import advance, log, stage
from ...tools.cars import THRESHOLD
from ..architecture import DetectorModel, Meaning
from ..detections import Detections
from ..yolo import restore_network
from .dataset import Dataset
from .evaluation import Scores, evaluate, side_by_side
from .fitting import Learner
from .scenes import Scene, choose_centre, cut_patch
from .soft_labels import detect_augmented, label_chip, subtypes_by_pixels, without_held_out
from .synthetic import add_drawn_cars

RATE, NEW_OBJECT_RATE = 1e-3, 2e-3
CLASS_BOOST = 20  # The first detector was taught to ignore colour, so its class layers have most to learn.
# A chip's chance of being sampled follows its number of boxes. Its background counts as BACKGROUND_WEIGHT
# boxes, and each box that the user drew counts as LABEL_WEIGHT more.
BACKGROUND_WEIGHT, LABEL_WEIGHT = 10, 5
DRAWN_COPIES = 2  # of each scene, with drawn cars added
NEAR_BOX_CHANCE, MOST_AUGMENTATION = 0.65, 0.5
LABELLING_SHARE = 0.15  # of a round's time


@dataclass(frozen=True)
class Round:
    """A detector and how it scores. The first is the detector from which training starts."""

    model: DetectorModel
    found: list[Detections]  # in each chip, at the default threshold
    scores: Scores

    @property
    def count(self) -> int:
        return sum(map(len, self.found))


class SoftLabelLoop:
    def __init__(
        self, dataset: Dataset, start: DetectorModel, paper: bool, device: Device, rng: np.random.Generator
    ) -> None:
        self.dataset, self.target, self.paper, self.rng = dataset, dataset.target, paper, rng
        self.model = start
        self.learner = Learner(restore_network(start), start.architecture, device)
        self.rounds: list[Round] = []
        self._reference: list[Detections] = []  # Every round is scored against the first round's labels.

    def run_round(self, steps: int) -> None:
        with stage(0, LABELLING_SHARE):
            scenes = self._label()
        if not self.rounds:
            self._reference = [Detections(s.boxes, np.ones(len(s.boxes)), s.classes) for s in scenes]
            self.rounds.append(self._assess())
        if not self.target.is_known_to(self.model):
            self.learner.change_classes(len(self.target.classes))
        with stage(LABELLING_SHARE, 0.95):
            self._train(scenes, steps)
        architecture = replace(self.model.architecture, cars=self.target.are_cars, subtypes="pixels")
        classes = dict(enumerate(self.target.classes))
        weights = weights_of(self.learner.network)
        self.model = Model(architecture, RGB, self.target.resolution_m, classes, weights)
        self.rounds.append(latest := self._assess())
        score = "F1 on your held-out labels" if self.dataset.has_truth else "agreement with the first labels"
        log.info(f"Round {len(self.rounds) - 1}: {latest.count:,} found; {score} {latest.scores.f1[0]:.3f}")

    def best_round(self) -> int:
        """The last round or, given labels, the best of those that score no worse than the start.

        Without an area, the reference is the labels and the first soft labels. Any other car counts as
        false, so a round that has begun to invent cars is not chosen.
        """
        if not self.dataset.is_labelled:
            return len(self.rounds) - 1
        f1 = np.array([done.scores.f1 for done in self.rounds])
        candidates = list(range(1, len(f1)))
        if self._can_teach(self.rounds[0].model):
            candidates = np.flatnonzero((f1 >= f1[0]).all(axis=1)).tolist()
        return max(candidates, key=lambda number: (f1[number].sum(), number))

    def _can_teach(self, model: DetectorModel) -> bool:
        return self.target.is_any_car or self.target.is_known_to(model)

    def _label(self) -> list[Scene]:
        teacher = self.learner.scanner() if self._can_teach(self.model) else None
        scenes = []
        for chip in self.dataset.chips:
            scenes.append(label_chip(chip, self.target, teacher, self.paper))
            advance(len(scenes) / len(self.dataset.chips))
        if not any(len(scene.boxes) for scene in scenes):
            raise InputError(
                "The detector finds nothing in this imagery to learn from. Choose ground with cars, or give "
                "`labels`."
            )
        return scenes

    def _train(self, scenes: list[Scene], steps: int) -> None:
        rng, chips = self.rng, self.dataset.chips
        scenes = [without_held_out(scene, chip) for scene, chip in zip(scenes, chips, strict=True)]
        user_boxes = [chip.trusted.sum() if self.dataset.has_area else len(chip.boxes) for chip in chips]
        weights = np.array([len(scene.boxes) + BACKGROUND_WEIGHT * scene.known.mean() for scene in scenes])
        weights += LABEL_WEIGHT * np.array(user_boxes)
        copies = DRAWN_COPIES if self.target.is_any_car and not self.paper else 0
        has_subtypes = self.target.meaning is Meaning.SUBTYPES
        versions = [
            [scene, *(add_drawn_cars(scene, has_subtypes, rng) for _ in range(copies))] for scene in scenes
        ]

        def draw() -> Scene:
            choices = versions[rng.choice(len(versions), p=weights / weights.sum())]
            scene = choices[rng.integers(len(choices))]
            patch = cut_patch(scene, choose_centre(scene, rng, NEAR_BOX_CHANCE), rng)
            return replace(patch, pixels=vary_camera(patch.pixels, rng, rng.uniform(0, MOST_AUGMENTATION)))

        self.learner.fit(draw, steps, RATE if self.target.are_cars else NEW_OBJECT_RATE, CLASS_BOOST)

    def _assess(self) -> Round:
        """Score the latest model, and decide how it is to tell white cars from coloured ones.

        The network's own classes are used under the paper's recipe, or if they score better on the user's
        labels than the colour rule does.
        """
        scan, model, chips = self.learner.scanner(), self.model, self.dataset.chips
        found = [detect_augmented(scan, chip.image.pixels, views=1).on(chip.image.valid) for chip in chips]
        knows_classes = self.target.is_known_to(model)
        if self.target.meaning is not Meaning.SUBTYPES:
            classless = [replace(each, classes=np.zeros(len(each), int)) for each in found]
            return self._score(model, found if knows_classes else classless)

        recoloured = [
            replace(each, classes=subtypes_by_pixels(chip.image, each.boxes, self.paper))
            for each, chip in zip(found, chips, strict=True)
        ]
        by_pixels = self._score(model, recoloured)
        if not knows_classes or not (self.paper or self.dataset.is_labelled):
            return by_pixels
        architecture = replace(model.architecture, subtypes="learnt")
        learnt = self._score(replace(model, architecture=architecture), found)
        return learnt if self.paper or learnt.scores.f1 > by_pixels.scores.f1 else by_pixels

    def _score(self, model: DetectorModel, found: list[Detections]) -> Round:
        scores = evaluate(self._held_out(found), self._held_out(self._reference))
        return Round(model, [each.take(each.scores >= THRESHOLD) for each in found], scores)

    def _held_out(self, found: list[Detections]) -> Detections:
        """The detections on held-out ground. If the user checked part of it, only that part counts."""
        chips, has_truth = self.dataset.chips, self.dataset.has_truth
        masks = (chip.held_out & chip.area if has_truth else chip.held_out for chip in chips)
        return side_by_side([each.on(mask) for each, mask in zip(found, masks, strict=True)])
