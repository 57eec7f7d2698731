"""Scores from a confusion matrix, whose rows are the map's classes and columns the reference's."""

from typing import NamedTuple

import numpy as np

Z_95 = 1.96


def confusion(mapped: np.ndarray, reference: np.ndarray, classes: int) -> np.ndarray:
    """Counts of each pair. Cells at which either code is not below `classes` do not count."""
    both = (mapped < classes) & (reference < classes)
    pairs = mapped[both].astype(np.intp) * classes + reference[both]
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def iou(matrix: np.ndarray) -> np.ndarray:
    hits = np.diag(matrix)
    return ratio(hits, matrix.sum(axis=0) + matrix.sum(axis=1) - hits)


def miou(matrix: np.ndarray) -> float:
    """The mean IoU of the classes that are present in the reference."""
    present = matrix.sum(axis=0) > 0
    return float(iou(matrix)[present].mean()) if present.any() else 0.0


class Estimate(NamedTuple):
    matrix: np.ndarray  # in units of area
    areas: np.ndarray
    margins: np.ndarray  # half the 95% confidence interval of each area


def estimate_areas(counts: np.ndarray, mapped_areas: np.ndarray) -> Estimate:
    """Areas from a sample that is stratified by the map's classes.

    Olofsson et al. 2014, "Good practices for estimating area and assessing accuracy of land change":
    p_ik = W_i n_ik / n_i, and S(p_k)² = Σ_i W_i² (n_ik / n_i)(1 - n_ik / n_i) / (n_i - 1).
    """
    sizes = counts.sum(axis=1, keepdims=True)
    shares, weights = counts / np.maximum(sizes, 1), mapped_areas[:, None]
    variances = (weights**2 * shares * (1 - shares) / np.maximum(sizes - 1, 1)).sum(axis=0)
    return Estimate(weights * shares, (weights * shares).sum(axis=0), Z_95 * np.sqrt(variances))


def estimate_difference(
    counts: np.ndarray, mapped_areas: np.ndarray, signs: np.ndarray
) -> tuple[float, float]:
    """The area of the classes with sign 1 less that of those with -1, and its 95% margin."""
    sizes = counts.sum(axis=1)
    means, squares = (counts @ values / np.maximum(sizes, 1) for values in (signs, signs**2))
    variance = (mapped_areas**2 * (squares - means**2) / np.maximum(sizes - 1, 1)).sum()
    return float(mapped_areas @ means), float(Z_95 * np.sqrt(variance))
