"""From cells to polygons, and back."""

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


def without_specks(outlines: np.ndarray, least_cells: float) -> np.ndarray:
    """Outlines through the middles of cells' edges, without the patches and holes of fewer cells."""
    least = least_cells - 0.5  # A ring's cut corners take half a cell from its area.
    rings, owner = shapely.get_rings(outlines[shapely.area(outlines) >= least], return_index=True)
    is_large = shapely.area(shapely.polygons(rings)) >= least
    return shapely.polygons(rings[is_large], indices=owner[is_large]) if is_large.any() else rings


def cells_in(polygon: shapely.Geometry, grid: Grid) -> tuple[tuple[slice, slice], np.ndarray]:
    """Where a polygon lies in a grid's array, with a margin of one cell, and which centres it holds."""
    part = grid & grid.around(polygon.bounds).padded(1)
    west, _, _, north = part.bounds
    x, y = (
        west + (np.arange(part.width) + 0.5) * part.cell,
        north - (np.arange(part.height) + 0.5) * part.cell,
    )
    return grid.slices(part), shapely.contains_xy(polygon, x, y[:, None])
