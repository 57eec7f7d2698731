"""Trees and buildings from heights above ground on half-metre cells, and imagery if there is any."""

from typing import NamedTuple

import cv2
import numpy as np

from ...geo.codes import classes_of
from ...geo.filters import blur, closing, dilate, disc, erode, opening

LOWEST_ROOF_M, LOWEST_EAVES_M = 2.5, 1.5
HALF_WIDTH_PX = 3.2  # of the narrowest building or crown; walls, lorries and hedges are narrower
ROOF_GAP_PX, CROWN_GAP_PX = 2.3, 1.5  # Gaps of up to this radius are closed.
# A surface model slopes down from a wall instead of dropping, and the wall's shadow lies on that slope. So a
# cell must have these shares of the height and of the brightness that are found within these radii.
EDGE_SHARE, SHADOW_SHARE = 0.6, 0.6
EDGE_PX, ROOF_SHADOW_PX, CROWN_SHADOW_PX = 5, 4, 5
NOISE_PX = 0.7  # Imagery and heights are blurred by this much before they are judged.
LIVING_NDVI = 0.08

# Without infrared, colour adds to the log odds of foliage: they rise with the excess of green over that of
# a grey roof, and with darkness. The limits keep one vivid or very dark cell from deciding.
GREEN_WEIGHT, NEUTRAL_GREEN, MOST_GREEN = 60, 0.015, 0.1
BRIGHTNESS_WEIGHT, NEUTRAL_BRIGHTNESS, LOG_BRIGHTNESS_LIMITS = 5, 290, (-0.5, 1)  # of the sum of the bands
# By shape alone, the log odds of a crown start at the first, and each sign of a roof takes off the second.
CROWN_ODDS, ROOF_SIGN_WEIGHT = 5, 12
CONTEXT_PX, SHAPED_M = 6, 2  # The signs are averaged this far around a cell, over what is higher than this.
PLANAR_PX, PLANAR_M = 1.2, 0.036  # A blur of the first size moves a plane by less than the second.
LEVEL_SLOPE, FAINT_SLOPE = 0.04, 0.05  # in metres a cell. A fainter slope has no clear direction.
# An outline moves at most a cell in each step, and where the colours cannot tell, it follows the majority.
SNAP_STEPS, COLOUR_NOISE, MAJORITY_WEIGHT = 3, 5, 0.25
MODEL_WEIGHT, DOUBT = 2, 0.01  # A model's log odds count double. The doubt keeps them finite.
SURE_TREE = 0.8


class Opinion(NamedTuple):
    """A model's probabilities, from the imagery, that each cell is a tree and that it is any plant."""

    tree: np.ndarray
    plant: np.ndarray


def classify(
    height: np.ndarray,
    pixels: np.ndarray | None,
    seen: np.ndarray,
    tree_height_m: float,
    opinion: Opinion | None = None,
) -> np.ndarray:
    """`pixels` are red, green, blue and perhaps near infrared; they count where they are `seen`."""
    image = None if pixels is None else blur(pixels, NOISE_PX)
    foliage = _foliage(height, image, seen, opinion)
    highest_nearby = cv2.dilate(height, disc(EDGE_PX))
    building = (height > LOWEST_ROOF_M) & ~foliage & (height > EDGE_SHARE * highest_nearby)
    tree = (height > tree_height_m) & foliage
    if image is not None:
        brightness = (image[..., 0] + image[..., 1] + image[..., 2]) / 3
        leaf_band = image[..., 3 if image.shape[2] > 3 else 1]
        building &= brightness > SHADOW_SHARE * cv2.dilate(blur(brightness, 1.5), disc(ROOF_SHADOW_PX))
        tree &= leaf_band > SHADOW_SHARE * cv2.dilate(leaf_band * tree, disc(CROWN_SHADOW_PX))
    building = closing(opening(building, HALF_WIDTH_PX), ROOF_GAP_PX) & (height > LOWEST_ROOF_M)
    if image is not None:
        for _ in range(SNAP_STEPS):
            building = _snap(building, foliage, image) & (height > LOWEST_EAVES_M)
    tree = opening(closing(tree, CROWN_GAP_PX), HALF_WIDTH_PX)
    tree = dilate(tree, 1) & (height > tree_height_m / 2)
    if opinion:  # The filters above remove small and shaded crowns too.
        tree |= seen & (opinion.tree > SURE_TREE) & (height > tree_height_m) & ~building
    return classes_of(building, tree)


def _foliage(
    height: np.ndarray, image: np.ndarray | None, seen: np.ndarray, opinion: Opinion | None
) -> np.ndarray:
    """Infrared settles it. Without, the log odds of shape, darkness, greenness and a model add up."""
    if image is not None and image.shape[2] > 3:
        red, infrared = image[..., 0], image[..., 3]
        living = infrared - red > LIVING_NDVI * (infrared + red)
        return living if seen.all() else np.where(seen, living, _crown_odds(height) > 0)
    odds = _crown_odds(height)
    if image is not None:
        odds = np.where(seen, odds / 2 + _colour_odds(image), odds)
    if opinion:
        odds += seen * MODEL_WEIGHT * np.log((opinion.plant + DOUBT) / (1 - opinion.plant + DOUBT))
    return odds > 0


def _colour_odds(image: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(image + 1, 2, 0)
    total = red + green + blue
    excess_green = ((2 * green - red - blue) / total).clip(-MOST_GREEN, MOST_GREEN)
    log_brightness = np.log(total / NEUTRAL_BRIGHTNESS).clip(*LOG_BRIGHTNESS_LIMITS)
    return blur(GREEN_WEIGHT * (excess_green - NEUTRAL_GREEN) - BRIGHTNESS_WEIGHT * log_brightness, 1)


def _crown_odds(height: np.ndarray) -> np.ndarray:
    """Roofs are planar or level, and their slopes meet at right angles. Crowns are none of these."""

    def mean_around(values: np.ndarray, among: np.ndarray) -> np.ndarray:
        return blur(values * among, CONTEXT_PX) / (blur(among, CONTEXT_PX) + 1e-4)

    high = height > SHAPED_M
    inner = erode(high, 2)
    south, east = np.gradient(blur(height, NOISE_PX))
    slope = np.hypot(east, south)
    # The fourth power makes directions that are a right angle apart the same.
    direction = ((east + 1j * south) / (slope + FAINT_SLOPE)) ** 4
    square = np.hypot(mean_around(direction.real, high), mean_around(direction.imag, high))
    planar = mean_around(np.abs(height - blur(height, PLANAR_PX)) < PLANAR_M, inner)
    level = mean_around(slope < LEVEL_SLOPE, inner)
    return CROWN_ODDS - ROOF_SIGN_WEIGHT * (planar + square + level)


def _snap(building: np.ndarray, foliage: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Move outlines a step towards where the roof's colour gives way to the ground's."""
    from_roof, roof_share = _colour_distance(image, building)
    from_ground, ground_share = _colour_distance(image, ~building & ~foliage)
    likeness = (from_ground - from_roof) / (from_roof + from_ground + COLOUR_NOISE)
    majority = cv2.resize(np.log(roof_share / ground_share), building.shape[::-1])
    return (blur(likeness + MAJORITY_WEIGHT * majority, 1) > 0) & ~foliage


def _colour_distance(image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each cell's colour is from that of the mask nearby, and on halved cells the mask's share."""
    share = _smooth_halved(mask.astype(np.float32)) + 1e-4
    mean_colour = _smooth_halved(cv2.copyTo(image, mask.view(np.uint8))) / share[..., None]
    offsets = cv2.resize(mean_colour, mask.shape[::-1]) - image
    return np.sqrt(cv2.transform(offsets * offsets, np.ones((1, image.shape[2])))), share


def _smooth_halved(values: np.ndarray) -> np.ndarray:
    """A blur of three cells, which loses nothing at half the resolution and takes an eighth of the time."""
    return blur(cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 1.4)
