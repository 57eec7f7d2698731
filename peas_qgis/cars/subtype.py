"""`subtype-cars`: colours for boxes or points from anywhere."""

from collections import Counter
from functools import partial

import numpy as np

from ..analysis.car_fields import COLOURS, NO_COLOUR
from ..geo.geopackage import common_kind, layer_writer
from ..geo.grid import Grid
from ..geo.imagery import Imagery, open_imagery, visible
from ..geo.region import Region, no_overlap
from ..geo.tiles import run_tiles
from ..geo.vectors import read_batches, read_scanned
from ..nets.device import CPU
from ..progress import log
from ..tools.job import Job, Result
from .colour import name_colours, subtypes_of
from .detect import refuse_coarse
from .detector import Detector, detector_of, load_detector_model
from .output import CARS, count_subtypes, style_cars, write_scanned
from .placing import given_boxes, in_window, place_cars

TILE_PX = 1024


def subtype_cars(job: Job) -> Result:
    """The layer is read twice, for the boxes and then to copy it, so that it is never held whole."""
    model = load_detector_model(None)
    imagery = visible(open_imagery(job, model.resolution_m), "Naming colours")
    refuse_coarse(imagery, model.resolution_m)
    region = imagery.region(job, model.resolution_m)
    parts, kinds = [], set()
    for cars in read_batches(job.cars, CARS):
        parts.append(given_boxes(cars.to(region.grid.crs).geometries, region.grid))
        kinds |= cars.kinds
    boxes = np.concatenate(parts)
    parts.clear()
    colours = _colours(job, imagery, detector_of(model, "", CPU), region, boxes)

    names, kind, done = np.array([name or None for name in COLOURS], object), common_kind(kinds), 0
    subtypes: Counter[str | None] = Counter()
    with layer_writer(job.output, CARS, kind, job.provenance) as add:
        for cars in read_batches(job.cars, CARS):
            named = names[colours[done : (done := done + len(cars))]]
            add(cars := cars.with_fields({"subtype": subtypes_of(named), "colour": named}))
            subtypes.update(cars.fields["subtype"])
    if (scanned := read_scanned(job.cars, cars.crs)) is not None:
        write_scanned(job.output, scanned, cars.crs, job.provenance)
    style_cars(job.output, "marker" if "Point" in kind else "car")
    return count_subtypes(subtypes)


def _colours(job: Job, imagery: Imagery, detector: Detector, region: Region, boxes: np.ndarray) -> np.ndarray:
    centres, colours = region.grid.to_map(boxes[:, :2]), np.full(len(boxes), NO_COLOUR, np.uint8)
    groups = region.group(centres, TILE_PX)
    if not groups and np.isfinite(centres).any():
        raise no_overlap(job.cars, imagery)
    if len(imagery.names) == 1:
        log.info("The imagery has one band, so the cars get no colour")
        return colours
    for (_, members), found in run_tiles(
        partial(_tile_colours, imagery, detector, region.grid, boxes), groups
    ):
        colours[members] = found
    return colours


def _tile_colours(
    imagery: Imagery, detector: Detector, grid: Grid, boxes: np.ndarray, group: tuple[Grid, np.ndarray]
) -> list[int]:
    occupied, members = group
    window = occupied.padded(detector.margin_px, detector.stride_px)
    image = imagery.read(window)
    placed = place_cars(in_window(boxes[members], grid, window), window, image, detector)
    columns, rows = placed[:, :2].astype(int).T
    return [*map(COLOURS.index, np.where(image.valid[rows, columns], name_colours(image, placed), ""))]
