"""The training loop of a detector, around Ultralytics' oriented-box loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ..nets.device import Device
from ..progress import advance
from .scenes import PATCH_PX, Scene
from .yolo import in_float32

BATCH = 16


def fit(
    network: Any, draw: Callable[[], Scene], steps: int, rate: float, device: Device, class_boost: float = 1
) -> None:
    """Train on `steps` batches of patches from `draw`, and leave a running mean of the weights.

    The layers that score the classes learn `class_boost` times as fast as the rest.
    """
    network.to(device.name, memory_format=torch.channels_last).train()
    criterion = network.init_criterion()
    groups = [
        {"params": [w for name, w in network.named_parameters() if (".cv3." in name) == scoring]}
        for scoring in (False, True)
    ]
    optimiser = torch.optim.AdamW(groups, rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [rate, class_boost * rate], total_steps=steps, pct_start=0.1, final_div_factor=2
    )
    mean = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(min(0.9, steps / 1000)), use_buffers=True)
    stride = int(network.stride[0])
    for step in range(steps):
        batch = {k: v.to(device.name) for k, v in _collate([draw() for _ in range(BATCH)]).items()}
        with device.autocast():
            raw = network(batch["pixels"].permute(0, 3, 1, 2).float() / 255)
        # The class weights broadcast over anchors, so they also silence ground that is not known.
        at_anchors = batch["known"][:, stride // 2 :: stride, stride // 2 :: stride]
        criterion.class_weights = at_anchors.reshape(BATCH, -1, 1)
        optimiser.zero_grad()
        criterion(in_float32(raw), batch)[0].sum().div(BATCH).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimiser.step()
        schedule.step()
        if step % 10 == 0 or step == steps - 1:
            mean.update_parameters(network)
            advance((step + 1) / steps)
    network.load_state_dict(mean.module.state_dict())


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
