"""Writing labels, and what comes with them, at the output's resolution."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rasterio.enums import Resampling

from ..geo.codes import BUILDING, NODATA, STANDARD, TREE, count_codes
from ..geo.grid import Grid
from ..geo.region import Region, all_blank
from ..raster.imagery.bands import RGB
from ..raster.mosaic import warp
from ..raster.writing import class_writer, raster_writer
from ..runtime.tiles import run_tiles
from ..runtime.workspace import Workspace
from ..tools.lidar import LabelledAreas

RULES_M = 0.5  # The rules run on these cells, so that they mean the same at any output resolution.
MARGIN_PX = 48  # No rule looks further than this from a cell.
STRIDE_PX = 8
COARSENING = {"labels": Resampling.mode, "height": Resampling.max, "ortho": Resampling.average}

# From a window of the rules' cells to layers (band, row, column) with NaN for no data: "labels", and
# perhaps "height" and "ortho".
Label = Callable[[Grid], dict[str, np.ndarray]]


def _on_output_grid(label: Label, tile: Grid) -> dict[str, np.ndarray]:
    window = tile.with_cells(RULES_M).around(tile.bounds).padded(MARGIN_PX, STRIDE_PX)
    layers = label(window)
    if (tile.cell, tile.origin) == (window.cell, window.origin):
        return {name: values[:, *window.slices(tile)] for name, values in layers.items()}
    for name, values in layers.items():
        method = COARSENING[name] if tile.cell > window.cell else Resampling.nearest
        layers[name] = warp(values, window.transform, window.crs, tile, method)
    return layers


@dataclass(frozen=True)
class LabelPaths:
    labels: Path
    height: Path | None = None
    ortho: Path | None = None


def write_labels(
    paths: LabelPaths,
    region: Region,
    label: Label,
    tile_px: int,
    workspace: Workspace,
    threads: int | None = None,
) -> LabelledAreas:
    grid, tags, counts = region.grid, workspace.provenance, np.zeros(NODATA + 1, int)
    tiles = region.tiles(max(min(tile_px, int(tile_px * RULES_M / grid.cell_m)), 16))
    with (
        class_writer(paths.labels, grid, STANDARD, tags) as write_classes,
        raster_writer(paths.height, grid, ["height_m"], "float32", np.nan, tags) as write_height,
        raster_writer(paths.ortho, grid, RGB, "uint8", 0, tags, photometric="rgb") as write_ortho,
    ):
        writers = {"labels": write_classes, "height": write_height, "ortho": write_ortho}
        for tile, layers in run_tiles(partial(_on_output_grid, label), tiles, workspace.scheduler, threads):
            inside = region.covers(tile)
            for name, values in layers.items():
                values = np.where(inside, values, np.float32("nan"))
                if name != "height":
                    values = np.nan_to_num(values, nan=NODATA if name == "labels" else 0).astype(np.uint8)
                if name == "labels":
                    counts += count_codes(values[0])
                writers[name](tile, values)
    if not counts[:NODATA].any():
        raise all_blank("The input")
    return {"tree_m2": counts[TREE] * grid.cell_m**2, "building_m2": counts[BUILDING] * grid.cell_m**2}
