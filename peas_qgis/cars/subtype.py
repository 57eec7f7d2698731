"""`subtype-cars`: colours for boxes or points from anywhere."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from ..geo.boxes import centred_on
from ..geo.grid import Grid
from ..geo.region import Region, no_overlap
from ..nets.device import CPU
from ..raster.imagery.bands import RGB
from ..raster.imagery.opening import ImageryInput
from ..raster.imagery.reading import Imagery
from ..runtime.progress import log
from ..runtime.tiles import run_tiles
from ..runtime.workspace import Workspace
from ..tools.cars import CarCounts, SubtypeCars
from ..tools.source import Source
from ..tools.tables import CARS
from ..vector.area import AreaOfInterest
from ..vector.cars import COLOURS, NO_COLOUR, indices_of, subtypes_of
from ..vector.geopackage import write_scanned
from ..vector.passthrough import check_copyable, copy_features, split_copy
from ..vector.reading import choose_layer, read_batches, read_scanned
from .colour import name_colours
from .detector import Detector, detector_of, load_detector_model
from .output import count_subtypes, style_cars
from .placing import given_boxes, place_cars, regrid

TILE_PX = 1024


def subtype_cars(params: SubtypeCars, workspace: Workspace) -> CarCounts:
    """The layer is read twice, for the boxes and then to copy it, so that it is never held whole."""
    model = load_detector_model(None)
    aoi = AreaOfInterest(params.area, params.extent)
    imagery = ImageryInput(params.imagery, params.bands, aoi, workspace.scratch).open(model.resolution_m)
    if len(imagery.names) > 1:
        imagery = imagery.select(RGB, "Naming colours")
    region = imagery.region(aoi, model.resolution_m)
    cars = replace(params.cars, layer=choose_layer(params.cars, CARS))
    check_copyable(cars)
    parts, has_collections = [], False
    for batch in read_batches(cars, split=True):
        parts.append(given_boxes(batch.to(region.grid.crs).geometries, region.grid))
        has_collections |= batch.is_split
    boxes = np.concatenate(parts)
    parts.clear()
    colours = _colours(cars, imagery, detector_of(model, CPU), region, boxes)

    names = np.array([*COLOURS, None], object)
    subtypes = subtypes_of(names)[colours]
    singles = split_copy(cars, workspace.scratch / "parts.gpkg") if has_collections else cars
    fields = {"subtype": subtypes, "colour": names[colours]}
    copy_features(singles, params.output, CARS, fields, workspace.provenance)
    if (scanned := read_scanned(cars, CARS, batch.crs)) is not None:
        write_scanned(params.output, CARS, scanned, batch.crs, workspace.provenance)
    style_cars(params.output, "car" if boxes[:, 2].any() else "marker")
    return count_subtypes(Counter(subtypes))


def _colours(
    cars: Source, imagery: Imagery, detector: Detector, region: Region, boxes: np.ndarray
) -> np.ndarray:
    """The index of each box's colour."""
    centres, colours = region.grid.to_map(boxes[:, :2]), np.full(len(boxes), NO_COLOUR, np.uint8)
    groups = region.group(centres, TILE_PX)
    if not groups and np.isfinite(centres).any():
        raise no_overlap(cars, imagery)
    if len(imagery.names) == 1:
        log.info("The imagery has one band, so the cars get no colour")
        return colours
    colour_tile = partial(_tile_colours, imagery, detector, region.grid, boxes)
    for (_, members), found in run_tiles(colour_tile, groups):
        colours[members] = found
    return colours


def _tile_colours(
    imagery: Imagery, detector: Detector, grid: Grid, boxes: np.ndarray, group: tuple[Grid, np.ndarray]
) -> np.ndarray:
    occupied, members = group
    window = detector.pad(occupied)
    image = imagery.read(window)
    placed = place_cars(regrid(boxes[members], grid, window), window, image, detector)
    return indices_of(np.where(centred_on(image.valid, placed), name_colours(image, placed), ""), COLOURS)
