"""Coordinate systems, and how many metres of ground their units cover."""

from functools import lru_cache
from typing import Any

import numpy as np
import rasterio.warp
import shapely
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import CRSError

from ..errors import InputError
from ..tools.source import Source

# National grids stay within this of true scale, so their nominal unit is used as it is.
SCALE_TOLERANCE = 0.01
# Beyond this, a square on the map is too far from a square on the ground to work in.
SHAPE_TOLERANCE = 0.03
# A transverse Mercator grid is this far from true scale 2,000 km from its meridian, where nobody uses it.
WORST_ZONE_SCALE = 1.05


def parse_crs(text: str) -> CRS:
    try:
        return CRS.from_user_input(text)
    except CRSError as error:
        raise InputError(f"'{text}' is not a known CRS. Give a code such as EPSG:2154.") from error


def crs_of(source: Source, stored: CRS | str | None) -> CRS:
    """The CRS in which to read a file that stores this one."""
    for candidate in (source.crs, stored, source.assumed_crs):
        crs = parse_crs(candidate) if isinstance(candidate, str) else candidate
        if crs and (crs.is_projected or crs.is_geographic):
            return _shared(crs)
    raise InputError(f"{source} has no CRS that can be read. Name it with `crs`, such as EPSG:2154.")


@lru_cache
def _shared(crs: CRS) -> CRS:
    """The first equal CRS that was seen, so that a thousand tiles do not each hold their own in memory."""
    return crs


def working_crs(crs: CRS, x: float, y: float) -> tuple[CRS, float]:
    """The CRS for rasters near a point (the same, or for degrees the UTM zone), and its unit in metres."""
    if crs.is_projected:
        east_m, north_m = _unit_on_the_ground(crs, x, y)
        nominal_m, true_m = crs.linear_units_factor[1], float(np.sqrt(east_m * north_m))
        if nominal_m > WORST_ZONE_SCALE * true_m and "Transverse_Mercator" in crs.to_wkt():
            raise _outside(crs, x, y)
        if abs(east_m / north_m - 1) < SHAPE_TOLERANCE:
            return crs, nominal_m if abs(true_m / nominal_m - 1) < SCALE_TOLERANCE else float(f"{true_m:.3g}")
    elif abs(x) > 360 or abs(y) > 90:
        raise _outside(crs, x, y)
    (longitude,), (latitude,) = rasterio.warp.transform(crs, "EPSG:4326", [x], [y])
    zone = int((longitude + 180) // 6) % 60 + 1
    return CRS.from_epsg((32600 if latitude >= 0 else 32700) + zone), 1.0


def _unit_on_the_ground(crs: CRS, x: float, y: float) -> tuple[float, float]:
    """How many metres a step of one unit covers at a point, along x and along y."""
    try:
        steps = rasterio.warp.transform(crs, "EPSG:4978", [x, x + 1, x], [y, y, y + 1], [0, 0, 0])
    except CPLE_BaseError as error:
        raise _outside(crs, x, y) from error
    if not np.isfinite(steps).all():  # GDAL stops reporting after its first twenty failures.
        raise _outside(crs, x, y)
    here, *others = np.transpose(steps)
    east_m, north_m = np.linalg.norm(others - here, axis=1)
    return east_m, north_m


def _outside(crs: CRS, x: float, y: float) -> InputError:
    message = (
        f"The coordinates {x:.0f}, {y:.0f} lie far outside the ground that {name_of(crs)} is for, so an "
        "input's CRS is wrong. Set the right one on the layer, or with `crs`."
    )
    if crs.is_projected and x >= 1e6:
        message += (
            f" If the easting begins with a zone number ({x // 1e6:.0f}), choose the CRS that expects one, "
            "such as EPSG:4647 for ETRS89 / UTM zone 32N or EPSG:5650 for zone 33N."
        )
    return InputError(message)


def grid_north(crs: CRS, x: float, y: float) -> float:
    """The bearing of the map's y axis at a point, in degrees clockwise from true north."""
    longitudes, latitudes = rasterio.warp.transform(crs, "EPSG:4326", [x, x], [y, y + 1])
    east, north = np.diff(longitudes)[0] * np.cos(np.radians(latitudes[0])), np.diff(latitudes)[0]
    return float(np.degrees(np.arctan2(east, north)))


def reproject(geometry: Any, source: CRS, target: CRS) -> Any:
    """A geometry, or an array of them, in another CRS."""
    if source == target:
        return geometry

    def move(points: np.ndarray) -> np.ndarray:
        return np.column_stack(rasterio.warp.transform(source, target, *points.T))

    try:
        return shapely.transform(geometry, move)
    except CPLE_BaseError as error:
        raise InputError(
            f"Coordinates cannot be taken from {name_of(source)} to {name_of(target)}. "
            "One input's CRS is probably wrong: set the right one on the layer, or with `crs`."
        ) from error


def reproject_outline(outline: shapely.Geometry, source: CRS, target: CRS) -> shapely.Geometry:
    """As `reproject`, for a polygon whose long edges bend on the way."""
    if source == target:
        return outline
    return reproject(shapely.segmentize(outline, outline.length / 200), source, target)


def name_of(crs: CRS) -> str:
    return crs.to_wkt().split('"')[1]
