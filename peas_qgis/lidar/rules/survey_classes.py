"""The `auto` rules: a survey's own classes where the points' shape bears them out, and geometry elsewhere.

Surveys differ in their codes, and many put all that is high in the vegetation classes. Each class is
checked against the cells around it, so trust does not depend on the files or the extent.
"""

import re
from dataclasses import dataclass

import cv2
import numpy as np

from ...errors import InputError
from ...geo.codes import BUILDING, TREE, classes_of
from ...geo.filters import dilate, opening, total
from ..points.blocks import ARTEFACTS, HIGH_NOISE, LOW_NOISE, UNCLASSIFIED
from ..points.cloud import MISCLASSED
from .cells import Cells
from .geometry import HALF_BUILDING_PX, crowns_of, geometry, joined_to
from .roofs import find_roofs

# The codes of the LAS specification. 26 is a bridge or another civil structure in the Dutch surveys.
ROOF, VEGETATION, DECKS = (6,), (3, 4, 5), (10, 11, 17, 26)
UNCLASSIFIED_OR_WIRES, OVERLAP = (0, 1, 13, 14, 15, 16), (12, 17)
HALF_WIDE_PX = 2 * HALF_BUILDING_PX  # What is twice this wide is no pole, wire or lorry.
NEARBY_PX = 16
CLASSED_APART_SHARE = 0.1  # A survey that tells trees from roofs has at least this much in other classes.
SPLIT_SHARE = 0.25  # More of the pulses than this go on through a crown, and fewer through a rough roof.
MIXED_PX, MIXED_SHARE = 24, 0.1  # Less than this much of a bridge's class nearby is scattered.
ROOF_REACH_PX = 16  # A roof in another class reaches this far from its flattest part.


@dataclass(frozen=True)
class NamedCodes:
    """The codes that the user named, which are trusted without a check."""

    building: tuple[int, ...]
    tree: tuple[int, ...]


def parse_codes(building_classes: str | None, tree_classes: str | None, rule_set: str) -> NamedCodes:
    codes = NamedCodes(_parse(building_classes, "building_classes"), _parse(tree_classes, "tree_classes"))
    if shared := set(codes.building) & set(codes.tree):
        raise InputError(f"Class {min(shared)} is in both `building_classes` and `tree_classes`. Choose one.")
    if (codes.building or codes.tree) and rule_set != "auto":
        raise InputError(
            f"The {rule_set} rules do not use `building_classes` or `tree_classes`. Set `rules` to auto."
        )
    return codes


def _parse(text: str | None, parameter: str) -> tuple[int, ...]:
    words = re.findall(r"[^,;\s]+", text or "")
    if not all(word.isdecimal() and int(word) < 256 for word in words):
        raise InputError(f"`{parameter}` is '{text}'. Give class codes from 0 to 255, such as 4,5,8.")
    codes = tuple(map(int, words))
    if noise := set(codes) & {LOW_NOISE, HIGH_NOISE, *ARTEFACTS}:
        raise InputError(f"Class {min(noise)} is noise, which is never read. Leave it out of `{parameter}`.")
    return codes


def unclass_misclassed(points: np.ndarray, named: NamedCodes) -> None:
    """Take away the roof and vegetation classes of the `points` whose file confuses them."""
    unnamed = np.setdiff1d(ROOF + VEGETATION, named.building + named.tree)
    suspects = np.flatnonzero(points["returns"] & MISCLASSED)
    points["kind"][suspects[np.isin(points["kind"][suspects], unnamed)]] = UNCLASSIFIED


def checked_classes(cells: Cells, named: NamedCodes, tree_height_m: float) -> np.ndarray:
    """The class of each cell."""
    kind = cells.spread(cells.kind)
    roofs = find_roofs(cells)
    shape = geometry(cells, roofs, tree_height_m)
    tall = (cells.height > tree_height_m) & cells.covered

    def having(codes: tuple[int, ...]) -> np.ndarray:
        table = np.isin(np.arange(256), codes).view(np.uint8)
        return cv2.LUT(kind, table).view(bool) & cells.covered

    named_roof, named_leaves = having(named.building), having(named.tree)
    unnamed = ~named_roof & ~named_leaves
    classed_roof = unnamed & having(() if named.building else ROOF)
    classed_leaves = unnamed & having(() if named.tree else VEGETATION)
    roof = named_roof | (classed_roof & ~_foliage_among(classed_roof, tall, shape, cells.split))
    deck = _solid(unnamed & having(DECKS), tall) & (shape != TREE)
    unsettled = unnamed & ~roof & ~deck

    # Beside classed roofs or vegetation, what is narrow and unclassified is a pole, a wire or a lorry.
    unclassified = unsettled & having(UNCLASSIFIED_OR_WIRES)
    narrow = unclassified & ~_wide(unclassified & tall, HALF_WIDE_PX)
    near_roofs, near_leaves = _is_nearby(roof | deck), _is_nearby(tall & (named_leaves | classed_leaves))

    # A point that the survey gave some other class is a roof only if it is on a surface that is surely built.
    undisputed = (unclassified & ~near_roofs) | having(OVERLAP)
    roof_shaped = unsettled & (shape == BUILDING) & ~(narrow & near_roofs)
    roof |= (roof_shaped & undisputed) | _roofs_among(roof_shaped, roofs.sure)

    # Geometry rounds a roof out into the crowns beside it. Where roofs are classed, that is not needed.
    crown_shaped = (shape == TREE) | ((near_roofs | (shape == BUILDING)) & ~roofs.on_top)
    other_leaves = unsettled & crown_shaped & ~(narrow & near_leaves)
    leaves = named_leaves | classed_leaves | other_leaves
    return classes_of(roof, crowns_of(cells, tall & leaves & ~roof))


def _is_nearby(mask: np.ndarray) -> np.ndarray:
    return total(mask, NEARBY_PX) > 0.5


def _wide(mask: np.ndarray, half_width_px: float) -> np.ndarray:
    return mask & dilate(opening(mask, half_width_px), HALF_BUILDING_PX)


def _solid(classed_deck: np.ndarray, tall: np.ndarray) -> np.ndarray:
    """Class 17 is a bridge where it is solid. Where it is mixed with others, it marks overlapping strips."""
    if not classed_deck.any():
        return classed_deck
    solid = _wide(classed_deck, HALF_BUILDING_PX)
    scattered, most = classed_deck & ~solid, MIXED_SHARE * total(classed_deck, MIXED_PX)
    # Chance seldom makes a wide patch solid, so only what is as high as it counts against one.
    wide = _wide(classed_deck, HALF_WIDE_PX) & (total(scattered & tall, MIXED_PX) < most)
    return wide | (solid & (total(scattered, MIXED_PX) < most))


def _foliage_among(
    classed_roof: np.ndarray, tall: np.ndarray, shape: np.ndarray, split: np.ndarray
) -> np.ndarray:
    """The crowns in the building class, where the survey has put nearly all that is tall in that class."""
    crowns = classed_roof & (shape == TREE)
    cores = opening(crowns, HALF_BUILDING_PX)
    if not cores.any():
        return cores
    area = total(crowns, NEARBY_PX)
    cores &= total(tall & ~classed_roof, NEARBY_PX) < CLASSED_APART_SHARE * area
    cores &= total(crowns & split, NEARBY_PX) > SPLIT_SHARE * area
    return classed_roof & (shape != BUILDING) & dilate(cores, HALF_WIDE_PX)


def _roofs_among(candidates: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """The candidates that are as wide as a building and join a part that is surely built."""
    candidates = _wide(candidates, HALF_BUILDING_PX)
    return joined_to(candidates & sure, candidates, ROOF_REACH_PX)
