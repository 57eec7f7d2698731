"""Any tool of the catalogue as a Processing algorithm."""

import re
from html import escape
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputNumber,
)
from qgis.PyQt.QtGui import QIcon

from ..peas_qgis.tools.spec import Kind, Tool
from .arguments import read_argument
from .engine import run_job
from .layers import Export
from .parameters import define
from .resources import icon, tr


class StoredStyle(QgsProcessingLayerPostProcessorInterface):
    """Processing loads results without the style that is stored with them."""

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.loadDefaultStyle()


_styles: list[StoredStyle] = []  # QGIS calls them after the algorithm is gone, and needs their Python half


def _load_as(written: dict[str, str | None], context: QgsProcessingContext) -> None:
    """Point the layers that will be loaded at what was really written, and have them styled."""
    layers = context.layersToLoadOnCompletion()
    for destination, source in written.items():
        if (details := layers.pop(destination, None)) and source:
            _styles.append(StoredStyle())
            details.setPostProcessor(_styles[-1])
            layers[source] = details
    context.setLayersToLoadOnCompletion(layers)


class ToolAlgorithm(QgsProcessingAlgorithm):
    def __init__(self, tool: Tool) -> None:
        super().__init__()
        self.tool = tool
        self.inputs: dict[str, Any] = {}
        self.refusal = ""

    def createInstance(self) -> "ToolAlgorithm":
        return ToolAlgorithm(self.tool)

    def name(self) -> str:
        return self.tool.name.replace("-", "")

    def displayName(self) -> str:
        return tr(self.tool.title)

    def group(self) -> str:
        return tr(self.tool.group)

    def groupId(self) -> str:
        return self.tool.group.lower().replace(" ", "")

    def icon(self) -> QIcon:
        return icon(self.groupId())

    def tags(self) -> list[str]:
        return tr(self.tool.tags).split(", ")

    def shortDescription(self) -> str:
        return tr(self.tool.summary)

    def shortHelpString(self) -> str:
        summary, details, example = (
            escape(tr(text)) for text in (self.tool.summary, self.tool.details, self.tool.example)
        )
        return (
            f"{summary}\n{details}\n<b>{tr('Example')}.</b> "
            f"{example}\n{tr('Point at a parameter for its help.')}"
        )

    def initAlgorithm(self, configuration: Any = None) -> None:
        for definition in define(self.tool):
            self.addParameter(definition)
        for name, label in self.tool.figures:
            self.addOutput(QgsProcessingOutputNumber(name.upper(), tr(label)))

    def checkParameterValues(self, values: dict[str, Any], context: QgsProcessingContext) -> tuple[bool, str]:
        for parameter in self.tool.parameters:
            name = parameter.name.upper()
            if (
                parameter.kind in (Kind.POINTS, Kind.IMAGERY)
                and parameter.required
                and not (values.get(name) or values.get(f"{name}_FOLDER"))
            ):
                return False, tr("Choose a layer for '{}', or a folder of tiles.").format(tr(parameter.label))
        # QGIS would check a point cloud by loading it, which builds an index. The engine checks it instead.
        return super().checkParameterValues({**self._named_choices(values), "POINTS": None}, context)

    def prepareAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Layers can be read only here, on the main thread."""
        values, inputs = (
            self._named_choices(values),
            [p for p in self.tool.parameters if p.kind != Kind.OUTPUT],
        )
        try:
            self.inputs = {p.name: read_argument(self, p, values, context) for p in inputs}
        except QgsProcessingException as error:  # raised from here, its message would not reach a script
            self.refusal = str(error)
        return True

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if self.refusal:
            raise QgsProcessingException(self.refusal)
        inputs = {
            name: value.write(context) if isinstance(value, Export) else value
            for name, value in self.inputs.items()
        }
        # Outputs are named here, since it is this context that says which layers to load.
        outputs = {p.name: read_argument(self, p, values, context) for p in self.tool.outputs}
        # "Save to GeoPackage" names a table too. Ours have names of their own.
        paths = {
            name: re.sub(r"^ogr:dbname='(.*)' table=.*", r"\1", path)
            for name, path in outputs.items()
            if path
        }
        result: dict[str, Any] = {}
        try:
            result = run_job(self.tool.name, inputs | paths, feedback)
        finally:
            _load_as({path: result.get(name) for name, path in outputs.items()}, context)
        return {name.upper(): value for name, value in result.items()}

    def _named_choices(self, values: dict[str, Any]) -> dict[str, Any]:
        """A choice may be given by its name, or by its number as elsewhere in Processing."""
        choices = {
            p.name.upper(): {str(n): choice for n, choice in enumerate(p.choices)}
            for p in self.tool.parameters
            if p.choices
        }
        return {
            name: choices[name].get(str(value), value) if name in choices else value
            for name, value in values.items()
        }
