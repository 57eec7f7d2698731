"""Fast inference: OpenVINO on the CPU and torch on a GPU, behind one function of a tile.

A network takes tiles of bytes (tile, row, column, band) and returns one tensor. Scaling and argmax
are part of it, so that only bytes go to the device and little comes back.
"""

import os
import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import __version__
from ..folders import cache_folder, scratch_folder
from ..geo.tiles import cores
from .device import CPU, Device

if TYPE_CHECKING:
    from torch import nn

KEPT_NETWORKS = 2  # a warm worker keeps a land cover model and a detector ready
KEPT_CONVERSIONS = 20
MOST_STREAMS = 4  # each holds a tile's activations; with more cores, several share a tile

_ready: dict[tuple[str, Device], Callable[[np.ndarray], Any]] = {}
_preparing = threading.Lock()


@dataclass(frozen=True)
class Inference:
    """A network on a device, which any number of threads may call with a tile each.

    `key` identifies what `build` builds. A CPU that has converted it before never loads torch.
    """

    key: str
    build: Callable[[], "nn.Module"]
    bands: int
    device: Device

    @property
    def threads(self) -> int:
        """How many tiles to have under way: a GPU needs more of them read ahead."""
        return min(cores(), MOST_STREAMS) if self.device == CPU else cores() + 4

    def __call__(self, tile: np.ndarray, keep: Callable[[Any], Any] = lambda output: output) -> np.ndarray:
        """The tile's output. `keep` picks from it while it is still on the device."""
        output = keep(self._runner()(np.ascontiguousarray(tile)))
        return output if isinstance(output, np.ndarray) else output.cpu().numpy()

    def _runner(self) -> Callable[[np.ndarray], Any]:
        with _preparing:
            if (self.key, self.device) not in _ready:
                for stale in list(_ready)[: 1 - KEPT_NETWORKS]:
                    del _ready[stale]
                _ready[self.key, self.device] = self._on_cpu() if self.device == CPU else self._on_gpu()
            return _ready[self.key, self.device]

    def _on_gpu(self) -> Callable[[np.ndarray], Any]:
        from .batching import Batcher

        return Batcher(self.build(), self.device)

    def _on_cpu(self) -> Callable[[np.ndarray], np.ndarray]:
        # Without this, importing OpenVINO sends a usage event. With it, OpenVINO uses its own stub.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        folder = cache_folder("networks")
        path = folder / f"{__version__}-{openvino.__version__.partition('-')[0]}-{self.key}.xml"
        if not path.exists():
            with scratch_folder(folder) as scratch:
                openvino.save_model(self._convert(openvino), scratch / "new.xml", compress_to_fp16=False)
                os.replace(scratch / "new.bin", path.with_suffix(".bin"))
                os.replace(scratch / "new.xml", path)
            for old in sorted(folder.glob("*.xml"), key=os.path.getmtime)[:-KEPT_CONVERSIONS]:
                old.unlink(missing_ok=True)
                old.with_suffix(".bin").unlink(missing_ok=True)
        settings = {
            "NUM_STREAMS": self.threads,
            "INFERENCE_NUM_THREADS": cores(),
            "ENABLE_CPU_PINNING": False,
        }
        compiled = openvino.Core().compile_model(path, "CPU", settings)
        local = threading.local()

        def run(tile: np.ndarray) -> np.ndarray:
            if not hasattr(local, "request"):
                local.request = compiled.create_infer_request()
            local.request.start_async(tile[None], share_inputs=True)
            local.request.wait()
            return local.request.get_output_tensor().data[0].copy()

        return run

    def _convert(self, openvino: Any) -> Any:
        import torch

        example = torch.zeros(1, 128, 160, self.bands, dtype=torch.uint8)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            traced = torch.jit.trace(self.build().eval(), example, check_trace=False)
            return openvino.convert_model(traced, example_input=example, input=[1, -1, -1, self.bands])
