"""The tools that find cars."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from .parameter import Kind, parameter
from .shared import (
    AREA,
    BANDS,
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
from .tables import CARS
from .tool import About

GROUP = "Cars"
THRESHOLD = 0.4
SUBTYPE_HELP = "The subtype is white or coloured, and coloured includes grey, silver and black."


class CarCounts(TypedDict):
    cars: Annotated[int, "Cars"]
    white: Annotated[int, "White cars"]
    coloured: Annotated[int, "Cars of any colour but white"]


@dataclass(frozen=True)
class DetectCars:
    about = About(
        "Detect cars",
        GROUP,
        "cars.detect",
        summary="Finds every car, van and pickup in imagery, and names its colour.",
        details="The detector that comes with PEAS needs no download, and works on aerial and satellite "
        "imagery from 0.05 m to 0.5 m. A second layer in the output holds the ground that was scanned.",
        example="Choose an orthophoto and press Run, then count the cars per district with "
        "'Summarise by zone'.",
        arguments='imagery="ortho.tif", output="cars.gpkg"',
        tags="vehicles, yolo, parking, object detection, colour, color",
    )

    class Result(CarCounts):
        scanned_m2: Annotated[float, "Scanned area (m²)"]

    imagery: list[Source] = IMAGERY
    model: Source | None = parameter(
        "Detector",
        "A .peas file from 'Train a detector', or an Ultralytics .pt. "
        "By default, the detector that comes with PEAS is used.",
        Kind.MODEL,
    )
    threshold: float = parameter(
        "Least confidence",
        "A lower value finds more cars, and also more things that are not cars.",
        default=THRESHOLD,
        limits=(0.05, 0.99),
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    classes: str | None = parameter(
        "Classes to keep",
        "To keep only some of the detector's classes, list their names with commas between them.",
        advanced=True,
    )
    resolution: float | None = parameter(
        "Cell size for a .pt",
        "The ground resolution at which an Ultralytics model was trained. By default it is the imagery's.",
        limits=(0.01, 30),
        unit="m",
        advanced=True,
    )
    bands: str | None = BANDS
    device: DeviceName = DEVICE
    tile_size: int = NETWORK_TILE_SIZE
    scheduler: str | None = SCHEDULER
    output: Path = parameter(
        "Cars",
        f"Oriented rectangles with confidence, subtype, colour, length_m, width_m and heading. "
        f"{SUBTYPE_HELP}",
        suffix=".gpkg",
        table=CARS,
    )


@dataclass(frozen=True)
class SubtypeCars:
    about = About(
        "Name the colour of cars",
        GROUP,
        "cars.subtype",
        summary="Adds subtype and colour to cars that were found some other way.",
        details="The colour is read from each car's body. A car outside the imagery gets none.",
        example="Choose the points of a parking survey and the orthophoto that they were marked on.",
        arguments='imagery="ortho.tif", cars="survey.gpkg", output="coloured.gpkg"',
        tags="vehicles, white, colour, color",
    )
    Result = CarCounts

    imagery: list[Source] = IMAGERY
    cars: Source = parameter("Cars", "Boxes or points, one for each car.", Kind.FEATURES, table=CARS)
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    bands: str | None = BANDS
    output: Path = parameter(
        "Cars with colours",
        f"The same features and fields, with subtype and colour. {SUBTYPE_HELP}",
        suffix=".gpkg",
        table=CARS,
    )


@dataclass(frozen=True)
class TrainDetector:
    about = About(
        "Train a detector",
        GROUP,
        "cars.training.train",
        summary="Adapts the car detector to your imagery, with or without labels.",
        details="Each round scans the imagery and trains the detector on the cars that it found, which are "
        "called soft labels. Your own labels count for more. If you give the area that you checked, a "
        "quarter of it is kept for scoring, and the saved detector never scores worse there than the one it "
        "started from. Without an area there is no F1, because a false car cannot be recognised.",
        example="Detect cars, correct a few streets by hand, draw a polygon around those streets, and give "
        "the corrected layer as labels and the polygon as the area.",
        arguments='imagery="ortho.tif", labels="cars.gpkg", area="checked.gpkg", output="detector.peas"',
        tags="yolo, soft labels, self-training, fine-tune, vehicles",
    )

    class Result(TypedDict, total=False):
        cars: Annotated[int, "Cars in the training ground"]
        f1: Annotated[float | None, "F1 in the held-out part of the area"]
        class_f1: Annotated[float | None, "The same F1, if a hit also needs the right class"]
        start_f1: Annotated[float | None, "F1 of the first detector there"]
        agreement: Annotated[float, "Without an area, F1 against the first soft labels"]
        round: Annotated[int, "The round that was saved, or 0 for the first detector"]

    imagery: list[Source] = IMAGERY
    labels: Source | None = parameter(
        "Labels",
        "Boxes or points. If the layer has a colour or subtype field, its values are used for training.",
        Kind.FEATURES,
    )
    area: Source | None = replace(
        AREA,
        help="With labels, give the ground that you checked. Whatever you did not label there is taken to be "
        "no car. Without labels, the detector learns only inside these polygons.",
    )
    class_field: str | None = parameter(
        "Class field",
        "Choose a field of the labels to learn kinds of car of your own, or other objects of one size.",
        Kind.FIELD,
        parent="labels",
    )
    rounds: int = parameter("Rounds", "How many times to scan and train.", default=1, limits=(1, 20))
    recipe: Literal["default", "paper"] = parameter(
        "Recipe",
        "default scans turned copies of the imagery too, and does not train on doubtful cars. "
        "paper keeps every soft label, and calls a car white by its grey level.",
        default="default",
        advanced=True,
    )
    model: Source | None = parameter(
        "Detector to start from",
        "A .peas file. By default, the detector that comes with PEAS is used.",
        Kind.MODEL,
        advanced=True,
    )
    resolution: float | None = parameter(
        "Detector's cell size",
        "By default it is that of the first detector or, for objects of another size, one that suits them.",
        limits=(0.01, 30),
        unit="m",
        advanced=True,
    )
    object_size: float | None = parameter(
        "Length of other objects",
        "You need this if the labels are points, and what they mark is not a car.",
        limits=(0.2, 500),
        unit="m",
        advanced=True,
    )
    steps: int = parameter(
        "Steps in a round",
        "With more steps the detector learns more, and takes longer.",
        default=1200,
        limits=(20, 1_000_000),
        advanced=True,
    )
    extent: str | None = EXTENT
    crs: str | None = CRS
    bands: str | None = BANDS
    device: DeviceName = DEVICE
    seed: int = SEED
    output: Path = parameter("Detector", "The model, for 'Detect cars'.", suffix=".peas")
    report: Path | None = report_parameter(
        "Each round's count, white share and scores, with crops of each class."
    )
