"""A new user's first hour, scripted. It runs inside the QGIS application, as `qgis --code walk.py`."""

import os
import re
import time
import traceback
from pathlib import Path

import processing
import pyplugin_installer
from qgis import core, gui, utils
from qgis.PyQt import QtCore, QtWidgets

FOLDER, TOWN = Path(os.environ["WALK_FOLDER"]), Path(os.environ["WALK_TOWN"])
iface, project = utils.iface, core.QgsProject.instance()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        pause(0.1)


def pause(seconds):
    loop = QtCore.QEventLoop()
    QtCore.QTimer.singleShot(int(1000 * seconds), loop.quit)
    loop.exec()


def photograph(widget, name):
    pause(1)
    widget.grab().save(str(FOLDER / f"{name}.png"))


def press_run(dialog, seconds=120):
    """Run a dialog's algorithm to its end, and return its log."""
    log = dialog.findChild(QtWidgets.QTextEdit, "txtLog")
    log.clear()
    dialog.runButton().click()
    wait_until(
        lambda: re.search("finished|Execution failed|Batch execution completed", log.toPlainText()), seconds
    )
    pause(0.5)
    return log.toPlainText()


def open_dialog(name, **values):
    dialog = processing.createAlgorithmDialog(f"peas:{name}", values)
    dialog.resize(900, 620)
    dialog.show()
    return dialog


def menu_action(*titles):
    actions = iface.pluginMenu().actions()
    for title in titles:
        action = next(action for action in actions if action.text().startswith(title))
        actions = action.menu().actions() if action.menu() else []
    return action


def install():
    pyplugin_installer.instance().installFromZipFile(os.environ["WALK_ZIP"])
    assert "peas" in utils.active_plugins
    imagery = iface.addRasterLayer(str(TOWN / "imagery.tif"), "Imagery")
    dialog = open_dialog("detectcars", IMAGERY=imagery)
    assert "Plugins > PEAS > Set up" in press_run(dialog)
    dialog.close()
    return imagery


def set_up():
    from peas.processing_algorithms.uv_binary import PYPI

    menu_action("PEAS", "Set up").trigger()
    dialog = utils.plugins["peas"].dialog
    dialog.resize(900, 500)
    # As in an office that reaches one package index and nothing else.
    dialog.setParameters(
        {"INDEX": os.environ.get("PIP_INDEX_URL", PYPI), "PYTHON": os.environ["WALK_PYTHON"]}
    )
    photograph(dialog, "setup")
    log = press_run(dialog, 1800)
    photograph(dialog, "setup-done")
    assert "PEAS is ready" in log, log
    dialog.setParameters({"INDEX": (FOLDER / "no such index").as_uri()})
    dialog.showParameters()
    assert "Execution failed" in press_run(dialog)  # and what follows shows that the first one still works
    dialog.close()


def run_tools(imagery):
    dialog = open_dialog("lidarlabels", POINTS_FOLDER=str(TOWN / "survey"))
    photograph(dialog, "labels-dialog")
    press_run(dialog)
    dialog.close()
    dialog = open_dialog("detectcars", IMAGERY=imagery)
    photograph(dialog, "cars-dialog")
    assert "Device: " in press_run(dialog)
    dialog.close()
    assert sorted(layer.name() for layer in project.mapLayers().values()) == ["Cars", "Imagery", "Labels"]
    iface.actionZoomFullExtent().trigger()
    toolbox = iface.mainWindow().findChild(QtWidgets.QDockWidget, "ProcessingToolbox")
    toolbox.show()
    toolbox.searchBox.setText("peas")
    iface.messageBar().clearWidgets()
    photograph(iface.mainWindow(), "results")
    return project.mapLayersByName("Cars")[0].featureCount()


def run_batch(imagery, total):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(
        core.QgsApplication.processingRegistry().createAlgorithmById("peas:detectcars"), iface.mainWindow()
    )
    dialog.resize(1200, 450)
    dialog.show()
    panel, context = dialog.mainWidget(), core.QgsProcessingContext()
    context.setProject(project)
    panel.addRow(3 - panel.batchRowCount())
    panel.checkLoadLayersOnCompletion.setChecked(True)
    for row, (west, east) in enumerate([(0, 70), (70, 130), (130, 200)]):
        extent = f"{500_000 + west},{500_000 + east},4999800,5000000 [EPSG:32631]"
        for name, value in {"IMAGERY": imagery.id(), "EXTENT": extent}.items():
            panel.wrappers[row][panel.parameter_to_column[name]].setParameterValue(value, context)
        panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["OUTPUT"]).setValue(
            str(FOLDER / f"strip {row}.gpkg")
        )
    photograph(dialog, "batch")
    press_run(dialog)
    dialog.close()
    strips = [layer for layer in project.mapLayers().values() if "strip" in layer.source()]
    assert sum(layer.featureCount() for layer in strips) == total
    assert [layer.renderer().type() for layer in strips] == ["categorizedSymbol"] * 3


def run_chain(imagery):
    zones = iface.addVectorLayer(str(TOWN / "districts.geojson"), "Districts", "ogr")
    menu_action("PEAS", "Open a copy", "City survey").trigger()
    designer = utils.plugins["peas"].dialog
    designer.resize(1400, 850)
    photograph(designer, "modeler")
    designer.close()
    menu_action("PEAS", "Open a copy", "Car census").trigger()
    designer, logs = utils.plugins["peas"].dialog, []

    def fill_in():
        dialog = next(
            w
            for w in QtWidgets.QApplication.topLevelWidgets()
            if isinstance(w, gui.QgsProcessingAlgorithmDialogBase) and w.isVisible()
        )
        try:
            dialog.setParameters({"IMAGERY": imagery, "ZONES": zones, "CAPACITY_FIELD": "spaces"})
            photograph(dialog, "chain-dialog")
            logs.append(press_run(dialog))
        finally:
            dialog.close()

    QtCore.QTimer.singleShot(2000, fill_in)
    designer.findChild(QtWidgets.QAction, "mActionRun").trigger()
    wait_until(lambda: logs)
    assert project.mapLayersByName("Cars by zone")[0].renderer().type() == "graduatedSymbol", logs


def walk():
    try:
        iface.mainWindow().resize(1400, 850)
        imagery = install()
        set_up()
        run_batch(imagery, run_tools(imagery))
        run_chain(imagery)
        outcome = "done"
    except BaseException:
        outcome = traceback.format_exc()
    (FOLDER / "outcome").write_text(outcome)
    os._exit(0)


QtCore.QTimer.singleShot(1000, walk)
