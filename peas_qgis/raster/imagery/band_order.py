"""Whether the pixels contradict the order red, green, blue.

Colour tags cannot be relied on, since GDAL writes them on any three bands of bytes. Each test here asks for
several signs at once, so that it misses a wrong order sooner than it doubts a right one. Values are
compared as logarithms, in which a difference between bands is the same in sun and in shade.
"""

import numpy as np

DARK_FLOOR = 0.04  # of white. It is added to every value, so that noise in deep shade has no colour.
# In an image of less ground than this, one red or blue roof can set the colour of the whole.
SMALL_M2 = 20_000

# Infrared parts from red this many times as much as red parts from green. In real colour it is about 1.
INFRARED_SPREAD, INFRARED_SPREAD_IF_SMALL = 2, 3
FOURTH_BAND_SPREAD = 1.5  # and this many times as much as blue parts from green, if there are four bands
# Foliage gains infrared and green over red together, whereas tiles and rust lose blue as they gain red.
FOLIAGE_CORRELATION, FOLIAGE_CORRELATION_IF_SMALL = 0, 0.4
CRIMSON_FIRST, CRIMSON_THIRD = 0.2, 0.03  # how far the first and third bands of foliage exceed the second
LEAFY_WINDOW, LEAFY_WINDOWS = 0.02, 0.1  # the share of foliage in a leafy window, and of such windows
LEAST_LEAFY_WINDOWS = 3  # A red car or two must not pass for foliage.

SHADED_CONTRAST = 0.1  # A window with less contrast than this has no shade to judge.
LEAST_SHADED_WINDOWS = 12
RED_SHADE_WINDOWS = 0.75  # the share of them in which the shade must be the redder
VIVID = 0.2  # the difference between red and blue from which a colour counts as one or the other
BLUE_OVER_RED, LEAST_BLUE = 2, 0.01  # how much commoner vivid blue must be in the sun, and its least share


def likely_order(windows: np.ndarray, ground_m2: float) -> list[str] | None:
    """The order that the bands seem to be in, unless red, green, blue and perhaps infrared is plausible.

    `windows` are values (band, window, pixel) from 0 to 1, taken from all over `ground_m2` of imagery.
    """
    logs = np.log(windows.clip(0) + DARK_FLOOR)
    is_small = ground_m2 < SMALL_M2
    if len(logs) == 4 and _first_of_four_is_infrared(logs):
        return ["nir", "red", "green", "blue"]
    if len(logs) == 3 and _first_of_three_is_infrared(logs, is_small):
        return ["nir", "red", "green"]
    if is_small:
        return None
    if len(logs) == 3 and _first_of_three_is_infrared(logs[::-1], is_small):
        return ["green", "red", "nir"]
    if _begins_with_blue(logs):
        return ["blue", "green", "red", "nir"][: len(logs)]
    return None


def _first_of_four_is_infrared(logs: np.ndarray) -> bool:
    """The visible bands keep together, so infrared is the one that parts from its neighbour."""
    first, second, third = (_spread(difference) for difference in np.diff(logs, axis=0))
    return bool(np.median(first / second) > INFRARED_SPREAD and np.median(first / third) > FOURTH_BAND_SPREAD)


def _first_of_three_is_infrared(logs: np.ndarray, is_small: bool) -> bool:
    """The first band parts from the others, and foliage, which is then crimson, is widespread."""
    first, third = logs[0] - logs[1], logs[2] - logs[1]
    first_spread, third_spread = _spread(first), _spread(third)
    correlation = _covariance(first, third) / (first_spread * third_spread)
    crimson = (first > CRIMSON_FIRST) & (third > CRIMSON_THIRD)
    is_leafy = crimson.mean(axis=1) > LEAFY_WINDOW
    return bool(
        np.median(first_spread / third_spread) > (INFRARED_SPREAD_IF_SMALL if is_small else INFRARED_SPREAD)
        and np.median(correlation) > (FOLIAGE_CORRELATION_IF_SMALL if is_small else FOLIAGE_CORRELATION)
        and is_leafy.sum() >= max(LEAFY_WINDOWS * len(is_leafy), LEAST_LEAFY_WINDOWS)
    )


def _begins_with_blue(logs: np.ndarray) -> bool:
    """Shade, which the sky lights, looks red, and what the sun lights, such as soil and tiles, looks blue."""
    brightness, redness = logs[:3].mean(axis=0), logs[0] - logs[2]
    shaded = brightness.std(axis=1) > SHADED_CONTRAST
    if shaded.sum() < LEAST_SHADED_WINDOWS:
        return False
    has_red_shade = _covariance(brightness, redness)[shaded] < 0
    sunlit = redness[brightness >= np.median(brightness)]
    red_share, blue_share = np.mean(sunlit > VIVID), np.mean(sunlit < -VIVID)
    return bool(
        has_red_shade.mean() > RED_SHADE_WINDOWS and blue_share > BLUE_OVER_RED * red_share + LEAST_BLUE
    )


def _spread(values: np.ndarray) -> np.ndarray:
    """Each window's standard deviation, raised a little so that it is never zero."""
    return np.asarray(values.std(axis=1) + 1e-3)


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each window."""
    return np.asarray(((first - first.mean(axis=1, keepdims=True)) * second).mean(axis=1))
