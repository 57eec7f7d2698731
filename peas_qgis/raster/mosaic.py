"""One or many raster files, read as one onto any grid."""

import threading
from functools import lru_cache, partial
from typing import Any

import numpy as np
import rasterio.warp
import shapely
import shapely.affinity
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window

from ..geo.crs import reproject, reproject_outline, working_crs
from ..geo.grid import SNAP, Grid
from ..geo.region import Region
from ..runtime.cache import cached
from ..vector.area import AreaOfInterest
from .dates import refuse_several_dates
from .files import Load, Patch, RasterFile, open_raster, reading
from .strips import Strips

OPEN_FILES = 6  # for each thread
MARGIN_PX = 3  # Resampling needs this much of a file around the wanted ground.
SAME_CELL = 1.25  # Cell sizes within this ratio count as one, as those of reprojected tiles should.


class Mosaic:
    """Rasters of one kind and date. Their own `grid` has the CRS and the cells of the finest.

    Where files overlap, the finest that has a value wins, and of equals the first. Files that show the same
    ground differently are refused, in a message that names `parameter`.
    """

    def __init__(self, files: list[RasterFile], parameter: str | None = None) -> None:
        self.version = files[0].version, hash(tuple(file.path for file in files))
        self.files, self._cells_m = cached(("finest first", self.version), lambda: _finest_first(files))
        layout = cached(("layout", self.version), lambda: _lay_out(self.files))
        self.grid, self.footprint, self._index = layout
        self.name = str(self.files[0])
        self._cell_m_by_path = dict(zip((file.path for file in self.files), self._cells_m, strict=True))
        self._local, self._strips = threading.local(), Strips()
        average = partial(self._read_part, resampling=Resampling.average)
        check = partial(refuse_several_dates, self.files, self._index, self._cells_m, self.grid, average)
        cached(("one date", self.version), lambda: check(parameter))

    def __reduce__(self) -> tuple[Any, ...]:
        return Mosaic, (self.files,)

    def footprint_in(self, crs: CRS) -> shapely.Geometry:
        return reproject_outline(self.footprint, self.grid.crs, crs)

    def wanted(self, aoi: AreaOfInterest) -> shapely.Geometry | None:
        """The outline of an area of interest, in the CRS of this grid."""
        return aoi.outline(self.grid.crs, self.files[0].crs, self.footprint)

    def cell_m_of(self, file: RasterFile) -> float:
        return self._cell_m_by_path[file.path]

    def coarser_than(self, cell_m: float, wanted: shapely.Geometry | None) -> tuple[RasterFile, float] | None:
        """A file with larger cells, and their size, if nothing finer shows its part of the wanted ground."""
        outlines, is_coarse = self._index.geometries, self._cells_m > cell_m
        if not is_coarse.any():
            return None
        if is_coarse.all():  # No outlines are compared, since that of a world map folds over in a UTM zone.
            return self.files[0], float(self._cells_m[0])
        outline = self.footprint if wanted is None else wanted
        left_over = outline - shapely.union_all(outlines[~is_coarse])
        for index in np.flatnonzero(is_coarse):
            # A rim less than a cell wide is only the rounding of the file's corners.
            half_cell = self._cells_m[index] / self.grid.unit_m / 2
            if (left_over & outlines[index].buffer(-half_cell)).area:
                return self.files[index], float(self._cells_m[index])
        return None

    def open(self, file: RasterFile) -> DatasetReader:
        """This thread's handle on a file."""
        if not hasattr(self._local, "open"):
            self._local.open = lru_cache(OPEN_FILES)(open_raster)
        return self._local.open(file.path, file.overview)

    def read(
        self, grid: Grid, load: Load, blank: np.ndarray, resampling: Resampling
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values (band, row, column) on `grid`, `blank` (one for each band) where there are none."""
        values = np.empty((len(blank), *grid.shape), blank.dtype)
        values[:] = blank[:, None, None]
        valid = np.zeros(grid.shape, bool)
        wanted = reproject_outline(grid.outline, grid.crs, self.grid.crs)
        for index in sorted(self._index.query(wanted, predicate="intersects")):
            file = self.files[index]
            outline = reproject_outline(self._index.geometries[index], self.grid.crs, grid.crs)
            part = grid & grid.around(outline.bounds)
            if part.size and not valid[grid.slices(part)].all():
                new, good = self._read_part(file, part, load, resampling)
                rows, columns = grid.slices(part)
                good = good & ~valid[rows, columns]
                if file.patchy:
                    good &= Region(part, shapely.clip_by_rect(outline, *part.padded(2).bounds)).covers(part)
                np.copyto(values[:, rows, columns], new, where=True if good.all() else good)
                valid[rows, columns] |= good
        return values, valid

    def _load(self, file: RasterFile, window: Window, load: Load) -> tuple[np.ndarray, np.ndarray]:
        with reading(file.path):
            return load(Patch(file, self.open(file), window, self._strips))

    def _read_part(
        self, file: RasterFile, part: Grid, load: Load, resampling: Resampling
    ) -> tuple[np.ndarray, np.ndarray]:
        outline = reproject_outline(part.outline, part.crs, file.crs)
        cells = shapely.affinity.affine_transform(outline, (~file.transform).to_shapely()).bounds
        left, top, right, bottom = (round(v) for v in cells)
        step = ~file.transform @ part.transform
        aligned = step.almost_equals(Affine.translation(left, top), 10 * SNAP)
        if file.crs == part.crs and aligned and (bottom - top, right - left) == part.shape:
            return self._load(file, Window(left, top, part.width, part.height), load)
        left = min(max(left - MARGIN_PX, 0), file.width - 1)
        top = min(max(top - MARGIN_PX, 0), file.height - 1)
        width, height = min(right + MARGIN_PX, file.width) - left, min(bottom + MARGIN_PX, file.height) - top
        values, valid = self._load(file, Window(left, top, max(width, 1), max(height, 1)), load)
        source = file.transform @ Affine.translation(left, top), file.crs
        warped = warp(np.where(valid, values, np.float32("nan")), *source, part, resampling)
        valid, warped = np.isfinite(warped[0]), np.nan_to_num(warped)
        return (warped if values.dtype.kind == "f" else np.rint(warped)).astype(values.dtype), valid


def warp(values: np.ndarray, transform: Affine, crs: CRS, grid: Grid, resampling: Resampling) -> np.ndarray:
    """Values (band, row, column) on another grid, as floats in which NaN is no data."""
    warped = np.full((len(values), *grid.shape), np.nan, np.float32)
    rasterio.warp.reproject(
        values.astype(np.float32), warped, resampling=resampling,
        src_transform=transform, src_crs=crs, src_nodata=np.nan,
        dst_transform=grid.transform, dst_crs=grid.crs, dst_nodata=np.nan,
    )  # fmt: skip
    return warped


def _finest_first(files: list[RasterFile]) -> tuple[list[RasterFile], np.ndarray]:
    """The files from the finest to the coarsest, and their cell sizes in that order."""
    cells_m = _cell_sizes_m(files)
    order = np.argsort(np.maximum(cells_m, SAME_CELL * cells_m.min()), kind="stable")
    return [files[index] for index in order], cells_m[order]


def _lay_out(files: list[RasterFile]) -> tuple[Grid, shapely.Geometry, shapely.STRtree]:
    """The first file's grid over all the files, their footprint, and an index of their outlines."""
    lattice = _lattice(files[0])
    outlines = [reproject_outline(file.outline, file.crs, lattice.crs) for file in files]
    # Closed by a sliver, for tiles whose edges were rounded apart.
    sliver = lattice.cell / 4
    grown = shapely.buffer(outlines, sliver, join_style="mitre")
    footprint = shapely.union_all(grown).buffer(-sliver, join_style="mitre")
    return lattice.within(footprint.bounds), footprint, shapely.STRtree(outlines)


def _cell_sizes_m(files: list[RasterFile]) -> np.ndarray:
    """Each file's cell size. One file is measured for all that have its CRS and cells and lie near it.

    Measuring a file also refuses coordinates that its CRS cannot have, such as an easting with a zone
    number in front. So those that begin with other millions are measured apart.
    """
    measured: dict[tuple[Any, ...], float] = {}
    cells_m = []
    for file in files:
        kind = id(file.crs), f"{file.transform.determinant:.2g}", file.transform.c // 1e6
        if kind not in measured:
            measured[kind] = _lattice(file).cell_m
        cells_m.append(measured[kind])
    return np.array(cells_m)


def _lattice(file: RasterFile) -> Grid:
    """The file's own lattice if it is north-up and square, and otherwise one as fine as it."""
    near = file.outline.centroid
    crs, unit_m = working_crs(file.crs, near.x, near.y)
    a, b, west, d, e, north = file.transform[:6]
    if crs == file.crs and max(abs(b), abs(d)) < a * 1e-9 and abs(a - abs(e)) < a * 1e-6:
        # Shifted by a hair, so that a corner on the CRS's own lattice stays there despite rounding.
        x, y = (round((v + a * SNAP) % a - a * SNAP, 6) for v in (west, north))
        return Grid(crs, unit_m, a, (x, y))
    steps = shapely.points([(near.x, near.y), (near.x + a, near.y + d), (near.x + b, near.y + e)])
    here, *others = reproject(steps, file.crs, crs)
    cell_m = float(f"{shapely.distance(here, others).min() * unit_m:.2g}")
    return Grid(crs, unit_m, cell_m / unit_m)
