"""Loading a tool's outputs into the project, with their style."""

from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
)

from ..peas_qgis.tools.parameter import Parameter
from ..peas_qgis.tools.source import Source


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


def load_as(destination: str, written: Written | None, context: QgsProcessingContext) -> None:
    """Point the layer that will be loaded at what was really written, and have it styled."""
    layers = context.layersToLoadOnCompletion()
    if (details := layers.pop(destination, None)) and written:
        _presentations.append(Presentation(written))
        details.setPostProcessor(_presentations[-1])
        layers[written.uri] = details
    context.setLayersToLoadOnCompletion(layers)
