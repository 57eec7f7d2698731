"""The one pass over a file: its points, in metres, sorted into square blocks on disk.

LAZ cannot be read by window, and blocks can. Keeping points rather than per-cell sums takes about as
much space, and lets noise, duplicates and a true sliding circle be handled exactly.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numba
import numpy as np
import pyproj
import shapely

from ...geo.grid import Grid
from .survey import PointFile, damaged

BLOCK_MM = 64_000
# East and south of the block's corner in millimetres, elevation in metres, and the rest as in LAS.
RECORD = np.dtype(
    [("x", "u2"), ("y", "u2"), ("z", "f4"), ("intensity", "u2"), ("returns", "u1"), ("kind", "u1")]
)
UNCLASSIFIED, BUILDINGS, WATER = 1, 6, 9
RETURNS, LAST = 15, 16  # in `returns`: the pulse's number of returns, and whether this is its last
RGB_BYTES = 6
# A block's points from one chunk of one file: their bounds in millimetres east and south, and the bytes
# at which their records and their colours start.
RUN_FIELDS = ("column", "row", "file", "start", "count", "west", "north", "east", "south", "colours")
RUN = np.dtype([(name, "i8") for name in RUN_FIELDS])
GROUND, LOW_NOISE, HIGH_NOISE = 2, 7, 18
ARTEFACTS = (65, 66)  # IGN's classes for false and virtual points
FAR_M = 1000


@dataclass(frozen=True)
class Sorted:
    """What the pass over one file found."""

    store: Path | IO[bytes]  # each chunk's records, and after them their colours if it has any
    runs: np.ndarray
    kinds: np.ndarray  # the number of points in each class: a row of last returns, and a row of the others
    brightest: int  # of its colours; 0 if it has none


def sort_file(
    file: PointFile, lattice: Grid, colours: bool, stream: IO[bytes]
) -> tuple[np.ndarray, np.ndarray, int]:
    """Write a file's points in `lattice`'s CRS, and return the rest of its `Sorted`."""
    colours = colours and file.coloured
    mover = None
    if file.crs != lattice.crs:
        mover = pyproj.Transformer.from_crs(file.crs.to_wkt(), lattice.crs.to_wkt(), always_xy=True)
    to_mm = 1000 * lattice.unit_m * np.array([1, -1])
    all_runs, kinds, brightest = [], np.zeros((2, 256), int), 0
    for chunk in file.chunks(colours):
        raw, modern = chunk.array, chunk.point_format.id >= 6
        x, y, scale, offset = raw["X"], raw["Y"], chunk.scales[:2], chunk.offsets[:2]
        if mover:
            x, y = np.nan_to_num(mover.transform(np.asarray(chunk.x), np.asarray(chunk.y)), posinf=0)
            scale, offset = np.ones(2), np.zeros(2)
        records, order, table = _sort(
            x, y, raw["Z"],
            np.array([*scale * to_mm, chunk.scales[2] * file.height_m]),
            np.array([*offset * to_mm, chunk.offsets[2] * file.height_m]),
            raw["intensity"], raw["bit_fields"],
            raw["classification" if modern else "raw_classification"],
            raw["classification_flags" if modern else "raw_classification"],
            modern, kinds,
        )  # fmt: skip
        runs = table.view(RUN)[:, 0]
        if file.outline and not mover:
            _check_bounds(file, runs, lattice)
        runs["colours"] = stream.tell() + records.nbytes + RGB_BYTES * runs["start"]
        runs["start"] = stream.tell() + RECORD.itemsize * runs["start"]
        stream.write(records.data)
        if colours:
            values = np.column_stack([raw[band][order] for band in ("red", "green", "blue")])
            brightest = max(brightest, int(values.max(initial=0)))
            stream.write(values.data)
        all_runs.append(runs)
    return np.concatenate(all_runs), kinds, brightest


def _check_bounds(file: PointFile, runs: np.ndarray, lattice: Grid) -> None:
    """Damaged LAZ can decode without complaint, to points all over the world."""
    far = shapely.distance(file.outline, run_outlines(runs, lattice)) * lattice.unit_m > FAR_M
    if far.sum() > 20 and np.median(runs["count"][far]) < 10:
        raise damaged(file.source, "its points are scattered far outside its bounds")


def places_of(records: np.ndarray) -> np.ndarray:
    """Each record's x, y and z as one number, by which a point that two files hold is recognised."""
    return records.view([("place", "u8"), ("rest", "u4")])["place"]


def run_outlines(runs: np.ndarray, lattice: Grid) -> np.ndarray:
    mm, hair = 1000 * lattice.unit_m, 0.01  # A lone point needs some area, but must not add a row of cells.
    east, south = runs["east"] + hair, runs["south"] + hair
    return shapely.box(runs["west"] / mm, -south / mm, east / mm, -runs["north"] / mm)


@numba.njit(nogil=True, cache=True)
def _sort(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    scale: np.ndarray,
    offset: np.ndarray,
    intensity: np.ndarray,
    bits: np.ndarray,
    classes: np.ndarray,
    flags: np.ndarray,
    modern: bool,
    kinds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort by block that drops flagged noise and withheld points. It adds to `kinds`."""
    class_mask, withheld, return_bits = (255, 4, 4) if modern else (31, 128, 3)
    slots = np.full(len(x), -1, np.int32)
    table = np.empty((len(x), 10), np.int64)  # as RUN; only the rows that are used take memory
    known = {(0, 0): -1}
    known.clear()
    slot = -1
    for i in range(len(x)):
        kind = classes[i] & class_mask
        if flags[i] & withheld or kind in (LOW_NOISE, HIGH_NOISE) or kind in ARTEFACTS:
            continue
        east, south = round(x[i] * scale[0] + offset[0]), round(y[i] * scale[1] + offset[1])
        column, row = east // BLOCK_MM, south // BLOCK_MM
        if slot < 0 or column != table[slot, 0] or row != table[slot, 1]:
            if (column, row) not in known:
                table[len(known)] = (column, row, 0, 0, 0, east, south, east, south, 0)
                known[column, row] = len(known)
            slot = known[column, row]
        slots[i] = slot
        table[slot, 4] += 1
        table[slot, 5], table[slot, 6] = min(table[slot, 5], east), min(table[slot, 6], south)
        table[slot, 7], table[slot, 8] = max(table[slot, 7], east), max(table[slot, 8], south)
    table = table[: len(known)].copy()
    table[:, 3] = np.cumsum(table[:, 4]) - table[:, 4]
    places = table[:, 3].copy()
    records, order = np.empty(table[:, 4].sum(), RECORD), np.empty(table[:, 4].sum(), np.int32)
    for i in range(len(x)):
        slot = slots[i]
        if slot < 0:
            continue
        record, order[places[slot]] = records[places[slot]], i
        places[slot] += 1
        record["x"] = round(x[i] * scale[0] + offset[0]) - table[slot, 0] * BLOCK_MM
        record["y"] = round(y[i] * scale[1] + offset[1]) - table[slot, 1] * BLOCK_MM
        record["z"] = z[i] * scale[2] + offset[2]
        record["intensity"], record["kind"] = intensity[i], classes[i] & class_mask
        number, count = bits[i] & (2**return_bits - 1), bits[i] >> return_bits & (2**return_bits - 1)
        record["returns"] = count | (LAST if number >= count else 0)
        kinds[int(number < count), record["kind"]] += 1
    return records, order, table
