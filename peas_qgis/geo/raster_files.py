"""Raster files: which they are, where they lie, and a window of one."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
from .strips import WIDE_PX, Strips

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
    outline: shapely.Geometry
    overview: int | None
    striped: bool  # whether it is wide, and stored in rows
    patchy: bool  # whether it is a VRT with no tile in places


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

        if self.file.striped:
            return self.strips.read((self.file.path, *(bands or [])), self.dataset.shape, decode, self.window)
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
    """The files that a VRT draws on, however deep."""
    if not source.path.lower().endswith(".vrt"):
        return []
    with reading(source), rasterio.open(source.path) as dataset:
        parts = [Source(path) for path in dataset.files[1:] if path != source.path]
    return [*parts, *(inner for part in parts for inner in parts_of(part))]


def _describe(source: Source, version: str, overview: int | None) -> RasterFile:
    with reading(source), rasterio.open(source.path, overview_level=overview) as dataset:
        transform, (height, width) = dataset.transform, dataset.shape
        if transform.is_identity:
            raise InputError(
                f"{source} is not georeferenced. Put its world file beside it, or georeference it."
            )
        crs, striped = crs_of(source, dataset.crs), _is_striped(dataset, width)
    frame = shapely.box(0, 0, width, height)
    covered = _tiles_of(source, frame) if source.path.lower().endswith(".vrt") else frame
    outline = shapely.affinity.affine_transform(covered, transform.to_shapely())
    return RasterFile(
        source.path,
        version,
        crs,
        transform,
        width,
        height,
        outline,
        overview,
        striped,
        covered.area < frame.area,
    )


def _is_striped(dataset: DatasetReader, width: int) -> bool:
    """Whether the dataset, or the one file behind a VRT, has blocks that span most of this width."""
    if dataset.driver == "VRT" and len(dataset.files) > 1:
        with suppress(RasterioError), rasterio.open(dataset.files[1]) as part:
            return _is_striped(part, width)
    return bool(dataset.block_shapes[0][1] > max(WIDE_PX, width / 2))


def _tiles_of(vrt: Source, frame: shapely.Polygon) -> shapely.Geometry:
    """The cells of a VRT, or of its overview, that its tiles cover. GDAL gives the others as zeros."""
    with rasterio.open(vrt.path) as dataset:
        text, scale = dataset.tags(ns="xml:VRT")["xml:VRT"], frame.bounds[2] / dataset.width
    places = set(re.findall(r'<DstRect xOff="(.*?)" yOff="(.*?)" xSize="(.*?)" ySize="(.*?)"', text))
    if not places or text.count("<DstRect") < text.count("<SourceFilename") - text.count("<Overview>"):
        return frame  # a source with no place of its own covers it all
    left, top, width, height = scale * np.array([*places], float).T
    return frame & shapely.union_all(shapely.box(*np.rint([left, top, left + width, top + height])))
