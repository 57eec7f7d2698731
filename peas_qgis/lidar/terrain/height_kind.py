"""What a height raster holds, judged from sample windows in which NaN is nodata.

A zero may be the ground, the sea or a void, and nodata may be a void or the ground of a canopy model, so
counting them tells nothing. A raster holds heights above ground if its ground is at zero or is blanked out,
and it has no open land well above that. A blank is a zero or nodata.
"""

from enum import Enum, auto
from typing import NamedTuple

import cv2
import numpy as np

from ...geo.filters import closing, dilate, nearest, total
from .plausibility import STANDING_M

NEAR_ZERO_M = 0.3  # Grass and noise keep the ground of a canopy model within this of zero.
COARSEST_STEP_M = 1.0  # Some models store whole metres.
TOKEN_SHARE = 0.001  # Fewer cells than this may have any value by chance.
# A sea has a short shore. Ground that was clipped at zero is ragged: its shore is more than these shares of
# the zeros or, where nearly all is zero, of the other cells.
SHORE_SHARE, RAGGED_SHARE = 0.1, 0.05
NEGATIVE_SHARE = 0.01  # of that shore. With more cells than this just under zero, nothing was clipped.
LEVEL_M = 0.2  # The commonest level of the ground is found in steps of this size.
LOWEST_PERCENTILE = 10  # The ground is among the cells that are this low.
# More of those cells than this lie beside blanks if they are the rims of crowns and roofs.
RIM_SHARE = 1 / 3
TALLEST_CANOPY_M = 40  # No canopy is closed at this height, so what is higher all around is land.
CANOPY_REACH_M = 40  # Even tall forest has a lower place within this distance.

GENTLE_SLOPE = 0.3  # Land can be crossed without a steeper step, and a wall or a crown cannot.
LEAST_LAND_M2, WIDE_LAND_M2 = 50, 5000  # A smaller patch may be a crown's top, and few roofs are larger.
FOOT_M = 4  # The foot of a wall or a crown is this near its top.
RAISED_SHARE = 0.1  # of the cells with values. Scrub and low roofs that pass for land cover less.
HIGHEST_SCRUB_M = 1.5  # Most of the open ground of a canopy model is lower, even under crops or scrub.
CLEAR_MAJORITY = 2  # One sign outweighs another if it is this many times as common.


class Kind(Enum):
    SURFACE = auto()  # elevations, in which a zero is the sea or a void
    SURFACE_ON_ZERO = auto()  # elevations of a town that stands on blanks, with land that rises from them
    ABOVE_GROUND = auto()
    UNCLEAR = auto()  # ground at zero, and as much sign of land above it


class Signs(NamedTuple):
    """For each cell, what tells the kind of a raster. All but `values` are masks."""

    values: np.ndarray  # NaN where it is blank
    beside_blank: np.ndarray
    land: np.ndarray  # open ground
    rises_from_zero: np.ndarray  # open ground from which gentle slopes lead to zero
    foot: np.ndarray  # of a wall or a crown


def judge_kind(samples: list[np.ndarray], cell_m: float) -> Kind:
    """What a raster holds, from windows of it that each have a value other than zero."""
    windows = [_find_signs(sample, cell_m) for sample in samples]
    signs = Signs(*(np.concatenate(layers, axis=None) for layers in zip(*windows, strict=True)))
    blank = np.isnan(signs.values)
    token_cells = RAISED_SHARE * np.sum(~blank)
    raised = signs.land & (np.abs(signs.values) > STANDING_M)

    shore_heights = np.abs(signs.values[signs.rises_from_zero & ~blank])
    has_hills = np.sum(shore_heights > STANDING_M) > token_cells
    has_banks = len(shore_heights) > token_cells and np.median(shore_heights) > HIGHEST_SCRUB_M
    if has_hills or has_banks:
        stands_on_blanks = np.sum(signs.foot & blank) > CLEAR_MAJORITY * np.sum(signs.foot & signs.land)
        return Kind.SURFACE_ON_ZERO if stands_on_blanks else Kind.SURFACE
    is_at_zero = _is_clipped_at_zero(samples) or _is_level_with_zero(signs) or _is_closed_forest(signs)
    if not (is_at_zero or _is_ground_blank(signs)):
        return Kind.SURFACE
    if raised.sum() < token_cells:
        return Kind.ABOVE_GROUND
    # What is raised is land behind a quay, or a large roof. Trees and buildings stand mostly on the ground.
    feet_raised = np.sum(signs.foot & raised)
    feet_at_zero = np.sum(signs.foot & (blank | (np.abs(signs.values) < STANDING_M)))
    if feet_at_zero > CLEAR_MAJORITY * feet_raised:
        return Kind.ABOVE_GROUND
    return Kind.SURFACE if feet_raised > CLEAR_MAJORITY * feet_at_zero else Kind.UNCLEAR


def _is_clipped_at_zero(samples: list[np.ndarray]) -> bool:
    """Whether the values come down to ragged patches of zeros, and stop there."""
    values = np.concatenate([sample[np.nan_to_num(sample) != 0] for sample in samples])
    step_m = np.abs(values).min()
    low_m = max(NEAR_ZERO_M, step_m) if step_m <= COARSEST_STEP_M else NEAR_ZERO_M
    zeros = sum(np.sum(sample == 0) for sample in samples)
    shore = sum(np.sum((sample == 0) & dilate((sample > 0) & (sample <= low_m), 1.5)) for sample in samples)
    just_under = np.sum((values < 0) & (values > -NEAR_ZERO_M))
    is_ragged = shore > min(SHORE_SHARE * zeros, RAGGED_SHARE * len(values))
    return bool(is_ragged and just_under < NEGATIVE_SHARE * shore)


def _is_level_with_zero(signs: Signs) -> bool:
    """Whether zero is the commonest level of what is low."""
    values = signs.values[~np.isnan(signs.values)]
    if np.mean(np.abs(values) < NEAR_ZERO_M) <= TOKEN_SHARE:
        return False
    return abs(commonest_level_m(values)) < NEAR_ZERO_M


def commonest_level_m(heights: np.ndarray) -> float:
    """The commonest of the heights that are too low to be a tree or a building, or zero if there are none."""
    levels, counts = np.unique(np.rint(heights[np.abs(heights) < STANDING_M] / LEVEL_M), return_counts=True)
    return float(levels[counts.argmax()] * LEVEL_M) if len(levels) else 0.0


def _is_closed_forest(signs: Signs) -> bool:
    """Whether there is no open land, and the deepest gap reaches down to about zero."""
    return bool(signs.land.mean() < TOKEN_SHARE and abs(np.nanmin(signs.values)) < STANDING_M)


def _is_ground_blank(signs: Signs) -> bool:
    """Whether the lowest cells are the rims of crowns and roofs that stand amid blanks, and not land."""
    low_m = np.nanpercentile(signs.values, LOWEST_PERCENTILE)
    lowest = signs.values <= low_m
    land_share = np.mean(signs.land[lowest])
    rim_share = np.mean((signs.beside_blank & ~signs.land)[lowest])
    # Flat roofs have no lower rim, but they are no land either, and cover less ground than the blanks do.
    are_roofs_alone = signs.land.mean() < TOKEN_SHARE and np.isnan(signs.values).mean() > 0.5
    return bool(0 < low_m < TALLEST_CANOPY_M and (rim_share > max(RIM_SHARE, land_share) or are_roofs_alone))


def _find_signs(sample: np.ndarray, cell_m: float) -> Signs:
    """Land is a patch of gentle slopes that reaches zero, or that has more walls above it than below it."""
    valued = np.nan_to_num(sample) != 0
    solid = closing(valued, 1)  # Gridding leaves single cells empty where points are sparse.
    surface = np.where(solid, sample.ravel()[nearest(valued)[1]], np.float32(0))
    is_gentle = solid & (np.hypot(*np.gradient(surface, cell_m)) < GENTLE_SLOPE)
    count, patches = cv2.connectedComponents(is_gentle.view(np.uint8), connectivity=4)

    def in_patch(mask: np.ndarray) -> np.ndarray:
        return np.bincount(patches[mask & is_gentle], minlength=count)[patches]

    near = _square(FOOT_M / cell_m)
    foot = cv2.dilate(surface, near) - surface > STANDING_M
    over_anything = surface - cv2.erode(surface, near) > STANDING_M
    over_values = surface - cv2.erode(np.where(solid, surface, np.float32("inf")), near) > STANDING_M
    area_m2 = in_patch(is_gentle) * cell_m**2
    # Wide land may end at a collar or a cliff, so its drop to blanks does not make it a roof.
    is_wide = area_m2 > min(WIDE_LAND_M2, sample.size * cell_m**2 / 4)
    eaves = np.where(is_wide, in_patch(over_values), in_patch(over_anything))
    rises_from_zero = in_patch(np.abs(surface) < NEAR_ZERO_M) > 0
    land = (area_m2 > LEAST_LAND_M2) & (rises_from_zero | (in_patch(foot) > CLEAR_MAJORITY * eaves))
    land |= cv2.erode(surface, _square(CANOPY_REACH_M / cell_m)) > TALLEST_CANOPY_M
    values = np.where(valued, sample, np.float32("nan"))
    return Signs(values, dilate(~solid, 2), land, rises_from_zero, foot)


def _square(radius_px: float) -> np.ndarray:
    return np.ones((2 * round(radius_px) + 1,) * 2, np.uint8)


def is_ground_nodata(samples: list[np.ndarray]) -> bool:
    """Whether heights above ground have nodata in place of their ground, and not only beyond their edge."""
    values = np.concatenate([sample[~np.isnan(sample)] for sample in samples])
    if np.mean(values <= 0) > TOKEN_SHARE:
        return False
    touching = sum(np.sum(~np.isnan(sample) & (total(np.isnan(sample), 1) > 0)) for sample in samples)
    return bool(np.mean(values < NEAR_ZERO_M) < TOKEN_SHARE or touching > RAGGED_SHARE * len(values))
