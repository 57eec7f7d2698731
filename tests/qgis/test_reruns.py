"""Running a tool again onto layers that are in the project, and edited there."""

import json
import socket

import pytest
from qgis import core
from qgis.core import QgsProcessingException, QgsVectorLayer
from qgis.PyQt.QtCore import QMetaType

WEST_HALF, WHOLE = (f"500000,{east},4999800,5000000 [EPSG:32631]" for east in (500_100, 500_200))


@pytest.fixture
def detect(run, town):
    def detect_cars(output, extent=WHOLE):
        return run("detectcars", load=True, IMAGERY=town / "imagery.tif", EXTENT=extent, OUTPUT=output)

    return detect_cars


def only_layer(project):
    (layer,) = project.mapLayers().values()
    return layer


def test_a_rerun_refreshes_the_loaded_cars_and_keeps_the_users_name_and_style(detect, project, tmp_path):
    first = detect(tmp_path / "cars.gpkg", WEST_HALF)
    cars = only_layer(project)
    assert (cars.featureCount(), cars.extent().width() < 110) == (first["CARS"], True)
    cars.setName("Mine")
    cars.setRenderer(core.QgsSingleSymbolRenderer(core.QgsFillSymbol()))
    second = detect(tmp_path / "cars.gpkg")
    assert only_layer(project) is cars
    assert cars.featureCount() == len(list(cars.getFeatures())) == second["CARS"] > first["CARS"]
    assert (cars.extent().width() > 150, cars.name(), cars.renderer().type()) == (
        True,
        "Mine",
        "singleSymbol",
    )


def test_a_rerun_refreshes_a_raster_that_the_user_added(run, town, project, tmp_path):
    def compare(later, extent):
        values = {"BEFORE": town / "truth.tif", "AFTER": town / later, "EXTENT": extent}
        return run("mapchange", OUTPUT=tmp_path / "change.tif", **values)["OUTPUT"]

    project.addMapLayer(change := core.QgsRasterLayer(compare("truth.tif", WEST_HALF), "change"))

    def codes():
        block = change.dataProvider().block(1, change.extent(), change.width(), 400)
        return set(bytes(block.data()))

    assert (change.width(), codes()) == (200, {0, 4, 8})
    compare("truth_later.tif", WHOLE)
    assert (change.width(), 3 in codes(), change.renderer().type()) == (400, True, "paletted")


def test_a_rerun_of_a_chain_gives_an_untouched_layer_its_new_fields_and_style(run, town, project, tmp_path):
    values = {"IMAGERY": town / "imagery.tif", "ZONES": town / "districts.geojson"}
    values |= {"cars": tmp_path / "cars.gpkg", "cars_by_zone": tmp_path / "zones.gpkg"}
    run("Car census by zone", load=True, **values)
    before = set(project.mapLayers())
    run("Car census by zone", load=True, CAPACITY_FIELD="spaces", **values)
    (zones,) = (layer for layer in project.mapLayers().values() if "zones.gpkg" in layer.source())
    assert set(project.mapLayers()) == before
    assert all(row["occupancy_pct"] > 0 for row in zones.getFeatures())
    assert zones.renderer().classAttribute().strip('"') == "occupancy_pct"


def test_edits_are_safe_from_a_rerun_before_and_after_they_are_saved(detect, project, tmp_path):
    count = detect(tmp_path / "cars.gpkg")["CARS"]
    cars = only_layer(project)
    cars.startEditing()
    cars.deleteFeature(1)
    with pytest.raises(QgsProcessingException, match="has unsaved edits.*Give 'Cars' another path"):
        detect(tmp_path / "cars.gpkg")
    assert cars.commitChanges()
    with pytest.raises(QgsProcessingException, match="has been edited.* give 'Cars' another path"):
        detect(tmp_path / "cars.gpkg")
    assert only_layer(project).featureCount() == count - 1


def test_a_style_saved_by_qgis_survives(detect, run, town, project, tmp_path):
    detect(tmp_path / "cars.gpkg")
    cars = only_layer(project)
    cars.setRenderer(core.QgsSingleSymbolRenderer(core.QgsFillSymbol()))
    cars.saveStyleToDatabase("Ours", "", True, "")
    again = detect(tmp_path / "cars.gpkg")["OUTPUT"]
    assert QgsVectorLayer(again).renderer().type() == "singleSymbol"

    values = {"BEFORE": town / "truth.tif", "AFTER": town / "truth.tif", "OUTPUT": tmp_path / "change.tif"}
    change = core.QgsRasterLayer(run("mapchange", **values)["OUTPUT"])
    change.renderer().setOpacity(0.3)
    change.saveDefaultStyle()
    with pytest.raises(QgsProcessingException, match="change.qml holds a style"):
        run("mapchange", **values)


@pytest.mark.parametrize(
    "form", ["{}|layername=cars of 2026", "ogr:dbname='{}' table=\"cars of 2026\" (geom)"]
)
def test_a_table_name_in_an_output_is_honoured(detect, run, town, project, tmp_path, form):
    destination, city = form.format(tmp_path / "city.gpkg"), tmp_path / "city.gpkg"
    definition = core.QgsApplication.processingRegistry().algorithmById("peas:detectcars")
    assert definition.parameterDefinition("OUTPUT").isSupportedOutputValue(
        destination, core.QgsProcessingContext()
    )[0]
    result = detect(destination, WEST_HALF)
    cars = only_layer(project)
    assert (cars.source(), cars.renderer().type()) == (f"{city}|layername=cars of 2026", "categorizedSymbol")
    cars.selectByIds([1, 2, 3])
    selected = core.QgsProcessingFeatureSourceDefinition(cars.id(), True)
    summary = run("summarisezones", ZONES=town / "districts.geojson", CARS=selected, OUTPUT=city)["OUTPUT"]
    rows = list(QgsVectorLayer(summary).getFeatures())
    assert (sum(row["cars"] or 0 for row in rows), {row["scanned_pct"] for row in rows}) == (3, {0, 100})
    assert QgsVectorLayer(result["OUTPUT"]).featureCount() == result["CARS"]


def test_selected_zones_keep_their_key(run, town, project, tmp_path):
    options = core.QgsVectorFileWriter.SaveVectorOptions()
    options.layerOptions = ["FID=ward_id"]
    path = str(tmp_path / "wards.gpkg")
    districts = QgsVectorLayer(str(town / "districts.geojson"))
    core.QgsVectorFileWriter.writeAsVectorFormatV3(districts, path, project.transformContext(), options)
    project.addMapLayer(wards := QgsVectorLayer(path))
    wards.selectByIds([2, 4])
    selected = core.QgsProcessingFeatureSourceDefinition(wards.id(), True)
    summary = QgsVectorLayer(
        run("summarisezones", ZONES=selected, MAP=town / "truth.tif", OUTPUT=path)["OUTPUT"]
    )
    assert [(row.id(), row["ward_id"]) for row in summary.getFeatures()] == [(2, 2), (4, 4)]
    assert summary.fields().names()[:3] == wards.fields().names()


def test_text_is_read_in_the_encoding_that_the_user_chose_for_the_layer(run, town, project, tmp_path):
    districts = QgsVectorLayer(str(town / "districts.geojson")).materialize(core.QgsFeatureRequest())
    districts.dataProvider().changeAttributeValues({1: {0: "Łódź"}})
    options = core.QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.fileEncoding = "ESRI Shapefile", "windows-1250"
    path = tmp_path / "wards.shp"
    core.QgsVectorFileWriter.writeAsVectorFormatV3(districts, str(path), project.transformContext(), options)
    path.with_suffix(".cpg").unlink()
    wards = QgsVectorLayer(str(path))
    wards.setProviderEncoding("windows-1250")
    summary = run("summarisezones", ZONES=wards, MAP=town / "truth.tif", OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"]
    assert next(QgsVectorLayer(summary).getFeatures())["name"] == "Łódź"


def test_a_sample_with_unsaved_answers_still_knows_the_map_that_it_was_drawn_on(run, town, project):
    run("assessmap", load=True, MAP=town / "truth.tif", SAMPLE="TEMPORARY_OUTPUT")
    sample = only_layer(project)
    sample.startEditing()
    for point in sample.getFeatures():
        sample.changeAttributeValue(point.id(), sample.fields().indexOf("class"), "other")
    result = run("assessmap", MAP=town / "truth.tif", REFERENCE=sample, CLASS_FIELD="class")
    assert (result["AREA_M2"]["other"][0], "SAMPLE" in result) == (40_000, False)
    with pytest.raises(QgsProcessingException, match="^Sample was drawn on the map truth.tif.*'Map that the"):
        run("assessmap", MAP=town / "truth_later.tif", REFERENCE=sample)
    sample.rollBack()


def test_a_rerun_keeps_all_else_that_the_user_set_on_a_layer(detect, run, town, project, tmp_path):
    detect(tmp_path / "cars.gpkg", WEST_HALF)
    cars = only_layer(project)
    cars.setLabeling(core.QgsVectorLayerSimpleLabeling(core.QgsPalLayerSettings()))
    cars.setLabelsEnabled(True)
    cars.addExpressionField("1", core.QgsField("mine", QMetaType.Type.Int))
    cars.setEditorWidgetSetup(1, core.QgsEditorWidgetSetup("UniqueValues", {}))
    cars.setMapTipTemplate("tip")
    detect(tmp_path / "cars.gpkg")
    assert (cars.labelsEnabled(), cars.fields().names()[-1]) == (True, "mine")
    assert (cars.editorWidgetSetup(1).type(), cars.mapTipTemplate()) == ("UniqueValues", "tip")

    values = {"BEFORE": town / "truth.tif", "AFTER": town / "truth.tif", "OUTPUT": tmp_path / "change.tif"}
    project.addMapLayer(change := core.QgsRasterLayer(run("mapchange", **values)["OUTPUT"]))
    change.dataProvider().setUserNoDataValue(1, [core.QgsRasterRange(0, 0)])
    run("mapchange", **values)
    assert [hidden.min() for hidden in change.dataProvider().userNoDataValues(1)] == [0]


def test_an_answer_that_is_typed_during_a_rerun_stays_on_its_point(run, town, project, tmp_path):
    import processing

    values = {"MAP": str(town / "truth.tif"), "SAMPLE": str(tmp_path / "sample.gpkg")}
    run("assessmap", load=True, **values)
    sample = only_layer(project)
    place = sample.getFeature(1).geometry().asWkt()
    sample.startEditing()
    feedback = core.QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda _: sample.changeAttributeValue(1, 1, "tree"))
    result = processing.run("peas:assessmap", values | {"SEED": 1}, feedback=feedback)
    assert sample.commitChanges()
    assert (sample.getFeature(1).geometry().asWkt(), sample.getFeature(1)["class"]) == (place, "tree")
    assert result["SAMPLE"] == str(tmp_path / "sample-2.gpkg")


def test_an_edit_that_is_discarded_after_a_rerun_does_not_stop_the_next(detect, project, tmp_path):
    for _ in range(3):
        detect(tmp_path / "cars.gpkg", WEST_HALF)
        cars = only_layer(project)
        cars.startEditing()
        cars.deleteFeature(1)
        assert cars.rollBack()


def test_a_selection_of_the_output_is_an_input_too(run, town, project, tmp_path):
    values = {"MAP": town / "truth.tif", "OUTPUT": tmp_path / "zones.gpkg"}
    run("summarisezones", load=True, ZONES=town / "districts.geojson", **values)
    zones = only_layer(project)
    zones.selectByIds([1])
    with pytest.raises(QgsProcessingException, match="is an input. Give 'Zone summary' another path"):
        run("summarisezones", ZONES=core.QgsProcessingFeatureSourceDefinition(zones.id(), True), **values)


@pytest.mark.parametrize("field", ["code", "fid"])
def test_selected_features_that_have_no_key_keep_their_ids(run, town, project, tmp_path, field):
    districts = json.loads((town / "districts.geojson").read_text())
    for number, feature in enumerate(districts["features"]):
        feature["id"] = 100 + number
        feature["properties"][field] = "same"
    (tmp_path / "wards.geojson").write_text(json.dumps(districts))
    project.addMapLayer(wards := QgsVectorLayer(str(tmp_path / "wards.geojson")))
    wards.selectByIds([101, 103])
    selected = core.QgsProcessingFeatureSourceDefinition(wards.id(), True)
    summary = run("summarisezones", ZONES=selected, MAP=town / "truth.tif", OUTPUT="TEMPORARY_OUTPUT")
    rows = [(row.id(), row["name"], row[field]) for row in QgsVectorLayer(summary["OUTPUT"]).getFeatures()]
    assert rows == [(101, "District 2", "same"), (103, "District 4", "same")]


def test_a_chain_may_share_a_file_and_is_refused_before_its_first_step(run, town, project, tmp_path):
    city = tmp_path / "city.gpkg"
    values = {"ZONES": town / "districts.geojson", "cars": city, "cars_by_zone": city}
    run("Car census by zone", load=True, IMAGERY=town / "imagery.tif", **values)
    (zones,) = (layer for layer in project.mapLayers().values() if layer.source().endswith("=zones"))
    zones.dataProvider().deleteFeatures([1])
    with pytest.raises(QgsProcessingException, match="has been edited.* give 'Cars by zone' another path"):
        run("Car census by zone", IMAGERY=town / "imagery_later.tif", **values)
    assert not any(b"imagery_later" in file.read_bytes() for file in tmp_path.glob("city.gpkg*"))


@pytest.mark.parametrize("tool", ["detectcars", "Car census by zone"])
def test_an_address_that_cannot_be_opened_is_quoted_without_its_key(run, town, tool):
    values = dict.fromkeys(["cars", "cars_by_zone", "OUTPUT"], "TEMPORARY_OUTPUT")
    with socket.create_server(("127.0.0.1", 0)) as closed:
        address = f"/vsicurl/http://127.0.0.1:{closed.getsockname()[1]}/gone.tif?sig=SECRET"
    with pytest.raises(QgsProcessingException, match="gone.tif") as caught:
        run(tool, IMAGERY=address, ZONES=town / "districts.geojson", **values)
    assert "SECRET" not in str(caught.value)
