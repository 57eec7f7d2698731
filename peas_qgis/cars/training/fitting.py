"""A detector's network while it is trained, with Ultralytics' oriented-box loss."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ...nets.device import Device
from ...nets.training import train_steps
from ...runtime.progress import advance
from ..architecture import DetectorArchitecture
from ..yolo import Scanner, build_network, in_float32
from .scenes import PATCH_PX, Scene
from .soft_labels import Scan

BATCH = 16
WEIGHT_DECAY, LARGEST_GRADIENT, WARM_UP_SHARE = 0.02, 10, 0.1
AVERAGE_EVERY, AVERAGE_DECAY = 10, 0.9  # The weights' running mean is updated at steps this far apart.
CLASS_LAYERS = ".cv3."  # is in the names of the weights that score the classes


class Learner:
    def __init__(self, network: Any, architecture: DetectorArchitecture, device: Device) -> None:
        self.network, self.architecture, self.device = network, architecture, device

    def change_classes(self, count: int) -> None:
        """Give the network new classes, which start by sharing the score of its first."""
        weights = {name: weight.cpu() for name, weight in self.network.state_dict().items()}
        *_, bias = (name for name in weights if CLASS_LAYERS in name and name.endswith("bias"))
        kernel = bias.removesuffix("bias") + "weight"
        weights[kernel] = weights[kernel][[0] * count]
        weights[bias] = weights[bias][[0] * count] - np.log(count)
        self.network = build_network(self.architecture, count)
        self.network.load_state_dict(weights)

    def scanner(self) -> Scan:
        """A function from a tile to its anchors, by the network as it is now."""
        scanner = self.device.place(Scanner(self.network, self.architecture))

        @torch.inference_mode()
        def scan(tile: np.ndarray) -> np.ndarray:
            with self.device.autocast():
                return scanner(self.device.upload(tile)[None])[0].cpu().numpy()

        return scan

    def fit(self, draw: Callable[[], Scene], steps: int, rate: float, class_boost: float = 1) -> None:
        """Train on `steps` batches of patches from `draw`, and keep a running mean of the weights.

        The layers that score the classes learn `class_boost` times as fast as the rest.
        """
        network = self.device.place(self.network)
        groups = [
            {"params": [w for name, w in network.named_parameters() if (CLASS_LAYERS in name) == scoring]}
            for scoring in (False, True)
        ]
        optimiser = torch.optim.AdamW(groups, rate, weight_decay=WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, [rate, class_boost * rate], steps, pct_start=WARM_UP_SHARE, final_div_factor=2
        )
        decay = min(AVERAGE_DECAY, steps / 1000)  # so that a short run does not stay at its start
        mean = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)

        def after_step(step: int) -> None:
            if step % AVERAGE_EVERY == 0 or step == steps - 1:
                mean.update_parameters(network)
                advance((step + 1) / steps)

        batches = (_collate([draw() for _ in range(BATCH)]) for _ in range(steps))
        loss = partial(self._loss, self.network.init_criterion())
        train_steps(network, optimiser, batches, loss, schedule, LARGEST_GRADIENT, after_step)
        network.load_state_dict(mean.module.state_dict())

    def _loss(self, criterion: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        batch = {name: values.to(self.device.name) for name, values in batch.items()}
        with self.device.autocast():
            raw = self.network(self.architecture.normalise(batch["pixels"]))
        # The class weights broadcast over anchors, so they also silence ground that is not known.
        stride = int(self.network.stride[0])
        at_anchors = batch["known"][:, stride // 2 :: stride, stride // 2 :: stride]
        criterion.class_weights = at_anchors.reshape(BATCH, -1, 1)
        return criterion(in_float32(raw), batch)[0].sum() / BATCH


def _collate(patches: list[Scene]) -> dict[str, torch.Tensor]:
    boxes = np.concatenate([p.boxes for p in patches]) / [PATCH_PX, PATCH_PX, PATCH_PX, PATCH_PX, 1]
    owners = np.repeat(np.arange(len(patches)), [len(p.boxes) for p in patches])
    return {
        "pixels": torch.from_numpy(np.stack([p.pixels for p in patches])),
        "known": torch.from_numpy(np.stack([p.known for p in patches])).float(),
        "bboxes": torch.from_numpy(boxes).float(),
        "cls": torch.from_numpy(np.concatenate([p.classes for p in patches])).float(),
        "batch_idx": torch.from_numpy(owners).float(),
    }
