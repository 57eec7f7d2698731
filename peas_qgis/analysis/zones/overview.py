"""A class raster of any size, reduced to a picture's cells."""

from functools import partial

import numpy as np
from rasterio.enums import Resampling

from ...geo.codes import NODATA
from ...geo.crs import reproject_outline
from ...geo.grid import Grid
from ...geo.region import Region, no_overlap
from ...raster.classes.legend import apply_class_names
from ...raster.classes.reading import SCAN_PX, ClassRaster
from ...raster.mosaic import warp
from ...runtime.tiles import run_tiles


def read_overview(
    mapped: ClassRaster, class_names: str | None, grid: Grid, zones_name: str
) -> tuple[np.ndarray, dict[int, str]]:
    """Its codes on the grid, and their names."""
    ground = mapped.footprint(grid.crs) & grid.outline
    if not ground.area:
        raise no_overlap(zones_name, mapped)
    (legend,) = apply_class_names(class_names, map=mapped.legend(ground, grid.crs))
    mapped = mapped.named(legend)
    codes = np.full(grid.shape, NODATA, np.uint8)
    tile_px = max(int(SCAN_PX * mapped.grid.cell_m / grid.cell_m), 1)
    for tile, part in run_tiles(partial(_sample, mapped), Region(grid, ground).tiles(tile_px)):
        codes[grid.slices(tile)] = part
    return codes, mapped.names


def _sample(mapped: ClassRaster, tile: Grid) -> np.ndarray:
    """The code at each cell's centre. The commonest code in it would hide scattered trees."""
    window = mapped.grid.around(reproject_outline(tile.outline, tile.crs, mapped.grid.crs).bounds)
    codes = warp(mapped.read(window)[None], window.transform, window.crs, tile, Resampling.nearest)
    return np.nan_to_num(codes[0], nan=NODATA)
