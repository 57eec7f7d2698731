"""`map-land-cover`: a model over imagery of any size, tile by tile and without seams."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..geo.classes import NODATA, ClassRaster
from ..geo.grid import Grid
from ..geo.imagery import BLANK, Imagery, open_imagery
from ..geo.memory import recall
from ..geo.rasters import class_writer, raster_writer
from ..geo.region import Region, all_blank
from ..geo.tiles import run_tiles
from ..nets.device import Device, device_for
from ..nets.inference import Inference
from ..nets.modelfile import Model, load_model
from ..progress import log, stage
from ..tools.job import Job, Result
from ..tools.source import Source
from .polygons import write_polygons
from .tones import tone_curves

if TYPE_CHECKING:
    from torch import nn

TASK = "land cover"
# Windows on whole strides pool the same cells together, and the margin holds all that matters to a cell.
MARGIN_PX, STRIDE_PX = 112, 32
WIDE_MARGIN_PX = 192  # for small tiles, in which far more cells are near an edge
# The coarsest imagery that will do, as a multiple of the model's cell size. Up to this, a map loses little.
# At six times, over half of the canopy is missed.
COARSEST_RATIO = 4


def map_land_cover(job: Job) -> Result:
    model = load_model(Path(job.model.path), TASK)
    imagery = open_imagery(job, model.resolution_m).select(model.bands, Path(job.model.path).name)
    region = imagery.region(job, model.resolution_m, COARSEST_RATIO)
    inference = inference_of(model, device_for(job))
    curves = recall(
        ("tones", imagery.version, model.digest),
        lambda: tone_curves(imagery, model.architecture["tones"], model.resolution_m),
    )
    if curves is not None:
        log.info("The imagery's tones were matched to the training imagery's, on ground that both show")
    codes = np.zeros(NODATA + 1, np.uint8)
    codes[: len(model.classes)] = list(model.classes)
    margin_px = MARGIN_PX if job.tile_size >= 512 else WIDE_MARGIN_PX
    map_tile = TileMap(imagery, region, curves, inference, codes, margin_px)

    grid, tags = region.grid, {**job.provenance, "PEAS_MODEL": model.digest}
    mapped_cells, split = 0, 0.8 if job.polygons else 1
    with (
        stage(0, split),
        class_writer(job.output, grid, model.classes, tags) as write_classes,
        raster_writer(job.confidence, grid, ["confidence_pct"], "uint8", NODATA, tags) as write_confidence,
    ):
        tiles = region.tiles(job.tile_size)
        for tile, layers in run_tiles(map_tile, tiles, job.scheduler, inference.threads):
            if layers is not None:
                write_classes(tile, layers[0])
                write_confidence(tile, layers[1])
                mapped_cells += int(np.count_nonzero(layers[0] != NODATA))
    if not mapped_cells:
        raise all_blank(imagery)
    if job.polygons:
        with stage(split, 1):
            write_polygons(ClassRaster(Source(str(job.output))), region, job.polygons, tags)
    return {"mapped_m2": mapped_cells * grid.cell_m**2}


def inference_of(model: Model, device: Device | str) -> Inference:
    return Inference(model.digest, partial(_mapper, model), len(model.bands), device)


def _mapper(model: Model) -> "nn.Module":
    from .networks import Mapper, restore_members

    return Mapper(restore_members(model))


@dataclass(frozen=True)
class TileMap:
    """A tile's class codes and their confidence, or None if it is blank."""

    imagery: Imagery
    region: Region
    curves: np.ndarray | None
    inference: Inference
    codes: np.ndarray  # for each of the network's classes
    margin_px: int

    def __call__(self, tile: Grid) -> np.ndarray | None:
        window = tile.padded(self.margin_px, STRIDE_PX)
        image, core = self.imagery.read(window), window.slices(tile)
        shown = image.valid[core] & self.region.covers(tile)
        if not shown.any():
            return None
        pixels = image.pixels
        if self.curves is not None:
            pixels = cv2.LUT(pixels, self.curves[None]).reshape(pixels.shape)
            pixels[~image.valid] = BLANK
        indices, confidence = self.inference(pixels, lambda layers: layers[:, *core])
        layers = np.stack([cv2.LUT(indices, self.codes), confidence])
        np.copyto(layers, NODATA, where=~shown)
        return layers
