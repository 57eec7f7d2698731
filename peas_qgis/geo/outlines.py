"""From cells to polygons."""

import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.transform import Affine

from .grid import Grid


def trace_mask(mask: np.ndarray, tile: Grid) -> shapely.Geometry:
    """The mask's outline in the lattice's columns and rows: whole numbers, so tiles join exactly."""
    if mask.all():
        return shapely.box(tile.column, tile.row, tile.column + tile.width, tile.row + tile.height)
    traced = shapes(mask.astype(np.uint8), mask, transform=Affine.translation(tile.column, tile.row))
    return shapely.MultiPolygon([shapely.geometry.shape(outline) for outline, _ in traced])


def on_map(outlines: np.ndarray, grid: Grid) -> np.ndarray:
    """Outlines in the columns and rows of this grid's lattice, in map coordinates."""
    return shapely.transform(outlines, grid.window(0, 0, 0, 0).to_map)
