"""The `peas` Processing provider."""

from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..peas_qgis.tools import TOOLS
from .algorithm import ToolAlgorithm
from .chain import CHAINS, Chain
from .interpreter import add_setting, remove_setting
from .resources import icon
from .setup import SetupAlgorithm


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "peas"

    def name(self) -> str:
        return "PEAS"

    def icon(self) -> QIcon:
        return icon("peas")

    def load(self) -> bool:
        add_setting()
        return True

    def unload(self) -> None:
        remove_setting()

    def loadAlgorithms(self) -> None:
        for tool in TOOLS.values():
            self.addAlgorithm(ToolAlgorithm(tool))
        self.addAlgorithm(SetupAlgorithm())
        for path in CHAINS if QgsApplication.processingRegistry().providerById("peas") else []:
            self.addAlgorithm(Chain(path))

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False
