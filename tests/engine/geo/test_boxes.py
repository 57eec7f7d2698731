import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from peas_qgis.geo.boxes import corners, from_outlines, suppress, upright


@given(st.floats(10, 30), st.floats(3, 9), st.floats(-7, 7))
def test_a_box_survives_being_a_polygon(length, width, angle):
    outline = shapely.polygons(corners(np.array([[5, 7, length, width, angle]])))
    assert shapely.hausdorff_distance(outline, shapely.polygons(corners(from_outlines(outline)))) < 1e-6


def test_neighbours_in_a_diagonal_row_survive_and_duplicates_do_not():
    row = np.array([[7 * i, -7 * i, 18, 7, np.pi / 4] for i in range(5)], float)
    _, kept, _ = suppress(
        upright(np.vstack([row, row + np.array([1, 1, 0, 0, 0])])), np.repeat([0.9, 0.8], 5)
    )
    assert kept.tolist() == [0, 1, 2, 3, 4]


@given(st.integers(0, 2**31), st.integers(0, 150))
def test_duplicates_are_suppressed_as_if_one_box_at_a_time(seed, count):
    rng = np.random.default_rng(seed)
    boxes, scores = rng.uniform([-30, -30, 10, 5, -1], [90, 90, 40, 10, 2], (count, 5)), rng.random(count)
    reach, owners = shapely.polygons(corners(boxes * [1, 1, 1.2, 1.15, 1])), np.full(count, -1)
    for best in np.argsort(-scores):
        if owners[best] < 0:
            owners[(owners < 0) & shapely.contains_xy(reach[best], *boxes[:, :2].T)] = best
    _, kept, group = suppress(boxes, scores)
    assert (kept[group] == owners).all()
