import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from peas_qgis.geo.matching import match


def test_matching_finds_the_most_pairs_and_not_just_the_nearest():
    hits, partners = match(np.array([[1.4, 0], [-1, 0]]), np.array([[0.5, 0], [3, 0]]), 2)
    assert (hits.tolist(), partners.tolist()) == ([0, 1], [1, 0])


@given(st.integers(0, 2**31))
def test_matching_in_lots_is_as_good_as_matching_all_at_once(seed):
    found, true = np.random.default_rng(seed).uniform(0, 100, (2, 600, 2))
    costs = cdist(found, true)
    best = costs[linear_sum_assignment(np.where(costs <= 2, costs, 10_000))]
    np.testing.assert_allclose(np.sort(costs[match(found, true, 2)]), np.sort(best[best <= 2]))
