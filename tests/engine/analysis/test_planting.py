import json

import numpy as np
import pytest
import shapely
from files import box, extent, features, pixels, save_layer, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.crs import CRS
from rasterio.transform import from_origin
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist

import peas_qgis as peas

NAMES = {"CLASSES": json.dumps({1: "tree", 2: "building", 3: "low vegetation", 4: "paved", 6: "bare soil"})}


def plant(folder, codes, profile=None, **options):
    mapped = save_raster(folder / "map.tif", codes, tags=NAMES, nodata=255, **profile or {})
    return peas.find_planting_space(map=mapped, output=folder / "space.tif", **options)


@pytest.mark.parametrize("is_in_feet", [False, True])
def test_open_ground_is_plantable_beyond_the_setback_unless_it_is_a_scrap(tmp_path, is_in_feet):
    codes = np.full((100, 100), 4, np.uint8)
    codes[:10], codes[10:30], codes[30:40], codes[40:50], codes[95:] = 2, 3, 6, 1, 255
    codes[60:63], codes[70:75, :5], codes[80:88, :8] = 3, 3, 3  # too narrow, too small, and large enough
    cell = 0.5 * 3937 / 1200
    feet = {"crs": CRS.from_epsg(3089), "transform": from_origin(3e6 * cell, 2.4e6 * cell, cell, cell)}
    result = plant(tmp_path, codes, feet if is_in_feet else None)
    expected = np.zeros_like(codes)
    expected[16:40], expected[80:88, :8], expected[95:] = 1, 1, 255
    np.testing.assert_array_equal(pixels(result["output"])[0], expected)
    assert result["plantable_m2"] == pytest.approx(12 * 50 + 16)


def test_polygons_lines_and_points_are_excluded_in_any_crs_and_in_turn(tmp_path):
    pitch, pipe = box(0, 0, 20, 50), shapely.LineString(box(30, -9, 0, 99).exterior.coords[:2])
    hydrant = box(42, 25, 0, 0).exterior.coords[0]
    first = save_layer(tmp_path / "first.gpkg", [pitch, pipe], CRS.from_epsg(4326))
    result = plant(tmp_path, np.full((100, 100), 3, np.uint8), exclude=first)
    assert result["plantable_m2"] == 50 * (50 - 20 - 4)
    second = save_layer(tmp_path / "second.gpkg", [shapely.Point(hydrant)])
    again = peas.find_planting_space(
        map=result["output"], exclude=second, clearance=3, output=tmp_path / "b.tif"
    )
    assert result["plantable_m2"] - again["plantable_m2"] == pytest.approx(np.pi * 9, rel=0.05)


def test_sites_fill_a_lawn_on_a_grid_and_follow_a_verge(tmp_path):
    codes = np.full((200, 200), 4, np.uint8)
    codes[:100], codes[141:146] = 3, 3
    sites = features(plant(tmp_path, codes, spacing=10, sites=tmp_path / "sites.gpkg")["sites"]).geometries
    assert [
        shapely.intersects(sites, ground).sum() for ground in (box(0, 0, 100, 50), box(0, 70, 100, 3))
    ] == [50, 10]


@settings(max_examples=6)
@given(st.integers(0, 2**16), st.floats(3, 12))
def test_sites_keep_their_spacing_and_no_tile_or_extent_changes_a_thing(tmp_path_factory, seed, spacing):
    folder, noise = tmp_path_factory.mktemp("sites"), np.random.default_rng(seed).standard_normal((240, 240))
    codes = np.uint8([2, 4, 3])[np.digitize(gaussian_filter(noise, 4), [-0.12, 0])]

    def run(**options):
        result = plant(folder, codes, spacing=spacing, sites=folder / "sites.gpkg", **options)
        return pixels(result["output"])[0], features(result["sites"]).centres().tolist()

    space, sites = run()
    west, east = (
        run(extent=extent(0, 0, 53, 120), tile_size=64),
        run(extent=extent(53, 0, 67, 120), tile_size=90),
    )
    np.testing.assert_array_equal(np.hstack([west[0], east[0]]), space)
    assert sorted(west[1] + east[1]) == sorted(sites)
    assert pdist(sites).min() >= spacing


def test_a_map_that_cannot_tell_a_lawn_from_a_road_is_refused(town, tmp_path):
    with pytest.raises(peas.InputError, match="no low vegetation or bare soil"):
        peas.find_planting_space(map=town / "truth.tif", output=tmp_path / "a.tif")
    far = save_layer(tmp_path / "far.gpkg", [box(90_000, 0, 10, 10)])
    with pytest.raises(peas.InputError, match="do not overlap"):
        plant(tmp_path, np.full((20, 20), 3, np.uint8), exclude=far)
