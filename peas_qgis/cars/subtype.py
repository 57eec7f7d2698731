"""`subtype-cars`: colours for boxes or points from anywhere."""

from collections import Counter
from functools import partial

import numpy as np
import shapely

from ..geo.grid import Grid
from ..geo.imagery import Imagery, open_imagery, visible
from ..geo.region import no_overlap
from ..geo.tiles import run_tiles
from ..geo.vectors import read_layer, read_scanned, write_layer
from ..nets.device import CPU
from ..progress import log
from ..tools.job import Job, Result
from .colour import name_colours, subtypes_of
from .detect import refuse_coarse
from .detector import Detector, detector_of, load_detector_model
from .output import CARS, count_subtypes, style_cars, write_scanned
from .placing import place_cars

TILE_PX = 512


def subtype_cars(job: Job) -> Result:
    model = load_detector_model(None)
    imagery = visible(open_imagery(job, model.resolution_m), "Naming colours")
    refuse_coarse(imagery, model.resolution_m)
    region = imagery.region(job, model.resolution_m)
    cars = read_layer(job.cars, CARS)
    places = cars.to(region.grid.crs).geometries
    located = np.flatnonzero(~shapely.is_empty(places))
    centres = shapely.get_coordinates(shapely.centroid(places[located]))
    inside = region.holds(centres)
    if len(located) and not inside.any():
        raise no_overlap(job.cars, imagery)

    colours = np.full(len(cars), None)
    if len(imagery.names) == 1:
        log.info("The imagery has one band, so the cars get no colour")
    else:
        groups = region.grid.group(centres[inside], TILE_PX)
        work = [
            (tile, located[inside][members], places[located[inside][members]]) for tile, members in groups
        ]
        for (_, which, _), names in run_tiles(
            partial(_tile_colours, imagery, detector_of(model, "", CPU)), work
        ):
            colours[which] = names

    cars = cars.with_fields({"subtype": subtypes_of(colours), "colour": colours})
    write_layer(job.output, CARS, cars, cars.kind, job.provenance)
    if (scanned := read_scanned(job.cars, cars.crs)) is not None:
        write_scanned(job.output, scanned, cars.crs, job.provenance)
    style_cars(job.output, "marker" if "Point" in cars.kind else "car")
    return count_subtypes(Counter(cars.fields["subtype"]))


def _tile_colours(
    imagery: Imagery, detector: Detector, work: tuple[Grid, np.ndarray, np.ndarray]
) -> np.ndarray:
    tile, _, geometries = work
    window = tile.padded(detector.margin_px, detector.stride_px)
    image = imagery.read(window)
    boxes = place_cars(geometries, window, image, detector)
    columns, rows = boxes[:, :2].astype(int).T
    return np.where(image.valid[rows, columns], name_colours(image, boxes), np.array(None))
