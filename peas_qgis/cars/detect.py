"""`detect-cars`: a grid scan in which each car belongs to the tile that holds its centre."""

from collections import Counter

import numpy as np
import shapely

from ..errors import InputError
from ..geo.crs import reproject_outline
from ..geo.geopackage import layer_writer
from ..geo.imagery import open_imagery, visible
from ..geo.outlines import on_map
from ..geo.region import Region, all_blank
from ..geo.tiles import run_tiles
from ..nets.device import device_for
from ..progress import log
from ..tools.job import Job, Result
from ..tools.tables import CARS
from .detector import Detector, open_detector
from .output import count_subtypes, style_cars, write_scanned
from .scan import TileScan


def detect_cars(job: Job) -> Result:
    detector = open_detector(job.model, device_for(job))
    wanted_m = detector.resolution_m or job.resolution
    imagery = visible(open_imagery(job, wanted_m), detector.name)
    resolution_m = wanted_m or imagery.grid.cell_m
    region = imagery.region(job, resolution_m)
    scan = TileScan(imagery, detector, job.threshold, _kept_classes(detector, job.classes))
    if len(imagery.names) == 1:
        log.info("The imagery is not in natural colour, so the cars get no colour")

    # A car just inside the region's edge may lie in a cell whose centre is just outside it.
    reach = region.grid.padded(1) & imagery.grid.at(resolution_m)
    tiles = Region(reach, region.outline.buffer(reach.cell)).tiles(job.tile_size)
    crs = imagery.mosaic.files[0].crs
    tags = {**job.provenance, "PEAS_MODEL": detector.inference.key}
    subtypes: Counter[str | None] = Counter()
    ground = []
    with layer_writer(job.output, CARS, "Polygon", tags) as add:
        for _, (cars, seen) in run_tiles(scan, tiles, job.scheduler, detector.inference.threads):
            cars = cars.take(region.holds(cars.centres()))
            add(cars.to(crs))
            subtypes.update(cars.fields["subtype"])
            ground.append(seen)
    scanned = on_map(shapely.union_all(ground), region.grid) & region.outline
    if not scanned.area:
        raise all_blank(imagery)
    write_scanned(job.output, reproject_outline(scanned, region.grid.crs, crs), crs, tags)
    style_cars(job.output, classes=None if detector.is_car.all() else detector.classes)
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
