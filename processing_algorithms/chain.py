"""A shipped modeler chain as an algorithm of the provider."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingParameterDefinition,
)

from ..peas_qgis.tools.source import Source
from .algorithm import check_values
from .arguments import engine_output
from .definitions import Features, Points, Raster, destination_text
from .engine import run_job
from .reruns import find_loaded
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
        is_valid, message = check_values(self, values, context, super().checkParameterValues)
        if not is_valid:
            return False, message
        try:
            for definition in self.destinationParameterDefinitions():
                self._check_output(definition, destination_text(values.get(definition.name())), context)
        except QgsProcessingException as error:
            return False, str(error)
        return True, ""

    def _check_output(
        self, definition: QgsProcessingParameterDefinition, destination: str, context: QgsProcessingContext
    ) -> None:
        """Refuse now what a step would refuse only when its turn came, perhaps after a long training."""
        output = engine_output(destination)
        if not os.path.exists(Source.parse(output).path):
            return
        step = self.childAlgorithm(definition.metadata()["_modelChildId"])
        name = step.modelOutput(definition.metadata()["_modelChildOutputName"]).childOutputName().lower()
        tool = step.algorithm().tool
        (parameter,) = (replace(p, label=definition.description()) for p in tool.outputs if p.name == name)
        if context.project():
            find_loaded(parameter, output, context.project())
        run_job(replace(tool, parameters=(parameter,)), QgsProcessingFeedback(), outputs={name: output})


def _as_ours(definition: QgsProcessingParameterDefinition) -> QgsProcessingParameterDefinition:
    ours: QgsProcessingParameterDefinition = OUR_KINDS[definition.type()](definition.name())
    ours.fromVariantMap(definition.toVariantMap())
    if isinstance(ours, Points):  # the file calls it optional, since a folder may be given instead
        ours.setFlags(ours.flags() ^ Qgis.ProcessingParameterFlag.Optional)
    return ours
