"""The tools that learn and map land cover."""

from dataclasses import replace

from .parameters import (
    BANDS,
    CLASS_NAMES,
    DEVICE,
    IMAGERY,
    NETWORK_TILED,
    SEED,
    WHERE,
    output,
    recipe,
    report,
)
from .spec import Kind, Parameter, Tool
from .tables import LAND_COVER

GROUP = "Land cover"

TRAIN_LAND_COVER = Tool(
    "train-land-cover",
    "Train a land cover model",
    GROUP,
    "landcover.train",
    summary="Teaches a network to map land cover from imagery, using labels that may be noisy.",
    details="It stops by itself, by the PEAS method, when it has learnt the labels' pattern and before "
    "it learns their mistakes. That takes a few minutes, however large the area. The model then maps "
    "imagery of any year.",
    example="Choose the orthophoto nearest in date to your LiDAR, and the labels made from that LiDAR.",
    tags="u-net, segmentation, deep learning, peas, noisy labels, canopy",
    parameters=(
        replace(
            IMAGERY,
            help=f"{IMAGERY.help} Images of the same ground count as different dates, and are all learnt.",
        ),
        Parameter(
            "labels",
            Kind.LAYER,
            "Labels",
            "A raster of class codes, or polygons with a class field.",
            required=True,
        ),
        Parameter(
            "class_field",
            Kind.TEXT,
            "Class field",
            "If the labels are polygons, the name of the field with each one's class. "
            "By default, the one named class.",
        ),
        *WHERE,
        CLASS_NAMES,
        Parameter(
            "between",
            Kind.CHOICE,
            "Ground between polygons",
            "unlabelled ground never counts. Choose other if the polygons are complete, as a cadastre's "
            "buildings are. auto means other if they have just one class, and otherwise unlabelled.",
            default="auto",
            choices=("auto", "unlabelled", "other"),
            advanced=True,
        ),
        recipe(
            "default is the fastest and most accurate. "
            "paper is the method exactly as published, and needs a GPU or hours."
        ),
        Parameter(
            "model", Kind.MODEL, "Model to start from", "An earlier model to fine-tune.", advanced=True
        ),
        Parameter(
            "encoder",
            Kind.TEXT,
            "Pretrained encoder",
            "hub downloads timm/resnet18.a1_in1k (47 MB) from Hugging Face once. Or give a folder that "
            "holds its model.safetensors, or none to train without it.",
            default="hub",
            advanced=True,
        ),
        Parameter(
            "resolution",
            Kind.NUMBER,
            "Model's cell size",
            "By default the imagery's, but no finer than 0.5 m.",
            limits=(0.05, 100),
            unit="m",
            advanced=True,
        ),
        Parameter(
            "slowdown",
            Kind.NUMBER,
            "Slowdown (r)",
            "Early learning ends when the fitted curve has lost this share of its first slope.",
            default=0.97,
            limits=(0.5, 0.9999),
            advanced=True,
        ),
        Parameter(
            "buffer",
            Kind.INTEGER,
            "Buffer radius (b)",
            "Peaks are chosen within this many epochs of the endpoint.",
            default=10,
            limits=(0, 50),
            advanced=True,
        ),
        Parameter(
            "peaks",
            Kind.INTEGER,
            "Peaks (m)",
            "How many epochs are fused.",
            default=5,
            limits=(1, 101),
            advanced=True,
        ),
        Parameter(
            "width",
            Kind.INTEGER,
            "Width of the paper's network",
            "Channels in its first level.",
            default=64,
            limits=(4, 128),
            advanced=True,
        ),
        Parameter(
            "batch_size",
            Kind.INTEGER,
            "Batch size",
            "Patches in a step. By default the recipe's own.",
            limits=(2, 1024),
            advanced=True,
        ),
        Parameter(
            "steps",
            Kind.INTEGER,
            "Steps in an epoch",
            "By default the recipe's own.",
            limits=(1, 100_000),
            advanced=True,
        ),
        Parameter(
            "epochs",
            Kind.INTEGER,
            "Train on until epoch",
            "For research: go on past the stop, to see the noise being memorised. The model is the same.",
            limits=(1, 1000),
            advanced=True,
        ),
        Parameter(
            "reference",
            Kind.LAYER,
            "Reference",
            "For research: true classes, on which each epoch is scored for the report. "
            "It is never learnt from.",
            advanced=True,
        ),
        Parameter(
            "reference_area",
            Kind.POLYGONS,
            "Area of the reference",
            "Where to score. By default, all the imagery outside the area or, with no area, the "
            "validation blocks.",
            advanced=True,
        ),
        BANDS,
        DEVICE,
        SEED,
        output("Land cover model", ".peas", "The model, for 'Map land cover'."),
        report("How training went, with its curves and sample patches."),
    ),
    figures=(
        ("validation_miou", "Agreement with held-out labels (mIoU)"),
        ("endpoint", "Last epoch of early learning"),
    ),
)

MAP_LAND_COVER = Tool(
    "map-land-cover",
    "Map land cover",
    GROUP,
    "landcover.mapping",
    summary="Maps imagery of any date and size with a trained model.",
    details="The imagery is resampled to the model's cell size, and must have the model's bands.",
    example="Map this year's orthophoto with the model that you trained on the LiDAR year's.",
    tags="predict, classify, segmentation, canopy, buildings",
    parameters=(
        IMAGERY,
        Parameter(
            "model", Kind.MODEL, "Model", "A .peas file from 'Train a land cover model'.", required=True
        ),
        *WHERE,
        BANDS,
        DEVICE,
        *NETWORK_TILED,
        output(
            "Land cover",
            ".tif",
            "The classes of the model's labels; 255 where there is no imagery.",
            styled=True,
        ),
        Parameter(
            "confidence",
            Kind.OUTPUT,
            "Confidence",
            "The chosen class's probability, in per cent.",
            suffix=".tif",
        ),
        Parameter(
            "polygons",
            Kind.OUTPUT,
            "Land cover polygons",
            "Each patch of every class but other, without specks and stair steps.",
            suffix=".gpkg",
            table=LAND_COVER,
        ),
    ),
    figures=(("mapped_m2", "Mapped area (m²)"),),
)
