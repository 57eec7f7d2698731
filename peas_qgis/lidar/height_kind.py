"""What a height raster holds, judged from sample windows in which NaN is nodata.

A zero may be the ground, the sea or a void, and nodata may be a void or the ground of a canopy model.
Counting them tells nothing. What tells is the ground that trees and buildings stand on.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ..errors import InputError
from ..geo.filters import closing, erode, larger_than, nearest, total
from .height_units import STANDING_M

WIDEST_OBJECT_M = 80  # An opening this wide leaves the ground, closed forest and the largest roofs.
LARGEST_ISLAND_M2 = 5000  # What is smaller, and has blanks all round it, is a roof or a crown and not land.
ZERO_M = 0.75  # The ground of a canopy model is within this of zero.
HIGHEST_CUT_M = 3.5  # Some canopy models blank out all that is lower than a tree.
BARE_SLOPE_CHANGE = 0.1  # Bare ground bends less than this from cell to cell, and a canopy more.
BARE_SHARE = 0.05  # With less bare ground than this, a raised surface is closed forest.
TALLEST_CANOPY_M = 40  # No canopy is closed at this height, so what is higher throughout is land.
GENTLE_SLOPE = 0.3  # Land can be climbed from zero without a steeper step, and a roof cannot.
RELIEF_SHARE = 0.01
# Shares of what stands. In a canopy model, the rest stands on large roofs or in closed forest.
ON_BLANK_SHARE, ON_ZERO_SHARE = 0.05, 0.6
WEAK_SIGN = 0.1  # Where one large roof fills a raster, this part of both shares together is enough.
TOKEN_SHARE = 0.001
RAGGED_SHARE = 0.05  # of the cells with values. This many touch nodata if it surrounds each crown and roof.

TERRAIN_TOLERANCE_M = 1.0  # A surface and its terrain agree within this on open ground.
LEAST_SUNKEN_SHARE = 0.005  # Less of a surface than this may lie under its terrain by mistakes in either.
OPEN_GROUND_SPREAD_M = 0.5  # The lowest tenth of a town lies within this of its ground.
HIGHEST_GAP_M = 15  # Even closed forest has gaps that reach further down than this.


@dataclass(frozen=True)
class Ground:
    """What the ground under a raster's trees and buildings is like."""

    is_blank: bool  # whether some of them stand on zeros or nodata
    is_zero: bool  # whether it is at zero everywhere


def judge_ground(samples: list[np.ndarray], cell_m: float) -> Ground:
    areas = np.sum([_ground_areas(sample, cell_m) for sample in samples], axis=0)
    valued, relief, standing, on_blank, on_zero = areas
    blank_sign = on_blank / max(ON_BLANK_SHARE * standing, 1)
    zero_sign = on_zero / max(ON_ZERO_SHARE * standing, 1)
    is_blank = blank_sign > 1 or min(blank_sign, zero_sign) > WEAK_SIGN
    is_zero = (is_blank or zero_sign > 1) and relief < RELIEF_SHARE * valued
    return Ground(bool(is_blank), bool(is_zero))


def _ground_areas(sample: np.ndarray, cell_m: float) -> list[int]:
    """The number of cells that are not blank, that are relief, that stand, and that stand on each ground."""
    valued = np.nan_to_num(sample) != 0
    surface = sample.ravel()[nearest(valued)[1]]
    valued = closing(valued, 1)  # Gridding leaves single cells empty where points are sparse.
    radius_px = round(WIDEST_OBJECT_M / 2 / cell_m)
    square = np.ones((2 * radius_px + 1,) * 2, np.uint8)
    floor = cv2.morphologyEx(np.where(valued, surface, np.float32("inf")), cv2.MORPH_OPEN, square)
    floor = np.where(valued, floor, np.float32("nan"))

    def is_common(mask: np.ndarray, share: float) -> np.ndarray:
        return total(mask, radius_px) > share * total(valued, radius_px)

    island = _islands(valued, cell_m) & (floor < TALLEST_CANOPY_M)
    standing = np.where(island, surface, surface - floor) > STANDING_M
    if (mainland := valued & ~island).any():
        # An island that is level with the land beside it is a patch of returns from water.
        standing &= ~island | (np.abs(surface - floor.ravel()[nearest(mainland)[1]]) > STANDING_M)
    at_zero = np.abs(floor) < ZERO_M
    is_smooth = np.abs(surface - cv2.blur(surface, (3, 3))) < BARE_SLOPE_CHANGE * cell_m
    bare_land = erode(valued & is_smooth & ~standing, 2) & ~at_zero & ~island
    is_cut_off = (floor >= ZERO_M) & (floor < HIGHEST_CUT_M) & is_common(~valued, TOKEN_SHARE)
    on_zero = standing & (at_zero | (is_cut_off & ~is_common(bare_land, BARE_SHARE)))
    relief = bare_land & ((floor < 0) | _slopes_to_zero(surface, valued, cell_m))
    return [mask.sum() for mask in (valued, relief, standing, standing & island, on_zero)]


def _islands(valued: np.ndarray, cell_m: float) -> np.ndarray:
    """The small patches that have blanks all round them."""
    largest_px = min(LARGEST_ISLAND_M2 / cell_m**2, valued.size / 4)
    rim_px = int(largest_px / sum(valued.shape)) + 1  # What touches the window's edge joins this large rim.
    is_large = larger_than(np.pad(valued, rim_px, constant_values=True), largest_px)
    return valued & ~is_large[rim_px:-rim_px, rim_px:-rim_px]


def _slopes_to_zero(surface: np.ndarray, valued: np.ndarray, cell_m: float) -> np.ndarray:
    """The cells from which gentle slopes lead to zero."""
    is_gentle = valued & (np.hypot(*np.gradient(surface, cell_m)) < GENTLE_SLOPE)
    patches = cv2.connectedComponents(is_gentle.view(np.uint8), connectivity=4)[1]
    return np.isin(patches, patches[is_gentle & (np.abs(surface) < ZERO_M)])


def is_ground_nodata(samples: list[np.ndarray]) -> bool:
    """Whether heights above ground have nodata in place of their ground, and not only beyond their edge."""
    values = np.concatenate([sample[~np.isnan(sample)] for sample in samples])
    if np.mean(values <= 0) > TOKEN_SHARE:
        return False
    touching = sum(np.sum(~np.isnan(sample) & (total(np.isnan(sample), 1) > 0)) for sample in samples)
    return bool(np.mean(values < ZERO_M / 3) < TOKEN_SHARE or touching > RAGGED_SHARE * len(values))


def refuse_mismatched_terrain(heights: np.ndarray, surface: object, terrain: object) -> None:
    """Raise an InputError unless these differences of a surface and its terrain rest on zero."""
    sunken, standing = np.mean(heights < -TERRAIN_TOLERANCE_M), np.mean(heights > STANDING_M)
    agreeing = np.mean(np.abs(heights) < OPEN_GROUND_SPREAD_M)
    lowest_m, open_ground_m = np.percentile(heights, [1, 10])
    # Earthworks and tides also put a surface under its terrain, but beside land that agrees with it.
    is_lowered, is_swapped = sunken > 2 * agreeing, sunken > 20 * standing
    if sunken > LEAST_SUNKEN_SHARE and (is_lowered or is_swapped):
        raise InputError(
            f"{surface} lies under its terrain {terrain} in {sunken:.0%} of a sample. Swap `height` and "
            "`terrain` if they are the wrong way round, or set `height_unit` and `terrain_unit` if their "
            "units differ. If their datums differ, or it holds heights above ground, leave out `terrain`."
        )
    is_level = open_ground_m - lowest_m < OPEN_GROUND_SPREAD_M
    if lowest_m > (TERRAIN_TOLERANCE_M if is_level else HIGHEST_GAP_M):
        raise InputError(
            f"{surface} is {lowest_m:,.1f} m or more above its terrain {terrain}, even on open ground. "
            "If their vertical datums differ, leave out `terrain`, and the ground is found in the surface. "
            "If their units differ, set `height_unit` and `terrain_unit`."
        )
