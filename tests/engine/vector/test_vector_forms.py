"""Tables of coordinates, odd paths, collections and typed colours give what the plain layer gives."""

import shutil

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from files import NORTH, UTM, WEST, box, features, rows, save_layer
from rasterio.crs import CRS

import peas_qgis as peas

PLACES = [(WEST + 10.5, NORTH - 20.25), (WEST + 40, NORTH - 30), (WEST + 150, NORTH - 20)]


@pytest.fixture
def count(tmp_path):
    """The cars in each of three zones side by side, and in one far away."""
    zones = save_layer(tmp_path / "zones.gpkg", [box(east, 0, 100, 100) for east in (0, 100, 200, 3000)])

    def summarise(cars, field="cars", **options):
        output = peas.summarise_zones(zones=zones, cars=cars, output=tmp_path / "out.gpkg", **options)
        return [row[field] for row in rows(output["output"], "zones")]

    return summarise


def save_table(path, **columns):
    arrays = [np.array(values, object if isinstance(values[0], str) else None) for values in columns.values()]
    pyogrio.raw.write(path, None, arrays, list(columns))
    return path


def test_zones_far_from_a_users_own_points_are_null_unless_they_were_scanned(count, tmp_path):
    cars = save_layer(tmp_path / "cars.gpkg", shapely.points(PLACES))
    assert count(cars) == [2, 1, 0, None]
    assert count(cars, scanned=tmp_path / "zones.gpkg") == [2, 1, 0, 0]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_table_of_x_and_y_is_points_once_its_crs_is_named(count, town, tmp_path, suffix):
    east, north = np.transpose(PLACES)
    table = save_table(tmp_path / f"a.{suffix}", plate=["007", "b", "c"], X=east, Y=north)
    with pytest.raises(peas.InputError, match="cannot say what CRS.*`crs`"):
        count(table)
    assert count(table, crs="EPSG:32631") == count(f"{table}|crs=EPSG:32631") == [2, 1, 0, None]
    named = peas.subtype_cars(
        cars=table, imagery=town / "imagery.tif", crs="EPSG:32631", output=tmp_path / "b.gpkg"
    )
    cars = features(named["output"])
    assert (cars.crs, list(cars.fields)) == (UTM, ["plate", "X", "Y", "subtype", "colour"])
    assert cars.fields["plate"].tolist() == ["007", "b", "c"]
    np.testing.assert_array_equal(cars.centres(), PLACES)


@pytest.mark.parametrize("headings", ["note,note", "2023,2024"])
def test_a_table_may_repeat_a_heading_or_have_years_for_headings(count, tmp_path, headings):
    lines = [f"x,y,{headings}", *(f"{east},{north},1,2" for east, north in PLACES)]
    (table := tmp_path / "a.csv").write_text("\n".join(lines))
    assert count(f"{table}|crs=EPSG:32631") == [2, 1, 0, None]


def test_longitude_and_latitude_need_no_crs(count, tmp_path):
    east, north = (
        features(save_layer(tmp_path / "a.gpkg", shapely.points(PLACES), CRS.from_epsg(4326))).centres().T
    )
    assert count(save_table(tmp_path / "a.csv", Latitude=north, Longitude=east)) == [2, 1, 0, None]


@pytest.mark.parametrize(("grouping", "decimal"), [("", ","), (" ", ","), (".", ","), (",", ".")])
def test_coordinates_may_be_written_as_any_spreadsheet_writes_them(tmp_path, grouping, decimal):
    marks = str.maketrans({",": grouping, ".": decimal})
    lines = [f'"{east:,.2f}";"{north:,.2f}"'.replace(".00", "").translate(marks) for east, north in PLACES]
    (table := tmp_path / "a.csv").write_text("\n".join(["Easting (m);Northing (m)", *lines, ";"]))
    np.testing.assert_array_equal(features(f"{table}|crs=EPSG:32631").centres(), PLACES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("place,n\nhere,1", "no columns of coordinates.*place, n"),
        ("x,y\n1,2\ntotal,2", "'x'.*holds 'total'"),
        ("plate,x,y\nA1,,\nB2,,", "'x' and 'y' of .* are empty"),
    ],
)
def test_a_table_that_is_not_of_points_is_refused_truly(count, tmp_path, text, message):
    (table := tmp_path / "a.csv").write_text(text)
    with pytest.raises(peas.InputError, match=message):
        count(table, crs="EPSG:32631")


@pytest.mark.parametrize("name", ["!GIS/zones", "a;b/zones", "zones!", "zones;old"])
def test_a_path_may_hold_an_exclamation_mark_or_a_semicolon(town, tmp_path, name):
    plain = tmp_path / "plain"
    plain.mkdir()
    pyogrio.raw.write(
        plain / "a.shp", [box(0, 0, 50, 50).wkb], [], [], geometry_type="Polygon", crs=UTM.to_wkt()
    )
    save_layer(plain / "a.gpkg", [box(0, 0, 50, 50)], layer="wards")
    shutil.copy(town / "truth.tif", plain / "a.tif")
    stem = tmp_path / name
    stem.parent.mkdir(exist_ok=True)
    for file in plain.iterdir():
        shutil.copy(file, f"{stem}{file.suffix}")
    archive = shutil.move(shutil.make_archive(tmp_path / "packed", "zip", plain), f"{stem}.zip")
    for zones in (f"{stem}.shp", f"{stem}.gpkg|layername=wards", archive):
        peas.summarise_zones(zones=zones, map=f"{stem}.tif", output=f"{stem}.gpkg")
        assert [row["mapped_pct"] for row in rows(f"{stem}.gpkg", "zones")] == [pytest.approx(100)]
    assert len(rows(f"{stem}.gpkg", "wards")) == 1
    assert len(features(peas.assess_map(map=f"{stem}.tif", sample=f"{stem}-sample.gpkg")["sample"])) == 400
    change = peas.map_change(before=f"{stem}.tif", after=f"{stem}.tif", output=f"{stem}-change.tif")
    with rasterio.open(change["output"]) as dataset:
        assert dataset.shape == (600, 600)


@pytest.mark.parametrize("kind", ["points", "boxes"])
def test_each_part_of_a_collection_is_a_car(count, town, tmp_path, kind):
    boxes = [shapely.box(x - 2, y - 1, x + 2, y + 1) for x, y in PLACES]
    singles = shapely.points(PLACES) if kind == "points" else boxes
    collected = save_layer(tmp_path / "a.gpkg", [shapely.union_all(singles)], street=["High"])
    assert count(collected) == [2, 1, 0, None]
    plain, split = (
        features(
            peas.subtype_cars(cars=cars, imagery=town / "imagery.tif", output=tmp_path / "c.gpkg")["output"]
        )
        for cars in (save_layer(tmp_path / "b.gpkg", singles), collected)
    )
    assert split.fields["street"].tolist() == ["High"] * 3
    assert sorted(split.fields["colour"]) == sorted(plain.fields["colour"])


def test_a_car_that_a_branch_cuts_in_two_is_one_car(count, tmp_path):
    pieces = box(10, 10, 4.4, 1.8) - box(12, 0, 0.5, 20)
    assert count(save_layer(tmp_path / "a.gpkg", [pieces]))[0] == 1


def test_a_capacity_may_have_its_thousands_marked(tmp_path):
    options = {"cars": save_layer(tmp_path / "a.gpkg", shapely.points(PLACES)), "capacity_field": "spaces"}
    zones = save_layer(tmp_path / "b.gpkg", [box(0, 0, 200, 100)] * 3, spaces=["1,200", "1.200", "1 200"])
    output = peas.summarise_zones(zones=zones, output=tmp_path / "out.gpkg", **options)["output"]
    assert [row["occupancy_pct"] for row in rows(output, "zones")] == [0.25] * 3
    zones = save_layer(tmp_path / "c.gpkg", [box(0, 0, 200, 100)], spaces=["2.000"])
    with pytest.raises(peas.InputError, match="may be 2 or 2000.*`capacity_field`"):
        peas.summarise_zones(zones=zones, output=tmp_path / "out.gpkg", **options)


def test_a_word_that_is_no_colour_counts_as_none(count, tmp_path):
    words = ["n/a", "van", "Dark-Blue", "\uff42lue", "silver grey", "orange", "other", "coloured"]
    cars = save_layer(tmp_path / "a.gpkg", [shapely.Point(PLACES[0])] * len(words), colour=words)
    expected = {"cars": 8, "cars_blue": 2, "cars_grey": 1, "cars_other": 2}
    assert {field: count(cars, field)[0] for field in expected} == expected
