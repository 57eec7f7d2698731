"""Where a run's files are sorted: in its scratch folder or, for a batch's rows, in files that they share."""

import shutil
import weakref
from collections.abc import Hashable
from functools import partial
from pathlib import Path

from ...errors import InputError
from ...geo.grid import Grid
from ...runtime.folders import nameless_file
from ...runtime.progress import log
from ...runtime.tiles import cores, run_tiles
from ...runtime.workspace import Workspace
from .blocks import RECORD, RGB_BYTES, Sorted, sort_file
from .survey import PointFile

MOST_THREADS = 4  # lazrs already decodes each file on all cores
MOST_KEPT_FILES, MOST_KEPT_POINTS = 64, 100_000_000

_kept: dict[Hashable, Sorted] = {}


def sort_files(
    files: list[PointFile], lattice: Grid, colours: bool, workspace: Workspace, keep: bool
) -> list[Sorted]:
    """With `keep`, a few files stay sorted for the next row of a batch, which is likely to need the same."""
    points = sum(file.count for file in files)
    log.info(f"Reading {points:,} points in {len(files):,} files")
    few = len(files) <= MOST_KEPT_FILES and points <= MOST_KEPT_POINTS
    if few and keep and not workspace.scheduler:
        return _sort_and_keep(files, lattice, colours)
    _kept.clear()
    needed, free = points * (RECORD.itemsize + RGB_BYTES * colours), shutil.disk_usage(workspace.scratch).free
    if needed > free:
        raise InputError(
            f"Sorting {points:,} points takes {needed / 1e9:,.1f} GB for a while, and the output's disk has "
            f"{free / 1e9:,.1f} GB free. Put `output` on another disk, or work in parts with `extent`."
        )
    work = [(file, workspace.scratch / f"{number}.points") for number, file in enumerate(files)]
    sort = partial(_sort_to_path, lattice, colours)
    return [result for _, result in run_tiles(sort, work, workspace.scheduler, min(cores(), MOST_THREADS))]


def _sort_to_path(lattice: Grid, colours: bool, work: tuple[PointFile, Path]) -> Sorted:
    file, path = work
    with path.open("wb") as stream:
        return Sorted(path, *sort_file(file, lattice, colours, stream))


def _sort_and_keep(files: list[PointFile], lattice: Grid, colours: bool) -> list[Sorted]:
    global _kept  # noqa: PLW0603

    def sort(file: PointFile) -> Sorted:
        if earlier := _kept.get((file, lattice, colours)):
            return earlier
        stream = nameless_file()
        result = Sorted(stream, *sort_file(file, lattice, colours, stream))
        weakref.finalize(result, stream.close)
        stream.flush()
        return result

    results = [result for _, result in run_tiles(sort, files, threads=min(cores(), MOST_THREADS))]
    _kept = {(file, lattice, colours): result for file, result in zip(files, results, strict=True)}
    return results
