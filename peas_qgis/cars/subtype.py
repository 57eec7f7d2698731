"""`subtype-cars`: colours for boxes or points from anywhere."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from ..analysis.car_fields import COLOURS, NO_COLOUR
from ..geo.bands import RGB
from ..geo.grid import Grid
from ..geo.imagery import Imagery, open_imagery
from ..geo.passthrough import check_copyable, copy_features, split_copy
from ..geo.region import Region, no_overlap
from ..geo.tiles import run_tiles
from ..geo.vectors import choose_layer, read_batches, read_scanned
from ..nets.device import CPU
from ..progress import log
from ..tools.job import Job, Result
from ..tools.tables import CARS
from .colour import name_colours, subtypes_of
from .detector import Detector, detector_of, load_detector_model
from .output import count_subtypes, style_cars, write_scanned
from .placing import given_boxes, in_window, place_cars

TILE_PX = 1024


def subtype_cars(job: Job) -> Result:
    """The layer is read twice, for the boxes and then to copy it, so that it is never held whole."""
    model = load_detector_model(None)
    imagery = open_imagery(job, model.resolution_m)
    if len(imagery.names) > 1:
        imagery = imagery.select(RGB, "Naming colours")
    region = imagery.region(job, model.resolution_m)
    cars = replace(job.cars, layer=choose_layer(job.cars, CARS))
    check_copyable(cars)
    parts, has_collections = [], False
    for batch in read_batches(cars, split=True):
        parts.append(given_boxes(batch.to(region.grid.crs).geometries, region.grid))
        has_collections |= batch.is_split
    boxes = np.concatenate(parts)
    parts.clear()
    colours = _colours(job, imagery, detector_of(model, "", CPU), region, boxes)

    names = np.array([name or None for name in COLOURS], object)
    subtypes = subtypes_of(names)[colours]
    singles = split_copy(cars, job.scratch / "parts.gpkg") if has_collections else cars
    copy_features(singles, job.output, CARS, {"subtype": subtypes, "colour": names[colours]}, job.provenance)
    if (scanned := read_scanned(cars, batch.crs)) is not None:
        write_scanned(job.output, scanned, batch.crs, job.provenance)
    style_cars(job.output, "car" if boxes[:, 2].any() else "marker")
    return count_subtypes(Counter(subtypes))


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
