"""`detect-cars`: a grid scan in which each car belongs to the tile that holds its centre."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely

from ..errors import InputError
from ..geo.crs import grid_north, reproject_outline
from ..geo.grid import Grid
from ..geo.imagery import Image, Imagery, open_imagery, visible
from ..geo.outlines import on_map, trace_mask
from ..geo.region import Region
from ..geo.tiles import run_tiles
from ..geo.vectors import Layer, layer_writer
from ..nets.device import choose_device
from ..progress import log
from ..tools.job import Job, Result
from .boxes import corners
from .colour import name_colours, subtypes_of
from .detector import SUBTYPES, Detector, open_detector
from .output import CARS, count_subtypes, style_cars, write_scanned
from .soft_labels import read_rows

COARSEST = 2.5  # times the detector's cell size; at 0.6 m a car is three pixels wide


def detect_cars(job: Job) -> Result:
    detector = open_detector(job.model, choose_device(job.device))
    wanted_m = detector.resolution_m or job.resolution
    imagery = visible(open_imagery(job, wanted_m), detector.name)
    resolution_m = wanted_m or imagery.grid.cell_m
    refuse_coarse(imagery, resolution_m)
    region = imagery.region(job, resolution_m)
    scan = Scan(imagery, detector, job.threshold, _kept_classes(detector, job.classes))
    if len(imagery.names) == 1:
        log.info("The imagery has one band, so the cars get no colour")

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
        raise InputError(
            f"{imagery} is blank in all the wanted ground. Check its nodata value, and the area."
        )
    write_scanned(job.output, reproject_outline(scanned, region.grid.crs, crs), crs, tags)
    style_cars(job.output, classes=None if detector.is_car.all() else detector.classes)
    return {**count_subtypes(subtypes), "scanned_m2": scanned.area * region.grid.unit_m**2}


def refuse_coarse(imagery: Imagery, resolution_m: float) -> None:
    if imagery.grid.cell_m > COARSEST * resolution_m:
        raise InputError(
            f"{imagery} has cells of {imagery.grid.cell_m:.2g} m, too coarse for this detector to see "
            f"anything. Use imagery of {2 * resolution_m:.2g} m or finer."
        )


def _kept_classes(detector: Detector, wanted: str | None) -> np.ndarray:
    names = [name.casefold() for name in detector.classes]
    words = [word.strip().casefold() for word in wanted.split(",")] if wanted else names
    if unknown := set(words) - set(names):
        raise InputError(
            f"{detector.name} has no class '{unknown.pop()}'. Set `classes` to some of: "
            f"{', '.join(detector.classes)}."
        )
    return np.isin(names, words)


@dataclass(frozen=True)
class Scan:
    """A tile's cars, and the outline of the ground that it shows."""

    imagery: Imagery
    detector: Detector
    threshold: float
    kept: np.ndarray  # for each of the detector's classes

    def __call__(self, tile: Grid) -> tuple[Layer, shapely.Geometry]:
        window = tile.padded(self.detector.margin_px, self.detector.stride_px)
        image = self.imagery.read(window)
        core = image.valid[window.slices(tile)]
        least = self.threshold / 2  # weaker anchors still vote on the box
        rows = self.detector.rows(image.pixels, least) if core.any() else np.zeros((0, 5 + len(self.kept)))
        if self.detector.foreign:  # its classes are different things, and their scores do not add
            rows[:, 5:] *= (rows[:, 5:] == rows[:, 5:].max(axis=1, keepdims=True)) & self.kept
        boxes, scores, classes = read_rows(rows[rows[:, 5:].any(axis=1)])
        mine = np.zeros(window.shape, bool)
        mine[window.slices(tile)] = core
        columns, lines = boxes[:, :2].clip(0, [window.width - 1, window.height - 1]).astype(int).T
        keep = mine[lines, columns] & (scores >= self.threshold) & self.kept[classes]
        return self._describe(window, image, boxes[keep], scores[keep], classes[keep]), trace_mask(core, tile)

    def _describe(
        self, window: Grid, image: Image, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray
    ) -> Layer:
        names = np.array(self.detector.classes, object)[classes]
        colours, is_car = np.full(len(boxes), None), self.detector.is_car[classes]
        if image.pixels.shape[2] == 3:
            colours[is_car] = name_colours(image, boxes[is_car])
        if self.detector.learnt_subtypes and image.pixels.shape[2] == 3:
            colours = np.where(names == "white", "white", np.where(colours == "white", "grey", colours))
        own_subtypes = self.detector.classes not in (["car"], SUBTYPES)
        fields = {
            "confidence": scores.astype(float).round(3),
            "subtype": np.where(
                own_subtypes & ~(is_car & self.detector.foreign), names, subtypes_of(colours)
            ),
            "colour": colours,
            "length_m": (boxes[:, 2] * window.cell_m).round(2),
            "width_m": (boxes[:, 3] * window.cell_m).round(2),
            "heading": (
                np.degrees(boxes[:, 4]) + 90 + grid_north(window.crs, *window.outline.centroid.coords[0])
            ).round(1)
            % 180,
        }
        if self.detector.foreign:
            fields["class"] = names
        return Layer(shapely.polygons(window.to_map(corners(boxes))), window.crs, fields)
