"""`peas demo`: the whole job on the generated town, scored against its truth."""

from pathlib import Path
from typing import Any

from ..runtime.progress import log, stage
from ..runtime.run import run
from ..tools import TOOLS
from .town import write_town

# The town is far easier than a real one: short epochs and no download are enough for it.
QUICK = {"steps": 8, "encoder": "none"}


def run_demo(folder: Path) -> dict[str, Any]:
    town = folder / "town"

    def tool(name: str, start: float, end: float, **arguments: Any) -> dict[str, Any]:
        log.info(TOOLS[name].title)
        with stage(start, end):
            return run(TOOLS[name], arguments)

    with stage(0, 0.1):
        write_town(town)
    later = town / "imagery_later.tif"
    labels = tool("lidar-labels", 0.1, 0.2, points=town / "survey", output=folder / "labels.tif")["output"]
    model = tool(
        "train-land-cover",
        0.2,
        0.8,
        imagery=town / "imagery.tif",
        labels=labels,
        output=folder / "model.peas",
        report=folder / "training.html",
        **QUICK,
    )["output"]
    mapped = tool("map-land-cover", 0.8, 0.88, imagery=later, model=model, output=folder / "land_cover.tif")[
        "output"
    ]
    cars = tool("detect-cars", 0.88, 0.96, imagery=later, output=folder / "cars.gpkg")["output"]
    tool(
        "summarise-zones",
        0.96,
        0.98,
        zones=town / "districts.geojson",
        map=mapped,
        cars=cars,
        capacity_field="spaces",
        output=folder / "districts.gpkg",
    )
    return {
        "folder": str(folder.absolute()),
        "land_cover_miou": tool("assess-map", 0.98, 0.99, map=mapped, reference=town / "truth_later.tif")[
            "miou"
        ],
        "cars_f1": tool("assess-detections", 0.99, 1, detections=cars, reference=town / "cars_later.geojson")[
            "f1"
        ],
    }
