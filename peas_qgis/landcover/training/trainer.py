"""One network being trained: its steps, its predictions and its weights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, update_bn

from ...geo.codes import NODATA
from ...geo.scores import confusion, miou
from ...nets.device import Device
from ...nets.training import train_steps
from ...runtime.tiles import run_tiles
from ..architecture import LandCoverArchitecture
from ..networks import Fusion
from .augment import crop_view, cut_varied
from .blocks import Blocks, Patch, stack_patches
from .recipes import Recipe

ENCODER_SHARE = (
    0.15  # of the learning rate, so that what the slim network's encoder knows is not trained away
)
CONTEXT_PX = 32  # around a core, when it is predicted
WARM_UP_SHARE, DECAY_SHARE = 0.05, 2 / 3  # of the steps of a run whose rate falls


def joint_loss(logits: torch.Tensor, labels: torch.Tensor, dice_weight: float) -> torch.Tensor:
    """Cross entropy plus Dice, over the labelled cells."""
    classes = torch.arange(logits.shape[1], device=labels.device).view(1, -1, 1, 1)
    true, logs = (labels[:, None] == classes).float(), logits.contiguous().log_softmax(1)
    predicted = logs.exp() * (labels[:, None] != NODATA)
    dice = (2 * (predicted * true).sum((0, 2, 3)) + 1) / ((predicted + true).sum((0, 2, 3)) + 1)
    return -(logs * true).sum() / true.sum().clamp(min=1) + dice_weight * (1 - dice.mean())


@dataclass(frozen=True)
class Runner:
    """Runs networks of one architecture on patches."""

    architecture: LandCoverArchitecture
    device: Device

    def inputs(self, batch: list[np.ndarray]) -> list[torch.Tensor]:
        """What a network takes of a batch: its images and, if it has them, its tokens."""
        pixels, _, *tokens = batch
        images = self.architecture.normalise(self.device.upload(pixels))
        return [images, *(self.device.upload(values).permute(0, 3, 1, 2).float() for values in tokens)]

    def logits(self, network: nn.Module, batch: list[np.ndarray]) -> torch.Tensor:
        with self.device.autocast():
            return network(*self.inputs(batch)).float()

    @torch.inference_mode()
    def predict(self, network: nn.Module, patch: Patch) -> np.ndarray:
        """Probabilities (row, column, class)."""
        logits = self.logits(network.eval(), stack_patches([patch]))
        return logits[0].softmax(0).permute(1, 2, 0).cpu().numpy()

    def predict_cores(self, network: nn.Module, blocks: Blocks) -> np.ndarray:
        core = np.s_[CONTEXT_PX:-CONTEXT_PX, CONTEXT_PX:-CONTEXT_PX]
        return np.stack(
            [self.predict(network, b.centre(blocks.core_px + 2 * CONTEXT_PX))[core] for b in blocks]
        )

    def score(self, network: nn.Module, blocks: Blocks) -> float:
        probabilities = self.predict_cores(network, blocks)
        return miou(confusion(probabilities.argmax(axis=3), blocks.core_labels(), probabilities.shape[3]))


class Trainer:
    def __init__(
        self, network: nn.Module, runner: Runner, recipe: Recipe, blocks: Blocks, rng: np.random.Generator
    ) -> None:
        self.network = runner.device.place(network)
        self.runner, self.recipe, self.blocks, self.rng = runner, recipe, blocks, rng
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

    def train_epoch(self) -> float:
        """Returns the mIoU against the labels that were seen."""
        seen: list[torch.Tensor] = []

        def loss_of(batch: list[np.ndarray]) -> torch.Tensor:
            logits, labels = self._forward(batch)
            seen.append(_confusion(logits.detach()[..., ::2, ::2], labels[..., ::2, ::2]))
            return joint_loss(logits, labels, self.recipe.dice_weight)

        train_steps(self.network, self.optimiser, self._batches(self.recipe.steps), loss_of)
        return miou(torch.stack(seen).sum(0).cpu().numpy())

    def anneal(self, epochs: int) -> None:
        """Train at a rate that rises quickly, and later falls to zero."""
        steps = epochs * self.recipe.steps

        def rate_share(step: int) -> float:
            done = (step + 1) / (steps + 1)
            return min(done / WARM_UP_SHARE, 1, (1 - done) / DECAY_SHARE)

        def loss_of(batch: list[np.ndarray]) -> torch.Tensor:
            return joint_loss(*self._forward(batch), self.recipe.dice_weight)

        schedule = torch.optim.lr_scheduler.LambdaLR(self.optimiser, rate_share)
        train_steps(self.network, self.optimiser, self._batches(steps), loss_of, schedule)

    def fold(self, peaks: Fusion) -> None:
        """Become the mean of these networks' weights, with batch statistics measured afresh."""
        mean = AveragedModel(self.network)
        for peak in peaks.members:
            mean.update_parameters(peak)
        self.network.load_state_dict(mean.module.state_dict())
        update_bn(map(self.runner.inputs, self._batches(self.recipe.steps)), self.network)

    def _forward(self, batch: list[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor]:
        return self.runner.logits(self.network, batch), self.runner.device.upload(batch[1])

    def _batches(self, count: int) -> Iterator[list[np.ndarray]]:
        """Batches that other threads cut ahead, each from a seed of its own."""
        threads = 1 if self.runner.device.name == "cpu" else None
        return (batch for _, batch in run_tiles(self._cut_batch, self.rng.spawn(count), threads=threads))

    def _cut_batch(self, rng: np.random.Generator) -> list[np.ndarray]:
        blocks, size, side_px = self.blocks, self.recipe.batch, self.recipe.patch_px
        if not self.recipe.varied:
            return stack_patches(
                [blocks.load(i).centre(side_px) for i in rng.permutation(len(blocks))[:size]]
            )
        return stack_patches([self._cut_varied(rng) for _ in range(size)])

    def _cut_varied(self, rng: np.random.Generator) -> Patch:
        block = self.blocks.load(int(rng.integers(len(self.blocks))))
        if block.tokens is None:
            return cut_varied(block, self.blocks.core_px, self.recipe.patch_px, rng)
        return crop_view(block, self.recipe.patch_px, rng)


def _confusion(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """A batch's confusion matrix. It stays on the device, and needs no bincount, which would stall a GPU."""
    classes = logits.shape[1]
    pairs = torch.where(labels == NODATA, classes**2, logits.argmax(1) * classes + labels).ravel()
    counts = torch.zeros(classes**2 + 1, dtype=torch.int64, device=logits.device)
    return counts.index_add_(0, pairs, torch.ones_like(pairs))[:-1].reshape(classes, classes)
