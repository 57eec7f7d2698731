"""The tools that make labels from heights."""

from dataclasses import replace

from .parameters import BANDS, IMAGERY, TILED, WHERE, output
from .spec import Kind, Parameter, Tool

GROUP = "LiDAR"
POINTS = Parameter(
    "points",
    Kind.POINTS,
    "Point cloud",
    "LAS, LAZ or COPC files of one survey, folders or zip archives of them, or a .vpc or .vpz.",
    required=True,
)
RESOLUTION = Parameter(
    "resolution",
    Kind.NUMBER,
    "Cell size",
    "The size of the output's cells on the ground.",
    default=0.5,
    limits=(0.1, 10),
    unit="m",
)
TREE_HEIGHT = Parameter(
    "tree_height",
    Kind.NUMBER,
    "Least tree height",
    "Lower vegetation is labelled as other.",
    default=2.0,
    limits=(0.5, 50),
    unit="m",
)
HEIGHT_UNIT = Parameter(
    "height_unit",
    Kind.CHOICE,
    "Unit of heights",
    "auto takes the unit that each file states, or else the unit of its x and y (metres for degrees). "
    "Labelling is refused if that gives heights that no town has, unless you name the unit here.",
    default="auto",
    choices=("auto", "metre", "foot", "decimetre", "centimetre", "millimetre"),
    advanced=True,
)
HEIGHT_BAND = Parameter(
    "height_band",
    Kind.INTEGER,
    "Band of the surface model",
    "Needed only if the surface model has several bands, and none has a name such as max or dsm.",
    limits=(1, 1000),
    advanced=True,
)
LABELS = output("Labels", ".tif", "Classes: 0 other, 1 tree, 2 building, 255 not covered.", styled=True)

LIDAR_LABELS = Tool(
    "lidar-labels",
    "Labels from LiDAR",
    GROUP,
    "lidar.labels",
    summary="Turns a point cloud into a raster of trees and buildings.",
    details="The survey need not be classified. The labels are a map in their own right, and what "
    "'Train a land cover model' learns from. Ground that the survey did not cover is left empty.",
    example="Choose a folder of LAZ tiles and press Run. If the points are coloured and you have no "
    "imagery of that date, also save the ortho.",
    tags="point cloud, las, laz, canopy, roof, autogeolabel, chm",
    parameters=(
        POINTS,
        Parameter(
            "rules",
            Kind.CHOICE,
            "Rules",
            "auto trusts the survey's building and vegetation classes where the points' shape bears them "
            "out, and judges the rest by geometry. geometry judges by the points' shape and returns alone. "
            "autogeolabel is the style of the PEAS paper's labels, and much noisier.",
            default="auto",
            choices=("auto", "geometry", "autogeolabel"),
        ),
        replace(RESOLUTION, advanced=True),
        TREE_HEIGHT,
        Parameter(
            "building_classes",
            Kind.TEXT,
            "Classes of buildings",
            "The survey's codes for buildings, such as 6,64. Points with these codes are buildings whatever "
            "their shape. Without it, class 6 is used unless it is plainly foliage.",
            advanced=True,
        ),
        Parameter(
            "tree_classes",
            Kind.TEXT,
            "Classes of vegetation",
            "The survey's codes for vegetation, such as 4,5,8. High points with these codes are trees "
            "whatever their shape. Without it, classes 3 to 5 are used unless they are plainly roofs.",
            advanced=True,
        ),
        *WHERE,
        HEIGHT_UNIT,
        *TILED,
        LABELS,
        Parameter(
            "height", Kind.OUTPUT, "Height above ground", "The top of each cell, in metres.", suffix=".tif"
        ),
        Parameter(
            "ortho", Kind.OUTPUT, "Ortho", "An image made from the colours of the points.", suffix=".tif"
        ),
    ),
    figures=(("tree_m2", "Tree area (m²)"), ("building_m2", "Building area (m²)")),
)

LIDAR_STATISTICS = Tool(
    "lidar-statistics",
    "LiDAR statistics",
    GROUP,
    "lidar.statistics",
    summary="Summarises the points within a sliding circle, as 13 named bands.",
    details="The bands are the minimum, maximum, mean and standard deviation of elevation (in metres), "
    "number of returns and intensity, and the point count. Flagged noise and withheld points don't count.",
    example="Run it on a survey, then write rules of your own in the raster calculator.",
    tags="point cloud, las, laz, rasterise, intensity, returns, density",
    parameters=(
        POINTS,
        RESOLUTION,
        Parameter(
            "diameter",
            Kind.NUMBER,
            "Circle diameter",
            "Points this near a cell's centre count for it.",
            default=1.5,
            limits=(0.1, 20),
            unit="m",
        ),
        *WHERE,
        HEIGHT_UNIT,
        *TILED,
        output("Statistics", ".tif", "13 bands of 32-bit floats."),
    ),
    figures=(("points", "Points read"),),
)

HEIGHT_LABELS = Tool(
    "height-labels",
    "Labels from a height raster",
    GROUP,
    "lidar.heights",
    summary="Makes the same labels as from LiDAR, for places that publish only rasters.",
    details="Give a surface model, with its terrain model if there is one, or heights above ground. "
    "Imagery, best with near infrared, tells crowns from roofs far better than heights alone.",
    example="Choose your city's DSM, its DTM and the orthophoto of the same year.",
    tags="dsm, dtm, dem, ndsm, chm, surface, canopy, roof",
    parameters=(
        Parameter(
            "height",
            Kind.RASTER,
            "Surface model",
            "Elevations of the surface, or heights above ground.",
            required=True,
        ),
        Parameter(
            "terrain", Kind.RASTER, "Terrain model", "Without it, the ground is found in the surface model."
        ),
        replace(IMAGERY, required=False),
        TREE_HEIGHT,
        replace(RESOLUTION, advanced=True),
        *WHERE,
        BANDS,
        Parameter(
            "height_kind",
            Kind.CHOICE,
            "What the surface model holds",
            "surface is elevations, in which an exact 0 is the sea or a void. above-ground is heights above "
            "the ground, as in a canopy model. auto judges by the level of the open ground.",
            default="auto",
            choices=("auto", "surface", "above-ground"),
            advanced=True,
        ),
        HEIGHT_BAND,
        HEIGHT_UNIT,
        replace(
            HEIGHT_BAND,
            name="terrain_band",
            label="Band of the terrain model",
            help="Needed only if the terrain model has several bands, and none is named min or dtm.",
        ),
        replace(
            HEIGHT_UNIT,
            name="terrain_unit",
            label="Unit of the terrain model",
            help="auto takes the unit of heights if you named one, or else the unit that each file states.",
        ),
        *TILED,
        LABELS,
    ),
    figures=LIDAR_LABELS.figures,
)
