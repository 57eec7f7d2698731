"""A raster of class codes: which codes it holds, and what it says that they mean."""

import json
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.enums import Resampling

from ...errors import InputError
from ...geo.codes import NODATA, OTHER, count_codes
from ...geo.crs import reproject_outline
from ...geo.grid import Grid
from ...geo.region import Region, choose_region
from ...geo.spread import spread_tiles
from ...runtime.cache import cached
from ...runtime.seals import is_intact
from ...runtime.tiles import run_tiles
from ...tools.source import Source
from ..files import Patch, list_files
from ..mosaic import Mosaic
from .categories import category_names, tagged_names
from .legend import Legend, legend_of, placeholder, with_background

SAME_CODES = np.arange(NODATA + 1, dtype=np.uint8)
WHITE = NODATA - 1  # the code that stands for the 255 of a mask of 0 and 255
MODE_RATIO = 2.5  # A cell this many times as large as the raster's takes the commonest code in it.
SCAN_PX = 1024
MOST_SCANNED_TILES = 64  # outside the wanted ground, in which an untagged raster's codes are looked for
MOST_SEALED_BYTES = 2**26  # A seal is checked in memory.


class ClassRaster:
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
        may_be_mask = not self._tagged and dataset.nodata != NODATA
        self._is_white_mask = may_be_mask and self._sampled_codes() <= {OTHER, NODATA}

    def __str__(self) -> str:
        return self.mosaic.name

    @cached_property
    def names(self) -> dict[int, str]:
        return self.legend().names

    @property
    def method(self) -> str:
        """How the map was made: its tool, model and rules. An update keeps its earlier map's."""
        parameters = json.loads(self.tags.get("PEAS_PARAMETERS", "{}"))
        made_by = [self.tags.get("PEAS_TOOL"), self.tags.get("PEAS_MODEL"), "labels" in parameters]
        return self.tags.get("PEAS_METHOD") or json.dumps(
            [*made_by, parameters.get("rules"), parameters.get("tree_height")]
        )

    def legend(self, wanted: shapely.Geometry | None = None, crs: CRS | None = None) -> Legend:
        if wanted is not None:
            wanted = reproject_outline(wanted, crs or self.grid.crs, self.grid.crs)
        region = choose_region(self.grid, self.mosaic.footprint, wanted, self)
        if self._tagged and self._is_as_we_wrote_it(min(region.grid.size, MOST_SEALED_BYTES)):
            return legend_of(self, [], self._tagged)
        codes = self._codes_in(Region(self.grid, region.outline).tiles(SCAN_PX))
        if self._tagged:
            return legend_of(self, codes - {NODATA}, self._tagged)
        if wanted is not None:
            # Ground elsewhere is sampled too, so that every extent of a map gets the same classes.
            codes = codes | self._sampled_codes()
        # A product's categories list every class that it has anywhere, and often its fill value too.
        categories = category_names(self.mosaic.open(self.mosaic.files[0]))
        stated = {code: categories[code] for code in codes if code in categories}
        if self._is_white_mask and NODATA in codes:
            stated[WHITE] = placeholder(NODATA)
        absent = {code: name for code, name in categories.items() if code not in codes}
        return replace(legend_of(self, codes - {NODATA}, stated), absent=absent)

    def named(self, legend: Legend) -> "ClassRaster":
        """This raster with the legend's names. Codes of one name are read as the first of them."""
        raster = copy(self)
        table, raster.names = legend.merged()
        raster.merging = table if raster.names != legend.names else SAME_CODES
        return raster

    def filled(self, code: int) -> "ClassRaster":
        raster = copy(self)
        raster.merging = np.where(self.merging == NODATA, np.uint8(code), self.merging)
        return raster

    def with_open_ground(self, legend: Legend) -> "ClassRaster":
        """In a raster of one class, such as a mask of buildings, nodata is the ground between them."""
        return self.filled(with_background(legend)[1]) if legend.is_one_class and not legend.absent else self

    def read(self, grid: Grid) -> np.ndarray:
        codes, valid = self._read_stored(grid)
        if self._is_white_mask:
            codes[valid & (codes == NODATA)] = WHITE
        return codes if self.merging is SAME_CODES else self.merging[codes]

    def footprint(self, crs: CRS) -> shapely.Geometry:
        return self.mosaic.footprint_in(crs)

    def _read_stored(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        resampling = Resampling.mode if grid.cell_m > MODE_RATIO * self.grid.cell_m else Resampling.nearest
        codes, valid = self.mosaic.read(grid, _load_codes, np.array([NODATA], np.uint8), resampling)
        return codes[0], valid

    def _is_as_we_wrote_it(self, most_bytes: int) -> bool:
        """Whether its seal shows that nobody has painted in new codes, if that is quicker than a search."""
        path = Path(self.mosaic.files[0].path)
        if len(self.mosaic.files) > 1 or not path.is_file() or path.stat().st_size > most_bytes:
            return False
        return cached(("sealed", self.mosaic.version), lambda: is_intact(path.read_bytes()))

    def _sampled_codes(self) -> set[int]:
        everywhere = Region(self.grid, self.mosaic.footprint)
        return self._codes_in(spread_tiles(everywhere, SCAN_PX, MOST_SCANNED_TILES))

    def _codes_in(self, tiles: list[Grid]) -> set[int]:
        """The stored codes, which include 255 if the file does not declare that to be nodata."""

        def find_codes(tile: Grid) -> list[int]:
            codes, valid = self._read_stored(tile)
            counts = count_codes(codes)
            counts[NODATA] -= valid.size - np.count_nonzero(valid)
            return np.flatnonzero(counts).tolist()

        known: dict[Grid, list[int]] = cached(("codes by tile", self.mosaic.version), dict)
        known.update(run_tiles(find_codes, [tile for tile in tiles if tile not in known]))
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
