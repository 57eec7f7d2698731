"""The tools that learn and map land cover."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from .parameter import Kind, parameter
from .shared import (
    AREA,
    BANDS,
    CLASS_NAMES,
    CRS,
    DEVICE,
    EXTENT,
    IMAGERY,
    NETWORK_TILE_SIZE,
    SCHEDULER,
    SEED,
    DeviceName,
    report_parameter,
)
from .source import Source
from .tables import LAND_COVER
from .tool import About

GROUP = "Land cover"
MODEL = parameter(
    "Model",
    "A .peas file from 'Train a land cover model'. By default, the starter model is used.",
    Kind.MODEL,
)


@dataclass(frozen=True)
class TrainLandCover:
    about = About(
        "Train a land cover model",
        GROUP,
        "landcover.training.train",
        summary="Teaches a network to map land cover from imagery, using labels that may be noisy.",
        details="Training stops by itself, by the PEAS method, when the network has learnt the pattern of "
        "the labels and before it learns their mistakes. That takes a few minutes, however large the area. "
        "The model then maps imagery of any year.",
        example="Choose the orthophoto nearest in date to your LiDAR, and the labels made from that LiDAR.",
        arguments='imagery="ortho.tif", labels="labels.tif", output="town.peas"',
        tags="u-net, segmentation, deep learning, peas, noisy labels, canopy",
    )

    class Result(TypedDict, total=False):
        validation_miou: Annotated[float, "Agreement with held-out labels (mIoU)"]
        miou_classes: Annotated[list[str], "The classes that this mean is over"]
        endpoint: Annotated[int, "Last epoch of early learning"]
        peaks: Annotated[list[int], "The epochs that were fused"]
        reference_miou: Annotated[dict[str, float], "With a reference, the mIoU of each row of the report"]

    imagery: list[Source] = replace(
        IMAGERY,
        help=f"{IMAGERY.help} Images of the same ground count as different dates, and are all learnt.",
    )
    labels: Source = parameter(
        "Labels", "A raster of class codes, or polygons with a class field.", Kind.LAYER
    )
    class_field: str | None = parameter(
        "Class field",
        "If the labels are polygons, type the name of the field that holds each one's class. "
        "By default, the field named class is used.",
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    class_names: str | None = CLASS_NAMES
    between: Literal["auto", "unlabelled", "other"] = parameter(
        "Ground between polygons",
        "Choose other if the polygons are complete, as a cadastre's buildings are. Choose unlabelled if they "
        "are only examples. auto means other if they have just one class, and otherwise unlabelled.",
        default="auto",
        advanced=True,
    )
    recipe: Literal["default", "paper", "fast"] = parameter(
        "Recipe",
        "default is the most accurate, and holds up best on other imagery. fast trains that model and then "
        "teaches it to a small network, which maps about 15 times as fast but suits only imagery like "
        "yours. paper is the method exactly as published, and needs a GPU or hours.",
        default="default",
        advanced=True,
    )
    model: Source | None = parameter(
        "Model to start from",
        "An earlier model to fine-tune. By default, the starter model.",
        Kind.MODEL,
        advanced=True,
    )
    encoder: str = parameter(
        "Pretrained encoder",
        "hub downloads DINOv2-small (88 MB) from Hugging Face once, unless set-up has. Or give a folder that "
        "holds its model.safetensors. none needs no download, and trains the small network from nothing, "
        "which is less accurate.",
        default="hub",
        advanced=True,
    )
    resolution: float | None = parameter(
        "Model's cell size",
        "By default it is the imagery's cell size, but no finer than 0.5 m.",
        limits=(0.05, 100),
        unit="m",
        advanced=True,
    )
    slowdown: float = parameter(
        "Slowdown (r)",
        "Early learning ends when the fitted learning curve has lost this share of its first slope.",
        default=0.97,
        limits=(0.5, 0.9999),
        advanced=True,
    )
    buffer: int = parameter(
        "Buffer radius (b)",
        "The epochs to fuse are chosen within this many epochs of the end of early learning.",
        default=10,
        limits=(0, 50),
        advanced=True,
    )
    peaks: int = parameter(
        "Peaks (m)", "This many of the best epochs are fused.", default=5, limits=(1, 101), advanced=True
    )
    width: int = parameter(
        "Width of the paper's network",
        "The number of channels in its first level.",
        default=64,
        limits=(4, 128),
        advanced=True,
    )
    batch_size: int | None = parameter(
        "Batch size",
        "The number of patches in a step, if not the recipe's own.",
        limits=(2, 1024),
        advanced=True,
    )
    steps: int | None = parameter(
        "Steps in an epoch",
        "The number of steps, if not the recipe's own.",
        limits=(1, 100_000),
        advanced=True,
    )
    epochs: int | None = parameter(
        "Train on until epoch",
        "For research, go on past the stop to see the noise being memorised. The saved model is the same.",
        limits=(1, 1000),
        advanced=True,
    )
    reference: Source | None = parameter(
        "Reference",
        "For research, give the true classes. Each epoch is scored on them for the report, and they are "
        "never learnt from.",
        Kind.LAYER,
        advanced=True,
    )
    reference_area: Source | None = parameter(
        "Area of the reference",
        "The ground on which the reference is scored. By default it is all the imagery outside the area or, "
        "with no area, the validation blocks.",
        Kind.POLYGONS,
        advanced=True,
    )
    bands: str | None = BANDS
    device: DeviceName = DEVICE
    seed: int = SEED
    output: Path = parameter("Land cover model", "The model, for 'Map land cover'.", suffix=".peas")
    report: Path | None = report_parameter("How training went, with its curves and sample patches.")


@dataclass(frozen=True)
class MapLandCover:
    about = About(
        "Map land cover",
        GROUP,
        "landcover.mapping",
        summary="Maps trees, buildings and the ground between them, from imagery of any date and size.",
        details="Without a model of your own, it uses the starter model, whose classes are tree, building, "
        "low vegetation, paved, water and bare soil. If you have labels from LiDAR of the same date, give "
        "them too, since they are more accurate than a model. On two cores, allow 30 s for each km².",
        example="Choose an orthophoto and press Run.",
        arguments='imagery="ortho.tif", output="land_cover.tif"',
        tags="predict, classify, segmentation, canopy, buildings",
    )

    class Result(TypedDict):
        mapped_m2: Annotated[float, "Mapped area (m²)"]

    imagery: list[Source] = IMAGERY
    model: Source | None = MODEL
    labels: Source | None = parameter(
        "Labels of the same date",
        "The trees and buildings of these labels are kept as they are, and the model maps the ground "
        "between them.",
        Kind.RASTER,
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    class_names: str | None = CLASS_NAMES
    bands: str | None = BANDS
    device: DeviceName = DEVICE
    tile_size: int = NETWORK_TILE_SIZE
    scheduler: str | None = SCHEDULER
    output: Path = parameter(
        "Land cover",
        "A raster of the model's classes, with 255 where there is no imagery.",
        suffix=".tif",
        styled=True,
    )
    confidence: Path | None = parameter(
        "Confidence", "The probability of each cell's class, in per cent.", suffix=".tif"
    )
    polygons: Path | None = parameter(
        "Land cover polygons",
        "A polygon for each patch of every class but other, without specks and stair steps.",
        suffix=".gpkg",
        table=LAND_COVER,
    )


@dataclass(frozen=True)
class UpdateMap:
    about = About(
        "Update a map",
        GROUP,
        "landcover.update",
        summary="Brings a map up to date, changing it only where the imagery of two dates really differs.",
        details="This shows far less false change than mapping each date by itself, and a map from LiDAR "
        "keeps its sharp edges. Change that is under 5 m wide, such as the slow growth of a crown, is not "
        "found. Ground that either date's imagery does not show is left empty.",
        example="Choose the labels from your LiDAR, the orthophoto of that year and this year's orthophoto. "
        "Then compare the two maps with 'Map change'.",
        arguments='map="labels.tif", before="2021.tif", after="2024.tif", output="map_2024.tif"',
        tags="change, felling, canopy loss, new buildings, monitoring",
    )

    class Result(TypedDict):
        mapped_m2: Annotated[float, "Mapped area (m²)"]
        changed_m2: Annotated[float, "Changed area (m²)"]

    map: Source = parameter("Earlier map", "A raster of labels or land cover.", Kind.RASTER)
    before: list[Source] = replace(IMAGERY, label="Imagery of the map's date")
    after: list[Source] = replace(IMAGERY, label="Later imagery")
    model: Source | None = MODEL
    area: Source | None = replace(AREA, advanced=True)
    extent: str | None = EXTENT
    crs: str | None = CRS
    class_names: str | None = CLASS_NAMES
    bands: str | None = BANDS
    device: DeviceName = DEVICE
    tile_size: int = NETWORK_TILE_SIZE
    scheduler: str | None = SCHEDULER
    output: Path = parameter(
        "Updated map",
        "The map at the later date, on the same grid and with the same classes.",
        suffix=".tif",
        styled=True,
    )
