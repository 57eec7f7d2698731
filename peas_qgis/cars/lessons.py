"""What a detector is to learn: its classes and resolution, and sheets of imagery with the user's labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..geo.grid import Grid
from ..geo.imagery import Image, open_imagery, visible
from ..geo.region import Region, all_blank, no_overlap
from ..geo.tiles import run_tiles
from ..nets.device import CPU
from ..nets.modelfile import Model
from ..tools.job import Job
from .detector import SUBTYPES, detector_of
from .marks import read_marks
from .placing import place_cars
from .scenes import doubt

SHEET_PX, BLOCK_PX = 512, 128
MOST_SHEETS, MOST_LABELLED_SHEETS = 48, 256
HELD_OUT_EVERY = 4  # blocks
OBJECT_PX = 18  # the length at which the network sees an object best
CAR_LENGTHS_M = (2.5, 8)


@dataclass(frozen=True)
class Sheet:
    """Imagery with the user's boxes."""

    image: Image
    area: np.ndarray  # the ground on which the user labelled everything
    checked: np.ndarray  # that, and the ground under their other boxes: no soft label goes here
    held_out: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray  # UNKNOWN where the user gave none

    @property
    def trusted(self) -> np.ndarray:
        """Which boxes lie in the user's area. Those outside may be a detector's own, and unchecked."""
        return within(self.area, self.boxes)


@dataclass(frozen=True)
class Lesson:
    classes: list[str]
    resolution_m: float
    cars: bool
    sheets: list[Sheet]

    @property
    def labelled(self) -> bool:
        return any(len(sheet.boxes) for sheet in self.sheets)

    @cached_property
    def has_truth(self) -> bool:
        """Whether some held-out ground is labelled completely. Only there can a false car be told."""
        return any(within(sheet.held_out & sheet.area, sheet.boxes).any() for sheet in self.sheets)


def within(mask: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Which boxes have their centre on the mask."""
    columns, rows = boxes[:, :2].clip(0, np.subtract(mask.shape[::-1], 1)).astype(int).T
    return mask[rows, columns]


def open_lesson(job: Job, start: Model, rng: np.random.Generator) -> Lesson:
    imagery = visible(open_imagery(job), "The detector")
    marks = read_marks(job, imagery.grid)
    size_m = marks.size_m or ((job.object_size, job.object_size) if job.object_size else None)
    cars = start.architecture.get("cars", True) and (
        size_m is None or CAR_LENGTHS_M[0] < size_m[0] < CAR_LENGTHS_M[1]
    )
    resolution_m = job.resolution or (
        start.resolution_m if cars or not size_m else float(f"{size_m[0] / OBJECT_PX:.2g}")
    )
    names, classes = marks.classes(job, list(start.classes.values()), cars, len(imagery.names) == 3)

    checked = imagery.region(job, resolution_m) if job.labels and job.area else None
    if job.labels and not (checked or names in (SUBTYPES, ["car"], list(start.classes.values()))):
        raise InputError("To learn classes of your own, also give the `area` in which you labelled them all.")
    region = imagery.region(Job(area=None, extent=job.extent) if checked else job, resolution_m)
    centres = marks.centres
    if job.labels and not (checked or region).holds(centres).any():
        raise no_overlap(job.labels, "the area" if checked else imagery)
    placer = detector_of(start, "", CPU) if cars and resolution_m == start.resolution_m else None

    def read_sheet(tile: Grid) -> Sheet:
        window = tile.window(tile.column, tile.row, *(-(-n // BLOCK_PX) * BLOCK_PX for n in tile.shape[::-1]))
        image = imagery.read(window)
        image = Image(
            image.pixels.repeat(3 // image.pixels.shape[2], axis=2), image.valid & region.covers(window)
        )
        west, south, east, north = window.bounds
        here = np.flatnonzero(((centres > (west, south)) & (centres < (east, north))).all(axis=1))
        boxes = marks.on(window, here)
        if placer:
            boxes = place_cars(boxes, window, image, placer)
        boxes[boxes[:, 2] == 0, 2:4] = np.divide(size_m, window.cell_m) if size_m else OBJECT_PX
        area = image.valid & (checked.covers(window) if checked else False)
        under_boxes = image.valid & ~doubt(np.ones(window.shape), boxes)
        return Sheet(image, area, area | under_boxes, np.zeros(window.shape, bool), boxes, classes[here])

    chosen = _choose_tiles(region, checked, centres, rng)
    sheets = [sheet for _, sheet in run_tiles(read_sheet, chosen) if sheet.image.valid.any()]
    if not sheets:
        raise all_blank(imagery)
    _hold_out(sheets)
    return Lesson(names, resolution_m, cars, sheets)


def _choose_tiles(
    region: Region, checked: Region | None, centres: np.ndarray, rng: np.random.Generator
) -> list[Grid]:
    """A random sample of the ground: what was checked before what has other labels, and some of the rest."""
    grid, tiles = region.grid, region.tiles(SHEET_PX)
    tiles = [tiles[i] for i in rng.permutation(len(tiles))]
    sure = set(Region(grid, checked.outline).tiles(SHEET_PX)) if checked else set()
    corners = np.unique(grid.to_cells(centres) // SHEET_PX, axis=0) * SHEET_PX + (grid.column, grid.row)
    marked = set(map(tuple, corners.tolist()))
    labelled = [tile for tile in tiles if tile not in sure and (tile.column, tile.row) in marked]
    rest = [tile for tile in tiles if tile not in sure and (tile.column, tile.row) not in marked]
    # Beyond a checked area, many labels are a detector's own, and must not drown those within it.
    taught = [tile for tile in tiles if tile in sure] + labelled[: MOST_SHEETS if checked else None]
    return taught[:MOST_LABELLED_SHEETS] + rest[:MOST_SHEETS]


def _hold_out(sheets: list[Sheet]) -> None:
    """Hold out every fourth block. They are ranked first, so that the labelled ground gets its share."""
    blocks = []
    for sheet in sheets:
        for row, column in np.ndindex(*(n // BLOCK_PX for n in sheet.checked.shape)):
            cells = np.s_[row * BLOCK_PX : (row + 1) * BLOCK_PX, column * BLOCK_PX : (column + 1) * BLOCK_PX]
            here = (sheet.boxes[:, :2] // BLOCK_PX == (column, row)).all(axis=1)
            rank = (here & sheet.trusted).sum(), sheet.area[cells].sum(), here.sum()
            blocks.append((rank, sheet.held_out[cells]))
    for _, block in sorted(blocks, key=lambda item: item[0], reverse=True)[1::HELD_OUT_EVERY]:
        block[:] = True
