"""`peas demo`: the whole job on the generated town, scored against its truth."""

from pathlib import Path
from typing import Any

from ..runtime.progress import log, stage
from ..runtime.run import run
from ..tools import TOOLS
from .town import write_town

# The town is far easier than a real one: short epochs are enough for it.
QUICK = {"steps": 4}


def run_demo(folder: Path) -> dict[str, Any]:
    town, done = folder / "town", 0.1
    with stage(0, done):
        write_town(town)

    def tool(name: str, share: float, **arguments: Any) -> dict[str, Any]:
        """Run a tool, which takes this share of the progress bar."""
        nonlocal done
        log.info(TOOLS[name].title)
        start, done = done, round(done + share, 2)
        with stage(start, done):
            return run(TOOLS[name], arguments)

    labels, model = folder / "labels.tif", folder / "model.peas"
    training = {"imagery": town / "imagery.tif", "report": folder / "training.html", **QUICK}
    labels = tool("lidar-labels", 0.1, points=town / "survey", output=labels)["output"]
    model = tool("train-land-cover", 0.55, labels=labels, output=model, **training)["output"]

    later, mapped = town / "imagery_later.tif", folder / "land_cover.tif"
    mapped = tool("map-land-cover", 0.08, imagery=later, model=model, output=mapped)["output"]
    cars = tool("detect-cars", 0.08, imagery=later, output=folder / "cars.gpkg")["output"]
    districts = {"zones": town / "districts.geojson", "capacity_field": "spaces"}
    trees = tool("find-trees", 0.04, points=town / "survey", map=mapped, output=folder / "trees.gpkg")[
        "output"
    ]
    found, summary = {"map": mapped, "trees": trees, "cars": cars}, folder / "districts.gpkg"
    summary = tool("summarise-zones", 0.02, output=summary, **found, **districts)["output"]
    report = tool("report-zones", 0.01, zones=summary, map=mapped, report=folder / "report.html")["report"]

    miou = tool("assess-map", 0.01, map=mapped, reference=town / "truth_later.tif")["miou"]
    f1 = tool("assess-detections", 0.01, detections=cars, reference=town / "cars_later.geojson")["f1"]
    return {"folder": str(folder.absolute()), "report": report, "land_cover_miou": miou, "cars_f1": f1}
