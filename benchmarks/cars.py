"""Cars on the test sets reduced to 0.3 m, adaptation to a new look, and speed against SAHI."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio

import peas_qgis as peas
from peas_qgis.sample.town import write_town
from peas_qgis.tools.source import Source
from peas_qgis.vector.reading import read_layer
from recipes.open_sets import BUILDING, KEPT_BACK_ROWS, WATER

from .harness import DATA, WORK, command, python, table
from .inputs import repeat_raster, restyle

BEZIERS = DATA / "cars/unlabelled/beziers_20cm.tif"
TESTS = ("streets", "car_park")


def assess(imagery: Path, site: Path, **options: Any) -> Mapping[str, Any]:
    found = peas.detect_cars(imagery=imagery, output=WORK / "cars.gpkg", **options)["output"]
    area = site / "area.geojson"
    return peas.assess_detections(
        detections=found, reference=site / "cars.geojson", area=area if area.exists() else None
    )


def reduced(name: str) -> Path:
    return restyle(DATA / "cars/test" / name / "imagery.tif", name, resolution_m=0.3)


def accuracy() -> None:
    results = [assess(reduced(name), DATA / "cars/test" / name) for name in TESTS]
    rows = [
        [key, *(result[key] for result in results)]
        for key in ("f1", "precision", "recall", "white_f1", "colour_accuracy")
    ]
    rows.append(
        [
            "Recall of white less that of black",
            *(r["recall_by_colour"]["white"] - r["recall_by_colour"]["black"] for r in results),
        ]
    )
    for resolution_m in (None, 0.5):
        sites = [DATA / "cars/test" / name for name in TESTS]
        scores = [
            assess(restyle(site / "imagery.tif", "other", resolution_m=resolution_m), site)["f1"]
            for site in sites
        ]
        rows.append([f"F1 at {resolution_m} m" if resolution_m else "F1 as delivered", *scores])
    table(["At 0.3 m", *TESTS], rows)

    with rasterio.open(DATA / "cars/unlabelled/beziers_surface.tif") as dataset:
        window = ((0, KEPT_BACK_ROWS), (0, dataset.width))
        # IGN's outlines are drawn by hand, so a car by a wall may fall just inside one.
        barred = cv2.erode(
            np.isin(dataset.read(1, window=window), [BUILDING, WATER]).view(np.uint8), np.ones((7, 7))
        )
        bounds, to_cells = dataset.window_bounds(window), ~dataset.transform
    found = peas.detect_cars(
        imagery=restyle(BEZIERS, "beziers", resolution_m=0.3), extent=bounds, output=WORK / "cars.gpkg"
    )
    columns, lines = np.array(to_cells @ tuple(read_layer(Source(found["output"])).centres().T), int)
    false, km2 = int(barred[lines, columns].sum()), found["scanned_m2"] / 1e6
    print(
        f"\nOn roofs and water in the {km2:.2f} km² of Béziers that were kept back: "
        f"{false}, or {false / km2:.0f} per km²"
    )

    fleets = []
    for share in (1.0, 0.9):
        write_town(town := WORK / f"fleet-{share}", seed=5, white_share=share)
        true = read_layer(Source(str(town / "cars.geojson"))).fields["colour"] == "white"
        found = peas.detect_cars(
            imagery=restyle(town / "imagery.tif", "fleet", resolution_m=0.3), output=WORK / "cars.gpkg"
        )
        fleets.append([f"{len(true)} cars, {(~true).sum()} coloured", found["cars"], found["coloured"]])
    table(["The paper's control, on the generated town", "Found", "Called coloured"], fleets)


def new_look(image: np.ndarray) -> np.ndarray:
    """Blurred, under a strong cast, and as dim and flat as in a low sun."""
    image = cv2.GaussianBlur(image[..., :3], (0, 0), 1.5)
    return 0.1 + 0.55 * image**1.3 * np.array([1.2, 0.95, 0.65], np.float32)


def adaptation() -> None:
    """Each look is learnt, without labels, on other ground than it is scored on."""
    write_town(WORK / "look-train", blocks=5, seed=11)
    write_town(WORK / "look-test", seed=12)
    with rasterio.open(BEZIERS) as dataset:
        north = (
            dataset.bounds.left,
            6_248_100,
            dataset.bounds.right,
            dataset.bounds.top,
        )  # the test car park lies south of this
    cases = [
        ("Generated town", WORK / "look-train/imagery.tif", WORK / "look-test", None),
        ("Béziers, scored in car_park", BEZIERS, DATA / "cars/test/car_park", ",".join(map(str, north))),
    ]
    rows = []
    for title, ground, site, extent in cases:
        imagery, test = (
            restyle(ground, "look-train", new_look, 0.3),
            restyle(site / "imagery.tif", "look-test", new_look, 0.3),
        )
        run = command(
            "train-detector",
            imagery=imagery,
            output=WORK / "adapted.peas",
            **({"extent": extent} if extent else {}),
        )
        results = [assess(test, site, model=model) for model in (None, WORK / "adapted.peas")]
        errors = [round((1 - r["f1"]) * (r["detections"] + r["reference"])) for r in results]
        rows.append([title, *errors, *(r["f1"] for r in results), round(run.seconds)])
    table(["One round on a new look", "Errors before", "After", "F1 before", "After", "Seconds"], rows)

    rows = []
    for recipe in ("default", "paper"):
        peas.train_detector(
            imagery=restyle(BEZIERS, "beziers", resolution_m=0.3),
            extent=north,
            recipe=recipe,
            steps=400,
            output=WORK / "two.peas",
        )
        rows.append(
            [
                recipe,
                *(
                    assess(reduced(name), DATA / "cars/test" / name, model=WORK / "two.peas")["subtype_f1"]
                    for name in TESTS
                ),
            ]
        )
    table(["Two-class F1 (the paper: 0.6), by recipe", *TESTS], rows)


def speed() -> None:
    folder = repeat_raster(BEZIERS, 20)
    peas.detect_cars(
        imagery=DATA / "cars/test/car_park/imagery.tif", output=WORK / "cars.gpkg"
    )  # converts the network
    runs = {"detect-cars": command("detect-cars", imagery=folder, output=WORK / "cars.gpkg")}
    runs["SAHI, YOLO11n"] = peer = python("-m", "benchmarks.peers", "sahi", folder)
    table(
        ["21 km² at 0.2 m", "Seconds", "Times as fast", "Peak GiB"],
        ([name, run.seconds, peer.seconds / run.seconds, run.gib] for name, run in runs.items()),
    )
