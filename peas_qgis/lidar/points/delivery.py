"""The LAS and LAZ files behind what the user chose: folders, zip archives and virtual point clouds.

A tile inside a zip archive is a `Source` whose path is the archive's and whose `layer` is its name there.
"""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from ...errors import InputError
from ...runtime.archives import zip_members
from ...tools.source import Source

TILES = (".las", ".laz")
ZIP = ".zip"
# Tiles are also delivered in these, which cannot be read in place. Passing one over would leave a hole.
PACKED = (".7z", ".rar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zlas")
# A single compressed file, such as metadata.xml.gz, says by its name whether it could hold tiles.
COMPRESSED = (".gz", ".bz2", ".xz")
READABLE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
ENCRYPTED = 1  # a bit of a zip member's flags


def list_tiles(source: Source) -> list[Source]:
    """Every tile of a file, a folder, a zip archive or a virtual point cloud."""
    if not os.path.isdir(source.path) and source.path.lower().endswith((".vpc", ".vpz")):
        files = _indexed_files(source)
    else:
        files = replace(source, layer=None).files((*TILES, ZIP, *PACKED))
    tiles = []
    for file in files:
        if file.path.lower().endswith(ZIP):
            tiles += _zipped_tiles(file)
        elif not file.path.lower().endswith(PACKED):
            tiles.append(file)
    _refuse_packed([file.path for file in files], tiles)
    return tiles


def full_path(tile: Source) -> Path:
    """The tile's path, which goes on through its archive if it has one."""
    return Path(tile.path, tile.layer or "")


@contextmanager
def open_tile(tile: Source) -> Iterator[IO[bytes]]:
    if tile.layer:
        with zipfile.ZipFile(tile.path) as archive, archive.open(tile.layer) as stream:
            yield stream
    else:
        with open(tile.path, "rb") as stream:
            yield stream


def _zipped_tiles(source: Source) -> list[Source]:
    tiles = []
    for member in zip_members(source.path):
        name = PurePosixPath(member.filename)
        is_tile = name.suffix.lower() in TILES
        is_locked = member.flag_bits & ENCRYPTED or member.compress_type not in READABLE_METHODS
        if (is_tile and is_locked) or name.suffix.lower() == ZIP or _is_packed(name.name):
            raise InputError(
                f"{name} cannot be read inside {source.path}. Unzip it, and give its folder as `points`."
            )
        if is_tile:
            tiles.append(replace(source, layer=member.filename, title=f"{name} in {source.path}"))
    return tiles


def _is_packed(path: str) -> bool:
    name = Path(path.lower())
    if name.suffix in COMPRESSED:
        return Path(name.stem).suffix in (*TILES, ".tar")
    return name.suffix in PACKED


def _refuse_packed(paths: list[str], tiles: list[Source]) -> None:
    """An archive may be passed over only if a tile, or a folder of tiles, has its name."""
    unpacked = {part.partition(".")[0] for tile in tiles for part in full_path(tile).parts}
    for path in paths:
        if _is_packed(path) and Path(path).name.partition(".")[0] not in unpacked:
            raise InputError(
                f"{path} is packed in a form that cannot be read. Unpack it to LAS or LAZ files or, if it "
                "holds no tiles, move it out of `points`."
            )


def _indexed_files(source: Source) -> list[Source]:
    """The files that a virtual point cloud lists."""
    try:
        assets = [
            (str(asset["href"]), item["properties"].get("proj:wkt2"))
            for item in json.loads(_read_index(source))["features"]
            for name, asset in item["assets"].items()
            if "overview" not in [name, *asset.get("roles", [])]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile) as error:
        raise InputError(f"{source} is not a valid virtual point cloud. Build it again.") from error
    files = []
    for href, crs in assets:
        if "://" in href or href.startswith("/vsi"):
            # No part of the address is quoted, since it may hold a password or a signature.
            raise InputError(
                f"{source} lists its tiles by web addresses (URLs), and addresses are not read. "
                "Download the tiles, and give their folder as `points`."
            )
        path = Path(source.path).parent / href
        if not path.is_file():
            raise InputError(
                f"{source} lists {path}, which does not exist. Put the tile back, or build the virtual "
                "point cloud again."
            )
        files.append(Source(str(path), crs=source.crs, assumed_crs=crs or source.assumed_crs))
    return files


def _read_index(source: Source) -> bytes:
    """A .vpz is a zip archive of one .vpc, whose paths start from the archive's folder."""
    if source.path.lower().endswith(".vpc"):
        return Path(source.path).read_bytes()
    with zipfile.ZipFile(source.path) as archive:
        (name,) = (name for name in archive.namelist() if name.lower().endswith(".vpc"))
        return archive.read(name)
