"""The entry point that QGIS calls."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .processing_algorithms.plugin import Plugin

    return Plugin(iface)
