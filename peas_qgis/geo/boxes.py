"""Oriented boxes in pixels, as rows of x, y, length, width and angle.

Pixel edges lie on whole numbers. The angle is the long side's, in radians from the x axis towards
the y axis, so clockwise on a map.
"""

import numpy as np
import shapely

# A box claims duplicates a little beyond its outline, since a bonnet is sometimes detected as another car.
DUPLICATE_REACH = np.array([1, 1, 1.2, 1.15, 1])


def upright(boxes: np.ndarray) -> np.ndarray:
    """The same boxes with the long side first, and angles from -45° to 135° as Ultralytics has them."""
    x, y, first, second, angle = boxes.T
    angle = (angle + (second > first) * np.pi / 2 + np.pi / 4) % np.pi - np.pi / 4
    return np.column_stack([x, y, np.maximum(first, second), np.minimum(first, second), angle])


def locate(boxes: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Points (box, point, xy) at these shares of each box's length and width from its centre."""
    x, y, length, width, angle = boxes.T[..., None]
    u, v, cos, sin = along * length, across * width, np.cos(angle), np.sin(angle)
    return np.stack([x + u * cos - v * sin, y + u * sin + v * cos], axis=-1)


def corners(boxes: np.ndarray) -> np.ndarray:
    return locate(boxes, np.array([-0.5, 0.5, 0.5, -0.5]), np.array([-0.5, -0.5, 0.5, 0.5]))


def from_outlines(outlines: np.ndarray) -> np.ndarray:
    """The smallest oriented box around each polygon."""
    rings = shapely.get_coordinates(shapely.oriented_envelope(outlines)).reshape(-1, 5, 2)
    first, second = rings[:, 1] - rings[:, 0], rings[:, 2] - rings[:, 1]
    sides = np.hypot(*first.T), np.hypot(*second.T)
    angle = np.arctan2(first[:, 1], first[:, 0])
    return upright(np.column_stack([rings[:, :4].mean(axis=1), *sides, angle]))


def suppress(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """One box for each object, the index of each object's best candidate, and each candidate's object.

    A candidate is a duplicate if its centre lies in a better one's oriented box, whatever their
    classes, so neighbours in a diagonal row survive. Duplicates vote on the centre and the size.
    """
    best_first = np.argsort(-scores, kind="stable")
    better, worse = _covering(boxes[best_first] * DUPLICATE_REACH)
    ranks = np.arange(len(boxes))
    claims, earlier = ranks, ranks - 1
    # After a few passes, this gives the result of letting each box in turn, best first, claim its duplicates.
    while not np.array_equal(claims, earlier):
        earlier, claims = claims, ranks.copy()
        standing = earlier[better] == better
        np.minimum.at(claims, worse[standing], better[standing])
    owner = best_first[claims[np.argsort(best_first)]]
    kept, group = np.unique(owner, return_inverse=True)
    votes = scores**4  # The high power lets the best few candidates decide.
    merged = boxes[kept]
    for column in range(4):
        merged[:, column] = np.bincount(group, votes * boxes[:, column]) / np.bincount(group, votes)
    return merged, kept, group


def _covering(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of indices in which a box covers the centre of a later one.

    This is all array work, which frees the GIL: a GPU gives a million candidates in a few seconds.
    """
    x, y, length, width, angle = boxes.T
    reach = np.hypot(length, width) / 2
    # The image is cut into strips as tall as the longest reach, and these are laid end to end on a line.
    # A box's neighbours are then three runs on that line: in its own strip, and in those above and below.
    band_px = np.abs(x).max(initial=0) * 2 + reach.max(initial=0) * 2 + 1
    line = y // reach.max(initial=1) * band_px + x
    order = np.argsort(line)
    near = line + band_px * np.array([[-1], [0], [1]])
    first, last = (np.searchsorted(line[order], (near + side * reach).ravel()) for side in (-1, 1))
    counts = last - first
    box = np.repeat(np.tile(np.arange(len(boxes)), 3), counts)
    other = order[np.arange(counts.sum()) + np.repeat(last - counts.cumsum(), counts)]
    box, other = box[box < other], other[box < other]
    offsets = (x[other] - x[box] + 1j * (y[other] - y[box])) * np.exp(-1j * angle)[box]
    covers = (np.abs(offsets.real) <= length[box] / 2) & (np.abs(offsets.imag) <= width[box] / 2)
    return box[covers], other[covers]


def centred_on(mask: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Which boxes have their centre on the mask."""
    columns, rows = boxes[:, :2].clip(0, np.subtract(mask.shape[::-1], 1)).astype(int).T
    return mask[rows, columns]
