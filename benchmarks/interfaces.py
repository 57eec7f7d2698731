"""Each tool through Python, the command line and Processing, on a small and a larger generated town."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import rasterio

import peas_qgis as peas
from peas_qgis.sample.town import write_town
from peas_qgis.tools import TOOLS

from .cars import BEZIERS as STREETS
from .harness import DATA, QGIS_ENVIRONMENT, ROOT, WORK, command, measure, python, table
from .inputs import layouts, repeat_raster
from .land_cover import fast_model

BATCHED = ("lidar-statistics", "lidar-labels", "height-labels", "map-land-cover", "detect-cars", "map-change")


def jobs(town: Path) -> dict[str, dict[str, Any]]:
    imagery, truth, cars = town / "imagery.tif", town / "truth.tif", town / "cars.geojson"
    return {
        "lidar-statistics": {"points": town / "survey", "output": town / "statistics.tif"},
        "lidar-labels": {"points": town / "survey", "output": town / "labels.tif"},
        "height-labels": {"height": town / "height.tif", "imagery": imagery, "output": town / "labels.tif"},
        "train-land-cover": {"imagery": imagery, "labels": truth, "steps": 2, "output": town / "model.peas"},
        "map-land-cover": {
            "imagery": imagery,
            "model": fast_model(),
            "output": town / "map.tif",
        },
        "update-map": {
            "map": truth,
            "before": imagery,
            "after": town / "imagery_later.tif",
            "model": fast_model(),
            "output": town / "updated.tif",
        },
        "detect-cars": {"imagery": imagery, "output": town / "cars.gpkg"},
        "subtype-cars": {"imagery": imagery, "cars": cars, "output": town / "named.gpkg"},
        "train-detector": {"imagery": imagery, "steps": 20, "output": town / "cars.peas"},
        "find-trees": {"points": town / "survey", "output": town / "trees.gpkg"},
        "outline-buildings": {"map": truth, "height": town / "height.tif", "output": town / "buildings.gpkg"},
        "find-planting-space": {
            "map": truth,
            "class_names": "other=low vegetation",
            "output": town / "plantable.tif",
            "sites": town / "sites.gpkg",
        },
        "summarise-zones": {
            "zones": town / "districts.geojson",
            "map": truth,
            "cars": town / "cars.gpkg",
            "output": town / "zones.gpkg",
        },
        "report-zones": {"zones": town / "zones.gpkg", "map": truth, "report": town / "report.html"},
        "map-change": {"before": truth, "after": town / "truth_later.tif", "output": town / "change.tif"},
        "assess-map": {"map": town / "map.tif", "reference": truth},
        "assess-detections": {"detections": town / "cars.gpkg", "reference": cars},
    }


def through_processing(calls: list[tuple[str, dict[str, Any]]]) -> dict[str, Any]:
    (WORK / "calls.json").write_text(json.dumps(calls, default=str))
    QGIS_ENVIRONMENT["PEAS_PYTHON"] = sys.executable
    return measure(
        ROOT / "scripts/with-qgis",
        "python",
        ROOT / "scripts/time_processing.py",
        WORK / "calls.json",
        in_qgis=True,
    ).result


def town_of(blocks: int) -> Path:
    if not (town := WORK / f"town-{blocks}").exists():
        write_town(town, blocks, seed=7)
        peas.lidar_labels(points=town / "survey", output=town / "labels.tif", height=town / "height.tif")
    return town


def compare(tools: tuple[str, ...] = tuple(TOOLS)) -> None:
    small, large = ([job for job in jobs(town_of(blocks)).items() if job[0] in tools] for blocks in (2, 10))
    calls, in_python = small + large, []
    for tool, arguments in small + calls:  # the first round warms up
        started = time.perf_counter()
        getattr(peas, tool.replace("-", "_"))(**arguments)
        in_python.append(time.perf_counter() - started)
    timed = through_processing(small + calls)
    whole = [command(tool, **arguments).seconds for tool, arguments in calls]
    seconds = list(zip(in_python[len(small) :], timed["seconds"][len(small) :], whole, strict=True))
    table(
        ["Seconds", "4 ha: Python", "Processing", "Command", "100 ha: Python", "Processing", "Command"],
        ([f"`{tool}`", *seconds[n], *seconds[len(small) + n]] for n, (tool, _) in enumerate(small)),
    )
    helping = min(python("-m", "peas_qgis", "--help").seconds for _ in range(3))
    table(["Start", "Seconds"], [("`peas --help`", helping), ("The plugin", timed["start"])])


def batch() -> None:
    town, tiles = jobs(town_of(10)), layouts(repeat_raster(STREETS, 16))["1,024 files"]
    cases = [(f"`{tool}`", tool, town[tool], town_of(10) / "truth.tif") for tool in BATCHED]
    one_file: dict[str, Any] = {"points": DATA / "lidar/town_us/points.laz"}
    peas.lidar_labels(**one_file, output=WORK / "labels.tif")
    cases += [
        ("`lidar-labels`, in one file of 1.5 km²", "lidar-labels", one_file, WORK / "labels.tif"),
        ("`detect-cars`, in 1,024 files", "detect-cars", {"imagery_folder": tiles}, tiles / "0_0.tif"),
    ]
    table(
        ["1 km²", "One run (s)", "50 extents (s)", "Extra for a row (s)"],
        ((title, *in_rows(tool, given, raster)) for title, tool, given, raster in cases),
    )


def in_rows(tool: str, arguments: dict[str, Any], raster: Path) -> tuple[float, float, float]:
    temporary = {"output": "TEMPORARY_OUTPUT"}
    whole, *parts = ((tool, arguments | temporary | {"extent": extent}) for extent in extents(raster))
    # A run with no extent makes the worker forget the points that it has sorted.
    reset = "lidar-statistics", {"points": min((town_of(2) / "survey").iterdir())} | temporary
    _, _, one, _, *each = through_processing([parts[0], reset, whole, reset, *parts])["seconds"]
    return one, sum(each), (sum(each) - one) / len(each)


def extents(raster: Path) -> list[str]:
    """The square kilometre at a raster's corner, and then its 50 parts."""
    with rasterio.open(raster) as dataset:
        west, north, crs = dataset.bounds.left, dataset.bounds.top, dataset.crs
    metre = 1 / crs.linear_units_factor[1]
    parts = [
        (0, 1000, 1000, 0),
        *((x, x + 100, y + 200, y) for y in range(0, 1000, 200) for x in range(0, 1000, 100)),
    ]
    return [
        f"{west + left * metre},{west + right * metre},{north - bottom * metre},{north - top * metre} [{crs}]"
        for left, right, bottom, top in parts
    ]
