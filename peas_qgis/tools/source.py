"""How an input is named: a path, and after it perhaps `|layername=NAME` and `|crs=CRS`."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError


@dataclass(frozen=True)
class Source:
    """An input. `crs` overrides the file's own, and `assumed_crs` stands in where it has none."""

    path: str
    layer: str | None = None
    crs: str | None = None
    assumed_crs: str | None = None
    title: str | None = None  # for messages, in place of the path
    headers: str | None = None  # for a tile service's requests
    capabilities: str | None = None  # a WMTS's, if its description does not say where they are

    @classmethod
    def parse(cls, text: str) -> "Source":
        path, *pairs = re.split(r"\|(layername|crs|title|headers|capabilities)=", text)
        options = dict(zip(pairs[::2], pairs[1::2], strict=True))
        return cls(path, options.pop("layername", None), **options)

    @property
    def is_service(self) -> bool:
        """Whether the path is GDAL's description of a tile service, which may hold credentials."""
        return self.path.startswith(("<GDAL_WMS>", "<GDAL_WMTS>"))

    def __str__(self) -> str:
        return self.title or ("The tile service" if self.is_service else self.path)

    def files(self, suffixes: tuple[str, ...]) -> list["Source"]:
        """This file or, of a folder, the visible files below it that have one of these suffixes."""
        folder = Path(self.path)
        if not folder.is_dir():
            return [self]
        paths = (path for path in _files_below(folder, set()) if path.suffix.lower() in suffixes)
        return [replace(self, path=str(path)) for path in paths]


def _files_below(folder: Path, visited: set[str]) -> Iterator[Path]:
    """Visible files, in order. Links are followed, and a folder that several lead to is visited once."""
    real_path = os.path.realpath(folder)
    if real_path in visited:
        return
    visited.add(real_path)
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from error
    for path in paths:
        if path.is_dir():
            yield from _files_below(path, visited)
        elif path.exists():
            yield path
        else:
            raise InputError(f"{path} is a link to something that is gone. Mend the link, or remove it.")
