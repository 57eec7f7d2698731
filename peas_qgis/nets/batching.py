"""Feeding a GPU: the tiles that threads have ready go to the device together."""

import threading
from collections import deque
from concurrent.futures import Future

import numpy as np
import torch

from .device import Device

BYTES_PER_PIXEL = 400  # a generous bound on our networks' activations, for the first batch size
MOST_PIXELS = 2**26


class Batcher:
    """Runs a network for many threads. Whichever thread holds the device runs all that are waiting."""

    def __init__(self, network: torch.nn.Module, device: Device) -> None:
        self.device = device
        self.network = network.eval().to(device.name, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.cuda = device.name.startswith("cuda")
        free = torch.cuda.mem_get_info(device.name)[0] if self.cuda else 2**32
        self.most_pixels = min(free // BYTES_PER_PIXEL, MOST_PIXELS)
        self._waiting: deque[tuple[torch.Tensor, Future[torch.Tensor]]] = deque()
        self._busy = threading.Lock()

    def __call__(self, tile: np.ndarray) -> torch.Tensor:
        result: Future[torch.Tensor] = Future()
        self._waiting.append((self._upload(torch.from_numpy(tile)), result))
        with self._busy:
            while not result.done():
                self._run_next()
        return result.result()

    def _upload(self, tile: torch.Tensor) -> torch.Tensor:
        """On CUDA, from pinned memory and on a stream of its own, so that it overlaps the network's work."""
        if not self.cuda:
            return tile.to(self.device.name)
        with torch.cuda.stream(stream := torch.cuda.Stream(self.device.name)):
            tile = tile.pin_memory().to(self.device.name, non_blocking=True)
        stream.synchronize()
        tile.record_stream(torch.cuda.default_stream(self.device.name))
        return tile

    def _run_next(self) -> None:
        batch = [self._waiting.popleft()]
        shape = batch[0][0].shape
        room = self.most_pixels // (shape[0] * shape[1])
        while self._waiting and len(batch) < room and self._waiting[0][0].shape == shape:
            batch.append(self._waiting.popleft())
        try:
            with torch.inference_mode(), self.device.autocast():
                outputs = self.network(torch.stack([tile for tile, _ in batch]))
        except Exception as error:
            if isinstance(error, torch.OutOfMemoryError) and len(batch) > 1:
                self.most_pixels = len(batch) // 2 * shape[0] * shape[1]
                self._waiting.extendleft(reversed(batch))
                return
            for _, result in batch:
                result.set_exception(error)
            return
        for (_, result), output in zip(batch, outputs, strict=True):
            result.set_result(output)
