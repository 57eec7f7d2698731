"""The stopping criterion, on curves whose answer is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from peas_qgis.landcover.training.peas import Curve, buffer_zone, endpoint, fit_curve, peaks
from peas_qgis.landcover.training.recipes import DINO_RECIPE, PAPER_RECIPE
from peas_qgis.landcover.training.stopping import Watch

RECIPES = {"default": DINO_RECIPE, "paper": PAPER_RECIPE}
EPOCHS = np.arange(1.0, 201)


def watch(recipe, training, b=10):
    settings = RECIPES[recipe]
    watched = Watch(0.97, b, 5, settings.least_epochs, settings.patience, settings.most_epochs)
    while not watched.done:
        watched.record(*[training[len(watched.training)]] * 2)
    return watched


@given(st.floats(0.4, 0.95), st.floats(0.2, 1), st.floats(0.3, 0.9))
def test_the_fit_recovers_its_curve(a, b, c):
    assert fit_curve(Curve(a, b, c).f(EPOCHS[:30])) == pytest.approx((a, b, c), rel=0.01)


def test_g_is_one_less_the_slopes_share_of_the_first():
    curve = Curve(0.7, 0.5, 0.6)
    slopes = curve.f(EPOCHS + 1e-6) - curve.f(EPOCHS - 1e-6)
    np.testing.assert_allclose(curve.g(EPOCHS), 1 - slopes / slopes[0], atol=1e-6)


def test_the_endpoint_is_the_last_epoch_before_the_slope_falls_to_three_per_cent():
    # exp(-0.5 (√x - 1)) / √x is 0.0306 at 23 and 0.0291 at 24.
    curve = Curve(0.8, 0.5, 0.5)
    assert [endpoint(curve, n, 0.97) for n in (23, 24, 60)] == [None, 23, 23]
    watched = watch("paper", curve.f(EPOCHS))
    assert (watched.endpoint, len(watched.training), watched.peaks) == (23, 33, [29, 30, 31, 32, 33])


def test_peaks_come_from_the_buffer_which_never_reaches_before_the_first_epoch():
    assert buffer_zone(2, 3) == range(1, 6)
    assert peaks([0.9, 0.1, 0.5, 0.4, 0.6, 1.0], range(2, 6), 2) == [3, 5]


def test_a_noisy_start_stops_the_published_criterion_far_too_soon_and_not_the_default():
    noisy = Curve(0.8, 0.5, 0.5).f(EPOCHS)
    noisy[1:3] = 0.5, 0.48
    assert watch("paper", noisy).endpoint == 4  # without the noise it is 23
    assert watch("default", noisy).endpoint > 15


@pytest.mark.parametrize(
    "training", [EPOCHS / 200, np.full(200, np.nan)], ids=["never slows", "cannot be fitted"]
)
def test_training_ends_even_if_the_criterion_never_fires(training):
    watched = watch("default", training)
    assert (watched.endpoint, watched.triggered) == (RECIPES["default"].most_epochs, False)
