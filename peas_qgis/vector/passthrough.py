"""Copying a user's features to a GeoPackage exactly as they are, with fields of ours after their own.

They travel as Arrow batches, so keys, 64-bit integers, time zones, lists, curves and heights all survive.
"""

import warnings
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import shapely

from ..errors import writing
from ..geo.crs import crs_of
from ..tools.source import Source
from .geopackage import FORMAT
from .layer import not_utf8
from .multipart import split_parts
from .plain_paths import plain_path
from .reading import choose_layer, open_batches

# By their code in well-known binary. 1000 is added for heights. GDAL is told nothing of curves.
KINDS = {1: "Point", 2: "LineString", 3: "Polygon", 4: "MultiPoint", 5: "MultiLineString", 6: "MultiPolygon"}
MULTI = 3  # added to a kind's code gives that of its collection


def copy_features(
    source: Source, path: Path, table: str, new: dict[str, np.ndarray], tags: dict[str, str]
) -> None:
    """Write a layer as a new table. Each of the `new` fields has a value for every feature, in order."""
    layer = choose_layer(source)
    kind, is_mixed = _geometry_kind(source, layer)
    with open_batches(source, layer, with_fids=True) as (about, batches):
        first = next(batches)
        own = _own_names(list(about["fields"]), list(new))
        is_named_key = about["fid_column"] not in ("OGC_FID", *about["fields"])
        key = _free_name(about["fid_column"] if is_named_key else "fid", [*own, *new])
        geometry = _free_name("geom", [key, *own, *new])
        # A Shapefile's fids merely count its rows from 0, and a GeoPackage counts from 1.
        counts_rows = not is_named_key and first[0].to_pylist() == list(range(len(first)))
        shift = int(counts_rows and not _states_ids(source))

        def converted() -> Iterator[pa.RecordBatch]:
            done = 0
            for batch in chain([first], batches):
                fids, *values, shapes = batch.columns
                columns = [pc.add(fids, shift), *values, _as_multi(shapes) if is_mixed else shapes]
                fields = map(pa.Field.with_name, batch.schema, [key, *own, geometry])
                batch = pa.record_batch(columns, pa.schema(fields))
                for name, column in new.items():
                    batch = batch.append_column(name, _as_arrow(column[done : done + len(batch)]))
                done += len(batch)
                yield batch

        stream = converted()
        head = next(stream)
        with (
            writing(pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError),
            warnings.catch_warnings(action="ignore"),  # that it registers the extension for curves
            plain_path(path) as plain,
        ):
            pyogrio.raw.write_arrow(
                pa.RecordBatchReader.from_batches(head.schema, chain([head], stream)),
                plain,
                layer=table,
                geometry_name=geometry,
                geometry_type=kind,
                crs=crs_of(source, about["crs"]).to_wkt(),
                append=path.exists(),
                layer_metadata=tags,
                layer_options={"FID": key, "GEOMETRY_NAME": geometry},
                **FORMAT,
            )


def _states_ids(source: Source) -> bool:
    """Whether it is GeoJSON whose features have ids. GDAL gives those just as it gives row numbers."""
    path = Path(source.path)
    return "json" in path.suffix.lower() and path.is_file() and b'"id"' in path.read_bytes()


def split_copy(source: Source, path: Path) -> Source:
    """A copy of a layer in which a feature that collects several points or cars is one feature for each."""
    layer = choose_layer(source)
    with open_batches(source, layer, with_fids=True) as (about, batches):
        crs = crs_of(source, about["crs"])
        # The key no longer tells the features apart, so it becomes a field.
        fields = list(about["fields"])
        names = _own_names([*fields, _free_name(about["fid_column"] or "fid", fields)], ["fid", "geom"])
        for batch in batches:
            parts, owners = split_parts(shapely.from_wkb(batch[-1], on_invalid="fix"), crs)
            fids, *values, _ = batch.take(owners).columns
            table = pa.table([*values, fids, pa.array(shapely.to_wkb(parts), pa.binary())], [*names, "geom"])
            with writing(pyogrio.errors.DataSourceError), plain_path(path) as plain:
                pyogrio.raw.write_arrow(
                    table, plain, layer="parts", geometry_name="geom", geometry_type="Unknown",
                    crs=crs.to_wkt(), append=path.exists(), **FORMAT,
                )  # fmt: skip
    return Source(str(path), "parts", title=str(source))


def check_copyable(source: Source) -> None:
    """Refuse text that is not UTF-8, which a GeoPackage cannot hold."""
    with open_batches(source, choose_layer(source)) as (_, batches):
        for batch in batches:
            try:
                batch.validate(full=True)
            except pa.ArrowInvalid as error:
                raise not_utf8(source) from error


def _geometry_kind(source: Source, layer: str) -> tuple[str, bool]:
    """The narrowest type of table for these geometries, and whether single ones must become collections."""
    codes = set()
    with open_batches(source, layer, fields=[]) as (about, batches):
        for batch in batches:
            headers = pc.binary_slice(batch[-1].drop_null(), 1, 5).unique()
            codes |= {int.from_bytes(header, "little") for header in headers.to_pylist()}
    if not codes:
        return about["geometry_type"], False
    is_mixed = codes == {min(codes), min(codes) + MULTI} and min(codes) % 1000 <= MULTI
    dimensions, code = divmod(max(codes), 1000)
    if (len(codes) > 1 and not is_mixed) or code not in KINDS or dimensions > 1:
        return "Unknown", False
    return KINDS[code] + " Z" * dimensions, is_mixed


def _as_multi(shapes: pa.Array) -> pa.Array:
    """Each single geometry wrapped as a collection of one. Its coordinates are not touched."""

    def wrapped(wkb: bytes) -> bytes:
        code = int.from_bytes(wkb[1:5], "little")
        header = b"\x01" + (code + MULTI).to_bytes(4, "little") + (1).to_bytes(4, "little")
        return header + wkb if code % 1000 <= MULTI else wkb

    return pa.array([wkb and wrapped(wkb) for wkb in shapes.to_pylist()], shapes.type)


def _as_arrow(values: np.ndarray) -> pa.Array:
    """NaN and masked values become NULL. Objects are text."""
    kind = pa.string() if values.dtype == object else None
    return pa.array(np.ma.getdata(values), kind, np.ma.getmaskarray(values), from_pandas=True)


def _own_names(names: list[str], new: list[str]) -> list[str]:
    """A field whose name is needed, or differs from another's only in letter case, becomes NAME_1."""
    chosen: list[str] = []
    for name in names:
        is_free = name.casefold() not in map(str.casefold, [*chosen, *new])
        chosen.append(name if is_free else _free_name(name, [*names, *chosen, *new]))
    return chosen


def _free_name(name: str, taken: list[str]) -> str:
    candidates = chain([name], (f"{name}_{number}" for number in count(1)))
    return next(free for free in candidates if free.casefold() not in map(str.casefold, taken))
