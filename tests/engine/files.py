"""Small files for tests, and reading results back."""

import sqlite3
from contextlib import closing
from pathlib import Path

import laspy
import numpy as np
import psutil
import pyproj
import rasterio
import shapely
from rasterio.crs import CRS
from rasterio.transform import from_origin

from peas_qgis.sample.town import NORTH, WEST
from peas_qgis.tools.source import Source
from peas_qgis.vector.geopackage import write_layer
from peas_qgis.vector.layer import Layer
from peas_qgis.vector.reading import read_layer

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).with_name("stored")
UTM = CRS.from_epsg(32631)


def box(west, top, width, height):
    """A rectangle, in metres east and south of the town's corner."""
    return shapely.box(WEST + west, NORTH - top - height, WEST + west + width, NORTH - top)


def extent(*rectangle):
    return box(*rectangle).bounds


def bytes_read():
    return psutil.Process().io_counters().read_chars


def pixels(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def features(path, layer=None):
    return read_layer(Source.parse(str(path)) if layer is None else Source(str(path), layer))


def rows(path, table):
    """A GeoPackage table's values as they are stored, without GDAL's interpretation."""
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(f'SELECT * FROM "{table}"')]


def edit(path, statements):
    """Changes a GeoPackage as a user would. Its spatial index's triggers need these functions to exist."""
    with closing(sqlite3.connect(path)) as database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, lambda _: 0)
        database.executescript(f"BEGIN; {statements}; COMMIT")


def save_raster(path, values, cell=0.5, tags=None, colorinterp=None, **profile):
    values = values.reshape(-1, *values.shape[-2:])
    profile = {"crs": UTM, "transform": from_origin(WEST, NORTH, cell, cell), **profile}
    count, height, width = values.shape
    with rasterio.open(
        path, "w", width=width, height=height, count=count, dtype=values.dtype, **profile
    ) as dataset:
        if colorinterp:
            dataset.colorinterp = [rasterio.enums.ColorInterp[name] for name in colorinterp]
        dataset.write(values)
        dataset.update_tags(**(tags or {}))
    return path


def save_layer(path, geometries, crs=UTM, layer="features", **fields):
    columns = {
        name: np.array(values, object if any(isinstance(v, str) for v in values) else None)
        for name, values in fields.items()
    }
    write_layer(path, layer, Layer(np.array(geometries, object), UTM, columns).to(crs), "Unknown", {})
    return path


def save_points(path, x, y, z, crs=UTM, version="1.4", point_format=6, scale=0.001, **dimensions):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = (
        np.array([scale, scale, 0.001]),
        np.array([np.median(x).round(), np.median(y).round(), 0]),
    )
    if crs:
        header.add_crs(pyproj.CRS(crs))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = x, y, z
    for name, values in {
        "return_number": 1,
        "number_of_returns": 1,
        "classification": 1,
        **dimensions,
    }.items():
        cloud[name] = np.broadcast_to(values, len(x)).copy()
    cloud.write(path)
    return path


def load_points(*paths):
    """The dimensions that `save_points` takes."""
    clouds = [laspy.read(path) for path in paths]
    names = ("x", "y", "z", "return_number", "number_of_returns", "classification", "intensity")
    return {name: np.concatenate([np.array(cloud[name]) for cloud in clouds]) for name in names}


def take(points, which):
    return {name: values[which] for name, values in points.items()}
