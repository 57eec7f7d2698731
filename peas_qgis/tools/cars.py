"""The tools that find cars."""

from dataclasses import replace

from .parameters import (
    AREA,
    BANDS,
    CRS,
    DEVICE,
    EXTENT,
    IMAGERY,
    NETWORK_TILED,
    SEED,
    WHERE,
    output,
    recipe,
    report,
)
from .spec import Kind, Parameter, Tool
from .tables import CARS

GROUP = "Cars"
THRESHOLD = 0.4
CARS_OUTPUT = output(
    "Cars",
    ".gpkg",
    "Oriented rectangles with confidence, subtype, colour, length_m, width_m and heading.",
    table=CARS,
)
COUNTS = (("cars", "Cars"), ("white", "White cars"), ("coloured", "Coloured cars"))

DETECT_CARS = Tool(
    "detect-cars",
    "Detect cars",
    GROUP,
    "cars.detect",
    summary="Finds every car, van and pickup in imagery, and names its colour.",
    details="The detector that comes with PEAS needs no download, and works on aerial and satellite "
    "imagery from 0.05 m to 0.5 m. A second layer in the output holds the ground that was scanned.",
    example="Choose an orthophoto and press Run, then count the cars per district with 'Summarise by zone'.",
    tags="vehicles, yolo, parking, object detection, colour, color",
    parameters=(
        IMAGERY,
        Parameter(
            "model",
            Kind.MODEL,
            "Detector",
            "A .peas file from 'Train a detector', or an Ultralytics .pt. "
            "By default, the one that comes with PEAS.",
        ),
        Parameter(
            "threshold",
            Kind.NUMBER,
            "Least confidence",
            "Lower finds more cars, and more that are not cars.",
            default=THRESHOLD,
            limits=(0.05, 0.99),
        ),
        *WHERE,
        Parameter(
            "classes",
            Kind.TEXT,
            "Classes to keep",
            "Names from the detector's classes, with commas between. By default, all.",
            advanced=True,
        ),
        Parameter(
            "resolution",
            Kind.NUMBER,
            "Cell size for a .pt",
            "The ground resolution that an Ultralytics model was trained at. By default, the imagery's.",
            limits=(0.01, 30),
            unit="m",
            advanced=True,
        ),
        BANDS,
        DEVICE,
        *NETWORK_TILED,
        CARS_OUTPUT,
    ),
    figures=(*COUNTS, ("scanned_m2", "Scanned area (m²)")),
)

SUBTYPE_CARS = Tool(
    "subtype-cars",
    "Name the colour of cars",
    GROUP,
    "cars.subtype",
    summary="Adds subtype and colour to cars that were found some other way.",
    details="The colour is read from each car's body. A car outside the imagery gets none.",
    example="Choose the points of a parking survey and the orthophoto that they were marked on.",
    tags="vehicles, white, colour, color",
    parameters=(
        IMAGERY,
        Parameter(
            "cars", Kind.FEATURES, "Cars", "Boxes or points, one for each car.", required=True, table=CARS
        ),
        *WHERE,
        BANDS,
        replace(
            CARS_OUTPUT,
            label="Cars with colours",
            help="The same features and fields, with subtype and colour.",
        ),
    ),
    figures=COUNTS,
)

TRAIN_DETECTOR = Tool(
    "train-detector",
    "Train a detector",
    GROUP,
    "cars.train",
    summary="Adapts the car detector to your imagery, with or without labels.",
    details="Each round scans the imagery, reads each car's subtype from its pixels, and trains on these "
    "soft labels. Your own labels count for more. A quarter of the area that you checked is held out, and "
    "the model that you get never scores worse there than the one it started from. Without an area, false "
    "cars cannot be told, so there is no F1.",
    example="Detect cars, correct a few streets by hand, draw a polygon around those streets, and give "
    "the corrected layer as labels and the polygon as the area.",
    tags="yolo, soft labels, self-training, fine-tune, vehicles",
    parameters=(
        IMAGERY,
        Parameter(
            "labels", Kind.FEATURES, "Labels", "Boxes or points. A field named colour or subtype is believed."
        ),
        replace(
            AREA,
            help="With labels, the ground that you checked: "
            "all that is not labelled there is taken as empty. Without labels, where to learn.",
        ),
        Parameter(
            "class_field",
            Kind.FIELD,
            "Class field",
            "To learn subtypes of your own, or other objects of one size.",
            parent="labels",
        ),
        Parameter(
            "rounds", Kind.INTEGER, "Rounds", "How often to scan and train.", default=1, limits=(1, 20)
        ),
        recipe(
            "default looks at each car from several sides and leaves doubtful ones out. "
            "paper keeps every soft label, and calls a car white by its grey level."
        ),
        Parameter(
            "model",
            Kind.MODEL,
            "Detector to start from",
            "A .peas file. By default, the one that comes with PEAS.",
            advanced=True,
        ),
        Parameter(
            "resolution",
            Kind.NUMBER,
            "Detector's cell size",
            "By default that of the first detector or, for objects of another size, one that suits them.",
            limits=(0.01, 30),
            unit="m",
            advanced=True,
        ),
        Parameter(
            "object_size",
            Kind.NUMBER,
            "Length of other objects",
            "Needed if the labels are points, and what they mark is not a car.",
            limits=(0.2, 500),
            unit="m",
            advanced=True,
        ),
        Parameter(
            "steps",
            Kind.INTEGER,
            "Steps in a round",
            "More learn more, and take longer.",
            default=1200,
            limits=(20, 1_000_000),
            advanced=True,
        ),
        EXTENT,
        CRS,
        BANDS,
        DEVICE,
        SEED,
        output("Detector", ".peas", "The model, for 'Detect cars'."),
        report("Each round's count, white share and scores, with crops of each class."),
    ),
    figures=(("cars", "Cars in the training ground"), ("f1", "F1 in the held-out part of the area")),
)
