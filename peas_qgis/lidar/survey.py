"""The files of a survey: which they are, where they lie, and how to decode them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import laspy
import numpy as np
import shapely
from laspy import DecompressionSelection as Fields
from laspy import LazBackend
from rasterio.crs import CRS

from ..errors import InputError
from ..geo.crs import crs_of
from ..geo.memory import recall, version_of
from ..tools.source import Source
from .georeference import HEIGHT_UNITS_M, read_georeference, stated_height_unit

CHUNK_POINTS = 1_000_000
NEEDED = Fields.base() | Fields.Z | Fields.CLASSIFICATION | Fields.FLAGS | Fields.INTENSITY


@dataclass(frozen=True)
class PointFile:
    path: str
    version: str  # of all the files that it was listed with
    crs: CRS
    height_m: float  # metres in a unit of z
    count: int
    first: shapely.Point
    outline: shapely.Polygon | None  # None if the header's bounds are wrong
    coloured: bool

    def chunks(self, colours: bool) -> Iterator[laspy.ScaleAwarePointRecord]:
        read = 0
        with _reader(
            self.path, NEEDED | Fields.RGB if colours else NEEDED, LazBackend.LazrsParallel
        ) as reader:
            for chunk in reader.chunk_iterator(CHUNK_POINTS):
                read += len(chunk)
                yield chunk
        if read < self.count:
            raise damaged(self.path, f"it holds {read:,} of its {self.count:,} points")


def damaged(path: str, cause: object) -> InputError:
    return InputError(
        f"{path} is cut short, damaged or not a point cloud: {cause}. Copy it again, or leave it out."
    )


def list_survey(sources: list[Source], height_unit: str) -> list[PointFile]:
    """The files that have points. An index that QGIS made beside its source is left out."""
    listed = [file for source in sources for file in _expand(source)]
    version = version_of(listed)
    files = recall(("survey", version, height_unit), lambda: _describe_all(listed, version, height_unit))
    if not files:
        raise InputError(
            f"{sources[0]} holds no points. Choose LAS or LAZ files that do, or a folder of them."
        )
    return files


def _describe_all(listed: list[Source], version: str, height_unit: str) -> list[PointFile]:
    found = {Path(file.path).resolve(): file for file in listed}
    plain = {str(path.with_suffix("")).lower() for path in found}
    kept = [
        file
        for path, file in sorted(found.items())
        if not (str(path).lower().endswith(".copc.laz") and str(path).lower()[:-9] in plain)
    ]
    return [file for source in kept if (file := _describe(source, version, height_unit))]


def _expand(source: Source) -> list[Source]:
    if not source.path.lower().endswith(".vpc"):
        return source.files((".las", ".laz"))
    try:
        return [
            replace(
                source,
                path=str(Path(source.path).parent / asset["href"]),
                assumed_crs=item["properties"].get("proj:wkt2") or source.assumed_crs,
            )
            for item in json.loads(Path(source.path).read_bytes())["features"]
            for name, asset in item["assets"].items()
            if "overview" not in [name, *asset.get("roles", [])]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} is not a valid virtual point cloud. Build it again.") from error


def _describe(source: Source, version: str, height_unit: str) -> PointFile | None:
    with _reader(source.path, Fields.base(), LazBackend.Lazrs) as reader:
        header = reader.header
        if not header.point_count:
            return None
        point = reader.read_points(1)
        first = shapely.Point(point.x[0], point.y[0])
    stored, height_m = read_georeference(header)
    crs = crs_of(source, stored)
    height_m = HEIGHT_UNITS_M.get(height_unit) or height_m or stated_height_unit(crs)
    bounds = shapely.box(*(header.mins - header.scales)[:2], *(header.maxs + header.scales)[:2])
    outline = bounds if np.isfinite(bounds.area) and bounds.intersects(first) else None
    coloured = "red" in header.point_format.dimension_names
    return PointFile(source.path, version, crs, height_m, header.point_count, first, outline, coloured)


@contextmanager
def _reader(path: str, fields: Fields, backend: LazBackend) -> Iterator[laspy.LasReader]:
    try:
        with laspy.open(path, read_evlrs=False) as peek:
            zipped = peek.header.vlrs.get("LasZipVlr")
        # The first LAZ format has no chunks, and lazrs panics on it.
        if zipped and zipped[0].record_data[0] == 1:
            backend = LazBackend.Laszip
        with laspy.open(path, laz_backend=backend, decompression_selection=fields) as reader:
            yield reader
    except (KeyboardInterrupt, GeneratorExit, MemoryError):
        raise
    except BaseException as error:  # a Rust panic is no Exception
        raise damaged(path, error) from error
