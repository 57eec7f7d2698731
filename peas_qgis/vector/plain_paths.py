"""Paths that pyogrio takes as they are. It parses every path as an address, and cuts it at a ! or a ;."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError


@contextmanager
def plain_path(path: str | Path) -> Iterator[str]:
    """The path itself if pyogrio leaves it whole, and otherwise a temporary link to the same file."""
    from pyogrio.util import vsi_path

    if vsi_path(str(path)).endswith(str(path)):
        yield str(path)
        return
    file = Path(path).absolute()
    with tempfile.TemporaryDirectory(prefix="peas-link-") as folder:
        try:
            link = _link(file, Path(folder))
        except OSError as error:  # Windows lets few users make links, and needs them only for \\server\share.
            raise InputError(
                f"{path} cannot be opened because of the ! or ; in it. Rename it, or give its network "
                "folder a drive letter."
            ) from error
        yield str(link)


def _link(file: Path, folder: Path) -> Path:
    if _plain(file.name) == file.name:
        (folder / "folder").symlink_to(file.parent, target_is_directory=True)
        return folder / "folder" / file.name
    for name in os.listdir(file.parent):  # A Shapefile is several files, and so is an open GeoPackage.
        if name.startswith(f"{file.stem}."):
            (folder / _plain(name)).symlink_to(file.parent / name)
    return folder / _plain(file.name)


def _plain(name: str) -> str:
    return re.sub("[!;]", "_", name)
