"""The tools that turn maps into answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

from .parameter import Kind, parameter
from .shared import AREA, CLASS_NAMES, CRS, EXTENT, SEED, TILE_SIZE, report_parameter
from .source import Source
from .tables import CARS, ERRORS, SAMPLE, TREES, ZONES
from .tool import About

GROUP = "Analysis"
MOST_SHIFT_M = 50
MAP = parameter("Map", "A raster of labels, land cover or change.", Kind.RASTER)


@dataclass(frozen=True)
class SummariseZones:
    about = About(
        "Summarise by zone",
        GROUP,
        "analysis.zones.summarise",
        summary="Adds the land cover, the trees and the cars by colour to each polygon or street.",
        details="Give a map, trees, cars or any of them together. A cell on a zone's edge counts by the part "
        "that is inside, a tree by its top and a car by its centre. Shares are of the mapped ground. A map "
        "with buildings and paving also gives the sealed share, and a change map gives each class's net "
        "change. A zone that was not mapped or scanned gets NULL.",
        example="Summarise last year's map by district with the prefix y26_, then summarise this year's on "
        "that output with y27_.",
        arguments='zones="districts.gpkg", map="land_cover.tif", output="summary.gpkg"',
        tags="zonal statistics, districts, canopy cover, occupancy, summarize, impervious, streets",
    )

    class Result(TypedDict):
        zones: Annotated[int, "Zones"]

    zones: Source = parameter(
        "Zones",
        "Districts, parcels, car parks or any other polygons, or streets as lines.",
        Kind.ZONES,
        table=ZONES,
    )
    map: Source | None = MAP
    cars: Source | None = parameter(
        "Cars",
        "The output of 'Detect cars', any boxes or points, or a table of x and y.",
        Kind.FEATURES,
        table=CARS,
    )
    trees: Source | None = parameter(
        "Trees",
        "The output of 'Find trees', or any crowns or points. Their heights are read from a field height_m.",
        Kind.FEATURES,
        table=TREES,
    )
    capacity_field: str | None = parameter(
        "Capacity field",
        "If you choose the field with each zone's parking spaces, occupancy_pct is added.",
        Kind.FIELD,
        parent="zones",
    )
    prefix: str | None = parameter(
        "Prefix", "This is put before each new field's name, so that two dates can share a table."
    )
    distance: float = parameter(
        "Distance from a line",
        "If the zones are lines, each car or tree counts for the nearest line within this distance, and a "
        "line's land cover is that within this distance.",
        default=10.0,
        limits=(0.1, 1000),
        unit="m",
        advanced=True,
    )
    scanned: Source | None = parameter(
        "Scanned ground",
        "The ground in which cars were looked for. By default it is the layer of that name in the cars' "
        "file.",
        Kind.POLYGONS,
        advanced=True,
    )
    class_names: str | None = CLASS_NAMES
    crs: str | None = CRS
    output: Path = parameter(
        "Zone summary",
        "The zones with their own fields and the new ones. It may go into the GeoPackage that holds the "
        "zones.",
        suffix=".gpkg",
        table=ZONES,
    )


@dataclass(frozen=True)
class ReportZones:
    about = About(
        "Report by zone",
        GROUP,
        "analysis.zones.report",
        summary="Presents a zone summary as one page that you can print or send.",
        details="The page has the findings in plain sentences, a map, a ranked table, a chart, and how the "
        "figures were made. It covers whatever the summary holds, and needs no other file.",
        example="Run 'Summarise by zone' on your districts, and give its output here with the map.",
        arguments='zones="summary.gpkg", name_field="name", report="report.html"',
        tags="html, pdf, print, ranking, chart, council",
    )

    class Result(TypedDict):
        zones: Annotated[int, "Zones"]

    zones: Source = parameter("Zone summary", "The output of 'Summarise by zone'.", Kind.ZONES, table=ZONES)
    name_field: str | None = parameter(
        "Name field",
        "The field with each zone's name. By default it is the one called name, or else the text field that "
        "best tells the zones apart.",
        Kind.FIELD,
        parent="zones",
    )
    map: Source | None = parameter(
        "Map", "A raster of land cover or change, to show beside the map of the zones.", Kind.RASTER
    )
    title: str | None = parameter("Title", "The page's heading. By default it names the main figure.")
    class_names: str | None = CLASS_NAMES
    crs: str | None = CRS
    report: Path = report_parameter("An HTML page. To make a PDF, print it from a browser.")


@dataclass(frozen=True)
class MapChange:
    about = About(
        "Map change",
        GROUP,
        "analysis.change",
        summary="Shows what each class gained and lost between two maps.",
        details="Only ground that is mapped in both counts. A small shift between the maps is measured and "
        "removed. Slivers of change are set aside, gains and losses alike, and their area is reported.",
        example="Map two years with the same model, compare the maps here, and check the result with "
        "'Assess a map' before you quote it.",
        arguments='before="2021.tif", after="2024.tif", output="change.tif"',
        tags="gain, loss, difference, canopy change",
    )

    class Result(TypedDict):
        changed_m2: Annotated[float, "Changed area (m²)"]
        gain_m2: Annotated[dict[str, float], "What each class gained (m²)"]
        loss_m2: Annotated[dict[str, float], "What each class lost (m²)"]
        sliver_m2: Annotated[float, "Slivers set aside (m²)"]
        sliver_width_m: Annotated[float, "Least width of change that was used (m)"]
        sliver_gain_m2: Annotated[dict[str, float], "Each class's gains among the slivers (m²)"]
        sliver_loss_m2: Annotated[dict[str, float], "Each class's losses among the slivers (m²)"]
        shift_m: Annotated[float, "Shift removed (m)"]
        shift_east_m: Annotated[float, "Its part towards the east (m)"]
        shift_north_m: Annotated[float, "Its part towards the north (m)"]
        same_method: Annotated[bool, "Whether the maps came from one tool, model and set of rules"]

    before: Source = parameter("Earlier map", "A raster of labels or land cover.", Kind.RASTER)
    after: Source = parameter(
        "Later map", "Its classes are paired with the earlier map's by name.", Kind.RASTER
    )
    sliver_width: float = parameter(
        "Least width of change",
        "Narrower change is taken for disagreement about an edge. If the maps' cell sizes differ, the width "
        "is at least two of the coarser cells, unless you set it to 0.",
        default=2.0,
        limits=(0, 50),
        unit="m",
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    largest_shift: float = parameter(
        "Largest shift",
        "A shift of up to this is removed, and a larger one is refused. 0 leaves the maps where they are.",
        default=5.0,
        limits=(0, MOST_SHIFT_M),
        unit="m",
        advanced=True,
    )
    class_names: str | None = CLASS_NAMES
    tile_size: int = TILE_SIZE
    output: Path = parameter(
        "Change",
        "A raster with a class for each pair, such as 'tree to other' and 'tree unchanged'.",
        suffix=".tif",
        styled=True,
    )


@dataclass(frozen=True)
class AssessMap:
    about = About(
        "Assess a map",
        GROUP,
        "analysis.assess_map",
        summary="Measures a map's accuracy, and each class's area with a confidence interval.",
        details="If you have no reference, it draws a sample of points for you to label without seeing the "
        "map's answer. Run it again with those points as the reference. Points that you left blank don't "
        "count. The report then gives each class's area, and its net change, with a 95% interval.",
        example="Save a sample of a change map, fill in its class field from the two years' imagery, and run "
        "again with it as the reference.",
        arguments='map="change.tif", reference="sample.gpkg", report="assessment.html"',
        tags="accuracy, confusion matrix, iou, validation, olofsson, stratified sample",
    )

    class Result(TypedDict, total=False):
        miou: Annotated[float, "Mean IoU"]
        miou_classes: Annotated[list[str], "The classes that this mean is over"]
        accuracy: Annotated[float, "Overall accuracy"]
        iou: Annotated[dict[str, float], "Each class's IoU"]
        users_accuracy: Annotated[dict[str, float], "Each class's user's accuracy"]
        producers_accuracy: Annotated[dict[str, float], "Each class's producer's accuracy"]
        assessed_m2: Annotated[float, "Area that the points stand for (m²)"]
        area_m2: Annotated[dict[str, list[float]], "From points, each class's [estimate, low, high] area"]
        net_change_m2: Annotated[dict[str, list[float]], "The same for its net change, on a change map"]
        sample_points: Annotated[int, "Points in the new sample"]

    map: Source = MAP
    reference: Source | None = parameter(
        "Reference",
        "The true classes: a raster, polygons, or points sampled at random within each of the map's "
        "classes. Polygons of just one class, such as building footprints, are taken to be complete "
        "in the area or, with no area, on the ground that they span.",
        Kind.LAYER,
    )
    class_field: str | None = parameter(
        "Class field",
        "If the reference is polygons or points, type the name of its field of class names or codes. "
        "By default, the field named class is used.",
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    sample_size: int = parameter(
        "Points in the sample",
        "More points give narrower intervals.",
        default=400,
        limits=(10, 100_000),
        advanced=True,
    )
    class_names: str | None = CLASS_NAMES
    seed: int = SEED
    sampled_map: Source | None = parameter(
        "Map that the sample was drawn on",
        "You need this only to assess one map with the points that you labelled for another.",
        Kind.RASTER,
        advanced=True,
    )
    report: Path | None = report_parameter(
        "Net change and areas with their intervals, each class's accuracy, and the confusion matrix."
    )
    sample: Path | None = parameter(
        "Sample",
        "Points to label, in random order. Save them to a file of your own, so that your answers are kept.",
        suffix=".gpkg",
        table=SAMPLE,
        unless="reference",
    )


@dataclass(frozen=True)
class AssessDetections:
    about = About(
        "Assess detections",
        GROUP,
        "analysis.assess_detections",
        summary="Compares detected cars with a reference: precision, recall, count and colours.",
        details="Each detection can match one reference car whose centre is near its own. Only ground that "
        "was scanned counts. If the reference covers less than that, give its area.",
        example="Mark every car in a few streets, and give a polygon around those streets as the area.",
        arguments='detections="cars.gpkg", reference="marked.gpkg", area="streets.gpkg"',
        tags="accuracy, f1, precision, recall, validation",
    )

    class Result(TypedDict, total=False):
        f1: Annotated[float, "F1"]
        precision: Annotated[float, "Precision"]
        recall: Annotated[float, "Recall"]
        detections: Annotated[int, "Detections that count"]
        reference: Annotated[int, "Reference cars that count"]
        count_error_pct: Annotated[float, "Count error (%)"]
        white_f1: Annotated[float, "F1 for white, among matched cars"]
        subtype_f1: Annotated[float, "F1, if a hit also needs the right subtype"]
        colour_accuracy: Annotated[float, "Share of matched cars with the right colour"]
        recall_by_colour: Annotated[dict[str, float], "Recall for each reference colour"]

    detections: Source = parameter("Detections", "The output of 'Detect cars'.", Kind.FEATURES, table=CARS)
    reference: Source = parameter(
        "Reference",
        "The true cars, as boxes or points, perhaps with a colour field.",
        Kind.FEATURES,
        table=CARS,
    )
    distance: float = parameter(
        "Matching distance",
        "A detection and a reference car match only if their centres are at most this far apart.",
        default=2.0,
        limits=(0.01, 1000),
        unit="m",
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    report: Path | None = report_parameter("The scores and the colour confusion table.")
    errors: Path | None = parameter(
        "Errors", "A point for each miss and each false alarm.", suffix=".gpkg", table=ERRORS, usual=True
    )
