"""One or many raster files, read as one onto any grid."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
import shapely
import shapely.affinity
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window

from ..errors import InputError
from ..tools.source import Source
from .crs import crs_of, reproject, reproject_outline, working_crs
from .grid import SNAP, Grid

SUFFIXES = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".img", ".asc")
OPEN_FILES = 16  # a thread keeps this many open, and with them their decoded blocks

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True)
class RasterFile:
    path: str
    crs: CRS
    transform: Affine
    width: int
    height: int
    overview: int | None = None

    @property
    def outline(self) -> shapely.Polygon:
        frame = shapely.box(0, 0, self.width, self.height)
        return shapely.affinity.affine_transform(frame, self.transform.to_shapely())


# Values (band, row, column) and where they are valid, from a window of an open file.
Load = Callable[[RasterFile, DatasetReader, Window], tuple[np.ndarray, np.ndarray]]


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn GDAL's failure to read a file into a message that names it."""
    try:
        yield
    except RasterioError as error:
        raise InputError(
            f"{path} cannot be read as a raster: {error.__cause__ or error}. "
            "If it is cut short or damaged, copy it again."
        ) from error


def describe(source: Source, overview: int | None = None) -> RasterFile:
    with reading(source), rasterio.open(source.path, overview_level=overview) as dataset:
        if dataset.transform.is_identity:
            raise InputError(
                f"{source} is not georeferenced. Put its world file beside it, or georeference it."
            )
        crs = crs_of(source, dataset.crs)
        return RasterFile(source.path, crs, dataset.transform, dataset.width, dataset.height, overview)


def list_files(sources: list[Source]) -> list[RasterFile]:
    files = [describe(file) for source in sources for file in source.files(SUFFIXES)]
    if not files:
        raise InputError(f"{sources[0]} holds no rasters. Choose a folder of GeoTIFF or JPEG 2000 files.")
    return files


class Mosaic:
    """Rasters of one kind. Their own `grid` has the first's CRS and cells; the first valid value wins."""

    def __init__(self, files: list[RasterFile], near: shapely.Point | None = None) -> None:
        self.files = files
        self.name = files[0].path
        lattice = _lattice(files[0], near or files[0].outline.centroid)
        self.outlines = [reproject_outline(file.outline, file.crs, lattice.crs) for file in files]
        # Closed by a sliver, for tiles whose edges were rounded apart.
        sliver = lattice.cell / 4
        grown = shapely.buffer(self.outlines, sliver, join_style="mitre")
        self.footprint = shapely.union_all(grown).buffer(-sliver, join_style="mitre")
        self.grid = lattice.within(self.footprint.bounds)
        self._local = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_local": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _local=threading.local())

    def footprint_in(self, crs: CRS) -> shapely.Geometry:
        return reproject_outline(self.footprint, self.grid.crs, crs)

    def open(self, file: RasterFile) -> DatasetReader:
        """This thread's handle on a file."""
        if not hasattr(self._local, "open"):
            self._local.open = lru_cache(OPEN_FILES)(rasterio.open)
        return self._local.open(file.path, overview_level=file.overview)

    def read(
        self, grid: Grid, load: Load, blank: np.ndarray, resampling: Resampling
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values (band, row, column) on `grid`, `blank` (one for each band) where there are none."""
        values = np.empty((len(blank), *grid.shape), blank.dtype)
        values[:] = blank[:, None, None]
        valid = np.zeros(grid.shape, bool)
        wanted = reproject_outline(grid.outline, grid.crs, self.grid.crs)
        for index in np.flatnonzero(shapely.intersects(self.outlines, wanted)):
            file = self.files[index]
            outline = reproject_outline(self.outlines[index], self.grid.crs, grid.crs)
            part = grid & grid.around(outline.bounds)
            if part.size:
                with reading(file.path):
                    new, good = self._read_part(file, part, load, resampling)
                rows, columns = grid.slices(part)
                good = good & ~valid[rows, columns]
                np.copyto(values[:, rows, columns], new, where=True if good.all() else good)
                valid[rows, columns] |= good
        return values, valid

    def _read_part(
        self, file: RasterFile, part: Grid, load: Load, resampling: Resampling
    ) -> tuple[np.ndarray, np.ndarray]:
        outline = reproject_outline(part.outline, part.crs, file.crs)
        cells = shapely.affinity.affine_transform(outline, (~file.transform).to_shapely()).bounds
        left, top, right, bottom = (round(v) for v in cells)
        step = ~file.transform @ part.transform
        aligned = step.almost_equals(Affine.translation(left, top), 10 * SNAP)
        if file.crs == part.crs and aligned and (bottom - top, right - left) == part.shape:
            return load(file, self.open(file), Window(left, top, part.width, part.height))
        left, top = min(max(left - 3, 0), file.width - 1), min(max(top - 3, 0), file.height - 1)
        width, height = min(right + 3, file.width) - left, min(bottom + 3, file.height) - top
        values, valid = load(file, self.open(file), Window(left, top, max(width, 1), max(height, 1)))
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


def load_first_band(_: RasterFile, dataset: DatasetReader, window: Window) -> tuple[np.ndarray, np.ndarray]:
    band = dataset.read([1], window=window, masked=True, out_dtype="float32")
    values = band.data * np.float32(dataset.scales[0]) + np.float32(dataset.offsets[0])
    return values, ~np.ma.getmaskarray(band)[0] & np.isfinite(values[0])


def _lattice(file: RasterFile, near: shapely.Point) -> Grid:
    """The file's own lattice if it is north-up and square, and otherwise one as fine as it."""
    crs, unit_m = working_crs(file.crs, near.x, near.y)
    a, b, west, d, e, north = file.transform[:6]
    if crs == file.crs and b == d == 0 and abs(a - abs(e)) < a * 1e-6:
        # Shifted by a hair, so that a corner on the CRS's own lattice stays there despite rounding.
        x, y = (round((v + a * SNAP) % a - a * SNAP, 6) for v in (west, north))
        return Grid(crs, unit_m, a, (x, y))
    steps = shapely.points([(near.x, near.y), (near.x + a, near.y + d), (near.x + b, near.y + e)])
    here, *others = reproject(steps, file.crs, crs)
    cell_m = float(f"{shapely.distance(here, others).min() * unit_m:.2g}")
    return Grid(crs, unit_m, cell_m / unit_m)
