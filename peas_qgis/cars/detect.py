"""`detect-cars`: a grid scan in which each car belongs to the tile that holds its centre."""

from collections import Counter

import numpy as np
import shapely

from ..errors import InputError
from ..geo.crs import reproject_outline
from ..geo.outlines import on_map
from ..geo.region import Region, all_blank
from ..nets.device import inference_device
from ..raster.imagery.opening import ImageryInput
from ..raster.imagery.reading import visible
from ..runtime.progress import log
from ..runtime.tiles import run_tiles
from ..runtime.workspace import Workspace
from ..tools.cars import DetectCars
from ..tools.tables import CARS
from ..vector.area import AreaOfInterest
from ..vector.geopackage import layer_writer, write_scanned
from .detector import Detector, open_detector
from .output import count_subtypes, style_cars
from .scan import TileScan


def detect_cars(params: DetectCars, workspace: Workspace) -> DetectCars.Result:
    aoi = AreaOfInterest(params.area, params.extent)
    detector = open_detector(params.model, inference_device(params.device, workspace.scheduler))
    wanted_m = detector.resolution_m or params.resolution
    imagery = ImageryInput(params.imagery, params.bands, aoi, workspace.scratch).open(wanted_m)
    imagery = visible(imagery, detector.name)
    resolution_m = wanted_m or imagery.grid.cell_m
    region = imagery.region(aoi, resolution_m)
    scan = TileScan(imagery, detector, params.threshold, _kept_classes(detector, params.classes))
    if len(imagery.names) == 1:
        log.info("The imagery is not in natural colour, so the cars get no colour")

    # A car just inside the region's edge may lie in a cell whose centre is just outside it.
    reach = region.grid.padded(1) & imagery.grid.at(resolution_m)
    tiles = Region(reach, region.outline.buffer(reach.cell)).tiles(params.tile_size)
    crs = imagery.mosaic.files[0].crs
    tags = {**workspace.provenance, "PEAS_MODEL": detector.inference.key}
    subtypes: Counter[str | None] = Counter()
    ground = []
    with layer_writer(params.output, CARS, "Polygon", tags) as add:
        for _, (cars, seen) in run_tiles(scan, tiles, workspace.scheduler, detector.inference.threads):
            cars = cars.take(region.holds(cars.centres()))
            add(cars.to(crs))
            subtypes.update(cars.fields["subtype"])
            ground.append(seen)
    scanned = on_map(shapely.union_all(ground), region.grid) & region.outline
    if not scanned.area:
        raise all_blank(imagery)
    write_scanned(params.output, CARS, reproject_outline(scanned, region.grid.crs, crs), crs, tags)
    style_cars(params.output, classes=None if detector.is_car.all() else detector.classes)
    return {**count_subtypes(subtypes), "scanned_m2": scanned.area * region.grid.unit_m**2}


def _kept_classes(detector: Detector, wanted: str | None) -> np.ndarray:
    names = [name.casefold() for name in detector.classes]
    words = [word.strip().casefold() for word in wanted.split(",")] if wanted else names
    if unknown := set(words) - set(names):
        raise InputError(
            f"{detector.name} has no class '{unknown.pop()}'. Set `classes` to some of: "
            f"{', '.join(detector.classes)}."
        )
    return np.isin(names, words)
