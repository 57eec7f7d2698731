"""A tool's outputs in the project: new ones load with their style, and those already there are refreshed."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProject,
)
from qgis.PyQt.QtXml import QDomDocument

from ..peas_qgis.tools.source import Source
from ..peas_qgis.tools.spec import Parameter
from ..peas_qgis.tools.tables import scanned_table
from .geopackages import read_tags, table_of
from .resources import tr


@dataclass(frozen=True)
class Written:
    """Where an output went."""

    path: str
    table: str  # of a GeoPackage
    is_alone: bool  # in its file

    @classmethod
    def parse(cls, parameter: Parameter, result: str) -> "Written":
        source = Source.parse(result)
        return cls(source.path, source.layer or parameter.table, not source.layer)

    @property
    def uri(self) -> str:
        """The table is always named, since a later run may put another first in the file."""
        return f"{self.path}|layername={self.table}" if self.table else self.path


class Presentation(QgsProcessingLayerPostProcessorInterface):
    """Processing loads a result without its stored style, and would call every file of cars "cars"."""

    def __init__(self, written: Written) -> None:
        super().__init__()
        self.written = written

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.loadDefaultStyle()
        if self.written.is_alone and layer.name() == self.written.table:
            layer.setName(Path(self.written.path).stem)


# QGIS calls them after the algorithm is gone, and needs their Python half.
_presentations: list[Presentation] = []


@dataclass(frozen=True)
class LoadedLayer:
    """A layer of the project that is in an output's file, as it was before the run."""

    id: str
    table: str
    has_stored_style: bool  # or else the user has restyled it


def find_loaded(parameter: Parameter, output: str, project: QgsProject) -> list[LoadedLayer]:
    """The layers that writing this output may change. One with unsaved edits is refused."""
    target, found = Source.parse(output), []
    if not os.path.exists(target.path):
        return []
    wanted = (target.layer or parameter.table).casefold()
    for layer in project.mapLayers().values():
        if layer.providerType() != ("ogr" if parameter.table else "gdal"):
            continue
        path, table = table_of(layer)
        if not (os.path.exists(path) and os.path.samefile(path, target.path)):
            continue
        if parameter.table:
            is_wanted = {table.casefold(), table.casefold().removeprefix("peas_")} & {
                wanted,
                scanned_table(wanted),
            }
            if not (is_wanted and read_tags(path, table)):
                continue
        if layer.isModified():
            raise QgsProcessingException(
                tr(
                    "The layer {} has unsaved edits, which this run would erase. "
                    "Give '{}' another path, or discard the edits."
                ).format(layer.name(), tr(parameter.label))
            )
        stored = type(layer)(layer.source(), layer.name(), layer.providerType())
        found.append(LoadedLayer(layer.id(), table, _symbology(layer) == _symbology(stored)))
    return found


def load_as(destination: str, written: Written | None, context: QgsProcessingContext) -> None:
    """Point the layer that will be loaded at what was really written, and have it styled."""
    layers = context.layersToLoadOnCompletion()
    if (details := layers.pop(destination, None)) and written:
        _presentations.append(Presentation(written))
        details.setPostProcessor(_presentations[-1])
        layers[written.uri] = details
    context.setLayersToLoadOnCompletion(layers)


def refresh(loaded: list[LoadedLayer], written: Written, context: QgsProcessingContext) -> None:
    """Show the new output in the layers that showed the old one, in place of loading it again."""
    for entry in loaded:
        layer = context.project().mapLayer(entry.id)
        if layer is None or not os.path.samefile(table_of(layer)[0], written.path):
            continue
        layer.dataProvider().reloadData()
        if not layer.isEditable():
            # This also reads its extent and its fields again.
            layer.setDataSource(layer.source(), layer.name(), layer.providerType())
        if entry.has_stored_style:
            layer.loadDefaultStyle()
        layer.triggerRepaint()
        if entry.table == written.table:
            load_as(written.uri, None, context)


def _symbology(layer: QgsMapLayer) -> str:
    document = QDomDocument()
    layer.exportNamedStyle(document, categories=QgsMapLayer.StyleCategory.Symbology)
    return re.sub(r'id="\{[\w-]+\}"', "", document.toString())  # a symbol's id is random
