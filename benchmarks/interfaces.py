"""Each tool through Python, the command line and Processing, on a small and a larger generated town."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import peas_qgis as peas
from peas_qgis.sample.town import NORTH, WEST, write_town

from .harness import QGIS_ENVIRONMENT, ROOT, WORK, command, measure, python, table
from .land_cover import trained

ROWS = 50


def jobs(town: Path) -> dict[str, dict[str, Any]]:
    imagery, truth, cars = town / "imagery.tif", town / "truth.tif", town / "cars.geojson"
    return {
        "lidar-statistics": {"points": town / "survey", "output": town / "statistics.tif"},
        "lidar-labels": {
            "points": town / "survey",
            "output": town / "labels.tif",
            "height": town / "height.tif",
        },
        "height-labels": {"height": town / "height.tif", "imagery": imagery, "output": town / "labels.tif"},
        "map-land-cover": {
            "imagery": imagery,
            "model": trained("height-labels", 0),
            "output": town / "map.tif",
        },
        "detect-cars": {"imagery": imagery, "output": town / "cars.gpkg"},
        "subtype-cars": {"imagery": imagery, "cars": cars, "output": town / "named.gpkg"},
        "summarise-zones": {
            "zones": town / "districts.geojson",
            "map": truth,
            "cars": town / "cars.gpkg",
            "output": town / "zones.gpkg",
        },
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


def compare() -> None:
    for blocks in (2, 10):
        if not (town := WORK / f"town-{blocks}").exists():
            write_town(town, blocks, seed=7)
        calls, in_python = list(jobs(town).items()), []
        for tool, arguments in calls * 2:
            started = time.perf_counter()
            getattr(peas, tool.replace("-", "_"))(**arguments)
            in_python.append(time.perf_counter() - started)
        timed = through_processing(calls * 2)
        columns = [
            in_python[len(calls) :],
            timed["seconds"][len(calls) :],
            [command(tool, **arguments).seconds for tool, arguments in calls],
        ]
        table(
            [f"Seconds, {blocks**2} ha", "Python, warm", "Processing, warm", "Command, whole process"],
            zip(dict(calls), *columns, strict=True),
        )

    rows = [
        ("`peas --help` (s)", min(python("-m", "peas_qgis", "--help").seconds for _ in range(3))),
        ("The plugin's start (s)", timed["start"]),
    ]
    for tool in ("map-land-cover", "detect-cars"):
        whole = jobs(town)[tool]
        extents = [
            f"{WEST + 100 * i},{WEST + 100 * i + 100},{NORTH - 200 * j - 200},{NORTH - 200 * j} [EPSG:32631]"
            for i in range(10)
            for j in range(5)
        ]
        batch = [(tool, {**whole, "extent": extent, "output": "TEMPORARY_OUTPUT"}) for extent in extents]
        _, one, *each = through_processing([(tool, whole), (tool, whole), *batch])["seconds"]
        rows.append((f"`{tool}`: extra seconds a row, in a batch of {ROWS}", (sum(each) - one) / ROWS))
    table(["Measure", "Result"], rows)
