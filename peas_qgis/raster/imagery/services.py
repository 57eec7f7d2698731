"""Imagery from an XYZ, WMTS or WMS service, fetched once through GDAL into a scratch file."""

import logging
import re
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.io import MemoryFile
from rasterio.windows import Window

from ...errors import InputError
from ...geo.crs import working_crs
from ...geo.grid import Grid
from ...geo.region import Region, no_overlap
from ...runtime.progress import log, stage
from ...runtime.tiles import run_tiles
from ...tools.source import Source
from ...vector.area import AreaOfInterest
from ..writing import raster_writer

MOST_TILES = 20_000  # about 100 km² at 0.3 m. More needs the provider's own bulk download.
DEGREE_M = 111_000
COARSE_ENOUGH = 1.25  # times the wanted cell size, for a zoom level
CONTEXT_PX = 144  # of the wanted cells: as far as a network looks, so that adjoining extents agree
REQUESTS, RETRY_PAUSES_S = 4, (0.25, 0.75, 2.25)  # at a time, and before each new attempt at a tile


def fetch_service(source: Source, aoi: AreaOfInterest, resolution_m: float, scratch: Path) -> Source:
    """The wanted ground as a file, from the coarsest zoom level that suits this resolution."""

    # What GDAL logs about a request includes its address, which may hold a key.
    quiet = logging.getLogger("rasterio")
    level = quiet.level
    quiet.setLevel(logging.CRITICAL)
    settings = {"GDAL_ENABLE_WMS_CACHE": "NO", "GDAL_MAX_CONNECTIONS": 1}
    environment = rasterio.Env(GDAL_HTTP_HEADERS=source.headers or "", **settings)
    capabilities = MemoryFile((source.capabilities or "").encode(), ext=".xml")
    try:
        with environment, capabilities, stage(0, 0.3):
            if source.capabilities:
                where = f"<GDAL_WMTS><GetCapabilitiesUrl>{capabilities.name}</GetCapabilitiesUrl>"
                source = replace(source, path=source.path.replace("<GDAL_WMTS>", where))
            return _fetch(source, aoi, resolution_m, scratch)
    except RasterioError as error:
        raise _failure(source, error) from None
    finally:
        quiet.setLevel(level)


def _failure(source: Source, error: RasterioError) -> InputError:
    """The cause without GDAL's own words, which may quote the address."""
    status = re.search(r"status code: ([1-9]\d\d)|error code : (\d+)", str(error.__cause__ or error))
    cause = f"answered with HTTP {status[1] or status[2]}" if status else "did not answer with an image"
    return InputError(
        f"{source} {cause}. Check that the layer draws in QGIS over all the area, and try again."
    )


def _fetch(source: Source, aoi: AreaOfInterest, resolution_m: float, scratch: Path) -> Source:
    with rasterio.open(source.path) as finest:
        if (wanted := aoi.outline(finest.crs)) is None:
            raise InputError(f"{source} is a tile service, so it needs an `area` or an `extent` to scan.")
        centre = wanted.centroid.coords[0]
        unit_m = working_crs(finest.crs, *centre)[1] if finest.crs.is_projected else DEGREE_M
        cells_m = [factor * finest.res[0] * unit_m for factor in finest.overviews(1)]
        coarser = sum(cell_m <= COARSE_ENOUGH * resolution_m for cell_m in cells_m)
    open_level = partial(rasterio.open, source.path, overview_level=coarser - 1 if coarser else None)
    with open_level() as level:
        corner, side = (level.bounds.left, level.bounds.top), level.block_shapes[0][0]
        world = Grid(level.crs, unit_m, level.res[0], corner, 0, 0, level.width, level.height)
    outline = wanted.buffer(CONTEXT_PX * resolution_m / unit_m, join_style="mitre")
    grid = world.around(outline.bounds).padded(0, side) & world
    if not grid.size:
        raise no_overlap(source, "the area or extent")
    if (count := outline.area / (side * world.cell) ** 2) > MOST_TILES:
        raise InputError(
            f"That is about {count:,.0f} tiles of {source}, and the limit is {MOST_TILES:,}. "
            "Choose a smaller `area` or `extent`."
        )
    tiles, path = Region(grid, outline).tiles(side), scratch / f"{uuid.uuid4().hex}.tif"
    log.info(f"Fetching {len(tiles):,} tiles at {world.cell_m:.2g} m")
    local = threading.local()

    def request(tile: Grid) -> np.ndarray:
        if not hasattr(local, "level"):
            local.level = open_level()
        return local.level.read(window=Window.from_slices(*world.slices(tile)))

    # The bands get no names, so that their order is checked as any file's is.
    with raster_writer(path, grid, [""] * 3, "uint8", 0, {}, photometric="rgb") as write:
        for tile, pixels in run_tiles(partial(_read_tile, source, request), tiles, threads=REQUESTS):
            write(tile, pixels)
    return Source(str(path), title=str(source))


def _read_tile(source: Source, request: Callable[[Grid], np.ndarray], tile: Grid) -> np.ndarray:
    """RGB, with 0 for no data. A tile of one colour is a placeholder, and not ground."""
    for pause_s in [*RETRY_PAUSES_S, None]:
        try:
            bands = request(tile)
            break
        except RasterioError as error:
            if pause_s is None:
                raise _failure(source, error) from None
            time.sleep(pause_s)
    rgb = bands[[0, 1, 2] if len(bands) > 2 else [0, 0, 0]]
    shown = bands[-1] > 0 if len(bands) in (2, 4) else np.ones(rgb.shape[1:], bool)
    return rgb.clip(1) * (shown & (np.ptp(rgb, axis=(1, 2)) > 2).any())
