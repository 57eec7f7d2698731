"""The CRS and the unit of heights that a LAS header states."""

import struct

import rasterio
from laspy import LasHeader
from rasterio.crs import CRS
from rasterio.errors import RasterioError

from ...geo.units import split_crs

WKT, KEYS, DOUBLES, TEXTS = 2112, 34735, 34736, 34737  # record ids; the last three are TIFF tags too
VERTICAL_UNITS_KEY = 4099
EPSG_UNITS_M = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937, 1033: 0.01, 1025: 0.001}


def read_georeference(header: LasHeader) -> tuple[CRS | None, float | None]:
    """The horizontal CRS and the metres in a unit of height, each None if it is not stated."""
    records = {
        record.record_id: bytes(record.record_data_bytes())
        for record in [*header.vlrs, *(header.evlrs or [])]
        if record.user_id == "LASF_Projection"
    }
    keys = [key for key in struct.iter_unpack("<4H", records.get(KEYS, b"")[8:]) if key[0]]
    by_wkt = split_crs(records.get(WKT, b"").decode(errors="replace").strip("\0 \n"))
    by_keys = _from_keys(keys, records)
    preferred, other = (by_wkt, by_keys) if header.global_encoding.wkt else (by_keys, by_wkt)
    crs, height_m = preferred or other or (None, None)
    by_key = next((EPSG_UNITS_M.get(value) for key, _, _, value in keys if key == VERTICAL_UNITS_KEY), None)
    return crs, height_m if header.global_encoding.wkt and height_m else by_key or height_m


def _from_keys(keys: list[tuple[int, ...]], records: dict[int, bytes]) -> tuple[CRS, float | None] | None:
    """GDAL reads GeoTIFF keys in full, user-defined CRSs included, so give them to it as a TIFF."""
    if not keys:
        return None
    directory = b"".join(struct.pack("<4H", *key) for key in [(1, 1, 0, len(keys)), *sorted(keys)])
    texts = records.get(TEXTS, b"").replace(b"\0", b"|").ljust(8) + b"\0"
    doubles = records.get(DOUBLES) or bytes(8)
    arrays = [(KEYS, 3, 2, directory), (DOUBLES, 12, 8, doubles), (TEXTS, 2, 1, texts)]
    one_pixel = {256: 1, 257: 1, 258: 8, 262: 1, 273: 0, 279: 1}
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in one_pixel.items()]
    data = b""
    for tag, kind, size, content in arrays:
        entries.append(struct.pack("<HHII", tag, kind, len(content) // size, 8 + len(data)))
        data += content
    header = b"II*\0" + struct.pack("<I", 8 + len(data))
    tag_table = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    tiff = rasterio.MemoryFile(header + data + tag_table)
    try:
        with rasterio.Env(GTIFF_REPORT_COMPD_CS="YES"), tiff, tiff.open() as dataset:
            return split_crs(dataset.crs.to_wkt()) if dataset.crs else None
    except RasterioError:
        return None
