"""Whether a given terrain model is the ground under a surface model."""

import numpy as np

from ...errors import InputError
from ...geo.filters import dilate
from .height_kind import CLEAR_MAJORITY
from .plausibility import STANDING_M

TOLERANCE_M = 0.5  # A surface and its terrain agree within this on open ground.
# Noise does not put a surface this far under its terrain, so many times as often as things stand on it.
SWAPPED_M, SWAPPED_RATIO = 1.0, 20
LEAST_SUNKEN_SHARE = 0.005  # Less of a surface than this may lie under its terrain by mistakes in either.
HIGHEST_GAP_M = 15  # Even closed forest has gaps that reach further down than this.
PAVED_M = 0.15  # Paving and lawns are within this of the ground.
BESIDE_PX = 6  # The open ground this near a tree or a building is seldom water or a quarry.


def refuse_mismatched_terrain(windows: list[np.ndarray], surface: object, terrain: object) -> None:
    """Raise an InputError unless these differences of a surface and its terrain rest on zero."""
    differences = np.concatenate(windows, axis=None)
    beside = np.concatenate([window[dilate(window > STANDING_M, BESIDE_PX)] for window in windows])
    heights = differences[~np.isnan(differences)]
    sunken = np.mean(heights < -TOLERANCE_M)
    agreeing = np.mean(np.abs(heights) < TOLERANCE_M)
    standing = np.mean(heights > STANDING_M)
    # Earthworks and tides also put a surface under its terrain, but beside land that agrees with it.
    is_lowered = sunken > max(CLEAR_MAJORITY * agreeing, LEAST_SUNKEN_SHARE)
    # Under scrub much agrees by chance, but the paving beside trees and buildings is all at one level.
    at_levels = np.histogram(-beside, np.arange(TOLERANCE_M, STANDING_M, 2 * PAVED_M))[0]
    is_lowered |= at_levels.max() > CLEAR_MAJORITY * np.sum(np.abs(beside) < PAVED_M)
    is_swapped = np.mean(heights < -SWAPPED_M) > max(SWAPPED_RATIO * standing, LEAST_SUNKEN_SHARE)
    if is_lowered or is_swapped:
        raise InputError(
            f"{surface} lies under its terrain {terrain} in {sunken:.0%} of a sample. Swap `height` and "
            "`terrain` if they are the wrong way round, or set `height_unit` and `terrain_unit` if their "
            "units differ. If their datums differ, or it holds heights above ground, leave out `terrain`."
        )
    lowest_m, open_ground_m = np.percentile(heights, [1, 10])
    is_level = open_ground_m - lowest_m < TOLERANCE_M
    if lowest_m > (TOLERANCE_M if is_level else HIGHEST_GAP_M):
        raise InputError(
            f"{surface} is {lowest_m:,.1f} m or more above its terrain {terrain}, even on open ground. "
            "If their vertical datums differ, leave out `terrain`, and the ground is found in the surface. "
            "If their units differ, set `height_unit` and `terrain_unit`."
        )


def refuse_needless_terrain(values: np.ndarray, ground: np.ndarray, surface: object, terrain: object) -> None:
    """Raise an InputError if far more of these values rest on zero than on the ground at the same cells."""
    on_zero = np.sum((np.abs(values) < PAVED_M) & ~np.isnan(ground))
    on_terrain = np.sum(np.abs(values - ground) < PAVED_M)
    if on_zero > CLEAR_MAJORITY * on_terrain:
        raise InputError(
            f"The open ground of {surface} lies at zero, and not on its terrain {terrain}. If it holds "
            "heights above ground, leave out `terrain`. If it holds elevations, set `height_kind` to surface."
        )
