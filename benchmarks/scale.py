"""How time and memory grow with the area, and a whole city."""

import shutil

import numpy as np
import rasterio
import shapely

from peas_qgis.geo.vectors import Layer, write_layer

from .cars import BEZIERS as STREETS
from .harness import DATA, WORK, Run, command, table
from .inputs import repeat_points, repeat_raster
from .land_cover import BEZIERS, trained


def survey(km2: int, everything: bool) -> dict[str, Run]:
    """The tools over about this much ground, of real tiles repeated."""
    folder = WORK / "scale"
    shutil.rmtree(folder, ignore_errors=True)
    points, imagery = (
        repeat_points(DATA / "lidar/town_us/points.laz", round(km2 / 1.486)),
        repeat_raster(BEZIERS / "imagery.tif", copies := round(km2 / 1.049)),
    )
    mapped, cars, zones = folder / "map.tif", folder / "cars.gpkg", folder / "zones.gpkg"
    runs = {
        "lidar-labels": command("lidar-labels", points=points, output=folder / "labels.tif"),
        "map-land-cover": command(
            "map-land-cover",
            imagery=imagery,
            model=trained("height-labels", 0),
            output=mapped,
            polygons=folder / "map.gpkg",
        ),
        "detect-cars": command("detect-cars", imagery=repeat_raster(STREETS, copies), output=cars),
    }
    with rasterio.open(mapped) as dataset:
        (west, south, east, north), crs = dataset.bounds, dataset.crs
    x, y = (a.ravel() for a in np.meshgrid(np.arange(west, east, 300), np.arange(south, north, 300)))
    write_layer(zones, "zones", Layer(shapely.box(x, y, x + 300, y + 300), crs), "Polygon", {})
    runs["summarise-zones"] = command(
        "summarise-zones", zones=zones, map=mapped, cars=cars, output=folder / "summary.gpkg"
    )
    if everything:
        noisy = repeat_raster(BEZIERS / "noisy.tif", copies)
        runs |= {
            "lidar-statistics": command("lidar-statistics", points=points, output=folder / "statistics.tif"),
            "height-labels": command(
                "height-labels",
                height=repeat_raster(BEZIERS / "height.tif", copies),
                imagery=imagery,
                output=folder / "heights.tif",
            ),
            "subtype-cars": command(
                "subtype-cars",
                imagery=repeat_raster(STREETS, copies),
                cars=cars,
                output=folder / "named.gpkg",
            ),
            "map-change": command("map-change", before=noisy, after=mapped, output=folder / "change.tif"),
            "assess-map": command("assess-map", map=mapped, reference=noisy),
            "assess-detections": command(
                "assess-detections", detections=cars, reference=folder / "named.gpkg"
            ),
        }
    return runs


def growth() -> None:
    small, large = survey(3, everything=True), survey(30, everything=True)
    table(
        ["Tool", "Seconds, 3 km²", "30 km²", "Ratio", "GiB, 3 km²", "30 km²", "Ratio"],
        (
            [name, a.seconds, b.seconds, b.seconds / a.seconds, a.gib, b.gib, b.gib / a.gib]
            for (name, a), b in zip(small.items(), large.values(), strict=True)
        ),
    )


def city() -> None:
    table(
        ["176 km²", "Seconds", "Peak GiB"],
        ([name, round(run.seconds), run.gib] for name, run in survey(176, everything=False).items()),
    )
