"""One network being trained: its steps, its predictions and its weights."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim.swa_utils import AveragedModel, update_bn

from ...geo.codes import NODATA
from ...geo.scores import confusion, miou
from ...nets.device import Device
from ...nets.training import train_steps
from ...runtime.tiles import run_tiles
from ..architecture import LandCoverArchitecture
from .augment import cut_varied
from .blocks import Blocks
from .recipes import Recipe

ENCODER_SHARE = 0.15  # of the learning rate, so that what the encoder knows is not trained away
CONTEXT_PX = 32  # around a core, when it is predicted


def joint_loss(logits: torch.Tensor, labels: torch.Tensor, dice_weight: float) -> torch.Tensor:
    """Cross entropy plus Dice, over the labelled cells."""
    classes = torch.arange(logits.shape[1], device=labels.device).view(1, -1, 1, 1)
    true, logs = (labels[:, None] == classes).float(), logits.contiguous().log_softmax(1)
    predicted = logs.exp() * (labels[:, None] != NODATA)
    dice = (2 * (predicted * true).sum((0, 2, 3)) + 1) / ((predicted + true).sum((0, 2, 3)) + 1)
    return -(logs * true).sum() / true.sum().clamp(min=1) + dice_weight * (1 - dice.mean())


class Trainer:
    def __init__(
        self,
        network: nn.Module,
        architecture: LandCoverArchitecture,
        classes: int,
        recipe: Recipe,
        device: Device,
        rng: np.random.Generator,
    ) -> None:
        self.network = device.place(network)
        self.architecture = architecture
        self.classes, self.recipe, self.device, self.rng = classes, recipe, device, rng
        groups = [
            {
                "params": [
                    w for name, w in network.named_parameters() if name.startswith("encoder.") == slow
                ],
                "lr": recipe.rate * (ENCODER_SHARE if slow else 1),
            }
            for slow in (False, True)
        ]
        self.optimiser = torch.optim.Adam(groups, recipe.rate, weight_decay=recipe.weight_decay, fused=True)

    def train(self, blocks: Blocks, rates: np.ndarray) -> float:
        """A step at each of these learning rates. Returns the mIoU against the labels that were seen."""
        pairs = torch.zeros(self.classes**2 + 1, dtype=torch.int64, device=self.device.name)

        def loss_of(batch: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
            pixels, labels = batch
            logits = self._forward(pixels)
            said, true = logits.detach()[..., ::2, ::2].argmax(1), labels[..., ::2, ::2]
            codes = torch.where(true == NODATA, self.classes**2, said * self.classes + true)
            pairs.index_add_(0, codes.ravel(), torch.ones_like(codes.ravel()))  # bincount would stall a GPU
            return joint_loss(logits, labels, self.recipe.dice_weight)

        schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser, lambda step: rates[step % len(rates)] / self.recipe.rate
        )
        train_steps(self.network, self.optimiser, self._batches(blocks, len(rates)), loss_of, schedule)
        return miou(pairs[:-1].cpu().numpy().reshape(self.classes, self.classes))

    @torch.inference_mode()
    def predict(self, pixels: np.ndarray) -> np.ndarray:
        """Probabilities (row, column, class) for one image."""
        self.network.eval()
        logits = self._forward(self.device.upload(np.ascontiguousarray(pixels))[None])
        return logits[0].softmax(0).permute(1, 2, 0).cpu().numpy()

    def predict_cores(self, blocks: Blocks) -> np.ndarray:
        around = tuple(slice(edge.start - CONTEXT_PX, edge.stop + CONTEXT_PX) for edge in blocks.core)
        core = (slice(CONTEXT_PX, -CONTEXT_PX),) * 2
        return np.stack([self.predict(blocks.load(i)[0][around])[core] for i in range(len(blocks))])

    def score(self, blocks: Blocks) -> float:
        return miou(confusion(self.predict_cores(blocks).argmax(axis=3), blocks.core_labels(), self.classes))

    def save(self, path: Path) -> None:
        save_file({name: weight.contiguous() for name, weight in self.network.state_dict().items()}, path)

    @torch.no_grad()
    def fold(self, checkpoints: list[Path], blocks: Blocks) -> None:
        """Become the mean of these weights, with batch statistics measured afresh."""
        mean = AveragedModel(self.network)
        for path in checkpoints:
            self.network.load_state_dict(load_file(path))
            mean.update_parameters(self.network)
        self.network.load_state_dict(mean.module.state_dict())
        batches = self._batches(blocks, self.recipe.steps)
        update_bn((self.architecture.normalise(pixels) for pixels, _ in batches), self.network)

    def _forward(self, pixels: torch.Tensor) -> torch.Tensor:
        with self.device.autocast():
            return self.network(self.architecture.normalise(pixels)).float()

    def _batches(self, blocks: Blocks, count: int) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Batches that other threads cut ahead, each from a seed of its own."""
        threads = 1 if self.device.name == "cpu" else None
        for _, arrays in run_tiles(
            partial(_batch, blocks, self.recipe), self.rng.spawn(count), threads=threads
        ):
            pixels, labels = map(self.device.upload, arrays)
            yield pixels, labels


def _batch(blocks: Blocks, recipe: Recipe, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    if recipe.varied:
        patches = [
            cut_varied(*blocks.load(i), recipe.patch_px, rng)
            for i in rng.integers(len(blocks), size=recipe.batch)
        ]
    else:
        chosen = (blocks.load(i) for i in rng.permutation(len(blocks))[: recipe.batch])
        patches = [(pixels[blocks.core], labels[blocks.core]) for pixels, labels in chosen]
    return np.stack([pixels for pixels, _ in patches]), np.stack([labels for _, labels in patches])
