"""A tool's parameter: what dialogs and the command line show of it, and the check of its value."""

import math
import os
import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from ..errors import InputError
from .source import Source


class Kind(Enum):
    POINTS = auto()  # point clouds: files, folders or .vpc
    IMAGERY = auto()  # rasters: files or folders
    RASTER = auto()
    POLYGONS = auto()
    ZONES = auto()  # polygons or lines
    FEATURES = auto()  # polygons or points
    ANY_FEATURES = auto()
    LAYER = auto()  # a raster or a vector layer
    MODEL = auto()
    FIELD = auto()
    NUMBER = auto()
    INTEGER = auto()
    CHOICE = auto()
    TEXT = auto()
    CRS = auto()
    EXTENT = auto()
    OUTPUT = auto()


# A raster inside an archive or a container, such as GPKG:file:table.
GDAL_NAME = re.compile(r"/vsi|[A-Z0-9]{3,}:")
ADDRESS = re.compile(r"(https?|ftp)://", re.IGNORECASE)
MANY = (Kind.POINTS, Kind.IMAGERY)
RASTERS = (Kind.IMAGERY, Kind.RASTER, Kind.LAYER)
VECTORS = (Kind.POLYGONS, Kind.ZONES, Kind.FEATURES, Kind.ANY_FEATURES)
SOURCES = (*MANY, *VECTORS, Kind.RASTER, Kind.LAYER)
KIND_OF_TYPE = {float: Kind.NUMBER, int: Kind.INTEGER, Path: Kind.OUTPUT}
SUFFIXES = {".tif": (".tif", ".tiff"), ".html": (".html", ".htm"), ".gpkg": (".gpkg",), ".peas": (".peas",)}


@dataclass(frozen=True)
class Parameter:
    label: str
    help: str
    kind: Kind = Kind.TEXT  # Numbers, choices and outputs get their kind from their field's type.
    default: Any = None
    advanced: bool = False
    limits: tuple[float, float] = (0, math.inf)
    unit: str = ""
    parent: str = ""  # of a field: the layer that it is in
    table: str = ""  # the table of a GeoPackage that is read or written, unless another is named
    suffix: str = ""  # of an output
    usual: bool = False  # of an output that is not required: a dialog makes it unless told not to
    unless: str = ""  # of an output: a dialog makes it by default, but only while this input is empty
    styled: bool = False  # of a raster output: a .qml is written beside it
    # These three come from the parameter's field in its tool's dataclass.
    name: str = ""
    required: bool = False
    choices: tuple[str, ...] = ()

    def for_field(self, name: str, annotation: Any) -> "Parameter":
        """This parameter as a tool's field. It is required if it has no default and cannot be None."""
        is_optional = NoneType in get_args(annotation)
        own_type = get_args(annotation)[0] if is_optional else annotation
        choices = get_args(own_type) if get_origin(own_type) is Literal else ()
        kind = Kind.CHOICE if choices else KIND_OF_TYPE.get(own_type, self.kind)
        required = not is_optional and self.default is None
        return replace(self, name=name, kind=kind, required=required, choices=choices)

    def check(self, value: Any) -> Any:
        """The value as the tool's function gets it."""
        if value is None or (isinstance(value, str | list | tuple) and not value):
            if self.required:
                raise InputError(f"`{self.name}` is missing. {self.help}")
            return self.default
        if self.kind in MANY:
            return [self._source(item) for item in (value if isinstance(value, list | tuple) else [value])]
        if self.kind in SOURCES or self.kind == Kind.MODEL:
            return self._source(value)
        if self.kind in (Kind.NUMBER, Kind.INTEGER):
            return self._number(value)
        if self.kind == Kind.CHOICE and value not in self.choices:
            raise InputError(f"`{self.name}` is '{value}'. Choose from {', '.join(self.choices)}.")
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    def _source(self, value: Any) -> Source:
        source = Source.parse(str(value))
        if source.is_service:
            if self.kind != Kind.IMAGERY:
                raise InputError(
                    f"{source} is a tile service, and `{self.name}` needs a file. Export it first."
                )
            return source
        if ADDRESS.match(source.path):
            if self.kind not in RASTERS:
                raise InputError(
                    f"{source} is an address, and `{self.name}` needs a file. Download it first."
                )
            return replace(source, path=f"/vsicurl/{source.path}")
        if GDAL_NAME.match(source.path) and self.kind in RASTERS:
            return source
        source = replace(source, path=os.path.abspath(os.path.expanduser(source.path)))
        if not os.path.exists(source.path):
            raise InputError(f"{source} does not exist. Check the path in `{self.name}`.")
        return source

    def _number(self, value: Any) -> float:
        low, high = self.limits
        whole = self.kind == Kind.INTEGER
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not low <= number <= high or (whole and number % 1):
            noun = "a whole number" if whole else "a number"
            raise InputError(
                f"`{self.name}` is {value}. Give {noun} from {low:g} to {high:g} {self.unit}".strip() + "."
            )
        return int(number) if whole else number


def parameter(label: str, help: str, kind: Kind = Kind.TEXT, **details: Any) -> Any:
    """A `Parameter` that a type checker accepts as the value of any field, as with `dataclasses.field`."""
    return Parameter(label, help, kind, **details)
