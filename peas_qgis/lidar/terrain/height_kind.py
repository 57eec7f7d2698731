"""What a height raster holds, judged from sample windows in which NaN is nodata.

A blank is a zero or nodata. It may be the ground, the sea or a void, so counting blanks tells nothing.
`judge_kind` asks three questions instead: whether land slopes up from zero, whether any ground is at zero,
and whether most trees and buildings stand on that ground.
"""

from enum import Enum, auto
from typing import NamedTuple

import cv2
import numpy as np

from ...geo.filters import closing, dilate, larger_than, nearest
from .plausibility import STANDING_M

NEAR_ZERO_M = 0.3  # Grass and noise keep the ground of a canopy model within this of zero.
TOKEN_SHARE = 0.001  # Fewer cells than this may have any value by chance.
CLEAR_MAJORITY = 2  # One sign outweighs another if it is this many times as common.
RAISED_SHARE = 0.1  # of the cells with values. Scrub and roofs that pass for high land cover less.
LARGE_ROOF_M2 = 50_000  # Less raised land than this may be one factory's roof.

SHORE_SHARE = 0.1  # More of the zeros than this touch a low value if they are ragged, and no sea.
RAGGED_SHARE = 0.05  # More of the values than this touch nodata if it is ragged, and no collar.
NEGATIVE_SHARE = 0.01  # With more cells than this share of the shore just under zero, nothing was clipped.
COARSEST_STEP_M = 1.0  # Some models store whole metres.
LEVEL_SHARE = 0.45  # More of the low values than this are at zero if the ground is.
LOWEST_PERCENTILE, RIM_SHARE = 10, 1 / 3  # Over blank ground, more than this of the lowest cells are rims.
TALLEST_CANOPY_M = 40  # Most of a canopy model is lower than this.

GENTLE_SLOPE = 0.3  # Land can be crossed without a steeper step, and a wall or a crown cannot.
FLAT_ROOF_SLOPE = 0.1  # A steeper roof is lowest at its edge, as a crown is.
LEAST_PATCH_M2 = 50  # A smaller patch of gentle slopes may be a crown's top.
WIDE_LAND_M2, WIDE_LAND_SHARE = 5000, 0.25  # Few roofs are larger, or fill more of a window.
FOOT_M = 4  # The foot of a wall or a crown is this near its top.
RIM_PX = 2  # The edge of a roof or a crown is blurred over this many cells.


class Kind(Enum):
    SURFACE = auto()  # elevations, in which a zero is the sea or a void
    SURFACE_ON_ZERO = auto()  # elevations of a town that stands on blanks, with land that rises from them
    ABOVE_GROUND = auto()
    UNCLEAR = auto()  # ground at zero, and wide areas above it that may be land or roofs


class Signs(NamedTuple):
    """For each cell, what tells the kind of a raster. All but `heights` are masks."""

    heights: np.ndarray  # zero where it is blank
    land: np.ndarray  # open ground
    hill: np.ndarray  # high land from which gentle slopes lead down to zero
    foot: np.ndarray  # of a wall or a crown
    rim: np.ndarray  # the edge of a crown or a roof that stands amid blanks, or all of a flat roof


def judge_kind(samples: list[np.ndarray], cell_m: float) -> Kind:
    """What a raster holds, from windows of it that each have a value other than zero."""
    windows = [_find_signs(sample, cell_m) for sample in samples]
    signs = Signs(*(np.concatenate(layers, axis=None) for layers in zip(*windows, strict=True)))
    blank = signs.heights == 0

    if np.mean(signs.hill[~blank]) > RAISED_SHARE:
        stands_on_blanks = np.sum(signs.foot & blank) > CLEAR_MAJORITY * np.sum(signs.foot & signs.land)
        return Kind.SURFACE_ON_ZERO if stands_on_blanks else Kind.SURFACE

    if not (_is_clipped_at_zero(samples) or _is_level_with_zero(signs) or _is_ground_unseen(signs)):
        return Kind.SURFACE

    low = np.abs(signs.heights) < STANDING_M
    raised_land = signs.land & ~low
    low_feet, raised_feet = np.sum(signs.foot & low), np.sum(signs.foot & raised_land)
    if np.mean(raised_land[~blank]) < RAISED_SHARE or low_feet > CLEAR_MAJORITY * raised_feet:
        return Kind.ABOVE_GROUND
    # What is raised is a town behind a quay, or a large roof with machinery on it.
    is_town = raised_feet > CLEAR_MAJORITY * low_feet and raised_land.sum() * cell_m**2 > LARGE_ROOF_M2
    return Kind.SURFACE if is_town else Kind.UNCLEAR


def _is_clipped_at_zero(samples: list[np.ndarray]) -> bool:
    """Whether the values come down to ragged patches of zeros, and stop there."""
    values = np.concatenate(samples, axis=None)
    step_m = np.nanmin(np.abs(values[values != 0]))
    low_m = np.clip(step_m, NEAR_ZERO_M, COARSEST_STEP_M)
    shore = sum(np.sum((sample == 0) & dilate((sample > 0) & (sample <= low_m), 1.5)) for sample in samples)
    just_under = np.sum((values < 0) & (values > -NEAR_ZERO_M))
    return bool(shore > SHORE_SHARE * np.sum(values == 0) and just_under < NEGATIVE_SHARE * shore)


def _is_level_with_zero(signs: Signs) -> bool:
    """Whether much of what is too low to be a tree or a building lies at about zero."""
    from_zero_m = np.abs(signs.heights[signs.heights != 0])
    at_zero = np.mean(from_zero_m < NEAR_ZERO_M)
    return bool(at_zero > max(TOKEN_SHARE, LEVEL_SHARE * np.mean(from_zero_m < STANDING_M)))


def _is_ground_unseen(signs: Signs) -> bool:
    """Whether there are only crowns and roofs, over ground that is blanked out or under closed forest."""
    valued = signs.heights != 0
    values, rim = signs.heights[valued], signs.rim[valued]
    low_m, middle_m = np.percentile(values, [LOWEST_PERCENTILE, 50])
    stands_amid_blanks = 0 < low_m < TALLEST_CANOPY_M and np.mean(rim[values <= low_m]) > RIM_SHARE
    is_closed_forest = signs.land.mean() < TOKEN_SHARE and middle_m < TALLEST_CANOPY_M
    return bool(stands_amid_blanks or (is_closed_forest and abs(values.min()) < STANDING_M))


def _find_signs(sample: np.ndarray, cell_m: float) -> Signs:
    """Sort the patches of gentle slopes: land has walls above it or reaches zero, and a roof has eaves."""
    valued = np.nan_to_num(sample) != 0
    solid = closing(valued, 1)  # Gridding leaves single cells empty where points are sparse.
    heights = np.where(solid, sample.ravel()[nearest(valued)[1]], np.float32(0))
    slope = np.hypot(*np.gradient(heights, cell_m))
    gentle = larger_than(solid & (slope < GENTLE_SLOPE), LEAST_PATCH_M2 / cell_m**2)
    count, patches = cv2.connectedComponents(gentle.view(np.uint8), connectivity=4)

    def area_m2(mask: np.ndarray) -> np.ndarray:
        """For each cell, how much of its patch is in the mask."""
        return np.bincount(patches[mask & gentle], minlength=count)[patches] * cell_m**2

    near = np.ones((2 * round(FOOT_M / cell_m) + 1,) * 2, np.uint8)
    foot = cv2.dilate(heights, near) - heights > STANDING_M
    beside_blank = cv2.dilate((~solid).view(np.uint8), near) > 0
    eaves = heights - cv2.erode(heights, near) > STANDING_M
    # Wide land may end at a collar, which is no wall. Only a modelled roof is exactly level.
    is_wide = area_m2(slope > 0) > min(WIDE_LAND_M2, WIDE_LAND_SHARE * sample.size * cell_m**2)
    eaves &= ~(is_wide & beside_blank)
    feet_m2, eaves_m2 = area_m2(foot), area_m2(eaves)

    reaches_zero = area_m2(np.abs(heights) < NEAR_ZERO_M) > 0
    land = reaches_zero | (gentle & (feet_m2 >= CLEAR_MAJORITY * eaves_m2))
    hill = reaches_zero & (np.abs(heights) > STANDING_M)
    flat_roof = (area_m2(eaves & beside_blank) > CLEAR_MAJORITY * feet_m2) & (slope < FLAT_ROOF_SLOPE)
    rim = ~land & (dilate(~solid, RIM_PX) | flat_roof)
    return Signs(np.nan_to_num(sample), land, hill, foot, rim)


def is_ground_nodata(samples: list[np.ndarray]) -> bool:
    """Whether heights above ground have nodata in place of their ground, and not only beyond their edge."""
    values = np.concatenate([sample[~np.isnan(sample)] for sample in samples])
    if np.mean(values <= 0) > TOKEN_SHARE:
        return False
    touching = sum(np.sum(~np.isnan(sample) & dilate(np.isnan(sample), 1.5)) for sample in samples)
    return bool(np.mean(values < NEAR_ZERO_M) < TOKEN_SHARE or touching > RAGGED_SHARE * len(values))
