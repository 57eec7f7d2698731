"""Which files of a folder or a zip archive are its raster tiles. None is passed over in silence."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
import shapely.affinity
from rasterio.crs import CRS
from rasterio.transform import Affine

from ..errors import InputError
from ..runtime.archives import zip_members
from ..tools.source import Source
from .imagery.bands import BandLayout

PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif")
IMAGES = (".tif", ".tiff", ".jp2", ".j2k", ".img", ".ntf", ".bil", ".bip", ".bsq")
GRIDS = (".asc", ".xyz", ".flt", ".dem", ".sdat", ".grd", ".rst")
TILES = (*PICTURES, *IMAGES, *GRIDS)
# These may be tiles, or notes and results. An index or a table is tried only where there is nothing else.
PERHAPS_TILES, INDEXES = (".txt", ".gpkg", ".nc"), (".csv", ".vrt")
# Tiles are also delivered in these, which the engine's GDAL cannot read in place.
ARCHIVES = (".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
PROPRIETARY = (".ecw", ".sid")
PACKED = (".zip", ".gz", ".bz2", ".xz", *ARCHIVES, *PROPRIETARY)
PREVIEW_RATIO = 4  # A preview is at least this many times as coarse, or as narrow, as a tile.


@dataclass(frozen=True, eq=False)
class Header:
    """What a file says of itself, before it is known to be a tile."""

    source: Source
    transform: Affine | None
    crs: CRS | None
    width: int
    height: int
    layout: BandLayout
    striped: bool

    @property
    def suffix(self) -> str:
        return Path(self.source.path).suffix.lower()


def list_tiles(source: Source) -> list[Source]:
    """A raster itself, or the rasters in a folder or a zip archive. Packed ones get GDAL's names for them."""
    is_packed = os.path.isfile(source.path) and source.path.lower().endswith(PACKED)
    if not (os.path.isdir(source.path) or is_packed) or source.path.lower().endswith(".gpkg.zip"):
        return [source]
    files = source.files((*TILES, *PERHAPS_TILES, *INDEXES, *PACKED))
    unzipped = [path for file in files for path in _unzipped_paths(file.path)]
    paths = [f"/vsigzip/{path}" if path.lower().endswith(".gz") else path for path in unzipped]
    has_tiles = bool(_with_suffix(paths, TILES))
    tiles = _with_suffix(paths, (*PERHAPS_TILES, *(TILES if has_tiles else INDEXES)))
    for path in paths:
        if path.lower().endswith((".zip", *ARCHIVES, *PROPRIETARY)):
            _require_readable_copy(path, tiles)
    # A layer's title would hide which of its tiles a message is about.
    return [replace(source, path=path, title=None) for path in tiles]


def find_previews(headers: list[Header]) -> set[Header]:
    """The files of one folder that only illustrate its tiles."""
    outlines = {header: _outline(header, header.transform) for header in headers if header.transform}
    placed = list(outlines)
    cells = np.sqrt([abs(header.transform.determinant) for header in headers if header.transform])
    centres = shapely.centroid(list(outlines.values()))
    coarse = {  # the pictures that lie over a much finer tile
        header
        for header, cell in zip(placed, cells, strict=True)
        if header.suffix in PICTURES
        and outlines[header].contains(centres[PREVIEW_RATIO * cells <= cell]).any()
    }
    tiles = [header for header in placed if header not in coarse]
    unplaced = [header for header in headers if not header.transform]
    return coarse | {header for header in unplaced if tiles and not _is_like_a_tile(header, tiles)}


def _is_like_a_tile(header: Header, tiles: list[Header]) -> bool:
    """Whether a file with no place may be a tile that has lost its world file, and would leave a hole."""
    peers = [tile for tile in tiles if tile.suffix == header.suffix]
    return any(header.height == peer.height or PREVIEW_RATIO * header.width > peer.width for peer in peers)


def _outline(header: Header, transform: Affine) -> shapely.Polygon:
    frame = shapely.box(0, 0, header.width, header.height)
    return shapely.affinity.affine_transform(frame, transform.to_shapely())


def _unzipped_paths(path: str) -> list[str]:
    if not path.lower().endswith(".zip"):
        return [path]
    return sorted(f"/vsizip/{path}/{member.filename}" for member in zip_members(path))


def _with_suffix(paths: list[str], suffixes: tuple[str, ...]) -> list[str]:
    return [path for path in paths if path.lower().removesuffix(".gz").endswith(suffixes)]


def _require_readable_copy(path: str, tiles: list[str]) -> None:
    """A file that cannot be read may be passed over only if a tile or a folder beside it has its name."""
    path = path.removeprefix("/vsigzip/")
    folder, name = os.path.split(path)
    stem = os.path.join(folder, name.partition(".")[0])
    if any(tile.startswith((f"{stem}.", f"{stem}{os.sep}")) for tile in tiles):
        return
    if path.lower().endswith(PROPRIETARY):
        raise InputError(
            f"{path} is an ECW or MrSID file, which PEAS cannot read. Convert it to GeoTIFF, with "
            "Raster > Conversion > Translate in QGIS."
        )
    raise InputError(
        f"{path} is packed in a form that cannot be read in place. Unpack it and move it out of the folder."
    )
