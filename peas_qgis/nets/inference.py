"""Fast inference: OpenVINO on the CPU and torch on a GPU, behind one function of a tile.

A network takes tiles of bytes (tile, row, column, band) and returns one tensor. Scaling and argmax
are part of it, so that only bytes go to the device and little comes back.
"""

import os
import platform
import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import __version__
from ..runtime.cache import Cache
from ..runtime.folders import cache_folder, scratch_folder
from ..runtime.seals import is_intact, seal
from ..runtime.tiles import cores
from .device import CPU, Device, find_device

if TYPE_CHECKING:
    from torch import nn

KEPT_NETWORKS = 2  # a warm worker keeps a land cover model and a detector ready
KEPT_CONVERSIONS = 12
CORES_FOR_TWO_STREAMS = 6  # each stream holds a tile's activations; with fewer cores, all share a tile

Keep = Callable[[Any], Any]
Runner = Callable[[np.ndarray, Keep], np.ndarray]

_ready = Cache(KEPT_NETWORKS)


@dataclass(frozen=True)
class Inference:
    """A network on a device, which any number of threads may call with a tile each.

    `key` identifies what `build` builds. A CPU that has converted it before never loads torch.
    """

    key: str
    build: Callable[[], "nn.Module"]
    bands: int
    wanted: Device | str  # a name is looked up on the machine that runs the tile
    side_px: int | None = None  # of its tiles, if it takes only one size

    @cached_property
    def device(self) -> Device:
        return find_device(self.wanted)[0] if isinstance(self.wanted, str) else self.wanted

    @property
    def threads(self) -> int:
        """How many tiles to have under way: a GPU needs all the cores to read ahead of it."""
        return self._streams + 1 + cores() // 4 if self.wanted == CPU else cores() + 4

    @property
    def _streams(self) -> int:
        """How many tiles a CPU runs at once. Tiles of a fixed size are small, so each core takes its own."""
        return cores() if self.side_px else 2 if cores() >= CORES_FOR_TWO_STREAMS else 1

    def __call__(self, tile: np.ndarray, keep: Keep) -> np.ndarray:
        """What `keep` picks from the tile's output, while that is still on the device."""
        run = _ready.future(
            (self.key, self.device), self._on_cpu if self.device == CPU else self._on_gpu
        ).result()
        return run(np.ascontiguousarray(tile), keep)

    def _on_gpu(self) -> Runner:
        from .batching import Batcher

        return Batcher(self.build(), self.device)

    def _on_cpu(self) -> Runner:
        # Without this, importing OpenVINO sends a usage event. With it, OpenVINO uses its own stub.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        folder = cache_folder("networks")
        path = folder / f"{__version__}-{openvino.__version__.partition('-')[0]}-{self.key}.xml"
        files = path.with_suffix(".bin"), path
        if not all(file.exists() and is_intact(file.read_bytes()) for file in files):
            with scratch_folder(folder) as scratch:
                openvino.save_model(self._convert(openvino), scratch / "new.xml", compress_to_fp16=False)
                for file in files:
                    seal(scratch / f"new{file.suffix}")
                    os.replace(scratch / f"new{file.suffix}", file)
            for old in sorted(folder.glob("*.xml"), key=os.path.getmtime)[:-KEPT_CONVERSIONS]:
                old.unlink(missing_ok=True)
                old.with_suffix(".bin").unlink(missing_ok=True)
        settings = {
            "NUM_STREAMS": self._streams,
            "INFERENCE_NUM_THREADS": cores(),
            "ENABLE_CPU_PINNING": False,
        }
        core = openvino.Core()
        # In bfloat16 it decodes boxes in full precision. In float16, its choice on ARM, it does not.
        if core.get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.f16:
            settings["INFERENCE_PRECISION_HINT"] = openvino.Type.f32
        compiled = core.compile_model(path, "CPU", settings)
        local = threading.local()

        def run(tile: np.ndarray, keep: Keep) -> np.ndarray:
            if not hasattr(local, "request"):
                local.request = compiled.create_infer_request()
            local.request.start_async(tile[None], share_inputs=True)
            local.request.wait()
            return np.array(keep(local.request.get_output_tensor().data[0]))

        # OpenVINO's bindings deadlock if several threads make their first use of them at once.
        run(np.zeros((self.side_px or 64, self.side_px or 64, self.bands), np.uint8), lambda output: output)
        return run

    def _convert(self, openvino: Any) -> Any:
        import torch

        from .eight_bit import round_to_eight_bits

        network = self.build().eval()
        if platform.machine() in ("x86_64", "AMD64"):  # OpenVINO's fast integer kernels are for these.
            round_to_eight_bits(network)
        example = torch.zeros(1, self.side_px or 128, self.side_px or 160, self.bands, dtype=torch.uint8)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            traced = torch.jit.trace(network, example, check_trace=False)
            side_px = self.side_px or -1
            return openvino.convert_model(
                traced, example_input=example, input=[1, side_px, side_px, self.bands]
            )
