"""The strata of a map: the parts of it within each of which a sample is drawn at random.

They follow from the map alone, so a sample needs no field that would give the map's answer away.
Each code is a stratum. On a change map, unchanged ground near mapped change is set apart, because
that is where missed change is most likely.
"""

import hashlib
import json
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geo.codes import NODATA
from ..geo.filters import dilate
from ..geo.grid import Grid
from ..geo.region import Region
from ..raster.classes.reading import ClassRaster
from ..runtime.tiles import run_tiles

TILE_PX = 1024
NEAR_M = 5
NEAR = NODATA + 1  # a stratum's number is its class's code, plus this if it is near mapped change
STRATA = 2 * NEAR


def transitions_of(mapped: ClassRaster) -> list[tuple[str, str]]:
    """The earlier and the later class of each code of a change map. Any other map has none."""
    return [(before, after) for before, after in json.loads(mapped.tags.get("TRANSITIONS", "[]"))]


@dataclass(frozen=True)
class Census:
    """What one pass over the strata finds."""

    tile_cells: np.ndarray  # (tile, stratum)
    digest: str  # a fingerprint of every cell's stratum and place

    @property
    def cells(self) -> np.ndarray:
        return self.tile_cells.sum(axis=0)


@dataclass(frozen=True)
class Strata:
    mapped: ClassRaster
    region: Region

    @cached_property
    def is_change(self) -> np.ndarray:
        """For each stratum, whether the map shows change in it."""
        codes = [code for code, (before, after) in enumerate(transitions_of(self.mapped)) if before != after]
        return np.isin(np.arange(STRATA), codes)

    @cached_property
    def tiles(self) -> list[Grid]:
        return self.region.tiles(TILE_PX)

    def read(self, tile: Grid) -> np.ndarray:
        """Each cell's stratum, or NODATA."""
        near_px = round(NEAR_M / tile.cell_m) if self.is_change.any() else 0
        window = tile.padded(near_px)
        strata = self.mapped.read(window).astype(np.uint16)
        if near_px:
            changed = self.is_change[strata]
            strata[dilate(changed, near_px) & ~changed & (strata != NODATA)] += NEAR
        return np.where(self.region.covers(tile), strata[window.slices(tile)], NODATA)

    def census(self) -> Census:
        counts, digest = [], hashlib.sha256()
        for tile, (cells, checksum) in run_tiles(self._count, self.tiles):
            counts.append(cells)
            digest.update(json.dumps([tile.column, tile.row, checksum]).encode())
        return Census(np.array(counts), digest.hexdigest()[:16])

    def _count(self, tile: Grid) -> tuple[np.ndarray, int]:
        strata = self.read(tile)
        cells = np.bincount(strata.ravel(), minlength=STRATA)
        cells[NODATA] = 0
        return cells, zlib.crc32(strata.tobytes())
