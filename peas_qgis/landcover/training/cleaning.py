"""Cleaning noisy labels with what early learning found.

Rules on heights err in a pattern, such as a ring of "tree" around each roof, and a network learns
patterns. Colour does not share their mistakes. So each cell's class is weighed afresh from the labels
and the network around it, times the likelihood of its colour in each class, and the likelihoods are
re-estimated from the result (expectation maximisation, as in GrabCut).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from ...geo.codes import NODATA
from ...geo.filters import blur
from ...runtime.progress import advance
from .blocks import Blocks

BINS = 24  # along each of the three main axes of colour, over ±3 standard deviations
ROUNDS = 4
SAMPLE_BLOCKS = 96
NEIGHBOURHOOD_PX = 3
# The labels and the network already know how common each class is, so its share counts only in part.
SHARE_POWER = 0.35

Predict = Callable[[np.ndarray], np.ndarray]  # from pixels to probabilities (row, column, class)


@dataclass(frozen=True)
class Palette:
    """Colours as bins along their whitened principal axes."""

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Palette":
        colours = np.log(pixels + np.float32(8))
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(colours.T)))
        return cls(colours.mean(axis=0), (axes / np.sqrt(variances + 1e-6))[:, -3:].astype(np.float32))

    def bins(self, pixels: np.ndarray) -> np.ndarray:
        whitened = (np.log(blur(pixels, 0.6).reshape(pixels.shape) + 8) - self.mean) @ self.axes
        return ((whitened + 3) / 6 * BINS).clip(0, BINS - 1).astype(int) @ BINS ** np.arange(
            self.axes.shape[1]
        )


def clean_labels(blocks: Blocks, predict: Predict) -> float:
    """Replace the blocks' labels by cleaner ones, and return the share that changed."""
    few = blocks.few(SAMPLE_BLOCKS)
    loaded = [few.load(i) for i in range(len(few))]
    palette = Palette.of(np.concatenate([pixels[labels != NODATA][::16] for pixels, labels in loaded]))
    sample = [
        (
            _beliefs(labels, predict(pixels))[few.core].copy(),
            palette.bins(pixels[few.core]),
            labels[few.core] != NODATA,
        )
        for pixels, labels in loaded
    ]
    bins = np.concatenate([places[known] for _, places, known in sample])
    weights = np.ones((BINS**3, sample[0][0].shape[2]), np.float32)
    for _ in range(ROUNDS):
        weights = _colour_weights(
            bins, np.concatenate([_posterior(b, weights[places])[known] for b, places, known in sample])
        )

    changed = total = 0
    for index in range(len(blocks)):
        pixels, labels = blocks.load(index)
        posterior = _posterior(_beliefs(labels, predict(pixels)), weights[palette.bins(pixels)])
        cleaned = np.where(labels == NODATA, NODATA, blur(posterior, 1).argmax(axis=2)).astype(np.uint8)
        blocks.store(index, pixels, cleaned)
        changed += int(np.sum(cleaned != labels))
        total += int(np.sum(labels != NODATA))
        advance((index + 1) / len(blocks))
    return changed / total


def _beliefs(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    stated = labels[..., None] == np.arange(probabilities.shape[2])
    return blur((stated + probabilities) / 2, NEIGHBOURHOOD_PX) + 0.005


def _posterior(beliefs: np.ndarray, colour_weights: np.ndarray) -> np.ndarray:
    posterior = beliefs * blur(colour_weights, 1)
    return posterior / posterior.sum(axis=2, keepdims=True)


def _colour_weights(bins: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """For each colour bin, a weight for each class."""
    counts = np.stack([np.bincount(bins, column, BINS**3) for column in posterior.T], axis=1)
    counts = gaussian_filter(counts.reshape(BINS, BINS, BINS, -1), 0.7, axes=(0, 1, 2)).reshape(counts.shape)
    likelihood = counts / counts.sum(axis=0) + 1e-6
    return np.asarray(
        likelihood / likelihood.sum(axis=1, keepdims=True) * posterior.mean(axis=0) ** SHARE_POWER, np.float32
    )
