"""The shift between two maps of the same ground, as two orthophotos or surveys often have."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from ..errors import InputError
from ..geo.codes import NODATA, count_codes
from ..geo.grid import Grid
from ..geo.region import Region
from ..geo.spread import spread_tiles
from ..raster.classes.pairing import Pairing
from ..raster.classes.reading import ClassRaster
from ..runtime.tiles import run_tiles
from ..tools.analysis import MOST_SHIFT_M

SAMPLE_PX, MOST_SAMPLES = 512, 48
LEAST_GAIN = 0.02  # A shift is accepted only if it removes this share of the disagreement.
ROUNDING = 1e-5  # Shares of disagreement come from float32 sums, so smaller differences mean nothing.

# Maps that agree poorly are searched again, coarsely, as far as a wrong datum moves a map.
POOR_KAPPA = 0.5
FAR_M, FAR_STEP_M, FAR_SAMPLES = 250, 2, 12
FAR_GAIN = 0.2  # Among so many shifts, chance alone gains a few per cent.
JUST_BEYOND = 3  # If the best shift is on the limit, the search is repeated to this many times the limit.
LEAST_EVIDENCE_M2 = 5_000  # On less ground, a tree felled and another planted look like a shift.


@dataclass(frozen=True)
class MapPair:
    """Two maps in the classes that they share."""

    before: ClassRaster
    after: ClassRaster
    pairing: Pairing


def measure_shift(maps: MapPair, region: Region, largest_m: float) -> tuple[int, int] | None:
    """The columns and rows by which `after` lies east and south of `before`: where they agree best.

    It is None if the sampled ground is blank. A shift of more than `largest_m` is refused.
    """
    most_px = int(largest_m / region.grid.cell_m)
    errors, compared, chance = _search(maps, region, most_px, 1, MOST_SAMPLES)
    if not compared.any():
        return None
    row, column = np.unravel_index(np.argmin(errors), errors.shape)
    believed = errors[row, column] < (1 - LEAST_GAIN) * errors[most_px, most_px] - ROUNDING
    shift = (int(column) - most_px, int(row) - most_px) if believed else (0, 0)
    is_poor = errors[row, column] > (1 - POOR_KAPPA) * chance
    if compared.max() * region.grid.cell_m**2 >= LEAST_EVIDENCE_M2:
        is_on_limit = believed and most_px in np.abs(shift)
        if is_on_limit or is_poor:
            far_step_px = max(int(FAR_STEP_M / region.grid.cell_m), 1)
            _refuse_further_shift(maps, region, largest_m, FAR_M, far_step_px, FAR_GAIN)
        if is_on_limit:
            _refuse_further_shift(maps, region, largest_m, JUST_BEYOND * largest_m, 1, LEAST_GAIN)
    return shift


def _refuse_further_shift(
    maps: MapPair, region: Region, largest_m: float, search_m: float, step_px: int, least_gain: float
) -> None:
    step_m = step_px * region.grid.cell_m
    steps = int(search_m / step_m)
    errors, compared, _ = _search(maps, region, steps, step_px, FAR_SAMPLES)
    errors[compared < compared.max() / 2] = 1  # Maps that hardly overlap may agree by luck.
    south_m, east_m = (np.indices(errors.shape) - steps) * step_m
    reach_m = np.maximum(np.abs(east_m), np.abs(south_m))
    best = np.unravel_index(np.argmin(errors), errors.shape)
    # The steps may be coarse, so a shift that is just within the limit may show just beyond it.
    if errors[best] < (1 - least_gain) * errors[reach_m < largest_m + step_m / 2].min() - ROUNDING:
        needed_m = np.ceil(reach_m[best] + step_m)
        can_remove = needed_m <= MOST_SHIFT_M
        remedy = f"To remove the shift, raise `largest_shift` to {needed_m:.0f}. " if can_remove else ""
        raise InputError(
            f"{maps.after} lies about {east_m[best]:z.0f} m east and {-south_m[best]:z.0f} m north of "
            f"{maps.before}, which would be mapped as change. Check that each has the right CRS. {remedy}"
            "To leave the maps where they are, set `largest_shift` to 0."
        )


def _search(
    maps: MapPair, region: Region, steps: int, step_px: int, samples: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Compare the maps at every shift of up to `steps` steps each way.

    The result is the share of cells that differ at each shift, the number of cells compared at each shift,
    and the share that would differ by chance.
    """
    agreeing, compared = np.zeros((2, 2 * steps + 1, 2 * steps + 1))
    cells = np.zeros((2, NODATA))
    compare = partial(_agreement, maps, region, steps, step_px)
    for _, counts in run_tiles(compare, spread_tiles(region, SAMPLE_PX, samples)):
        for total, count in zip((agreeing, compared, cells), counts, strict=True):
            total += count
    first_shares, second_shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    return 1 - agreeing / np.maximum(compared, 1), compared.round(), 1 - first_shares @ second_shares


def _agreement(
    maps: MapPair, region: Region, steps: int, step_px: int, tile: Grid
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every shift, the cells that agree and those mapped in both; and each map's cells of each class."""
    first = np.where(region.covers(tile), maps.before.read(tile), NODATA)
    first = maps.pairing.first[first[::step_px, ::step_px]]
    second = maps.pairing.second[maps.after.read(tile.padded(steps * step_px))[::step_px, ::step_px]]

    def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return cv2.matchTemplate(b.astype(np.float32), a.astype(np.float32), cv2.TM_CCORR).astype(float)

    agreeing = np.sum([overlap(first == code, second == code) for code in maps.pairing.names], axis=0)
    cells = np.array([count_codes(codes)[:NODATA] for codes in (first, second)])
    return agreeing, overlap(first != NODATA, second != NODATA), cells
