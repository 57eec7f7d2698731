"""A summary of the imagery that a dino model has learnt from: the centres of its tokens' clusters."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from ..architecture import BLOCK_CHANNELS
from .blocks import Blocks

TOKENS_PER_PROTOTYPE = 150


def find_prototypes(views: Blocks, count: int, rng: np.random.Generator) -> np.ndarray:
    """So many typical tokens of the encoder's last block, as rows of length 1."""
    per_view = -(-TOKENS_PER_PROTOTYPE * count // len(views))
    tokens = (view.tokens[..., -BLOCK_CHANNELS:] for view in views if view.tokens is not None)
    sample = np.vstack([rng.choice(own.reshape(-1, BLOCK_CHANNELS), per_view) for own in tokens])
    with warnings.catch_warnings(action="ignore"):  # A cluster that empties keeps its centre, which will do.
        centres, _ = kmeans2(_unit(sample.astype(np.float32)), count, minit="points", rng=rng)
    return _unit(centres).astype(np.float16)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
