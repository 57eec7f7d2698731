"""Tables whose rows are points: a CSV or a spreadsheet with a column for each coordinate."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np
import shapely

from ..errors import InputError
from ..tools.source import Source

if TYPE_CHECKING:
    import pyarrow as pa

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".ods")
GROUPING = re.compile(r"([.,'])(?=\d{3}[.,'])")  # a mark that another follows, so it is not the decimal one
IN_DEGREES = (("longitude", "latitude"), ("lon", "lat"), ("long", "lat"), ("lng", "lat"))
IN_ANY_CRS = (
    ("x", "y"),
    ("easting", "northing"),
    ("east", "north"),
    ("point_x", "point_y"),
    ("x_coord", "y_coord"),
    ("xcoord", "ycoord"),
    ("coord_x", "coord_y"),
)


@dataclass(frozen=True)
class Coordinates:
    """The two columns, and the CRS if their names tell it."""

    x: str
    y: str
    crs: str | None


def find_coordinates(headings: Iterable[str], has_crs: bool) -> Coordinates | None:
    """Of a table with both kinds, x and y serve if the user named a CRS, and degrees otherwise."""
    columns = {_plain(heading): heading for heading in headings}
    for x, y in (*IN_ANY_CRS, *IN_DEGREES) if has_crs else (*IN_DEGREES, *IN_ANY_CRS):
        if x in columns and y in columns:
            return Coordinates(columns[x], columns[y], "EPSG:4326" if (x, y) in IN_DEGREES else None)
    return None


def with_points(batch: "pa.RecordBatch", coordinates: Coordinates, source: Source) -> "pa.RecordBatch":
    """The rows that are not blank, with a last column of points. A row with no coordinates has no point."""
    import pyarrow as pa

    headings, cells = batch.schema.names, [_cells(column) for column in batch.columns]
    # Of two columns with one heading, the first counts.
    columns = {name: cells[headings.index(name)] for name in (coordinates.x, coordinates.y)}
    # One mark alone, as in 563,700, is the decimal one, unless another cell shows that it groups digits.
    grouping = {mark for column in columns.values() for cell in column for mark in GROUPING.findall(cell)}
    x, y = ([_number(cell, grouping, name, source) for cell in column] for name, column in columns.items())
    points = np.where(np.isfinite(x) & np.isfinite(y), shapely.points(x, y), np.array(None))
    own_cells = [column for name, column in zip(headings, cells, strict=True) if name != "OGC_FID"]
    is_filled = [any(row) for row in zip(*own_cells, strict=True)]
    batch = batch.append_column("wkb_geometry", pa.array(shapely.to_wkb(points), pa.binary()))
    return batch.filter(pa.array(is_filled, pa.bool_()))


def _plain(heading: str) -> str:
    """A heading in lower case, without a unit in brackets."""
    return "_".join(re.sub(r"[(\[].*", "", heading).casefold().split())


def _cells(column: "pa.Array") -> list[str]:
    texts = column.cast("string").cast("binary").fill_null(b"")
    return [text.decode(errors="replace").strip() for text in texts.to_pylist()]


def _number(cell: str, grouping: set[str], column: str, source: Source) -> float:
    """Spreadsheets write 563,700.5 or 563 700,5 or 563.700,5."""
    digits = "".join(normalize("NFKC", cell).split()).replace("\N{MINUS SIGN}", "-")
    for mark in grouping:
        digits = re.sub(rf"[{mark}](?=\d{{3}}(\D|$))", "", digits)
    try:
        return float(digits.replace(",", ".") or "nan")
    except ValueError as error:
        raise InputError(
            f"The column '{column}' of {source} holds '{cell}', which is not a coordinate. "
            "Correct or delete that row."
        ) from error
