"""The files of a survey: which they are, where they lie, and how to decode them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import laspy
import numpy as np
import shapely
from laspy import DecompressionSelection as Fields
from laspy import LazBackend
from rasterio.crs import CRS

from ...errors import InputError
from ...geo.crs import crs_of
from ...geo.units import UNITS_M, stated_height_unit, vertical_unit
from ...runtime.cache import cached, version_of
from ...tools.source import Source
from .delivery import full_path, list_tiles, open_tile
from .georeference import read_georeference

CHUNK_POINTS = 1_000_000
NEEDED = Fields.base() | Fields.Z | Fields.CLASSIFICATION | Fields.FLAGS | Fields.INTENSITY
DATED_POINTS = 100  # A file's date is the median of this many, since its first point may be a made-up one.
DAY_S = 86_400
GPS_ADJUSTMENT_S = 10**9  # LAS stores GPS time less this, though some writers do not subtract it.


@dataclass(frozen=True)
class PointFile:
    source: Source
    version: str  # of all the files that it was listed with
    crs: CRS
    height_m: float  # metres in a unit of z
    states_unit: bool  # whether its header or a vertical CRS names that unit
    count: int
    first: shapely.Point
    outline: shapely.Polygon | None  # None if the header's bounds are wrong
    coloured: bool
    flown_day: float  # by its GPS times, or NaN if they do not tell the date
    written_day: float  # by its header, or NaN

    def chunks(self, colours: bool) -> Iterator[laspy.ScaleAwarePointRecord]:
        read = 0
        fields = NEEDED | Fields.RGB if colours else NEEDED
        with _reader(self.source, fields, LazBackend.LazrsParallel) as reader:
            for chunk in reader.chunk_iterator(CHUNK_POINTS):
                read += len(chunk)
                yield chunk
        if read < self.count:
            raise damaged(self.source, f"it holds {read:,} of its {self.count:,} points")


def damaged(source: Source, cause: object) -> InputError:
    return InputError(
        f"{source} is cut short, damaged or not a point cloud: {cause}. Copy it again, or leave it out."
    )


def list_survey(sources: list[Source], height_unit: str) -> list[PointFile]:
    """The files that have points. An index that QGIS made beside its source is left out."""
    listed = [file for source in sources for file in list_tiles(source)]
    version = version_of(listed)
    files = cached(("survey", version, height_unit), lambda: _describe_all(listed, version, height_unit))
    if not files:
        raise InputError(
            f"{sources[0]} holds no points. Choose LAS or LAZ files that do, or a folder of them."
        )
    return files


def _describe_all(listed: list[Source], version: str, height_unit: str) -> list[PointFile]:
    found = {full_path(file).resolve(): file for file in listed}
    indexes = {f"{path.with_suffix('')}.copc.laz".lower() for path in found}
    kept = [file for path, file in sorted(found.items()) if str(path).lower() not in indexes]
    return [file for source in kept if (file := _describe(source, version, height_unit))]


def _describe(source: Source, version: str, height_unit: str) -> PointFile | None:
    with _reader(source, Fields.base() | Fields.GPS_TIME, LazBackend.Lazrs) as reader:
        header = reader.header
        if not header.point_count:
            return None
        points = reader.read_points(DATED_POINTS)
        first = shapely.Point(points.x[0], points.y[0])
    stored, stated_m = read_georeference(header)
    crs = crs_of(source, stored)
    height_m = UNITS_M.get(height_unit) or stated_m or stated_height_unit(crs)
    bounds = shapely.box(*(header.mins - header.scales)[:2], *(header.maxs + header.scales)[:2])
    return PointFile(
        source,
        version,
        crs,
        height_m,
        bool(stated_m or vertical_unit(crs)),
        header.point_count,
        first,
        outline=bounds if np.isfinite(bounds.area) and bounds.intersects(first) else None,
        coloured="red" in header.point_format.dimension_names,
        flown_day=_flown_day(points),
        written_day=header.creation_date.toordinal() if header.creation_date else np.nan,
    )


def _flown_day(points: laspy.ScaleAwarePointRecord) -> float:
    """Days of adjusted GPS time. The header's flag for it is often wrong, so the values decide."""
    if "gps_time" not in points.point_format.dimension_names:
        return np.nan
    seconds = float(np.median(points.gps_time))
    if 0 <= seconds <= 7 * DAY_S:  # These count from the start of a week that the file does not name.
        return np.nan
    return (seconds - GPS_ADJUSTMENT_S if seconds > GPS_ADJUSTMENT_S else seconds) / DAY_S


@contextmanager
def _reader(source: Source, fields: Fields, backend: LazBackend) -> Iterator[laspy.LasReader]:
    try:
        with open_tile(source) as stream:
            compression = laspy.LasHeader.read_from(stream).vlrs.get("LasZipVlr")
            # The first LAZ format has no chunks, and lazrs panics on it.
            if compression and compression[0].record_data[0] == 1:
                backend = LazBackend.Laszip
            stream.seek(0)
            with laspy.open(stream, laz_backend=backend, decompression_selection=fields) as reader:
                yield reader
    except (KeyboardInterrupt, GeneratorExit, MemoryError):
        raise
    except BaseException as error:  # A panic in the Rust decoder does not derive from Exception.
        raise damaged(source, error) from error
