"""The tutorial by mouse and keys, from its first line to its last. It runs inside QGIS, as `qgis --code`.

With WALK_SURVEY set, training is left at its defaults, every chain is run, and that real survey follows.
"""

import os
import sys
from pathlib import Path

from qgis import core, gui, utils
from qgis.PyQt import QtWidgets

sys.path.append(os.environ["WALK_SCRIPTS"])

from hands import (
    FOLDER,
    add_layer,
    button,
    choose,
    click,
    click_map,
    close,
    fill_in,
    iface,
    menu,
    open_tool,
    photograph,
    pick,
    press,
    press_run,
    run_tool,
    select_layer,
    start,
    tick,
    tool_dialog,
    type_into,
    until,
    window,
)

TOWN, SURVEY = Path(os.environ["WALK_TOWN"]), os.environ.get("WALK_SURVEY")
SHORT_TRAINING = {} if SURVEY else {"STEPS": 2, "BUFFER": 2, "BATCH_SIZE": 4}
SHORT_ADAPTING = {} if SURVEY else {"STEPS": 20}
POINTS_TO_LABEL = 40 if SURVEY else 5
project = core.QgsProject.instance()


def layer(name):
    (found,) = project.mapLayersByName(name)
    return found


async def install():
    await menu("Plugins", "Manage and Install Plugins")
    manager = await window("Plugins")
    await pick(manager.findChild(QtWidgets.QListWidget, "mOptionsListWidget"), "Install from ZIP")
    await type_into(manager.findChild(gui.QgsFileWidget, "mZipFileWidget"), os.environ["WALK_ZIP"])
    await click(button(manager, "Install Plugin"))
    await click(button(await window(QtWidgets.QMessageBox), "Yes"))
    await until(lambda: "peas" in utils.active_plugins)
    await close(manager)
    await menu("Processing", "Toolbox")
    await add_layer("Raster", TOWN / "imagery.tif")
    await add_layer("Raster", TOWN / "imagery_later.tif")


async def set_up():
    from peas.processing_algorithms.uv_binary import PYPI

    assert "Plugins > PEAS > Set up" in await run_tool("Detect cars", fails=True)
    await menu("Plugins", "PEAS", "Set up")
    dialog = await tool_dialog()
    # As in an office that reaches one package index and nothing else.
    await fill_in(dialog, INDEX=os.environ.get("PIP_INDEX_URL", PYPI), PYTHON=os.environ["WALK_PYTHON"])
    log = await press_run(dialog)
    assert "PEAS is ready" in log, log
    await click(button(dialog, "Change Parameters"))
    await fill_in(dialog, INDEX=(FOLDER / "no such index").as_uri())
    assert "Execution failed" in await press_run(dialog)  # what follows shows that the first still works
    await close(dialog)


async def map_trees_and_buildings():
    await run_tool("Labels from LiDAR", POINTS_FOLDER=TOWN / "survey", picture="labels-dialog")
    model = FOLDER / "model.peas"
    values = {"IMAGERY": "imagery", "LABELS": "Labels", "OUTPUT": model}
    await run_tool("Train a land cover model", picture="training-dialog", **values, **SHORT_TRAINING)
    await run_tool("Map land cover", IMAGERY="imagery", LABELS="Labels", OUTPUT=FOLDER / "cover.tif")
    dates = {"BEFORE": "imagery", "AFTER": "imagery_later", "MODEL": model}
    await run_tool("Update a map", MAP="Labels", OUTPUT=FOLDER / "cover_later.tif", **dates)
    assert {layer(name).renderer().type() for name in ("cover", "cover_later")} == {"paletted"}


async def list_trees_and_buildings():
    trees = await run_tool("Find trees", POINTS_FOLDER=TOWN / "survey", picture="trees-dialog")
    assert layer("Trees").featureCount() == trees["TREES"] > 50
    assert (await run_tool("Outline buildings", MAP="Labels"))["BUILDINGS"] > 15
    assert (await run_tool("Find planting space", MAP="cover"))["PLANTABLE_M2"] > 5000
    await menu("View", "Zoom Full")
    await photograph(iface.mainWindow(), "inventory")


async def find_the_cars():
    values = {"IMAGERY": "imagery_later", "OUTPUT": FOLDER / "cars.gpkg"}
    count = (await run_tool("Detect cars", picture="cars-dialog", **values))["CARS"]
    cars = await select_layer("cars")
    await menu("View", "Zoom Full")
    await photograph(iface.mainWindow(), "results")

    await menu("Layer", "Toggle Editing")
    await menu("Edit", "Select", "Select Feature(s)")
    await click_map(*cars.getFeature(1).geometry().centroid().asPoint())
    await menu("Edit", "Delete Selected")
    await close(await window(QtWidgets.QMessageBox), "Delete")
    await menu("Layer", "Save Layer Edits")
    await menu("Layer", "Toggle Editing")
    assert "has been edited" in await run_tool("Detect cars", fails=True, **values)
    assert cars.featureCount() == count - 1


async def adapt_the_detector():
    await menu("Layer", "Create Layer", "New Temporary Scratch Layer")
    dialog = await window("New Temporary Scratch Layer")
    await type_into(dialog.findChild(QtWidgets.QLineEdit, "mNameLineEdit"), "checked")
    await choose(dialog.findChild(QtWidgets.QComboBox, "mGeometryTypeBox"), "Polygon")
    await close(dialog, "OK")
    await menu("Edit", "Add Polygon Feature")
    for east, north in [(5, 5), (195, 5), (195, 120), (5, 120)]:
        await click_map(500_000 + east, 5_000_000 - north)
    await click_map(500_050, 4_999_950, button=3)
    assert layer("checked").featureCount() == 1

    detector = FOLDER / "detector.peas"
    values = {"IMAGERY": "imagery_later", "LABELS": "cars", "AREA": "checked", "OUTPUT": detector}
    assert (await run_tool("Train a detector", **values, **SHORT_ADAPTING))["F1"] > 0.9
    values = {"IMAGERY": "imagery_later", "MODEL": detector, "OUTPUT": FOLDER / "cars_adapted.gpkg"}
    await run_tool("Detect cars", **values)


async def get_figures():
    await add_layer("Vector", TOWN / "districts.geojson")
    values = {"ZONES": "districts", "MAP": "cover_later", "CARS": "cars_adapted", "CAPACITY_FIELD": "spaces"}
    output = f"{FOLDER / 'cars_adapted.gpkg'}|layername=summary"
    await run_tool("Summarise by zone", **values, TREES="Trees", OUTPUT=output)
    summary = iface.activeLayer()
    assert all(30 < row["occupancy_pct"] < 80 for row in summary.getFeatures())
    summary.setName("figures")
    await run_tool("Map change", BEFORE="Labels", AFTER="cover_later", OUTPUT=FOLDER / "change.tif")


def true_change(point):
    names = ["other", "tree", "building"]
    rasters = [core.QgsRasterLayer(str(TOWN / name)) for name in ("truth.tif", "truth_later.tif")]
    before, after = (names[int(raster.dataProvider().sample(point, 1)[0])] for raster in rasters)
    return f"{before} unchanged" if before == after else f"{before} to {after}"


async def defend_the_figures():
    await run_tool("Assess a map", MAP="change", SAMPLE=FOLDER / "sample.gpkg", picture="assess-dialog")
    await menu("View", "Layer Visibility", "Hide All Layers")
    for name in ("imagery", "imagery_later", "sample"):
        sample = await select_layer(name)
        await press("space")
    await menu("Layer", "Toggle Editing")
    await menu("Layer", "Open Attribute Table")
    table = iface.mainWindow()  # where it is docked
    await click(table.findChild(QtWidgets.QToolButton, "mAttributeViewButton"))
    await click(table.findChild(QtWidgets.QToolButton, "mAutoPanButton"))
    if (first := table.findChild(QtWidgets.QToolButton, "mFirstFeatureButton")).isEnabled():
        await click(first)
    for number in range(1, POINTS_TO_LABEL + 1):
        box = next(each for each in table.findChildren(QtWidgets.QComboBox, "class") if each.isVisible())
        await choose(box, true_change(sample.getFeature(number).geometry().asPoint()))
        await click(table.findChild(QtWidgets.QToolButton, "mNextFeatureButton"))
    await photograph(table, "sample-form")
    await menu("Layer", "Save Layer Edits")
    await menu("Layer", "Toggle Editing")
    for point in map(sample.getFeature, range(1, POINTS_TO_LABEL + 1)):
        assert point["class"] == true_change(point.geometry().asPoint())

    result = await run_tool("Assess a map", MAP="change", REFERENCE="sample", REPORT=FOLDER / "change.html")
    assert "SAMPLE" not in result
    _, low, high = result["NET_CHANGE_M2"]["tree"]
    assert low < 0
    assert low < high
    assert f"{POINTS_TO_LABEL} of the {sample.featureCount()} points" in (FOLDER / "change.html").read_text()


async def write_the_report():
    values = {"ZONES": "figures", "MAP": "cover_later", "TITLE": "Our town", "REPORT": FOLDER / "report.html"}
    await run_tool("Report by zone", **values, picture="report-dialog")
    assert "trees were counted" in (FOLDER / "report.html").read_text()


async def run_a_batch():
    await click(button(await open_tool("Detect cars"), "Run as Batch Process"))
    dialog = await tool_dialog()
    dialog.setGeometry(20, 40, 1560, 450)
    panel = dialog.mainWidget()
    await click(panel.btnAdd)
    for row, imagery in enumerate(["imagery", "imagery_later"]):
        await choose(panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["IMAGERY"]), imagery)
        output = panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["OUTPUT"])
        panel.tblParameters.setCurrentCell(row + 1, panel.parameter_to_column["OUTPUT"])
        await type_into(output, FOLDER / f"year {row}.gpkg")
    await tick(panel.checkLoadLayersOnCompletion)
    await photograph(dialog, "batch")
    await press_run(dialog)
    await close(dialog)
    years = [each for each in project.mapLayers().values() if "year " in each.source()]
    assert [each.renderer().type() for each in years] == ["categorizedSymbol"] * 2
    assert layer("cars").featureCount() + 1 in [each.featureCount() for each in years]


async def run_it_all_at_once():
    values = {"EARLIER": "imagery", "LATER": "imagery_later", "MODEL": FOLDER / "model.peas"}
    await run_tool("Canopy change by zone", ZONES="districts", **values)
    assert "tree_to_other_m2" in layer("Change by zone").fields().names()
    if SURVEY:
        await run_tool("LiDAR to land cover", POINTS_FOLDER=TOWN / "survey", IMAGERY="imagery")
        values = {"LIDAR_YEAR_IMAGERY": "imagery", "IMAGERY": "imagery_later", "ZONES": "districts"}
        await run_tool("City survey", picture="chain-dialog", POINTS_FOLDER=TOWN / "survey", **values)
        assert {"survey_tree_pct", "tree_pct", "cars"} < set(layer("Survey by zone").fields().names())

    await menu("Plugins", "PEAS", "Open a copy", "City survey")
    designer = await window(gui.QgsModelDesignerDialog)
    designer.setGeometry(20, 20, 1500, 950)
    await photograph(designer, "modeler")
    designer.close()
    await menu("Plugins", "PEAS", "Open a copy", "Car census")
    designer = await window(gui.QgsModelDesignerDialog)
    run = designer.findChild(QtWidgets.QAction, "mActionRun")
    await click(designer.findChild(QtWidgets.QToolBar, "mToolbar").widgetForAction(run))
    dialog = await tool_dialog()
    await fill_in(dialog, IMAGERY="imagery", ZONES="districts", CAPACITY_FIELD="spaces")
    await press_run(dialog)
    await close(dialog)
    designer.close()
    assert layer("Cars by zone").renderer().type() == "graduatedSymbol"


async def map_a_real_survey():
    project.clear()
    await run_tool("Labels from LiDAR", POINTS_FOLDER=SURVEY, ORTHO=FOLDER / "ortho.tif")
    await add_layer("Raster", FOLDER / "ortho.tif")
    model = FOLDER / "real.peas"
    values = {"IMAGERY": "ortho", "LABELS": "Labels", "OUTPUT": model, "REPORT": FOLDER / "real.html"}
    await run_tool("Train a land cover model", **values)
    await run_tool("Map land cover", IMAGERY="ortho", MODEL=model, OUTPUT=FOLDER / "real.tif")
    await menu("View", "Zoom Full")
    await photograph(iface.mainWindow(), "real-map")
    box, crs = layer("real").extent(), layer("real").crs().authid()
    extent = f"{box.xMinimum()},{box.xMaximum()},{box.yMinimum()},{box.yMaximum()} [{crs}]"
    await run_tool("Create grid", TYPE="Rectangle (Polygon)", EXTENT=extent, HSPACING=250, VSPACING=250)
    await run_tool("Summarise by zone", ZONES="Grid", MAP="real")
    await photograph(iface.mainWindow(), "real-zones")
    zones = [row for row in layer("Zone summary").getFeatures() if row["mapped_pct"] > 50]
    assert len(zones) > 10
    assert max(row["tree_pct"] for row in zones) > 20


async def walk():
    iface.mainWindow().setGeometry(0, 30, 1400, 850)
    await install()
    await set_up()
    await map_trees_and_buildings()
    await find_the_cars()
    await adapt_the_detector()
    await list_trees_and_buildings()
    await get_figures()
    await defend_the_figures()
    await write_the_report()
    await run_a_batch()
    await run_it_all_at_once()
    if SURVEY:
        await map_a_real_survey()


start(walk())
