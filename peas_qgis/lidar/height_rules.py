"""Trees and buildings from heights above ground on half-metre cells, and imagery if there is any."""

import cv2
import numpy as np

from ..geo.classes import BUILDING, OTHER, TREE
from ..geo.filters import blur, closing, dilate, disc, erode, nearest, opening

LOWEST_ROOF_M, LOWEST_EAVES_M = 2.5, 1.5
HALF_WIDTH_PX = 3.2  # of the narrowest building or crown; walls, lorries and hedges are narrower
# A surface model slopes down from a wall instead of dropping, and the wall's shadow lies on that slope.
EDGE_SHARE, SHADOW_SHARE = 0.6, 0.6
LIVING_NDVI = 0.08
CONTEXT_PX = 6


def without_gaps(height: np.ndarray) -> np.ndarray:
    """Heights with zero for nodata. A single missing cell takes its neighbour's, or it would be a pit."""
    present = ~np.isnan(height)
    pinholes = closing(present, 1) & ~present
    if pinholes.any():
        height = np.where(pinholes, height.ravel()[nearest(present)[1]], height)
    return np.nan_to_num(height)


def classify(
    height: np.ndarray, pixels: np.ndarray | None, seen: np.ndarray, tree_height_m: float
) -> np.ndarray:
    """`pixels` are red, green, blue and perhaps near infrared; they count where they are `seen`."""
    image = None if pixels is None else blur(pixels, 0.7)
    foliage = _foliage(height, image, seen)
    peak = cv2.dilate(height, disc(5))
    building = (height > LOWEST_ROOF_M) & ~foliage & (height > EDGE_SHARE * peak)
    tree = (height > tree_height_m) & foliage
    if image is not None:
        brightness, leaves = (
            (image[..., 0] + image[..., 1] + image[..., 2]) / 3,
            image[..., 3 if image.shape[2] > 3 else 1],
        )
        building &= brightness > SHADOW_SHARE * cv2.dilate(blur(brightness, 1.5), disc(4))
        tree &= leaves > SHADOW_SHARE * cv2.dilate(leaves * tree, disc(5))
    building = closing(opening(building, HALF_WIDTH_PX), 2.3) & (height > LOWEST_ROOF_M)
    for _ in range(0 if image is None else 3):
        building = _snap(building, foliage, np.asarray(image)) & (height > LOWEST_EAVES_M)
    tree = dilate(opening(closing(tree, 1.5), HALF_WIDTH_PX), 1) & (height > tree_height_m / 2)
    return np.where(building, BUILDING, np.where(tree, TREE, OTHER))


def _foliage(height: np.ndarray, image: np.ndarray | None, seen: np.ndarray) -> np.ndarray:
    """Infrared settles it. Without, the log odds of shape, darkness and greenness add up."""
    if image is not None and image.shape[2] > 3:
        red, infrared = image[..., 0], image[..., 3]
        living = infrared - red > LIVING_NDVI * (infrared + red)
        return living if seen.all() else np.where(seen, living, _crown_odds(height) > 0)
    odds = _crown_odds(height)
    if image is not None:
        red, green, blue = np.moveaxis(image + 1, 2, 0)
        total = red + green + blue
        excess_green = ((2 * green - red - blue) / total).clip(-0.1, 0.1)
        odds = np.where(
            seen,
            odds / 2 + blur(60 * (excess_green - 0.015) - 5 * np.log(total / 290).clip(-0.5, 1), 1),
            odds,
        )
    return odds > 0


def _crown_odds(height: np.ndarray) -> np.ndarray:
    """Roofs are planar or level, and their slopes meet at right angles. Crowns are none of these."""
    high = height > 2

    def around(values: np.ndarray, among: np.ndarray) -> np.ndarray:
        return blur(values * among, CONTEXT_PX) / (blur(among, CONTEXT_PX) + 1e-4)

    south, east = np.gradient(blur(height, 0.7))
    slope, inner = np.hypot(east, south), erode(high, 2)
    direction = ((east + 1j * south) / (slope + 0.05)) ** 4
    square = np.hypot(around(direction.real, high), around(direction.imag, high))
    planar = around(np.abs(height - blur(height, 1.2)) < 0.036, inner)
    return 5 - 12 * (planar + square + around(slope < 0.04, inner))


def _snap(building: np.ndarray, foliage: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Move outlines a step towards where the roof's colour gives way to the ground's."""
    distances, shares = [], []
    for side in (building, ~building & ~foliage):
        share, sums = (
            _smooth_halved(v) for v in (side.astype(np.float32), cv2.copyTo(image, side.view(np.uint8)))
        )
        share += 1e-4
        offsets = cv2.resize(sums / share[..., None], side.shape[::-1]) - image
        distances.append(np.sqrt(cv2.transform(offsets * offsets, np.ones((1, image.shape[2])))))
        shares.append(share)
    likeness = (distances[1] - distances[0]) / (distances[0] + distances[1] + 5)
    prior = cv2.resize(np.log(shares[0] / shares[1]), building.shape[::-1])
    return (blur(likeness + prior / 4, 1) > 0) & ~foliage


def _smooth_halved(values: np.ndarray) -> np.ndarray:
    """A blur of three cells, which loses nothing at half the resolution and takes an eighth of the time."""
    return blur(cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 1.4)
