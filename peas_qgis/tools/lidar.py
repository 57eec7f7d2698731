"""The tools that make labels from heights."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from .parameter import Kind, parameter
from .shared import AREA, BANDS, CRS, DEVICE, EXTENT, IMAGERY, SCHEDULER, TILE_SIZE, DeviceName
from .source import Source
from .tool import About

HeightUnit = Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"]
HeightKind = Literal["auto", "surface", "above-ground"]

GROUP = "LiDAR"
POINTS = parameter(
    "Point cloud",
    "LAS, LAZ or COPC files of one survey, folders or zip archives of them, or a .vpc or .vpz.",
    Kind.POINTS,
)
RESOLUTION = parameter(
    "Cell size", "The size of the output's cells on the ground.", default=0.5, limits=(0.1, 10), unit="m"
)
TREE_HEIGHT = parameter(
    "Least tree height", "Lower vegetation is labelled as other.", default=2.0, limits=(0.5, 50), unit="m"
)
HEIGHT_UNIT = parameter(
    "Unit of heights",
    "auto takes the unit that each file states, or else the unit of its x and y (metres for degrees). "
    "If that gives heights that no town has, labelling is refused until you name the unit here.",
    default="auto",
    advanced=True,
)
BUILDING_CLASSES = parameter(
    "Classes of buildings",
    "The survey's codes for buildings, such as 6,64. Points with these codes are buildings whatever "
    "their shape. If you name none, class 6 is used unless it is plainly foliage.",
    advanced=True,
)
TREE_CLASSES = parameter(
    "Classes of vegetation",
    "The survey's codes for vegetation, such as 4,5,8. High points with these codes are trees "
    "whatever their shape. If you name none, classes 3 to 5 are used unless they are plainly roofs.",
    advanced=True,
)
TERRAIN = parameter("Terrain model", "Without it, the ground is found in the surface model.", Kind.RASTER)
HEIGHT_KIND = parameter(
    "What the surface model holds",
    "Choose surface for elevations, in which an exact 0 is the sea or a void. Choose above-ground for "
    "heights above the ground, as in a canopy model. auto decides by the level of the open ground.",
    default="auto",
    advanced=True,
)
HEIGHT_BAND = parameter(
    "Band of the surface model",
    "You need this only if the surface model has several bands, and none is named max or dsm.",
    limits=(1, 1000),
    advanced=True,
)
TERRAIN_BAND = parameter(
    "Band of the terrain model",
    "You need this only if the terrain model has several bands, and none is named min or dtm.",
    limits=(1, 1000),
    advanced=True,
)
TERRAIN_UNIT = replace(
    HEIGHT_UNIT,
    label="Unit of the terrain model",
    help="auto takes the unit of heights if you named one, or else the unit that each file states.",
)
LABELS = parameter(
    "Labels",
    "A raster in which 0 is other, 1 tree, 2 building and 255 not covered.",
    suffix=".tif",
    styled=True,
)


class LabelledAreas(TypedDict):
    tree_m2: Annotated[float, "Tree area (m²)"]
    building_m2: Annotated[float, "Building area (m²)"]


@dataclass(frozen=True)
class LidarLabels:
    about = About(
        "Labels from LiDAR",
        GROUP,
        "lidar.labels",
        summary="Turns a point cloud into a raster of trees and buildings.",
        details="The survey need not be classified. You can use the labels as a map, or give them to "
        "'Train a land cover model'. Ground that the survey did not cover is left empty.",
        example="Choose a folder of LAZ tiles and press Run. If the points are coloured and you have no "
        "imagery of that date, also save the ortho.",
        arguments='points="survey", output="labels.tif"',
        tags="point cloud, las, laz, canopy, roof, autogeolabel, chm",
    )
    Result = LabelledAreas

    points: list[Source] = POINTS
    rules: Literal["auto", "geometry", "autogeolabel"] = parameter(
        "Rules",
        "auto uses the survey's building and vegetation classes where the shape of the points agrees with "
        "them, and labels the rest by shape. geometry ignores those classes. autogeolabel imitates the much "
        "noisier labels of the PEAS paper.",
        default="auto",
    )
    resolution: float = replace(RESOLUTION, advanced=True)
    tree_height: float = TREE_HEIGHT
    building_classes: str | None = BUILDING_CLASSES
    tree_classes: str | None = TREE_CLASSES
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    height_unit: HeightUnit = HEIGHT_UNIT
    tile_size: int = TILE_SIZE
    scheduler: str | None = SCHEDULER
    output: Path = LABELS
    height: Path | None = parameter(
        "Height above ground", "The height of the highest point in each cell, in metres.", suffix=".tif"
    )
    ortho: Path | None = parameter("Ortho", "An image made from the colours of the points.", suffix=".tif")


@dataclass(frozen=True)
class LidarStatistics:
    about = About(
        "LiDAR statistics",
        GROUP,
        "lidar.statistics",
        summary="Summarises the points within a sliding circle, as 13 named bands.",
        details="The bands are the minimum, maximum, mean and standard deviation of elevation (in metres), "
        "number of returns and intensity, and the point count. Flagged noise and withheld points don't "
        "count.",
        example="Run it on a survey, then write rules of your own in the raster calculator.",
        arguments='points="survey", output="statistics.tif"',
        tags="point cloud, las, laz, rasterise, intensity, returns, density",
    )

    class Result(TypedDict):
        points: Annotated[int, "Points read"]

    points: list[Source] = POINTS
    resolution: float = RESOLUTION
    diameter: float = parameter(
        "Circle diameter",
        "Each cell summarises the points in a circle of this diameter around its centre.",
        default=1.5,
        limits=(0.1, 20),
        unit="m",
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    height_unit: HeightUnit = HEIGHT_UNIT
    tile_size: int = TILE_SIZE
    scheduler: str | None = SCHEDULER
    output: Path = parameter("Statistics", "A raster with 13 bands of 32-bit floats.", suffix=".tif")


@dataclass(frozen=True)
class HeightLabels:
    about = About(
        "Labels from a height raster",
        GROUP,
        "lidar.height_labels",
        summary="Makes the same labels as from LiDAR, for places that publish only rasters.",
        details="Give a surface model, with its terrain model if there is one, or heights above ground. "
        "Add imagery if you can, best with near infrared: it tells crowns from roofs far better than "
        "heights.",
        example="Choose your city's DSM, its DTM and the orthophoto of the same year.",
        arguments='height="dsm.tif", terrain="dtm.tif", imagery="ortho.tif", output="labels.tif"',
        tags="dsm, dtm, dem, ndsm, chm, surface, canopy, roof",
    )
    Result = LabelledAreas

    height: Source = parameter(
        "Surface model", "Elevations of the surface, or heights above ground.", Kind.RASTER
    )
    terrain: Source | None = TERRAIN
    imagery: list[Source] | None = IMAGERY
    tree_height: float = TREE_HEIGHT
    resolution: float = replace(RESOLUTION, advanced=True)
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    bands: str | None = BANDS
    without_infrared: Literal["model", "colour"] = parameter(
        "Without infrared",
        "If the imagery has no near infrared, the starter model helps to tell crowns from roofs, which takes "
        "about 30 s for each km² on two cores. colour is less accurate, but is far faster and needs no "
        "download.",
        default="model",
        advanced=True,
    )
    height_kind: HeightKind = HEIGHT_KIND
    height_band: int | None = HEIGHT_BAND
    height_unit: HeightUnit = HEIGHT_UNIT
    terrain_band: int | None = TERRAIN_BAND
    terrain_unit: HeightUnit = TERRAIN_UNIT
    device: DeviceName = DEVICE
    tile_size: int = TILE_SIZE
    scheduler: str | None = SCHEDULER
    output: Path = LABELS
