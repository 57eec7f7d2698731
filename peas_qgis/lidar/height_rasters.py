"""Heights above ground, from a raster of them or from a surface model and perhaps its terrain."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely
from rasterio.enums import Resampling

from ..errors import InputError
from ..geo.grid import Grid
from ..geo.region import Region, all_blank, choose_region, no_overlap
from ..raster.elevations import Elevations
from ..raster.files import list_files
from ..raster.mosaic import Mosaic
from ..runtime.cache import cached
from ..runtime.progress import log
from ..runtime.workspace import Workspace
from ..tools.source import Source
from .terrain.ground import CELL_M as COARSE_M
from .terrain.height_checks import Reading, settle_reading
from .terrain.sheets import SHEET_MARGIN_PX, Layers, make_terrain

COARSEST_M = 2.5
SHORE_M = 2.0  # Zeros beside land that is this near zero are the sea. Beside higher land they are a void.


def open_surface(source: Source, unit: str, band: int | None) -> Elevations:
    return Elevations(Mosaic(list_files([source]), "height"), "height", unit, band)


def open_terrain(
    source: Source | None, unit: str, band: int | None, surface: Elevations
) -> Elevations | None:
    if not source:
        return None
    mosaic = Mosaic(list_files([source]), "terrain")
    return Elevations(mosaic, "terrain", surface.unit if unit == "auto" else unit, band, zero_is_void=True)


def height_region(
    surface: Elevations, terrain: Elevations | None, wanted: shapely.Geometry | None, cell_m: float
) -> Region:
    """The wanted ground that has heights, in cells of this size."""
    mosaic = surface.mosaic
    if coarse := mosaic.coarser_than(COARSEST_M, wanted):
        file, file_cell_m = coarse
        raise InputError(
            f"{file.path} has cells of {file_cell_m:.3g} m, too coarse to show a tree. "
            f"Use a `height` of {COARSEST_M} m or finer, or leave that ground out with `area`."
        )
    grid = mosaic.grid.with_cells(cell_m).within(mosaic.grid.bounds)
    region = choose_region(grid, mosaic.footprint, wanted, mosaic.name)
    if not terrain:
        return region
    under = terrain.mosaic.footprint_in(grid.crs)
    if not region.outline.intersects(under):
        raise no_overlap(mosaic.name, terrain.mosaic.name)
    return choose_region(region.grid, region.outline, under, mosaic.name)


@dataclass(frozen=True)
class Heights:
    surface: Elevations
    terrain: Elevations | None
    found_ground: Layers | None  # None if the surface holds heights above ground already

    def read(self, window: Grid) -> np.ndarray:
        """Metres above ground, or NaN, on a window of the rules' cells."""
        height = self.surface.read(window)
        if not self.found_ground:
            return height
        # Terrain models often leave out the ground under buildings.
        ground = self.terrain.read(window) if self.terrain else np.full_like(height, np.nan)
        ground = np.where(np.isnan(ground), self.found_ground.under(window, 1)[0], ground)
        height -= ground
        may_be_sea = np.isnan(height) & (np.abs(ground) < SHORE_M)
        if may_be_sea.any():
            height[may_be_sea & (replace(self.surface, zero_is_void=False).read(window) == 0)] = 0
        return height


def above_ground(
    surface: Elevations, terrain: Elevations | None, kind: str, region: Region, workspace: Workspace
) -> Heights:
    """Judge what the surface holds and, if that is elevations, find the ground in and around the region."""
    mosaic, reading = surface.mosaic, _choose_reading(surface, terrain, kind, region)
    log.info(f"{mosaic.name} holds {'heights above ground' if reading.above_ground else 'elevations'}")
    surface = replace(surface, void_m=reading.void_m, zero_is_void=reading.zero_is_void)
    surface = replace(surface, nodata_is_zero=reading.nodata_is_zero)
    if reading.above_ground:
        return Heights(surface, None, None)
    terrain = replace(terrain, void_m=reading.terrain_void_m) if terrain else None
    around = mosaic.footprint & region.outline.buffer(SHEET_MARGIN_PX * COARSE_M / mosaic.grid.unit_m)
    read_lows = partial(_read_lows, surface, terrain)
    read_lowest = partial(_read_lowest, surface) if terrain else None
    ground = make_terrain(workspace, read_lows, mosaic.grid, around, 256, read_lowest=read_lowest)
    return Heights(surface, terrain, ground)


def _choose_reading(surface: Elevations, terrain: Elevations | None, kind: str, wanted: Region) -> Reading:
    """The whole raster is judged, so that every area of it is read in the same way."""
    grid, footprint = surface.mosaic.grid, surface.mosaic.footprint
    if terrain:
        footprint &= terrain.mosaic.footprint_in(grid.crs)
    inputs = [(given.mosaic.version, given.unit, given.band) for given in (surface, terrain) if given]
    whole = Region(grid, footprint)
    reading = cached(("height reading", kind, *inputs), lambda: settle_reading(surface, terrain, kind, whole))
    # The sample of a raster that is nearly all blank can miss the wanted ground.
    reading = reading or settle_reading(surface, terrain, kind, Region(grid, wanted.outline))
    if not reading:
        raise all_blank(surface.mosaic.name)
    return reading


def _read_lowest(surface: Elevations, window: Grid) -> np.ndarray:
    return surface.read(window, Resampling.min)


def _read_lows(surface: Elevations, terrain: Elevations | None, tile: Grid) -> np.ndarray:
    """The layers of `terrain.LOWS`. All of a raster counts as seen, since its gaps do not tell of water."""
    unknown = np.full(tile.shape, np.nan, np.float32)
    ground = terrain.read(tile, Resampling.average) if terrain else unknown
    lowest = unknown if terrain else _read_lowest(surface, tile)
    return np.stack([ground, lowest, np.zeros_like(unknown), unknown, unknown])
