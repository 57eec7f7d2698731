"""Any tool of the catalogue as a Processing algorithm."""

from collections.abc import Callable
from html import escape
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
)
from qgis.PyQt.QtGui import QIcon

from ..peas_qgis.tools.parameter import Kind
from ..peas_qgis.tools.privacy import redact, remember_secrets
from ..peas_qgis.tools.tool import Tool
from .arguments import engine_output, read_argument
from .definitions import destination_text, is_empty
from .engine import run_job
from .layers import Export
from .parameters import define, missing_dataset
from .reruns import EditWatch, LoadedLayer, find_loaded, refresh, refuse_exported_inputs
from .resources import icon, tr
from .results import Written, load_as


class ToolAlgorithm(QgsProcessingAlgorithm):
    def __init__(self, tool: Tool) -> None:
        super().__init__()
        self.tool = tool
        self.inputs: dict[str, Any] = {}
        self.loaded: dict[str, list[LoadedLayer]] = {}
        self.written: dict[str, Written] = {}
        self.watch = EditWatch()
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
        for figure in self.tool.figures:
            if figure.is_number:
                self.addOutput(QgsProcessingOutputNumber(figure.name.upper(), tr(figure.label)))

    def preprocessParameters(self, values: dict[str, Any]) -> dict[str, Any]:
        """Only dialogs call this. Once there is a reference, their default of a new sample is not wanted."""
        unwanted = [
            output.name.upper()
            for output in self.tool.outputs
            if output.unless and not is_empty(values.get(output.unless.upper()))
        ]
        return {
            name: value for name, value in values.items() if not (name in unwanted and _is_temporary(value))
        }

    def checkParameterValues(self, values: dict[str, Any], context: QgsProcessingContext) -> tuple[bool, str]:
        return check_values(self, self._named_choices(values), context, super().checkParameterValues)

    def prepareAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Layers can be read only here, on the main thread."""
        values = self._named_choices(values)
        inputs = [parameter for parameter in self.tool.parameters if parameter.kind != Kind.OUTPUT]
        aside = QgsProcessingContext()  # Reading an output in the real context would make QGIS load it.
        aside.copyThreadSafeSettings(context)
        try:
            self.inputs = {p.name: read_argument(self, p, values, context) for p in inputs}
            for output in self.tool.outputs if context.project() else []:
                if destination := read_argument(self, output, values, aside):
                    target = engine_output(destination)
                    refuse_exported_inputs(self.inputs.values(), output, target)
                    self.loaded[output.name] = find_loaded(output, target, context.project())
            self.watch.follow(
                [entry.id for found in self.loaded.values() for entry in found], context.project()
            )
        except QgsProcessingException as error:  # It is raised later, or a script would not see its message.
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
        for output in self.tool.outputs:
            if output.unless and _is_temporary(values.get(output.name.upper())):
                warning = tr("'{}' is a temporary layer. Save it to a file, or your answers will be lost.")
                feedback.pushWarning(warning.format(tr(output.label)))
        destinations = {p.name: read_argument(self, p, values, context) for p in self.tool.outputs}
        outputs = {name: engine_output(path) for name, path in destinations.items() if path}
        try:
            result = run_job(self.tool, feedback, arguments=inputs | outputs)
            for output in (output for output in self.tool.outputs if output.name in result):
                self.written[output.name] = Written.parse(output, result[output.name])
        finally:
            self.watch.stop()
            for name, destination in destinations.items():
                load_as(destination, self.written.get(name), context)
        return {name.upper(): value for name, value in result.items()}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        for name, written in self.written.items():
            refresh(self.loaded.get(name, []), written, context)
        return {}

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


def check_values(
    algorithm: QgsProcessingAlgorithm,
    values: dict[str, Any],
    context: QgsProcessingContext,
    qgis_check: Callable[[dict[str, Any], QgsProcessingContext], tuple[bool, str]],
) -> tuple[bool, str]:
    """Our check for a missing dataset, then QGIS's own check, with any secret taken out of its message."""
    if refusal := missing_dataset(algorithm, values):
        return False, refusal
    is_valid, message = qgis_check(values, context)
    remember_secrets(values)
    return is_valid, redact(message)


def _is_temporary(value: Any) -> bool:
    return destination_text(value) == QgsProcessing.TEMPORARY_OUTPUT
