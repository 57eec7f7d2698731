"""What a user sees of a result: QGIS styles and HTML reports."""
