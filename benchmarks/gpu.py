"""`make bench-gpu`: the GPU's results against the CPU's, and its speed, on the generated town.

It needs no QGIS, real data or download, and neither OpenVINO nor pyogrio: the CPU's results come from torch,
and without pyogrio cars are found and described, but not saved. With --cpu it runs the same steps, much
smaller, to show that they work.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

import peas_qgis as peas
from peas_qgis.cars.detector import open_detector
from peas_qgis.cars.scan import TileScan
from peas_qgis.geo.matching import Counts, match
from peas_qgis.landcover.architecture import LandCoverArchitecture
from peas_qgis.landcover.dino import DinoEncoder
from peas_qgis.landcover.models import open_model
from peas_qgis.landcover.networks import PROTOTYPES, shared_weights
from peas_qgis.landcover.prediction import open_predictor
from peas_qgis.nets.device import Device, choose_device
from peas_qgis.nets.modelfile import load_model
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.raster.imagery.reading import Imagery, visible
from peas_qgis.runtime.tiles import run_tiles
from peas_qgis.sample.town import write_town
from peas_qgis.tools.cars import THRESHOLD
from peas_qgis.tools.source import Source

from . import peers
from .harness import WORK, table
from .inputs import repeat_raster, restyle

TORCH_CPU = Device("cpu", "CPU, through torch")
SAME, MATCH = 0.99, "that match the CPU's"
COMPARED_PX = 720  # The CPU takes long over the default network.

Rows = dict[str, float]


def opened(path: Path) -> Imagery:
    return ImageryInput([Source(str(path))]).open()


def classes(path: Path, model: Path, device: Device) -> np.ndarray:
    imagery, loaded = opened(path), load_model(model, LandCoverArchitecture)
    corner = imagery.grid & imagery.grid.window(
        imagery.grid.column, imagery.grid.row, COMPARED_PX, COMPARED_PX
    )
    (indices, _), _ = open_predictor(imagery, loaded, "", device).classes(corner)
    return indices


def starter_with_random_encoder(path: Path) -> Path:
    """It needs no download and takes as long as the real one. The town is easy enough to be learnt anyway."""
    starter, _ = open_model(None)
    torch.manual_seed(0)
    weights = starter.weights | shared_weights(starter.weights[f"{PROTOTYPES}.tokens"], DinoEncoder())
    replace(starter, weights=weights).save(path, {})
    return path


def scan(path: Path, device: Device) -> np.ndarray:
    detector, imagery = open_detector(None, device), visible(opened(path), "")
    scanner, tiles = (
        TileScan(imagery, detector, THRESHOLD, np.ones(1, bool)),
        imagery.grid.at(0.25).tiles(1536),
    )
    found = run_tiles(scanner, list(tiles), threads=detector.inference.threads)
    return np.vstack([cars.centres() for _, (cars, _) in found])


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def land_cover(
    town: Path, imagery: Path, copies: int, brevity: dict[str, int], device: Device, name: str
) -> Rows:
    start = starter_with_random_encoder(town / "start.peas") if name == "default" else None
    model, city = town / f"{name}.peas", repeat_raster(imagery, copies)
    given = {
        "imagery": imagery,
        "labels": town / "truth.tif",
        "model": start,
        "encoder": "none",
        "output": model,
    }
    training = timed(peas.train_land_cover, **given, **brevity, device=device.name)
    # This also loads the network, as a warm worker has it.
    same = np.mean(classes(imagery, model, device) == classes(imagery, model, TORCH_CPU))
    mapping = timed(
        peas.map_land_cover, imagery=city, model=model, device=device.name, output=town / "city.tif"
    )
    return {
        f"The {name} network: cells {MATCH}": float(same),
        f"The {name} network: training on one town (s)": training,
        f"The {name} network: mapping {copies} towns at 0.5 m (s)": mapping,
    }


def cars(town: Path, imagery: Path, copies: int, device: Device) -> Rows:
    expected, found, city = scan(imagery, TORCH_CPU), scan(imagery, device), repeat_raster(imagery, copies)
    rows: Rows = {f"Cars {MATCH}": Counts(len(match(found, expected, 0.25)[0]), len(found), len(expected)).f1}
    title = f"Scanning {copies} towns at 0.3 m (s)"
    if find_spec("pyogrio"):
        rows[title] = scanning = timed(
            peas.detect_cars, imagery=city, device=device.name, output=town / "city.gpkg"
        )
    else:
        rows[f"{title}, unsaved"] = scanning = timed(scan, city, device)
    if find_spec("sahi"):
        peers.sahi([imagery])
        rows["Times as fast as SAHI"] = timed(peers.sahi, sorted(city.iterdir())) / scanning
    return rows


def main(device: Device, blocks: int, copies: int, brevity: dict[str, int]) -> None:
    write_town(town := WORK / f"gpu-town-{blocks}", blocks)
    coarse, fine = (restyle(town / "imagery.tif", f"gpu-{blocks}-{m}", resolution_m=m) for m in (0.5, 0.3))
    rows = cars(town, fine, copies, device)
    for name in ("small", "default"):
        rows |= land_cover(town, coarse, copies, brevity, device, name)
    table([f"{device.label}, with a town of {blocks**2} ha", "Result"], rows.items())
    if min(value for title, value in rows.items() if title.endswith(MATCH)) < SAME:
        sys.exit("The GPU's results differ from the CPU's.")


if __name__ == "__main__":
    if sys.argv[1:] == ["--cpu"]:
        main(choose_device("cpu"), 2, 2, {"steps": 1, "buffer": 1})
    else:
        main(choose_device("cuda"), 10, 176, {})
