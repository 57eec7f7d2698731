"""The choice of device: CUDA, then Apple's MPS, then the CPU, each proved by a real kernel."""

import ctypes
import platform
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import psutil

from ..errors import InputError
from ..runtime.cluster import connect
from ..runtime.progress import log

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Device:
    """Where networks run, under torch's name for it, and the precision that suits it."""

    name: str
    label: str
    precision: str = "float32"

    @property
    def is_cuda(self) -> bool:
        return self.name == "cuda"

    def free_bytes(self) -> int:
        import torch

        if not self.is_cuda:
            return int(psutil.virtual_memory().available)
        torch.cuda.empty_cache()  # or what an earlier job has finished with counts as used
        return int(torch.cuda.mem_get_info()[0])

    def place(self, network: "torch.nn.Module") -> "torch.nn.Module":
        """Move a network here, in the memory layout in which convolutions are fastest."""
        import torch

        return network.to(self.name, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def upload(self, array: np.ndarray) -> "torch.Tensor":
        """On CUDA from pinned memory, so that neither this thread nor the kernels wait for the copy."""
        import torch

        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.name, non_blocking=True) if self.is_cuda else tensor.to(self.name)

    def finish(self) -> None:
        """Wait for the work on this thread's stream."""
        import torch

        if self.is_cuda:
            torch.cuda.current_stream().synchronize()

    @contextmanager
    def side_stream(self) -> Iterator[None]:
        """Work that overlaps the network's, and is finished on leaving."""
        import torch

        with torch.cuda.stream(torch.cuda.Stream()) if self.is_cuda else nullcontext():
            yield
            self.finish()

    def autocast(self) -> "torch.autocast":
        import torch

        reduced = self.precision != "float32"
        dtype = getattr(torch, self.precision) if reduced else None
        return torch.autocast(self.name, dtype, enabled=reduced)


CPU = Device("cpu", "CPU")


def choose_device(wanted: str) -> Device:
    """The device called `wanted`, or for "auto" the best that works. The log names it."""
    device, complaint = find_device(wanted)
    if complaint:
        log.warning(complaint)
    log.info(f"Device: {device.label}")
    return device


def inference_device(wanted: str, scheduler: str | None) -> Device | str:
    """This machine's device or, for a cluster, the name by which each of its machines finds its own."""
    if not scheduler:
        return choose_device(wanted)
    with connect(scheduler) as client:
        found = Counter(client.run(find_device, wanted).values())
    for (device, complaint), workers in found.items():
        if complaint:
            log.warning(f"On {workers} of the cluster's workers: {complaint}")
        log.info(f"Device: {device.label}, on {workers} of the cluster's workers")
    return wanted


def find_device(wanted: str) -> tuple[Device, str | None]:
    """The device, and the reason if a GPU had to be passed over for it."""
    name = present_gpu() if wanted == "auto" else wanted
    try:
        return _prove(name) if name and name != "cpu" else CPU, None
    except (RuntimeError, AssertionError) as error:  # torch asserts that it was built for CUDA
        reason = f"The GPU ({name}) cannot be used: {str(error).strip().splitlines()[0]}."
        remedy = "Update its driver and run the PEAS set-up again"
        if wanted != "auto":
            raise InputError(f"{reason} {remedy}, or set `device` to cpu.") from error
        return CPU, f"{reason} {remedy}. This run uses the CPU."


def choose_training_device(wanted: str) -> Device:
    """As `choose_device`, in a precision that trains without loss scaling."""
    import torch

    device = choose_device(wanted)
    if device == CPU:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    else:
        native = device.is_cuda and torch.cuda.is_bf16_supported(False)
    return Device(device.name, device.label, "bfloat16" if native else "float32")


def present_gpu() -> str | None:
    """The kind of GPU that has a driver here, found without the seconds that loading torch takes."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return "cuda"


@cache
def _prove(name: str) -> Device:
    import torch

    ones = torch.ones(1, 8, 8, 8, device=name)
    if torch.nn.functional.conv2d(ones, ones).item() != ones.numel():
        raise RuntimeError("a test convolution gave a wrong result")
    if name == "mps":
        return Device(name, "Apple GPU (MPS)", "float16")
    label = torch.cuda.get_device_name(name)
    # Before capability 8 float16 is slow on some cards, and gives NaN on others (GTX 16xx).
    modern = torch.cuda.get_device_capability(name) >= (8, 0)
    return Device(name, f"{label} (CUDA)", "float16" if modern else "float32")
