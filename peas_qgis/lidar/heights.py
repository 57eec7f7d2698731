"""`height-labels`: labels for places that publish height rasters and no points."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from rasterio.enums import Resampling

from ..errors import InputError
from ..geo.bands import RGB, USUAL
from ..geo.grid import Grid
from ..geo.imagery import Imagery, open_imagery
from ..geo.memory import recall
from ..geo.mosaic import Mosaic
from ..geo.raster_files import Patch, list_files
from ..geo.region import Region, choose_region, no_overlap
from ..progress import log, stage
from ..tools.job import Job, Result
from ..tools.source import Source
from .georeference import HEIGHT_UNITS_M, stated_height_unit
from .ground import CELL_M as COARSE_M
from .height_rules import classify
from .terrain import SHEET_MARGIN_PX, Layers, make_terrain
from .writing import RULES_M, write_labels

COARSEST_M = 2.5
PLAUSIBLE_M = 9000  # values beyond this, either way, are nodata that was not declared
GROUND_SHARE = 0.05  # this much at zero, and next to nothing below, means heights above ground


@dataclass(frozen=True)
class Elevations:
    mosaic: Mosaic
    unit_m: float

    def read(self, grid: Grid, resampling: Resampling = Resampling.bilinear) -> np.ndarray:
        """Metres, or NaN."""
        return (
            self.mosaic.read(grid, _load_plausible, np.array([np.nan], np.float32), resampling)[0][0]
            * self.unit_m
        )


def height_labels(job: Job) -> Result:
    surface = _open(job.height, job.height_unit)
    own, footprint = surface.mosaic.grid, surface.mosaic.footprint
    if own.cell_m > COARSEST_M:
        raise InputError(
            f"{job.height} has cells of {own.cell_m:.3g} m, too coarse to show a tree. "
            f"Use {COARSEST_M} m or finer."
        )
    grid = Grid(own.crs, own.unit_m, job.resolution / own.unit_m).within(own.bounds)
    region = choose_region(grid, footprint, surface.mosaic.wanted(job), job.height)
    imagery = open_imagery(job, RULES_M) if job.imagery else None
    if imagery:
        imagery = imagery.select(USUAL if "nir" in imagery.names else RGB, "Labelling")
    terrain = _open(job.terrain, job.height_unit) if job.terrain else None
    outline = region.outline
    for other in (given.mosaic for given in (imagery, terrain) if given):
        if not outline.intersects(other.footprint_in(own.crs)):
            raise no_overlap(job.height, other.name)
    if terrain:
        region = choose_region(region.grid, outline, terrain.mosaic.footprint_in(own.crs), job.height)
    filled = None
    if _is_above_ground(surface) and not (terrain and _is_above_ground(terrain)):
        log.info(
            f"{job.height} holds heights above ground" + (", so the terrain is not used" if terrain else "")
        )
    else:
        around = footprint & outline.buffer(SHEET_MARGIN_PX * COARSE_M / own.unit_m)
        read_lows = partial(_read_ground, terrain) if terrain else partial(_read_lows, surface)
        with stage(0, 0.3):
            filled = make_terrain(job, read_lows, own, around, 256)
    with stage(0.3, 1):
        return write_labels(
            job, region, partial(_label, surface, terrain, filled, imagery, job.tree_height), job.tile_size
        )


def _open(source: Source, height_unit: str) -> Elevations:
    mosaic = Mosaic(list_files([source]))
    file = mosaic.files[0]
    dataset = mosaic.open(file)
    if dataset.count > 1:
        raise InputError(f"{source} has {dataset.count} bands. Choose a raster with one band of elevations.")
    named = (dataset.units[0] or "").lower()
    by_band = 0.3048 if "f" in named else 1.0 if named.startswith("m") else None
    return Elevations(mosaic, HEIGHT_UNITS_M.get(height_unit) or by_band or stated_height_unit(file.crs))


def _load_plausible(patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    scale, offset = patch.dataset.scales[0], patch.dataset.offsets[0]
    with np.errstate(over="ignore"):  # the nodata of 64-bit floats
        values = patch.read([1]).astype(np.float32, copy=False) * scale + offset
    return values, patch.unmasked() & (np.abs(values[0]) < PLAUSIBLE_M) & (values[0] != -999)


def _is_above_ground(surface: Elevations) -> bool:
    return recall(("above ground", surface.mosaic.version, surface.unit_m), lambda: _rests_on_zero(surface))


def _rests_on_zero(surface: Elevations) -> bool:
    grid, footprint = surface.mosaic.grid, surface.mosaic.footprint
    tiles = Region(grid, footprint).tiles(max(int(np.sqrt(footprint.area) / grid.cell / 10), 128))
    windows = [tile & tile.window(tile.column, tile.row, 128, 128) for tile in tiles]
    sample = np.concatenate([surface.read(window).ravel() for window in windows])
    sample = sample[~np.isnan(sample)]
    if not sample.size:
        return False
    return bool(np.mean(np.abs(sample) < 0.25) > GROUND_SHARE and np.mean(sample < -0.5) < 0.01)


def _read_lows(surface: Elevations, tile: Grid) -> np.ndarray:
    lowest = surface.read(tile, Resampling.min)
    return np.stack([np.full_like(lowest, np.nan), lowest, 0 * lowest])


def _read_ground(terrain: Elevations, tile: Grid) -> np.ndarray:
    ground = terrain.read(tile, Resampling.average)
    return np.stack([ground, np.full_like(ground, np.nan), 0 * ground])


def _label(
    surface: Elevations,
    terrain: Elevations | None,
    filled: Layers | None,
    imagery: Imagery | None,
    tree_height_m: float,
    window: Grid,
) -> dict[str, np.ndarray]:
    height = surface.read(window)
    if filled:
        # Terrain models often leave out the ground under buildings.
        ground = terrain.read(window) if terrain else np.full_like(height, np.nan)
        height -= np.where(np.isnan(ground), filled.under(window)[0], ground)
    image = imagery.read(window) if imagery else None
    seen = image.valid if image else np.zeros(window.shape, bool)
    classes = classify(np.nan_to_num(height), image.pixels if image else None, seen, tree_height_m)
    return {"labels": np.where(np.isnan(height), np.float32("nan"), classes)[None]}
