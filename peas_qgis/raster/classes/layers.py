"""Classes from whatever the user gives: a class raster, or polygons with a class field."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import rasterio
import shapely
from rasterio.crs import CRS
from rasterio.errors import RasterioIOError
from rasterio.features import rasterize

from ...errors import InputError
from ...geo.codes import NODATA, STANDARD
from ...geo.crs import reproject_outline
from ...geo.grid import Grid
from ...tools.source import Source
from ...vector.layer import Layer
from ...vector.reading import read_layer
from ...vector.xy_tables import TABLE_SUFFIXES
from ..folders import GRIDS, IMAGES, list_tiles
from .legend import Legend, as_name, find_code, legend_of
from .reading import ClassRaster


class Classes(Protocol):
    def legend(self, wanted: shapely.Geometry | None = None, crs: CRS | None = None) -> Legend:
        """What the codes mean. It has at least those on the `wanted` ground, which is in `crs`."""

    def read(self, grid: Grid) -> np.ndarray:
        """Each cell's code, or NODATA."""

    def footprint(self, crs: CRS) -> shapely.Geometry: ...

    def filled(self, code: int) -> Self:
        """The same classes, with this code on the ground that they leave blank."""


@dataclass(frozen=True)
class ClassPolygons:
    """Polygons with their codes, the largest first so that small ones show. `between` fills the rest."""

    own_legend: Legend
    layer: Layer
    codes: np.ndarray
    index: shapely.STRtree
    between: int = NODATA

    def legend(self, wanted: shapely.Geometry | None = None, crs: CRS | None = None) -> Legend:
        return self.own_legend

    def filled(self, code: int) -> "ClassPolygons":
        return replace(self, between=code)

    def read(self, grid: Grid) -> np.ndarray:
        near = np.sort(self.index.query(grid.outline))
        shapes = zip(self.layer.geometries[near], self.codes[near].tolist(), strict=True)
        return rasterize(shapes, grid.shape, self.between, transform=grid.transform, dtype="uint8")

    def footprint(self, crs: CRS) -> shapely.Geometry:
        box = shapely.box(*shapely.total_bounds(self.layer.geometries))
        return reproject_outline(box, self.layer.crs, crs)


def is_raster(source: Source) -> bool:
    path = source.path.lower()
    if path.endswith(TABLE_SUFFIXES):  # GDAL would take points in rows for an XYZ grid.
        return False
    try:
        with rasterio.open(source.path):
            return source.layer is None
    except RasterioIOError:
        if path.endswith(".zip"):
            return any(tile.path.lower().endswith((*IMAGES, *GRIDS)) for tile in list_tiles(source))
        is_folder_of_tiles = Path(source.path).is_dir() and not path.endswith(".gdb")
        return is_folder_of_tiles or path.endswith((".tif", ".tiff", ".vrt"))


@dataclass(frozen=True)
class ClassInput:
    """A raster or polygons of classes, the parameter that gave it, and what the user said of its classes."""

    source: Source
    parameter: str
    class_field: str | None = None
    class_names: str | None = None

    def __str__(self) -> str:
        return str(self.source)

    def open(self, crs: CRS, known: dict[int, str] | None = None) -> Classes:
        """The classes, for reading on grids in `crs`. A name among the `known` keeps its code."""
        if is_raster(self.source):
            return ClassRaster(self.source, self.parameter)
        layer = read_layer(self.source).polygons().to(crs)
        layer = layer.take(np.argsort(-shapely.area(layer.geometries), kind="stable"))
        if self.class_field or layer.find("class"):
            labels = layer.labels(self.class_field)
        elif re.fullmatch(r"\s*(\w+:)?1\s*=[^=]+", self.class_names or ""):
            labels = np.full(len(layer), "1", object)
        else:
            raise InputError(
                f"{layer.name} has no field 'class' (its fields: {', '.join(layer.fields) or 'none'}). Set "
                "`class_field` or, if all its polygons have one class, name it with `class_names`, as in "
                "1=building."
            )
        codes, legend = encode(labels, known or STANDARD, self.source)
        return ClassPolygons(legend, layer, codes, shapely.STRtree(layer.geometries))


def encode(labels: np.ndarray, known: dict[int, str], source: object) -> tuple[np.ndarray, Legend]:
    """A code for each label, and what the codes mean.

    Numbers are their own codes, a name has its code among the `known` if it is one, and a blank is NODATA.
    """
    words = sorted(set(labels) - {""})
    if all(word.isdecimal() and int(word) < NODATA for word in words):
        codes = {word: int(word) for word in words}
        legend = legend_of(source, codes.values(), {}, known)
    else:
        free = [code for code in range(NODATA) if code not in known]
        if len(words) > len(free):
            raise InputError(f"{source} has {len(words)} classes, which is too many. Check `class_field`.")
        codes, names = {}, dict(known)
        for word in words:
            name = as_name(word)
            code = find_code(name, names)
            codes[word] = free.pop(0) if code is None else code
            names.setdefault(codes[word], name)
        legend = legend_of(source, [], {code: names[code] for code in codes.values()})
    coded = np.array([codes.get(label, NODATA) for label in labels], np.uint8)
    return coded, replace(legend, is_partial=True)
