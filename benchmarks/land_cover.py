"""Land cover in Béziers: trained in the training area, and scored in the test area."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

import peas_qgis as peas

from .harness import DATA, WORK, command, python, table
from .inputs import repeat_raster, restyle

BEZIERS, WOODS = DATA / "landcover" / "beziers", DATA / "landcover" / "woods"
SEEDS = (0, 1, 2)
LOOKS = {
    "Brighter, gamma 0.8, warm": lambda image: (
        (1.15 * image) ** 0.8 * np.array([1.08, 1, 0.92, 1.05], np.float32)
    ),
    "Darker, gamma 1.25, cool": lambda image: (
        (0.85 * image) ** 1.25 * np.array([0.92, 1, 1.08, 0.95], np.float32)
    ),
}


def labels_of(kind: str) -> Path:
    path = WORK / "height-labels.tif"
    if kind == "height-labels" and not path.exists():
        peas.height_labels(height=BEZIERS / "height.tif", imagery=BEZIERS / "imagery.tif", output=path)
    return path if kind == "height-labels" else BEZIERS / kind


def trained(kind: str, seed: int) -> Path:
    path = WORK / f"{kind}-{seed}.peas"
    if not path.exists():
        run = command(
            "train-land-cover",
            imagery=BEZIERS / "imagery.tif",
            labels=labels_of(kind),
            area=BEZIERS / "train_area.geojson",
            seed=seed,
            output=path,
        )
        print(f"Trained {path.name} in {run.seconds:.0f} s and {run.gib:.1f} GiB", flush=True)
    return path


def mapped(imagery: Path, model: Path, **options: Any) -> Path:
    return Path(
        peas.map_land_cover(imagery=imagery, model=model, output=WORK / "map.tif", **options)["output"]
    )


def score(classes: Path, site: Path = BEZIERS) -> float:
    return peas.assess_map(
        map=classes,
        reference=site / "reference.tif",
        area=site / "test_area.geojson" if site == BEZIERS else None,
    )["miou"]


def codes(path: Path) -> np.ndarray:
    with rasterio.open(path) as dataset:
        return dataset.read(1)


def canopy(path: Path) -> np.ndarray:
    """The tree share, in per cent, of each of ten strips of 10 ha."""
    return np.array([100 * np.mean(strip == 1) for strip in np.array_split(codes(path), 10)])


def accuracy() -> None:
    imagery = BEZIERS / "imagery.tif"
    looks = {title: restyle(imagery, f"look-{n}", change) for n, (title, change) in enumerate(LOOKS.items())}
    looks["At 0.6 m"] = restyle(imagery, "look-coarse", resolution_m=0.6)
    coarse = restyle(imagery, "look-1m", list(LOOKS.values())[1], 1, shift_m=2)
    columns = []
    for kind in ("noisy.tif", "height-labels"):
        figures = []
        for model in (trained(kind, seed) for seed in SEEDS):
            plain, whole = score(path := mapped(imagery, model)), codes(path)
            seams = 100 * np.mean(codes(mapped(imagery, model, tile_size=300)) != whole)
            drift = np.abs(canopy(mapped(looks[next(iter(LOOKS))], model)) - canopy(mapped(coarse, model)))
            losses = [plain - score(mapped(look, model)) for look in looks.values()]
            figures.append(
                [
                    plain,
                    *losses,
                    drift.mean(),
                    drift.max(),
                    score(mapped(WOODS / "imagery.tif", model), WOODS),
                    seams,
                ]
            )
        each = ", ".join(f"{row[0]:.3f}" for row in figures)
        columns.append([score(labels_of(kind)), each, *np.mean(figures, axis=0).tolist()])
    titles = [
        "The labels' mIoU",
        "The model's mIoU, by seed",
        "Their mean",
        *(f"Loss: {title.lower()}" for title in looks),
        "False canopy change per 10 ha, mean (points)",
        "The same, worst zone",
        "mIoU in woods",
        "Cells changed by the tile size (%)",
    ]
    table(["Trained on", "noisy.tif", "`height-labels`"], zip(titles, *columns, strict=True))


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


def speed() -> None:
    folder, model = repeat_raster(BEZIERS / "imagery.tif", 24), trained("height-labels", 0)
    mapped(BEZIERS / "imagery.tif", model)  # converts the network
    runs = {"map-land-cover": command("map-land-cover", imagery=folder, model=model, output=WORK / "map.tif")}
    runs["ResNet-34 U-Net"] = peer = python("-m", "benchmarks.peers", "unet", folder)
    table(
        ["100 Mpx", "Seconds", "Times as fast", "Peak GiB"],
        ([name, run.seconds, peer.seconds / run.seconds, run.gib] for name, run in runs.items()),
    )
