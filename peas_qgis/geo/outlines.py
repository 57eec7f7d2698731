"""From cells to polygons."""

import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.transform import Affine

from .grid import Grid


def trace(values: np.ndarray, mask: np.ndarray, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The outline and the value of each patch within the mask.

    Coordinates are the lattice's columns and rows: whole numbers, which join exactly across tiles.
    """
    traced = list(shapes(values, mask, transform=Affine.translation(tile.column, tile.row)))
    outlines = [shapely.Polygon(shape["coordinates"][0], shape["coordinates"][1:]) for shape, _ in traced]
    return np.array(outlines, object), np.array([value for _, value in traced], int)


def trace_mask(mask: np.ndarray, tile: Grid) -> shapely.Geometry:
    if mask.all():
        return shapely.box(tile.column, tile.row, tile.column + tile.width, tile.row + tile.height)
    return shapely.MultiPolygon(list(trace(mask.astype(np.uint8), mask, tile)[0]))


def on_map(outlines: np.ndarray, grid: Grid) -> np.ndarray:
    """Outlines that `trace` made on this grid's lattice, in map coordinates."""
    return shapely.transform(outlines, grid.window(0, 0, 0, 0).to_map)
