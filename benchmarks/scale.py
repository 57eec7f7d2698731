"""How each tool's time and memory grow with the area, up to a whole city, and with the imagery's layout."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.merge import merge

from peas_qgis.raster.classes.legend import KNOWN
from peas_qgis.vector.geopackage import write_layer
from peas_qgis.vector.layer import Layer

from .cars import BEZIERS as STREETS
from .harness import WORK, Run, command, table
from .inputs import layouts, repeat_points, repeat_raster
from .land_cover import BEZIERS, fast_model
from .lidar import SURVEY_TILE_KM2, survey_tile

COPY_KM2 = 1.049
ZONE_M = 300
MOST_STATISTICS_KM2 = 50  # 13 bands of floats take 0.15 GB for each km²


def survey(copies: int, steps: int | None) -> dict[str, Run]:
    """Every tool over so many copies of Béziers, and over as much LiDAR. `steps` shortens training."""
    folder = WORK / "scale"
    shutil.rmtree(folder, ignore_errors=True)
    runs: dict[str, Run] = {}

    def run(tool: str, **options: object) -> None:
        runs[f"`{tool}`"] = done = command(tool, **options)
        print(f"{copies} copies, {tool}: {done.seconds:.1f} s, {done.gib:.2f} GiB", flush=True)

    points = repeat_points(survey_tile(), copies * round(COPY_KM2 / SURVEY_TILE_KM2))
    run("lidar-labels", points=points, output=folder / "lidar.tif")
    if copies * COPY_KM2 < MOST_STATISTICS_KM2:
        run("lidar-statistics", points=points, output=folder / "statistics.tif")
    shutil.rmtree(points)

    imagery, heights = (repeat_raster(BEZIERS / name, copies) for name in ("imagery.tif", "height.tif"))
    labels, model, mapped = folder / "labels.tif", folder / "model.peas", folder / "map.tif"
    run("height-labels", height=heights, imagery=imagery, output=labels)
    run("train-land-cover", imagery=imagery, labels=labels, recipe="fast", steps=steps, output=model)
    model = fast_model() if steps else model
    command("map-land-cover", imagery=imagery / "0.tif", model=model, output=mapped)  # converts the network
    run("map-land-cover", imagery=imagery, model=model, output=mapped, polygons=folder / "map.gpkg")
    run("map-change", before=labels, after=mapped, output=folder / "change.tif")
    run("assess-map", map=mapped, reference=labels, sample=folder / "sample.gpkg")

    zones, area = squares_on(mapped, folder)
    streets, cars, named = repeat_raster(STREETS, copies), folder / "cars.gpkg", folder / "named.gpkg"
    run("detect-cars", imagery=streets, output=cars)
    run("subtype-cars", imagery=streets, cars=cars, output=named)
    run("assess-detections", detections=cars, reference=named)
    run("summarise-zones", zones=zones, map=mapped, cars=cars, output=folder / "summary.gpkg")
    run(
        "train-detector",
        imagery=streets,
        labels=cars,
        area=area,
        steps=steps and 20,
        output=folder / "cars.peas",
    )
    return runs


def squares_on(raster: Path, folder: Path) -> tuple[Path, Path]:
    """Square zones that cover a raster, and the one at its corner alone."""
    with rasterio.open(raster) as dataset:
        (west, south, east, north), crs = dataset.bounds, dataset.crs
    x, y = (a.ravel() for a in np.meshgrid(np.arange(west, east, ZONE_M), np.arange(north, south, -ZONE_M)))
    squares, zones, corner = (
        shapely.box(x, y - ZONE_M, x + ZONE_M, y),
        folder / "zones.gpkg",
        folder / "area.gpkg",
    )
    write_layer(zones, "zones", Layer(squares, crs), "Polygon", {})
    write_layer(corner, "area", Layer(squares[:1], crs), "Polygon", {})
    return zones, corner


def inventory(copies: int) -> dict[str, Run]:
    """The tools that lead from a map and heights to a report, over so many copies of Béziers."""
    folder = WORK / "scale"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    mapped, height = folder / "map.tif", repeat_raster(BEZIERS / "height.tif", copies)
    merge(
        sorted(repeat_raster(BEZIERS / "classes.tif", copies).iterdir()),
        dst_path=mapped,
        dst_kwds={"tiled": True, "blockxsize": 512, "blockysize": 512},
    )
    classes = {
        "map": mapped,
        "class_names": ",".join(f"{code}={name}" for code, name in KNOWN.items() if code),
    }
    zones, trees, summary = squares_on(mapped, folder)[0], folder / "trees.gpkg", folder / "summary.gpkg"
    footprints = folder / "buildings.gpkg"
    jobs: list[tuple[str, str, dict[str, object]]] = [
        ("find-trees", "", {"height": height, "output": trees}),
        ("outline-buildings", "", {"height": height, "output": footprints}),
        (
            "outline-buildings",
            " with a register",
            {"register": footprints, "output": folder / "compared.gpkg"},
        ),
        ("find-planting-space", "", {"output": folder / "plantable.tif", "sites": folder / "sites.gpkg"}),
        ("summarise-zones", " with trees", {"zones": zones, "trees": trees, "output": summary}),
        ("report-zones", "", {"zones": summary, "report": folder / "report.html"}),
    ]
    return {f"`{tool}`{detail}": command(tool, **classes, **options) for tool, detail, options in jobs}


def compare(measure: Callable[[int], dict[str, Run]], copies: int) -> None:
    small, large = measure(copies), measure(10 * copies)
    less, more = (f"{n * COPY_KM2:.0f} km²" for n in (copies, 10 * copies))
    table(
        ["Tool", f"Seconds, {less}", more, "Ratio", f"GiB, {less}", more, "Ratio"],
        (
            [name, a.seconds, b.seconds, b.seconds / a.seconds, a.gib, b.gib, b.gib / a.gib]
            for name, a, b in ((name, small[name], large[name]) for name in large)
        ),
    )


def growth() -> None:
    command("lidar-labels", points=survey_tile(), output=WORK / "labels.tif")  # compiles the kernels
    command("lidar-statistics", points=survey_tile(), output=WORK / "statistics.tif")
    compare(partial(survey, steps=2), 2)


def city() -> None:
    compare(partial(survey, steps=None), 17)


def inventory_growth() -> None:
    inventory(1)  # compiles the kernels
    compare(inventory, 6)


def layout() -> None:
    runs = {
        name: command("detect-cars", imagery=path, output=WORK / "cars.gpkg")
        for name, path in layouts(repeat_raster(STREETS, 16)).items()
    }
    table(
        ["`detect-cars`, 17 km²", "Seconds", "Peak GiB", "Cars"],
        ([name, run.seconds, run.gib, run.result["cars"]] for name, run in runs.items()),
    )
