"""The three rule sets. Each gives a class to every cell, and looks only at the cells around it."""

import numpy as np

from ..geo.classes import BUILDING, OTHER, TREE
from ..geo.filters import blur, closing, dilate, erode, larger_than, opening
from .blocks import LAST, RETURNS
from .cells import CELL_M, Cells
from .cloud import HAS_BUILDINGS, HAS_VEGETATION, ROOF, VEGETATION
from .roofs import LOWEST_ROOF_M, roof_elevations

# Votes on whether a high cell is a building's. A roof's chimneys and dormers are rough, and its edges
# split pulses, so these count for less than a plane does.
ON_ROOF, ROUGH, SPLIT = 1.0, -0.15, -0.5
NEAR_PX, AROUND_PX, NEAR_WEIGHT = 0.7, 4.0, 0.3  # near votes keep edges sharp; the rest fill roofs in
HALF_BUILDING_PX = 3  # half the least width of a building; lorries, walls and hedges are narrower
LEAST_BUILDING_M2 = 10
SPARSE = 0.7  # with fewer of the cells filled, pulses often miss a leafless crown altogether
UNCLASSIFIED, OVERLAP, BRIDGE = (0, 1), 12, 17
VARIED_RETURNS, FLAT_M = 0.3, 0.4  # standard deviations, for the AutoGeoLabel-style rules


def geometry(cells: Cells, tree_height_m: float) -> np.ndarray:
    """Buildings are where the top lies on a roof's plane; what else stands high is a tree."""
    height = cells.spread(cells.height)
    high = (height > min(tree_height_m, LOWEST_ROOF_M)) & cells.covered
    on_roof = cells.spread(cells.top[..., 2] - roof_elevations(cells) < 0.2)
    split = cells.spread(cells.flags & LAST == 0) & erode(high, 1)
    votes = (
        np.where(on_roof, np.float32(ON_ROOF), np.where(split, np.float32(SPLIT), np.float32(ROUGH))) * high
    )
    building = high & (NEAR_WEIGHT * blur(votes, NEAR_PX) + blur(votes, AROUND_PX) > 0)
    building &= dilate(opening(building, HALF_BUILDING_PX), 1.5)
    building = larger_than(building, LEAST_BUILDING_M2 / CELL_M**2)

    rest = high & ~building
    building |= rest & dilate(building, 2.3) & ~dilate(opening(rest, 1.5), 1)  # gutters, balconies, walls
    made = dilate(blur(votes, 1.5) > 0.5, 2)  # too narrow for a building, and too flat for a tree
    return _classes(building, _crowns(cells, (height > tree_height_m) & cells.covered & ~building & ~made))


def auto(cells: Cells, tree_height_m: float) -> np.ndarray:
    """The survey's own classes where it has them, and geometry for what it left unclassified."""
    flags, kind = cells.spread(cells.flags), cells.spread(cells.kind)
    has_buildings, has_vegetation = flags & HAS_BUILDINGS > 0, flags & HAS_VEGETATION > 0
    tall = (cells.spread(cells.height) > tree_height_m) & cells.covered
    unclassified = np.isin(kind, UNCLASSIFIED)
    # In a classified survey these are poles, wires and lorries, unless they are too wide for that.
    overlooked = tall & unclassified & dilate(opening(tall & unclassified, 2 * HALF_BUILDING_PX), 3)
    # Class 17 is a bridge where it is solid. Where it is mixed in, it marks a flight strip's overlap.
    bridge = (kind == BRIDGE) & dilate(opening(kind == BRIDGE, 2 * HALF_BUILDING_PX), 3)
    overlooked |= tall & np.isin(kind, (OVERLAP, BRIDGE)) & ~bridge
    open_question = cells.covered & (~has_buildings | overlooked)
    guess = geometry(cells, tree_height_m) if open_question.any() else np.zeros(kind.shape, np.uint8)
    building = (has_buildings & (kind == ROOF)) | (open_question & (guess == BUILDING))
    leaves = np.isin(kind, VEGETATION) | overlooked | (unclassified & ~has_vegetation)
    tree = _crowns(cells, tall & leaves & ~building)
    return np.where(has_buildings, _classes(building, tree), guess)


def autogeolabel(statistics: dict[str, np.ndarray], ground: np.ndarray, tree_height_m: float) -> np.ndarray:
    """In AutoGeoLabel's style: trees are where the number of returns varies; buildings are high and flat."""
    tall = statistics["elevation_max"] - ground > tree_height_m
    high = statistics["elevation_min"] - ground > LOWEST_ROOF_M
    tree = tall & (statistics["returns_std"] > VARIED_RETURNS)
    return _classes(high & (statistics["elevation_std"] < FLAT_M) & ~tree, tree)


def _crowns(cells: Cells, leaves: np.ndarray) -> np.ndarray:
    """Solid crowns, without wires and poles."""
    # A later return on the ground shows that there was something above it.
    beneath = cells.spread(cells.flags & RETURNS > 1) & (cells.filled < SPARSE)
    crowns = closing(leaves, 1.5) | (beneath & closing(leaves, 3))
    return crowns & dilate(opening(crowns, 1), 2.3)


def _classes(building: np.ndarray, tree: np.ndarray) -> np.ndarray:
    return np.where(building, np.uint8(BUILDING), np.where(tree, np.uint8(TREE), np.uint8(OTHER)))
