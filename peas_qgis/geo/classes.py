"""Classes on the ground, from a class raster or from polygons with a class field."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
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
from ..seals import is_intact
from ..tools.source import Source
from .categories import category_names, tagged_names
from .crs import reproject_outline
from .grid import Grid
from .legend import BUILDING, NODATA, OTHER, STANDARD, TREE, Legend, find_code, legend_of
from .memory import recall
from .mosaic import Mosaic
from .raster_files import Patch, list_files
from .region import Region, choose_region
from .spread import spread_tiles
from .tiles import run_tiles
from .vectors import Layer, read_layer
from .xy_tables import TABLE_SUFFIXES

__all__ = ["BUILDING", "NODATA", "OTHER", "STANDARD", "TREE"]

SAME_CODES = np.arange(NODATA + 1, dtype=np.uint8)
SCAN_PX = 1024
MOST_SCANNED_TILES = 64  # outside the wanted ground, in which an untagged raster's codes are looked for
MOST_SEALED_BYTES = 2**26  # A seal is checked in memory.


class Classes(Protocol):
    def legend(self, wanted: shapely.Geometry | None = None, crs: CRS | None = None) -> Legend:
        """What the codes mean. It has at least those on the `wanted` ground, which is in `crs`."""

    def read(self, grid: Grid) -> np.ndarray:
        """Each cell's code, or NODATA."""

    def footprint(self, crs: CRS) -> shapely.Geometry: ...


class ClassRaster:
    """A raster of class codes."""

    def __init__(self, source: Source, parameter: str | None = None) -> None:
        self.mosaic = Mosaic(list_files([source]), parameter)
        self.grid = self.mosaic.grid
        dataset = self.mosaic.open(self.mosaic.files[0])
        if dataset.count > 1:
            raise InputError(
                f"{source} has {dataset.count} bands. Choose a raster with one band of class codes."
            )
        self.tags: dict[str, str] = dataset.tags()
        self._tagged = tagged_names(dataset)
        self.merging = SAME_CODES  # a table from the stored codes to those that are read

    def __str__(self) -> str:
        return self.mosaic.name

    @cached_property
    def names(self) -> dict[int, str]:
        return self.legend().names

    def legend(self, wanted: shapely.Geometry | None = None, crs: CRS | None = None) -> Legend:
        if wanted is not None:
            wanted = reproject_outline(wanted, crs or self.grid.crs, self.grid.crs)
        region = choose_region(self.grid, self.mosaic.footprint, wanted, self)
        if self._tagged and self._is_as_we_wrote_it(min(region.grid.size, MOST_SEALED_BYTES)):
            return legend_of(self, [], self._tagged)
        codes = self._codes_in(Region(self.grid, region.outline).tiles(SCAN_PX))
        if self._tagged:
            return legend_of(self, codes, self._tagged)
        if wanted is not None:
            # Ground elsewhere is sampled too, so that every extent of a map gets the same classes.
            everywhere = Region(self.grid, self.mosaic.footprint)
            codes = codes | self._codes_in(spread_tiles(everywhere, SCAN_PX, MOST_SCANNED_TILES))
        # A product's categories list every class that it has anywhere, and often its fill value too.
        categories = category_names(self.mosaic.open(self.mosaic.files[0]))
        return legend_of(self, codes, {code: categories[code] for code in codes if code in categories})

    def named(self, legend: Legend) -> "ClassRaster":
        """This raster with the legend's names. Codes of one name are read as the first of them."""
        raster = copy(self)
        table, raster.names = legend.merged()
        raster.merging = table if raster.names != legend.names else SAME_CODES
        return raster

    def read(self, grid: Grid) -> np.ndarray:
        resampling = Resampling.mode if grid.cell_m > 2.5 * self.grid.cell_m else Resampling.nearest
        codes = self.mosaic.read(grid, _load_codes, np.array([NODATA], np.uint8), resampling)[0][0]
        return codes if self.merging is SAME_CODES else self.merging[codes]

    def footprint(self, crs: CRS) -> shapely.Geometry:
        return self.mosaic.footprint_in(crs)

    def _is_as_we_wrote_it(self, most_bytes: int) -> bool:
        """Whether its seal shows that nobody has painted in new codes, if that is quicker than a search."""
        path = Path(self.mosaic.files[0].path)
        if len(self.mosaic.files) > 1 or not path.is_file() or path.stat().st_size > most_bytes:
            return False
        return recall(("sealed", self.mosaic.version), lambda: is_intact(path.read_bytes()))

    def _codes_in(self, tiles: list[Grid]) -> set[int]:
        known: dict[Grid, list[int]] = recall(("codes by tile", self.mosaic.version), dict)
        unread = [tile for tile in tiles if tile not in known]
        for tile, counts in run_tiles(lambda tile: count_codes(self.read(tile)), unread):
            known[tile] = np.flatnonzero(counts[:NODATA]).tolist()
        return {code for tile in tiles for code in known[tile]}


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

    own_legend: Legend
    layer: Layer
    codes: np.ndarray
    index: shapely.STRtree
    between: int = NODATA

    def legend(self, wanted: shapely.Geometry | None = None, crs: CRS | None = None) -> Legend:
        return self.own_legend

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
    if source.path.lower().endswith(TABLE_SUFFIXES):  # GDAL would take points in rows for an XYZ grid.
        return False
    try:
        with rasterio.open(source.path):
            return source.layer is None
    except RasterioIOError:
        return source.path.lower().endswith((".tif", ".tiff", ".vrt")) or source.files(()) != [source]


def open_classes(
    source: Source,
    parameter: str,
    field: str | None,
    crs: CRS,
    background: bool = False,
    known: dict[int, str] | None = None,
) -> Classes:
    """Classes for reading on grids in `crs`. With `background`, ground between polygons is "other"."""
    if is_raster(source):
        return ClassRaster(source, parameter)
    layer = read_layer(source).polygons().to(crs)
    layer = layer.take(np.argsort(-shapely.area(layer.geometries), kind="stable"))
    codes, legend = encode(layer.labels(field), known or STANDARD, source)
    between = NODATA
    if background:
        legend, between = with_background(legend)
    return ClassPolygons(legend, layer, codes, shapely.STRtree(layer.geometries), between)


def with_background(legend: Legend) -> tuple[Legend, int]:
    """The legend of a layer that is complete, and the code of the ground that it leaves blank."""
    code = find_code("other", legend.names)
    if code is None:
        is_mask = OTHER in legend.unnamed and len(legend.names) > 1
        code = OTHER if is_mask else min(set(range(NODATA)) - set(legend.names))
    names = dict(sorted((legend.names | {code: "other"}).items()))
    return replace(legend, names=names, is_partial=False), code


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
            code = find_code(word, names)
            codes[word] = free.pop(0) if code is None else code
            names.setdefault(codes[word], word)
        legend = legend_of(source, [], {code: names[code] for code in codes.values()})
    coded = np.array([codes.get(label, NODATA) for label in labels], np.uint8)
    return coded, replace(legend, is_partial=True)
