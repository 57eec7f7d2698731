"""Water returns few pulses or none. Which of a survey's gaps are water, and not unsurveyed ground?"""

import cv2
import numpy as np

from ...geo.filters import dilate

WIDEST_CHANNEL_PX = 25  # A river up to this wide is closed off where it leaves the survey, and so is a gap.
LEVEL_M = 0.5  # between the quartiles of a shore's elevation
MARKED_SHARE = 0.05  # A gap is water if the survey classes more than this share of its shore as water.
# A gap that fills this much of the rectangle around it is a missing tile or a dark roof.
RECTANGULAR = 0.9


def find_water(seen: np.ndarray, terrain: np.ndarray) -> np.ndarray:
    """On coarse cells, the gaps whose shore is marked as water, or is level and not rectangular."""
    present = ~np.isnan(seen)
    padded = np.pad(present, WIDEST_CHANNEL_PX).view(np.uint8)
    shut = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((WIDEST_CHANNEL_PX,) * 2))
    outside = cv2.connectedComponents(1 - shut)[1]
    unpadded = np.s_[WIDEST_CHANNEL_PX:-WIDEST_CHANNEL_PX]
    inside = outside[unpadded, unpadded] != outside[0, 0]
    _, gaps, boxes, _ = cv2.connectedComponentsWithStats((inside & ~present).view(np.uint8))
    water = seen == 1
    for number in np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= 9) + 1:  # smaller gaps count as covered
        left, top, width, height, area = boxes[number]
        window = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
        gap = gaps[window] == number
        shore = dilate(gap, 1) & present[window]
        sides = cv2.minAreaRect(np.argwhere(gap).astype(np.int32))[1]
        rectangular = area > RECTANGULAR * (sides[0] + 0.5) * (sides[1] + 0.5)
        level = shore.any() and np.ptp(np.percentile(terrain[window][shore], [25, 75])) < LEVEL_M
        if seen[window][shore].sum() > MARKED_SHARE * shore.sum() or (level and not rectangular):
            water[window] |= gap
    return water
