"""Surveys of different dates must not be read as one: a tree that was felled between them would stand.

Files of one survey overlap too, as buffered tiles and flight lines do. So overlapping files are refused
only if their GPS times are far apart, or if their names or headers suggest so and their surfaces differ.
"""

import re
from collections.abc import Callable
from itertools import combinations

import numpy as np

from ...errors import InputError
from ...geo.filters import opening
from .blocks import BLOCK_MM, places_of
from .delivery import full_path
from .survey import PointFile

# A survey can take a season or two, with lines that are flown again. The next one is about a year later.
LONGEST_SURVEY_DAYS = 300
YEAR = re.compile(r"(?<!\d)(199\d|20[0-4]\d)(?:[01]\d[0-3]\d)?(?!\d)")  # alone, or as in 20240315
CELL_MM = 2000
CELLS = BLOCK_MM // CELL_MM
CHANGE_M = 2.5  # A tree or a building came or went.
# Tiles that only adjoin share one row of cells, and flight lines differ along one at eaves.
HALF_PATCH_PX = 1
MOST_BLOCKS = 256  # This is about a square kilometre, and takes a few seconds to compare.

# The records of some runs, which are all of one file and one block.
ReadRecords = Callable[[np.ndarray], np.ndarray]


def refuse_mixed_dates(files: list[PointFile], runs: np.ndarray, read_records: ReadRecords) -> None:
    """Raise an InputError if files of two dates cover the same ground. `runs` are in block order."""
    candidates = _shared_blocks(files, runs)
    # The blocks in which both files have the most points come first, so that seams do not use up the sample.
    candidates.sort(key=lambda pair: -min(part["count"].sum() for part in pair))
    for first_runs, second_runs in candidates[:MOST_BLOCKS]:
        first, second = files[first_runs["file"][0]], files[second_runs["file"][0]]
        first_records, second_records = read_records(first_runs), read_records(second_runs)
        if _flown_apart(first, second):
            in_conflict = _cover_same_ground(first_records, second_records)
        else:
            in_conflict = _surfaces_differ(first_records, second_records)
        if in_conflict:
            raise InputError(
                f"{first.source} and {second.source} cover the same ground at different dates. "
                "Give `points` the files of one survey, such as one year's folder."
            )


def _shared_blocks(files: list[PointFile], runs: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each block, the runs of each two of its files that may be of different dates."""
    new_block = (np.diff(runs["row"]) != 0) | (np.diff(runs["column"]) != 0)
    years = [set(YEAR.findall(str(full_path(file.source)))) for file in files]
    pairs = []
    for block in np.split(runs, np.flatnonzero(new_block) + 1):
        for a, b in combinations(sorted(set(block["file"])), 2):
            written_apart = abs(files[a].written_day - files[b].written_day) > LONGEST_SURVEY_DAYS
            if _flown_apart(files[a], files[b]) or written_apart or years[a] != years[b]:
                pairs.append((block[block["file"] == a], block[block["file"] == b]))
    return pairs


def _flown_apart(first: PointFile, second: PointFile) -> bool:
    return abs(first.flown_day - second.flown_day) > LONGEST_SURVEY_DAYS


def _cover_same_ground(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two files have different points on one patch. The buffers of tiles hold the same points."""
    first_places, second_places = places_of(first), places_of(second)
    first_top = _tops(first[~np.isin(first_places, second_places)])
    second_top = _tops(second[~np.isin(second_places, first_places)])
    return bool(opening(np.isfinite(first_top) & np.isfinite(second_top), HALF_PATCH_PX).any())


def _surfaces_differ(first: np.ndarray, second: np.ndarray) -> bool:
    difference = np.abs(_tops(first) - _tops(second))
    return bool(opening(difference > CHANGE_M, HALF_PATCH_PX).any())


def _tops(records: np.ndarray) -> np.ndarray:
    """The highest elevation in each cell of a block, or NaN."""
    tops = np.full((CELLS, CELLS), np.nan, np.float32)
    np.fmax.at(tops, (records["y"] // CELL_MM, records["x"] // CELL_MM), records["z"])
    return tops
