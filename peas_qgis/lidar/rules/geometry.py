"""The rules that go by the points' shape. Each classes every cell by the cells around it."""

import cv2
import numpy as np

from ...geo.codes import classes_of
from ...geo.filters import blur, closing, dilate, disc, erode, larger_than, opening
from ..points.blocks import RETURNS
from .cells import CELL_M, Cells
from .roofs import LOWEST_ROOF_M, Roofs

# Votes on whether a high cell is a building's. A roof's chimneys and dormers are rough, and its edges
# split pulses, so these count for less than a plane does.
ON_ROOF, ROUGH, SPLIT = 1.0, -0.1, -0.35
# What is as low as a hedge is more often a plant. Its roughness counts double there, and its planes count
# for little unless they join a facet that is surely built.
TALLEST_HEDGE_M, LOW_WEIGHT, LOW_PLANE, SURE_REACH_PX = 5.0, 2.0, 0.3, 12
NEAR_PX, AROUND_PX, NEAR_WEIGHT = 0.7, 4.0, 0.3  # near votes keep edges sharp; the rest fill roofs in
HALF_BUILDING_PX = 3  # half the least width of a building; lorries, walls and hedges are narrower
LEAST_BUILDING_M2 = 10
# A patch with roof this near on both sides, that rises no further above it, is a terrace or plant.
ENCLOSED_PX, ENCLOSED_RISE_M = 6, 1.0
# Split pulses this far above a roof, and this near a crown, are its branches.
OVERHANG_M, OVERHANG_PX = 0.3, 4
LEAFY_SHARE = 1 / 3  # More of the pulses than this split in foliage.
SPARSE = 0.7  # with fewer of the cells filled, pulses often miss a leafless crown altogether
VARIED_RETURNS, FLAT_M = 0.3, 0.4  # standard deviations, for the AutoGeoLabel-style rules


def geometry(cells: Cells, roofs: Roofs, tree_height_m: float) -> np.ndarray:
    """Buildings are where the top lies on a roof's plane; what else stands high is a tree."""
    height = cells.height
    high = (height > min(tree_height_m, LOWEST_ROOF_M)) & cells.covered
    inner_split = cells.split & erode(high, 1)
    votes = _votes(cells, roofs, inner_split, height < TALLEST_HEDGE_M) * high
    building = high & (NEAR_WEIGHT * blur(votes, NEAR_PX) + blur(votes, AROUND_PX) > 0)
    building &= dilate(opening(building, HALF_BUILDING_PX), 1.5)
    building = larger_than(building, LEAST_BUILDING_M2 / CELL_M**2)

    top = cells.elevation
    enclosed = high & closing(building, ENCLOSED_PX) & (_rise(top, building, ENCLOSED_PX) < ENCLOSED_RISE_M)
    building |= enclosed & (blur(inner_split, 1.5) < LEAFY_SHARE)
    is_over_roof = ~roofs.on_top & (_rise(top, roofs.on_top, 2.3) > OVERHANG_M)
    branches = is_over_roof & (blur(cells.split, 1) > LEAFY_SHARE)
    overhanging = joined_to(opening(high & ~building, 2), building & branches, OVERHANG_PX)
    building &= ~overhanging

    rest = high & ~building
    building |= rest & dilate(building, 2.3) & ~dilate(opening(rest, 1.5), 1)  # gutters, balconies, walls
    # What is too narrow for a building, and too flat for a tree, is neither.
    made = dilate(blur(votes, 1.5) > 0.5, 2) & ~overhanging
    leaves = (height > tree_height_m) & cells.covered & ~building & ~made
    return classes_of(building, crowns_of(cells, leaves))


def _votes(cells: Cells, roofs: Roofs, split: np.ndarray, low: np.ndarray) -> np.ndarray:
    against = np.where(split, np.float32(SPLIT), np.float32(ROUGH))
    against[low] *= LOW_WEIGHT
    # A sparse survey has too few points on a shed for any facet to be sure.
    doubtful = low & (cells.filled > SPARSE) & ~joined_to(roofs.sure, roofs.on_top, SURE_REACH_PX)
    return np.where(roofs.on_top, np.where(doubtful, np.float32(LOW_PLANE), np.float32(ON_ROOF)), against)


def _rise(top: np.ndarray, roof: np.ndarray, radius_px: float) -> np.ndarray:
    """Each cell's height above the highest cell of `roof` within the radius, which is infinite for none."""
    return top - cv2.dilate(np.where(roof, top, np.float32("-inf")), disc(radius_px))


def joined_to(seeds: np.ndarray, mask: np.ndarray, reach_px: int) -> np.ndarray:
    """The cells of the mask that can be reached from the seeds through it, over gaps of one cell."""
    for _ in range(reach_px // 2):
        seeds = mask & dilate(seeds, 2.3)
    return seeds


def autogeolabel(statistics: dict[str, np.ndarray], ground: np.ndarray, tree_height_m: float) -> np.ndarray:
    """In AutoGeoLabel's style: trees are where the number of returns varies; buildings are high and flat."""
    tall = statistics["elevation_max"] - ground > tree_height_m
    high = statistics["elevation_min"] - ground > LOWEST_ROOF_M
    tree = tall & (statistics["returns_std"] > VARIED_RETURNS)
    return classes_of(high & (statistics["elevation_std"] < FLAT_M) & ~tree, tree)


def crowns_of(cells: Cells, leaves: np.ndarray) -> np.ndarray:
    """Solid crowns, without wires and poles."""
    # A later return on the ground shows that there was something above it.
    beneath = cells.spread(cells.flags & RETURNS > 1) & (cells.filled < SPARSE)
    crowns = closing(leaves, 1.5) | (beneath & closing(leaves, 3))
    return crowns & dilate(opening(crowns, 1), 2.3)
