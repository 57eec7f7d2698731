"""`height-labels`: labels for places that publish height rasters and no points."""

from dataclasses import replace
from functools import partial

import numpy as np
from rasterio.enums import Resampling

from ..errors import InputError
from ..geo.filters import without_gaps
from ..geo.grid import Grid
from ..geo.region import Region, all_blank, choose_region, no_overlap
from ..landcover.models import open_model
from ..landcover.prediction import COARSEST_RATIO, Predictor, open_predictor
from ..nets.device import inference_device
from ..raster.elevations import Elevations
from ..raster.files import list_files
from ..raster.imagery.bands import RGB, USUAL, is_colour_infrared
from ..raster.imagery.opening import ImageryInput
from ..raster.imagery.reading import Imagery
from ..raster.mosaic import Mosaic
from ..runtime.cache import cached
from ..runtime.progress import log, stage
from ..runtime.workspace import Workspace
from ..tools.lidar import HeightLabels, LabelledAreas
from ..vector.area import AreaOfInterest
from .rules.heights import Opinion, classify
from .terrain.ground import CELL_M as COARSE_M
from .terrain.height_checks import Reading, settle_reading
from .terrain.sheets import SHEET_MARGIN_PX, Layers, make_terrain
from .writing import RULES_M, LabelPaths, write_labels

COARSEST_M = 2.5
SHORE_M = 2.0  # Zeros beside land that is this near zero are the sea. Beside higher land they are a void.


def height_labels(params: HeightLabels, workspace: Workspace) -> LabelledAreas:
    aoi = AreaOfInterest(params.area, params.extent)
    mosaic = Mosaic(list_files([params.height]), "height")
    surface = Elevations(mosaic, "height", params.height_unit, params.height_band)
    own, footprint, wanted = mosaic.grid, mosaic.footprint, mosaic.wanted(aoi)
    if coarse := mosaic.coarser_than(COARSEST_M, wanted):
        file, cell_m = coarse
        raise InputError(
            f"{file.path} has cells of {cell_m:.3g} m, too coarse to show a tree. "
            f"Use a `height` of {COARSEST_M} m or finer, or leave that ground out with `area`."
        )
    grid = own.with_cells(params.resolution).within(own.bounds)
    region = choose_region(grid, footprint, wanted, params.height)
    imagery = terrain = None
    if params.imagery:
        imagery = ImageryInput(params.imagery, params.bands, aoi, workspace.scratch).open(RULES_M)
        imagery = _with_rule_bands(imagery)
    if params.terrain:
        unit = params.height_unit if params.terrain_unit == "auto" else params.terrain_unit
        mosaic = Mosaic(list_files([params.terrain]), "terrain")
        terrain = Elevations(mosaic, "terrain", unit, params.terrain_band, zero_is_void=True)
    outline = region.outline
    for other in (given.mosaic for given in (imagery, terrain) if given):
        if not outline.intersects(other.footprint_in(own.crs)):
            raise no_overlap(params.height, other.name)
    if terrain:
        region = choose_region(region.grid, outline, terrain.mosaic.footprint_in(own.crs), params.height)
    reading = _choose_reading(surface, terrain, params.height_kind, region)
    log.info(f"{params.height} holds {'heights above ground' if reading.above_ground else 'elevations'}")
    surface = replace(surface, void_m=reading.void_m, zero_is_void=reading.zero_is_void)
    surface = replace(surface, nodata_is_zero=reading.nodata_is_zero)
    terrain = replace(terrain, void_m=reading.terrain_void_m) if terrain else None
    filled = None
    if not reading.above_ground:
        around = footprint & outline.buffer(SHEET_MARGIN_PX * COARSE_M / own.unit_m)
        read_lows = partial(_read_lows, surface, terrain)
        read_lowest = partial(_read_lowest, surface) if terrain else None
        with stage(0, 0.3):
            filled = make_terrain(workspace, read_lows, own, around, 256, read_lowest=read_lowest)
    starter = None
    if imagery and params.without_infrared == "model" and _needs_model(imagery):
        starter = open_predictor(
            imagery, *open_model(None), inference_device(params.device, workspace.scheduler)
        )
    label = partial(_label, surface, terrain, filled, imagery, starter, params.tree_height)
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


def _choose_reading(surface: Elevations, terrain: Elevations | None, kind: str, wanted: Region) -> Reading:
    """The whole raster is judged, so that every area of it is read in the same way."""
    grid, footprint = surface.mosaic.grid, surface.mosaic.footprint
    if terrain:
        footprint &= terrain.mosaic.footprint_in(grid.crs)
    inputs = [(given.mosaic.version, given.unit, given.band) for given in (surface, terrain) if given]
    whole = Region(grid, footprint)
    reading = cached(("height reading", kind, *inputs), lambda: settle_reading(surface, terrain, kind, whole))
    # The sample of a raster that is nearly all blank can miss the wanted ground.
    reading = reading or settle_reading(surface, terrain, kind, Region(grid, wanted.outline))
    if not reading:
        raise all_blank(surface.mosaic.name)
    return reading


def _read_lowest(surface: Elevations, window: Grid) -> np.ndarray:
    return surface.read(window, Resampling.min)


def _read_lows(surface: Elevations, terrain: Elevations | None, tile: Grid) -> np.ndarray:
    """The layers of `terrain.LOWS`. All of a raster counts as seen, since its gaps do not tell of water."""
    unknown = np.full(tile.shape, np.nan, np.float32)
    ground = terrain.read(tile, Resampling.average) if terrain else unknown
    lowest = unknown if terrain else _read_lowest(surface, tile)
    return np.stack([ground, lowest, np.zeros_like(unknown), unknown, unknown])


def _label(
    surface: Elevations,
    terrain: Elevations | None,
    filled: Layers | None,
    imagery: Imagery | None,
    starter: Predictor | None,
    tree_height_m: float,
    window: Grid,
) -> dict[str, np.ndarray]:
    height = surface.read(window)
    if filled:
        # Terrain models often leave out the ground under buildings.
        ground = terrain.read(window) if terrain else np.full_like(height, np.nan)
        ground = np.where(np.isnan(ground), filled.under(window, 1)[0], ground)
        height -= ground
        may_be_sea = np.isnan(height) & (np.abs(ground) < SHORE_M)
        if may_be_sea.any():
            height[may_be_sea & (replace(surface, zero_is_void=False).read(window) == 0)] = 0
    image = imagery.read(window) if imagery else None
    seen = image.valid if image else np.zeros(window.shape, bool)
    opinion = _opinion(starter, window) if starter else None
    classes = classify(without_gaps(height), image.pixels if image else None, seen, tree_height_m, opinion)
    return {"labels": np.where(np.isnan(height), np.float32("nan"), classes)[None]}
