import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from qgis import core
from qgis.core import Qgis, QgsProcessingException, QgsProcessingFeedback, QgsRasterLayer, QgsVectorLayer

TEMPORARY = "TEMPORARY_OUTPUT"


def layer(path):
    return QgsVectorLayer(str(path))


def workers():
    """The process ids of this QGIS's engine workers."""
    listing = subprocess.run(
        ["pgrep", "-P", str(os.getpid()), "-f", "peas_qgis.worker"],
        capture_output=True,
        text=True,
        check=False,
    )
    return [int(pid) for pid in listing.stdout.split()]


def when_under_way(action):
    """Feedback that does something to the job once it has started."""
    feedback, done = QgsProcessingFeedback(), []
    feedback.progressChanged.connect(lambda _: done or done.append(action(feedback)))
    return feedback


def test_the_plugin_lists_its_tools_without_loading_the_engines_dependencies(qgis):
    names = {algorithm.name() for algorithm in qgis.processingRegistry().providerById("peas").algorithms()}
    assert {"setup", "lidarlabels", "trainlandcover", "detectcars", "City survey"} < names
    assert len(names) == 23
    assert not {"torch", "rasterio", "laspy", "numba", "cv2"} & set(sys.modules)


def test_dialogs_show_at_most_six_inputs_and_help_on_each(qgis):
    for algorithm in qgis.processingRegistry().providerById("peas").algorithms():
        inputs = [p for p in algorithm.parameterDefinitions() if not p.isDestination()]
        assert sum(not p.flags() & Qgis.ProcessingParameterFlag.Advanced for p in inputs) <= 6, (
            algorithm.name()
        )
        assert algorithm.shortHelpString()
        assert all(p.help() for p in inputs), algorithm.name()


def test_before_set_up_every_tool_says_how_to_start_it(run, town, monkeypatch):
    monkeypatch.delenv("PEAS_PYTHON")
    with pytest.raises(QgsProcessingException, match="Plugins > PEAS > Set up"):
        run("detectcars", IMAGERY=town / "imagery.tif", OUTPUT=TEMPORARY)


def test_results_load_styled_and_named_with_progress_and_the_device_in_the_log(run, town, project):
    feedback, progress = QgsProcessingFeedback(), []
    feedback.progressChanged.connect(progress.append)
    run("lidarlabels", load=True, POINTS_FOLDER=town / "survey", RULES=1, OUTPUT=TEMPORARY)
    result = run(
        "detectcars", feedback, load=True, IMAGERY=town / "imagery.tif", TILE_SIZE=256, OUTPUT=TEMPORARY
    )
    (labels,), (cars,) = project.mapLayersByName("Labels"), project.mapLayersByName("Cars")
    assert [(entry.label, entry.color.alpha()) for entry in labels.renderer().classes()] == [
        ("other", 0),
        ("tree", 255),
        ("building", 255),
    ]
    assert (cars.renderer().classAttribute(), cars.featureCount()) == ("colour", result["CARS"])
    assert "Device: " in feedback.textLog()
    assert progress == sorted(progress)
    assert len(progress) > 10


def test_a_point_cloud_layer_is_read_without_indexing_it(run, town, tmp_path):
    cloud = min((town / "survey").iterdir())
    before = sorted(os.listdir(cloud.parent))
    options = core.QgsPointCloudLayer.LayerOptions()
    options.skipIndexGeneration = True
    for value in (cloud, core.QgsPointCloudLayer(str(cloud), "cloud", "pdal", options)):
        assert run("lidarstatistics", POINTS=value, OUTPUT=TEMPORARY)["POINTS"] > 80_000
    assert sorted(os.listdir(cloud.parent)) == before


def test_the_engines_errors_reach_the_dialog_in_its_terms_and_leave_no_output(run, town, tmp_path):
    with pytest.raises(QgsProcessingException, match="gone.laz does not exist"):
        run("lidarlabels", POINTS=tmp_path / "gone.laz", OUTPUT=tmp_path / "a.tif")
    with pytest.raises(QgsProcessingException, match="has 4 bands") as caught:
        run("detectcars", IMAGERY=town / "imagery.tif", BANDS="7,8,9", OUTPUT=tmp_path / "a.gpkg")
    assert str(caught.value).startswith("'Bands' is")
    assert os.listdir(tmp_path) == []


def test_rows_of_a_batch_share_a_worker_and_count_each_car_once(run, town):
    counts, used = [], set()
    for west, east in [(0, 70), (70, 130), (130, 200), (0, 200)]:
        extent = f"{500_000 + west},{500_000 + east},4999800,5000000 [EPSG:32631]"
        counts.append(
            run("detectcars", IMAGERY=town / "imagery.tif", EXTENT=extent, OUTPUT=TEMPORARY)["CARS"]
        )
        used |= set(workers())
    assert (sum(counts[:3]), len(used)) == (counts[3], 1)


def test_selections_filters_unsaved_edits_and_memory_layers_are_honoured(run, town, project):
    cars = run("detectcars", IMAGERY=town / "imagery.tif", OUTPUT=TEMPORARY)
    edited, zones = layer(cars["OUTPUT"]), layer(town / "districts.geojson")
    project.addMapLayers([edited, zones])
    edited.startEditing()
    edited.deleteFeatures([1, 2, 3])

    def summary(given):
        return list(
            layer(run("summarisezones", ZONES=given, CARS=edited, OUTPUT=TEMPORARY)["OUTPUT"]).getFeatures()
        )

    rows = summary(zones.materialize(core.QgsFeatureRequest()))
    assert (sum(row["cars"] for row in rows), {row["scanned_pct"] for row in rows}) == (
        cars["CARS"] - 3,
        {100},
    )
    zones.selectByExpression("name = 'District 2'")
    assert [row["name"] for row in summary(core.QgsProcessingFeatureSourceDefinition(zones.id(), True))] == [
        "District 2"
    ]
    zones.setSubsetString("name = 'District 3'")
    assert [row["name"] for row in summary(zones)] == ["District 3"]
    edited.rollBack()


def test_curved_and_3d_zones(run, town):
    zones = QgsVectorLayer("CurvePolygonZ?crs=EPSG:32631", "zones", "memory")
    circle = core.QgsFeature()
    circle.setGeometry(
        core.QgsGeometry.fromWkt(
            "CurvePolygonZ(CircularStringZ(500050 4999900 1, 500150 4999900 1, 500050 4999900 1))"
        )
    )
    zones.dataProvider().addFeature(circle)
    (row,) = layer(
        run("summarisezones", ZONES=zones, MAP=town / "truth.tif", OUTPUT=TEMPORARY)["OUTPUT"]
    ).getFeatures()
    assert row["other_m2"] + row["tree_m2"] + row["building_m2"] == pytest.approx(7854, rel=0.002)


def test_a_crs_set_on_a_layer_is_honoured(run, town):
    imagery = QgsRasterLayer(str(town / "imagery.tif"))
    imagery.setCrs(core.QgsCoordinateReferenceSystem("EPSG:32632"))
    assert (
        layer(run("detectcars", IMAGERY=imagery, OUTPUT=TEMPORARY)["OUTPUT"]).crs().authid() == "EPSG:32632"
    )


def test_an_output_in_an_open_geopackage_keeps_its_layers_and_their_edits(run, town, tmp_path, project):
    core.QgsVectorFileWriter.writeAsVectorFormatV3(
        layer(town / "districts.geojson"),
        str(tmp_path / "city.gpkg"),
        project.transformContext(),
        core.QgsVectorFileWriter.SaveVectorOptions(),
    )
    wards = layer(tmp_path / "city.gpkg")
    wards.startEditing()
    wards.deleteFeature(1)
    wards.commitChanges(False)
    wards.deleteFeature(2)
    result = run("detectcars", load=True, IMAGERY=town / "imagery.tif", OUTPUT=tmp_path / "city.gpkg")
    assert wards.commitChanges()
    assert layer(f"{tmp_path / 'city.gpkg'}|layername=city").featureCount() == 2
    assert [loaded.featureCount() for loaded in project.mapLayers().values()] == [result["CARS"]]


def test_cancel_kills_the_worker_and_leaves_nothing(run, town, tmp_path):
    stopped = []
    feedback = when_under_way(lambda f: (stopped.extend(workers()), f.cancel()))
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run(
            "trainlandcover",
            feedback,
            IMAGERY=town / "imagery.tif",
            LABELS=town / "truth.tif",
            OUTPUT=tmp_path / "m.peas",
        )
    assert not set(stopped) & set(workers())
    run("assessmap", MAP=town / "truth.tif", REFERENCE=town / "truth.tif")
    assert os.listdir(tmp_path) == []


def test_a_killed_worker_gives_a_clear_error_and_the_next_run_works(run, town):
    feedback = when_under_way(lambda _: [os.kill(pid, signal.SIGKILL) for pid in workers()])
    with pytest.raises(QgsProcessingException, match="stopped unexpectedly"):
        run("lidarlabels", feedback, POINTS_FOLDER=town / "survey", OUTPUT=TEMPORARY)
    assert run("lidarlabels", POINTS_FOLDER=town / "survey", OUTPUT=TEMPORARY)["TREE_M2"] > 1000


def test_the_other_tools_run_and_their_layers_open_styled(run, town):
    heights = run("lidarlabels", POINTS_FOLDER=town / "survey", OUTPUT=TEMPORARY, HEIGHT=TEMPORARY)["HEIGHT"]
    labels = run("heightlabels", HEIGHT=heights, IMAGERY=town / "imagery.tif", OUTPUT=TEMPORARY)["OUTPUT"]
    assessed = run("assessmap", MAP=labels, REFERENCE=town / "truth.tif", SAMPLE=TEMPORARY, REPORT=TEMPORARY)
    sample = layer(assessed["SAMPLE"])
    assert assessed["MIOU"] > 0.8
    form = sample.editorWidgetSetup(sample.fields().indexOf("class"))
    assert form.config()["map"][1] == {"tree": "tree"}
    named = run("subtypecars", IMAGERY=town / "imagery.tif", CARS=town / "cars.geojson", OUTPUT=TEMPORARY)[
        "OUTPUT"
    ]
    detector = run("traindetector", IMAGERY=town / "imagery.tif", STEPS=20, OUTPUT=TEMPORARY)["OUTPUT"]
    found = run("detectcars", IMAGERY=town / "imagery.tif", MODEL=detector, OUTPUT=TEMPORARY)["OUTPUT"]
    scores = run("assessdetections", DETECTIONS=found, REFERENCE=named, ERRORS=TEMPORARY)
    errors = layer(scores["ERRORS"])
    assert (scores["F1"] > 0.85, errors.renderer().classAttribute()) == (True, "error")


def test_the_shipped_chains(run, town, project):
    training = {
        "POINTS_FOLDER": town / "survey",
        "ENCODER": "none",
        "STEPS": 2,
        "land_cover_model": TEMPORARY,
        "land_cover": TEMPORARY,
    }
    zones, early, late = town / "districts.geojson", town / "imagery.tif", town / "imagery_later.tif"
    first = run("LiDAR to land cover", IMAGERY=early, labels=TEMPORARY, **training)
    assert run("assessmap", MAP=first["land_cover"], REFERENCE=town / "truth.tif")["MIOU"] > 0.7
    change = run(
        "Canopy change by zone",
        EARLIER=early,
        LATER=late,
        MODEL=first["land_cover_model"],
        LABELS=first["labels"],
        ZONES=zones,
        change=TEMPORARY,
        change_by_zone=TEMPORARY,
    )
    assert {"before_tree_pct", "after_tree_pct", "tree_to_other_m2"} < set(
        layer(change["change_by_zone"]).fields().names()
    )
    census = run(
        "Car census by zone",
        IMAGERY=late,
        ZONES=zones,
        CAPACITY_FIELD="spaces",
        cars=TEMPORARY,
        cars_by_zone=TEMPORARY,
    )
    assert all(30 < row["occupancy_pct"] < 80 for row in layer(census["cars_by_zone"]).getFeatures())
    city = run(
        "City survey",
        load=True,
        LIDAR_YEAR_IMAGERY=early,
        IMAGERY=late,
        ZONES=zones,
        cars=TEMPORARY,
        survey_by_zone=TEMPORARY,
        **training | {"STEPS": 1},
    )
    styles = {loaded.name(): loaded.renderer().type() for loaded in project.mapLayers().values()}
    assert styles == {
        "Land cover": "paletted",
        "Cars": "categorizedSymbol",
        "Survey by zone": "graduatedSymbol",
    }
    assert "Survey. " in re.sub("</?b>", "", Path(city["report"]).read_text())
    from_labels = run("summarisezones", ZONES=zones, MAP=first["labels"], OUTPUT=TEMPORARY)["OUTPUT"]
    (survey,) = project.mapLayersByName("Survey by zone")
    assert [row["survey_tree_m2"] for row in survey.getFeatures()] == [
        row["tree_m2"] for row in layer(from_labels).getFeatures()
    ]
    assert {"tree_m2", "survey_trees", "cars"} < set(survey.fields().names())


def test_an_orthophoto_alone_leads_to_a_report(run, town, project):
    outputs = dict.fromkeys(
        ["cars", "land_cover", "buildings", "planting_space", "survey_by_zone"], TEMPORARY
    )
    given = {"IMAGERY": town / "imagery.tif", "ZONES": town / "districts.geojson"}
    result = run("Orthophoto survey", load=True, **given, **outputs)
    assert all(loaded.isValid() for loaded in project.mapLayers().values())
    assert 15 < layer(result["buildings"]).featureCount() < 30
    page = Path(result["report"]).read_text()
    assert all(
        words in page for words in ("paving seal", "Plantable ground is", "cars were counted", "District 4")
    )


def test_qgis_process_runs_a_tool_and_leaves_no_worker_behind(profile, town, tmp_path):
    environment = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(profile.parents[1])}
    subprocess.run(["qgis_process", "plugins", "enable", "peas"], env=environment, check=True)
    command = [
        "qgis_process",
        "--json",
        "run",
        "peas:detectcars",
        "--",
        f"IMAGERY={town / 'imagery.tif'}",
        f"OUTPUT={tmp_path / 'a.gpkg'}",
    ]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        assert json.loads(process.communicate()[0])["results"]["CARS"] > 50
    time.sleep(1)
    assert not subprocess.run(
        ["pgrep", "-s", str(process.pid), "-r", "R,S"], capture_output=True, check=False
    ).stdout
