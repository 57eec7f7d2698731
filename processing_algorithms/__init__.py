"""All that imports qgis. It needs only QGIS, the standard library and the tool catalogue."""
