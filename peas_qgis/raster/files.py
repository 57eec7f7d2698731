"""Raster files: where they lie, and a window of one."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from xml.etree.ElementTree import fromstring  # nosec B405  # GDAL itself writes the text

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
from ..geo.crs import crs_of
from ..runtime.cache import cached, version_of
from ..runtime.progress import log
from ..tools.source import Source
from .folders import INDEXES, PERHAPS_TILES, Header, find_previews, list_tiles
from .georeferencing import placement
from .imagery.bands import BandLayout, band_layout
from .strips import WIDE_PX, Strips

PALETTE_ALPHA = 4  # A palette's entries are red, green, blue and alpha.
RECTANGLE = ("xOff", "yOff", "xSize", "ySize")  # the attributes that place a tile in a VRT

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
    layout: BandLayout
    striped: bool  # whether it is wide, and stored in rows
    patchy: bool  # whether it is a VRT with no tile in places
    title: str | None = None  # for messages, in place of the path
    overview: int | None = None

    def __str__(self) -> str:
        return self.title or self.path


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

    def read_colours(self, bands: list[int]) -> np.ndarray:
        """As `read`, but the bands of a file with a palette are those of the palette's entries."""
        if not self.file.layout.is_palette:
            return self.read(bands)
        entries = np.array(list(self.dataset.colormap(1).values()), np.uint8)
        return entries.T[np.subtract(bands, 1)][:, self.read([1])[0]]

    def unmasked(self) -> np.ndarray:
        if self.dataset.mask_flag_enums[0] == [MaskFlags.all_valid]:
            return np.ones((self.window.height, self.window.width), bool)
        return self.read(None)[0] > 0


Load = Callable[[Patch], tuple[np.ndarray, np.ndarray]]  # values (band, row, column), and which are valid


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


def list_files(sources: list[Source]) -> list[RasterFile]:
    """The rasters that these files, folders and zip archives hold. The log names any that is passed over."""
    tiles = [list_tiles(source) for source in sources]
    found = [tile for group in tiles for tile in group]
    version = version_of([*found, *(part for tile in found for part in parts_of(tile))])
    headers = chain.from_iterable(map(_headers_of_tiles, sources, tiles))  # read only if they are needed
    files = cached(("rasters", version), lambda: [_describe(header, version) for header in headers])
    for path in sorted({tile.path for tile in found} - {file.path for file in files}):
        log.info(f"{path} is a preview or is no raster, so it is not read")
    return files


def open_raster(path: str, overview: int | None) -> DatasetReader:
    # Given any overview level, even None, GDAL returns noise for a geotransform that is missing.
    return rasterio.open(path) if overview is None else rasterio.open(path, overview_level=overview)


def at_overview(file: RasterFile, overview: int) -> RasterFile:
    """The same file, read from one of its overviews."""
    with reading(file.path), open_raster(file.path, overview) as dataset:
        (height, width), striped = dataset.shape, _is_striped(dataset, dataset.width)
    transform = file.transform @ Affine.scale(file.width / width, file.height / height)
    resized = replace(file, transform=transform, width=width, height=height, striped=striped)
    return replace(resized, version=f"{file.version}-{overview}", overview=overview)


def parts_of(source: Source) -> list[Source]:
    """The files that a VRT draws on, however deep."""
    if not source.path.lower().endswith(".vrt"):
        return []
    with reading(source), rasterio.open(source.path) as dataset:
        parts = [Source(path) for path in dataset.files[1:] if path != source.path]
    return [*parts, *(inner for part in parts for inner in parts_of(part))]


def _headers_of_tiles(source: Source, tiles: list[Source]) -> list[Header]:
    headers = []
    for tile in tiles:
        try:
            headers.append(_read_header(tile))
        except InputError:
            if tile == source or not tile.path.lower().endswith((*PERHAPS_TILES, *INDEXES)):
                raise
    if not headers:
        raise InputError(
            f"{source} holds no rasters. Choose a folder of GeoTIFF, JPEG 2000, ASCII or XYZ grid files."
        )
    previews = find_previews(headers)
    return [header for header in headers if header not in previews]


def _read_header(source: Source) -> Header:
    with reading(source), rasterio.open(source.path) as dataset:
        transform, crs = placement(dataset)
        striped = _is_striped(dataset, dataset.width)
        return Header(source, transform, crs, dataset.width, dataset.height, band_layout(dataset), striped)


def _describe(header: Header, version: str) -> RasterFile:
    source, transform, width, height = header.source, header.transform, header.width, header.height
    if transform is None:
        raise InputError(
            f"{source} is not georeferenced. Put its world file beside it, or georeference it. "
            "If it is no tile, move it out of the folder."
        )
    frame = shapely.box(0, 0, width, height)
    covered = _tiles_of(source, frame) if source.path.lower().endswith(".vrt") else frame
    outline = shapely.affinity.affine_transform(covered, transform.to_shapely())
    return RasterFile(
        source.path,
        version,
        crs_of(source, header.crs),
        transform,
        width,
        height,
        outline,
        header.layout,
        header.striped,
        covered.area < frame.area,
        source.title,
    )


def _is_striped(dataset: DatasetReader, width: int) -> bool:
    """Whether the dataset, or the one file behind a VRT, has blocks that span most of this width."""
    if dataset.driver == "VRT" and len(dataset.files) > 1:
        with suppress(RasterioError), rasterio.open(dataset.files[1]) as part:
            return _is_striped(part, width)
    return bool(dataset.block_shapes[0][1] > max(WIDE_PX, width / 2))


def _tiles_of(vrt: Source, frame: shapely.Polygon) -> shapely.Geometry:
    """The cells of a VRT that its tiles cover. GDAL gives the others as zeros."""
    with rasterio.open(vrt.path) as dataset:
        description = fromstring(dataset.tags(ns="xml:VRT")["xml:VRT"])  # nosec B314
    sources = [element for element in description.iter() if element.tag.endswith("Source")]
    places = [source.find("DstRect") for source in sources]
    rectangles = {tuple(map(place.get, RECTANGLE)) for place in places if place is not None}
    if not places or None in places:  # A source with no place of its own covers it all.
        return frame
    left, top, width, height = np.array([*rectangles], float).T
    return frame & shapely.union_all(shapely.box(*np.rint([left, top, left + width, top + height])))
