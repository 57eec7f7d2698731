"""The crown around each top, its height and its outline."""

import heapq

import numba
import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.transform import Affine

from ...geo.grid import Grid

WIDEST_CROWN_PX = 32  # from its top
REACH = 1.7  # A crown reaches at most this many times its predicted radius.
DEPTH_SHARE = 0.5  # A cell this share of a tree's height from its top is as far as one at its radius.
SUMMIT_SHARE, LEAST_SUMMIT_PX = 0.5, 2  # A tree's height is taken within this share of its radius.


@numba.njit(nogil=True, cache=True)
def grow_crowns(
    surface: np.ndarray, is_foliage: np.ndarray, tops: np.ndarray, radii_px: np.ndarray
) -> np.ndarray:
    """Each cell's tree, counted from 1. All the crowns grow at once, to the cells that are nearest first.

    Distance is measured in three dimensions, in units of the tree's own size. So a tall tree takes neither
    the low crown beside it nor too little of its own.
    """
    height, width = surface.shape
    owners = np.zeros((height, width), np.int32)
    offered = np.full((height, width), np.inf)  # the least distance of each cell that is in the queue
    queue = [(0.0, tops[tree, 0] * width + tops[tree, 1], tree) for tree in range(len(tops))]
    heapq.heapify(queue)
    while queue:
        _, cell, tree = heapq.heappop(queue)
        row, column = divmod(cell, width)
        if owners[row, column]:
            continue
        owners[row, column] = tree + 1
        top_row, top_column, radius_px = tops[tree, 0], tops[tree, 1], radii_px[tree]
        top_m, reach_px = surface[top_row, top_column], min(REACH * radius_px, WIDEST_CROWN_PX)
        for y, x in ((row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column)):
            squared_px = (y - top_row) ** 2 + (x - top_column) ** 2
            is_free = 0 <= y < height and 0 <= x < width and is_foliage[y, x] and not owners[y, x]
            if is_free and squared_px <= reach_px**2:
                distance = (
                    squared_px / radius_px**2 + ((top_m - surface[y, x]) / (DEPTH_SHARE * top_m + 1)) ** 2
                )
                if distance < offered[y, x]:
                    offered[y, x] = distance
                    heapq.heappush(queue, (distance, y * width + x, tree))
    return owners


def tree_heights(
    height: np.ndarray, owners: np.ndarray, tops: np.ndarray, radii_px: np.ndarray
) -> np.ndarray:
    """The highest cell near each top. A crown's rim may hold a taller neighbour's branches."""
    cells = np.argwhere(owners)
    trees = owners[*cells.T] - 1
    is_summit = (
        np.hypot(*(cells - tops[trees]).T) <= np.maximum(SUMMIT_SHARE * radii_px, LEAST_SUMMIT_PX)[trees]
    )
    heights_m = np.zeros(len(tops), np.float32)
    np.maximum.at(heights_m, trees[is_summit], height[*cells[is_summit].T])
    return heights_m


def outline_crowns(owners: np.ndarray, is_wanted: np.ndarray, window: Grid) -> np.ndarray:
    """The wanted trees' crowns, in the lattice's columns and rows.

    Their outlines run through the middle of each cell's edge, so they have no stair steps and do not overlap.
    """
    corner = Affine.translation(window.column, window.row)
    traced = sorted(
        shapes(owners, np.append(False, is_wanted)[owners], transform=corner), key=lambda pair: pair[1]
    )
    rings = [(tree, ring) for tree, (shape, _) in enumerate(traced) for ring in shape["coordinates"]]
    if not rings:
        return np.empty(0, object)
    corners = np.array([corner for _, ring in rings for corner in ring])
    stepped = shapely.linestrings(
        corners, indices=np.repeat(range(len(rings)), [len(ring) for _, ring in rings])
    )
    points, ring_of = shapely.get_coordinates(shapely.segmentize(stepped, 1), return_index=True)
    is_edge = ring_of[:-1] == ring_of[1:]
    middles = np.rint(points[:-1] + points[1:])[is_edge] / 2
    smooth = shapely.polygons(
        shapely.linearrings(middles, indices=ring_of[1:][is_edge]), indices=[tree for tree, _ in rings]
    )
    return shapely.simplify(smooth, 0, preserve_topology=False)
