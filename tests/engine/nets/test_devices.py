"""The GPU path, as far as a CPU can run it."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from files import ROOT, pixels

import peas_qgis as peas
from peas_qgis.cars.detections import Detections
from peas_qgis.cars.detector import open_detector
from peas_qgis.geo.matching import match
from peas_qgis.landcover.architecture import LandCoverArchitecture
from peas_qgis.landcover.prediction import inference_of
from peas_qgis.nets.batching import Batcher
from peas_qgis.nets.device import CPU, Device, choose_device
from peas_qgis.nets.modelfile import load_model


class Cramped(torch.nn.Module):
    """Doubles tiles, on a device that has room for two."""

    def __init__(self):
        super().__init__()
        self.batches = []

    def forward(self, tiles):
        time.sleep(0.02)
        self.batches.append(len(tiles))
        if len(tiles) > 2 or tiles.shape[1] > 8:
            raise torch.OutOfMemoryError
        return 2 * tiles


def test_waiting_tiles_are_batched_and_the_batch_shrinks_when_memory_runs_out():
    network = Cramped()
    batcher, tiles = Batcher(network, CPU), [np.full((4 + n // 20, 4, 3), n, np.uint8) for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert [output[0, 0, 0] for output in pool.map(batcher, tiles, [torch.clone] * 24)] == list(
            range(0, 48, 2)
        )
    assert max(network.batches) > 2 >= max(network.batches[-5:])
    with pytest.raises(peas.InputError, match="does not fit in the memory of CPU.* lower `tile_size`"):
        batcher(np.zeros((9, 9, 3), np.uint8), torch.clone)


def test_no_part_of_a_network_stays_behind_when_it_moves_to_another_device(model, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which "meta" lacks
    mapper = inference_of(load_model(Path(model), LandCoverArchitecture), CPU, "classes")
    for inference, shape in [(mapper, (2, 2, 64, 96)), (open_detector(None, CPU).inference, (2, 16 * 24, 6))]:
        tiles = torch.zeros(2, 64, 96, inference.bands, dtype=torch.uint8, device="meta")
        assert inference.build().eval().to("meta")(tiles).shape == shape


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_gpus_path_gives_the_cpus_cars_even_in_reduced_precision(town, precision):
    tile = pixels(town / "imagery.tif")[:3, :200, 400:1200].transpose(1, 2, 0)
    through_torch = open_detector(None, Device("cpu", "torch in a GPU's place", precision))
    ours, theirs = (
        Detections.from_anchors(d.anchors(tile, 0.5)).boxes[:, :2]
        for d in (through_torch, open_detector(None, CPU))
    )
    assert len(match(ours, theirs, 0.5)[0]) >= 0.95 * max(len(ours), len(theirs), 30)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")
def test_a_gpu_that_cannot_be_used_is_reported_with_the_reason():
    with pytest.raises(peas.InputError, match=r"The GPU \(cuda\) cannot be used: \w+"):
        choose_device("cuda")


def test_the_gpu_benchmark_runs_without_pyogrio_and_sahi():
    code = "import runpy, sys; sys.modules.update(pyogrio=None, pyarrow=None, sahi=None)\n"
    code += "runpy.run_module('benchmarks.gpu', run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", code, "--cpu"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "unsaved" in done.stdout


FIRST_TILES = """
import sys, numpy as np
from concurrent.futures import ThreadPoolExecutor
from peas_qgis.cars.detector import open_detector
from peas_qgis.nets.device import CPU
sys.setswitchinterval(1e-6)
detector, tile = open_detector(None, CPU), np.zeros((64, 64, 3), np.uint8)
print(len(list(ThreadPoolExecutor(16).map(detector.anchors, [tile] * 16, [0.5] * 16))))
"""


def test_many_threads_may_bring_a_process_its_first_tiles_at_once():
    for _ in range(3):
        done = subprocess.run(
            [sys.executable, "-c", FIRST_TILES], capture_output=True, timeout=120, check=True
        )
        assert done.stdout.split() == [b"16"]
