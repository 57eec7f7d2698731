"""Whether heights that were read in some unit are those of a real place."""

import cv2
import numpy as np

from ...errors import InputError
from ...geo.filters import larger_than, opening, without_gaps
from ...geo.units import UNITS_M

SLOPE_PX = 3  # A sample that is narrower than this has no slopes.
STANDING_M = 2.5
LEAST_STANDING_M2 = 100  # Less than this may be birds, spikes or a mast.
# By percentile of what stands: heights that not even a city centre or an old forest reaches.
TALLEST_M = {50: 60, 90: 200}

# Feet that are read as metres make the lowest roofs, of sheds and bungalows, at least this high. A real
# district may have no low roofs either, but it is then seldom very tall or very steep as well.
HIGH_LOWEST_ROOF_M, VERY_TALL_M, VERY_STEEP = 9.0, 33.0, 1.2
# Metres that are read as feet make many roofs too low to stand under, and leave no tall tree.
LOW_ROOF_M, LOW_SKYLINE_M = 2.2, 10.0
SQUASHED_HOUSE_M = 0.9  # A house is at least this high in the wrong unit.
# They also leave wide crowns and roofs under a very low skyline.
SQUASHED_CROWN_M, SQUASHED_SKYLINE_M, SQUASHED_SHARE = 1.5, 6.0, 0.03
SKYLINE_PERCENTILE = 99.5  # What is higher may be masts or birds.
LEAST_FACET_M2, LEAST_ROOFS_M2 = 6, 50
# A roof's slope varies by less than these shares of its height and of its pitch, in any unit.
ROUGH_PER_HEIGHT, ROUGH_PER_PITCH = 0.01, 0.2


def refuse_unlikely_heights(
    samples: list[np.ndarray], cell_m: float, unit_m: float, is_stated: bool, name: object
) -> None:
    """Raise an InputError if no town has these heights above ground.

    `samples` are windows of cells a metre or two wide, in metres, that were read at `unit_m` a unit.
    If the file itself states that unit, it is believed unless the heights are absurd.
    """
    if all(np.isnan(sample).all() for sample in samples):
        return
    heights = np.concatenate([sample[~np.isnan(sample)] for sample in samples])
    standing = heights[heights > STANDING_M]
    if len(standing) * cell_m**2 > LEAST_STANDING_M2:
        for percentile, tallest_m in TALLEST_M.items():
            height_m = np.percentile(standing, percentile)
            if height_m > tallest_m:
                finding = f"{100 - percentile}% of what stands on the ground is over {height_m:,.0f} m tall"
                raise wrong_unit(name, unit_m, finding)
    if is_stated:
        return
    roof_heights, pitches = np.concatenate([_roof_facets(sample, cell_m) for sample in samples], axis=1)
    is_storey = roof_heights > STANDING_M
    if is_storey.sum() * cell_m**2 > LEAST_ROOFS_M2:
        lowest_roof_m = np.percentile(roof_heights[is_storey], 10)
        is_tall = np.percentile(standing, 95) > VERY_TALL_M
        is_steep = np.percentile(pitches[is_storey], 75) > VERY_STEEP
        if lowest_roof_m > HIGH_LOWEST_ROOF_M and (is_tall or is_steep):
            raise wrong_unit(name, unit_m, f"nearly all its roofs are over {lowest_roof_m:.0f} m high")
    if unit_m >= 1:
        return
    skyline_m = np.percentile(heights, SKYLINE_PERCENTILE)
    if skyline_m < LOW_SKYLINE_M and len(roof_heights) * cell_m**2 > LEAST_ROOFS_M2:
        low_roof_m = np.percentile(roof_heights, 25)
        if low_roof_m < LOW_ROOF_M:
            raise wrong_unit(name, unit_m, f"a quarter of its roofs are only {low_roof_m:.1f} m high or less")
    wide_cells = sum(opening(sample > SQUASHED_CROWN_M, 1.5).sum() for sample in samples)
    if skyline_m < SQUASHED_SKYLINE_M and wide_cells > SQUASHED_SHARE * len(heights):
        raise wrong_unit(name, unit_m, f"hardly any tree or roof is over {skyline_m:.1f} m high")


def wrong_unit(name: object, unit_m: float, finding: str) -> InputError:
    unit = min(UNITS_M, key=lambda unit: abs(UNITS_M[unit] - unit_m))
    return InputError(
        f"The heights of {name} seem not to be in {'feet' if unit == 'foot' else unit + 's'}: {finding}. "
        f"Name their unit with `height_unit`. If they really are, set it to {unit}."
    )


def _roof_facets(heights: np.ndarray, cell_m: float) -> np.ndarray:
    """The height and the pitch of each cell of a roof near its eaves, by a test that no unit changes."""
    heights = without_gaps(heights)
    south, east = np.gradient(heights, cell_m)
    pitch = np.hypot(cv2.blur(south, (3, 3)), cv2.blur(east, (3, 3)))
    slope_variance = cv2.blur(south**2 + east**2, (3, 3)) - pitch**2
    is_planar = slope_variance < (ROUGH_PER_HEIGHT * heights + ROUGH_PER_PITCH * pitch) ** 2
    is_inside = cv2.erode(heights, np.ones((3, 3))) > heights / 2
    facets = larger_than((heights > SQUASHED_HOUSE_M) & is_planar & is_inside, LEAST_FACET_M2 / cell_m**2)
    # Scrub and crops can be flat too, but they do not end in a wall.
    facets &= cv2.erode(heights, np.ones((9, 9))) < heights / 4
    return np.stack([heights[facets], pitch[facets]])
