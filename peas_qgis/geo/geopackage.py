"""Writing a GeoPackage: its layers and their styles, beside any layers that it has already."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import shapely

from ..errors import writing
from ..tools.source import Source
from .vectors import BATCH, Layer, layer_names, read_batches

STYLES = "layer_styles"
STYLE_TABLE = f"""
    CREATE TABLE IF NOT EXISTS {STYLES} (
        id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT,
        f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT,
        useAsDefault BOOLEAN, description TEXT, owner TEXT, ui TEXT, update_time DATETIME);
    INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id)
        VALUES ('{STYLES}', 'attributes', '{STYLES}', 0);
"""


def common_kind(kinds: set[str]) -> str:
    """The GeoPackage geometry type that holds all of these."""
    return min(kinds) if len({kind.removeprefix("Multi") for kind in kinds}) == 1 else "Unknown"


def write_layer(
    path: Path, name: str, layer: Layer, kind: str, tags: dict[str, str], append: bool = False
) -> None:
    """Write or extend a layer of a GeoPackage."""
    import pyogrio

    # A field of the user's must not be taken for the table's own key or geometry.
    key, geometry = (f"{column}_" if layer.find(column) else column for column in ("fid", "geom"))
    with writing(pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        pyogrio.raw.write(
            str(path),
            shapely.to_wkb(np.where(shapely.is_empty(layer.geometries), np.array(None), layer.geometries)),
            [np.ma.getdata(values) for values in layer.fields.values()],
            list(layer.fields),
            [np.ma.getmaskarray(values) for values in layer.fields.values()],
            layer=name,
            driver="GPKG",
            geometry_type=kind,
            crs=layer.crs.to_wkt(),
            promote_to_multi=kind.startswith("Multi"),
            append=append,
            layer_metadata=tags,
            layer_options={"FID": key, "GEOMETRY_NAME": geometry},
            dataset_options={"VERSION": "1.3"},  # older GDALs warn about 1.4
        )


@contextmanager
def layer_writer(path: Path, name: str, kind: str, tags: dict[str, str]) -> Iterator[Callable[[Layer], None]]:
    """A function that adds features to a new layer, which is written in batches. Call it at least once."""
    pending: list[Layer] = []
    waiting = 0

    def flush() -> None:
        nonlocal waiting
        fields = {key: np.ma.concatenate([part.fields[key] for part in pending]) for key in pending[0].fields}
        batch = Layer(np.concatenate([part.geometries for part in pending]), pending[0].crs, fields)
        write_layer(path, name, batch, kind, tags, append=path.exists())
        pending.clear()
        waiting = 0

    def add(layer: Layer) -> None:
        nonlocal waiting
        pending.append(layer)
        waiting += shapely.get_num_coordinates(layer.geometries).sum()
        if waiting >= 5 * BATCH:  # the vertices of that many cars
            flush()

    yield add
    if pending:
        flush()


def store_style(path: Path, layer: str, qml: str) -> None:
    """Make this the style with which QGIS opens a layer."""
    with writing(sqlite3.Error), closing(sqlite3.connect(path)) as database, database:
        database.executescript(STYLE_TABLE)
        database.execute("DELETE FROM layer_styles WHERE f_table_name = ? AND styleName = 'PEAS'", [layer])
        database.execute(
            "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column,"
            " styleName, styleQML, useAsDefault) SELECT '', '', table_name, column_name, 'PEAS', ?, 1"
            " FROM gpkg_geometry_columns WHERE table_name = ?",
            [qml, layer],
        )


def is_geopackage(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(70)[68:] == b"GP"


def merge_into(new: Path, existing: Path) -> str | None:
    """Put `new`'s layers into an existing GeoPackage. If it has others too, name the main new one.

    Only layers that PEAS made are replaced. The work is done on a copy, which SQLite then writes
    back in one transaction, so the file may be open in QGIS and is never left half written.
    """
    copy = new.with_name(f"merged-{new.name}")
    with writing(sqlite3.Error), closing(sqlite3.connect(existing, timeout=60)) as live:
        while True:
            version = live.execute("PRAGMA data_version").fetchone()
            with closing(sqlite3.connect(copy)) as draft:
                live.backup(draft)
            name = _copy_layers(new, copy)
            if version == live.execute("PRAGMA data_version").fetchone():  # or else it was edited meanwhile
                break
        with closing(sqlite3.connect(copy)) as draft:
            draft.backup(live)
    return name


def _copy_layers(new: Path, target: Path) -> str | None:
    import pyogrio

    def made_by_us(layer: str) -> bool:
        return "PEAS_TOOL" in (pyogrio.read_info(target, layer=layer)["layer_metadata"] or {})

    with closing(sqlite3.connect(target)) as database:
        tables = {name.casefold() for (name,) in database.execute("SELECT table_name FROM gpkg_contents")}
    ours = {layer for layer in layer_names(Source(str(target))) if made_by_us(layer)}
    names, prefix = layer_names(Source(str(new))), ""
    while any(prefix + name in tables - ours for name in names):
        prefix += "peas_"
    for name in names:
        about = pyogrio.read_info(new, layer=name)
        for number, batch in enumerate(read_batches(Source(str(new), name))):
            write_layer(
                target, prefix + name, batch, about["geometry_type"], about["layer_metadata"], number > 0
            )
    with closing(sqlite3.connect(new)) as database:
        styles = database.execute("SELECT f_table_name, styleQML FROM layer_styles").fetchall()
    for name, qml in styles:
        store_style(target, prefix + name, qml)
    return None if layer_names(Source(str(target))) == names else prefix + names[0]
