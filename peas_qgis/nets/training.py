"""The training loop, and the split of the ground into training and validation."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import torch
from torch import nn

Batch = TypeVar("Batch")
Block = TypeVar("Block")


def train_steps(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    batches: Iterable[Batch],
    loss_of: Callable[[Batch], torch.Tensor],
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None,
    largest_gradient: float | None = None,
    after_step: Callable[[int], None] = lambda _: None,
) -> None:
    """Take one step of gradient descent for each batch. `after_step` is told the number of each, from 0."""
    network.train()
    for step, batch in enumerate(batches):
        optimiser.zero_grad()
        loss_of(batch).backward()
        if largest_gradient:
            nn.utils.clip_grad_norm_(network.parameters(), largest_gradient)
        optimiser.step()
        if schedule:
            schedule.step()
        after_step(step)


def hold_out(blocks: Sequence[Block], every: int) -> tuple[list[Block], list[Block]]:
    """Blocks of ground for training, and one in `every` for validation.

    Whole blocks are held out, since neighbouring cells are too alike to test anything. If the blocks come
    in the order of their worth, both parts get their share of the best, and training gets the first.
    """
    return [block for rank, block in enumerate(blocks) if rank % every != 1], list(blocks[1::every])
