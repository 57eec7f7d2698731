"""Sorting the items of an array into groups."""

import numpy as np


def groups_of(keys: np.ndarray) -> list[np.ndarray]:
    """For each different key, in order, the indices at which it stands."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
