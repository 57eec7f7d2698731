"""The Ultralytics network, imported with its analytics, downloads and installs switched off."""

import copy
import os
from typing import Any

import numpy as np
import torch
from torch import nn

from ..folders import cache_folder
from ..nets.device import Device
from ..nets.modelfile import Model
from .soft_labels import Scan

os.environ.update(
    YOLO_OFFLINE="1",
    YOLO_AUTOINSTALL="false",
    YOLO_CONFIG_DIR=str(cache_folder("ultralytics")),
    YOLO_VERBOSE="false",
    ULTRALYTICS_SAFE_LOAD="1",
)
# Left unset, Ultralytics sets it to 1, for this process and for every program that it starts.
os.environ.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads()))

from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import OBBModel, torch_safe_load  # noqa: F401 (for the detector module)


def build_network(architecture: dict[str, Any], classes: int) -> nn.Module:
    """An oriented-box YOLO for objects of one size: two levels, and one head at stride 4.

    Only a width comes from the model file, since Ultralytics evaluates the text of a layer list.
    """
    width = int(architecture["width"])
    layers = {
        "nc": classes,
        "reg_max": 1,
        "activation": "torch.nn.ReLU()",
        "backbone": [
            [-1, 1, "Conv", [width // 2, 3, 2]],
            [-1, 1, "Conv", [width, 3, 2]],
            [-1, 1, "Bottleneck", [width, True, 1, [3, 3], 1.0]],
            [-1, 1, "Conv", [2 * width, 3, 2]],
            [-1, 2, "Bottleneck", [2 * width, True, 1, [3, 3], 1.0]],
        ],
        "head": [
            [-1, 1, "Conv", [width, 1, 1]],
            [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
            [[-1, 2], 1, "Concat", [1]],
            [-1, 1, "C3k2", [width, False]],
            [-1, 1, "Conv", [width, 3, 1]],
            [[-1], 1, "OBB", ["nc", 1]],
        ],
    }
    network = OBBModel(layers, verbose=False)
    network.args = get_cfg(
        overrides={"cls": 1.5}
    )  # the loss's gains: what is a car matters more than its box
    return network


def restore_network(model: Model) -> nn.Module:
    network = build_network(model.architecture, len(model.classes))
    model.restore(network)
    return network


def with_classes(
    network: nn.Module, architecture: dict[str, Any], old: list[str], new: list[str]
) -> nn.Module:
    """The network with other classes, which start by sharing the score of its first."""
    if old == new:
        return network
    other = build_network(architecture, len(new))
    weights = {name: weight.cpu() for name, weight in network.state_dict().items()}
    *_, scores = (name.removesuffix("bias") for name in weights if ".cv3." in name and name.endswith("bias"))
    weights[scores + "weight"] = weights[scores + "weight"][[0] * len(new)]
    weights[scores + "bias"] = weights[scores + "bias"][[0] * len(new)] - np.log(len(new))
    other.load_state_dict(weights)
    return other


def scan_with(network: nn.Module, device: Device) -> Scan:
    """A function from a tile to its rows, by the network as it is now."""
    scanner = Scanner(network).to(device.name, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def scan(tile: np.ndarray) -> np.ndarray:
        with device.autocast():
            return scanner(torch.from_numpy(tile)[None].to(device.name))[0].cpu().numpy()

    return scan


def in_float32(raw: dict[str, Any]) -> dict[str, Any]:
    """A head's raw outputs, in full precision."""
    return {
        name: [f.float() for f in value] if name == "feats" else value.float() for name, value in raw.items()
    }


class Scanner(nn.Module):
    """A YOLO as the scan wants it: tiles of bytes in, a row for each anchor out.

    A row is x, y, two sides and an angle, in pixels and radians, then each class's score.
    """

    def __init__(self, network: Any) -> None:
        super().__init__()
        network = copy.deepcopy(network).float().eval()
        self.head = network.model[-1]
        self.head.dynamic = True  # the anchors follow each tile's shape
        self.head.end2end = False
        self.body = network.fuse(verbose=False)
        self.body.model[-1] = features = nn.Identity()
        features.f, features.i = self.head.f, self.head.i

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        features = self.body(tiles.permute(0, 3, 1, 2).float() / 255)
        raw = self.head.forward_head(features, **self.head.one2many)
        # In reduced precision, decoding would move centres by several pixels.
        with torch.autocast(tiles.device.type, enabled=False):
            rows = self.head._inference(in_float32(raw))
        boxes, scores = rows[:, :4], rows[:, 4 : 4 + self.head.nc]
        angles = rows[:, -1:] if "angle" in raw else torch.zeros_like(rows[:, :1])
        return torch.cat([boxes, angles, scores], 1).transpose(1, 2)
