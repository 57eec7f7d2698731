import numpy as np
import pytest
from files import extent, pixels, save_raster
from hypothesis import given
from hypothesis import strategies as st

import peas_qgis as peas
from peas_qgis.landcover.update import find_change


def update(town, folder, **options):
    usual = {"map": town / "truth.tif", "before": town / "imagery.tif", "after": town / "imagery_later.tif"}
    return peas.update_map(**usual | options, output=folder / "later.tif")


@pytest.mark.parametrize("is_starter", [True, False])
def test_real_change_is_found_and_the_rest_of_the_map_is_kept(town, model, tmp_path, is_starter):
    result = update(town, tmp_path, model=None if is_starter else model)
    earlier, later, updated = (
        pixels(town / "truth.tif"),
        pixels(town / "truth_later.tif"),
        pixels(result["output"]),
    )
    is_change = earlier != later
    assert (updated == later)[is_change].mean() > 0.7
    assert (updated != earlier)[~is_change].mean() < 0.003
    assert result["changed_m2"] == np.sum(updated != earlier) / 4
    assert peas.map_change(before=town / "truth.tif", after=result["output"], output=tmp_path / "c.tif")[
        "same_method"
    ]


def test_the_same_imagery_changes_nothing_on_the_maps_own_grid_with_its_own_codes(town, model, tmp_path):
    codes = np.uint8([30, 10, 50])[pixels(town / "truth.tif")[:, ::2, ::2]]
    names = "10=tree,30=other,50=building"
    result = update(
        town,
        tmp_path,
        map=save_raster(tmp_path / "a.tif", codes, 1),
        after=town / "imagery.tif",
        model=model,
        class_names=names,
    )
    np.testing.assert_array_equal(pixels(result["output"]), codes)


def test_adjoining_extents_join_and_ground_without_later_imagery_is_empty(town, model, tmp_path):
    after = pixels(town / "imagery_later.tif")
    after[:, 1000:] = 0
    options = {"model": model, "after": save_raster(tmp_path / "after.tif", after, 0.25, nodata=0)}
    whole = pixels(update(town, tmp_path, **options)["output"])
    east = pixels(update(town, tmp_path, extent=extent(131, 0, 169, 300), **options)["output"])
    assert (east != whole[..., 262:]).mean() < 0.001
    assert (whole[0, 500:] == 255).all()
    assert (whole[0, :500] < 3).all()


def test_a_class_that_the_model_does_not_know_is_refused(town, model, tmp_path):
    with pytest.raises(peas.InputError, match="does not know the class 'orchard'"):
        update(town, tmp_path, model=model, class_names="tree=orchard")


@given(st.integers(0, 2**16), st.integers(-2, 2))
def test_a_models_errors_cancel_even_if_the_flights_are_a_metre_apart(seed, shift_px):
    rng = np.random.default_rng(seed)
    classes = np.arange(3)[:, None, None]
    earlier, seen = (rng.integers(3, size=(4, 4)).repeat(12, 0).repeat(12, 1) == classes for _ in range(2))
    before = seen.astype(np.float32)
    assert not find_change(
        earlier, before, np.roll(before, shift_px, axis=2), np.ones((48, 48), bool), 0.5
    ).any()
