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
        """Put the weights into a network of this model's architecture."""
        import torch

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
    except (SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise InputError(damaged) from error
    if model.digest != header.get("digest"):
        raise InputError(damaged)
    if model.task != task:
        raise InputError(f"{path} is a {model.task} model. This tool needs a {task} model.")
    return model
