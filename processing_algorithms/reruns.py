"""Layers of the project that a run replaces: the user's work on them is kept, and they are refreshed."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtXml import QDomDocument

from ..peas_qgis.tools.parameter import Parameter
from ..peas_qgis.tools.source import Source
from ..peas_qgis.tools.tables import scanned_table
from .geopackages import mark_edited, read_tags, table_of
from .layers import Export
from .resources import tr
from .results import Written, load_as

# The parts of a style that depend on a tool's result.
OUR_CATEGORIES = (
    QgsMapLayer.StyleCategory.Symbology,
    QgsMapLayer.StyleCategory.Fields,
    QgsMapLayer.StyleCategory.Forms,
)


@dataclass(frozen=True)
class LoadedLayer:
    """A layer of the project that is in an output's file, as it was before the run."""

    id: str
    table: str
    untouched: list[
        QgsMapLayer.StyleCategory
    ]  # the parts of its style that the user has left as they are stored


def find_loaded(parameter: Parameter, output: str, project: QgsProject) -> list[LoadedLayer]:
    """The layers that writing this output may change. One with unsaved edits is refused."""
    found = []
    for layer in project.mapLayers().values() if os.path.exists(Source.parse(output).path) else []:
        if layer.providerType() != ("ogr" if parameter.table else "gdal"):
            continue
        path, table = table_of(layer)
        if not _is_replaced(path, table, parameter, output):
            continue
        if layer.isModified():
            raise QgsProcessingException(
                tr(
                    "The layer {} has unsaved edits, which this run would erase. "
                    "Give '{}' another path, or discard the edits."
                ).format(layer.name(), tr(parameter.label))
            )
        stored = _as_stored(layer)
        untouched = [part for part in OUR_CATEGORIES if _text(layer, part) == _text(stored, part)]
        found.append(LoadedLayer(layer.id(), table, untouched))
    return found


def refuse_exported_inputs(inputs: Iterable[Any], parameter: Parameter, output: str) -> None:
    """The engine sees only a copy of selected or filtered features, and would replace their whole layer."""
    for export in (value for value in inputs if isinstance(value, Export)):
        if export.table and _is_replaced(export.path, export.table, parameter, output):
            raise QgsProcessingException(
                tr("The layer {} is an input. Give '{}' another path.").format(
                    export.features.sourceName(), tr(parameter.label)
                )
            )


class EditWatch:
    """Marks a table as edited if someone types in it during a run, so that the result goes beside it."""

    def __init__(self) -> None:
        self._connections: list[Any] = []

    def follow(self, layer_ids: list[str], project: QgsProject) -> None:
        for layer in map(project.mapLayer, layer_ids) if layer_ids else []:
            if isinstance(layer, QgsVectorLayer):
                connection = layer.layerModified.connect(partial(mark_edited, *table_of(layer)))
                self._connections.append(connection)

    def stop(self) -> None:
        while self._connections:
            QObject.disconnect(self._connections.pop())


def refresh(loaded: list[LoadedLayer], written: Written, context: QgsProcessingContext) -> None:
    """Show the new output in the layers that showed the old one, in place of loading it again."""
    if not written.is_alone:
        _reconnect(written.path, context)
    for entry in loaded:
        layer = context.project().mapLayer(entry.id)
        if layer is None or not _is_same_file(table_of(layer)[0], written.path):
            continue
        layer.dataProvider().reloadData()
        if not layer.isEditable():
            _reopen(layer)
        stored = _as_stored(layer)
        for part in entry.untouched:
            layer.importNamedStyle(_style(stored, part), part)
        layer.triggerRepaint()
        if entry.table == written.table:
            load_as(written.uri, None, context)


def _reconnect(path: str, context: QgsProcessingContext) -> None:
    """QGIS opens a layer through another's connection to its file, which does not know of a new table."""
    for store in [context.temporaryLayerStore(), context.project() or QgsProject.instance()]:
        for layer in store.mapLayers().values():
            if layer.providerType() == "ogr" and _is_same_file(table_of(layer)[0], path):
                layer.dataProvider().reloadData()


def _is_same_file(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def _reopen(layer: QgsMapLayer) -> None:
    """Read the layer's extent and fields again."""
    hidden_values = layer.dataProvider().userNoDataValues(1) if isinstance(layer, QgsRasterLayer) else []
    layer.setDataSource(layer.source(), layer.name(), layer.providerType())
    if hidden_values:
        layer.dataProvider().setUserNoDataValue(1, hidden_values)


def _is_replaced(path: str, table: str, parameter: Parameter, output: str) -> bool:
    target = Source.parse(output)
    if not _is_same_file(path, target.path):
        return False
    if not parameter.table:
        return True
    wanted = (target.layer or parameter.table).casefold()
    names = {table.casefold(), table.casefold().removeprefix("peas_")}
    return bool(names & {wanted, scanned_table(wanted)} and read_tags(path, table))


def _as_stored(layer: QgsMapLayer) -> QgsMapLayer:
    return type(layer)(layer.source(), layer.name(), layer.providerType())


def _style(layer: QgsMapLayer, part: QgsMapLayer.StyleCategory) -> QDomDocument:
    document = QDomDocument()
    layer.exportNamedStyle(document, categories=part)
    return document


def _text(layer: QgsMapLayer, part: QgsMapLayer.StyleCategory) -> str:
    return re.sub(r'id="\{[\w-]+\}"', "", _style(layer, part).toString())  # a symbol's id is random
