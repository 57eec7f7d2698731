"""A detector ready to scan: the shipped one, one from `train-detector`, or an Ultralytics `.pt`."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..geo.grid import Grid
from ..nets.device import Device
from ..nets.inference import Inference
from ..nets.modelfile import load_model
from ..runtime.cache import cached, version_of
from ..tools.source import Source
from .architecture import DetectorArchitecture, DetectorModel
from .checkpoint import describe_checkpoint, load_checkpoint

if TYPE_CHECKING:
    from torch import nn

SHIPPED = Path(__file__).with_name("cars.peas")
CAR_NAME = re.compile(r"((small|passenger)[ _-])?(car|van|vehicle|pickup([ _-]truck)?)s?", re.IGNORECASE)
# An imported YOLO sees the whole tile, so its margin need only hold the longest object that it should find.
IMPORTED = DetectorArchitecture(width=0, margin_px=128, stride_px=64)


@dataclass(frozen=True)
class Detector:
    name: str
    architecture: DetectorArchitecture
    classes: list[str]
    is_car: np.ndarray  # for each class: whether it has a colour to name
    resolution_m: float | None  # None for a .pt file, which does not record it
    inference: Inference

    @property
    def is_imported(self) -> bool:
        """Whether it came from a .pt. Its classes are then different things, whose scores do not add."""
        return self.architecture == IMPORTED

    def pad(self, tile: Grid) -> Grid:
        return tile.padded(self.architecture.margin_px, self.architecture.stride_px)

    def anchors(self, pixels: np.ndarray, least_score: float) -> np.ndarray:
        """The rows that a `Scanner` gives for a tile, if their scores add up to at least this."""
        rgb = pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)
        return self.inference(rgb, lambda rows: rows[rows[:, 5:].sum(1) >= least_score])


def load_detector_model(source: Source | None) -> DetectorModel:
    return load_model(Path(source.path) if source else SHIPPED, DetectorArchitecture)


def open_detector(source: Source | None, device: Device | str) -> Detector:
    if source and source.path.lower().endswith(".pt"):
        path = Path(source.path)
        names, digest = cached(("checkpoint", version_of([source])), lambda: describe_checkpoint(path))
        is_car = np.array([bool(CAR_NAME.fullmatch(name)) for name in names])
        inference = Inference(digest, partial(_scanner, path), 3, device)
        return Detector(path.name, IMPORTED, names, is_car, None, inference)
    model = load_detector_model(source)
    return detector_of(model, device, Path(source.path).name if source else "The car detector")


def detector_of(model: DetectorModel, device: Device | str, name: str = "") -> Detector:
    inference = Inference(model.digest, partial(_scanner, model), 3, device)
    is_car = np.full(len(model.classes), model.architecture.cars)
    classes = list(model.classes.values())
    return Detector(name, model.architecture, classes, is_car, model.resolution_m, inference)


def _scanner(model: DetectorModel | Path) -> "nn.Module":
    from .yolo import Scanner, restore_network

    if isinstance(model, Path):
        return Scanner(load_checkpoint(model), IMPORTED)
    return Scanner(restore_network(model), model.architecture)
