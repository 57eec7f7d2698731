"""The Ultralytics network, imported with its analytics, downloads and installs switched off."""

import copy
import os
from typing import Any

import torch
from torch import nn

from ..runtime.folders import cache_folder
from .architecture import DetectorArchitecture, DetectorModel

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
from ultralytics.nn.tasks import OBBModel, torch_safe_load  # noqa: F401 (for the checkpoint module)

CLASS_LOSS_GAIN = 1.5  # three times Ultralytics' own, since what is a car matters more than its box


def build_network(architecture: DetectorArchitecture, classes: int) -> nn.Module:
    """An oriented-box YOLO for objects of one size: two levels, and one head at stride 4.

    Only a width comes from the model file, since Ultralytics evaluates the text of a layer list.
    """
    width = int(architecture.width)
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
    network.args = get_cfg(overrides={"cls": CLASS_LOSS_GAIN})
    return network


def restore_network(model: DetectorModel) -> nn.Module:
    network = build_network(model.architecture, len(model.classes))
    model.restore(network)
    return network


def in_float32(raw: dict[str, Any]) -> dict[str, Any]:
    """A head's raw outputs, in full precision."""
    return {
        name: [f.float() for f in value] if name == "feats" else value.float() for name, value in raw.items()
    }


class Scanner(nn.Module):
    """A YOLO as the scan wants it: tiles of bytes in, a row for each anchor out.

    A row is x, y, two sides and an angle, in pixels and radians, then each class's score.
    """

    def __init__(self, network: Any, architecture: DetectorArchitecture) -> None:
        super().__init__()
        self.normalise = architecture.normalise
        network = copy.deepcopy(network).float().eval()
        self.head = network.model[-1]
        self.head.dynamic = True  # the anchors follow each tile's shape
        self.head.end2end = False
        self.body = network.fuse(verbose=False)
        self.body.model[-1] = features = nn.Identity()
        features.f, features.i = self.head.f, self.head.i

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        features = self.body(self.normalise(tiles))
        raw = self.head.forward_head(features, **self.head.one2many)
        # In reduced precision, decoding would move centres by several pixels.
        with torch.autocast(tiles.device.type, enabled=False):
            rows = self.head._inference(in_float32(raw))
        boxes, scores = rows[:, :4], rows[:, 4 : 4 + self.head.nc]
        angles = rows[:, -1:] if "angle" in raw else torch.zeros_like(rows[:, :1])
        return torch.cat([boxes, angles, scores], 1).transpose(1, 2)
