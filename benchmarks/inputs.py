"""Inputs for benchmarks: small real sets repeated to any size, and imagery with another look."""

import shutil
import struct
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import Affine
from rasterio.windows import Window

from .harness import WORK, measure


def repeat_raster(source: Path, copies: int) -> Path:
    """A folder of copies, side by side in a near square."""
    folder = WORK / f"{source.parent.name}-{source.stem}-{copies}"
    if not folder.exists():
        folder.mkdir()
        with rasterio.open(source) as dataset:
            transform, (height, width) = dataset.transform, dataset.shape
        columns = max(round(np.sqrt(copies * height / width)), 1)
        for number in range(copies):
            with rasterio.open(
                shutil.copyfile(source, folder / f"{number}.tif"), "r+", IGNORE_COG_LAYOUT_BREAK="YES"
            ) as dataset:
                dataset.transform = transform @ Affine.translation(
                    number % columns * width, number // columns * height
                )
    return folder


def repeat_points(source: Path, copies: int) -> Path:
    """As `repeat_raster`, by moving each copy's offsets and bounds in its header."""
    folder = WORK / f"{source.parent.name}-{source.stem}-{copies}"
    if not folder.exists():
        folder.mkdir()
        content, columns = bytearray(source.read_bytes()), round(np.sqrt(copies))
        place = np.frombuffer(
            content, "<f8", 7, 155
        ).copy()  # offsets x, y, z; then max x, min x, max y, min y
        for number in range(copies):
            x, y = (
                number % columns * np.ceil(place[3] - place[4]),
                number // columns * np.ceil(place[5] - place[6]),
            )
            struct.pack_into("<7d", content, 155, *place + np.array([x, y, 0, x, x, y, y]))
            (folder / f"{number}.laz").write_bytes(content)
    return folder


def layouts(folder: Path) -> dict[str, Path]:
    """A folder of `repeat_raster`'s as one file in two layouts, a thousand tiles, and a VRT of those."""
    home = folder.with_name(f"{folder.name}-layouts")
    tiled, striped, tiles, vrt = (home / name for name in ("tiled.tif", "striped.tif", "tiles", "tiles.vrt"))
    if not home.exists():
        tiles.mkdir(parents=True)
        deflate = ["-co", "COMPRESS=DEFLATE", "-co", "ZLEVEL=1"]
        measure("gdalbuildvrt", vrt, *folder.iterdir(), in_qgis=True)
        measure("gdal_translate", *deflate, "-co", "TILED=YES", vrt, tiled, in_qgis=True)
        measure("gdal_translate", *deflate, vrt, striped, in_qgis=True)
        with rasterio.open(tiled) as whole:
            for row, column in np.ndindex(32, 32):
                height, width = (n // 32 for n in whole.shape)
                window = Window(column * width, row * height, width, height)
                profile = whole.meta | {
                    "width": width,
                    "height": height,
                    "transform": whole.window_transform(window),
                }
                with rasterio.open(
                    tiles / f"{row}_{column}.tif", "w", compress="deflate", zlevel=1, **profile
                ) as tile:
                    tile.write(whole.read(window=window))
        measure("gdalbuildvrt", "-overwrite", vrt, *tiles.iterdir(), in_qgis=True)
    return {
        "One file, tiled": tiled,
        "One file, in rows": striped,
        "1,024 files": tiles,
        "A VRT of them": vrt,
    }


def restyle(
    source: Path,
    name: str,
    change: Callable[[np.ndarray], np.ndarray] | None = None,
    resolution_m: float | None = None,
    shift_m: float = 0,
) -> Path:
    """The imagery with `change` made to its values (row, column, band; 0 to 1), reduced and moved east."""
    with rasterio.open(source) as dataset:
        image, mask = dataset.read().transpose(1, 2, 0) / np.float32(255), dataset.read_masks(1)
        scale = (resolution_m or dataset.res[0]) / dataset.res[0]
        transform, crs = Affine.translation(shift_m, 0) @ dataset.transform @ Affine.scale(scale), dataset.crs
    image, mask = (
        cv2.resize(a, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
        for a in (change(image) if change else image, mask)
    )
    path = WORK / f"{name}.tif"
    with rasterio.open(
        path,
        "w",
        "GTiff",
        *mask.shape[::-1],
        image.shape[2],
        crs,
        transform,
        "uint8",
        tiled=True,
        compress="deflate",
        photometric="minisblack",
    ) as dataset:
        dataset.write(np.rint(255 * image.clip(0, 1)).astype(np.uint8).transpose(2, 0, 1))
        dataset.write_mask(mask > 250)
    return path
