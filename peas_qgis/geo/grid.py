"""Grids of square, north-up cells.

A grid is a window on an endless lattice, and so is each of its tiles. Columns count east and rows
south from the lattice's origin, which lies within one cell of the CRS's own. So grids of one
resolution line up, whatever their extents.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.transform import Affine

Bounds = tuple[float, float, float, float]  # west, south, east, north

SNAP = 1e-3  # of a cell: the rounding that georeferencing suffers in a world file
SAME_RESOLUTION = 0.02  # Resampling by a smaller share than this is not worth the blur.


@dataclass(frozen=True)
class Grid:
    crs: CRS
    unit_m: float
    cell: float  # in the CRS's unit
    origin: tuple[float, float] = (0.0, 0.0)
    column: int = 0
    row: int = 0
    width: int = 0
    height: int = 0

    @property
    def cell_m(self) -> float:
        return self.cell * self.unit_m

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def transform(self) -> Affine:
        west, north = self.origin[0] + self.column * self.cell, self.origin[1] - self.row * self.cell
        return Affine(self.cell, 0, west, 0, -self.cell, north)

    @property
    def bounds(self) -> Bounds:
        west, north = self.transform.c, self.transform.f
        return west, north - self.height * self.cell, west + self.width * self.cell, north

    @property
    def outline(self) -> shapely.Polygon:
        return shapely.box(*self.bounds)

    def window(self, column: int, row: int, width: int, height: int) -> "Grid":
        return replace(self, column=column, row=row, width=max(width, 0), height=max(height, 0))

    def within(self, bounds: Bounds) -> "Grid":
        """The lattice's cells whose centres lie in `bounds`. Adjoining bounds share none."""
        left, top, right, bottom = (math.floor(v + 0.5 + SNAP) for v in self._indices(bounds))
        return self.window(left, top, right - left, bottom - top)

    def around(self, bounds: Bounds) -> "Grid":
        """The lattice's cells that `bounds` reach into."""
        left, top, right, bottom = self._indices(bounds)
        column, row = math.floor(left + SNAP), math.floor(top + SNAP)
        return self.window(column, row, math.ceil(right - SNAP) - column, math.ceil(bottom - SNAP) - row)

    def with_cells(self, cell_m: float) -> "Grid":
        """An empty window on the CRS's own lattice of cells of this size."""
        return Grid(self.crs, self.unit_m, cell_m / self.unit_m)

    def at(self, resolution_m: float) -> "Grid":
        """The same ground in cells of another size."""
        if abs(resolution_m / self.cell_m - 1) < SAME_RESOLUTION:
            return self
        return self.with_cells(resolution_m).within(self.bounds)

    def padded(self, margin_px: int, stride_px: int = 1) -> "Grid":
        """With at least this margin, and its edges on whole strides of the lattice."""
        left, top = ((v - margin_px) // stride_px * stride_px for v in (self.column, self.row))
        right = math.ceil((self.column + self.width + margin_px) / stride_px) * stride_px
        bottom = math.ceil((self.row + self.height + margin_px) / stride_px) * stride_px
        return self.window(left, top, right - left, bottom - top)

    def __and__(self, other: "Grid") -> "Grid":
        """The cells shared with another window on this lattice."""
        left, top = max(self.column, other.column), max(self.row, other.row)
        right = min(self.column + self.width, other.column + other.width)
        bottom = min(self.row + self.height, other.row + other.height)
        return self.window(left, top, right - left, bottom - top)

    def slices(self, part: "Grid") -> tuple[slice, slice]:
        """Where a part of this grid lies in its array."""
        top, left = part.row - self.row, part.column - self.column
        return slice(top, top + part.height), slice(left, left + part.width)

    def tiles(self, size_px: int) -> Iterator["Grid"]:
        """Windows that cover the grid exactly once, row by row."""
        for row in range(self.row, self.row + self.height, size_px):
            for column in range(self.column, self.column + self.width, size_px):
                yield self.window(column, row, size_px, size_px) & self

    def to_map(self, points: np.ndarray) -> np.ndarray:
        """Map coordinates of points (..., xy) that are given in cells from this grid's corner."""
        return points * [self.cell, -self.cell] + [self.transform.c, self.transform.f]

    def to_cells(self, points: np.ndarray) -> np.ndarray:
        return (points - [self.transform.c, self.transform.f]) / [self.cell, -self.cell]

    def _indices(self, bounds: Bounds) -> Bounds:
        (west, south, east, north), (x, y), cell = bounds, self.origin, self.cell
        return (west - x) / cell, (y - north) / cell, (east - x) / cell, (y - south) / cell
