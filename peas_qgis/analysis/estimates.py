"""Areas from a stratified random sample, with 95% intervals that also hold for rare events.

The estimate is that of Olofsson et al. 2014, "Good practices for estimating area and assessing accuracy
of land change": each stratum's area times the share of its points, summed over the strata.

Their interval comes from the variance among the points, so it is blind to change that no point happened
to hit. Ours is a Bayesian bootstrap of each stratum's shares. Each limit also allows for part of one more
point, of the worst kind and in the stratum where it would matter most, as exact binomial limits do.
"""

from typing import NamedTuple

import numpy as np

DRAWS = 10_000
TAIL = 0.025
# With this much of a point, something that none of n points hit may cover 3/n of the stratum. That is the
# "rule of three": anything commoner is missed by under 5% of samples.
UNSEEN_POINT = 0.7


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class StratifiedSample:
    """`counts` are the points of each true class in each stratum (stratum, class).

    A stratum with no points is estimated to be of its class in `mapped`, and may be of any.
    """

    def __init__(self, counts: np.ndarray, areas: np.ndarray, mapped: np.ndarray) -> None:
        sampled = counts.any(axis=1)
        self._counts, self._areas = counts[sampled], areas[sampled]
        self._unsampled_classes, self._unsampled_areas = mapped[~sampled], areas[~sampled]
        self._sizes = self._counts.sum(axis=1)

        # Gamma weights, each divided by their sum in its stratum, are a draw from a Dirichlet distribution.
        rng = np.random.default_rng(0)
        self._strata, self._classes = np.nonzero(self._counts)
        weights = rng.standard_gamma(self._counts[self._strata, self._classes], (DRAWS, len(self._strata)))
        self._stratum_weights = weights @ np.eye(len(self._areas))[self._strata]
        self._drawn_areas = weights * (self._areas / self._stratum_weights)[:, self._strata]
        self._unseen_weights = rng.standard_gamma(UNSEEN_POINT, DRAWS)

    def estimate(self, signs: np.ndarray) -> Estimate:
        """The area of the classes whose sign is 1, less that of those whose sign is -1."""
        unsampled = self._unsampled_areas @ signs[self._unsampled_classes]
        value = float(self._areas @ self._means(signs) + unsampled)
        low, high = -self._upper_limit(-signs), self._upper_limit(signs)
        return Estimate(value, min(low + 0.0, value), max(high, value))  # adding zero turns -0.0 into 0.0

    def _means(self, signs: np.ndarray) -> np.ndarray:
        return self._counts @ signs / self._sizes

    def _upper_limit(self, signs: np.ndarray) -> float:
        worst = signs.max()
        sway = self._areas * (worst - self._means(signs)) / (self._sizes + 1)
        stratum = np.argmax(sway)
        totals = self._drawn_areas @ signs[self._classes]
        stratum_totals = self._drawn_areas @ (signs[self._classes] * (self._strata == stratum))
        unseen_shares = self._unseen_weights / (self._unseen_weights + self._stratum_weights[:, stratum])
        totals += unseen_shares * (worst * self._areas[stratum] - stratum_totals)
        return float(np.quantile(totals, 1 - TAIL) + worst * self._unsampled_areas.sum())
