"""Reading vector files, whole or in batches."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from rasterio.crs import CRS

from ..errors import InputError
from ..geo.crs import crs_of
from ..tools.source import Source
from ..tools.tables import SCANNED, scanned_table
from .layer import BATCH, Layer, concatenate, not_utf8
from .multipart import split_parts
from .plain_paths import plain_path
from .xy_tables import TABLE_SUFFIXES, find_coordinates, with_points

if TYPE_CHECKING:
    import pyarrow as pa


def layer_names(source: Source) -> list[str]:
    """The file's layers that have geometries or, in a CSV or a spreadsheet, columns of coordinates."""
    import pyogrio

    with _reading(source), plain_path(source.path) as path:
        layers = pyogrio.list_layers(path)
        if not _may_be_table(source) or all(kind for _, kind in layers):
            return [name for name, kind in layers if kind]
        headings = {name: _describe(source, name)["fields"] for name, _ in layers}
    names = [name for name, kind in layers if kind or find_coordinates(headings[name], False)]
    if not names:
        found = ", ".join(next(iter(headings.values()), [])) or "nothing"
        raise InputError(
            f"{source} has no columns of coordinates: its first row holds {found}. Put the headings in the "
            "first row, and name two of them x and y, or longitude and latitude."
        )
    return names


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    """Turn a failure to read a file into a message that names it and the cause."""
    import pyarrow as pa
    import pyogrio

    try:
        yield
    except pyogrio.errors.DataSourceError as error:
        raise InputError(
            f"{source} cannot be read as a vector layer. Choose a GeoPackage, Shapefile or GeoJSON, "
            "or a CSV or XLSX table of x and y."
        ) from error
    except UnicodeDecodeError as error:
        raise not_utf8(source) from error
    except (pyogrio.errors.DataLayerError, OSError, pa.ArrowException) as error:
        raise InputError(f"{source} is damaged: {error}. Copy it again.") from error


def _may_be_table(source: Source) -> bool:
    return source.path.lower().endswith((*TABLE_SUFFIXES, ".zip"))


def _open_options(source: Source) -> dict[str, str]:
    """Left to itself, GDAL takes headings for data if one is a number, or if the next row is all text."""
    suffix = Path(source.path).suffix.lower()
    return {"HEADERS": "YES" if suffix in (".csv", ".tsv") else "FORCE"} if suffix in TABLE_SUFFIXES else {}


def _describe(source: Source, layer: str) -> dict[str, Any]:
    import pyogrio

    with plain_path(source.path) as path:
        return pyogrio.read_info(path, layer, encoding="UTF-8", **_open_options(source))


def main_layers(source: Source) -> list[str]:
    """The file's layers, without the scanned ground that goes with its cars or trees."""
    names = layer_names(source)
    return [name for name in names if not name.endswith(SCANNED)] or names


def choose_layer(source: Source, usual: str | None = None) -> str:
    """The source's layer. Of several it is the one named, or else the one with the `usual` name."""
    choices = main_layers(source)
    name = source.layer or (choices[0] if len(choices) == 1 else usual)
    if name is None or (name not in choices and name not in layer_names(source)):
        raise InputError(
            f"{source} has the layers {', '.join(choices) or '(none)'}. "
            f"Choose one, as in {source}|layername=NAME."
        )
    return name


def read_layer(source: Source, usual: str | None = None, split: bool = False) -> Layer:
    return concatenate(list(read_batches(source, usual, split)))


def read_batches(source: Source, usual: str | None = None, split: bool = False) -> Iterator[Layer]:
    """A layer in at least one part, so that a city's cars are never held whole.

    With `split`, a feature that collects several points or cars comes as one feature for each.
    """
    layer, done = choose_layer(source, usual), 0
    with open_batches(source, layer) as (about, batches):
        crs = crs_of(source, about["crs"])
        for batch in batches:
            *columns, shapes = batch.columns
            geometries = _geometries(shapes.to_numpy(zero_copy_only=False), source, layer, done)
            fields = dict(zip(about["fields"], map(_as_numpy, columns), strict=True))
            done += len(batch)
            features = Layer(geometries, crs, fields, str(source))
            if split:
                parts, owners = split_parts(geometries, crs)
                features = replace(features.take(owners), geometries=parts, is_split=len(parts) > len(batch))
            yield replace(features, geometries=_mended(features.geometries))


def read_columns(source: Source) -> dict[str, np.ndarray]:
    """The columns of a table that has no geometries."""
    import pyogrio

    with plain_path(source.path) as path:
        about, _, _, columns = pyogrio.raw.read(path, read_geometry=False)
    return dict(zip(about["fields"], columns, strict=True))


@contextmanager
def open_batches(
    source: Source, layer: str, fields: list[str] | None = None, with_fids: bool = False
) -> Iterator[tuple[dict[str, Any], Iterator["pa.RecordBatch"]]]:
    """pyogrio's description of a layer, and at least one Arrow batch: its fids, fields and geometry."""
    import pyarrow as pa
    import pyogrio

    def batches(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        with _reading(source):
            with warnings.catch_warnings(action="ignore"):
                first = next(reader, None) or pa.RecordBatch.from_pylist([], reader.schema)
            yield from map(_with_codes, chain([first], reader))

    with ExitStack() as stack:
        opening = pyogrio.raw.open_arrow(
            stack.enter_context(plain_path(source.path)), layer,
            columns=None if _may_be_table(source) else fields, return_fids=with_fids,
            batch_size=BATCH, use_pyarrow=True, datetime_as_string=True, **_open_options(source),
        )  # fmt: skip
        with _reading(source), warnings.catch_warnings(action="ignore"):  # about M values, which pass through
            about, reader = stack.enter_context(opening)
        coordinates = find_coordinates(about["fields"], bool(source.crs or source.assumed_crs))
        if about["geometry_type"] or not coordinates:
            yield about, batches(reader)
            return
        if not (coordinates.crs or source.crs or source.assumed_crs):
            raise InputError(
                f"{source} is a table, which cannot say what CRS its coordinates are in. Name it after the "
                "path, as in points.csv|crs=EPSG:2154, or with `crs` if all the inputs are in that CRS."
            )
        rows = batches(reader)
        first = next(rows)
        if len(first) and not with_points(first, coordinates, source)[-1].drop_null():
            raise InputError(
                f"The columns '{coordinates.x}' and '{coordinates.y}' of {source} are empty. Fill them in "
                "or, if they hold formulas, open the table in a spreadsheet program and save it again."
            )
        points = (with_points(batch, coordinates, source) for batch in chain([first], rows))
        yield about | {"geometry_type": "Point", "crs": coordinates.crs}, points


def read_tags(source: Source, usual: str | None = None) -> dict[str, str]:
    return _describe(source, choose_layer(source, usual))["layer_metadata"] or {}


def read_scanned(found: Source, usual: str, crs: CRS) -> shapely.Geometry | None:
    """The ground in which these cars or trees were looked for, if their file records it."""
    name = scanned_table(choose_layer(found, usual))
    if name not in layer_names(found):
        return None
    return shapely.union_all(read_layer(replace(found, layer=name)).to(crs).geometries)


def _geometries(wkb: np.ndarray, source: Source, layer: str, first: int) -> np.ndarray:
    import pyogrio

    try:
        geometries = shapely.from_wkb(wkb, on_invalid="fix")
    except NotImplementedError:  # Shapely has no curves, and pyogrio's other reader turns them into lines
        rows = {"skip_features": first, "max_features": len(wkb)}
        with warnings.catch_warnings(action="ignore"), plain_path(source.path) as path:
            straightened = pyogrio.raw.read(path, layer, columns=[], **rows)[2]
        geometries = shapely.from_wkb(straightened, on_invalid="fix")
    geometries[shapely.is_missing(geometries)] = shapely.Polygon()
    return geometries


def _mended(geometries: np.ndarray) -> np.ndarray:
    spatial = shapely.get_coordinate_dimension(geometries) > 2
    geometries[spatial] = shapely.force_2d(geometries[spatial])
    broken = ~shapely.is_valid(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    return geometries


def _with_codes(batch: "pa.RecordBatch") -> "pa.RecordBatch":
    """GDAL gives a field with a list of coded values as their descriptions. The file holds the codes."""
    import pyarrow as pa

    for index, column in enumerate(batch.columns):
        if pa.types.is_dictionary(column.type):
            batch = batch.set_column(index, batch.schema[index].name, column.indices)
    return batch


def _as_numpy(column: "pa.Array") -> np.ndarray:
    import pyarrow as pa

    if pa.types.is_string(column.type):
        # Text that is not UTF-8 is refused only where it is used.
        texts = column.cast(pa.binary()).to_pylist()
        return np.array([None if text is None else text.decode(errors="replace") for text in texts], object)
    if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        filled = column.fill_null(pa.scalar(0).cast(column.type))
        return np.ma.array(np.array(filled), mask=np.array(column.is_null()))
    return np.array(column)
