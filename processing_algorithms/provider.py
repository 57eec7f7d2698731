"""The `peas` Processing provider."""

from qgis.core import QgsApplication, QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..peas_qgis.tools import TOOLS
from .algorithm import ToolAlgorithm
from .interpreter import add_setting, remove_setting
from .resources import RESOURCES, icon
from .setup import SetupAlgorithm

CHAINS = sorted((RESOURCES / "chains").glob("*.model3"))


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
            chain = QgsProcessingModelAlgorithm()
            chain.fromFile(str(path))
            self.addAlgorithm(chain)

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False
