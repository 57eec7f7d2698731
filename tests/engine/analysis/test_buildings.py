import json

import numpy as np
import pytest
import shapely
from files import NORTH, WEST, box, extent, features, pixels, save_layer, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.transform import from_origin
from scipy.ndimage import gaussian_filter
from shapely.affinity import rotate

import peas_qgis as peas

NAMES = {"CLASSES": json.dumps({0: "other", 1: "tree", 2: "building"})}


def drawn(shapes, cell=0.5):
    """Pairs of a shape and its value, on 100 m of ground."""
    return rasterize(
        shapes, (round(100 / cell),) * 2, transform=from_origin(WEST, NORTH, cell, cell), dtype="uint8"
    )


def outline(folder, codes, cell=0.5, **options):
    mapped = save_raster(folder / "map.tif", codes, cell, NAMES, nodata=255)
    return features(peas.outline_buildings(map=mapped, output=folder / "buildings.gpkg", **options)["output"])


def turns(ring):
    walls = np.diff(shapely.get_coordinates(ring) @ [1, 1j])
    return np.abs(np.angle(walls / np.roll(walls, 1), deg=True))


@settings(max_examples=15)
@given(st.floats(0, 180), st.sampled_from([0.2, 0.5, 1.0]))
def test_an_l_with_a_courtyard_gets_ten_right_angles_at_any_angle(tmp_path_factory, angle, cell):
    true = rotate(box(25, 25, 50, 40) - box(55, 25, 20, 15) - box(35, 40, 12, 14), angle)
    (footprint,) = outline(tmp_path_factory.mktemp("l"), drawn([(true, 2)], cell), cell).geometries
    assert [turns(ring).round(3).tolist() for ring in shapely.get_rings(footprint)] == [[90] * 6, [90] * 4]
    assert footprint.hausdorff_distance(true) < max(cell, 0.5)


def test_a_slanted_wall_and_a_round_tank_are_not_squared(tmp_path):
    wedge = shapely.Polygon(np.array([(10, 10), (50, 10), (35, 40), (10, 40)]) * [1, -1] + [WEST, NORTH])
    tank = box(70, 70, 0.1, 0.1).centroid.buffer(15)
    found = sorted(
        outline(tmp_path, drawn([(wedge, 2), (tank, 2)])).geometries, key=lambda shape: shape.bounds
    )
    np.testing.assert_allclose(sorted(turns(found[0].exterior)), [63.4, 90, 90, 116.6], atol=1)
    assert found[1].hausdorff_distance(tank) < 1.2


@settings(max_examples=8)
@given(st.integers(0, 2**16))
def test_any_map_gives_valid_footprints_that_never_overlap(tmp_path_factory, seed):
    noise = gaussian_filter(np.random.default_rng(seed).standard_normal((200, 200)), 2 + seed % 3)
    found = outline(tmp_path_factory.mktemp("noise"), np.uint8(noise > 0.01) * 2, tile_size=64)
    assert shapely.is_valid(found.geometries).all()
    assert (shapely.get_type_id(found.geometries) == shapely.GeometryType.POLYGON).all()
    assert found.fields["area_m2"].sum() == pytest.approx(shapely.union_all(found.geometries).area)
    assert found.fields["area_m2"].sum() == pytest.approx((noise > 0.01).sum() / 4, rel=0.25)


def test_adjoining_extents_share_no_building_and_cut_none(town, labels, tmp_path):
    def shapes(**options):
        result = peas.outline_buildings(map=labels, output=tmp_path / "a.gpkg", **options)
        return shapely.to_wkt(features(result["output"]).geometries).tolist()

    halves = shapes(extent=extent(0, 0, 127, 300), tile_size=100) + shapes(extent=extent(127, 0, 173, 300))
    assert sorted(halves) == sorted(shapes())
    assert np.median(shapely.get_num_coordinates(shapely.from_wkt(halves))) == 5


def test_a_height_is_the_roofs_and_is_null_where_none_was_measured(tmp_path):
    low, tall, unmeasured = box(10, 10, 20, 12), box(50, 10, 15, 15), box(10, 70, 20, 12)
    height = drawn([(low, 6), (box(12, 12, 3, 3), 15), (tall, 21)], 1)[:50].astype(np.float32)
    codes = drawn([(shape, 2) for shape in (low, tall, unmeasured)])
    found = outline(tmp_path, codes, height=save_raster(tmp_path / "height.tif", height, 1))
    np.testing.assert_allclose(
        found.fields["height_m"][np.argsort(found.centres() @ [1, -9])], [6, 21, np.nan]
    )
    assert found.fields["status"].tolist() == [None] * 3


def test_a_register_shows_what_is_new_changed_or_demolished(tmp_path):
    terrace = [box(5 + 7 * house, 5, 7, 10) for house in range(4)]
    extended, shrunk, gone = box(45, 5, 12, 10), box(70, 5, 20, 10), box(5, 30, 10, 10)
    under_trees, unmapped, new = box(30, 30, 6, 6), box(5, 85, 10, 10), box(60, 50, 12, 12)
    roofs = [box(4.5, 4.5, 29, 11), extended, box(45, 15, 6, 6), box(70, 5, 12, 10), new]
    codes = drawn([*((roof, 2) for roof in roofs), (under_trees.buffer(2), 1), (box(0, 80, 100, 20), 255)])
    entries = [*terrace, extended, shrunk, gone, under_trees, unmapped]
    register = save_layer(tmp_path / "register.gpkg", entries, CRS.from_epsg(4326))
    found = outline(tmp_path, codes, register=register)
    statuses = [
        found.fields["status"][shapely.intersects(found.geometries, shape.centroid)].tolist()
        for shape in (terrace[0], extended, shrunk, gone, under_trees, unmapped, new)
    ]
    assert statuses == [["known"], ["changed"], ["changed"], ["demolished"], [], [], ["new"]]


def test_a_wrong_input_names_its_remedy(town, tmp_path):
    mask = save_raster(tmp_path / "mask.tif", np.uint8(pixels(town / "truth.tif") == 2))
    given = {"map": mask, "output": tmp_path / "a.gpkg"}
    with pytest.raises(peas.InputError, match="has no buildings.*1=building"):
        peas.outline_buildings(**given)
    assert peas.outline_buildings(**given, class_names="1=building")["buildings"] > 40
    with pytest.raises(peas.InputError, match="do not overlap"):
        far = save_layer(tmp_path / "far.gpkg", [box(9000, 0, 10, 10)])
        peas.outline_buildings(**given, class_names="1=building", register=far)
    with pytest.raises(peas.InputError, match="too coarse"):
        outline(tmp_path, np.full((10, 10), 2, np.uint8), 10)
    assert len(outline(tmp_path, np.zeros((20, 20), np.uint8))) == 0
