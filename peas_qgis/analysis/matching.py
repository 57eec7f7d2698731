"""One-to-one matching of detections with a reference, by the distance between centres."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree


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
    if not len(found) or not len(true):
        return np.zeros(0, int), np.zeros(0, int)
    pairs = KDTree(found).sparse_distance_matrix(KDTree(true), distance, output_type="ndarray")
    costs = csr_array((1 + pairs["v"] / distance, (pairs["i"], pairs["j"])), (len(found), len(true)))
    unmatched = 1000 * eye_array(len(found))  # a costly partner of its own for each detection
    rows, columns = min_weight_full_bipartite_matching(hstack([costs, unmatched], format="csr"))
    return rows[columns < len(true)], columns[columns < len(true)]
