"""The equations of Liu, Albrecht, Wang and Zhu, "Peaks Fusion assisted Early-stopping Strategy for
Overhead Imagery Segmentation with Noisy Labels". Epochs count from 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

LEAST_EPOCHS = 3  # the curve has three parameters


class Curve(NamedTuple):
    a: float
    b: float
    c: float

    def f(self, x: np.ndarray) -> np.ndarray:
        """Eq. 1, the training mIoU: f(x) = a (1 - exp(-b x^c))."""
        return self.a * (1 - np.exp(-self.b * x**self.c))

    def g(self, x: np.ndarray) -> np.ndarray:
        """Eq. 3, the deceleration 1 - f'(x) / f'(1), where f'(x) = abc exp(-b x^c) x^(c-1) (Eq. 2)."""
        return 1 - np.exp(-self.b * (x**self.c - 1)) * x ** (self.c - 1)


def fit_curve(mious: Sequence[float]) -> Curve | None:
    """Eq. 1 by least squares, with 0 < a <= 1, b > 0 and 0 < c < 1. None if it cannot be fitted."""
    if len(mious) < LEAST_EPOCHS or not np.isfinite(mious).all():
        return None
    x = np.arange(1.0, len(mious) + 1)
    fit = least_squares(lambda p: Curve(*p).f(x) - mious, [1, 0.5, 0.5], bounds=(0, [1, np.inf, 1]))
    return Curve(*fit.x.tolist()) if fit.success else None


def endpoint(curve: Curve, n: int, r: float) -> int | None:
    """Eq. 4 and 5: e, the number of epochs up to n with g < r, if it is less than n."""
    e = int((curve.g(np.arange(1.0, n + 1)) < r).sum())
    return e if e < n else None


def buffer_zone(e: int, b: int) -> range:
    """The epochs from e - b to e + b, of those that exist."""
    return range(max(e - b, 1), e + b + 1)


def peaks(validation: Sequence[float], zone: range, m: int) -> list[int]:
    """Eq. 6: the m epochs of the zone with the highest validation mIoU."""
    return sorted(sorted(zone, key=lambda epoch: -validation[epoch - 1])[:m])
