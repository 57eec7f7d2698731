"""One-to-one matching of detections with a reference, by the distance between centres."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from .grouping import groups_of

GROUPS = 256  # The solver takes quadratic time, so it gets only this many clusters of nearby cars at once.
UNMATCHED_COST = 1000  # A pair costs from 1 to 2, so more pairs always beat nearer ones.


class Counts(NamedTuple):
    hits: int
    found: int
    true: int

    @property
    def precision(self) -> float:
        return self.hits / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(self.found + self.true, 1)


def match(found: np.ndarray, true: np.ndarray, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Indices of as many pairs within `distance` as there can be, and of those the nearest."""
    pairs = KDTree(found).sparse_distance_matrix(KDTree(true), distance, output_type="ndarray")
    if not len(pairs):
        return np.zeros(0, int), np.zeros(0, int)
    nodes = len(found) + len(true)
    links = csr_array((np.ones(len(pairs)), (pairs["i"], len(found) + pairs["j"])), (nodes, nodes))
    lots = connected_components(links, directed=False)[1][pairs["i"]] // GROUPS
    hits, partners = np.hstack([_assign(pairs[part], distance) for part in groups_of(lots)])
    return hits, partners


def _assign(pairs: np.ndarray, distance: float) -> np.ndarray:
    (found, rows), (true, columns) = (np.unique(pairs[side], return_inverse=True) for side in "ij")
    costs = csr_array((1 + pairs["v"] / distance, (rows, columns)))
    unmatched = UNMATCHED_COST * eye_array(len(found))  # a dummy partner for each detection
    rows, columns = min_weight_full_bipartite_matching(hstack([costs, unmatched], format="csr"))
    matched = columns < len(true)
    return np.array([found[rows[matched]], true[columns[matched]]])
