"""The `.peas` model file: safetensors, with all that inference needs as JSON in its metadata."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..errors import InputError

if TYPE_CHECKING:
    from torch import Tensor, nn

FORMAT = 2  # It has more keys in its architecture than format 1, and the dino network.
# A header says how large a network to build and how much ground to read, so each of its sizes has a limit.
# None is below what the training tools can write.
MOST_BANDS, MOST_CLASSES, MOST_WIDTH, WIDEST_MARGIN_PX = 255, 255, 128, 1024
RESOLUTIONS_M = (0.01, 100)

Sizes = dict[str, tuple[float, float, float]]  # by name: a value, and the least and the most that it may be


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """What a header says of its network. Each task has a subclass, whose defaults serve older files."""

    task: ClassVar[str]

    margin_px: int  # the padding around a tile, which holds all that the network sees of a cell
    stride_px: int  # Padded tiles start and end on multiples of this, so that they pool the same cells.
    pixel_mean: float
    pixel_std: float

    def normalise(self, tiles: "Tensor") -> "Tensor":
        """The network's input (tile, band, row, column), from bytes (tile, row, column, band)."""
        return (tiles.permute(0, 3, 1, 2).float() - self.pixel_mean) / self.pixel_std

    def sizes(self) -> Sizes:
        return {
            "margin_px": (self.margin_px, 0, WIDEST_MARGIN_PX),
            "stride_px": (self.stride_px, 1, WIDEST_MARGIN_PX),
        }


A = TypeVar("A", bound=Architecture)


@dataclass(frozen=True)
class Model(Generic[A]):
    """A trained network. It takes `bands` as bytes, at `resolution_m`, and tells `classes` apart."""

    architecture: A
    bands: list[str]
    resolution_m: float
    classes: dict[int, str]
    weights: dict[str, np.ndarray]

    @cached_property
    def digest(self) -> str:
        """A fingerprint of everything that decides the model's output."""
        return _digest(self._description(), self.weights)

    def save(self, path: Path, provenance: dict[str, str]) -> None:
        description = self._description()
        header = {"format": FORMAT, "digest": _digest(description, self.weights), **description}
        path.write_bytes(save(self.weights, {"peas": json.dumps(header), **provenance}))

    def restore(self, network: "nn.Module") -> None:
        """Put the weights into a network of this model's architecture.

        A network on torch's meta device gets its memory here, once the weights are known to fill it.
        """
        import torch

        wanted = network.state_dict()
        if {name: w.shape for name, w in wanted.items()} != {n: w.shape for n, w in self.weights.items()}:
            raise InputError(
                "The weights in `model` do not fit the network that it describes. Copy it again, or train "
                "a new one."
            )
        if any(weight.is_meta for weight in wanted.values()):
            network.to_empty(device="cpu")
        network.load_state_dict({name: torch.tensor(w) for name, w in self.weights.items()})

    def _description(self) -> dict[str, Any]:
        return {
            "task": self.architecture.task,
            "architecture": asdict(self.architecture),
            "bands": self.bands,
            "resolution_m": self.resolution_m,
            "classes": list(self.classes.items()),
        }


def weights_of(network: "nn.Module") -> dict[str, np.ndarray]:
    """A copy of a network's weights, on the host."""
    return {name: w.detach().cpu().numpy().copy() for name, w in network.state_dict().items()}


def load_model(path: Path, architecture_type: type[A]) -> Model[A]:
    """Read a model for the task of this type of architecture. No code from the file is ever run."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["peas"])
            if header.pop("format") > FORMAT:
                raise InputError(f"{path} was made by a newer version of PEAS. Update PEAS.")
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
        digest = header.pop("digest")
        if digest != _digest(header, weights):
            raise ValueError("The digest does not match.")
        if header["task"] != architecture_type.task:
            raise InputError(
                f"{path} is a {header['task']} model. This tool needs a {architecture_type.task} model."
            )
        architecture = architecture_type(**header["architecture"])
        model = Model(architecture, header["bands"], header["resolution_m"], dict(header["classes"]), weights)
        _check_sizes(model, path)
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a PEAS model. Copy it again, or train a new one."
        ) from error
    vars(model)["digest"] = digest  # Maps record it, so it must not change with the defaults that we fill in.
    return model


def _digest(description: dict[str, Any], weights: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name in sorted(weights):
        digest.update(weights[name].tobytes())
    return digest.hexdigest()


def _check_sizes(model: Model[Any], path: Path) -> None:
    sizes = {
        "bands": (len(model.bands), 1, MOST_BANDS),
        "classes": (len(model.classes), 1, MOST_CLASSES),
        "resolution_m": (model.resolution_m, *RESOLUTIONS_M),
        **model.architecture.sizes(),
    }
    for name, (size, least, most) in sizes.items():
        if not least <= size <= most:
            raise InputError(
                f"{path} gives its {name} as {size}, and the limits are {least} to {most}. "
                "Choose another `model`, or train a new one."
            )
