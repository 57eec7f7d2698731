"""Neither a difference in detail nor a large shift passes for change."""

import numpy as np
import pytest
from files import pixels, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st

import peas_qgis as peas


@settings(max_examples=6)
@given(st.sampled_from([2, 3, 6, 10, 20]), st.booleans())
def test_a_coarser_map_shows_the_clearing_and_nothing_else(town, tmp_path_factory, factor, is_earlier):
    folder = tmp_path_factory.mktemp("change")
    coarse = pixels(town / "truth.tif")[0, factor // 2 :: factor, factor // 2 :: factor]
    wooded = pixels(town / "truth.tif")[0]
    wooded[120:240, 120:240], coarse[120 // factor : 240 // factor, 120 // factor : 240 // factor] = 1, 0
    maps = [save_raster(folder / "a.tif", wooded), save_raster(folder / "b.tif", coarse, cell=factor / 2)]
    before, after = maps[::-1] if is_earlier else maps
    result = peas.map_change(before=before, after=after, output=folder / "change.tif")
    assert result["changed_m2"] == pytest.approx(60**2, rel=0.1)
    assert result["gain_m2" if is_earlier else "loss_m2"]["tree"] == pytest.approx(60**2, rel=0.1)


@pytest.mark.parametrize(("east_m", "north_m"), [(8, 0), (-14, 22), (0, -40)])
def test_a_shift_beyond_the_search_is_measured_and_refused_until_allowed(town, tmp_path, east_m, north_m):
    moved = np.roll(pixels(town / "truth.tif"), (-2 * north_m, 2 * east_m), (1, 2))
    maps = {"before": town / "truth.tif", "after": save_raster(tmp_path / "a.tif", moved)}
    with pytest.raises(peas.InputError, match=f"{east_m} m east and {north_m} m north.*`largest_shift`"):
        peas.map_change(**maps, output=tmp_path / "change.tif")
    assert peas.map_change(**maps, largest_shift=42, output=tmp_path / "change.tif")["changed_m2"] == 0


def test_a_shift_just_beyond_the_search_is_refused_between_maps_that_agree_poorly(town, tmp_path):
    moved = np.roll(pixels(town / "truth.tif"), 13, 2)
    noise = np.random.default_rng(0).integers(0, 3, moved.shape, np.uint8)
    noisy = save_raster(tmp_path / "a.tif", np.where(np.indices(moved.shape)[1] % 5 < 3, noise, moved))
    with pytest.raises(peas.InputError, match="[67] m east.*raise `largest_shift` to [78]"):
        peas.map_change(before=town / "truth.tif", after=noisy, output=tmp_path / "change.tif")


def test_a_shift_on_the_limit_is_removed_and_wholesale_change_is_no_shift(town, tmp_path):
    truth = pixels(town / "truth.tif")
    options = {"before": town / "truth.tif", "output": tmp_path / "change.tif"}
    moved = save_raster(tmp_path / "a.tif", np.roll(truth, 10, 2))
    assert peas.map_change(**options, after=moved)["shift_east_m"] == 5
    truth[:, :450] = 0
    assert peas.map_change(**options, after=save_raster(tmp_path / "b.tif", truth))["changed_m2"] > 5000
