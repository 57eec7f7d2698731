"""The area of interest: the ground that a user asks for with `area` and `extent`."""

import re
from dataclasses import dataclass

import shapely
from rasterio.crs import CRS

from ..errors import InputError
from ..geo.crs import parse_crs, reproject, reproject_outline
from ..tools.source import Source
from .reading import read_layer

# An extent is absurd if it has this many times the area both of the input and of its reading in QGIS's order.
ABSURD_AREA_RATIO = 25


@dataclass(frozen=True)
class AreaOfInterest:
    area: Source | None = None
    extent: str | None = None

    def __bool__(self) -> bool:
        return bool(self.area or self.extent)

    def outline(
        self, crs: CRS, input_crs: CRS | None = None, footprint: shapely.Geometry | None = None
    ) -> shapely.Geometry | None:
        """What the area and the extent have in common, in `crs`, or None if neither was given.

        An extent that names no CRS is in `input_crs`. The input's `footprint`, in `crs`, serves to
        recognise an extent that was typed in QGIS's order.
        """
        outlines = []
        if self.area:
            polygons = read_layer(self.area).polygons().to(crs)
            outlines.append(shapely.union_all(polygons.geometries))
        if self.extent:
            box, extent_crs = _parse_extent(self.extent)
            extent_crs = extent_crs or input_crs or crs
            if footprint:
                _refuse_qgis_order(box, extent_crs, footprint, crs)
            outlines.append(reproject_outline(box, extent_crs, crs))
        return shapely.intersection_all(outlines) if outlines else None


EVERYWHERE = AreaOfInterest()


def _parse_extent(text: str) -> tuple[shapely.Polygon, CRS | None]:
    numbers, _, crs = text.strip().removesuffix("]").partition("[")
    try:
        west, south, east, north = map(float, re.split(r"[,\s]+", numbers.strip()))
        if not (west < east and south < north):
            raise ValueError(text)
    except ValueError as error:
        raise InputError(
            f"'{text}' is not an extent. Write `extent` as west,south,east,north (not in QGIS's order "
            "xmin,xmax,ymin,ymax), and after it any other CRS in brackets: 3.2,43.3,3.3,43.4 [EPSG:4326]."
        ) from error
    return shapely.box(west, south, east, north), parse_crs(crs) if crs else None


def _refuse_qgis_order(box: shapely.Polygon, box_crs: CRS, footprint: shapely.Geometry, crs: CRS) -> None:
    """Refuse an extent that is absurdly large as we read it, and lies on the input as QGIS would read it."""
    xmin, xmax, ymin, ymax = box.bounds
    meant = shapely.box(xmin, ymin, xmax, ymax)
    if xmin >= xmax or ymin >= ymax or box.area < ABSURD_AREA_RATIO * meant.area:
        return
    ground = reproject(footprint.envelope, crs, box_crs)
    if meant.intersects(ground) and box.area > ABSURD_AREA_RATIO * ground.area:
        raise InputError(
            "`extent` seems to be in QGIS's order, xmin,xmax,ymin,ymax, and so reaches far outside the "
            f"input. Write it as west,south,east,north: {xmin:.12g},{ymin:.12g},{xmax:.12g},{ymax:.12g}."
        )
