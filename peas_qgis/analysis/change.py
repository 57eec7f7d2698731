"""`map-change`: a class for each pair of classes, once shift and slivers are taken out."""

import json
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from ..errors import InputError
from ..geo.classes import NODATA, ClassRaster, translate
from ..geo.filters import dilate
from ..geo.grid import Grid
from ..geo.memory import recall
from ..geo.rasters import class_writer
from ..geo.region import Region, choose_region, no_overlap
from ..geo.tiles import run_tiles
from ..progress import log, stage
from ..tools.job import Job, Result
from .shift import measure_shift

MOST_CLASSES = 15  # every pair must fit in a byte


def map_change(job: Job) -> Result:
    before, after = ClassRaster(job.before), ClassRaster(job.after)
    table, classes = translate(after.names, before.names)
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The maps have {len(classes)} classes, and the limit is {MOST_CLASSES}. Merge some first."
        )
    grid = before.grid
    shared = before.mosaic.footprint & after.footprint(grid.crs)
    if not shared.area:
        raise no_overlap(job.before, job.after)
    region = choose_region(grid, shared, before.mosaic.wanted(job), job.before)
    same_method = _same_method(before, after)
    with stage(0, 0.2):
        # Measured on all the shared ground, so that adjoining extents get the same shift.
        everywhere, most_px = (
            choose_region(grid, shared, None, job.before),
            int(job.largest_shift / grid.cell_m),
        )
        shift = recall(
            ("shift", before.mosaic.version, after.mosaic.version, most_px),
            lambda: measure_shift(before, after, table, everywhere, most_px),
        )

    pairs = list(product(classes.values(), repeat=2))
    names = {code: f"{a} unchanged" if a == b else f"{a} to {b}" for code, (a, b) in enumerate(pairs)}
    indices = np.full(NODATA + 1, NODATA, np.uint8)
    indices[list(classes)] = range(len(classes))
    compare = _Comparison(
        before,
        after,
        indices,
        indices[table],
        len(classes),
        region,
        shift,
        round(job.sliver_width / grid.cell_m),
    )
    cells = np.zeros((2, len(pairs)))
    tags = {**job.provenance, "TRANSITIONS": json.dumps(pairs)}
    with stage(0.2, 1), class_writer(job.output, region.grid, names, tags) as write:
        for tile, (codes, counts) in run_tiles(compare, region.tiles(job.tile_size)):
            write(tile, codes)
            cells += counts
    if not cells.any():
        raise no_overlap(job.before, job.after)
    kept, slivers = cells.reshape(2, len(classes), len(classes)) * grid.cell_m**2
    np.fill_diagonal(kept, 0)
    east, north = shift[0] * grid.cell_m, -shift[1] * grid.cell_m
    log.info(
        f"Removed a shift of {east:g} m east and {north:g} m north, and set aside {slivers.sum():,.0f} "
        "m² of slivers"
    )

    def by_class(areas: np.ndarray) -> dict[str, float]:
        return dict(zip(classes.values(), areas.tolist(), strict=True))

    return {
        "changed_m2": kept.sum(),
        "gain_m2": by_class(kept.sum(axis=0)),
        "loss_m2": by_class(kept.sum(axis=1)),
        "sliver_m2": slivers.sum(),
        "sliver_gain_m2": by_class(slivers.sum(axis=0)),
        "sliver_loss_m2": by_class(slivers.sum(axis=1)),
        "shift_m": float(np.hypot(east, north)),
        "shift_east_m": east,
        "shift_north_m": north,
        "same_method": same_method,
    }


def _same_method(before: ClassRaster, after: ClassRaster) -> bool:
    def method(tags: dict[str, str]) -> tuple[object, ...]:
        parameters = json.loads(tags.get("PEAS_PARAMETERS", "{}"))
        return (
            tags.get("PEAS_TOOL"),
            tags.get("PEAS_MODEL"),
            parameters.get("rules"),
            parameters.get("tree_height"),
        )

    same = method(before.tags) == method(after.tags)
    if not same:
        log.warning(
            "The maps came from different tools, models or rules, so a difference of method will pass "
            "for change. Map both dates in the same way."
        )
    return same


@dataclass(frozen=True)
class _Comparison:
    before: ClassRaster
    after: ClassRaster
    before_indices: np.ndarray
    after_indices: np.ndarray
    classes: int
    region: Region
    shift: tuple[int, int]
    sliver_px: int

    def __call__(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        """A tile's codes, and for each pair the cells that were kept and that were set aside."""
        window = tile.padded(self.sliver_px + 2)
        moved = window.window(
            window.column + self.shift[0], window.row + self.shift[1], window.width, window.height
        )
        first, second = (
            self.before_indices[self.before.read(window)],
            self.after_indices[self.after.read(moved)],
        )
        both = (first != NODATA) & (second != NODATA)
        changed = both & (first != second)
        # Change is real where a square fits into it, whichever way it goes.
        side = max(self.sliver_px, 1)
        square = np.ones((side, side), np.uint8)
        fits = cv2.erode(changed.view(np.uint8), square, anchor=(0, 0))
        real = dilate(cv2.dilate(fits, square, anchor=(side - 1, side - 1)).view(bool), 1.5) & changed
        first, second, real, changed, both = (
            a[window.slices(tile)] for a in (first, second, real, changed, both)
        )
        both &= self.region.covers(tile)
        codes = np.where(both, first * self.classes + np.where(real, second, first), NODATA).astype(np.uint8)
        slivers = (first * self.classes + second)[both & changed & ~real]
        return codes, np.array([np.bincount(c, minlength=self.classes**2) for c in (codes[both], slivers)])
