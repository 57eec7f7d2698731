"""Scores from a confusion matrix, whose rows are the map's classes and columns the reference's."""

import numpy as np


def confusion(
    mapped: np.ndarray, reference: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Each pair's count or weight. Cells at which either code is not below `classes` do not count."""
    both = (mapped < classes) & (reference < classes)
    pairs = mapped[both].astype(np.intp) * classes + reference[both]
    totals = np.bincount(pairs, None if weights is None else weights[both], classes**2)
    return totals.reshape(classes, classes)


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


def percentage(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return ratio(100 * part, whole).clip(0, 100)
