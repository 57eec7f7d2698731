import json

import numpy as np
import pytest
import rasterio
import shapely
from files import NORTH, WEST, box, features, pixels, save_layer, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.crs import CRS

import peas_qgis as peas

DEGREES = CRS.from_epsg(4326)


def at(east, south):
    return shapely.Point(WEST + east, NORTH - south)


def test_users_and_producers_accuracy_are_not_transposed_and_names_stay_text(tmp_path):
    tags = {"CLASSES": json.dumps({0: "other", 1: "<script>alert(1)</script>"})}
    mapped = save_raster(tmp_path / "map.tif", np.uint8([[1, 1, 1, 1, 0, 0, 255]]), tags=tags)
    true = save_raster(tmp_path / "true.tif", np.uint8([[1, 0, 0, 0, 0, 255, 1]]), tags=tags)
    result = peas.assess_map(map=mapped, reference=true, report=tmp_path / "report.html")
    assert (result["users_accuracy"]["other"], result["producers_accuracy"]["other"], result["miou"]) == (
        1,
        0.25,
        0.25,
    )
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


def test_reference_polygons_in_any_crs_with_untidy_names(tmp_path):
    mapped = save_raster(tmp_path / "map.tif", np.uint8(np.indices((40, 40))[1] // 20 + 1))
    true = save_layer(
        tmp_path / "true.gpkg", [box(0, 0, 10, 20), box(10, 0, 10, 20)], DEGREES, Kind=[" Tree", "BUILDING "]
    )
    result = peas.assess_map(map=mapped, reference=true, class_field="kind", class_names="1=tree,2=building")
    assert result["miou"] == 1


def test_a_shift_is_measured_and_is_not_change(town, tmp_path):
    moved = save_raster(tmp_path / "moved.tif", np.roll(pixels(town / "truth.tif"), (2, -3), (1, 2)))
    result = peas.map_change(before=town / "truth.tif", after=moved, output=tmp_path / "change.tif")
    assert (result["shift_east_m"], result["shift_north_m"], result["changed_m2"]) == (-1.5, -1, 0)


def test_gain_and_loss_swap_with_the_dates_whatever_the_tile_size(town, labels, tmp_path, caplog):
    forward = peas.map_change(before=labels, after=town / "truth_later.tif", output=tmp_path / "a.tif")
    back = peas.map_change(
        before=town / "truth_later.tif", after=labels, tile_size=70, output=tmp_path / "b.tif"
    )
    assert (forward["gain_m2"], forward["sliver_gain_m2"]) == (back["loss_m2"], back["sliver_loss_m2"])
    felled = ((pixels(town / "truth.tif") == 1) & (pixels(town / "truth_later.tif") == 0)).sum() / 4
    assert forward["loss_m2"]["tree"] == pytest.approx(felled, rel=0.2)
    assert forward["sliver_m2"] > 0
    assert "different tools" in caplog.text


def test_zone_areas_are_exact_at_the_edges_and_unmapped_ground_is_null(tmp_path):
    values = np.ones((20, 20), np.uint8)
    values[:, 10:], values[10:] = 0, 255
    outlines = [box(1.1, 1.1, 5.3, 2), box(0, 0, 10, 10), box(0, 6, 3, 3), shapely.Polygon()]
    zones = save_layer(tmp_path / "zones.gpkg", outlines, DEGREES, TREE_M2=["a", "b", "c", "d"])
    result = peas.summarise_zones(
        zones=zones,
        map=save_raster(tmp_path / "map.tif", values),
        class_names="1=tree",
        output=tmp_path / "out.gpkg",
    )
    fields = features(result["output"]).fields
    np.testing.assert_allclose(fields["tree_m2"], [7.8, 25, np.nan, np.nan], rtol=1e-5)
    np.testing.assert_allclose(fields["mapped_pct"], [100, 50, 0, np.nan], atol=1e-4)
    assert fields["tree_pct"][1] == pytest.approx(50)
    assert fields["TREE_M2_1"].tolist() == ["a", "b", "c", "d"]


@settings(max_examples=8)
@given(st.floats(1, 299), st.floats(1, 299))
def test_zone_totals_add_up(town, cars, tmp_path_factory, east, south):
    folder = tmp_path_factory.mktemp("zones")
    corners = shapely.get_coordinates(box(0, 0, 300, 300))
    triangles = [shapely.Polygon([*corners[i : i + 2], at(east, south).coords[0]]) for i in range(4)]
    result = peas.summarise_zones(
        zones=save_layer(folder / "z.gpkg", triangles),
        map=town / "truth.tif",
        cars=cars,
        output=folder / "out.gpkg",
    )
    fields = features(result["output"]).fields
    assert fields["tree_m2"].sum() == pytest.approx((pixels(town / "truth.tif") == 1).sum() / 4, rel=1e-6)
    assert (
        fields["cars"].sum()
        == sum(v.sum() for name, v in fields.items() if name.startswith("cars_"))
        == len(features(cars))
    )


def test_cars_by_zone_with_occupancy_a_prefix_and_ground_that_was_not_scanned(cars, tmp_path):
    bow_tie = shapely.Polygon(shapely.get_coordinates(box(100, 0, 100, 100))[[0, 2, 1, 3]])
    zones = save_layer(
        tmp_path / "z.gpkg", [box(200, 0, 200, 100), box(400, 0, 50, 50), bow_tie], spaces=["40", "5", None]
    )
    result = peas.summarise_zones(
        zones=zones, cars=cars, capacity_field="spaces", prefix="y1_", output=tmp_path / "out.gpkg"
    )
    fields = features(result["output"]).fields
    count = shapely.contains_xy(box(200, 0, 100, 100), *features(cars).centres().T).sum()
    assert fields["y1_cars"].tolist()[:2] == [count, None]
    np.testing.assert_allclose(fields["y1_scanned_pct"], [50, 0, 100])
    np.testing.assert_allclose(fields["y1_occupancy_pct"], [2.5 * count, np.nan, np.nan])


def test_a_geopackage_of_several_layers_asks_which(town, tmp_path):
    for layer in ("wards", "parks"):
        save_layer(tmp_path / "city.gpkg", [box(0, 0, 50, 50)], layer=layer)
    with pytest.raises(peas.InputError, match=r"wards, parks.*\|layername="):
        peas.summarise_zones(
            zones=tmp_path / "city.gpkg", map=town / "truth.tif", output=tmp_path / "out.gpkg"
        )
    assert (
        peas.summarise_zones(
            zones=f"{tmp_path / 'city.gpkg'}|layername=parks",
            map=town / "truth.tif",
            output=tmp_path / "out.gpkg",
        )["zones"]
        == 1
    )


def test_detections_are_scored_with_their_colours_and_errors(tmp_path):
    true = save_layer(
        tmp_path / "true.gpkg",
        [at(0, 0), at(10, 0), at(20, 0), at(30, 0)],
        DEGREES,
        Color=["White", "gray", "unsure", "red"],
    )
    found = save_layer(
        tmp_path / "found.gpkg",
        [at(0, 1.9), at(10, 0), at(10, 1), at(20, 0), at(30, 2.1)],
        colour=["white"] * 5,
    )
    result = peas.assess_detections(
        detections=found, reference=true, errors=tmp_path / "errors.gpkg", report=tmp_path / "r.html"
    )
    scores = [
        result[name] for name in ("precision", "recall", "count_error_pct", "colour_accuracy", "white_f1")
    ]
    assert scores == pytest.approx([0.6, 0.75, 25, 0.5, 2 / 3])
    assert features(result["errors"]).fields["error"].tolist() == ["missed", "false alarm", "false alarm"]


def test_a_lone_point_on_the_edge_between_two_cells_is_assessed(tmp_path):
    corner = rasterio.transform.from_origin(WEST, 4_800_000, 0.2, 0.2)
    mapped = save_raster(tmp_path / "a.tif", np.ones((50, 50), np.uint8), transform=corner)
    points = save_layer(tmp_path / "a.gpkg", [shapely.Point(WEST + 1, 4_799_999.4)], **{"class": ["tree"]})
    assert peas.assess_map(map=mapped, reference=points, class_names="1=tree")["accuracy"] == 1
