"""The tools that turn maps into answers."""

from .parameters import CLASS_NAMES, CRS, SEED, TILE_SIZE, WHERE, output, report
from .spec import Kind, Parameter, Tool
from .tables import CARS, ERRORS, SAMPLE, ZONES

GROUP = "Analysis"
MOST_SHIFT_M = 50

SUMMARISE_ZONES = Tool(
    "summarise-zones",
    "Summarise by zone",
    GROUP,
    "analysis.zones",
    summary="Adds the area and share of each class, and the cars by colour, to each polygon.",
    details="Cells on a zone's edge count by the part that is inside, and cars by their centre. Shares "
    "are of the mapped ground. A zone that was not mapped or scanned gets NULL, never zero.",
    example="Summarise last year's map by district with the prefix y26_, then summarise this year's on "
    "that output with y27_.",
    tags="zonal statistics, districts, canopy cover, occupancy, summarize",
    parameters=(
        Parameter(
            "zones",
            Kind.POLYGONS,
            "Zones",
            "Districts, parcels, car parks or any other polygons.",
            required=True,
            table=ZONES,
        ),
        Parameter("map", Kind.RASTER, "Map", "Labels, land cover or change."),
        Parameter(
            "cars",
            Kind.FEATURES,
            "Cars",
            "The output of 'Detect cars', any boxes or points, or a table of x and y.",
            table=CARS,
        ),
        Parameter(
            "capacity_field",
            Kind.FIELD,
            "Capacity field",
            "Each zone's parking spaces, for occupancy_pct.",
            parent="zones",
        ),
        Parameter(
            "prefix",
            Kind.TEXT,
            "Prefix",
            "Put before each new field's name, so that two dates can share a table.",
        ),
        Parameter(
            "scanned",
            Kind.POLYGONS,
            "Scanned ground",
            "Where cars were looked for. By default, the layer of that name in the cars' file.",
            advanced=True,
        ),
        CLASS_NAMES,
        CRS,
        output(
            "Zone summary",
            ".gpkg",
            "The zones with their own fields and the new ones. "
            "It may go into the GeoPackage that holds the zones.",
            table=ZONES,
        ),
    ),
    figures=(("zones", "Zones"),),
)

MAP_CHANGE = Tool(
    "map-change",
    "Map change",
    GROUP,
    "analysis.change",
    summary="Shows what each class gained and lost between two maps.",
    details="Only ground that is mapped in both counts. A small shift between the maps is measured and "
    "removed. Slivers of change are set aside, gains and losses alike, and their area is reported.",
    example="Map two years with the same model, compare the maps here, and check the result with "
    "'Assess a map' before you quote it.",
    tags="gain, loss, difference, canopy change",
    parameters=(
        Parameter("before", Kind.RASTER, "Earlier map", "Labels or land cover.", required=True),
        Parameter(
            "after",
            Kind.RASTER,
            "Later map",
            "Its classes pair with the earlier map's by name.",
            required=True,
        ),
        Parameter(
            "sliver_width",
            Kind.NUMBER,
            "Least width of change",
            "Narrower change is taken for disagreement about an edge. If the maps' cell sizes differ, it is "
            "at least two of the coarser cells, unless it is 0.",
            default=2.0,
            limits=(0, 50),
            unit="m",
        ),
        *WHERE,
        Parameter(
            "largest_shift",
            Kind.NUMBER,
            "Largest shift",
            "A shift of up to this is removed, and a larger one is refused. "
            "0 leaves the maps where they are.",
            default=5.0,
            limits=(0, MOST_SHIFT_M),
            unit="m",
            advanced=True,
        ),
        CLASS_NAMES,
        TILE_SIZE,
        output(
            "Change",
            ".tif",
            "A class for each pair, such as 'tree to other' and 'tree unchanged'.",
            styled=True,
        ),
    ),
    figures=(
        ("changed_m2", "Changed area (m²)"),
        ("sliver_m2", "Slivers set aside (m²)"),
        ("shift_m", "Shift removed (m)"),
    ),
)

ASSESS_MAP = Tool(
    "assess-map",
    "Assess a map",
    GROUP,
    "analysis.assess_map",
    summary="Measures a map's accuracy, and each class's area with a confidence interval.",
    details="With no reference, it draws a sample of points for you to label without seeing the map's "
    "answer. Give those points back as the reference. Points that you left blank don't count. The result's "
    "area_m2 and, for a change map, net_change_m2 then give each class's estimate with the low and high "
    "ends of its 95% interval.",
    example="Save a sample of a change map, fill in its class field from the two years' imagery, and run "
    "again with it as the reference.",
    tags="accuracy, confusion matrix, iou, validation, olofsson, stratified sample",
    parameters=(
        Parameter("map", Kind.RASTER, "Map", "Labels, land cover or change.", required=True),
        Parameter(
            "reference",
            Kind.LAYER,
            "Reference",
            "The true classes: a raster, polygons, or points sampled at random within each of the map's "
            "classes. Polygons of just one class, such as building footprints, are taken to be complete "
            "in the area or, with no area, on the ground that they span.",
        ),
        Parameter(
            "class_field",
            Kind.TEXT,
            "Class field",
            "If the reference is polygons or points, the name of its field of class names or codes. "
            "By default, the one named class.",
        ),
        *WHERE,
        Parameter(
            "sample_size",
            Kind.INTEGER,
            "Points in the sample",
            "More give narrower intervals.",
            default=400,
            limits=(10, 100_000),
            advanced=True,
        ),
        CLASS_NAMES,
        SEED,
        Parameter(
            "sampled_map",
            Kind.RASTER,
            "Map that the sample was drawn on",
            "Needed only to assess one map with the points that you labelled for another.",
            advanced=True,
        ),
        report("Net change and areas with their intervals, each class's accuracy, and the confusion matrix."),
        Parameter(
            "sample",
            Kind.OUTPUT,
            "Sample",
            "Points to label, in random order. "
            "Save them to a file of your own, so that your answers are kept.",
            suffix=".gpkg",
            table=SAMPLE,
            unless="reference",
        ),
    ),
    figures=(("miou", "Mean IoU"), ("accuracy", "Overall accuracy")),
)

ASSESS_DETECTIONS = Tool(
    "assess-detections",
    "Assess detections",
    GROUP,
    "analysis.assess_detections",
    summary="Compares detected cars with a reference: precision, recall, count and colours.",
    details="Each detection can match one reference car whose centre is near its own. Only ground that "
    "was scanned counts; if the reference covers less, give its area.",
    example="Mark every car in a few streets, and give a polygon around those streets as the area.",
    tags="accuracy, f1, precision, recall, validation",
    parameters=(
        Parameter(
            "detections",
            Kind.FEATURES,
            "Detections",
            "The output of 'Detect cars'.",
            required=True,
            table=CARS,
        ),
        Parameter(
            "reference",
            Kind.FEATURES,
            "Reference",
            "The true cars, as boxes or points, perhaps with a colour field.",
            required=True,
            table=CARS,
        ),
        Parameter(
            "distance",
            Kind.NUMBER,
            "Matching distance",
            "The most that two centres may lie apart.",
            default=2.0,
            limits=(0.01, 1000),
            unit="m",
        ),
        *WHERE,
        report("The scores and the colour confusion table."),
        Parameter(
            "errors",
            Kind.OUTPUT,
            "Errors",
            "A point for each miss and each false alarm.",
            suffix=".gpkg",
            table=ERRORS,
            usual=True,
        ),
    ),
    figures=(
        ("f1", "F1"),
        ("precision", "Precision"),
        ("recall", "Recall"),
        ("count_error_pct", "Count error (%)"),
    ),
)
