"""Height rasters, read as metres: each file in its own unit and band, and without its voids."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags, Resampling

from ..errors import InputError
from ..geo.grid import Grid
from ..geo.units import UNITS_M, named_unit_m, stated_height_unit, vertical_unit
from .files import Patch, RasterFile
from .mosaic import Mosaic

# The names that PDAL, `lidar-statistics` and mapping agencies give the band that each input needs.
BAND_NAMES = {
    "height": ("max", "elevation_max", "dsm", "surface", "ndsm", "chm", "height", "elevation"),
    "terrain": ("dtm", "terrain", "ground", "min", "elevation_min", "elevation"),
}
# Values that stand for nodata in files that do not declare it. Others lie outside the land's elevations.
VOID_VALUES = (-999, -9999, -99999, -32767, -32768, 32767, 65535, 99999)
LOWEST_LAND_M, HIGHEST_LAND_M = -500, 9000

_stated_unit_m = lru_cache(stated_height_unit)


@dataclass(frozen=True)
class Elevations:
    mosaic: Mosaic
    parameter: str  # "height" or "terrain"
    unit: str  # "auto", or a key of UNITS_M
    band: int | None
    zero_is_void: bool = False
    nodata_is_zero: bool = False
    void_m: float | None = None  # a value that stands for nodata, though the files do not declare it
    highest_m: float = HIGHEST_LAND_M

    def read(self, grid: Grid, resampling: Resampling = Resampling.bilinear) -> np.ndarray:
        """Metres, or NaN."""
        return self.mosaic.read(grid, self._load, np.array([np.nan], np.float32), resampling)[0][0]

    def band_of(self, file: RasterFile) -> int:
        dataset = self.mosaic.open(file)
        if self.band and self.band <= dataset.count:
            return self.band
        bands = [band for band in dataset.indexes if dataset.colorinterp[band - 1] != ColorInterp.alpha]
        by_name = {(dataset.descriptions[band - 1] or "").strip().lower(): band for band in bands}
        named = [by_name[name] for name in BAND_NAMES[self.parameter] if name in by_name]
        if self.band or not (named or len(bands) == 1):
            raise InputError(
                f"{file.path} has {dataset.count} band{'s' * (dataset.count > 1)}. "
                f"Give the number of the one that holds the elevations as `{self.parameter}_band`."
            )
        return (named or bands)[0]

    def unit_m(self, file: RasterFile) -> float:
        """Metres in a unit of this file's values: as the user says, else its band, else its CRS."""
        return UNITS_M.get(self.unit) or self._band_unit_m(file) or _stated_unit_m(file.crs)

    def states_unit(self, file: RasterFile) -> bool:
        """Whether this file's band or vertical CRS names a unit, so that it is not taken from x and y."""
        return bool(self._band_unit_m(file) or vertical_unit(file.crs))

    def _band_unit_m(self, file: RasterFile) -> float | None:
        return named_unit_m(self.mosaic.open(file).units[self.band_of(file) - 1] or "")

    def _load(self, patch: Patch) -> tuple[np.ndarray, np.ndarray]:
        band, unit_m = self.band_of(patch.file), self.unit_m(patch.file)
        stored = patch.read([band])
        scale, offset = patch.dataset.scales[band - 1], patch.dataset.offsets[band - 1]
        with np.errstate(over="ignore"):  # The nodata of 64-bit floats does not fit in 32 bits.
            metres = stored.astype(np.float32, copy=False) * (scale * unit_m) + offset * unit_m
        valid = _is_declared_valid(patch, band, stored[0])
        valid &= (metres[0] > LOWEST_LAND_M) & (metres[0] < self.highest_m)
        least, most = np.fmin.reduce(stored, axis=None), np.fmax.reduce(stored, axis=None)
        for value in VOID_VALUES:
            if least <= value <= most:
                valid &= stored[0] != value
        if stored.dtype == np.uint8:
            valid &= stored[0] != 255
        if self.void_m is not None:
            valid &= metres[0] != self.void_m
        if self.zero_is_void:
            valid &= (stored[0] != 0) & (metres[0] != 0)
        if self.nodata_is_zero:
            return np.where(valid, metres, np.float32(0)), np.ones_like(valid)
        return metres, valid


def _is_declared_valid(patch: Patch, band: int, stored: np.ndarray) -> np.ndarray:
    """A nodata value applies to each band by itself, and a mask to all."""
    if band > 1 and patch.dataset.mask_flag_enums[band - 1] == [MaskFlags.nodata]:
        return stored != patch.dataset.nodatavals[band - 1]
    return patch.unmasked()
