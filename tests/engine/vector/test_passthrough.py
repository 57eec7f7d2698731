"""A user's features come out of a tool exactly as they went in."""

import json

import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely
from files import NORTH, WEST, box, edit, features, rows, save_layer
from hypothesis import given, settings
from hypothesis import strategies as st

import peas_qgis as peas

SQUARES = [box(50 * n, 0, 40, 40) for n in range(3)]


@pytest.fixture(params=["zones", "cars"])
def through(request, town, tmp_path):
    """Sends a layer through either tool that copies features, twice so that it is also merged."""

    def run(layer):
        output = tmp_path / "out.gpkg"
        for _ in range(2):
            if request.param == "zones":
                peas.summarise_zones(zones=layer, map=town / "truth.tif", output=output)
            else:
                peas.subtype_cars(cars=layer, imagery=town / "imagery.tif", output=output)
        return output, request.param

    return run


def save_geojson(path, properties, ids=None):
    entries = [
        {"type": "Feature", "geometry": square.__geo_interface__, "properties": values}
        | ({"id": ids[number]} if ids else {})
        for number, (square, values) in enumerate(zip(SQUARES, properties, strict=False))
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32631"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": entries}))
    return path


def save(path, geometries, kind="Polygon", options=None, encoding=None, **fields):
    columns = [np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()]
    pyogrio.raw.write(
        path, shapely.to_wkb(geometries, flavor="iso"), columns, list(fields),
        geometry_type=kind, crs="EPSG:32631", layer_options=options, encoding=encoding,
    )  # fmt: skip
    return path


@pytest.mark.parametrize("key", ["fid", "parcel_id"])
def test_the_primary_key_keeps_its_name_and_values(through, tmp_path, key):
    output, table = through(
        save(tmp_path / "a.gpkg", SQUARES, options={"FID": key}, **{key: [7, 905, 2**40]})
    )
    assert pyogrio.read_info(output, table)["fid_column"] == key
    assert [row[key] for row in rows(output, table)] == [7, 905, 2**40]


def test_ids_big_integers_time_zones_and_lists_survive(through, tmp_path):
    values = [
        {"big": 2**60 + 1, "seen": "2020-03-04T23:30:00.000+10:00", "tags": ["a", "b"], "open": True},
        {"big": None, "seen": "2020-03-04T23:30:00.000Z", "tags": ["c, d"], "open": None},
    ]
    for row, text in zip(values, "xy", strict=True):
        row |= {"fid": text, "geom": text, "day": "2021-02-03"}
    output, table = through(save_geojson(tmp_path / "a.geojson", values, ids=[40, 52]))
    copied = [row | {"tags": json.loads(row["tags"])} for row in rows(output, table)]
    assert [{name: row[name] for name in values[0]} for row in copied] == values
    assert [row["fid_1"] for row in copied] == [40, 52]
    about = pyogrio.read_info(output, table)
    assert about["ogr_types"][:2] == ["OFTInteger64", "OFTDateTime"]


def test_ids_that_count_from_zero_are_not_taken_for_row_numbers(through, tmp_path):
    copied = rows(*through(save_geojson(tmp_path / "a.geojson", [{"n": 5}, {"n": 6}], ids=[0, 1])))
    assert [(row["fid"], row["n"]) for row in copied] == [(0, 5), (1, 6)]


def test_fields_that_differ_only_in_letter_case_are_both_kept(through, tmp_path):
    (row,) = rows(*through(save_geojson(tmp_path / "a.geojson", [{"Name": "a", "name": "b"}])))
    assert (row["fid"], row["Name"], row["name_1"]) == (1, "a", "b")


def test_a_shapefile_keeps_its_heights_its_invalid_ring_and_its_utf8(through, tmp_path):
    bow_tie = shapely.Polygon(shapely.get_coordinates(SQUARES[0])[[0, 2, 1, 3]])
    shapes = shapely.force_3d([bow_tie, shapely.MultiPolygon(SQUARES[1:])], 12.5)
    path = save(tmp_path / "a.shp", shapes, "Polygon Z", encoding="UTF-8", name=["Łódź", "Béziers"])
    path.with_suffix(".cpg").unlink()
    output, table = through(path)
    about, copied = pyogrio.raw.read_arrow(output, table)
    assert (about["geometry_type"], copied["name"].to_pylist()) == ("MultiPolygon Z", ["Łódź", "Béziers"])
    before, after = pyogrio.raw.read(path)[2], copied["geom"].to_pylist()
    np.testing.assert_array_equal(
        *(shapely.get_coordinates(shapely.from_wkb(wkb), include_z=True) for wkb in (before, after))
    )


def test_text_in_an_unstated_encoding_is_refused_only_where_it_is_used(town, tmp_path):
    path = save(tmp_path / "a.shp", SQUARES[:1], encoding="CP1252", name=["Béziers"])
    options = {"zones": path, "map": town / "truth.tif", "output": tmp_path / "out.gpkg"}
    assert rows(peas.summarise_zones(**options)["output"], "zones")[0]["name"] == "Béziers"
    path.with_suffix(".cpg").unlink()
    with pytest.raises(peas.InputError, match="a.shp is not UTF-8"):
        peas.summarise_zones(**options)
    assert peas.assess_map(map=town / "truth.tif", reference=town / "truth.tif", area=path)["miou"] == 1


def test_a_curve_stays_a_curve(town, tmp_path):
    west, east = (f"{WEST + x} {NORTH - 100}" for x in (50, 150))
    (path := tmp_path / "a.csv").write_text(f'WKT,n\n"CURVEPOLYGON(CIRCULARSTRING({west},{east},{west}))",1')
    output = tmp_path / "out.gpkg"
    peas.summarise_zones(zones=path, crs="EPSG:32631", map=town / "truth.tif", output=output)
    (row,) = pyogrio.raw.read_arrow(output, "zones")[1].to_pylist()
    assert row["geom"] == pyogrio.raw.read_arrow(path)[1]["wkb_geometry"][0].as_py()
    assert row["other_m2"] + row["tree_m2"] + row["building_m2"] == pytest.approx(7854, rel=0.002)


def test_a_field_with_a_list_of_coded_values_keeps_its_codes(through, tmp_path):
    path = save(tmp_path / "a.gpkg", SQUARES[:2], use=np.int32([2, 1]))
    edit(
        path,
        """
        CREATE TABLE gpkg_data_columns (table_name, column_name, name, title, description, mime_type,
            constraint_name);
        CREATE TABLE gpkg_data_column_constraints (constraint_name, constraint_type, value, min,
            min_is_inclusive, max, max_is_inclusive, description);
        INSERT INTO gpkg_data_columns (table_name, column_name, constraint_name) VALUES ('a', 'use', 'uses');
        INSERT INTO gpkg_data_column_constraints (constraint_name, constraint_type, value, description)
            VALUES ('uses', 'enum', '1', 'park'), ('uses', 'enum', '2', 'school');
        """,
    )
    assert pa.types.is_dictionary(pyogrio.raw.read_arrow(path)[1]["use"].type)
    assert [row["use"] for row in rows(*through(path))] == [2, 1]


def test_a_layer_with_no_cars_passes_through(town, tmp_path):
    empty = save_layer(tmp_path / "a.gpkg", [], number=[])
    named = peas.subtype_cars(cars=empty, imagery=town / "imagery.tif", output=tmp_path / "out.gpkg")
    assert (named["cars"], list(features(named["output"]).fields)) == (0, ["number", "subtype", "colour"])


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8).map("'{}".format)
ROWS = st.fixed_dictionaries({"number": st.none() | st.integers(-(2**63) + 1, 2**63 - 2), "text": TEXTS})


@settings(max_examples=10)
@given(st.lists(ROWS, min_size=1, max_size=3))
def test_any_integers_and_text_survive(town, tmp_path_factory, values):
    folder = tmp_path_factory.mktemp("zones")
    zones = save_geojson(folder / "a.geojson", values)
    output = peas.summarise_zones(zones=zones, map=town / "truth.tif", output=folder / "out.gpkg")["output"]
    assert [{name: row[name] for name in values[0]} for row in rows(output, "zones")] == values
