"""`map-change`: a class for each pair of classes, once shift and slivers are taken out."""

import json
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import shapely

from ..errors import InputError
from ..geo.codes import NODATA
from ..geo.filters import dilate, wider_than
from ..geo.grid import Grid
from ..geo.region import Region, choose_region, no_overlap
from ..geo.scores import confusion
from ..geo.spread import spread_tiles
from ..raster.classes.legend import Legend, apply_class_names, with_background
from ..raster.classes.pairing import pair_classes
from ..raster.classes.reading import ClassRaster
from ..raster.mosaic import SAME_CELL
from ..raster.writing import class_writer
from ..runtime.cache import cached
from ..runtime.progress import log, stage
from ..runtime.tiles import run_tiles
from ..runtime.workspace import Workspace
from ..tools.analysis import MapChange
from ..vector.area import AreaOfInterest
from .shift import MOST_SAMPLES, SAMPLE_PX, MapPair, measure_shift

MOST_CLASSES = 15  # The code for each pair of classes must fit in a byte.
MOST_CELL_RATIO = 100  # Beyond it, the margin that each tile needs outgrows the tile.
EDGE_PX = 1.5  # Changed cells this near real change are its ragged edge, and are kept.


def map_change(params: MapChange, workspace: Workspace) -> MapChange.Result:
    before, after = ClassRaster(params.before, "before"), ClassRaster(params.after, "after")
    grid, sliver_px = _comparable_scale(before, after, params.sliver_width)
    shared = before.footprint(grid.crs) & after.footprint(grid.crs)
    if not shared.area:
        raise no_overlap(params.before, params.after)
    wanted = AreaOfInterest(params.area, params.extent).outline(grid.crs, before.mosaic.files[0].crs, shared)
    region = choose_region(grid, shared, wanted, params.before)
    same_method = _same_method(before, after)
    # Classes and shift are judged on all the shared ground, so that adjoining extents get the same.
    everywhere = Region(grid & grid.within(shared.bounds), shared)
    with stage(0, 0.1):
        margin = (params.largest_shift + (sliver_px + 2) * grid.cell_m) / grid.unit_m
        ground = shapely.buffer(region.outline, margin, join_style="mitre")
        maps = _pair(before, after, params.class_names, ground, [everywhere, region])
    with stage(0.1, 0.2):
        shift = _shift(maps, everywhere, region, params.largest_shift)

    classes = maps.pairing.names
    pairs = list(product(classes.values(), repeat=2))
    names = {code: f"{a} unchanged" if a == b else f"{a} to {b}" for code, (a, b) in enumerate(pairs)}
    compare = partial(_compare, maps, region, shift, sliver_px)
    cells = np.zeros((2, len(pairs)))
    tags = {**workspace.provenance, "TRANSITIONS": json.dumps(pairs)}
    with stage(0.2, 1), class_writer(params.output, region.grid, names, tags) as write:
        for tile, (codes, counts) in run_tiles(compare, region.tiles(params.tile_size)):
            write(tile, codes)
            cells += counts
    if not cells.any():
        raise no_overlap(params.before, params.after)
    kept, slivers = cells.reshape(2, len(classes), len(classes)) * grid.cell_m**2
    np.fill_diagonal(kept, 0)
    east, north = shift[0] * grid.cell_m, -shift[1] * grid.cell_m
    removed = f"Removed a shift of {east:g} m east and {north:g} m north"
    log.info(f"{removed}, and set aside {slivers.sum():,.0f} m² of slivers")

    def by_class(areas: np.ndarray) -> dict[str, float]:
        return dict(zip(classes.values(), areas.tolist(), strict=True))

    return {
        "changed_m2": kept.sum(),
        "gain_m2": by_class(kept.sum(axis=0)),
        "loss_m2": by_class(kept.sum(axis=1)),
        "sliver_m2": slivers.sum(),
        "sliver_width_m": sliver_px * grid.cell_m,
        "sliver_gain_m2": by_class(slivers.sum(axis=0)),
        "sliver_loss_m2": by_class(slivers.sum(axis=1)),
        "shift_m": float(np.hypot(east, north)),
        "shift_east_m": east,
        "shift_north_m": north,
        "same_method": same_method,
    }


def _comparable_scale(before: ClassRaster, after: ClassRaster, sliver_width_m: float) -> tuple[Grid, int]:
    """The grid on which to compare two maps, and the least width of change in its cells.

    A coarse map errs in part of any cell, but never in all of one. Only change that is two of its cells wide
    is sure to hold a whole cell, so anything narrower may be just the difference in detail.
    """
    fine, coarse = sorted((before, after), key=lambda raster: raster.grid.cell_m)
    ratio = coarse.grid.cell_m / fine.grid.cell_m
    if ratio > MOST_CELL_RATIO:
        raise InputError(
            f"{coarse} has cells of {coarse.grid.cell_m:.3g} m and {fine} of {fine.grid.cell_m:.3g} m, which "
            f"is more than {MOST_CELL_RATIO} times as fine. Choose a `before` and an `after` of like detail."
        )
    grid = fine.grid if ratio > 2 * SAME_CELL else before.grid
    if ratio > SAME_CELL and 0 < sliver_width_m < 2 * coarse.grid.cell_m:
        sliver_width_m = 2 * coarse.grid.cell_m
        log.info(f"{coarse} is the coarser map, so change under {sliver_width_m:.3g} m wide is set aside")
    return grid, round(sliver_width_m / grid.cell_m)


def _pair(
    before: ClassRaster,
    after: ClassRaster,
    class_names: str | None,
    ground: shapely.Geometry,
    sampled: list[Region],
) -> MapPair:
    crs = sampled[0].grid.crs
    first, second = before.legend(ground, crs), after.legend(ground, crs)
    first, second = apply_class_names(class_names, before=first, after=second)
    (before, first), (after, second) = _completed(before, first), _completed(after, second)
    pairing = pair_classes(first, second, partial(_overlap, before, after, sampled))
    if pairing.as_other and (first.unnamed or second.unnamed):
        raise InputError(
            f"Of {first} and {second}, only one has '{pairing.as_other[0]}', which may be new or may not "
            "have been mapped. Name the other's codes with `class_names`, as in 1=tree, adding any class "
            "that was mapped but does not occur, as in before:2=building."
        )
    if len(pairing.names) > MOST_CLASSES:
        raise InputError(
            f"The maps have {len(pairing.names)} classes, and the limit is {MOST_CLASSES}. Merge some by "
            "giving their codes one name in `class_names`."
        )
    return MapPair(before, after, pairing)


def _completed(mapped: ClassRaster, legend: Legend) -> tuple[ClassRaster, Legend]:
    """In a raster of one class, nodata is the background."""
    if not legend.is_one_class or legend.absent:
        return mapped, legend
    legend, between = with_background(legend)
    return mapped.filled(between), legend


def _overlap(before: ClassRaster, after: ClassRaster, regions: list[Region]) -> np.ndarray:
    """The cells of each pair of codes, in a sample of the first of these regions that is not blank."""
    counts = np.zeros((NODATA, NODATA), int)
    for region in regions:
        tiles = [] if counts.any() else spread_tiles(region, SAMPLE_PX, MOST_SAMPLES)
        for _, found in run_tiles(lambda tile: confusion(before.read(tile), after.read(tile), NODATA), tiles):
            counts += found
    return counts


def _shift(maps: MapPair, everywhere: Region, wanted: Region, largest_m: float) -> tuple[int, int]:
    if not largest_m:
        return 0, 0
    versions = maps.before.mosaic.version, maps.after.mosaic.version
    classes = maps.pairing.first.tobytes(), maps.pairing.second.tobytes()
    key = "shift", versions, classes, everywhere.grid, largest_m
    shift = cached(key, lambda: measure_shift(maps, everywhere, largest_m))
    # The sample of a huge map that is mostly blank may have met no ground.
    return shift or measure_shift(maps, wanted, largest_m) or (0, 0)


def _same_method(before: ClassRaster, after: ClassRaster) -> bool:
    same = before.method == after.method
    if not same:
        log.warning(
            "The maps came from different tools, models or rules, so a difference of method will pass "
            "for change. Make the later map with 'Update a map', or map both dates in the same way."
        )
    return same


def _compare(
    maps: MapPair, region: Region, shift: tuple[int, int], sliver_px: int, tile: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """A tile's codes, and for each pair of classes the cells that were kept and that were set aside."""
    classes = len(maps.pairing.names)
    indices = np.full(NODATA + 1, NODATA, np.uint8)
    indices[list(maps.pairing.names)] = range(classes)
    window = tile.padded(sliver_px + 2)
    moved = replace(window, column=window.column + shift[0], row=window.row + shift[1])
    first = indices[maps.pairing.first][maps.before.read(window)]
    second = indices[maps.pairing.second][maps.after.read(moved)]
    both = (first != NODATA) & (second != NODATA)
    real = _without_slivers(both & (first != second), max(sliver_px, 1))

    first, second, real, both = (values[window.slices(tile)] for values in (first, second, real, both))
    both &= region.covers(tile)
    codes = np.where(both, first * classes + np.where(real, second, first), NODATA).astype(np.uint8)
    slivers = (first * classes + second)[both & (first != second) & ~real]
    return codes, np.array([np.bincount(part, minlength=classes**2) for part in (codes[both], slivers)])


def _without_slivers(changed: np.ndarray, side_px: int) -> np.ndarray:
    """The patches of change into which a square of this side fits, whichever classes they are between."""
    return dilate(wider_than(changed, side_px), EDGE_PX) & changed
