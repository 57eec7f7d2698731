"""A detector ready to scan: the shipped one, one from `train-detector`, or an Ultralytics `.pt`."""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..geo.memory import recall, version_of
from ..nets.device import Device
from ..nets.inference import Inference
from ..nets.modelfile import Model, load_model
from ..tools.source import Source

if TYPE_CHECKING:
    from torch import nn

TASK = "car detector"
SHIPPED = Path(__file__).with_name("cars.peas")
SUBTYPES = ["white", "coloured"]
CAR_NAME = re.compile(r"((small|passenger)[ _-])?(car|van|vehicle|pickup([ _-]truck)?)s?", re.IGNORECASE)
# Ultralytics' own largest models, even with their optimiser's state, are well within these.
MOST_WEIGHTS, MOST_CHECKPOINT_BYTES = 250_000_000, 2 * 10**9


@dataclass(frozen=True)
class Detector:
    name: str
    classes: list[str]
    resolution_m: float | None  # None for a .pt, which does not know
    inference: Inference
    is_car: np.ndarray  # for each class: whether it has a colour to name
    foreign: bool = False
    learnt_subtypes: bool = False  # whether its own white and coloured overrule the pixels

    @property
    def margin_px(self) -> int:
        """Ours sees no further than this. A stock YOLO sees everything, and this fits its objects."""
        return 128 if self.foreign else 64

    @property
    def stride_px(self) -> int:
        return 64 if self.foreign else 8

    def rows(self, pixels: np.ndarray, least: float) -> np.ndarray:
        """The anchors of a tile whose scores add up to at least this, as `Scanner` gives them."""
        rgb = pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)
        return self.inference(rgb, lambda rows: rows[rows[:, 5:].sum(1) >= least])


def load_detector_model(source: Source | None) -> Model:
    return load_model(Path(source.path) if source else SHIPPED, TASK)


def open_detector(source: Source | None, device: Device | str) -> Detector:
    if source and source.path.lower().endswith(".pt"):
        path = Path(source.path)
        names, digest = recall(("checkpoint", version_of([source])), lambda: _describe_checkpoint(path))
        is_car = np.array([bool(CAR_NAME.fullmatch(name)) for name in names])
        inference = Inference(digest, partial(_foreign_scanner, path), 3, device)
        return Detector(path.name, names, None, inference, is_car, foreign=True)
    model = load_detector_model(source)
    return detector_of(model, Path(source.path).name if source else "The car detector", device)


def detector_of(model: Model, name: str, device: Device | str) -> Detector:
    inference = Inference(model.digest, partial(_scanner, model), 3, device)
    is_car = np.full(len(model.classes), model.architecture.get("cars", True))
    learnt = model.architecture.get("subtypes") == "learnt"
    return Detector(
        name, list(model.classes.values()), model.resolution_m, inference, is_car, learnt_subtypes=learnt
    )


def _scanner(model: Model) -> "nn.Module":
    from .yolo import Scanner, restore_network

    return Scanner(restore_network(model))


def _foreign_scanner(path: Path) -> "nn.Module":
    from .yolo import Scanner

    return Scanner(_load_checkpoint(path))


def _describe_checkpoint(path: Path) -> tuple[list[str], str]:
    names = [name for _, name in sorted(_load_checkpoint(path).names.items())]
    return names, hashlib.sha256(path.read_bytes()).hexdigest()


def _load_checkpoint(path: Path) -> Any:
    from .yolo import torch_safe_load

    too_large = InputError(
        f"{path} is too large. The limits for a `model` are {MOST_WEIGHTS // 10**6} million weights and "
        f"{MOST_CHECKPOINT_BYTES // 10**9} GB when unpacked."
    )
    if _unpacked_bytes(path) > MOST_CHECKPOINT_BYTES:
        raise too_large
    try:
        checkpoint, _ = torch_safe_load(path, safe_only=True)
        network = checkpoint.get("ema") or checkpoint["model"]
        head = type(network.model[-1]).__name__
    except Exception as error:  # Ultralytics raises several kinds, and tells them apart only in words
        if "references types outside" in str(error) and path.read_bytes()[:2] == b"PK":
            raise InputError(
                f"{path} would run code when loaded, so it is refused. Use a plain Ultralytics checkpoint."
            ) from error
        raise InputError(f"{path} is damaged, or is not an Ultralytics checkpoint. Copy it again.") from error
    if not head.startswith(("Detect", "OBB", "v10Detect")):
        raise InputError(f"{path} is a {head} model. Use one for upright or oriented boxes.")
    # A tensor may repeat one stored value any number of times, so the file's size does not bound this.
    if sum(weight.numel() for weight in network.state_dict().values()) > MOST_WEIGHTS:
        raise too_large
    return network


def _unpacked_bytes(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:  # It is damaged, or in torch's older format, which is not compressed.
        return path.stat().st_size
