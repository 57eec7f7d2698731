"""`make bench-gpu`: the GPU's results against the CPU's, and its speed, on the generated town.

It needs no QGIS, real data, download or pyogrio: cars are scanned, described and counted, but not saved.
With --cpu it runs the same steps, much smaller, to show that they work.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import peas_qgis as peas
from peas_qgis.analysis.matching import Counts
from peas_qgis.analysis.matching import match as match_centres
from peas_qgis.cars.detector import open_detector
from peas_qgis.cars.scan import TileScan
from peas_qgis.geo.imagery import open_imagery, visible
from peas_qgis.geo.tiles import run_tiles
from peas_qgis.nets.device import choose_device
from peas_qgis.sample.town import write_town
from peas_qgis.tools.cars import THRESHOLD
from peas_qgis.tools.job import Job
from peas_qgis.tools.source import Source

from .harness import WORK, python, table
from .inputs import repeat_raster, restyle


def scan(imagery: Path, device: str) -> np.ndarray:
    detector = open_detector(None, choose_device(device))
    opened = visible(open_imagery(Job(imagery=[Source(str(imagery))], bands=None)), "")
    tiles = list(opened.grid.at(0.25).tiles(1536))
    scanner = TileScan(opened, detector, THRESHOLD, np.ones(1, bool))
    return np.vstack(
        [cars.centres() for _, (cars, _) in run_tiles(scanner, tiles, threads=detector.inference.threads)]
    )


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def main(device: str, blocks: int, copies: int, steps: int | None) -> None:
    print(choose_device(device).label)
    write_town(town := WORK / f"gpu-town-{blocks}", blocks)
    model, km2 = town / "model.peas", copies * blocks**2 / 100
    coarse, fine = (restyle(town / "imagery.tif", f"gpu-{blocks}-{m}", resolution_m=m) for m in (0.5, 0.3))
    training = timed(
        peas.train_land_cover,
        imagery=coarse,
        labels=town / "truth.tif",
        encoder="none",
        steps=steps,
        device=device,
        output=model,
    )

    maps = [
        peas.map_land_cover(imagery=coarse, model=model, device=d, output=town / f"{n}.tif")["output"]
        for n, d in enumerate((device, "cpu"))
    ]
    ours, theirs = (scan(fine, d) for d in (device, "cpu"))
    same_cells = peas.assess_map(map=maps[0], reference=maps[1])["accuracy"]
    same_cars = Counts(len(match_centres(ours, theirs, 0.25)[0]), len(ours), len(theirs)).f1
    mapping = timed(
        peas.map_land_cover,
        imagery=repeat_raster(coarse, copies),
        model=model,
        device=device,
        output=town / "city.tif",
    )
    scanning = timed(scan, repeat_raster(fine, copies), device)
    rows = [
        ("Cells that match the CPU's", same_cells),
        ("Cars that match the CPU's", same_cars),
        (f"Training on {blocks**2} ha (s)", training),
        (f"Mapping {km2:g} km² at 0.5 m (s)", mapping),
        (f"Scanning {km2:g} km² at 0.3 m (s)", scanning),
    ]
    table(["Measure", "Result"], rows)
    if min(same_cells, same_cars) < 0.99:
        sys.exit("The GPU's results differ from the CPU's.")
    few = repeat_raster(fine, min(copies, 16))
    ratio = (
        python("-m", "benchmarks.peers", "sahi", few).seconds
        / python("-m", "benchmarks.gpu", "--scan", few, device).seconds
    )
    print(f"\nScanning, whole process, is {ratio:.1f} times as fast as SAHI with YOLO11n.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--scan", folder, where]:
            scan(Path(folder), where)
        case ["--cpu"]:
            main("cpu", 3, 2, 1)
        case _:
            main("cuda", 10, 176, None)
