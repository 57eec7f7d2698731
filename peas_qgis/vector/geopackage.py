"""Writing our own features, and their styles, to a GeoPackage."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from ..errors import writing
from ..tools.tables import scanned_table
from .layer import BATCH, Layer, concatenate
from .plain_paths import plain_path
from .tables import open_tables

BATCH_VERTICES = 5 * BATCH  # Each car's box has five.
FORMAT = {"driver": "GPKG", "dataset_options": {"VERSION": "1.3"}}  # older GDALs warn about 1.4


def write_layer(
    path: Path, name: str, layer: Layer, kind: str, tags: dict[str, str], append: bool = False
) -> None:
    """Write or extend a layer of a GeoPackage."""
    import pyogrio

    shapes = shapely.to_wkb(np.where(shapely.is_empty(layer.geometries), np.array(None), layer.geometries))
    columns = [np.ma.getdata(values) for values in layer.fields.values()]
    nulls = [np.ma.getmaskarray(values) for values in layer.fields.values()]
    table = {"layer": name, "geometry_type": kind, "crs": layer.crs.to_wkt(), "layer_metadata": tags}
    with writing(pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError), plain_path(path) as plain:
        pyogrio.raw.write(plain, shapes, columns, list(layer.fields), nulls, append=append, **table, **FORMAT)


@contextmanager
def layer_writer(path: Path, name: str, kind: str, tags: dict[str, str]) -> Iterator[Callable[[Layer], None]]:
    """A function that adds features to a new layer, which is written in batches. Call it at least once."""
    pending: list[Layer] = []
    waiting = 0

    def flush() -> None:
        nonlocal waiting
        write_layer(path, name, concatenate(pending), kind, tags, append=path.exists())
        pending.clear()
        waiting = 0

    def add(layer: Layer) -> None:
        nonlocal waiting
        pending.append(layer)
        waiting += shapely.get_num_coordinates(layer.geometries).sum()
        if waiting >= BATCH_VERTICES:
            flush()

    yield add
    if pending:
        flush()


def write_scanned(path: Path, table: str, outline: shapely.Geometry, crs: CRS, tags: dict[str, str]) -> None:
    """Record the ground in which a table's cars or trees were looked for."""
    ground = shapely.get_parts(shapely.simplify(outline, 0))
    write_layer(path, scanned_table(table), Layer(ground[shapely.area(ground) > 0], crs), "Polygon", tags)


def store_style(path: Path, layer: str, qml: str) -> None:
    """Make this the style with which QGIS opens a layer."""
    with writing(sqlite3.Error), open_tables(path) as tables:
        tables.store_style(layer, qml)
