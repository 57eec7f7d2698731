"""Intervals from a sample hold the truth, and a sample speaks only for what it was drawn on."""

import json
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from files import NORTH, WEST, box, edit, extent, features, pixels, save_layer, save_raster
from hypothesis import given
from hypothesis import strategies as st

import peas_qgis as peas
from benchmarks.felling import MISSES, fell
from peas_qgis.analysis.estimates import StratifiedSample
from peas_qgis.analysis.sampling import allocate, strata_within
from peas_qgis.analysis.strata import STRATA
from peas_qgis.geo.scores import confusion
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.tools.source import Source

NAMES = np.array(["other", "tree", "building"])


def values_at(raster, points):
    columns, rows = ((points.centres() - [WEST, NORTH]) * [2, -2]).astype(int).T
    return pixels(raster)[0, rows, columns]


def fill_in(sample, answers):
    edit(
        sample, ";".join(f"UPDATE sample SET class = '{a}' WHERE fid = {n}" for n, a in enumerate(answers, 1))
    )
    return sample


def labelled_sample(town, mapped, path, **options):
    sample = peas.assess_map(map=mapped, sample=path, **options)["sample"]
    return fill_in(sample, NAMES[values_at(town / "truth.tif", features(sample))])


def holds(estimate, truth):
    return estimate[1] <= truth <= estimate[2]


def test_olofssons_worked_example():
    counts = np.array([(66, 0, 5, 4), (0, 55, 8, 12), (1, 0, 153, 11), (2, 1, 9, 313)])
    areas_ha = 0.09 * np.array([200_000, 150_000, 3_200_000, 6_450_000])
    sample = StratifiedSample(counts, areas_ha, np.arange(4))
    rare, common = sample.estimate(np.eye(4)[0]), sample.estimate(np.eye(4)[2])
    assert (rare.value, common.value) == pytest.approx((21_158, 285_770), abs=1)
    # The paper's margins are 6,158 and 15,510. Where it rests on three points, the truth is skewed upward.
    assert (common.high - common.low) / 2 == pytest.approx(15_510, rel=0.1)
    assert rare.value - rare.low < 6_158 < rare.high - rare.value < 2 * 6_158


def test_what_no_point_hit_may_still_cover_three_points_worth():
    estimate = StratifiedSample(np.array([[300, 0]]), np.array([300.0]), np.array([0])).estimate(np.eye(2)[1])
    assert estimate == pytest.approx((0, 0, 3), rel=0.05)


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 3, st.floats(1, 1e6)), min_size=1, max_size=5))
def test_estimates_add_up_and_lie_in_intervals_that_lie_in_the_ground(strata):
    counts, areas = np.array([[1, 0, 0], *(s[:3] for s in strata)]), np.array([1, *(s[3] for s in strata)])
    sample = StratifiedSample(counts, areas, np.zeros(len(areas), int))
    estimates = [sample.estimate(signs) for signs in np.eye(3)]
    assert sum(estimate.value for estimate in estimates) == pytest.approx(areas.sum())
    assert all(-1e-6 <= low <= value <= high <= areas.sum() * (1 + 1e-9) for value, low, high in estimates)


@given(st.lists(st.integers(1000, 10**9), min_size=2, max_size=9), st.integers(20, 1000), st.booleans())
def test_a_sample_has_the_size_that_was_asked_for(sizes, size, has_change):
    cells = np.zeros(STRATA, int)
    cells[: len(sizes)] = sizes
    points = allocate(cells, (np.arange(STRATA) == 1) & has_change, size)
    assert (points.sum(), points[: len(sizes)].min() >= 2, points[len(sizes) :].any()) == (size, True, False)


@pytest.mark.parametrize("miss", MISSES)
def test_the_interval_of_net_change_holds_the_truth_in_93_per_cent_of_200_samples(town, tmp_path, miss):
    change, truth = fell(town / "truth.tif", 0.1, miss, tmp_path)
    strata = strata_within(ClassRaster(Source(change)), None)
    population = confusion(strata.read(strata.region.grid), truth, STRATA)[:, :9]
    cells, signs = population.sum(axis=1), np.array([0, 1, 0, -1, 0, -1, 0, 1, 0])
    sizes, shares = allocate(cells, strata.is_change, 400), population / np.maximum(cells, 1)[:, None]
    rng = np.random.default_rng(0)
    samples = (StratifiedSample(rng.multinomial(sizes, shares), cells, 0 * cells) for _ in range(200))
    estimates = np.array([sample.estimate(signs) for sample in samples])
    assert np.mean([holds(estimate, population.sum(axis=0) @ signs) for estimate in estimates]) >= 0.93
    assert np.mean(estimates[:, 2] - estimates[:, 1]) < 0.03 * cells.sum()  # a wide one would always hold


def test_a_blind_sample_once_filled_gives_the_net_change_first(town, tmp_path):
    before, after = town / "truth.tif", town / "truth_later.tif"
    change = peas.map_change(before=before, after=after, sliver_width=0, output=tmp_path / "change.tif")
    sample = features(peas.assess_map(map=change["output"], sample=tmp_path / "sample.gpkg")["sample"])
    assert {name: len(set(values)) for name, values in sample.fields.items()} == {"class": 1, "drawn_on": 1}
    with pytest.raises(peas.InputError, match="No point .* has a class yet"):
        peas.assess_map(map=change["output"], reference=tmp_path / "sample.gpkg")
    pairs = zip(NAMES[values_at(before, sample)], NAMES[values_at(after, sample)], strict=True)
    answers = [f"{a} unchanged" if a == b else f"{a} to {b}" for a, b in pairs]
    answers[:50] = [None] * 50
    answers[answers.index("tree to other")] = "tree unchanged"
    filled = save_layer(tmp_path / "filled.gpkg", sample.geometries, **{"class": answers})
    result = peas.assess_map(map=change["output"], reference=filled, report=tmp_path / "report.html")
    true_net = change["gain_m2"]["tree"] - change["loss_m2"]["tree"]
    assert holds(result["net_change_m2"]["tree"], true_net)
    assert true_net < result["net_change_m2"]["tree"][0] < 0
    assert holds(result["area_m2"]["tree to other"], change["loss_m2"]["tree"])
    page = Path(result["report"]).read_text()
    assert "350 of the 400 points" in page
    assert page.index("Net change") < page.index("Areas") < page.index("Accuracy")
    assert json.loads(json.dumps(result)) == result


def test_a_sample_of_one_map_serves_another_only_with_the_first_ones_weights(town, tmp_path):
    first, truth = tmp_path / "map.tif", pixels(town / "truth.tif")
    sample = labelled_sample(town, save_raster(first, truth), tmp_path / "s.gpkg", sample_size=2000)
    kept = first.rename(tmp_path / "kept.tif")
    second = save_raster(first, shifted := np.roll(truth, 12, axis=2))
    with pytest.raises(peas.InputError, match="drawn on the map map.tif.*`sampled_map`"):
        peas.assess_map(map=second, reference=sample)
    assert peas.assess_map(map=kept, reference=sample)["accuracy"] == 1
    result = peas.assess_map(map=second, reference=sample, sampled_map=kept)
    assert holds(result["area_m2"]["tree"], (truth == 1).sum() / 4)
    assert result["accuracy"] == pytest.approx((truth == shifted).mean(), abs=0.02)


def test_a_sample_of_a_district_speaks_for_that_district_or_part_of_it(town, tmp_path):
    mapped, district = town / "truth.tif", save_layer(tmp_path / "district.gpkg", [box(0, 0, 100, 200)])
    sample = labelled_sample(town, mapped, tmp_path / "s.gpkg", area=district)
    for options, height_m in [({}, 200), ({"area": district}, 200), ({"extent": extent(0, 0, 100, 90)}, 90)]:
        result = peas.assess_map(map=mapped, reference=sample, **options)
        trees_m2 = (pixels(mapped)[0, : 2 * height_m, :200] == 1).sum() / 4
        assert (result["assessed_m2"], result["area_m2"]["tree"][0]) == (100 * height_m, trees_m2)
    with pytest.raises(peas.InputError, match="drawn on only part of this ground"):
        peas.assess_map(map=mapped, reference=sample, extent=extent(0, 0, 300, 300))


def copy_of(sample, path):
    layer = features(sample)
    shapes, columns = shapely.to_wkb(layer.geometries), list(layer.fields.values())
    pyogrio.raw.write(
        path, shapes, columns, list(layer.fields), geometry_type="Point", crs=layer.crs.to_wkt()
    )
    return path


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "shp"])
def test_a_copy_of_a_sample_still_knows_its_map_and_asks_for_its_area(town, tmp_path, suffix):
    mapped, district = town / "truth.tif", extent(0, 0, 100, 200)
    whole = copy_of(labelled_sample(town, mapped, tmp_path / "s.gpkg"), tmp_path / f"whole.{suffix}")
    assert peas.assess_map(map=mapped, reference=whole, extent=district)["assessed_m2"] == 20_000
    with pytest.raises(peas.InputError, match="drawn on the map truth.tif.*`sampled_map`"):
        peas.assess_map(map=town / "truth_later.tif", reference=whole)
    part = labelled_sample(town, mapped, tmp_path / "t.gpkg", extent=district)
    part = copy_of(part, tmp_path / f"part.{suffix}")
    assert peas.assess_map(map=mapped, reference=part, extent=district)["assessed_m2"] == 20_000
    with pytest.raises(peas.InputError, match="`area` or an `extent`, give that again"):
        peas.assess_map(map=mapped, reference=part)


def test_a_users_points_in_one_district_do_not_speak_for_the_town(town, tmp_path):
    mapped, district = town / "truth.tif", extent(0, 0, 100, 200)
    sample = features(labelled_sample(town, mapped, tmp_path / "s.gpkg", extent=district))
    points = save_layer(tmp_path / "own.gpkg", sample.geometries, **{"class": sample.fields["class"]})
    with pytest.raises(peas.InputError, match="span only 2.% .* Give the `area`"):
        peas.assess_map(map=mapped, reference=points)
    assert peas.assess_map(map=mapped, reference=points, extent=district)["accuracy"] == 1


def test_an_answered_sample_serves_with_classes_merged_afterwards(town, tmp_path):
    sample = labelled_sample(town, town / "truth.tif", tmp_path / "s.gpkg")
    result = peas.assess_map(map=town / "truth.tif", reference=sample, class_names="building=other")
    trees_m2 = (pixels(town / "truth.tif") == 1).sum() / 4
    estimates = {name: estimate[0] for name, estimate in result["area_m2"].items()}
    assert estimates == {"other": 300**2 - trees_m2, "tree": trees_m2}


def test_net_change_is_left_out_for_a_class_whose_change_was_merged_with_anothers(town, tmp_path):
    change = peas.map_change(
        before=town / "truth.tif", after=town / "truth_later.tif", output=tmp_path / "c.tif"
    )
    options = {"map": change["output"], "class_names": "tree to other=loss,tree to building=loss"}
    sample = peas.assess_map(**options, sample=tmp_path / "s.gpkg")["sample"]
    edit(sample, "UPDATE sample SET class = 'loss'")
    assert peas.assess_map(**options, reference=sample)["net_change_m2"].keys() == {"tree"}


def test_a_class_with_no_labelled_point_may_be_anything(town, tmp_path, caplog):
    sample = labelled_sample(town, town / "truth.tif", tmp_path / "s.gpkg")
    edit(sample, "UPDATE sample SET class = NULL WHERE class = 'building'")
    result = peas.assess_map(map=town / "truth.tif", reference=sample, report=tmp_path / "r.html")
    _, trees_m2, buildings_m2 = np.bincount(pixels(town / "truth.tif").ravel()) / 4
    assert result["area_m2"]["building"][:2] == [buildings_m2, 0]
    assert result["area_m2"]["tree"][2] > trees_m2 + buildings_m2
    assert "Label more points" in caplog.text
    assert result["miou_classes"] == ["other", "tree"]
    assert "the reference holds: other, tree." in Path(result["report"]).read_text()


def test_an_inventory_is_not_taken_for_a_sample(town, tmp_path):
    rows, columns = np.argwhere(pixels(town / "truth.tif")[0] == 1)[::500].T
    points = shapely.points(WEST + columns / 2 + 0.25, NORTH - rows / 2 - 0.25)
    trees = save_layer(tmp_path / "trees.gpkg", points, **{"class": ["tree"] * len(points)})
    with pytest.raises(peas.InputError, match="inventory"):
        peas.assess_map(map=town / "truth.tif", reference=trees)


def test_an_inventory_with_a_few_stumps_is_not_taken_for_a_sample(town, tmp_path):
    truth = pixels(town / "truth.tif")[0]
    rows, columns = np.argwhere(truth == 1)[::500].T
    points = shapely.points(WEST + columns / 2 + 0.25, NORTH - rows / 2 - 0.25)
    classes = ["other"] * 3 + ["tree"] * (len(points) - 3)
    trees = save_layer(tmp_path / "trees.gpkg", points, **{"class": classes})
    message = f"{np.mean(truth != 1):.0%} of the ground .* not a random sample.* save a `sample`"
    with pytest.raises(peas.InputError, match=message):
        peas.assess_map(map=town / "truth.tif", reference=trees)


def test_our_own_sample_serves_even_if_the_largest_class_is_not_labelled_yet(town, tmp_path, caplog):
    sample = labelled_sample(town, town / "truth.tif", tmp_path / "s.gpkg")
    edit(sample, "UPDATE sample SET class = NULL WHERE class = 'other'")
    assert peas.assess_map(map=town / "truth.tif", reference=sample)["accuracy"] == 1
    assert "Label more points" in caplog.text
