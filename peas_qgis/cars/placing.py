"""Boxes for cars that a user marked, whether as oriented boxes, upright boxes or points."""

import numpy as np
import shapely

from ..geo.boxes import from_outlines, locate
from ..geo.grid import Grid
from ..raster.imagery.reading import Image
from .detections import FAINT_SCORE, Detections
from .detector import Detector

CAR_M = (4.4, 1.8)
LEAST_ASPECT = 1.8  # A box that is less long than this, for its width, is a point or an upright box.
SAME_CAR_M = 1.3  # less than the distance between two cars side by side
INSIDE, OUTSIDE = 0.3, 0.7  # Edges are sought between these shares of the width from the centre.
ANGLES = np.linspace(-np.pi / 4, 3 * np.pi / 4, 24, endpoint=False)


def given_boxes(geometries: np.ndarray, grid: Grid) -> np.ndarray:
    """Each geometry's box in the grid's pixels. A point has sides of 0, and an empty one is at NaN."""
    geometries = shapely.transform(geometries, grid.to_cells)
    boxes = np.zeros((len(geometries), 5))
    boxes[:, :2] = shapely.bounds(shapely.centroid(geometries))[:, :2]
    areas = shapely.area(geometries) > 0
    boxes[areas] = from_outlines(geometries[areas])
    return boxes


def regrid(boxes: np.ndarray, grid: Grid, other: Grid) -> np.ndarray:
    """Boxes in the pixels of one grid, in those of another with the same CRS."""
    moved = boxes.copy()
    moved[:, :2] = other.to_cells(grid.to_map(boxes[:, :2]))
    moved[:, 2:4] *= grid.cell / other.cell
    return moved


def place_cars(boxes: np.ndarray, window: Grid, image: Image, detector: Detector) -> np.ndarray:
    """Boxes that fit the cars.

    A point or an upright box takes the box that the detector finds there. If the detector finds none, it
    becomes a box of a car's usual size, turned to match the edges in the image.
    """
    boxes, loose = boxes.copy(), boxes[:, 2] <= LEAST_ASPECT * boxes[:, 3]
    if not loose.any():
        return boxes
    boxes[loose, 2:4] = np.divide(CAR_M, window.cell_m)
    boxes[loose, 4] = _angles_by_edges(image, boxes[loose])
    detected = Detections.from_anchors(detector.anchors(image.pixels, FAINT_SCORE)).boxes
    index = shapely.STRtree(shapely.points(detected[:, :2]))
    centres = shapely.points(boxes[loose, :2])
    marked, nearest = index.query_nearest(centres, SAME_CAR_M / window.cell_m, all_matches=False)
    boxes[np.flatnonzero(loose)[marked]] = detected[nearest]
    return boxes


def _angles_by_edges(image: Image, boxes: np.ndarray) -> np.ndarray:
    """The angle at which a box's long sides lie on the strongest edges."""
    along = np.tile(np.linspace(-0.4, 0.4, 9), 2)
    contrasts = []
    for angle in ANGLES:
        turned = np.column_stack([boxes[:, :4], np.full(len(boxes), angle)])
        sides = []
        for across in (INSIDE, OUTSIDE):
            points = locate(turned, along, np.repeat([-across, across], 9))
            x, y = np.moveaxis(points.clip(0, np.subtract(image.valid.shape[::-1], 1)).astype(int), 2, 0)
            sides.append(image.pixels[y, x].astype(float))
        contrasts.append(np.sqrt(np.abs(sides[0] - sides[1]).sum(axis=2)).sum(axis=1))
    return ANGLES[np.argmax(contrasts, axis=0)]
