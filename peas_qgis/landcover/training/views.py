"""Windows with their tokens. The encoder is frozen, so it runs once, and training reads its output."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ...nets.device import Device
from ...runtime.progress import advance
from ..architecture import DINO_ARCHITECTURE, WINDOW_PX
from ..dino import DinoEncoder
from .augment import cut_view
from .blocks import Blocks, Patch

GPU_BATCH = 32


class ViewEncoder:
    def __init__(self, encoder: DinoEncoder, device: Device) -> None:
        self.encoder, self.device = encoder.eval().to(device.name), device

    def varied(
        self, blocks: Blocks, count: int, bands: list[str], folder: Path, rng: np.random.Generator
    ) -> Blocks:
        """So many varied windows, from all the blocks alike."""
        order = np.resize(rng.permutation(len(blocks)), count)
        views = (cut_view(blocks.load(index), blocks.core_px, bands, rng) for index in order.tolist())
        return self.store(views, count, WINDOW_PX, folder)

    def plain(self, blocks: Blocks, folder: Path) -> Blocks:
        """The window around each block's core, as it is."""
        return self.store((block.centre(WINDOW_PX) for block in blocks), len(blocks), blocks.core_px, folder)

    @torch.inference_mode()
    def tokens(self, windows: np.ndarray) -> np.ndarray:
        """Tokens (window, row, column, channel), from bytes in the same order."""
        with self.device.autocast():
            tokens = self.encoder(DINO_ARCHITECTURE.normalise(self.device.upload(windows)))
        return tokens.permute(0, 2, 3, 1).half().contiguous().cpu().numpy()

    def store(self, views: Iterator[Patch], count: int, core_px: int, folder: Path) -> Blocks:
        folder.mkdir(parents=True, exist_ok=True)
        stored = Blocks([folder / str(number) for number in range(count)], WINDOW_PX, core_px)
        batch_size = 1 if self.device.name == "cpu" else GPU_BATCH
        for first in range(0, count, batch_size):
            batch = list(islice(views, min(batch_size, count - first)))
            for number, tokens in enumerate(self.tokens(np.stack([view.pixels for view in batch]))):
                stored.store(first + number, batch[number]._replace(tokens=tokens))
            advance((first + len(batch)) / count)
        return stored
