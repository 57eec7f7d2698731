"""The plugin: it registers the provider, and adds a small menu."""

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingModelAlgorithm
from qgis.PyQt.QtCore import QCoreApplication, QLocale, QTranslator

from .chain import CHAINS
from .engine import stop_workers
from .provider import Provider
from .resources import RESOURCES, icon, tr


class Plugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.menu: Any = None
        self.translator = QTranslator()
        if self.translator.load(QLocale(QgsApplication.locale()), "peas", "_", str(RESOURCES / "i18n")):
            QCoreApplication.installTranslator(self.translator)

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)
            self.provider.refreshAlgorithms()  # the chains can find their steps only now

    def initGui(self) -> None:
        self.initProcessing()
        self.menu = self.iface.pluginMenu().addMenu(icon("peas"), "PEAS")
        self.menu.addAction(tr("Set up…"), self.set_up)
        chains = self.menu.addMenu(tr("Open a copy of a chain in the modeler"))
        for path in CHAINS:
            chains.addAction(tr(path.stem.replace("_", " ").capitalize()), partial(self.open_chain, path))

    def unload(self) -> None:
        if self.menu:
            self.iface.pluginMenu().removeAction(self.menu.menuAction())
        QgsApplication.processingRegistry().removeProvider("peas")
        self.provider = None
        stop_workers()

    def set_up(self) -> None:
        import processing

        self.dialog = processing.createAlgorithmDialog("peas:setup")
        self.dialog.show()

    def open_chain(self, path: Path) -> None:
        from processing.modeler.ModelerDialog import ModelerDialog

        model = QgsProcessingModelAlgorithm()
        model.fromFile(str(path))
        model.setSourceFilePath("")  # so that saving never overwrites the shipped chain
        self.dialog = ModelerDialog.create(model)
        self.dialog.show()
