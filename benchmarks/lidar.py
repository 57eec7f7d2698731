"""LiDAR labels against the surveys' own classes, and their speed against PDAL."""

import json
from pathlib import Path
from typing import Any

import laspy
import numpy as np
import pyproj
import rasterio

import peas_qgis as peas

from .harness import DATA, WORK, command, measure, python, table
from .inputs import repeat_points

SITES = {
    "suburb_fr": "EPSG:2154",
    "town_fr": None,
    "suburb_au": None,
    "city_nl": "EPSG:28992",
    "slope_fr": None,
}
CASES: list[tuple[str, str, Any]] = [
    ("As delivered", "delivered", "auto"),
    ("Only ground and noise classed", "ground", "auto"),
    ("No classes", "none", "auto"),
    ("Thinned to 2 points per m²", "thin", "auto"),
    ("Single returns only", "single", "auto"),
    ("Top surface only, no classes, 0.1 m of noise", "noisy", "auto"),
    ("`autogeolabel`, only ground classed", "ground", "autogeolabel"),
]
SURVEY_TILE_KM2 = 0.34
FACTORY = np.s_[330:520, 350:800]  # cells of town_us that all lie on its longest roof


def variant(site: str, form: str) -> Path:
    folder = WORK / f"{site}-{form}"
    if not folder.exists():
        folder.mkdir()
        for path in (DATA / "lidar" / site).glob("*.laz"):
            cloud = laspy.read(path)
            if form != "delivered":
                cloud.classification = np.where(
                    np.isin(cloud.classification, [2, 7, 18]) & (form not in ("none", "noisy")),
                    cloud.classification,
                    1,
                )
            if form == "thin":
                metres = np.floor(
                    np.column_stack([cloud.x, cloud.y]) * (0.3048 if site.endswith("_us") else 1)
                )
                cloud.points = cloud.points[
                    np.random.default_rng(0).random(len(cloud))
                    < 2 * len(np.unique(metres, axis=0)) / len(cloud)
                ]
            if form == "single":
                cloud.points = cloud.points[cloud.return_number == 1]
                cloud.number_of_returns[:] = 1
            if form == "noisy":
                _as_photogrammetry(cloud)
            cloud.write(folder / path.name)
    return folder


def _as_photogrammetry(cloud: laspy.LasData) -> None:
    """Keep the highest point in each square of 0.3 m, as a single return with 0.1 m of noise."""
    highest_first = np.argsort(-np.asarray(cloud.z))
    squares = np.floor(np.column_stack([cloud.x, cloud.y])[highest_first] / 0.3)
    cloud.points = cloud.points[highest_first[np.unique(squares, axis=0, return_index=True)[1]]]
    cloud.return_number[:] = cloud.number_of_returns[:] = 1
    cloud.z = cloud.z + np.random.default_rng(0).normal(0, 0.1, len(cloud))


def survey_tile() -> Path:
    """A tile as a city's survey has them: nine copies of suburb_fr, thinned to 11 points per m²."""
    path = WORK / "survey" / "tile.laz"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        cloud = laspy.read(variant("suburb_fr", "ground") / "points.laz")
        cloud.header.add_crs(pyproj.CRS(SITES["suburb_fr"]))
        steps = np.ptp([cloud.X, cloud.Y], axis=1) + 1
        with laspy.open(path, "w", header=cloud.header) as writer:
            for column, row in np.ndindex(3, 3):
                points = cloud.points[np.random.default_rng(0).random(len(cloud)) < 0.8]
                points.X, points.Y = points.X + column * steps[0], points.Y + row * steps[1]
                writer.write_points(points)
    return path


def accuracy() -> None:
    output, rows = WORK / "labels.tif", []
    for title, form, rules in CASES:
        scores = []
        for site, crs in SITES.items():
            peas.lidar_labels(points=variant(site, form), rules=rules, crs=crs, output=output)
            scores.append(
                peas.assess_map(map=output, reference=DATA / "lidar" / site / "reference.tif")["miou"]
            )
        rows.append([title, float(np.mean(scores)), *scores])
    table(["mIoU", "Mean", *SITES], rows)

    def shares(site: str, form: str, window: tuple[slice, ...] = np.s_[:, :]) -> np.ndarray:
        with rasterio.open(peas.lidar_labels(points=variant(site, form), output=output)["output"]) as dataset:
            counts = np.bincount(dataset.read(1)[window].ravel(), minlength=3)[:3]
        return 100 * counts / counts.sum()

    forest = shares("forest_us", "delivered")
    figures = [
        ("Buildings in forest_us (% of the area)", forest[2]),
        (
            "Canopy there, at 12 and at 2 points per m² (%)",
            f"{forest[1]:.1f}, {shares('forest_us', 'thin')[1]:.1f}",
        ),
        ("The factory roof in town_us, no classes (% building)", shares("town_us", "none", FACTORY)[2]),
    ]
    beziers = DATA / "landcover" / "beziers"
    for title, imagery in [("with infrared", beziers / "imagery.tif"), ("from heights alone", None)]:
        peas.height_labels(height=beziers / "height.tif", imagery=imagery, output=output)
        scores = [
            peas.assess_map(map=output, reference=beziers / "reference.tif", area=area)["miou"]
            for area in (None, beziers / "test_area.geojson")
        ]
        figures.append(
            (f"`height-labels` in Béziers {title} (mIoU: whole, test area)", "{:.3f}, {:.3f}".format(*scores))
        )
    table(["Measure", "Result"], figures)


DECODE = """
import laspy, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    with laspy.open(path) as reader:
        for chunk in reader.chunk_iterator(1_000_000):
            pass
"""


def speed() -> None:
    for site, copies, crs, unit_m in [
        ("suburb_fr", 49, "EPSG:2154", 1),
        ("town_us", 6, "EPSG:3089", 0.3048006),
    ]:
        folder = repeat_points(variant(site, "ground") / "points.laz", copies)
        command(
            "lidar-labels", points=folder / "0.laz", crs=crs, output=WORK / "labels.tif"
        )  # compiles the kernels
        command("lidar-statistics", points=folder / "0.laz", crs=crs, output=WORK / "statistics.tif")
        runs = {
            tool: command(tool, points=folder, crs=crs, output=WORK / f"{tool}.tif")
            for tool in ("lidar-statistics", "lidar-labels")
        }
        with rasterio.open(WORK / "lidar-statistics.tif") as ours:
            grid = {
                "origin_x": ours.bounds.left,
                "origin_y": ours.bounds.bottom,
                "width": ours.width,
                "height": ours.height,
                "resolution": ours.res[0],
            }
        writers = [
            {
                "type": "writers.gdal",
                "filename": str(WORK / f"pdal-{name}.tif"),
                "dimension": name,
                "radius": 0.75 / unit_m,
                "output_type": "min,max,mean,stdev" + ",count" * (name == "Z"),
                "data_type": "float32",
                **grid,
            }
            for name in ("Z", "NumberOfReturns", "Intensity")
        ]
        (WORK / "pdal.json").write_text(
            json.dumps([*map(str, folder.iterdir()), {"type": "filters.merge"}, *writers])
        )
        runs["PDAL"] = peer = measure("pdal", "pipeline", "--stream", WORK / "pdal.json", in_qgis=True)
        runs["Decoding alone"] = python("-c", DECODE, folder)
        title = (
            f"{site} \N{MULTIPLICATION SIGN} {copies}, {runs['lidar-statistics'].result['points'] / 1e6:.0f} "
            "M points"
        )
        table(
            [title, "Seconds", "Times as fast as PDAL", "Peak GiB"],
            ([name, run.seconds, peer.seconds / run.seconds, run.gib] for name, run in runs.items()),
        )
