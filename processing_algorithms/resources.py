"""The plugin's own files, and the translation of its strings."""

from pathlib import Path

from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

ROOT = Path(__file__).resolve().parents[1]
RESOURCES = ROOT / "resources"


def icon(name: str) -> QIcon:
    return QIcon(str(RESOURCES / "icons" / f"{name}.svg"))


def tr(text: str) -> str:
    return QCoreApplication.translate("PEAS", text)
