"""The choice of device: CUDA, then Apple's MPS, then the CPU, each proved by a real kernel."""

import ctypes
import platform
import sys
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from ..errors import InputError
from ..progress import log

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Device:
    """Where networks run, under torch's name for it, and the precision that suits it."""

    name: str
    label: str
    precision: str = "float32"

    def autocast(self) -> "torch.autocast":
        import torch

        reduced = self.precision != "float32"
        dtype = getattr(torch, self.precision) if reduced else None
        return torch.autocast(self.name.partition(":")[0], dtype, enabled=reduced)


CPU = Device("cpu", "CPU")


def choose_device(wanted: str) -> Device:
    """The device called `wanted`, or for "auto" the best that works. The log names it."""
    device = CPU
    name = present_gpu() if wanted == "auto" else wanted
    if name and name != "cpu":
        try:
            device = _prove(name)
        except (RuntimeError, AssertionError) as error:  # torch asserts that it was built for CUDA
            reason = f"The GPU ({name}) cannot be used: {str(error).strip().splitlines()[0]}."
            remedy = "Update its driver and run the PEAS set-up again"
            if wanted != "auto":
                raise InputError(f"{reason} {remedy}, or set `device` to cpu.") from error
            log.warning(f"{reason} {remedy}. This run uses the CPU.")
    log.info(f"Device: {device.label}")
    return device


def choose_training_device(wanted: str) -> Device:
    """As `choose_device`, in a precision that trains without loss scaling."""
    import torch

    device = choose_device(wanted)
    if device == CPU:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    else:
        native = device.name.startswith("cuda") and torch.cuda.is_bf16_supported(False)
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
