"""A user's hands in a running QGIS. Qt says where things are, and xdotool moves the real mouse and keys.

A walk is a coroutine that returns to Qt's event loop at each `await`, so it goes on inside modal dialogs.
"""

import os
import re
import subprocess
import time
import traceback
import types
from pathlib import Path

from qgis import gui, utils
from qgis.PyQt import QtCore, QtWidgets, sip
from qgis.PyQt.QtWidgets import QApplication

FOLDER = Path(os.environ["WALK_FOLDER"])
iface = utils.iface


def start(walk):
    """Runs the walk, writes its outcome, and ends QGIS."""

    def step():
        try:
            QtCore.QTimer.singleShot(int(1000 * walk.send(None)), step)
            return
        except StopIteration:
            outcome = "done"
        except BaseException:
            outcome = traceback.format_exc()
            QApplication.primaryScreen().grabWindow(0).save(str(FOLDER / "failure.png"))
        (FOLDER / "outcome").write_text(outcome)
        os._exit(0)

    QtCore.QTimer.singleShot(1000, step)


@types.coroutine
def pause(seconds=0.15):
    yield seconds


async def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        await pause(0.05)
    return value


async def photograph(widget, name):
    await pause(0.5)
    await until(lambda: not iface.mapCanvas().isDrawing())
    widget.grab().save(str(FOLDER / f"{name}.png"))


async def xdotool(*words):
    process = subprocess.Popen(["xdotool", *map(str, words)])
    await until(lambda: process.poll() is not None)
    await pause()


async def click(widget, point=None, button=1, times=1):
    for area in widget.window().findChildren(QtWidgets.QScrollArea):
        if area.widget() and area.widget().isAncestorOf(widget):
            area.ensureWidgetVisible(widget)
    assert widget.isVisible()
    assert widget.isEnabled()
    if not QApplication.activePopupWidget() and not widget.window().isActiveWindow():
        await xdotool("windowactivate", "--sync", int(widget.window().winId()))
    place = widget.mapToGlobal(point or widget.rect().center())
    await xdotool("mousemove", place.x(), place.y(), "click", "--repeat", times, "--delay", 40, button)


async def press(*keys):
    await xdotool("key", *keys)


async def type_into(widget, text):
    fields = [widget, *widget.findChildren(QtWidgets.QLineEdit)]
    await click(next(each for each in fields if each.inherits("QLineEdit") and each.isVisible()))
    QApplication.clipboard().setText(str(text))  # xdotool drops letters that its keyboard lacks
    await press("ctrl+a", "ctrl+v", "Tab")


def plain(text):
    return text.replace("&", "")


def button(window, text):
    buttons = window.findChildren(QtWidgets.QAbstractButton)
    return next(each for each in buttons if each.isVisible() and plain(each.text()).startswith(text))


async def close(window, text="Close"):
    await click(button(window, text))
    await until(lambda: sip.isdeleted(window) or not window.isVisible())


async def window(matches):
    """The window of this class, or whose title starts with this text, once it has opened."""

    def find():
        for each in filter(QtWidgets.QWidget.isVisible, QApplication.topLevelWidgets()):
            if (
                each.windowTitle().startswith(matches)
                if isinstance(matches, str)
                else isinstance(each, matches)
            ):
                return each
        return None

    found = await until(find)
    await pause(0.3)
    return found


async def menu(*titles):
    current = iface.mainWindow().menuBar()
    for title in titles:
        action = next(each for each in current.actions() if plain(each.text()).startswith(title))
        await click(current, current.actionGeometry(action).center())
        if current := action.menu():
            await until(current.isVisible)


async def pick(view, pattern, times=1):
    """Clicks the entry of a list or a tree whose text matches."""
    flags = QtCore.Qt.MatchFlag.MatchRegularExpression | QtCore.Qt.MatchFlag.MatchRecursive
    model, text = view.model(), QtCore.Qt.ItemDataRole.DisplayRole
    (index, *_) = await until(lambda: model.match(model.index(0, 0), text, pattern, 1, flags))
    view.scrollTo(index)
    await click(view.viewport(), view.visualRect(index).center(), times=times)
    return index


async def choose(widget, text):
    box = widget if isinstance(widget, QtWidgets.QComboBox) else widget.findChild(QtWidgets.QComboBox)
    pattern = rf"^{re.escape(text)}( \[.*)?$"
    await click(box)
    await until(box.view().isVisible)
    await pause(0.3)  # Qt ignores a click that follows the opening one too closely
    await pick(box.view(), pattern)
    assert re.match(pattern, box.currentText())


async def tick(box):
    if not box.isChecked():
        await click(box, QtCore.QPoint(8, box.height() // 2))


async def click_map(x, y, **options):
    canvas = iface.mapCanvas()
    await until(lambda: not canvas.isDrawing())
    place = canvas.getCoordinateTransform().transform(x, y)
    await click(canvas.viewport(), QtCore.QPoint(round(place.x()), round(place.y())), **options)


async def add_layer(kind, path):
    await menu("Layer", "Add Layer", f"Add {kind} Layer")
    manager = await window("Data Source Manager")
    await type_into(next(w for w in manager.findChildren(gui.QgsFileWidget) if w.isVisible()), path)
    await click(button(manager, "Add"))
    await close(manager)


async def select_layer(name):
    await pick(iface.layerTreeView(), f"^{name}$")
    return iface.activeLayer()


async def open_tool(title):
    toolbox = iface.mainWindow().findChild(QtWidgets.QDockWidget, "ProcessingToolbox")
    await type_into(toolbox.searchBox, title)
    await pick(toolbox.algorithmTree, f"^{title}$", times=2)
    return await tool_dialog()


async def tool_dialog():
    dialog = await window(gui.QgsProcessingAlgorithmDialogBase)
    dialog.setGeometry(300, 40, 1000, 720)
    await pause()
    return dialog


async def fill_in(dialog, **values):
    """A layer or a field is chosen from its box, and anything else is typed."""
    for name, value in values.items():
        widget = dialog.mainWidget().wrappers[name].wrappedWidget()
        if not widget.isVisible():
            await click(dialog.findChild(QtWidgets.QGroupBox), QtCore.QPoint(60, 10))  # Advanced Parameters
        if (
            widget.inherits("QComboBox")
            or widget.inherits("QgsProcessingMapLayerComboBox")
            or name.endswith("_FIELD")
        ):
            await choose(widget, value)
        else:
            await type_into(widget, value)


async def press_run(dialog, seconds=3600):
    """Runs a dialog to its end, and gives its log."""
    log = dialog.findChild(QtWidgets.QTextEdit, "txtLog")
    earlier = len(log.toPlainText())
    await click(dialog.runButton())
    await until(lambda: len(log.toPlainText()) > earlier, 10)
    ends = "Algorithm '.*' finished|Execution failed|Batch execution completed"
    await until(lambda: re.search(ends, log.toPlainText()[earlier:]), seconds)
    await pause()
    return log.toPlainText()[earlier:]


async def run_tool(title, fails=False, picture=None, **values):
    dialog = await open_tool(title)
    await fill_in(dialog, **values)
    if picture:
        await photograph(dialog, picture)
    log = await press_run(dialog)
    assert ("Execution failed" in log) == fails, log
    results = dialog.results()
    with (FOLDER / "log.txt").open("a") as file:
        file.write(log)
    await close(dialog)
    return log if fails else results
