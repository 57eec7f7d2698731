"""No rerun erases what a user typed, drew or styled, and no finished result is thrown away."""

import os
import sqlite3
from contextlib import closing, contextmanager
from logging import Handler
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
from files import box, edit, extent, features, pixels, rows, save_layer, save_raster

import peas_qgis as peas
from peas_qgis.runtime.progress import log
from peas_qgis.runtime.seals import SEAL_BYTES
from peas_qgis.tools.source import Source
from peas_qgis.vector import tables
from peas_qgis.vector.reading import layer_names


@contextmanager
def during_the_work(action):
    """Does something once, as soon as a tool reports progress. Yields what it did."""
    done, handler, level = [], Handler(), log.level
    handler.emit = lambda record: hasattr(record, "fraction") and (done or done.append(action()))
    log.addHandler(handler)
    log.setLevel("DEBUG")
    try:
        yield done
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def refused_at_once(cause):
    with during_the_work(lambda: "worked") as done, pytest.raises(peas.InputError, match=cause):
        yield
    assert not done


@pytest.fixture
def detect(town):
    return lambda output, width=100: peas.detect_cars(
        imagery=town / "imagery.tif", extent=extent(100, 0, width, 100), output=output
    )


@pytest.fixture
def compare(town):
    return lambda output, later="truth_later.tif": peas.map_change(
        before=town / "truth.tif", after=town / later, output=output
    )


@pytest.fixture
def open_files(monkeypatch):
    """As on Windows, a file in this set can be neither moved nor replaced."""
    held, replace = set(), os.replace

    def replace_unless_open(source, destination):
        if {Path(source), Path(destination)} & held:
            raise PermissionError(13, "The file is being used by another process")
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    return held


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE cars SET colour = 'pink' WHERE fid = 3",
        "UPDATE cars SET geom = (SELECT geom FROM cars WHERE fid = 1) WHERE fid = 2",
        "DELETE FROM cars WHERE fid = 1",
        "INSERT INTO cars (colour) VALUES ('red')",
        "ALTER TABLE cars ADD COLUMN note TEXT",
        "UPDATE scanned SET geom = NULL",
    ],
)
def test_corrected_cars_are_never_replaced(detect, tmp_path, change):
    detect(output := tmp_path / "cars.gpkg")
    edit(output, change)
    before = output.read_bytes()
    with refused_at_once(r"has been edited.* another table, as in cars.gpkg\|layername=cars_2"):
        detect(output)
    assert output.read_bytes() == before


def test_the_way_on_that_a_refusal_names_works_and_keeps_the_answers(town, tmp_path):
    sample = peas.assess_map(map=town / "truth.tif", sample=tmp_path / "s.gpkg")["sample"]
    edit(sample, "UPDATE sample SET class = 'tree'")
    with refused_at_once(r"s.gpkg\|layername=sample_2"):
        peas.assess_map(map=town / "truth.tif", sample=sample)
    second = peas.assess_map(map=town / "truth.tif", sample=f"{sample}|layername=sample_2")["sample"]
    assert features(sample, "sample").fields["class"].tolist() == ["tree"] * 400
    assert features(second).fields["class"].tolist() == [None] * 400


def test_a_layer_whose_edits_cannot_be_ruled_out_is_kept(detect, tmp_path):
    detect(output := tmp_path / "cars.gpkg")
    edit(output, "DELETE FROM gpkg_metadata WHERE md_standard_uri = 'urn:peas:digest'")  # as in version 0.1
    with refused_at_once("earlier version"):
        detect(output)


def test_an_untouched_layer_is_replaced_and_the_users_default_style_stays(detect, tmp_path):
    first = detect(output := tmp_path / "cars.gpkg")
    edit(output, "UPDATE layer_styles SET styleQML = '<qgis>mine</qgis>'")
    for _ in range(2):
        second = detect(output, 200)
    assert (second["output"], len(features(output))) == (str(output), second["cars"])
    assert second["cars"] > first["cars"]
    styles = rows(output, "layer_styles")
    assert [(style["styleQML"] == "<qgis>mine</qgis>", style["useAsDefault"]) for style in styles] == [
        (True, 1),
        (False, 0),
    ]
    assert len(pyogrio.raw.read(output, layer="cars", bbox=extent(0, 0, 300, 300))[2]) == second["cars"]


def test_named_tables_keep_two_years_of_cars_each_with_its_own_ground(detect, town, tmp_path):
    city = tmp_path / "city.gpkg"
    years = [detect(f"{city}|layername={name}", width) for name, width in [("2024", 50), ('y "27"', 100)]]
    assert layer_names(Source(str(city))) == ["2024", "2024_scanned", 'y "27"', 'y "27"_scanned']
    zone = save_layer(tmp_path / "zone.gpkg", [box(100, 0, 100, 100)])
    for year, scanned_pct in zip(years, [50, 100], strict=True):
        summary = peas.summarise_zones(zones=zone, cars=year["output"], output=tmp_path / "z.gpkg")
        (row,) = rows(summary["output"], "zones")
        assert (row["cars"], row["scanned_pct"]) == (year["cars"], pytest.approx(scanned_pct))


@pytest.mark.parametrize(
    ("name", "cause"), [("WARDS", "not made by PEAS"), ("gpkg_x", "cannot have a layer")]
)
def test_a_table_name_that_cannot_be_honoured_is_refused(detect, tmp_path, name, cause):
    city = save_layer(tmp_path / "city.gpkg", [box(0, 0, 9, 9)], layer="wards")
    with refused_at_once(cause):
        detect(f"{city}|layername={name}")


def test_cars_with_no_scanned_ground_do_not_inherit_an_earlier_runs(detect, town, tmp_path):
    detect(output := tmp_path / "cars.gpkg", 40)
    named = peas.subtype_cars(imagery=town / "imagery.tif", cars=town / "cars.geojson", output=output)
    assert layer_names(Source(str(output))) == ["cars"]
    summary = peas.summarise_zones(zones=town / "districts.geojson", cars=output, output=tmp_path / "z.gpkg")
    assert features(summary["output"]).fields["cars"].sum() == named["cars"]


@pytest.mark.parametrize(("own", "ours"), [("wards", "zones"), ("zones", "peas_zones")])
def test_a_summary_goes_into_the_geopackage_of_its_zones_any_number_of_times(town, tmp_path, own, ours):
    city = save_layer(tmp_path / "city.gpkg", [box(0, 0, 90, 90)], layer=own, name=["north"])
    before = rows(city, own)
    for _ in range(2):
        result = peas.summarise_zones(zones=city, map=town / "truth.tif", output=city)
    assert (result["output"], rows(city, own)) == (f"{city}|layername={ours}", before)
    assert [name for name in features(result["output"]).fields if "tree" in name] == ["tree_m2", "tree_pct"]
    with refused_at_once(f"'{ours}' .* is an input"):
        peas.summarise_zones(zones=result["output"], map=town / "truth.tif", output=result["output"])


def test_a_geopackage_of_rasters_takes_a_layer_and_keeps_them(town, tmp_path):
    city = save_raster(tmp_path / "city.gpkg", image := pixels(town / "imagery.tif")[:3, :64, :64])
    result = peas.summarise_zones(zones=town / "districts.geojson", map=town / "truth.tif", output=city)
    assert len(features(result["output"])) == 9
    assert np.abs(pixels(city)[:3].astype(int) - image).mean() < 3


def test_a_style_of_the_users_is_never_replaced_and_ours_is(compare, tmp_path):
    compare(output := tmp_path / "change.tif")
    style = output.with_suffix(".qml")
    ours = style.read_bytes()
    style.write_bytes(ours[:-SEAL_BYTES])  # as version 0.1 wrote it
    compare(output)
    output.unlink()
    compare(output)
    for theirs in (ours.replace(b"tree to other", b"felled"), b"<qgis>saved by QGIS</qgis>"):
        style.write_bytes(theirs)
        with refused_at_once("change.qml holds a style that PEAS did not write. Delete it"):
            compare(output)
        assert style.read_bytes() == theirs


@pytest.mark.parametrize("tool", ["lidar_labels", "height_labels", "map_land_cover"])
def test_every_map_keeps_a_style_of_the_users(town, model, tmp_path, tool):
    inputs = {
        "lidar_labels": {"points": town / "survey"},
        "height_labels": {"height": town / "truth.tif"},
        "map_land_cover": {"imagery": town / "imagery.tif", "model": model},
    }
    (tmp_path / "map.qml").write_text("<qgis>saved by QGIS</qgis>")
    with refused_at_once("map.qml holds a style that PEAS did not write"):
        getattr(peas, tool)(**inputs[tool], output=tmp_path / "map.tif")


@pytest.mark.parametrize("side_px", [1, 200])
def test_a_map_that_was_painted_on_is_never_replaced(compare, tmp_path, side_px):
    compare(output := tmp_path / "change.tif")
    with rasterio.open(output, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as dataset:
        dataset.write(np.full((1, side_px, side_px), 7, np.uint8), window=((0, side_px), (0, side_px)))
    with refused_at_once("change.tif has been edited"):
        compare(output)


def test_a_file_that_is_open_on_windows_is_refused_before_the_work(compare, open_files, tmp_path):
    compare(output := tmp_path / "change.tif")
    open_files.add(output)
    with refused_at_once("is in use. Remove its layer from QGIS"):
        compare(output)


@pytest.mark.parametrize("driver", ["COG", "GTiff"])
def test_a_map_that_was_painted_and_saved_anew_is_never_replaced(compare, tmp_path, driver):
    compare(output := tmp_path / "change.tif")
    painted = save_raster(tmp_path / "painted.tif", pixels(output)[:, ::-1], tags={"CLASSES": "{}"})
    rasterio.shutil.copy(painted, output, driver)
    with refused_at_once("change.tif has been edited"):
        compare(output)


def test_names_typed_beside_a_map_are_never_removed(compare, tmp_path):
    compare(output := tmp_path / "change.tif")
    Path(f"{output}.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><CategoryNames><Category>Mine</Category></CategoryNames>'
        "</PAMRasterBand></PAMDataset>"
    )
    with refused_at_once("change.tif.aux.xml holds an attribute table or names"):
        compare(output)


def test_a_layers_description_and_its_fields_aliases_survive_a_rerun(detect, tmp_path):
    detect(output := tmp_path / "cars.gpkg", 50)
    edit(output, "UPDATE gpkg_contents SET description = 'Tuesday' WHERE table_name = 'cars'")
    columns = "table_name, column_name, name, title, description, mime_type, constraint_name"
    edit(output, f"CREATE TABLE gpkg_data_columns ({columns})")
    edit(output, "INSERT INTO gpkg_data_columns VALUES ('cars', 'colour', 'Farbe', NULL, NULL, NULL, NULL)")
    detect(output)
    with tables.open_tables(output) as stored:
        notes = stored.notes("cars")
    assert (notes.table, [row[:2] for row in notes.fields]) == ([("cars", "Tuesday")], [("colour", "Farbe")])


def test_two_layers_of_cars_never_share_their_scanned_ground(detect, tmp_path):
    detect(f"{tmp_path / 'a.gpkg'}|layername=north", 50)
    with refused_at_once("'north_scanned' in .* goes with 'north'"):
        detect(f"{tmp_path / 'a.gpkg'}|layername=north_cars")


@pytest.mark.parametrize("name", ["change.qml", "change.tif.ovr"])
def test_a_file_beside_the_map_that_is_opened_during_the_work_loses_no_result(
    compare, open_files, tmp_path, name
):
    compare(output := tmp_path / "change.tif", "truth.tif")
    (tmp_path / name).touch()
    before = output.read_bytes()
    with during_the_work(lambda: open_files.add(tmp_path / name)):
        result = compare(output)
    assert (result["output"], output.read_bytes()) == (str(tmp_path / "change-2.tif"), before)


def test_a_target_that_becomes_a_folder_loses_no_result(compare, tmp_path):
    with during_the_work((tmp_path / "change.tif").mkdir):
        assert compare(tmp_path / "change.tif")["output"] == str(tmp_path / "change-2.tif")


def test_a_file_opened_during_the_work_stays_and_the_result_goes_beside_it(
    compare, open_files, tmp_path, caplog
):
    compare(output := tmp_path / "change.tif", "truth.tif")
    before = output.read_bytes()
    with during_the_work(lambda: open_files.add(output)):
        result = compare(output)
    assert (result["output"], output.read_bytes()) == (str(tmp_path / "change-2.tif"), before)
    assert (pixels(result["output"]) == 3).any()
    assert (tmp_path / "change-2.qml").exists()
    assert f"The result is in {result['output']}" in caplog.text


def test_a_locked_geopackage_is_refused_first_or_passed_by_later(detect, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "LOCK_WAIT_S", 0.1)
    first = detect(output := tmp_path / "cars.gpkg", 50)
    with closing(sqlite3.connect(output, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with refused_at_once("is in use"):
            detect(output)
        other.execute("ROLLBACK")
        with during_the_work(lambda: other.execute("BEGIN IMMEDIATE")):
            second = detect(output)
    assert second["output"] == str(tmp_path / "cars-2.gpkg")
    assert [len(features(run["output"])) for run in (first, second)] == [first["cars"], second["cars"]]


def test_an_edit_saved_during_the_work_is_kept_and_so_is_the_result(detect, tmp_path, caplog):
    detect(output := tmp_path / "cars.gpkg")
    with during_the_work(lambda: edit(output, "UPDATE cars SET colour = 'pink'")):
        result = detect(output)
    assert set(features(output).fields["colour"]) == {"pink"}
    assert len(features(tmp_path / "cars-2.gpkg")) == result["cars"]
    assert "was edited during the run" in caplog.text


def test_a_damaged_geopackage_is_named_and_left(detect, tmp_path):
    detect(whole := tmp_path / "whole.gpkg")
    (output := tmp_path / "cars.gpkg").write_bytes(content := whole.read_bytes()[:20_000])
    with refused_at_once("cars.gpkg is damaged"):
        detect(output)
    assert output.read_bytes() == content
