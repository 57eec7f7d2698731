"""Classes on the ground, from a class raster or from polygons with a class field."""

import json
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
import rasterio
import shapely
from rasterio.crs import CRS
from rasterio.enums import Resampling
from rasterio.errors import RasterioIOError
from rasterio.features import rasterize

from ..errors import InputError
from ..tools.source import Source
from .crs import reproject_outline
from .grid import Grid
from .memory import recall
from .mosaic import Mosaic
from .raster_files import Patch, list_files
from .region import Region
from .tiles import run_tiles
from .vectors import Layer, read_layer

OTHER, TREE, BUILDING, NODATA = 0, 1, 2, 255
STANDARD = {OTHER: "other", TREE: "tree", BUILDING: "building"}


class Classes(Protocol):
    @property
    def names(self) -> dict[int, str]: ...

    def read(self, grid: Grid) -> np.ndarray:
        """Each cell's code, or NODATA."""

    def footprint(self, crs: CRS) -> shapely.Geometry: ...


class ClassRaster:
    """A raster of class codes. Without a CLASSES tag, the codes that it holds name themselves."""

    def __init__(self, source: Source) -> None:
        self.mosaic = Mosaic(list_files([source]))
        self.grid = self.mosaic.grid
        dataset = self.mosaic.open(self.mosaic.files[0])
        if dataset.count > 1:
            raise InputError(
                f"{source} has {dataset.count} bands. Choose a raster with one band of class codes."
            )
        self.tags: dict[str, str] = dataset.tags()
        if "CLASSES" in self.tags:
            self.names = {int(code): name for code, name in json.loads(self.tags["CLASSES"]).items()}
            return
        codes = recall(("codes", self.mosaic.version), self._find_codes)
        standard = set(codes) <= set(STANDARD)
        self.names = STANDARD if standard else {code: f"class {code}" for code in codes}

    def __str__(self) -> str:
        return self.mosaic.name

    def read(self, grid: Grid) -> np.ndarray:
        resampling = Resampling.mode if grid.cell_m > 2.5 * self.grid.cell_m else Resampling.nearest
        return self.mosaic.read(grid, _load_codes, np.array([NODATA], np.uint8), resampling)[0][0]

    def footprint(self, crs: CRS) -> shapely.Geometry:
        return self.mosaic.footprint_in(crs)

    def _find_codes(self) -> list[int]:
        tiles = Region(self.grid, self.mosaic.footprint).tiles(1024)
        counts = sum(counts for _, counts in run_tiles(lambda tile: count_codes(self.read(tile)), tiles))
        return np.flatnonzero(np.asarray(counts)[:NODATA]).tolist()


def _load_codes(patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    values, valid = patch.read([1]), patch.unmasked()
    if values.dtype == np.uint8:
        return values, valid
    valid &= np.isfinite(values[0])
    codes = np.where(valid, values, 0).astype(np.float32).clip(0, NODATA).astype(np.uint8)
    if (wrong := valid & (codes != values)).any():
        raise InputError(
            f"{patch.file.path} holds the value {values[wrong][0]:g}. Class codes are whole numbers from 0 "
            "to 254: reclassify it or, if that value means no data, set it as the raster's nodata."
        )
    return codes, valid


def count_codes(codes: np.ndarray) -> np.ndarray:
    """How many of a tile's cells have each code, NODATA included."""
    return cv2.calcHist([codes], [0], None, [NODATA + 1], [0, NODATA + 1]).ravel().astype(int)


@dataclass(frozen=True)
class ClassPolygons:
    """Polygons with their codes, the largest first so that small ones show. `between` fills the rest."""

    names: dict[int, str]
    layer: Layer
    codes: np.ndarray
    index: shapely.STRtree
    between: int

    def read(self, grid: Grid) -> np.ndarray:
        near = np.sort(self.index.query(grid.outline))
        if not len(near):
            return np.full(grid.shape, self.between, np.uint8)
        shapes = zip(self.layer.geometries[near], self.codes[near].tolist(), strict=True)
        return rasterize(shapes, grid.shape, self.between, transform=grid.transform, dtype="uint8")

    def footprint(self, crs: CRS) -> shapely.Geometry:
        return reproject_outline(
            shapely.box(*shapely.total_bounds(self.layer.geometries)), self.layer.crs, crs
        )


def is_raster(source: Source) -> bool:
    try:
        with rasterio.open(source.path):
            return source.layer is None
    except RasterioIOError:
        return source.path.lower().endswith((".tif", ".tiff", ".vrt")) or source.files(()) != [source]


def open_classes(
    source: Source, field: str | None, crs: CRS, background: bool, known: dict[int, str] | None = None
) -> Classes:
    """Classes for reading on grids in `crs`. With `background`, ground between polygons is "other"."""
    if is_raster(source):
        return ClassRaster(source)
    layer = read_layer(source).polygons().to(crs)
    layer = layer.take(np.argsort(-shapely.area(layer.geometries), kind="stable"))
    codes, names = encode(layer.labels(field), known or STANDARD, source)
    if background and "other" not in names.values():
        names[min(set(range(NODATA)) - set(names))] = "other"
    between = next(code for code, name in names.items() if name == "other") if background else NODATA
    return ClassPolygons(
        dict(sorted(names.items())), layer, codes, shapely.STRtree(layer.geometries), between
    )


def encode(labels: np.ndarray, known: dict[int, str], source: object) -> tuple[np.ndarray, dict[int, str]]:
    """A code for each label, and each code's name. Numbers are their own codes; blanks are NODATA."""
    words = sorted(set(labels) - {""})
    if all(word.isdigit() and int(word) < NODATA for word in words):
        codes = {word: int(word) for word in words}
        named = known if set(codes.values()) <= set(known) else {}
        names = {code: named.get(code, f"class {code}") for code in codes.values()}
    else:
        by_name = {name.casefold(): code for code, name in known.items()}
        free = [code for code in range(NODATA) if code not in known]
        if len(words) > len(free):
            raise InputError(f"{source} has {len(words)} classes, which is too many. Check `class_field`.")
        codes = {word: by_name[word] if word in by_name else free.pop(0) for word in words}
        names = {code: known.get(code, word) for word, code in codes.items()}
    return np.array([codes.get(label, NODATA) for label in labels], np.uint8), names


def translate(theirs: dict[int, str], ours: dict[int, str]) -> tuple[np.ndarray, dict[int, str]]:
    """A table from their codes to ours, and all the names. Classes pair by name, or if unnamed by code."""
    table, names = np.arange(NODATA + 1, dtype=np.uint8), dict(ours)
    by_name = {name.casefold(): code for code, name in ours.items()}
    for code, name in theirs.items():
        if name.casefold() in by_name:
            table[code] = by_name[name.casefold()]
        elif code not in ours or f"class {code}" not in (name, ours[code]):
            table[code] = code if code not in names else min(set(range(NODATA)) - set(names) - set(theirs))
            names[int(table[code])] = name
    return table, names
