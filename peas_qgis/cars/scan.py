"""The scan of one tile."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..geo.crs import grid_north
from ..geo.grid import Grid
from ..geo.imagery import Image, Imagery
from ..geo.outlines import trace_mask
from ..geo.vectors import Layer
from .boxes import corners
from .colour import name_colours, subtypes_of
from .detector import SUBTYPES, Detector
from .soft_labels import read_rows


@dataclass(frozen=True)
class TileScan:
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
        # A foreign model's cars are white or coloured, like ours. Any other class is its own subtype.
        by_colour = is_car & (self.detector.foreign or self.detector.classes in (["car"], SUBTYPES))
        north = grid_north(window.crs, *window.outline.centroid.coords[0])
        fields = {
            "confidence": scores.astype(float).round(3),
            "subtype": np.where(by_colour, subtypes_of(colours), names),
            "colour": colours,
            "length_m": (boxes[:, 2] * window.cell_m).round(2),
            "width_m": (boxes[:, 3] * window.cell_m).round(2),
            "heading": (np.degrees(boxes[:, 4]) + 90 + north).round(1) % 180,
        }
        if self.detector.foreign:
            fields["class"] = names
        return Layer(shapely.polygons(window.to_map(corners(boxes))), window.crs, fields)
