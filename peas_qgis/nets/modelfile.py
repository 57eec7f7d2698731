"""The `.peas` model file: safetensors, with all that inference needs as JSON in its metadata."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..errors import InputError

if TYPE_CHECKING:
    from torch import nn

FORMAT = 1
# A header says how large a network to build and how much ground to read, so each of its sizes has a limit.
# None is below what the training tools can write.
MOST_BANDS, MOST_CLASSES, MOST_WIDTH, MOST_MEMBERS = 255, 255, 128, 101
RESOLUTIONS_M = (0.01, 100)
MOST_PLACES, LARGEST_PLACE_PX = 24, 256  # of the training ground whose tones are recorded


@dataclass(frozen=True)
class Model:
    """A trained network. It takes `bands` as bytes, at `resolution_m`, and tells `classes` apart."""

    task: str
    architecture: dict[str, Any]
    bands: list[str]
    resolution_m: float
    classes: dict[int, str]
    weights: dict[str, np.ndarray]

    @cached_property
    def digest(self) -> str:
        """A fingerprint of everything that decides the model's output."""
        digest = hashlib.sha256(json.dumps(self._description(), sort_keys=True).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()

    def save(self, path: Path, provenance: dict[str, str]) -> None:
        header = {"format": FORMAT, "digest": self.digest, **self._description()}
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
            "task": self.task,
            "architecture": self.architecture,
            "bands": self.bands,
            "resolution_m": self.resolution_m,
            "classes": list(self.classes.items()),
        }


def weights_of(network: "nn.Module") -> dict[str, np.ndarray]:
    """A copy of a network's weights, on the host."""
    return {name: w.detach().cpu().numpy().copy() for name, w in network.state_dict().items()}


def load_model(path: Path, task: str) -> Model:
    """Read a model made for `task`. No code from the file is ever run."""
    damaged = f"{path} is damaged, or is not a PEAS model. Copy it again, or train a new one."
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["peas"])
            if header["format"] > FORMAT:
                raise InputError(f"{path} was made by a newer version of PEAS. Update PEAS.")
            model = Model(
                header["task"],
                header["architecture"],
                header["bands"],
                header["resolution_m"],
                dict(header["classes"]),
                {name: file.get_tensor(name) for name in file.keys()},  # noqa: SIM118 (no dict)
            )
        _check_sizes(model, path)
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(damaged) from error
    if model.digest != header.get("digest"):
        raise InputError(damaged)
    if model.task != task:
        raise InputError(f"{path} is a {model.task} model. This tool needs a {task} model.")
    return model


def _check_sizes(model: Model, path: Path) -> None:
    architecture = model.architecture
    places = architecture.get("tones", {}).get("places", [])
    sides_px = [side for _, _, width, height, _ in places for side in (width, height)]
    sizes = {
        "bands": (len(model.bands), 1, MOST_BANDS),
        "classes": (len(model.classes), 1, MOST_CLASSES),
        "width": (architecture.get("width", 1), 1, MOST_WIDTH),
        "members": (architecture.get("members", 1), 1, MOST_MEMBERS),
        "resolution_m": (model.resolution_m, *RESOLUTIONS_M),
        "places": (len(places), 0, MOST_PLACES),
        "side of a place": (max(sides_px, default=1), 1, LARGEST_PLACE_PX),
    }
    for name, (size, least, most) in sizes.items():
        if not least <= size <= most:
            raise InputError(
                f"{path} gives its {name} as {size}, and the limits are {least} to {most}. "
                "Choose another `model`, or train a new one."
            )
