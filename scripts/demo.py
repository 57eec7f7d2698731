"""`make demo`: the city survey chain on the generated town, as a QGIS project, a picture and a report."""

import os
import shutil
import tempfile
from pathlib import Path

from headless import ROOT, start_qgis
from qgis import core
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QImage, QPainter

FOLDER = ROOT / "demo"
TOWN = FOLDER / "town"
PANEL_PX = 700


class Console(core.QgsProcessingFeedback):
    def setProgressText(self, text: str) -> None:
        print(text, flush=True)


def survey() -> dict[str, str]:
    import processing

    inputs = {
        "POINTS_FOLDER": TOWN / "survey",
        "LIDAR_YEAR_IMAGERY": TOWN / "imagery.tif",
        "IMAGERY": TOWN / "imagery_later.tif",
        "ZONES": TOWN / "districts.geojson",
        "land_cover_model": FOLDER / "model.peas",
        "training_report": FOLDER / "training.html",
        "land_cover": FOLDER / "land_cover.tif",
        "trees": FOLDER / "trees.gpkg",
        "report": FOLDER / "report.html",
        "cars": FOLDER / "cars.gpkg",
        "survey_by_zone": FOLDER / "districts.gpkg",
    }
    # The town is far easier than a real one: short epochs are enough for it.
    settings = {"CAPACITY_FIELD": "spaces", "STEPS": 8}
    results = processing.run(
        "peas:City survey", {**{k: str(v) for k, v in inputs.items()}, **settings}, feedback=Console()
    )
    mapped = processing.run(
        "peas:assessmap", {"MAP": results["land_cover"], "REFERENCE": str(TOWN / "truth_later.tif")}
    )
    found = processing.run(
        "peas:assessdetections",
        {"DETECTIONS": results["cars"], "REFERENCE": str(TOWN / "cars_later.geojson")},
    )
    print(f"Against the town's truth: land cover mIoU {mapped['MIOU']:.3f}, cars F1 {found['F1']:.3f}")
    return results


def render(layers: list[core.QgsMapLayer], extent: core.QgsRectangle) -> QImage:
    settings = core.QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[-1].crs())
    settings.setOutputSize(QSize(PANEL_PX, PANEL_PX))
    settings.setExtent(extent)
    job = core.QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return job.renderedImage()


def present(results: dict[str, str]) -> None:
    imagery = core.QgsRasterLayer(str(TOWN / "imagery_later.tif"), "Imagery")
    cover = core.QgsRasterLayer(results["land_cover"], "Land cover")
    zones = core.QgsVectorLayer(results["survey_by_zone"], "Survey by district")
    cars = core.QgsVectorLayer(f"{results['cars']}|layername=cars", "Cars")
    trees = core.QgsVectorLayer(f"{results['trees']}|layername=trees", "Trees in the survey's year")
    project = core.QgsProject.instance()
    project.setCrs(imagery.crs())
    for layer in (imagery, zones, cover, trees, cars):
        project.addMapLayer(layer)
    for layer in (zones, trees):
        project.layerTreeRoot().findLayer(layer).setItemVisibilityChecked(False)
    project.viewSettings().setDefaultViewExtent(
        core.QgsReferencedRectangle(whole := imagery.extent(), imagery.crs())
    )
    project.write(str(FOLDER / "demo.qgz"))

    close = core.QgsRectangle(
        whole.xMinimum() + 60, whole.yMaximum() - 120, whole.xMinimum() + 180, whole.yMaximum()
    )
    panels = [
        render([cars, cover, imagery], whole),
        render([cars, cover, imagery], close),
        render([zones, imagery], whole),
    ]
    picture = QImage(len(panels) * (PANEL_PX + 10) - 10, PANEL_PX, QImage.Format.Format_RGB32)
    picture.fill(0xFFFFFF)
    with QPainter(picture) as painter:
        for place, panel in enumerate(panels):
            painter.drawImage(place * (PANEL_PX + 10), 0, panel)
    picture.save(str(FOLDER / "demo.png"))
    project.clear()


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    with tempfile.TemporaryDirectory() as profile:
        qgis = start_qgis(Path(profile))
        from peas.processing_algorithms.interpreter import engine_command, start

        print("Generating the town", flush=True)
        start([*engine_command(os.environ["PEAS_PYTHON"], "sample.town"), str(TOWN)]).wait()
        present(survey())
    print(f"Open {FOLDER / 'demo.qgz'} in QGIS, or look at {FOLDER / 'demo.png'}")
    print(f"The report is {FOLDER / 'report.html'}")
