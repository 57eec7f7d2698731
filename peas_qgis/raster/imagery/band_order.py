"""Whether the pixels contradict the order red, green, blue, near infrared.

Colour tags cannot be relied on, since GDAL writes them on any three bands of bytes. Each test here asks for
several signs at once, so that it misses a wrong order sooner than it doubts a right one. Values are
compared as logarithms, in which a difference between bands is the same in sun and in shade.
"""

import numpy as np

from .bands import COLOUR_INFRARED, RGB, USUAL

DARK_FLOOR = 0.04  # of white. It is added to every value, so that noise in deep shade has no colour.
LEAST_SPREAD = 1e-3  # It is added to every standard deviation, so that none is zero.
# In an image of less ground than this, one red or blue roof can set the colour of the whole.
SMALL_M2 = 20_000
TINY_M2 = 5_000  # In less than this, only the plainest sign is believed: infrared first, and then red.

# Infrared parts from the middle band this many times as much as the third does. In real colour it is about 1.
INFRARED_SPREAD, INFRARED_SPREAD_IF_TINY = 2, 3
FOURTH_BAND_SPREAD = 1.5  # Of four bands, it parts this many times as much as the last two do.
VISIBLE_CORRELATION = 0.85  # Visible bands nearly always correlate better than this.
FOLIAGE_EXCESS = 0.2  # how far the infrared of foliage exceeds a visible band
LEAST_FOLIAGE, LEAST_FOLIAGE_IF_SMALL = 0.02, 0.1  # as shares of the ground
DARK_FOLIAGE_CORRELATION = -0.2  # Unlike a red roof, foliage is darker than the ground around it.

SHADED_CONTRAST = 0.1  # A window with less contrast than this has no shade to judge.
LEAST_SHADED_WINDOWS = 12
EXTREME_SHARE = 0.1  # The darkest pixels of this share are taken for shade, and the greenest for foliage.
RED_SHADE = 0.1  # how much redder than foliage shade must be

EDGE_PX = 4  # An edge is the difference between pixels this far apart.
SHARED_EDGES = 0.15  # The edges of infrared correlate with those of green by about 0.7.
FLATTER_SHARE = 0.15  # Heights have no edge at all on this much more of the ground than green has.


def likely_order(windows: np.ndarray, ground_m2: float) -> list[str] | None:
    """The bands that the image seems to have, unless red, green, blue and perhaps infrared is plausible.

    `windows` are values (band, window, pixel) from 0 to 1, taken from all over `ground_m2` of imagery.
    """
    logs = np.log(windows.clip(0) + DARK_FLOOR)
    colours, has_fourth, is_small = logs[:3], len(logs) == 4, ground_m2 < SMALL_M2
    from_first = _infrared_first(colours, ground_m2)
    if has_fourth and (from_first == COLOUR_INFRARED or _first_of_four_is_infrared(logs)):
        return ["nir", *RGB]
    if from_first:
        return from_first
    if ground_m2 >= TINY_M2 and (from_last := _infrared_first(colours[::-1], ground_m2)):
        return ["green", "red", "nir"] if from_last == COLOUR_INFRARED else ["red", "green", "nir"]
    shaded = logs[:, colours.mean(axis=0).std(axis=1) > SHADED_CONTRAST]
    if shaded.shape[1] < LEAST_SHADED_WINDOWS:
        return None
    count = 3 if has_fourth and _is_no_light(shaded[3], shaded[1], is_small) else len(logs)
    if not is_small and _begins_with_blue(shaded[:3]):
        return ["blue", "green", "red", "nir"][:count]
    return USUAL[:count] if count < len(logs) else None


def _first_of_four_is_infrared(logs: np.ndarray) -> bool:
    """The visible bands keep together, so infrared is the one that parts from its neighbour."""
    first, second, third = (_spread(difference) for difference in np.diff(logs, axis=0))
    return bool(np.median(first / second) > INFRARED_SPREAD and np.median(first / third) > FOURTH_BAND_SPREAD)


def _infrared_first(logs: np.ndarray, ground_m2: float) -> list[str] | None:
    """The names of three bands, if the first parts from the others and is far brighter on some ground."""
    first, middle, third = logs
    first_excess, third_excess = first - middle, third - middle
    spread = np.median(_spread(first_excess) / _spread(third_excess))
    foliage_share = np.mean(first_excess > FOLIAGE_EXCESS)
    is_unlike_middle = _correlation(first, middle) < VISIBLE_CORRELATION
    is_dark = _correlation(first_excess, middle) < DARK_FOLIAGE_CORRELATION
    # Foliage has more green than red or blue, which tells whether green is the middle band or the third.
    # Tiles and rust lose blue as they gain red, so they can pass only for foliage with green in the middle.
    is_green_third = _correlation(first_excess, third_excess) > 0
    signs = [spread > INFRARED_SPREAD, foliage_share > LEAST_FOLIAGE, is_unlike_middle or is_green_third]
    if ground_m2 < SMALL_M2:
        signs += [foliage_share > LEAST_FOLIAGE_IF_SMALL, is_unlike_middle, is_dark]
    if ground_m2 < TINY_M2:
        signs += [spread > INFRARED_SPREAD_IF_TINY, is_green_third]
    order = COLOUR_INFRARED if is_green_third else ["nir", "green", "blue"]
    return order if all(signs) else None


def _begins_with_blue(logs: np.ndarray) -> bool:
    """Shade, which the sky lights, looks red, and sunlit foliage, which is yellowish, looks bluish."""
    red, green, blue = logs
    brightness, redness, greenness = logs.mean(axis=0), red - blue, green - (red + blue) / 2
    is_sunlit = brightness >= np.median(brightness)
    is_foliage = is_sunlit & (greenness >= np.quantile(greenness[is_sunlit], 1 - EXTREME_SHARE))
    is_shade = brightness <= np.quantile(brightness, EXTREME_SHARE)
    foliage_redness, shade_redness = np.median(redness[is_foliage]), np.median(redness[is_shade])
    is_darker_redder = _correlation(brightness, redness) < 0
    return bool(is_darker_redder and foliage_redness < 0 and shade_redness > foliage_redness + RED_SHADE)


def _is_no_light(band: np.ndarray, green: np.ndarray, is_small: bool) -> bool:
    """Whether a band lacks the edges of shadows, as heights or a mask do."""
    edges, green_edges = (values[:, EDGE_PX:] - values[:, :-EDGE_PX] for values in (band, green))
    is_flatter = np.mean(edges == 0) > np.mean(green_edges == 0) + FLATTER_SHARE
    return bool(_correlation(edges, green_edges) < SHARED_EDGES and (is_flatter or not is_small))


def _spread(values: np.ndarray) -> np.ndarray:
    """Each window's standard deviation."""
    return np.asarray(values.std(axis=1) + LEAST_SPREAD)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's correlation in the median window."""
    covariance = ((first - first.mean(axis=1, keepdims=True)) * second).mean(axis=1)
    return float(np.median(covariance / (_spread(first) * _spread(second))))
