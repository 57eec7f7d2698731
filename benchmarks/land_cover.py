"""Land cover models: trained in a place's training area, and scored in its test area."""

import json
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import peas_qgis as peas

from .harness import DATA, WORK, command, python, table
from .inputs import repeat_raster

BEZIERS, WOODS = DATA / "landcover" / "beziers", DATA / "landcover" / "woods"
CASES = [(BEZIERS, "height-labels"), (BEZIERS, "noisy.tif"), (WOODS, "noisy.tif")]
SEEDS = (0, 1, 2)


def labels_of(site: Path, kind: str) -> Path:
    if kind != "height-labels":
        return site / kind
    path = WORK / f"{site.name}-height-labels.tif"
    if not path.exists():
        peas.height_labels(height=site / "height.tif", imagery=site / "imagery.tif", output=path)
    return path


def starter_without(site: Path) -> Path:
    """A user's town is not in the starter model, so neither may this one be. Training needs one member."""
    path = WORK / f"starter-without-{site.name}.peas"
    if not path.exists():
        python(
            "-m",
            "recipes.starter",
            DATA,
            WORK.parent / "starter",
            path,
            "--without",
            site.name,
            "--members",
            1,
        )
    return path


def trained(site: Path, kind: str, seed: int, recipe: str = "default") -> dict[str, Any]:
    """The result of a training run, with its time and memory."""
    path = WORK / f"{site.name}-{kind}-{recipe}-{seed}.json"
    if not path.exists():
        run = command(
            "train-land-cover",
            imagery=site / "imagery.tif",
            labels=labels_of(site, kind),
            area=site / "train_area.geojson",
            recipe=recipe,
            model=starter_without(site),
            seed=seed,
            # The first seed also gives Table II.
            reference=site / "reference.tif" if seed == 0 and recipe == "default" else None,
            reference_area=site / "test_area.geojson",
            output=path.with_suffix(".peas"),
            report=path.with_suffix(".html"),
        )
        path.write_text(json.dumps({**run.result, "seconds": run.seconds, "gib": run.gib}))
    return json.loads(path.read_text())


def score(site: Path, classes: Path) -> float:
    area = site / "test_area.geojson"
    return peas.assess_map(map=classes, reference=site / "reference.tif", area=area)["miou"]


def score_model(site: Path, model: str | Path) -> float:
    area, output = site / "test_area.geojson", WORK / "map.tif"
    peas.map_land_cover(imagery=site / "imagery.tif", model=model, area=area, output=output)
    return score(site, output)


def accuracy() -> None:
    rows = []
    for site, kind in CASES:
        runs = [trained(site, kind, seed) for seed in SEEDS]
        scores = [score_model(site, run["output"]) for run in runs]
        labels, start = score(site, labels_of(site, kind)), score_model(site, starter_without(site))
        cost = runs[-1]["seconds"], runs[-1]["gib"]
        rows.append(
            [f"{site.name}, {kind}", labels, start, np.round(scores, 3), float(np.mean(scores)), *cost]
        )
        table([f"{site.name}, {kind}", "mIoU"], runs[0]["reference_miou"].items())
    table(["Trained on", "Labels", "Starter", "By seed", "Mean", "Seconds", "GiB"], rows)


def fast() -> None:
    rows = []
    for recipe in ("default", "fast"):
        runs = [trained(BEZIERS, "height-labels", seed, recipe) for seed in SEEDS]
        scores = [score_model(BEZIERS, run["output"]) for run in runs]
        rows.append([recipe, np.round(scores, 3), float(np.mean(scores)), runs[-1]["seconds"]])
    table(["Béziers, `height-labels`", "By seed", "Mean", "Training (s)"], rows)


def without_infrared() -> None:
    """`height-labels` from RGB imagery, with and without a starter model that has not seen the place."""
    rows, output = [], WORK / "labels.tif"
    for site in (BEZIERS, WOODS):
        given: dict[str, Any] = {
            "height": site / "height.tif",
            "imagery": site / "imagery.tif",
            "bands": "1,2,3",
        }
        scores = []
        for method in ("colour", "model"):
            with patch("peas_qgis.landcover.models.STARTER", starter_without(site)):
                peas.height_labels(**given, without_infrared=method, output=output)
            scores.append(score(site, output))
        rows.append([site.name, *scores])
    table(["mIoU in the test area", "colour", "model"], rows)


def paper() -> None:
    """Table II. The network is 8 wide, not 64, and an epoch is one pass over the patches, 4 at a time."""
    saved = WORK / "paper.json"
    if not saved.exists():
        run = command(
            "train-land-cover",
            imagery=BEZIERS / "imagery.tif",
            labels=BEZIERS / "noisy.tif",
            area=BEZIERS / "train_area.geojson",
            recipe="paper",
            width=8,
            batch_size=4,
            steps=12,
            epochs=100,
            reference=BEZIERS / "reference.tif",
            reference_area=BEZIERS / "test_area.geojson",
            output=WORK / "paper.peas",
            report=WORK / "paper.html",
        )
        saved.write_text(run.output)
    table(["Paper's recipe on noisy.tif", "mIoU"], json.loads(saved.read_text())["reference_miou"].items())


def fast_model() -> Path:
    return Path(trained(BEZIERS, "height-labels", 1, "fast")["output"])


def speed() -> None:
    folder = repeat_raster(BEZIERS / "imagery.tif", 24)
    runs = {}
    for recipe in ("default", "fast"):
        model = trained(BEZIERS, "height-labels", 1, recipe)["output"]
        score_model(BEZIERS, model)  # converts the network
        runs[recipe] = command("map-land-cover", imagery=folder, model=model, output=WORK / "map.tif")
    runs["ResNet-34 U-Net"] = peer = python("-m", "benchmarks.peers", "unet", folder)
    table(
        ["100 Mpx", "Seconds", "Times as fast", "Peak GiB"],
        ([name, run.seconds, peer.seconds / run.seconds, run.gib] for name, run in runs.items()),
    )
