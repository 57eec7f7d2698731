"""`height-labels`: labels for places that publish height rasters and no points."""

from functools import partial

import numpy as np

from ..geo.filters import without_gaps
from ..geo.grid import Grid
from ..geo.region import no_overlap
from ..landcover.models import open_model
from ..landcover.prediction import COARSEST_RATIO, Predictor, open_predictor
from ..nets.device import inference_device
from ..raster.imagery.bands import RGB, USUAL, is_colour_infrared
from ..raster.imagery.opening import ImageryInput
from ..raster.imagery.reading import Imagery
from ..runtime.progress import stage
from ..runtime.workspace import Workspace
from ..tools.lidar import HeightLabels, LabelledAreas
from ..vector.area import AreaOfInterest
from .height_rasters import Heights, above_ground, height_region, open_surface, open_terrain
from .rules.heights import Opinion, classify
from .writing import RULES_M, LabelPaths, write_labels


def height_labels(params: HeightLabels, workspace: Workspace) -> LabelledAreas:
    aoi = AreaOfInterest(params.area, params.extent)
    surface = open_surface(params.height, params.height_unit, params.height_band)
    terrain = open_terrain(params.terrain, params.terrain_unit, params.terrain_band, surface)
    region = height_region(surface, terrain, surface.mosaic.wanted(aoi), params.resolution)
    imagery = starter = None
    if params.imagery:
        imagery = ImageryInput(params.imagery, params.bands, aoi, workspace.scratch).open(RULES_M)
        imagery = _with_rule_bands(imagery)
        if not region.outline.intersects(imagery.mosaic.footprint_in(region.grid.crs)):
            raise no_overlap(params.height, imagery.mosaic.name)
    with stage(0, 0.3):
        heights = above_ground(surface, terrain, params.height_kind, region, workspace)
    if imagery and params.without_infrared == "model" and _needs_model(imagery):
        device = inference_device(params.device, workspace.scheduler)
        starter = open_predictor(imagery, *open_model(None), device)
    label = partial(_label, heights, imagery, starter, params.tree_height)
    with stage(0.3, 1):
        return write_labels(LabelPaths(params.output), region, label, params.tile_size, workspace)


def _with_rule_bands(imagery: Imagery) -> Imagery:
    """The bands that the rules expect. With infrared, blue only adds to brightness, so green can stand in."""
    if is_colour_infrared(imagery.names):
        return imagery.select(["red", "green", "green", "nir"], "Labelling")
    return imagery.select(USUAL if "nir" in imagery.names else RGB, "Labelling")


def _needs_model(imagery: Imagery) -> bool:
    """Whether it lacks infrared, and is all fine enough for the starter model."""
    return imagery.names == RGB and not imagery.mosaic.coarser_than(COARSEST_RATIO * RULES_M, None)


def _opinion(starter: Predictor, window: Grid) -> Opinion:
    probabilities, _ = starter.probabilities(window)
    by_name = dict(zip(starter.model.classes.values(), probabilities, strict=True))
    return Opinion(by_name["tree"], np.minimum(by_name["tree"] + by_name["low vegetation"], 1))


def _label(
    heights: Heights, imagery: Imagery | None, starter: Predictor | None, tree_height_m: float, window: Grid
) -> dict[str, np.ndarray]:
    height = heights.read(window)
    image = imagery.read(window) if imagery else None
    seen = image.valid if image else np.zeros(window.shape, bool)
    opinion = _opinion(starter, window) if starter else None
    classes = classify(without_gaps(height), image.pixels if image else None, seen, tree_height_m, opinion)
    return {"labels": np.where(np.isnan(height), np.float32("nan"), classes)[None]}
