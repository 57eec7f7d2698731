"""Writing rasters tile by tile. Tiles that are never written are nodata, and take no space."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from .classes import NODATA
from .grid import Grid
from .styles import class_colours, raster_style

Write = Callable[[Grid, np.ndarray], None]


@contextmanager
def raster_writer(
    path: Path | None,
    grid: Grid,
    bands: list[str],
    dtype: str,
    nodata: float | None,
    tags: dict[str, str],
    **options: Any,
) -> Iterator[Write]:
    """A function that writes a tile's values (band, row, column). With no `path`, it drops them."""
    if path is None:
        yield lambda *_: None
        return
    layout = {"tiled": True, "interleave": "band", "sparse_ok": True, "bigtiff": "if_safer"}
    packing = {"compress": "zstd", "zstd_level": 1, "num_threads": "all_cpus"}
    with rasterio.open(
        path, "w", "GTiff", grid.width, grid.height, len(bands), grid.crs, grid.transform, dtype, nodata,
        **{**layout, **packing, **options},
    ) as dataset:  # fmt: skip
        dataset.descriptions = bands
        dataset.update_tags(**tags)

        def write(tile: Grid, values: np.ndarray) -> None:
            dataset.write(values.reshape(-1, *tile.shape), window=Window.from_slices(*grid.slices(tile)))

        yield write


@contextmanager
def class_writer(path: Path, grid: Grid, names: dict[int, str], tags: dict[str, str]) -> Iterator[Write]:
    """As `raster_writer`, for a Cloud Optimized GeoTIFF of classes with its palette and style."""
    draft = path.with_suffix(".draft")
    tags = {**tags, "CLASSES": json.dumps(names, ensure_ascii=False)}
    with raster_writer(draft, grid, ["class"], "uint8", NODATA, tags, photometric="palette") as write:
        yield write
    colours = class_colours(names)
    with rasterio.open(draft, "r+") as dataset:
        dataset.write_colormap(1, colours)
    rasterio.shutil.copy(
        draft, path, "COG", compress="deflate", level=3, resampling="nearest", num_threads="all_cpus",
        bigtiff="if_safer",
    )  # fmt: skip
    draft.unlink()
    path.with_suffix(".qml").write_text(raster_style(names, colours), "utf-8")
