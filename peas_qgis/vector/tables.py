"""A GeoPackage as the SQLite database that it is: its tables, and their tags, styles and digests."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import fromstring  # nosec B405  # expat limits the expansion of entities

from ..errors import InputError
from ..runtime.seals import SEAL_BYTES, is_intact, with_seal
from ..tools.tables import DIGEST, GDAL_TAGS

LOCK_WAIT_S = 5
REGISTERS = ("gpkg_extensions", "gpkg_data_columns", "gpkg_ogr_contents", "gpkg_geometry_columns")
FIELD_NOTES = "column_name, name, title, description, mime_type, constraint_name"
STYLE_TABLE = """
    CREATE TABLE IF NOT EXISTS layer_styles (
        id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT,
        f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT,
        useAsDefault BOOLEAN, description TEXT, owner TEXT, ui TEXT, update_time DATETIME);
    INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id)
        VALUES ('layer_styles', 'attributes', 'layer_styles', 0);
"""


class Notes(NamedTuple):
    """Rows that describe a table, and rows that describe its fields."""

    table: list[tuple[Any, ...]]
    fields: list[tuple[Any, ...]]


def is_geopackage(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(70)[68:] == b"GP"


@contextmanager
def open_tables(path: Path) -> Iterator["Tables"]:
    """The file's tables. Changes are committed at the end, and a lock raises PermissionError."""
    try:
        with closing(sqlite3.connect(path, timeout=LOCK_WAIT_S)) as database, database:
            yield Tables(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise PermissionError(f"{path} is locked by another program.") from error
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise InputError(f"{path} is damaged: {error}. Copy it again, or use another file.") from error
        raise


class Tables:
    """An open GeoPackage. As in SQLite, a table's name may be in any letter case."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def layers(self) -> list[str]:
        """The tables of features and of raster tiles."""
        return self._column("SELECT table_name FROM gpkg_contents WHERE data_type != 'attributes'")

    def exists(self, table: str) -> bool:
        return bool(self._column("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", table))

    def tags(self, table: str) -> dict[str, str]:
        documents = map(fromstring, self._metadata(table, GDAL_TAGS))
        return {item.attrib["key"]: item.text or "" for root in documents for item in root.iter("MDI")}

    def is_ours(self, table: str) -> bool:
        return "PEAS_TOOL" in self.tags(table)

    def parameters(self, table: str) -> dict[str, Any]:
        """Those of the run that made the table."""
        return json.loads(self.tags(table).get("PEAS_PARAMETERS", "{}"))

    def digest(self, table: str) -> str:
        """A fingerprint of a table's fields and of every value and geometry in it."""
        rows = self._database.execute(f"SELECT * FROM {_quoted(table)} ORDER BY rowid")  # nosec B608
        digest = hashlib.sha256(ascii(rows.description).encode())
        while batch := rows.fetchmany(4096):
            for values in zip(*batch, strict=True):
                are_geometries = set(map(type, values)) == {bytes}
                digest.update(b"".join(values) if are_geometries else ascii(values).encode())
        return digest.hexdigest()

    def recorded_digest(self, table: str) -> str | None:
        return next(iter(self._metadata(table, DIGEST)), None)

    def record_digest(self, table: str) -> None:
        self._forget(table, DIGEST)
        entry = self._database.execute(
            "INSERT INTO gpkg_metadata (md_standard_uri, mime_type, metadata) VALUES (?, 'text/plain', ?)",
            [DIGEST, self.digest(table)],
        )
        self._database.execute(
            "INSERT INTO gpkg_metadata_reference (reference_scope, table_name, md_file_id)"
            " VALUES ('table', ?, ?)",
            [table, entry.lastrowid],
        )

    def style(self, table: str) -> str | None:
        """The QML that `store_style` stored for a table."""
        ours = [qml[:-SEAL_BYTES] for _, qml, _ in self._styles(table) if is_intact(qml.encode())]
        return ours[0] if ours else None

    def store_style(self, table: str, qml: str) -> None:
        """Replace our style for a table. QGIS opens it with that, unless the user has saved a default."""
        self._database.executescript(STYLE_TABLE)
        has_default = False
        for number, stored, is_default in self._styles(table):
            if is_intact(stored.encode()):
                self._database.execute("DELETE FROM layer_styles WHERE id = ?", [number])
            else:
                has_default |= bool(is_default)
        self._database.execute(
            "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column,"
            " styleName, styleQML, useAsDefault) SELECT '', '', table_name, column_name, 'PEAS', ?, ?"
            " FROM gpkg_geometry_columns WHERE table_name = ?",
            [with_seal(qml.encode()).decode(), not has_default, table],
        )

    def notes(self, table: str) -> Notes:
        """A table's title and description, and its fields' aliases and comments."""

        def rows(columns: str, register: str) -> list[tuple[Any, ...]]:
            query = f"SELECT {columns} FROM {register} WHERE table_name = ? COLLATE NOCASE"  # nosec B608
            return self._database.execute(query, [table]).fetchall() if self.exists(register) else []

        return Notes(rows("identifier, description", "gpkg_contents"), rows(FIELD_NOTES, "gpkg_data_columns"))

    def restore_notes(self, table: str, notes: Notes) -> None:
        for row in notes.table:
            query = "UPDATE gpkg_contents SET identifier = ?, description = ? WHERE table_name = ?"
            self._database.execute(query, [*row, table])
        fields = self._column("SELECT name FROM pragma_table_info(?)", table)
        for row in (row for row in notes.fields if row[0] in fields):
            query = f"REPLACE INTO gpkg_data_columns ({FIELD_NOTES}, table_name) VALUES (?, ?, ?, ?, ?, ?, ?)"
            self._database.execute(query, [*row, table])

    def drop(self, table: str) -> None:
        """Remove a table of features if there is one, but not the styles and metadata that a user gave it."""
        query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE"
        for geometry in self._column(query, table) if self.exists(table) else []:
            self._database.execute(f"DROP TABLE {_quoted(table)}")
            self._database.execute(f"DROP TABLE IF EXISTS {_quoted(f'rtree_{table}_{geometry}')}")
            self._forget(table, GDAL_TAGS)
            self._forget(table, DIGEST)
            for register in filter(self.exists, [*REGISTERS, "gpkg_contents"]):
                query = f"DELETE FROM {register} WHERE table_name = ? COLLATE NOCASE"  # nosec B608
                self._database.execute(query, [table])

    def probe(self) -> None:
        """Take the lock that writing needs, and give it back."""
        self._database.execute("BEGIN EXCLUSIVE")
        self._database.rollback()

    def version(self) -> int:
        """A number that changes whenever another program commits."""
        return self._column("PRAGMA data_version")[0]

    def copy_to(self, other: "Tables") -> None:
        """Replace all of another database with this one, in one transaction."""

        def give_up_if_locked(status: int, *_: int) -> None:
            if status == sqlite3.SQLITE_BUSY:  # left alone, Python would try for ever
                raise PermissionError("The GeoPackage is locked by another program.")

        self._database.backup(other._database, progress=give_up_if_locked)

    def _styles(self, table: str) -> list[tuple[int, str, bool]]:
        query = "SELECT id, ifnull(styleQML, ''), useAsDefault FROM layer_styles WHERE f_table_name = ?"
        return self._database.execute(query, [table]).fetchall() if self.exists("layer_styles") else []

    def _metadata(self, table: str, kind: str, column: str = "metadata") -> list[Any]:
        query = (
            f"SELECT {column} FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id"  # nosec B608
            " WHERE table_name = ? COLLATE NOCASE AND md_standard_uri = ?"
        )
        return self._column(query, table, kind) if self.exists("gpkg_metadata_reference") else []

    def _forget(self, table: str, kind: str) -> None:
        for number in self._metadata(table, kind, "id"):
            self._database.execute("DELETE FROM gpkg_metadata_reference WHERE md_file_id = ?", [number])
            self._database.execute("DELETE FROM gpkg_metadata WHERE id = ?", [number])

    def _column(self, query: str, *values: str) -> list[Any]:
        return [value for (value,) in self._database.execute(query, values)]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
