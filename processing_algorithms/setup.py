"""`peas:setup`: the dialog that installs the engine."""

import os
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterFile,
)
from qgis.PyQt.QtGui import QIcon

from .definitions import Address
from .installer import Installer
from .resources import icon, tr


class SetupAlgorithm(QgsProcessingAlgorithm):
    def createInstance(self) -> "SetupAlgorithm":
        return SetupAlgorithm()

    def name(self) -> str:
        return "setup"

    def displayName(self) -> str:
        return tr("Set up PEAS")

    def icon(self) -> QIcon:
        return icon("peas")

    def tags(self) -> list[str]:
        return tr("install, dependencies, gpu, torch").split(", ")

    def shortHelpString(self) -> str:
        return tr(
            "Press Run. This downloads the libraries that the PEAS tools need: "
            "about 700 MB, or 3 GB with an NVIDIA GPU.\n"
            "They go into a folder of their own in your QGIS profile, and QGIS's Python is not touched. "
            "You can cancel, "
            "and run it again at any time: what already works is kept until the new set-up has been tested."
        )

    def initAlgorithm(self, configuration: Any = None) -> None:
        index = Address("INDEX", tr("Package index"), optional=True)
        index.setHelp(
            tr(
                "Only for offices that cannot reach PyPI: the mirror's address, ending in /simple. "
                "Python 3.11 to 3.13 must then be installed."
            )
        )
        python = QgsProcessingParameterFile("PYTHON", tr("Python to build on"), optional=True)
        python.setHelp(tr("Only if Python cannot be downloaded, and the installed one is not found."))
        folder = Qgis.ProcessingFileParameterBehavior.Folder
        encoder = QgsProcessingParameterFile("ENCODER", tr("Folder with the encoder"), folder, optional=True)
        encoder.setHelp(
            tr(
                "Only if Hugging Face cannot be reached: a folder that holds model.safetensors from "
                "huggingface.co/timm/vit_small_patch14_reg4_dinov2.lvd142m."
            )
        )
        for parameter in (index, python, encoder):
            parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputString("DEVICE", tr("Device")))

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        configured = filter(None, map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")))
        mirror = self.parameterAsString(values, "INDEX", context).strip() or next(configured, "")
        python, encoder = (self.parameterAsFile(values, name, context) for name in ("PYTHON", "ENCODER"))
        report = Installer(mirror, python, encoder, feedback).install()
        if report["gpu_problem"]:
            feedback.pushWarning(report["gpu_problem"])
        feedback.pushInfo(
            tr("PEAS is ready, and will run on: {}. Its tools are in the Processing Toolbox.").format(
                report["device"]
            )
        )
        return {"DEVICE": report["device"]}
