"""`map-land-cover`: a model over imagery of any size, tile by tile and without seams."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..errors import InputError
from ..geo.classes import NODATA, ClassRaster
from ..geo.grid import Grid
from ..geo.imagery import BLANK, Imagery, open_imagery
from ..geo.rasters import class_writer, raster_writer
from ..geo.region import all_blank
from ..geo.tiles import run_tiles
from ..nets.device import choose_device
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
COARSER, MUCH_COARSER = 2.5, 8  # times the model's cell size: worth a warning, and refused


def map_land_cover(job: Job) -> Result:
    model = load_model(Path(job.model.path), TASK)
    imagery = open_imagery(job, model.resolution_m).select(model.bands, Path(job.model.path).name)
    _check_resolution(imagery, model)
    region = imagery.region(job, model.resolution_m)
    inference = Inference(model.digest, partial(_mapper, model), len(model.bands), choose_device(job.device))
    curves = tone_curves(imagery, model.architecture["tones"])
    if curves is not None:
        log.info("The imagery's tones were matched to the training imagery's, on ground that both show")
    map_tile = partial(
        _map_tile, imagery, curves, inference, MARGIN_PX if job.tile_size >= 512 else WIDE_MARGIN_PX
    )
    codes = np.zeros(NODATA + 1, np.uint8)
    codes[: len(model.classes)], codes[NODATA] = list(model.classes), NODATA

    grid, tiles, tags = (
        region.grid,
        region.tiles(job.tile_size),
        {**job.provenance, "PEAS_MODEL": model.digest},
    )
    mapped_cells, split = 0, 0.8 if job.polygons else 1
    with (
        stage(0, split),
        class_writer(job.output, grid, model.classes, tags) as write_classes,
        raster_writer(job.confidence, grid, ["confidence_pct"], "uint8", NODATA, tags) as write_confidence,
    ):
        for tile, layers in run_tiles(map_tile, tiles, job.scheduler, inference.threads):
            indices, confidence = np.where(region.covers(tile), layers, np.uint8(NODATA))
            write_classes(tile, codes[indices])
            write_confidence(tile, confidence)
            mapped_cells += int(np.count_nonzero(indices != NODATA))
    if not mapped_cells:
        raise all_blank(imagery)
    if job.polygons:
        with stage(split, 1):
            write_polygons(ClassRaster(Source(str(job.output))), tiles, job.polygons, tags)
    return {"mapped_m2": mapped_cells * grid.cell_m**2}


def _check_resolution(imagery: Imagery, model: Model) -> None:
    message = (
        f"{imagery} has cells of {imagery.grid.cell_m:.3g} m, and the model was trained at "
        f"{model.resolution_m:g} m."
    )
    if imagery.grid.cell_m > MUCH_COARSER * model.resolution_m:
        raise InputError(f"{message} That is too coarse: use finer imagery, or train a model on this.")
    if imagery.grid.cell_m > COARSER * model.resolution_m:
        log.warning(f"{message} Expect a poorer map.")


def _mapper(model: Model) -> "nn.Module":
    from .networks import Mapper, restore_members

    return Mapper(restore_members(model))


def _map_tile(
    imagery: Imagery, curves: np.ndarray | None, inference: Inference, margin_px: int, tile: Grid
) -> np.ndarray:
    window = tile.padded(margin_px, STRIDE_PX)
    image, core = imagery.read(window), window.slices(tile)
    if not image.valid[core].any():
        return np.full((2, *tile.shape), NODATA, np.uint8)
    pixels = image.pixels
    if curves is not None:
        pixels = cv2.LUT(pixels, curves[None]).reshape(pixels.shape)
        pixels[~image.valid] = BLANK
    return np.where(image.valid[core], inference(pixels, lambda layers: layers[:, *core]), np.uint8(NODATA))
