"""`make bench-gpu`: the GPU's results against the CPU's, and its speed, on the generated town.

It needs no QGIS, real data or download, and neither OpenVINO nor pyogrio: the CPU's results come from torch,
and without pyogrio cars are found and described, but not saved. With --cpu it runs the same steps, much
smaller, to show that they work.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import peas_qgis as peas
from peas_qgis.cars.detector import open_detector
from peas_qgis.cars.scan import TileScan
from peas_qgis.geo.matching import Counts, match
from peas_qgis.landcover.architecture import LandCoverArchitecture
from peas_qgis.landcover.prediction import inference_of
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
SAME = 0.99


def opened(path: Path) -> Imagery:
    return ImageryInput([Source(str(path))]).open()


def classes(path: Path, model: Path, device: Device) -> np.ndarray:
    imagery, loaded = opened(path), load_model(model, LandCoverArchitecture)
    pixels = imagery.read(imagery.grid.padded(0, loaded.architecture.stride_px)).pixels
    return inference_of(loaded, device, "classes")(pixels, lambda layers: layers[0])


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


def main(device: Device, blocks: int, copies: int, steps: int | None) -> None:
    write_town(town := WORK / f"gpu-town-{blocks}", blocks)
    model, km2 = town / "model.peas", copies * blocks**2 / 100
    coarse, fine = (restyle(town / "imagery.tif", f"gpu-{blocks}-{m}", resolution_m=m) for m in (0.5, 0.3))
    given: dict[str, Any] = {
        "imagery": coarse,
        "labels": town / "truth.tif",
        "encoder": "none",
        "device": device.name,
    }
    peas.train_land_cover(**given, steps=1, buffer=1, output=model)  # as a warm worker has
    training = timed(peas.train_land_cover, **given, steps=steps, output=model)

    # These also load both networks, as a warm worker has them.
    cells, centres = classes(coarse, model, TORCH_CPU), scan(fine, TORCH_CPU)
    same_cells, found = np.mean(classes(coarse, model, device) == cells), scan(fine, device)
    same_cars = Counts(len(match(found, centres, 0.25)[0]), len(found), len(centres)).f1

    map_city = partial(peas.map_land_cover, model=model, device=given["device"], output=town / "city.tif")
    mapping, city = timed(map_city, imagery=repeat_raster(coarse, copies)), repeat_raster(fine, copies)
    if find_spec("pyogrio"):
        scanning = timed(peas.detect_cars, imagery=city, device=device.name, output=town / "city.gpkg")
    else:
        scanning = timed(scan, city, device)
    rows: list[tuple[str, object]] = [
        ("Cells that match the CPU's", float(same_cells)),
        ("Cars that match the CPU's", same_cars),
        (f"Training on {blocks**2} ha (s)", training),
        (f"Mapping {km2:g} km² at 0.5 m (s)", mapping),
        (f"Scanning {km2:g} km² at 0.3 m (s)" + ("" if find_spec("pyogrio") else ", unsaved"), scanning),
    ]
    if find_spec("sahi"):
        peers.sahi([fine])
        rows.append(("Times as fast as SAHI", timed(peers.sahi, sorted(city.iterdir())) / scanning))
    else:
        rows.append(("Times as fast as SAHI", "SAHI is not installed"))
    table([device.label, "Result"], rows)
    if min(same_cells, same_cars) < SAME:
        sys.exit("The GPU's results differ from the CPU's.")


if __name__ == "__main__":
    if sys.argv[1:] == ["--cpu"]:
        main(choose_device("cpu"), 2, 2, 1)
    else:
        main(choose_device("cuda"), 10, 176, None)
