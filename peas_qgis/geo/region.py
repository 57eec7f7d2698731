"""The ground that a tool works on: its input's, cut down by `area` and `extent`."""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.features import geometry_mask

from ..errors import InputError
from .grid import Grid
from .grouping import groups_of

MOST_CELLS = 10**11  # 25,000 km² at 0.5 m
QUARTERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


@dataclass(frozen=True)
class Region:
    """The cells of `grid` whose centres lie in `outline`."""

    grid: Grid
    outline: shapely.Geometry

    def __post_init__(self) -> None:
        shapely.prepare(self.outline)

    def tiles(self, size_px: int) -> list[Grid]:
        """The grid's tiles that have any ground in the region, row by row.

        They are found by quartering, so the ground between two distant districts costs nothing.
        """
        grid, corners = self.grid, np.zeros((1, 2), int)

        for level in reversed(range(((max(grid.shape) - 1) // size_px).bit_length() + 1)):
            side = size_px << level
            corners = (corners[:, None] + side * QUARTERS).reshape(-1, 2)
            corners = corners[(corners < grid.shape[::-1]).all(axis=1)]
            ends = np.minimum(corners + side, grid.shape[::-1])
            boxes = shapely.box(*grid.to_map(corners + 0.25).T, *grid.to_map(ends - 0.25).T)
            corners = corners[shapely.intersects(self.outline, boxes)]
        origins = corners[np.lexsort(corners.T)] + (grid.column, grid.row)
        return [grid.window(column, row, size_px, size_px) & grid for column, row in origins.tolist()]

    def covers(self, tile: Grid) -> np.ndarray:
        """Which of a tile's cells are in the region."""
        part = shapely.clip_by_rect(self.outline, *tile.padded(1).bounds)
        if part.is_empty or part.area >= tile.padded(1).outline.area * (1 - 1e-9):
            return np.full(tile.shape, not part.is_empty)
        return geometry_mask([part], tile.shape, tile.transform, invert=True)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which points are in the region. One on the border of two regions is in just one."""
        nudge = self.grid.cell * 1e-5
        return shapely.contains_xy(self.outline, points[:, 0] + nudge, points[:, 1] + nudge)

    def group(self, points: np.ndarray, size_px: int) -> list[tuple[Grid, np.ndarray]]:
        """The indices of the points that are in the region, tile by tile, each with the cells they span."""
        inside = np.flatnonzero(self.holds(points))
        cells = np.floor(self.grid.to_cells(points[inside])).astype(np.int32)
        groups = []
        for members in groups_of(cells // size_px @ [1, 2**32]):
            first, last = cells[members].min(axis=0), cells[members].max(axis=0)
            column, row, width, height = map(int, (*first, *last - first + 1))
            span = self.grid.window(self.grid.column + column, self.grid.row + row, width, height)
            groups.append((span, inside[members]))
        return groups


def choose_region(
    grid: Grid, footprint: shapely.Geometry, wanted: shapely.Geometry | None, name: object
) -> Region:
    """The part of the input called `name` that is wanted."""
    outline = footprint if wanted is None else footprint & wanted
    grid = grid & grid.within(outline.bounds) if outline.area else grid.window(0, 0, 0, 0)
    if not grid.size:
        raise no_overlap(name, "the area or extent")
    if grid.size > MOST_CELLS:
        raise InputError(
            f"{name} would take {grid.size:.1e} cells of {grid.cell_m:.3g} m, and the limit is "
            f"{MOST_CELLS:.0e}. Check its CRS, or give a smaller `area` or a coarser `resolution`."
        )
    return Region(grid, outline)


def all_blank(name: object) -> InputError:
    return InputError(f"{name} is blank in all the wanted ground. Check its nodata value, and the area.")


def no_overlap(first: object, second: object) -> InputError:
    return InputError(
        f"{first} and {second} do not overlap. Check that they show the same place, "
        "and that each has the right CRS."
    )
