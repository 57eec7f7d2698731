"""Raster files: which they are, where they lie, and a window of one."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import rasterio
import shapely
import shapely.affinity
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window

from ..errors import InputError
from ..tools.source import Source
from .crs import crs_of
from .memory import recall, version_of
from .strips import Strips, is_striped

SUFFIXES = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".img", ".asc")

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True)
class RasterFile:
    path: str
    version: str  # of all the files that it was listed with
    crs: CRS
    transform: Affine
    width: int
    height: int
    outline: shapely.Polygon
    overview: int | None


@dataclass(frozen=True)
class Patch:
    """A window of an open file."""

    file: RasterFile
    dataset: DatasetReader
    window: Window
    strips: Strips

    def read(self, bands: list[int] | None) -> np.ndarray:
        """Values (band, row, column) or, for no `bands`, those of the file's mask."""

        def decode(window: Window) -> np.ndarray:
            return (self.dataset.read if bands else self.dataset.read_masks)(bands or [1], window=window)

        if is_striped(self.dataset):
            return self.strips.read((self.file.path, *(bands or [])), self.dataset, decode, self.window)
        return decode(self.window)

    def unmasked(self) -> np.ndarray:
        if self.dataset.mask_flag_enums[0] == [MaskFlags.all_valid]:
            return np.ones((self.window.height, self.window.width), bool)
        return self.read(None)[0] > 0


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


def list_files(sources: list[Source], overview: int | None = None) -> list[RasterFile]:
    found = [file for source in sources for file in source.files(SUFFIXES)]
    if not found:
        raise InputError(f"{sources[0]} holds no rasters. Choose a folder of GeoTIFF or JPEG 2000 files.")
    version = f"{version_of([*found, *(part for file in found for part in parts_of(file))])}-{overview}"
    return recall(("rasters", version), lambda: [_describe(file, version, overview) for file in found])


def parts_of(source: Source) -> list[Source]:
    """The files that a VRT draws on."""
    if not source.path.lower().endswith(".vrt"):
        return []
    with reading(source), rasterio.open(source.path) as dataset:
        return [Source(path) for path in dataset.files]


def _describe(source: Source, version: str, overview: int | None) -> RasterFile:
    with reading(source), rasterio.open(source.path, overview_level=overview) as dataset:
        transform, (height, width) = dataset.transform, dataset.shape
        if transform.is_identity:
            raise InputError(
                f"{source} is not georeferenced. Put its world file beside it, or georeference it."
            )
        crs = crs_of(source, dataset.crs)
    outline = shapely.affinity.affine_transform(shapely.box(0, 0, width, height), transform.to_shapely())
    return RasterFile(source.path, version, crs, transform, width, height, outline, overview)
