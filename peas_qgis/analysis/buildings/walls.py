"""A traced outline as straight walls, with square corners wherever those fit.

Each ring is cut into the walls that cost least, by dynamic programming. A wall costs its squared distance
from the outline, plus a price for its corner. A first pass lets walls run in any direction, and shows the
building's axes. In the second, a wall along an axis is cheaper, and a right angle is cheapest.

Lengths are in cells, or in half metres if the cells are finer.
"""

from typing import NamedTuple

import numba
import numpy as np
import shapely

STEP = 0.7  # between the points at which a ring is sampled
LONGEST_WALL = 400  # points. A longer wall is found in parts, which are then joined.
SQUARE_PRICE, SKEW_PRICE = 4.0, 12.0  # of a corner, as a sum of the points' squared distances
STEP_PRICE = 1.9 * SQUARE_PRICE  # of the two corners between parallel walls
# A wall follows an axis if it is within this angle of it, plus that of this sideways error over its length.
AXIS_TOLERANCE, END_ERROR, MOST_TOLERANCE = np.radians(2), 1.5, np.radians(15)
MOST_AXES, LEAST_AXIS_POINTS, CANDIDATE_WALLS = (
    4,
    40,
    40,
)  # A further axis needs a wing with that many points.
SAME_WALL = 0.9  # Parallel neighbours that are nearer than this are one wall.
FARTHEST_CORNER = 4.0  # from the outline. Walls that would meet further away are joined by a short one.
LEAST_IOU = 0.6


class Wall(NamedTuple):
    """Points of the plane are complex numbers here, so that a turn is a product."""

    start: complex  # where it takes over from the wall before
    centre: complex
    points: int
    spread: complex  # the sum of its points' squared offsets, whose angle is twice its own best direction
    direction: complex  # of length 1


def straighten(outline: shapely.Polygon) -> shapely.Geometry:
    """The footprint of a traced outline, with its courtyards."""
    rings = [_sample(shapely.get_coordinates(ring) @ [1, 1j]) for ring in shapely.get_rings(outline)]
    directions = _find_axes([wall for ring in rings for wall in _fit_walls(ring, np.zeros(0, complex))])
    shell, *holes = (_corners(_merge(_fit_walls(ring, directions))) for ring in rings)
    if len(shell) < 3:
        return _rectangle_like(outline)
    footprint = shapely.Polygon(shell, [ring for ring in holes if len(ring) >= 3])
    if not footprint.is_valid:
        footprint = shapely.make_valid(footprint, method="structure", keep_collapsed=False)
    shared = (footprint & outline).area
    fits = shared >= LEAST_IOU * (footprint.area + outline.area - shared)
    return footprint if fits else _rectangle_like(outline)


def _rectangle_like(outline: shapely.Polygon) -> shapely.Polygon:
    """For a patch that is too small or too thin to pay for its own corners."""
    rectangle = shapely.oriented_envelope(outline)
    scale = np.sqrt(outline.area / rectangle.area)
    return shapely.affinity.scale(rectangle, scale, scale)


def _sample(ring: np.ndarray) -> np.ndarray:
    """Evenly spaced points of a closed ring. They start at its farthest vertex, which is surely a corner."""
    first = np.argmax(np.abs(ring - ring.mean()))
    vertices = np.concatenate([ring[first:-1], ring[: first + 1]])
    along = np.concatenate([[0], np.abs(np.diff(vertices)).cumsum()])
    count = max(round(along[-1] / STEP), 8)
    return np.interp((np.arange(count) + 0.5) * along[-1] / count, along, vertices)


def _find_axes(walls: list[Wall]) -> np.ndarray:
    """The directions that most of the walls follow, in pairs that are a right angle apart."""
    spreads, points = np.array([wall.spread for wall in walls]), np.array([wall.points for wall in walls])
    tolerances = np.minimum(AXIS_TOLERANCE + END_ERROR / (STEP * points), MOST_TOLERANCE)
    candidates = spreads[np.argsort(-points, kind="stable")[:CANDIDATE_WALLS]]
    turns = spreads * candidates[:, None].conj()
    follows = np.abs(np.angle(turns**2)) / 4 < tolerances
    directions: list[complex] = []
    for number in range(MOST_AXES):
        best = np.argmax(follows @ points)
        if number and follows[best] @ points < LEAST_AXIS_POINTS:
            break
        # This is the least squares fit. A wall across the axis has a spread of the opposite sign.
        along = np.exp(0.5j * np.angle((spreads * np.sign(turns[best].real))[follows[best]].sum()))
        directions += [along, 1j * along]
        follows &= ~follows[best]
    return np.array(directions)


def _fit_walls(ring: np.ndarray, directions: np.ndarray) -> list[Wall]:
    walls = []
    for first, end, choice in _cheapest_cuts(ring - ring[0], directions):
        centre = ring[first:end].sum() / (end - first)
        offsets = ring[first:end] - centre
        spread = offsets @ offsets
        direction = directions[choice] if choice < len(directions) else np.exp(0.5j * np.angle(spread))
        walls.append(Wall((ring[first - 1] + ring[first]) / 2, centre, end - first, spread, direction))
    return walls


@numba.njit(nogil=True, cache=True)
def _cheapest_cuts(ring: np.ndarray, directions: np.ndarray) -> list[tuple[int, int, int]]:
    """Each wall's first point, its end, and its direction's index. The index after the last means any."""
    count, free = len(ring), len(directions)
    # For each end and direction: the least cost of the ring so far, and the first point of its last wall.
    costs, firsts = np.full((count + 1, free + 1), np.inf), np.zeros((count + 1, free + 1), np.int64)
    # The same with the corner before a wall that starts there, and the direction of the wall before.
    entries, previous = np.full((count + 1, free + 1), np.inf), np.zeros((count + 1, free + 1), np.int64)
    entries[0], least = 0, np.full(count + 1, np.inf)
    untwist = (directions**2).conj()
    for end in range(2, count + 1):
        total, squares, sizes = 0j, 0j, 0.0
        for first in range(end - 1, max(end - LONGEST_WALL, 0) - 1, -1):
            offset, points = ring[first] - ring[end - 1], end - first
            total, squares, sizes = total + offset, squares + offset**2, sizes + _squared(offset)
            spread, scatter = squares - total**2 / points, sizes - _squared(total) / points
            least_error = (scatter - np.sqrt(_squared(spread))) / 2
            for choice in range(free + 1 if points > 1 else 0):
                error = least_error if choice == free else (scatter - (spread * untwist[choice]).real) / 2
                if entries[first, choice] + error < costs[end, choice]:
                    costs[end, choice], firsts[end, choice] = entries[first, choice] + error, first
                    least[end] = min(least[end], costs[end, choice])
            if first > 1 and least[first] + least_error > least[end] + SKEW_PRICE:
                break  # No longer wall can be cheaper.
        for after, before in np.ndindex(free + 1, free + 1):
            cost = costs[end, before] + _corner_price(before, after, free)
            if cost < entries[end, after]:
                entries[end, after], previous[end, after] = cost, before
    cuts, end, choice = [], count, int(np.argmin(costs[count]))
    while end:
        first = int(firsts[end, choice])
        cuts.append((first, end, choice))
        end, choice = first, previous[first, choice]
    return cuts[::-1]


@numba.njit(nogil=True, cache=True)
def _squared(value: complex) -> float:
    return value.real**2 + value.imag**2


@numba.njit(nogil=True, cache=True)
def _corner_price(before: int, after: int, free: int) -> float:
    if not free:
        return SQUARE_PRICE
    if free in (before, after) or before // 2 != after // 2:
        return SKEW_PRICE
    return STEP_PRICE if before == after else SQUARE_PRICE


def _merge(walls: list[Wall]) -> list[Wall]:
    """Join the neighbours that are one wall, as the last and the first can be."""
    merged: list[Wall] = []
    for wall in walls:
        merged.append(_joined(merged.pop(), wall) if merged and _are_one(merged[-1], wall) else wall)
    if len(merged) > 1 and _are_one(merged[-1], merged[0]):
        merged[0] = _joined(merged.pop(), merged[0])
    return merged


def _are_one(before: Wall, after: Wall) -> bool:
    offset = (after.centre - before.centre) / before.direction
    return before.direction == after.direction and abs(offset.imag) < SAME_WALL


def _joined(before: Wall, after: Wall) -> Wall:
    points = before.points + after.points
    centre = (before.points * before.centre + after.points * after.centre) / points
    return before._replace(centre=centre, points=points)


def _corners(walls: list[Wall]) -> list[tuple[float, float]]:
    corners = []
    for before, after in zip([walls[-1], *walls], walls, strict=False):
        turn = after.direction / before.direction
        if abs(turn.imag) > 1e-6:
            along = -((after.centre - before.centre) / before.direction).imag / turn.imag
            meeting = after.centre + along * after.direction
            if abs(turn.real) < 1e-6 or abs(meeting - after.start) < FARTHEST_CORNER:
                corners.append(meeting)
                continue
        corners += [_nearest_on(before, after.start), _nearest_on(after, after.start)]
    return [(corner.real, corner.imag) for corner in corners]


def _nearest_on(wall: Wall, point: complex) -> complex:
    return wall.centre + ((point - wall.centre) / wall.direction).real * wall.direction
