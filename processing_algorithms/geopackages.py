"""What PEAS records in a GeoPackage and QGIS does not show: a table's tags and its digest."""

import sqlite3
from contextlib import closing, suppress

from qgis.core import QgsMapLayer, QgsProviderRegistry

from ..peas_qgis.tools.tables import DIGEST, GDAL_TAGS


def table_of(layer: QgsMapLayer) -> tuple[str, str]:
    """A layer's file and, in a GeoPackage of features, its table."""
    registry = QgsProviderRegistry.instance()
    parts = registry.decodeUri(layer.providerType(), layer.source())
    path = parts.get("path") or ""
    if layer.providerType() != "ogr" or not path.lower().endswith(".gpkg"):
        return path, ""
    if name := parts.get("layerName"):
        return path, name
    tables = registry.providerMetadata("ogr").querySublayers(path)
    names = {table.layerNumber(): table.name() for table in tables}
    return path, names.get(parts.get("layerId") or 0, "")


def read_tags(path: str, table: str) -> str:
    """The table's tags as GDAL's XML, if PEAS made it."""
    query = (
        "SELECT metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id"
        " WHERE table_name = ? AND md_standard_uri = ? AND metadata LIKE '%PEAS_TOOL%'"
    )
    with closing(sqlite3.connect(path)) as database, suppress(sqlite3.OperationalError):  # it may have none
        return next((tags for (tags,) in database.execute(query, [table, GDAL_TAGS])), "")
    return ""


def write_tags(path: str, table: str, tags: str) -> None:
    """The file must have the tables for metadata."""
    with closing(sqlite3.connect(path)) as database, database:
        entry = database.execute(
            "INSERT INTO gpkg_metadata (md_standard_uri, metadata) VALUES (?, ?)", [GDAL_TAGS, tags]
        )
        database.execute(
            "INSERT INTO gpkg_metadata_reference (reference_scope, table_name, md_file_id)"
            " VALUES ('table', ?, ?)",
            [table, entry.lastrowid],
        )


def mark_edited(path: str, table: str) -> None:
    """Spoil the table's digest, so that the engine will not replace it."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "UPDATE gpkg_metadata SET metadata = 'edited' WHERE md_standard_uri = ? AND id IN"
            " (SELECT md_file_id FROM gpkg_metadata_reference WHERE table_name = ?)",
            [DIGEST, table],
        )
