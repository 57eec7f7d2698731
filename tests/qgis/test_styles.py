"""What the stored styles really draw."""

import json

import pytest
from qgis import core
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor

TEMPORARY = "TEMPORARY_OUTPUT"
WHITE = QColor("white")


def colours_drawn(layer, box, side_px=60):
    settings = core.QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setOutputSize(QSize(side_px, side_px))
    settings.setExtent(box)
    settings.setExpressionContext(
        core.QgsExpressionContext([core.QgsExpressionContextUtils.mapSettingsScope(settings)])
    )
    job = core.QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    image = job.renderedImage()
    return [image.pixelColor(x, y) for x in range(side_px) for y in range(side_px)]


def inside(feature, share=0.3):
    box = feature.geometry().boundingBox()
    box.scale(share)
    return box


def zones_file(path, kind, shapes):
    crs = {"type": "name", "properties": {"name": "EPSG:32631"}}
    items = [
        {"type": "Feature", "geometry": {"type": kind, "coordinates": shape}, "properties": {}}
        for shape in shapes
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": items}))
    return path


def square(east):
    return [
        [(500_000 + east + x, 5_000_000 - y) for x, y in [(0, 0), (200, 0), (200, 200), (0, 200), (0, 0)]]
    ]


@pytest.fixture
def change(run, town):
    return run("mapchange", BEFORE=town / "truth.tif", AFTER=town / "truth_later.tif", OUTPUT=TEMPORARY)[
        "OUTPUT"
    ]


def test_a_loss_is_brown_a_zone_with_no_figure_is_hatched_and_fields_are_readable(run, change, tmp_path):
    zones = zones_file(tmp_path / "zones.geojson", "Polygon", [square(0), square(300)])
    summary = core.QgsVectorLayer(run("summarisezones", ZONES=zones, MAP=change, OUTPUT=TEMPORARY)["OUTPUT"])
    felled, unmapped = summary.getFeatures()
    brown = colours_drawn(summary, inside(felled))[0]
    assert brown.red() > brown.green() > brown.blue()
    assert 0.3 < colours_drawn(summary, inside(unmapped)).count(WHITE) / 60**2 < 0.95

    index = summary.fields().indexOf("tree_net_pct")
    widget = summary.editorWidgetSetup(index)
    formatter = core.QgsApplication.fieldFormatterRegistry().fieldFormatter(widget.type())
    assert summary.attributeDisplayName(index) == "Net change in tree cover (points)"
    assert (
        formatter.representValue(summary, index, widget.config(), None, felled[index])
        == f"{felled[index]:.1f}"
    )


def test_a_car_shows_through_its_outline_and_is_still_seen_at_city_scale(run, town, tmp_path):
    output = run("detectcars", IMAGERY=town / "imagery.tif", OUTPUT=TEMPORARY)["OUTPUT"]
    cars = core.QgsVectorLayer(f"{output}|layername=cars")
    red = next(car for car in cars.getFeatures() if car["colour"] == "red")
    cars.setSubsetString(f"fid = {red.id()}")

    def reds(share):
        return sum(colour.red() > colour.green() + 100 for colour in colours_drawn(cars, inside(red, share)))

    assert colours_drawn(cars, inside(red, 0.15)).count(WHITE) == 60**2
    assert reds(1.5) > 50
    assert reds(400) > 8

    lines = [[(500_000, 4_999_995), (500_200, 4_999_995)]]
    streets = zones_file(tmp_path / "streets.geojson", "LineString", lines)
    summary = core.QgsVectorLayer(
        run("summarisezones", ZONES=streets, CARS=output, OUTPUT=TEMPORARY)["OUTPUT"]
    )
    assert any(
        colour.blue() > colour.green() + 30 for colour in colours_drawn(summary, summary.extent().buffered(9))
    )
