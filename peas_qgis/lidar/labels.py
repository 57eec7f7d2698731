"""`lidar-labels`: sort the points, find the terrain, apply the rules."""

from dataclasses import dataclass
from functools import partial

import numba
import numpy as np

from ..errors import InputError
from ..geo.codes import OTHER
from ..geo.filters import dilate
from ..geo.grid import Grid
from ..geo.region import Region
from ..geo.spread import spread_tiles
from ..runtime.cache import cached
from ..runtime.progress import log, stage
from ..runtime.workspace import Workspace
from ..tools.lidar import LabelledAreas, LidarLabels
from ..vector.area import AreaOfInterest
from .points.blocks import GROUND, UNCLASSIFIED
from .points.cloud import HAS_GROUND, Cloud, open_cloud
from .rules.cells import CELL_M, CELL_MM, NEAR_GROUND_M, coarse_lows, grid_points
from .rules.geometry import autogeolabel, geometry
from .rules.roofs import find_roofs
from .rules.survey_classes import NamedCodes, checked_classes, parse_codes, unclass_misclassed
from .statistics import BANDS, circle_statistics
from .terrain.ground import CELL_M as COARSE_M
from .terrain.plausibility import SLOPE_PX, refuse_unlikely_heights
from .terrain.sheets import Layers, make_terrain
from .writing import LabelPaths, write_labels

LEAST_DENSITY = 0.4  # points in a square metre; with fewer, a house's roof has too few for a plane
SAMPLE_PX, SAMPLES = 192, 12  # The unit of heights is checked on about ten hectares.
CIRCLE_M = 1.5  # This is the diameter of the circle in which AutoGeoLabel takes its statistics.


def lidar_labels(params: LidarLabels, workspace: Workspace) -> LabelledAreas:
    codes = parse_codes(params.building_classes, params.tree_classes, params.rules)
    aoi = AreaOfInterest(params.area, params.extent)
    with stage(0, 0.45):
        cloud = open_cloud(params.points, params.height_unit, aoi, workspace, colours=bool(params.ortho))
    region = cloud.region(params.resolution)
    with stage(0.45, 0.6):
        terrain = terrain_of(cloud, params.height_unit, workspace)
    label = Labeller(
        cloud, terrain, params.rules, codes, params.tree_height, bool(params.height), bool(params.ortho)
    )
    paths = LabelPaths(params.output, params.height, params.ortho)
    tile_px = cloud.tile_px(params.tile_size, CELL_M)
    with stage(0.6, 1):
        return write_labels(paths, region, label, tile_px, workspace, cloud.threads)


def terrain_of(cloud: Cloud, height_unit: str, workspace: Workspace) -> Layers:
    """The ground under a survey. One that is too sparse to label, or in the wrong unit, is refused."""
    if cloud.density < LEAST_DENSITY:
        raise InputError(
            f"{cloud.name} is too sparse to label: {cloud.density:.2g} points per m², and {LEAST_DENSITY} "
            "are needed. Use a denser survey or, if this one is denser, check its CRS."
        )
    with_ground = np.count_nonzero(cloud.trust & HAS_GROUND)
    log.info(
        f"{cloud.density:.1f} points per m². "
        f"The survey's ground class is used in {with_ground} of {len(cloud.trust)} files"
    )
    tile_px, read_lows = cloud.tile_px(256, COARSE_M), partial(_read_lows, cloud)
    terrain = make_terrain(workspace, read_lows, cloud.lattice, cloud.footprint, tile_px, cloud.threads)
    if height_unit == "auto":
        # The rows of a batch share one verdict on their survey.
        cached(("height unit", cloud.files[0].version), partial(_check_unit, cloud, terrain))
    return terrain


def _check_unit(cloud: Cloud, terrain: Layers) -> None:
    whole = Region(cloud.lattice.with_cells(CELL_M).around(cloud.footprint.bounds), cloud.footprint)
    samples = []
    for window in spread_tiles(whole, SAMPLE_PX, SAMPLES):
        window = window.padded(0, 2)
        points = cloud.read(window)[0]
        if len(points) and min(window.shape) >= 2 * SLOPE_PX:
            ground, _, noise, false_ground = terrain.under(window)
            _unclass_false_ground(points, ground, false_ground)
            cells = grid_points(points, ground, noise)
            heights = np.where(cells.covered, cells.height, np.float32("nan"))
            # The highest of four cells is less often a return from a wall or from inside a crown.
            samples.append(heights.reshape(window.height // 2, 2, -1, 2).max(axis=(1, 3)))
    first = cloud.files[0]
    refuse_unlikely_heights(samples, 2 * CELL_M, first.height_m, first.states_unit, cloud.name)


@numba.njit(nogil=True, cache=True)
def _unclass_false_ground(points: np.ndarray, terrain: np.ndarray, false_ground: np.ndarray) -> None:
    """Take the roofs out of the ground class of `points`, so that they are judged by their shape."""
    for point in points:
        cell = point["y"] // CELL_MM, point["x"] // CELL_MM
        if point["kind"] == GROUND and false_ground[cell] > 0 and point["z"] - terrain[cell] > NEAR_GROUND_M:
            point["kind"] = UNCLASSIFIED


def _read_lows(cloud: Cloud, tile: Grid) -> np.ndarray:
    window = tile.padded(2, 2)
    return coarse_lows(cloud.read(window)[0], *window.shape)[:, *window.slices(tile)]


@dataclass(frozen=True)
class Labeller:
    """A survey's `writing.Label`."""

    cloud: Cloud
    terrain: Layers
    rule_set: str
    codes: NamedCodes
    tree_height_m: float
    with_height: bool
    with_ortho: bool = False

    def __call__(self, window: Grid) -> dict[str, np.ndarray]:
        points, colours = self.cloud.read(window, colours=self.with_ortho)
        terrain, water, noise, false_ground = self.terrain.under(window)
        on_water = np.where(dilate(water > 0, 4), np.float32(OTHER), np.float32("nan"))
        if not len(points):
            return {"labels": on_water[None]}
        _unclass_false_ground(points, terrain, false_ground)
        unclass_misclassed(points, self.codes)
        cells = grid_points(points, terrain, noise)
        if self.rule_set == "autogeolabel":
            statistics = dict(zip(BANDS, circle_statistics(points, window, CIRCLE_M), strict=True))
            classes = autogeolabel(statistics, cells.ground, self.tree_height_m)
        elif self.rule_set == "geometry":
            classes = geometry(cells, find_roofs(cells), self.tree_height_m)
        else:
            classes = checked_classes(cells, self.codes, self.tree_height_m)
        covered = cells.covered & ~np.isnan(terrain)
        layers = {"labels": np.where(covered, classes, on_water)[None]}
        if self.with_height:
            layers["height"] = np.where(covered, cells.height.clip(0), on_water)[None]
        if self.with_ortho:
            pixels = colours[cells.spread(cells.index)].transpose(2, 0, 1)
            # Black is the ortho's nodata, and also the colour of a point that was never coloured.
            layers["ortho"] = np.where(covered & pixels.any(axis=0), pixels.clip(1), np.float32("nan"))
        return layers
