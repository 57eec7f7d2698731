"""Boxes for cars that a user marked, whether as oriented boxes, upright boxes or points."""

import numpy as np
import shapely

from ..geo.grid import Grid
from ..geo.imagery import Image
from .boxes import from_outlines, locate
from .detector import Detector
from .soft_labels import FAINT, read_rows

CAR_M = (4.4, 1.8)
SAME_CAR_M = 1.3  # less than the distance between two cars side by side
ANGLES = np.linspace(-np.pi / 4, 3 * np.pi / 4, 24, endpoint=False)


def given_boxes(geometries: np.ndarray, grid: Grid) -> np.ndarray:
    """Each geometry's box in the grid's pixels. A point's has no size, and an empty one's no place."""
    geometries = shapely.transform(geometries, grid.to_cells)
    boxes = np.zeros((len(geometries), 5))
    boxes[:, :2] = shapely.bounds(shapely.centroid(geometries))[:, :2]
    areas = shapely.area(geometries) > 0
    boxes[areas] = from_outlines(geometries[areas])
    return boxes


def in_window(boxes: np.ndarray, grid: Grid, window: Grid) -> np.ndarray:
    """Boxes in the grid's pixels, moved to those of a window on its lattice."""
    return boxes + np.array([grid.column - window.column, grid.row - window.row, 0, 0, 0])


def place_cars(boxes: np.ndarray, window: Grid, image: Image, detector: Detector) -> np.ndarray:
    """Boxes that fit the cars. What is not yet shaped like one is turned as the detector or the edges say."""
    boxes, loose = boxes.copy(), boxes[:, 2] <= 1.8 * boxes[:, 3]
    if not loose.any():
        return boxes
    boxes[loose, 2:4] = np.divide(CAR_M, window.cell_m)
    boxes[loose, 4] = _angles_by_edges(image, boxes[loose])
    seen, _, _ = read_rows(detector.rows(image.pixels, FAINT))
    index = shapely.STRtree(shapely.points(seen[:, :2]))
    marked, match = index.query_nearest(
        shapely.points(boxes[loose, :2]), SAME_CAR_M / window.cell_m, all_matches=False
    )
    boxes[np.flatnonzero(loose)[marked]] = seen[match]
    return boxes


def _angles_by_edges(image: Image, boxes: np.ndarray) -> np.ndarray:
    """The angle at which a box's long sides lie on the strongest edges."""
    along = np.tile(np.linspace(-0.4, 0.4, 9), 2)
    contrasts = []
    for angle in ANGLES:
        turned = np.column_stack([boxes[:, :4], np.full(len(boxes), angle)])
        sides = []
        for across in (0.3, 0.7):
            points = locate(turned, along, np.repeat([-across, across], 9))
            x, y = np.moveaxis(points.clip(0, np.subtract(image.valid.shape[::-1], 1)).astype(int), 2, 0)
            sides.append(image.pixels[y, x].astype(float))
        contrasts.append(np.sqrt(np.abs(sides[0] - sides[1]).sum(axis=2)).sum(axis=1))
    return ANGLES[np.argmax(contrasts, axis=0)]
