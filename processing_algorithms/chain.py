"""A shipped modeler chain as an algorithm of the provider."""

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingModelAlgorithm,
    QgsProcessingParameterDefinition,
)

from .definitions import Features, Points, Raster
from .parameters import missing_dataset
from .resources import RESOURCES

CHAINS = sorted((RESOURCES / "chains").glob("*.model3"))
OUR_KINDS = {"pointcloud": Points, "raster": Raster, "source": Features}


class Chain(QgsProcessingModelAlgorithm):
    """A model file can hold only QGIS's own kinds of parameter, so ours take their place as it is loaded."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.fromFile(str(path))
        for definition in self.parameterDefinitions():
            if definition.type() in OUR_KINDS:
                self.updateModelParameter(_as_ours(definition))

    def createInstance(self) -> "Chain":
        return Chain(self.path)

    def checkParameterValues(self, values: dict[str, Any], context: QgsProcessingContext) -> tuple[bool, str]:
        if refusal := missing_dataset(self, values):
            return False, refusal
        return super().checkParameterValues(values, context)


def _as_ours(definition: QgsProcessingParameterDefinition) -> QgsProcessingParameterDefinition:
    ours: QgsProcessingParameterDefinition = OUR_KINDS[definition.type()](definition.name())
    ours.fromVariantMap(definition.toVariantMap())
    if isinstance(ours, Points):  # the file calls it optional, since a folder may be given instead
        ours.setFlags(ours.flags() ^ Qgis.ProcessingParameterFlag.Optional)
    return ours
