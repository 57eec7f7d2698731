"""`map-land-cover`: a model over imagery of any size, tile by tile and without seams."""

from functools import partial

import cv2
import numpy as np

from ..geo.codes import NODATA
from ..geo.grid import Grid
from ..geo.region import Region, all_blank
from ..nets.device import inference_device
from ..raster.classes.reading import ClassRaster
from ..raster.imagery.opening import ImageryInput
from ..raster.writing import class_writer, raster_writer
from ..runtime.progress import stage
from ..runtime.tiles import run_tiles
from ..runtime.workspace import Workspace
from ..tools.landcover import MapLandCover
from ..tools.source import Source
from ..vector.area import AreaOfInterest
from .familiarity import warn_if_unfamiliar
from .models import open_model
from .polygons import write_polygons
from .prediction import COARSEST_RATIO, Predictor, most_probable, open_predictor
from .standing_labels import StandingLabels, open_standing_labels


def map_land_cover(params: MapLandCover, workspace: Workspace) -> MapLandCover.Result:
    model, name = open_model(params.model)
    aoi = AreaOfInterest(params.area, params.extent)
    imagery = ImageryInput(params.imagery, params.bands, aoi, workspace.scratch).open(model.resolution_m)
    region = imagery.region(aoi, model.resolution_m, COARSEST_RATIO)
    predictor = open_predictor(imagery, model, name, inference_device(params.device, workspace.scheduler))
    labels = (
        open_standing_labels(params.labels, params.class_names, region, model, name)
        if params.labels
        else None
    )
    warn_if_unfamiliar(predictor, region, name)

    grid, tags = region.grid, {**workspace.provenance, "PEAS_MODEL": model.digest}
    mapped_cells, split = 0, 0.8 if params.polygons else 1
    with (
        stage(0, split),
        class_writer(params.output, grid, model.classes, tags) as write_classes,
        raster_writer(params.confidence, grid, ["confidence_pct"], "uint8", NODATA, tags) as write_confidence,
    ):
        map_tile, tiles = partial(_map_tile, predictor, labels, region), region.tiles(params.tile_size)
        for tile, (codes, confidence) in run_tiles(map_tile, tiles, workspace.scheduler, predictor.threads):
            if cells := int(np.count_nonzero(codes != NODATA)):
                write_classes(tile, codes)
                write_confidence(tile, confidence)
                mapped_cells += cells
    if not mapped_cells:
        raise all_blank(imagery)
    if params.polygons:
        with stage(split, 1):
            write_polygons(ClassRaster(Source(str(params.output))), region, params.polygons, tags)
    return {"mapped_m2": mapped_cells * grid.cell_m**2}


def _map_tile(predictor: Predictor, labels: StandingLabels | None, region: Region, tile: Grid) -> np.ndarray:
    """Two bands: a tile's class codes, and their confidence."""
    if labels:
        probabilities, valid = predictor.probabilities(tile)
        indices, confidence = most_probable(labels.impose(probabilities, tile))
    else:
        (indices, confidence), valid = predictor.classes(tile)
    codes = np.zeros(NODATA + 1, np.uint8)
    codes[: len(predictor.model.classes)] = list(predictor.model.classes)
    bands = np.stack([cv2.LUT(indices, codes), confidence])
    np.copyto(bands, NODATA, where=~(valid & region.covers(tile)))
    return bands
