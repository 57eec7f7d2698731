"""Surveys differ in their class codes, their noise and their units, and give the same labels all the same."""

import numpy as np
import pytest
from files import NORTH, WEST, extent, pixels, save_points, take
from hypothesis import given, settings
from hypothesis import strategies as st

import peas_qgis as peas

SIDE_M, PLOT_M = 120, 30
HOUSES, TREES, LAWNS = np.s_[20::60, 20::60], np.s_[44::60, 44::60], np.s_[44::60, 14::60]  # cells of 0.5 m


def survey(noise_m=0.015, split_share=0.6):
    """Plots with a house and a tree each, in classes 2, 5 and 6. Pulses split in the crowns."""
    rng = np.random.default_rng(0)
    east, south = rng.uniform(0, SIDE_M, (2, 9 * SIDE_M**2))
    x, y = east % PLOT_M, south % PLOT_M
    house, radius = (np.abs(x - 10) < 7) & (np.abs(y - 10) < 5), np.hypot(x - 22, y - 22)
    crown = radius < 5
    height = house * (7 - 0.6 * np.abs(y - 10)) + crown * (
        12 - 0.25 * radius**2 - rng.exponential(0.8, len(x))
    )
    return {
        "x": WEST + east,
        "y": NORTH - south,
        "z": 80 + 0.02 * east + height + rng.normal(0, noise_m, len(x)),
        "classification": np.select([house, crown], [6, 5], 2),
        "number_of_returns": 1 + (crown & (rng.random(len(x)) < split_share)),
    }


POINTS = survey()


def recoded(codes, where=True):
    kinds = POINTS["classification"]
    new = np.array([codes.get(code, code) for code in range(256)])[kinds]
    return POINTS | {"classification": np.where(where, new, kinds)}


@pytest.fixture(scope="module")
def label(tmp_path_factory):
    def run(*tiles, **options):
        folder = tmp_path_factory.mktemp("survey")
        for number, points in enumerate(tiles):
            save_points(folder / f"{number}.las", **points)
        return pixels(peas.lidar_labels(points=folder, output=folder / "labels.tif", **options)["output"])[0]

    return run


@pytest.fixture(scope="module")
def clean(label):
    labels = label(POINTS)
    assert [np.unique(labels[cells]).tolist() for cells in (LAWNS, TREES, HOUSES)] == [[0], [1], [2]]
    return labels


def worst_iou(labels, clean):
    return min(((labels == k) & (clean == k)).sum() / ((labels == k) | (clean == k)).sum() for k in range(3))


@pytest.mark.parametrize(
    "codes",
    [{5: 8}, {5: 20}, {5: 14}, {6: 5}, {6: 64}, {5: 6}, {5: 6, 6: 5}, {5: 20, 6: 20}, {5: 2, 6: 2}],
    ids=str,
)
def test_trees_and_roofs_are_found_in_any_class(label, clean, codes):
    assert worst_iou(label(recoded(codes)), clean) > 0.93


@settings(max_examples=6)
@given(st.floats(10, 110), st.floats(10, 110), st.integers(0, 80), st.sampled_from([64, 100]))
def test_partial_classes_give_the_same_labels_in_any_layout_and_extent(
    label, clean, edge_m, cut_m, west, tile_size
):
    points = recoded({6: 5}, where=POINTS["x"] > WEST + edge_m)
    whole = label(points)
    assert worst_iou(whole, clean) > 0.93
    in_first = points["x"] < WEST + cut_m
    tiles = take(points, in_first), take(points, ~in_first)
    part = label(*tiles, extent=extent(west, 0, 40, SIDE_M), tile_size=tile_size)
    assert (part == whole[:, 2 * west :][:, :80]).all()


def test_named_codes_are_trusted_whatever_the_shape(label):
    labels = label(recoded({5: 40, 6: 41}), building_classes="40", tree_classes=[41, 42])
    assert [np.unique(labels[cells]).tolist() for cells in (TREES, HOUSES)] == [[2], [1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tree_classes": "high"}, "`tree_classes` is 'high'"),
        ({"tree_classes": "5,6", "building_classes": "6"}, "Class 6 is in both"),
        ({"building_classes": "7"}, "Class 7 is noise"),
        ({"building_classes": "6", "rules": "geometry"}, "Set `rules` to auto"),
    ],
)
def test_codes_that_cannot_be_used_are_refused(label, options, message):
    with pytest.raises(peas.InputError, match=message):
        label(POINTS, **options)


@pytest.mark.parametrize("noise_m", [0.05, 0.1, 0.15])
def test_the_roofs_of_a_noisy_cloud_are_buildings_and_its_crowns_are_trees(label, clean, noise_m):
    assert worst_iou(label(survey(noise_m, split_share=0) | {"classification": 0}), clean) > 0.9


def test_a_noisy_cloud_gives_the_same_labels_in_any_order_layout_and_extent(label):
    points = survey(0.1, split_share=0)
    points["classification"][:] = 0
    shuffled = take(points, np.random.default_rng(1).permutation(len(points["x"])))
    in_first = shuffled["y"] > NORTH - 47
    part = label(
        take(shuffled, in_first), take(shuffled, ~in_first), extent=extent(0, 0, 70, 30), tile_size=64
    )
    assert (part == label(points)[:60, :140]).all()


def test_a_glass_roof_and_a_cluttered_terrace_are_building_and_branches_over_eaves_are_tree(label):
    rng = np.random.default_rng(0)
    east, south = rng.uniform(0, 80, (2, 12 * 80**2))
    block = (np.abs(east - 40) < 15) & (np.abs(south - 25) < 12)
    terrace = (np.abs(east - 40) < 10) & (np.abs(south - 25) < 2.5)
    glass = (np.abs(east - 40) < 10) & (np.abs(south - 60) < 5)
    crown = np.hypot(east - 59, south - 25) < 6
    clutter = rng.uniform(0, 1, len(east))
    z = np.select([crown, terrace, block, glass], [11 + 3 * clutter, 8 + clutter, 9, 4 + 0.05 * east], 0)
    points = {"x": WEST + east, "y": NORTH - south, "z": z + rng.normal(0, 0.01, len(z))}
    labels = label(points | {"number_of_returns": 1 + (crown | glass)})
    assert (labels[46:54, 62:98] == 2).all()
    assert (labels[112:128, 62:98] == 2).all()
    assert (labels[46:54, 107:126] == 1).all()


@pytest.mark.parametrize(("unit", "unit_m"), [("foot", 0.3048), ("centimetre", 0.01)])
@pytest.mark.parametrize("codes", [{}, {2: 1, 5: 1, 6: 1}], ids=["classified", "raw"])
def test_heights_in_an_unstated_unit_are_refused_until_it_is_named(label, clean, unit, unit_m, codes):
    points = recoded(codes) | {"z": POINTS["z"] / unit_m}
    with pytest.raises(peas.InputError, match="seem not to be in metres.*`height_unit`"):
        label(points)
    assert worst_iou(label(points, height_unit=unit), clean) > 0.93


def test_metres_in_a_crs_of_feet_are_refused_until_they_are_named(label, clean):
    crs = "+proj=tmerc +lon_0=3 +k=0.9996 +x_0=500000 +datum=WGS84 +units=ft"
    points = POINTS | {"x": POINTS["x"] / 0.3048, "y": POINTS["y"] / 0.3048, "crs": crs}
    with pytest.raises(peas.InputError, match="seem not to be in feet.*`height_unit`"):
        label(points)
    assert worst_iou(label(points, height_unit="metre"), clean) > 0.99


def test_a_real_bridge_is_no_building_and_real_overlapping_strips_are_no_bridge(data, tmp_path):
    assert peas.lidar_labels(points=data / "lidar/bridge_fr", output=tmp_path / "a.tif")["building_m2"] == 0
    areas = [
        peas.lidar_labels(points=data / "lidar/town_us", rules=rules, output=tmp_path / "a.tif")[
            "building_m2"
        ]
        for rules in ("auto", "geometry")
    ]
    assert areas[0] == pytest.approx(areas[1], rel=0.005)


def test_class_6_is_not_trusted_where_it_holds_all_that_is_off_the_ground(label, clean):
    points = survey(split_share=0)
    points["classification"][points["classification"] == 5] = 6
    assert worst_iou(label(points), clean) > 0.93
    assert (label(points, building_classes="6")[TREES] == 2).all()


def test_roofs_in_the_ground_class_are_buildings_in_any_tiling(label, clean):
    labels = label(recoded({6: 2}))
    assert worst_iou(labels, clean) > 0.93
    assert (label(recoded({6: 2}), tile_size=64) == labels).all()


def test_a_steep_bank_in_the_ground_class_stays_ground(label):
    points = recoded({6: 1})
    bank = np.clip(6 - 0.7 * np.abs(NORTH - points["y"] - 60), 0, 5)
    labels = label(points | {"z": points["z"] + bank})
    assert (labels[116:124] == 0).mean() > 0.99


def test_swapped_roof_and_tree_classes_give_the_labels_of_an_unclassified_survey(label):
    assert (label(recoded({5: 6, 6: 5})) == label(recoded({5: 1, 6: 1}))).all()


def test_trust_in_a_tiles_class_6_does_not_depend_on_the_other_tiles(label):
    all_in_6 = survey(split_share=0)
    all_in_6["classification"][all_in_6["classification"] == 5] = 6
    distant = POINTS | {"x": POINTS["x"] + 2 * SIDE_M}
    whole = label(all_in_6, distant)
    assert (whole[:, :240][TREES] == 1).all()
    assert (label(all_in_6, distant, extent=extent(0, 0, 100, SIDE_M)) == whole[:, :200]).all()
