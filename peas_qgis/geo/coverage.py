"""An estimate of the ground that was surveyed for a layer of scattered features, from where they lie."""

import numpy as np
import shapely

GAP_M = 500  # A town's parks are narrower, so a wider gap is taken for ground that nobody surveyed.


def covered_ground(geometries: np.ndarray, unit_m: float) -> shapely.Geometry:
    """The convex hull of each group of features that lie near one another."""
    corners = shapely.get_coordinates(geometries)
    side = GAP_M / 2 / unit_m
    squares, square_of_corner = np.unique(np.floor(corners / side) @ [1, 1j], return_inverse=True)
    centres = shapely.points((squares.real + 0.5) * side, (squares.imag + 0.5) * side)
    groups = shapely.get_parts(shapely.union_all(shapely.buffer(centres, 1.01 * side, cap_style="square")))
    _, group_of_square = shapely.STRtree(groups).query(centres, predicate="intersects")
    group_of_corner = group_of_square[square_of_corner]
    order = np.argsort(group_of_corner)
    # A line through the corners has their hull, and takes far less memory than as many points.
    lines = shapely.linestrings(corners[order].repeat(2, axis=0), indices=group_of_corner[order].repeat(2))
    return shapely.union_all(shapely.convex_hull(lines))


def are_near(outlines: np.ndarray, points: np.ndarray, unit_m: float) -> np.ndarray:
    """Which outlines have one of the points within about GAP_M."""
    side = GAP_M / 10 / unit_m
    squares = np.unique(np.rint(points / side) @ [1, 1j])
    index = shapely.STRtree(shapely.points(squares.real * side, squares.imag * side))
    near, _ = index.query_nearest(outlines, GAP_M / unit_m, all_matches=False)
    return np.isin(np.arange(len(outlines)), near)
