"""Units of height: their names, and the unit that a CRS states."""

import re

import pyproj
from rasterio.crs import CRS

# The US survey foot is two parts in a million longer than the foot, which no label can show.
UNITS_M = {"metre": 1.0, "foot": 0.3048, "decimetre": 0.1, "centimetre": 0.01, "millimetre": 0.001}
UNIT_NAMES = {
    "metre": "m meter meters metre metres mètre mètres metro metros",
    "foot": "ft foot feet ftus usft usfeet",
    "decimetre": "dm decimeter decimeters decimetre decimetres",
    "centimetre": "cm centimeter centimeters centimetre centimetres",
    "millimetre": "mm millimeter millimeters millimetre millimetres",
}


def named_unit_m(text: str) -> float | None:
    """Metres in the unit that a band's description of it names, such as "US survey foot" or "cm"."""
    for word in re.findall(r"[^\W\d_]+", text.lower()):
        for unit, names in UNIT_NAMES.items():
            if word in names.split():
                return UNITS_M[unit]
    return None


def stated_height_unit(crs: CRS) -> float:
    """Metres in a unit of height: the CRS's vertical unit, else its horizontal one, else the metre."""
    return vertical_unit(crs) or (crs.linear_units_factor[1] if crs.is_projected else 1.0)


def vertical_unit(crs: CRS) -> float | None:
    """Metres in a unit of the CRS's vertical axis, if it has one."""
    return (split_crs(crs.to_wkt()) or (None, None))[1]


def split_crs(text: str) -> tuple[CRS, float | None] | None:
    """The horizontal part of a CRS in WKT, and the metres in its vertical unit. None if it is unreadable."""
    try:
        crs = pyproj.CRS.from_wkt(text)
    except pyproj.exceptions.CRSError:
        return None
    height_m = next((axis.unit_conversion_factor for axis in crs.axis_info if axis.direction == "up"), None)
    flat = crs.sub_crs_list[0] if crs.is_compound else crs
    flat = (flat.source_crs or flat if flat.is_bound else flat).to_2d()
    return (CRS.from_wkt(flat.to_wkt()), height_m) if flat.is_projected or flat.is_geographic else None
