import numpy as np
import pytest
import shapely
from files import (
    NORTH,
    WEST,
    box,
    extent,
    features,
    load_points,
    pixels,
    save_layer,
    save_points,
    save_raster,
)
from rasterio.crs import CRS
from rasterio.transform import from_origin

import peas_qgis as peas
from peas_qgis.geo.matching import Counts, match

FOOT_M = 1200 / 3937


def tops(path):
    fields = features(path, "trees").fields
    return np.column_stack([fields["top_x"], fields["top_y"]])


def f1(found, town):
    true = features(town / "trees.geojson").centres()
    return Counts(len(match(tops(found), true, 1.5)[0]), len(tops(found)), len(true)).f1


def dome(east, south, radius, height, side=120):
    rows, columns = (np.indices((side, side)) + 0.5) / 2
    inside = 1 - ((columns - east) ** 2 + (rows - south) ** 2) / radius**2
    return np.float32((inside > 0) * height * (0.5 + 0.5 * np.sqrt(inside.clip(0))))


@pytest.fixture(scope="module")
def trees(town):
    return peas.find_trees(points=town / "survey", output=town / "found.gpkg")["output"]


@pytest.fixture(scope="module")
def height(town):
    return peas.lidar_labels(points=town / "survey", output=town / "l.tif", height=town / "height.tif")[
        "height"
    ]


def test_the_towns_trees_are_found_with_their_heights_and_crowns_that_do_not_overlap(town, trees):
    found, true = features(trees, "trees"), features(town / "trees.geojson")
    assert f1(trees, town) > 0.95
    ours, theirs = match(tops(trees), true.centres(), 1.5)
    assert np.percentile(np.abs(found.fields["height_m"][ours] - true.fields["height_m"][theirs]), 95) < 0.5
    assert shapely.contains_xy(found.geometries, *tops(trees).T).all()
    assert found.fields["crown_m2"].sum() == pytest.approx(shapely.union_all(found.geometries).area)
    assert found.fields["crown_m2"].sum() == pytest.approx(
        (pixels(town / "truth.tif") == 1).sum() / 4, rel=0.12
    )


def test_a_tree_across_tiles_or_extents_is_found_once_and_whole(town, trees, tmp_path):
    halves = [
        peas.find_trees(
            points=town / "survey", extent=extent(*half), tile_size=200, output=tmp_path / f"{n}.gpkg"
        )
        for n, half in enumerate([(0, 0, 141.3, 300), (141.3, 0, 158.7, 300)])
    ]
    crowns = [crown for half in halves for crown in features(half["output"], "trees").geometries]
    assert sorted(shapely.to_wkt(shapely.normalize(crowns))) == sorted(
        shapely.to_wkt(shapely.normalize(features(trees, "trees").geometries))
    )
    assert sum(half["scanned_m2"] for half in halves) == pytest.approx(300**2, rel=0.01)


def test_heights_alone_give_the_trees_and_not_the_roofs(town, height, tmp_path):
    found = peas.find_trees(height=height, output=tmp_path / "a.gpkg")["output"]
    columns, rows = ((tops(found) - [WEST, NORTH]) * [2, -2]).astype(int).T
    assert f1(found, town) > 0.95
    assert not (pixels(town / "truth.tif")[0, rows, columns] == 2).any()


def test_a_map_leaves_out_the_trees_that_have_been_felled_since(town, height, trees, tmp_path):
    found = peas.find_trees(height=height, map=town / "truth_later.tif", output=tmp_path / "a.gpkg")
    columns, rows = ((tops(trees) - [WEST, NORTH]) * [2, -2]).astype(int).T
    standing = (pixels(town / "truth_later.tif")[0, rows, columns] == 1).sum()
    assert standing < 0.95 * len(rows)
    assert found["trees"] == pytest.approx(standing, rel=0.05)


def test_poles_and_wires_are_no_trees(town, tmp_path):
    tile = load_points(min((town / "survey").iterdir()))
    west, north = tile["x"].min(), tile["y"].max()
    along = np.arange(5, 95, 0.2)
    x = west + np.concatenate([along, np.repeat([5, 50, 95], 40)])
    ground = np.median(tile["z"][(tile["y"] > north - 8)])
    z = ground + np.concatenate([np.full(len(along), 14.0), np.tile(np.linspace(0, 15, 40), 3)])
    wires = {"x": x, "y": np.full(len(x), north - 4), "z": z}
    both = {name: np.append(values, wires.get(name, np.ones(len(x), int))) for name, values in tile.items()}
    points = save_points(tmp_path / "wired.laz", **both)
    labelled = peas.lidar_labels(points=points, output=tmp_path / "l.tif", height=tmp_path / "h.tif")
    assert np.nanmax(pixels(labelled["height"])[0, :16]) > 8
    for given in ({"points": points}, {"height": labelled["height"]}):
        found = tops(peas.find_trees(**given, output=tmp_path / "a.gpkg")["output"])
        assert len(found) > 5
        assert found[:, 1].max() < north - 10


@pytest.mark.parametrize("form", ["metres", "feet", "surface"])
def test_sizes_are_in_metres_above_the_ground_however_the_heights_are_stored(tmp_path, form):
    height = dome(20.25, 20.25, 5, 12) + dome(42.25, 40.25, 3, 7) + dome(10, 50, 1.5, 2.6)
    profile = {}
    if form == "feet":
        cell = 0.5 / FOOT_M
        height, profile = (
            height / FOOT_M,
            {"crs": CRS.from_epsg(3089), "transform": from_origin(3e6 * cell, 2.4e6 * cell, cell, cell)},
        )
    if form == "surface":
        height = height + np.linspace(200, 203, 120, dtype=np.float32)
    result = peas.find_trees(
        height=save_raster(tmp_path / "h.tif", height, **profile), output=tmp_path / "a.gpkg"
    )
    fields = features(result["output"], "trees").fields
    np.testing.assert_allclose(fields["height_m"], [12, 7], atol=0.2)
    np.testing.assert_allclose(fields["diameter_m"], [10, 6], atol=0.3)


def test_a_summary_counts_each_tree_once_and_tells_no_trees_from_no_survey(town, trees, tmp_path):
    outlines = [box(0, 0, 150, 300), box(150, 0, 150, 300), box(20, 0, 60, 8), box(400, 0, 50, 50)]
    zones = save_layer(tmp_path / "zones.gpkg", outlines, CRS.from_epsg(4326))
    fields = features(
        peas.summarise_zones(zones=zones, trees=trees, output=tmp_path / "a.gpkg")["output"]
    ).fields
    heights = features(trees, "trees").fields["height_m"]
    west = heights[tops(trees)[:, 0] < WEST + 150]
    assert fields["trees"].tolist() == [len(west), len(heights) - len(west), 0, None]
    assert (fields["tree_height_mean_m"][0], fields["tree_height_max_m"][0]) == pytest.approx(
        (west.mean(), west.max())
    )
    assert np.isnan(fields["tree_height_mean_m"][2:]).all()


def test_bare_ground_has_no_trees_and_a_wrong_input_names_its_remedy(town, height, tmp_path):
    output = tmp_path / "a.gpkg"
    assert peas.find_trees(height=height, extent=extent(20, 0, 60, 8), output=output)["trees"] == 0
    assert len(features(output, "trees")) == 0
    with pytest.raises(peas.InputError, match="either `points` or `height`"):
        peas.find_trees(output=output)
    with pytest.raises(peas.InputError, match="either `points` or `height`"):
        peas.find_trees(points=town / "survey", height=height, output=output)
    mask = save_raster(tmp_path / "mask.tif", np.uint8(pixels(town / "truth.tif") == 1))
    with pytest.raises(peas.InputError, match="neither trees nor buildings"):
        peas.find_trees(height=height, map=mask, output=output)


def test_real_forest_plots(data, tmp_path):
    hits = found = true = 0
    for plot in sorted(data.glob("trees/plots/TEAK*")):
        result = peas.find_trees(points=plot / "points.laz", output=tmp_path / "a.gpkg")
        crowns = features(plot / "crowns.geojson").geometries
        hits += len(set(shapely.STRtree(shapely.points(tops(result["output"]))).query(crowns, "contains")[0]))
        found, true = found + result["trees"], true + len(crowns)
    assert Counts(hits, found, true).f1 > 0.55
