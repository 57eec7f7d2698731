"""A survey that has been sorted into blocks, and can be read by window."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO

import numba
import numpy as np
import shapely

from ...errors import InputError
from ...geo.crs import reproject_outline, working_crs
from ...geo.grid import Grid
from ...geo.region import Region, choose_region, no_overlap
from ...runtime.tiles import cores
from ...runtime.workspace import Workspace
from ...tools.source import Source
from ...vector.area import AreaOfInterest
from .blocks import BLOCK_MM, BUILDINGS, GROUND, RECORD, WATER, places_of, run_outlines
from .dates import refuse_mixed_dates
from .sorting import sort_files
from .survey import PointFile, list_survey

# As RECORD, but east and south of the window's corner.
POINT = np.dtype([("x", "i4"), ("y", "i4"), *RECORD.descr[2:]])
# More bits in a point's `returns`, which tell of its file: the ground class can be trusted; class 6 sets
# buildings apart; or class 6 holds the trees too, or in their place.
HAS_GROUND, HAS_BUILDINGS, MISCLASSED = 32, 64, 128
ROOF_SPLIT_SHARE = 0.2  # Fewer of the pulses than this go on past the eaves of opaque roofs.
TOKEN_SHARE = 0.002  # A class with a smaller share of the points than this was not really classified.
CLUTTER_SHARE = 0.02  # of the points on buildings. Every town has more than this on cars, fences and plants.
CONTEXT_M = 60  # Files this near the area are read, so that its edge is labelled like any other place.
TERRAIN_CONTEXT_M = 400
MOST_TILE_POINTS = 5_000_000
TILE_MEMORY_THREADS = 6  # This many full tiles stay within 2 GiB.

PairMm = tuple[int, int]  # millimetres east and south


@dataclass(frozen=True)
class Cloud:
    name: str
    files: list[PointFile]
    stores: list[Path | IO[bytes]]  # for each file
    lattice: Grid
    runs: np.ndarray  # in the order of row, column and file
    trust: np.ndarray  # for each file, its HAS_GROUND, HAS_BUILDINGS and MISCLASSED bits
    brightest: np.ndarray  # for each file
    wanted: shapely.Geometry | None
    footprint: shapely.Geometry  # the blocks that hold points, and the gaps that they enclose
    density: float  # points in a square metre of a well-filled block

    @property
    def threads(self) -> int:
        return min(cores(), TILE_MEMORY_THREADS)

    def region(self, resolution_m: float) -> Region:
        """The wanted ground, in cells of this size."""
        grid = self.lattice.with_cells(resolution_m).around(self.footprint.bounds)
        ground = self.footprint.buffer(20 / grid.unit_m, join_style="mitre")
        return choose_region(grid, ground, self.wanted, self.name)

    def tile_px(self, most_px: int, resolution_m: float) -> int:
        """The size of tile whose points fit in memory."""
        fitting = np.sqrt(MOST_TILE_POINTS / self.density) / resolution_m
        return min(most_px, max(2 ** int(np.log2(fitting)), 32))

    def read(self, grid: Grid, colours: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The points in a window, and their colours as bytes if they are asked for."""
        cell_mm = round(1000 * grid.cell_m, 6)
        west, north = corner_mm(grid)
        width, height = (int(np.ceil(n * cell_mm)) for n in (grid.width, grid.height))
        first, last = np.searchsorted(self.runs["row"], [north // BLOCK_MM, (north + height) // BLOCK_MM + 1])
        runs = self.runs[first:last]
        runs = runs[(runs["east"] >= west) & (runs["west"] < west + width)]
        runs = runs[(runs["south"] >= north) & (runs["north"] < north + height)]
        points = np.empty(runs["count"].sum(), POINT)
        rgb = np.zeros((len(points) if colours else 0, 3), np.uint8)
        stores = {file: _words_of(self.stores[file]) for file in np.unique(runs["file"])}
        filled = 0
        for (column, row), block in groupby(runs, key=lambda run: (run["column"], run["row"])):
            offset = column * BLOCK_MM - west, row * BLOCK_MM - north
            earlier: list[np.ndarray] = []
            for file, group in groupby(block, key=lambda run: run["file"]):
                parts = list(group)
                records = _gather(stores[file], parts, "start", 6).view(RECORD)[:, 0]
                places = places_of(records)
                # Tiles are often delivered with an overlap, in which both hold the same points.
                new = _unseen(places, np.concatenate(earlier)) if earlier else np.ones(len(places), bool)
                earlier.append(places)
                count = _unpack(records, new, offset, (width, height), self.trust[file], points[filled:])
                if colours and self.brightest[file]:
                    values = _gather(stores[file], parts, "colours", 3)[new]
                    rgb[filled : filled + count] = values >> 8 if self.brightest[file] > 255 else values
                filled += count
        return points[:filled], rgb[:filled]


def _gather(store: np.ndarray, runs: list[np.void], start: str, words: int) -> np.ndarray:
    """The runs' records or colours, as rows of so many 16-bit words."""
    parts = [store[run[start] // 2 :][: words * run["count"]] for run in runs]
    return np.concatenate(parts).reshape(-1, words)


def _words_of(store: Path | IO[bytes]) -> np.ndarray:
    return np.asarray(np.memmap(store, np.uint16, "r"))


def _read_records(stores: list[Path | IO[bytes]], runs: np.ndarray) -> np.ndarray:
    """The records of runs that are all of one file."""
    return _gather(_words_of(stores[runs["file"][0]]), list(runs), "start", 6).view(RECORD)[:, 0]


def corner_mm(grid: Grid) -> PairMm:
    """The whole millimetres east and south from which a window's points are measured."""
    cell_mm = round(1000 * grid.cell_m, 6)
    return int(grid.column * cell_mm // 1), int(grid.row * cell_mm // 1)


def open_cloud(
    sources: list[Source], height_unit: str, aoi: AreaOfInterest, workspace: Workspace, colours: bool = False
) -> Cloud:
    """Decode, once, each file of a survey that touches the area of interest."""
    files = list_survey(sources, height_unit)
    name, first = str(sources[0]), files[0]
    crs, unit_m = working_crs(first.crs, first.first.x, first.first.y)
    lattice = Grid(crs, unit_m, 1 / unit_m)
    outlines = [f.outline and reproject_outline(f.outline, f.crs, crs) for f in files] if aoi else []
    wanted = aoi.outline(crs, first.crs, shapely.GeometryCollection(outlines))
    if wanted is not None:
        near = wanted.buffer(CONTEXT_M / unit_m)
        files = [file for file, box in zip(files, outlines, strict=True) if not box or near.intersects(box)]
        if not files:
            raise no_overlap(name, "the area or extent")
    if colours and not any(file.coloured for file in files):
        raise no_colours(name)
    found = sort_files(files, lattice, colours, workspace, keep=bool(aoi))
    brightest = np.array([result.brightest for result in found])
    if colours and not brightest.any():
        raise no_colours(name)
    runs = np.concatenate([result.runs for result in found])
    runs["file"] = np.repeat(np.arange(len(found)), [len(result.runs) for result in found])
    if wanted is not None:
        around = wanted.buffer(TERRAIN_CONTEXT_M / unit_m)
        runs = runs[shapely.intersects(around, run_outlines(runs, lattice))]
        if not len(runs):
            raise no_overlap(name, "the area or extent")
    if not len(runs):
        raise InputError(f"{name} holds only noise and withheld points. Check its classes.")
    runs, footprint, density = _index(runs, lattice)
    trust = np.array([_trust(result.kinds) for result in found])
    stores = [result.store for result in found]
    refuse_mixed_dates(files, runs, partial(_read_records, stores))
    return Cloud(name, files, stores, lattice, runs, trust, brightest, wanted, footprint, density)


def no_colours(name: str) -> InputError:
    return InputError(f"The points of {name} have no colours. Leave out `ortho`.")


def _index(runs: np.ndarray, lattice: Grid) -> tuple[np.ndarray, shapely.Geometry, float]:
    """The runs in order and without strays, the ground that they cover, and their density."""
    runs = runs[np.lexsort([runs[key] for key in ("start", "file", "column", "row")])]
    run_keys = runs["row"] * 2**32 + runs["column"]
    keys, starts, block = np.unique(run_keys, return_index=True, return_inverse=True)
    blocks = runs[starts]
    blocks["count"] = np.add.reduceat(runs["count"], starts)
    for near, far in [("west", "east"), ("north", "south")]:
        blocks[near] = np.minimum.reduceat(runs[near], starts)
        blocks[far] = np.maximum.reduceat(runs[far], starts)
    fullest = blocks[np.argsort(blocks["count"])[int(0.9 * len(blocks))]]
    density = fullest["count"] / max(shapely.area(run_outlines(fullest, lattice)) * lattice.unit_m**2, 100)
    filled = keys[blocks["count"] >= fullest["count"] / 500]
    neighbours = np.add.outer(np.arange(-1, 2) * 2**32, np.arange(-1, 2)).ravel()
    kept = np.isin(keys, np.add.outer(filled, neighbours))
    # Each unbroken stretch of blocks in a row becomes one box, so that a city's can be joined quickly.
    stretches = np.split(blocks[kept], np.flatnonzero(np.diff(keys[kept]) != 1) + 1)
    boxes = [shapely.box(*shapely.total_bounds(run_outlines(stretch, lattice))) for stretch in stretches]
    joined = shapely.union_all(shapely.buffer(boxes, 2 / lattice.unit_m, join_style="mitre"))
    with_lakes = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(joined))))
    return runs[kept[block]], with_lakes & shapely.box(*shapely.total_bounds(boxes)), float(density)


def _trust(kinds: np.ndarray) -> int:
    """A file's bits, from its `Sorted.kinds`. Each file is judged alone, so no extent changes them."""
    points, split = kinds.sum(axis=0), kinds[1]
    # A ground class that holds next to none of the points, or next to all, does not tell where the ground is.
    has_ground = TOKEN_SHARE * points.sum() < points[GROUND] < (1 - TOKEN_SHARE) * points.sum()
    others = ~np.isin(np.arange(len(points)), [GROUND, WATER, BUILDINGS])
    is_all_off_ground = points[others].sum() < CLUTTER_SHARE * points[BUILDINGS]
    others_split_share = split[others].sum() / max(points[others].sum(), 1)
    is_foliage = split[BUILDINGS] > max(ROOF_SPLIT_SHARE, others_split_share) * points[BUILDINGS]
    if is_all_off_ground or is_foliage:
        return HAS_GROUND * has_ground + MISCLASSED
    return HAS_GROUND * has_ground + HAS_BUILDINGS * (points[BUILDINGS] > 0)


@numba.njit(nogil=True, cache=True)
def _unseen(places: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Tiles mostly just touch, so only the points where their bounds overlap are looked up."""
    seen = set(earlier[_within_bounds_of(earlier, places)])
    is_new = np.ones(len(places), np.bool_)
    for i in np.flatnonzero(_within_bounds_of(places, earlier)):
        is_new[i] = places[i] not in seen
    return is_new


@numba.njit(nogil=True, cache=True)
def _within_bounds_of(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A place's first two 16-bit words are its x and y."""
    x, y = places.astype(np.uint16), (places >> np.uint64(16)).astype(np.uint16)
    other_x, other_y = others.astype(np.uint16), (others >> np.uint64(16)).astype(np.uint16)
    return (x >= other_x.min()) & (x <= other_x.max()) & (y >= other_y.min()) & (y <= other_y.max())


@numba.njit(nogil=True, cache=True)
def _unpack(
    records: np.ndarray, new: np.ndarray, offset: PairMm, size: PairMm, trust: int, points: np.ndarray
) -> int:
    """Copy the `new` records that are in the window to `points`, and clear `new` for the others.

    `offset` is their block's corner from the window's, and `size` is the window's.
    """
    (east, south), (width, height) = offset, size
    count = 0
    for i in range(len(records)):
        record = records[i]
        x, y = record["x"] + east, record["y"] + south
        new[i] = new[i] and 0 <= x < width and 0 <= y < height
        if new[i]:
            point = points[count]
            point["x"], point["y"], point["z"], point["kind"] = x, y, record["z"], record["kind"]
            point["intensity"], point["returns"] = record["intensity"], record["returns"] | trust
            count += 1
    return count
