"""`map-land-cover`: a model over imagery of any size, tile by tile and without seams."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..geo.codes import NODATA
from ..geo.grid import Grid
from ..geo.region import Region, all_blank
from ..nets.device import Device, inference_device
from ..nets.inference import Inference
from ..nets.modelfile import load_model
from ..raster.classes.reading import ClassRaster
from ..raster.imagery.opening import ImageryInput
from ..raster.imagery.reading import BLANK, Imagery
from ..raster.writing import class_writer, raster_writer
from ..runtime.cache import cached
from ..runtime.progress import log, stage
from ..runtime.tiles import run_tiles
from ..runtime.workspace import Workspace
from ..tools.landcover import MapLandCover
from ..tools.source import Source
from ..vector.area import AreaOfInterest
from .architecture import LandCoverArchitecture, LandCoverModel
from .polygons import write_polygons
from .tones import tone_curves

if TYPE_CHECKING:
    from torch import nn

WIDE_MARGIN_PX = 192  # for small tiles, in which far more cells are near an edge
# The coarsest imagery that will do, as a multiple of the model's cell size. Up to this, a map loses little.
# At six times, over half of the canopy is missed.
COARSEST_RATIO = 4


def map_land_cover(params: MapLandCover, workspace: Workspace) -> MapLandCover.Result:
    model = load_model(Path(params.model.path), LandCoverArchitecture)
    aoi = AreaOfInterest(params.area, params.extent)
    imagery = ImageryInput(params.imagery, params.bands, aoi, workspace.scratch).open(model.resolution_m)
    imagery = imagery.select(model.bands, Path(params.model.path).name)
    region = imagery.region(aoi, model.resolution_m, COARSEST_RATIO)
    inference = inference_of(model, inference_device(params.device, workspace.scheduler))
    curves = cached(
        ("tones", imagery.version, model.digest),
        lambda: tone_curves(imagery, model.architecture.tones, model.resolution_m),
    )
    if curves is not None:
        log.info("The imagery's tones were matched to the training imagery's, on ground that both show")
    codes = np.zeros(NODATA + 1, np.uint8)
    codes[: len(model.classes)] = list(model.classes)
    margin_px = model.architecture.margin_px if params.tile_size >= 512 else WIDE_MARGIN_PX
    map_tile = TileMap(imagery, region, curves, inference, codes, margin_px, model.architecture.stride_px)

    grid, tags = region.grid, {**workspace.provenance, "PEAS_MODEL": model.digest}
    mapped_cells, split = 0, 0.8 if params.polygons else 1
    with (
        stage(0, split),
        class_writer(params.output, grid, model.classes, tags) as write_classes,
        raster_writer(params.confidence, grid, ["confidence_pct"], "uint8", NODATA, tags) as write_confidence,
    ):
        tiles = region.tiles(params.tile_size)
        for tile, layers in run_tiles(map_tile, tiles, workspace.scheduler, inference.threads):
            if layers is not None:
                write_classes(tile, layers[0])
                write_confidence(tile, layers[1])
                mapped_cells += int(np.count_nonzero(layers[0] != NODATA))
    if not mapped_cells:
        raise all_blank(imagery)
    if params.polygons:
        with stage(split, 1):
            write_polygons(ClassRaster(Source(str(params.output))), region, params.polygons, tags)
    return {"mapped_m2": mapped_cells * grid.cell_m**2}


def inference_of(model: LandCoverModel, device: Device | str) -> Inference:
    return Inference(model.digest, partial(_mapper, model), len(model.bands), device)


def _mapper(model: LandCoverModel) -> "nn.Module":
    from .networks import Mapper

    return Mapper(model)


@dataclass(frozen=True)
class TileMap:
    """A tile's class codes and their confidence, or None if it is blank."""

    imagery: Imagery
    region: Region
    curves: np.ndarray | None
    inference: Inference
    codes: np.ndarray  # for each of the network's classes
    margin_px: int
    stride_px: int

    def __call__(self, tile: Grid) -> np.ndarray | None:
        window = tile.padded(self.margin_px, self.stride_px)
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
