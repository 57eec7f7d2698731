"""Writing rasters tile by tile. Tiles that are never written are nodata, and take no space."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from ..errors import writing
from ..geo.codes import NODATA
from ..geo.grid import Grid
from ..present.scales import Colour
from ..present.styles import class_colours, raster_style
from ..runtime.seals import seal, with_seal

Write = Callable[[Grid, np.ndarray], None]

SPARSE = {"sparse_ok": True, "bigtiff": "if_safer"}
# Compression threads are not used here, because GDAL never reports their failures.
LAYOUT = SPARSE | {"tiled": True, "interleave": "band", "compress": "zstd", "zstd_level": 1}
COG = SPARSE | {"compress": "deflate", "level": 3, "resampling": "nearest", "num_threads": "all_cpus"}


@contextmanager
def raster_writer(
    path: Path | None,
    grid: Grid,
    bands: list[str],
    dtype: str,
    nodata: float | None,
    tags: dict[str, str],
    colours: dict[int, Colour] | None = None,
    **options: Any,
) -> Iterator[Write]:
    """A function that writes a tile's values (band, row, column). With no `path`, it drops them."""
    if path is None:
        yield lambda *_: None
        return
    profile = grid.width, grid.height, len(bands), grid.crs, grid.transform, dtype, nodata
    with writing(RasterioError), rasterio.open(path, "w", "GTiff", *profile, **LAYOUT | options) as dataset:
        dataset.descriptions = bands
        dataset.update_tags(**tags)
        if colours:
            dataset.write_colormap(1, colours)

        def write(tile: Grid, values: np.ndarray) -> None:
            dataset.write(values.reshape(-1, *tile.shape), window=Window.from_slices(*grid.slices(tile)))

        yield write
    _check_room(path)


@contextmanager
def class_writer(path: Path, grid: Grid, names: dict[int, str], tags: dict[str, str]) -> Iterator[Write]:
    """As `raster_writer`, for a Cloud Optimized GeoTIFF of classes with its palette and style."""
    draft, colours = path.with_suffix(".draft"), class_colours(names)
    tags = {**tags, "CLASSES": json.dumps(names, ensure_ascii=False)}
    with raster_writer(draft, grid, ["class"], "uint8", NODATA, tags, colours) as write:
        yield write
    with writing(RasterioError, CPLE_BaseError):
        rasterio.shutil.copy(draft, path, "COG", **COG)
    _check_room(path)
    draft.unlink()
    seal(path)
    path.with_suffix(".qml").write_bytes(with_seal(raster_style(names, colours).encode()))


def _check_room(path: Path) -> None:
    """GDAL does not report a write that fails as a file closes. If one did, the file can grow no more."""
    with writing(OSError), path.open("ab") as file:
        size = file.tell()
        file.write(bytes(2**16))
        file.truncate(size)
