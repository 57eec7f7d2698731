"""QGIS without a window, with the plugin loaded from a folder."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication

ROOT = Path(__file__).resolve().parents[1]


def start_application(profile: Path) -> QgsApplication:
    application = QgsApplication([], True, str(profile))
    application.initQgis()
    sys.path.append(str(Path(application.pkgDataPath(), "python", "plugins")))
    from processing.core.Processing import Processing

    Processing.initialize()
    return application


def load_plugin(folder: Path = ROOT) -> Any:
    """The plugin, imported as QGIS would: under the name of its installed folder."""
    spec: Any = importlib.util.spec_from_file_location("peas", folder / "__init__.py")
    sys.modules["peas"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    plugin = package.classFactory(None)
    plugin.initProcessing()
    return plugin


def start_qgis(profile: Path, plugin_folder: Path = ROOT) -> tuple[QgsApplication, Any]:
    """The application and the plugin. Keep both for as long as QGIS is used."""
    return start_application(profile), load_plugin(plugin_folder)
