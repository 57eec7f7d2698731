"""Detecting and describing the cars in one tile."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..geo.boxes import corners
from ..geo.crs import grid_north
from ..geo.grid import Grid
from ..geo.outlines import trace_mask
from ..raster.imagery.reading import Image, Imagery
from ..vector.cars import subtypes_of
from ..vector.layer import Layer
from .architecture import Meaning
from .colour import name_colours
from .detections import NO_DETECTIONS, Detections
from .detector import Detector


@dataclass(frozen=True)
class TileScan:
    """A tile's cars, and the outline of the ground that it shows."""

    imagery: Imagery
    detector: Detector
    threshold: float
    kept: np.ndarray  # for each of the detector's classes

    def __call__(self, tile: Grid) -> tuple[Layer, shapely.Geometry]:
        window = self.detector.pad(tile)
        image = self.imagery.read(window)
        core = window.slices(tile)
        own_ground = np.zeros(window.shape, bool)
        own_ground[core] = image.valid[core]
        found = self._detect(image).on(own_ground) if own_ground.any() else NO_DETECTIONS
        found = found.take((found.scores >= self.threshold) & self.kept[found.classes])
        return self._describe(found, window, image), trace_mask(image.valid[core], tile)

    def _detect(self, image: Image) -> Detections:
        # Anchors that score below the threshold still help to place the box.
        anchors = self.detector.anchors(image.pixels, self.threshold / 2)
        scores = anchors[:, 5:]
        if self.detector.is_imported:  # Only an anchor's best class counts, and only if it is wanted.
            scores *= (scores == scores.max(axis=1, keepdims=True)) & self.kept
        return Detections.from_anchors(anchors[scores.any(axis=1)])

    def _describe(self, found: Detections, window: Grid, image: Image) -> Layer:
        detector, boxes = self.detector, found.boxes
        names, is_car = np.array(detector.classes, object)[found.classes], detector.is_car[found.classes]
        colours = np.full(len(found), None)
        if image.pixels.shape[2] == 3:
            colours[is_car] = name_colours(image, boxes[is_car])
            if detector.architecture.subtypes == "learnt":
                colours[colours == "white"] = "grey"
                colours[names == "white"] = "white"
        # An imported detector's cars are white or coloured, like ours. Any other class is its own subtype.
        by_colour = is_car & (detector.is_imported or Meaning.of(detector.classes) is not Meaning.OWN)
        north = grid_north(window.crs, *window.outline.centroid.coords[0])
        fields = {
            "confidence": found.scores.astype(float).round(3),
            "subtype": np.where(by_colour, subtypes_of(colours), names),
            "colour": colours,
            "length_m": (boxes[:, 2] * window.cell_m).round(2),
            "width_m": (boxes[:, 3] * window.cell_m).round(2),
            "heading": (np.degrees(boxes[:, 4]) + 90 + north).round(1) % 180,
        }
        if detector.is_imported:
            fields["class"] = names
        return Layer(shapely.polygons(window.to_map(corners(boxes))), window.crs, fields)
