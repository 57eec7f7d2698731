"""`update-map`: an earlier map, changed only where a model sees a difference between two dates' imagery.

A model that is wrong about a place is mostly wrong there at both dates, so its errors cancel, and the
earlier map keeps the edges that LiDAR gave it.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.enums import Resampling

from ..errors import InputError
from ..geo.codes import NODATA
from ..geo.filters import dilate, disc, opening
from ..geo.grid import Grid
from ..geo.region import Region, all_blank, choose_region, no_overlap
from ..nets.device import inference_device
from ..raster.classes.legend import apply_class_names, find_code
from ..raster.classes.reading import ClassRaster
from ..raster.imagery.bands import RGB
from ..raster.imagery.opening import ImageryInput
from ..raster.imagery.reading import Imagery
from ..raster.mosaic import warp
from ..raster.writing import class_writer
from ..runtime.tiles import run_tiles
from ..runtime.workspace import Workspace
from ..tools.landcover import UpdateMap
from ..vector.area import AreaOfInterest
from .architecture import LandCoverModel
from .familiarity import warn_if_unfamiliar
from .models import bands_for, open_model
from .prediction import COARSEST_RATIO, Predictor, open_predictor

# Change needs a core: a disc of this radius in metres, in all of which a probability moved by this much. A
# single crown must be surer than a larger patch.
CORES = [(2.0, 0.75), (3.0, 0.5)]
SPREAD_M, LIKELY = 2.0, 0.25  # It spreads this far from a core, over cells that moved by this much.
TOLERANCE_M = 1.0  # Two flights differ by this much in where they show an edge.
MARGIN_M = TOLERANCE_M + 2 * max(radius_m for radius_m, _ in CORES) + SPREAD_M + 1


def update_map(params: UpdateMap, workspace: Workspace) -> UpdateMap.Result:
    model, name = open_model(params.model)
    mapped, aoi = ClassRaster(params.map, "map"), AreaOfInterest(params.area, params.extent)
    device = inference_device(params.device, workspace.scheduler)
    ground, dates = mapped.mosaic.footprint, []
    for sources in (params.before, params.after):
        imagery = ImageryInput(sources, params.bands, aoi, workspace.scratch).open(model.resolution_m)
        ground &= imagery.mosaic.footprint_in(mapped.grid.crs)
        if not ground.area:
            raise no_overlap(mapped, imagery)
        imagery.region(aoi, model.resolution_m, COARSEST_RATIO)  # It refuses imagery that is too coarse.
        dates.append(imagery)
    before, after = (
        open_predictor(date, model, name, device) for date in _with_like_bands(dates, model, name)
    )
    region = choose_region(mapped.grid, ground, mapped.mosaic.wanted(aoi), mapped)
    (legend,) = apply_class_names(params.class_names, map=mapped.legend(region.outline))
    mapped = mapped.named(legend)
    update = _TileUpdate(mapped, before, after, _class_sums(mapped, model, name), region)
    for predictor in (before, after):
        warn_if_unfamiliar(predictor, Region(region.grid.at(model.resolution_m), region.outline), name)

    grid, mapped_cells, changed_cells = region.grid, 0, 0
    tags = {**workspace.provenance, "PEAS_MODEL": model.digest, "PEAS_METHOD": mapped.method}
    tiles = region.tiles(max(int(params.tile_size * min(model.resolution_m / grid.cell_m, 1)), 1))
    with class_writer(params.output, grid, mapped.names, tags) as write:
        for tile, (codes, changed) in run_tiles(update, tiles, workspace.scheduler, before.threads):
            write(tile, codes)
            mapped_cells += int(np.count_nonzero(codes != NODATA))
            changed_cells += changed
    if not mapped_cells:
        raise all_blank("The map or its imagery")
    return {"mapped_m2": mapped_cells * grid.cell_m**2, "changed_m2": changed_cells * grid.cell_m**2}


def _with_like_bands(dates: list[Imagery], model: LandCoverModel, model_name: str) -> list[Imagery]:
    """Infrared at just one of the dates would make the model's errors differ between them."""
    before, after = (bands_for(model, date.names) for date in dates)
    if before != after and "blue" in before and "blue" in after:
        return [date.select(RGB, model_name) for date in dates]
    return dates


def _class_sums(mapped: ClassRaster, model: LandCoverModel, model_name: str) -> np.ndarray:
    """A matrix that adds the model's classes up into the map's. What the map lacks is its other."""
    other = find_code("other", mapped.names)
    codes = [find_code(name, mapped.names) for name in model.classes.values()]
    codes = [other if code is None else code for code in codes]
    if unknown := [name for code, name in mapped.names.items() if code not in [*codes, other]]:
        raise InputError(
            f"{model_name} does not know the class '{unknown[0]}' of {mapped}. Name the map's codes with "
            "`class_names`, as in 1=tree, or give a `model` that was trained on that map."
        )
    if len(set(codes) - {None}) < 2:
        raise InputError(
            f"{mapped} has only one class, so it has none to change to. Give `map` one with other ground."
        )
    return np.array([[code == own for code in codes] for own in mapped.names], np.float32)


@dataclass(frozen=True)
class _TileUpdate:
    mapped: ClassRaster
    before: Predictor
    after: Predictor
    class_sums: np.ndarray
    region: Region

    def __call__(self, tile: Grid) -> tuple[np.ndarray, int]:
        """A tile's codes at the later date, and the number that changed."""
        lattice = self.mapped.grid.at(self.before.model.resolution_m)
        window = lattice.around(tile.bounds).padded(math.ceil(MARGIN_M / lattice.cell_m))
        (before, shown_before), (after, shown_after) = (
            self.before.probabilities(window),
            self.after.probabilities(window),
        )
        before, after = np.tensordot(self.class_sums, before, 1), np.tensordot(self.class_sums, after, 1)
        codes, earlier = np.array(list(self.mapped.names), np.uint8), self.mapped.read(window)
        is_shown = shown_before & shown_after
        is_changed = find_change(earlier == codes[:, None, None], before, after, is_shown, window.cell_m)

        layers = np.stack([codes[after.argmax(axis=0)], is_changed, is_shown])
        later, changed, shown = warp(layers, window.transform, window.crs, tile, Resampling.nearest)
        old = self.mapped.read(tile)
        is_known = (shown == 1) & (old != NODATA) & self.region.covers(tile)
        new = np.where(is_known, np.where(changed == 1, later, old), NODATA).astype(np.uint8)
        return new, int(np.count_nonzero(is_known & (new != old)))


def find_change(
    earlier: np.ndarray, before: np.ndarray, after: np.ndarray, is_shown: np.ndarray, cell_m: float
) -> np.ndarray:
    """Where the earlier map's class has given way to the one that is now likeliest.

    The first three are (class, row, column): whether the map has that class, and its two probabilities.
    """
    nearby = disc(TOLERANCE_M / cell_m)
    most_before, most_after = (np.stack([cv2.dilate(p, nearby) for p in date]) for date in (before, after))
    is_likeliest = after.argmax(axis=0) == np.arange(len(after))[:, None, None]
    differs = is_shown & (earlier & ~is_likeliest).any(axis=0)

    def moved_by(was: np.ndarray, now: np.ndarray) -> np.ndarray:
        """The fall of the map's class from `before` to `now`, or the likeliest's rise from `was`."""
        fall, rise = ((before - now) * earlier).sum(axis=0), ((after - was) * is_likeliest).sum(axis=0)
        return np.maximum(fall, rise) * differs

    least_move = moved_by(most_before, most_after)
    cores = np.any([opening(least_move > sure, radius_m / cell_m) for radius_m, sure in CORES], axis=0)
    return dilate(cores, SPREAD_M / cell_m) & (moved_by(before, after) > LIKELY)
