"""Feeding a GPU: the tiles that threads have ready go through the network together."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager

import numpy as np
import torch

from ..errors import InputError
from .device import Device

BYTES_PER_PIXEL = 400  # a generous bound on our networks' activations, for the first batch size
MOST_PIXELS = 2**24  # enough to fill any GPU


class Batcher:
    """Runs a network for many threads. Whichever thread holds the device runs all that are waiting."""

    def __init__(self, network: torch.nn.Module, device: Device) -> None:
        self.device = device
        self.network = device.place(network.eval())
        self.most_pixels = min(device.free_bytes() // BYTES_PER_PIXEL, MOST_PIXELS)
        self._waiting: deque[tuple[torch.Tensor, Future[torch.Tensor]]] = deque()
        self._busy = threading.Lock()

    def __call__(self, tile: np.ndarray, keep: Callable[[torch.Tensor], torch.Tensor]) -> np.ndarray:
        result: Future[torch.Tensor] = Future()
        with self._copying():
            uploaded = self.device.upload(tile)
        self._waiting.append((uploaded, result))
        with self._busy:
            while not result.done():
                self._run_next()
        with self._copying():
            kept = keep(result.result()).to("cpu", non_blocking=self.device.is_cuda)  # into pinned memory
        return kept.numpy()

    def _copying(self) -> AbstractContextManager[object]:
        """CUDA copies while the network runs, and MPS serves one thread at a time."""
        return self._busy if self.device.name == "mps" else self.device.side_stream()

    def _run_next(self) -> None:
        batch = [self._waiting.popleft()]
        shape = batch[0][0].shape
        room = self.most_pixels // (shape[0] * shape[1])
        while self._waiting and len(batch) < room and self._waiting[0][0].shape == shape:
            batch.append(self._waiting.popleft())
        try:
            with torch.inference_mode(), self.device.autocast():
                outputs = self.network(torch.stack([tile for tile, _ in batch]))
            self.device.finish()  # since the outputs are read on other streams
        except Exception as error:
            if isinstance(error, torch.OutOfMemoryError):
                if len(batch) > 1:
                    self.most_pixels = len(batch) // 2 * shape[0] * shape[1]
                    self._waiting.extendleft(reversed(batch))
                    return
                error = InputError(
                    f"One tile does not fit in the memory of {self.device.label}. "
                    "Close other programs that use it, or lower `tile_size`."
                )
            for _, result in batch:
                result.set_exception(error)
            return
        for (_, result), output in zip(batch, outputs, strict=True):
            result.set_result(output)
