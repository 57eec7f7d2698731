"""Writing labels, and what comes with them, at the output's resolution."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from rasterio.enums import Resampling

from ..geo.bands import RGB
from ..geo.classes import BUILDING, NODATA, STANDARD, TREE, count_codes
from ..geo.grid import Grid
from ..geo.mosaic import warp
from ..geo.rasters import class_writer, raster_writer
from ..geo.region import Region, all_blank
from ..geo.tiles import run_tiles
from ..tools.job import Job, Result

RULES_M = 0.5  # rules run on these cells, so that they mean the same at any output resolution
MARGIN_PX = 48  # as far as any rule looks
STRIDE_PX = 8

# From a window of the rules' cells to layers (band, row, column) with NaN for no data: "labels", and
# perhaps "height" and "ortho".
Label = Callable[[Grid], dict[str, np.ndarray]]


@dataclass(frozen=True)
class _OnOutputGrid:
    label: Label

    def __call__(self, tile: Grid) -> dict[str, np.ndarray]:
        lattice = Grid(tile.crs, tile.unit_m, RULES_M / tile.unit_m)
        window = lattice.around(tile.bounds).padded(MARGIN_PX, STRIDE_PX)
        layers = self.label(window)
        if (tile.cell, tile.origin) == (window.cell, window.origin):
            return {name: values[:, *window.slices(tile)] for name, values in layers.items()}
        methods = {"labels": Resampling.mode, "height": Resampling.max, "ortho": Resampling.average}
        return {
            name: warp(
                values,
                window.transform,
                window.crs,
                tile,
                methods[name] if tile.cell > window.cell else Resampling.nearest,
            )
            for name, values in layers.items()
        }


def write_labels(
    job: Job, region: Region, label: Label, tile_px: int, threads: int | None = None, extras: bool = False
) -> Result:
    """Write the job's `output` and, with `extras`, its `height` and `ortho`."""
    grid, tags, counts = region.grid, job.provenance, np.zeros(NODATA + 1, int)
    tiles = region.tiles(max(min(tile_px, int(tile_px * RULES_M / grid.cell_m)), 16))
    with ExitStack() as stack:
        writers = {"labels": stack.enter_context(class_writer(job.output, grid, STANDARD, tags))}
        if extras:
            writers["height"] = stack.enter_context(
                raster_writer(job.height, grid, ["height_m"], "float32", np.nan, tags)
            )
            writers["ortho"] = stack.enter_context(
                raster_writer(job.ortho, grid, RGB, "uint8", 0, tags, photometric="rgb")
            )
        for tile, layers in run_tiles(_OnOutputGrid(label), tiles, job.scheduler, threads):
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
