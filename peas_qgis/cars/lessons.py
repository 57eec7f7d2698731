"""What a detector is to learn: its classes and resolution, and sheets of imagery with the user's labels."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely

from ..analysis.car_fields import contradicted, subtypes_in
from ..errors import InputError
from ..geo.grid import Grid
from ..geo.imagery import Image, Imagery, open_imagery, visible
from ..geo.region import Region, all_blank, choose_region, no_overlap, wanted_outline
from ..geo.tiles import run_tiles
from ..geo.vectors import Layer, read_layer
from ..nets.device import CPU
from ..nets.modelfile import Model
from ..tools.job import Job
from .boxes import from_outlines
from .detect import refuse_coarse
from .detector import SUBTYPES, Detector, detector_of
from .output import CARS
from .placing import given_boxes, place_cars
from .scenes import doubt

SHEET_PX, BLOCK_PX = 512, 128
MOST_SHEETS, MOST_LABELLED_SHEETS = 48, 256
HELD_OUT_EVERY = 4  # blocks
OBJECT_PX = 18  # the length at which the network sees an object best
CAR_LENGTHS_M = (2.5, 8)
# In place of a class: none was given; or half of our own output was corrected, so the pixels mislead.
UNKNOWN, NOT_AS_IT_LOOKS = -1, -2


@dataclass(frozen=True)
class Sheet:
    """Imagery with the user's boxes, in which only the `checked` ground is known to hold nothing else."""

    image: Image
    checked: np.ndarray
    held_out: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray  # UNKNOWN where the user gave none


@dataclass(frozen=True)
class Lesson:
    classes: list[str]
    resolution_m: float
    cars: bool
    sheets: list[Sheet]

    @property
    def labelled(self) -> bool:
        return any(len(sheet.boxes) for sheet in self.sheets)


def open_lesson(job: Job, start: Model, rng: np.random.Generator) -> Lesson:
    imagery = visible(open_imagery(job), "The detector")
    crs = imagery.grid.crs
    labels = read_layer(job.labels, CARS).located().to(crs) if job.labels else Layer(np.empty(0, object), crs)
    size_m = _object_size(job, labels, imagery.grid.unit_m)
    cars = start.architecture.get("cars", True) and (
        size_m is None or CAR_LENGTHS_M[0] < size_m[0] < CAR_LENGTHS_M[1]
    )
    resolution_m = job.resolution or (
        start.resolution_m if cars or not size_m else float(f"{size_m[0] / OBJECT_PX:.2g}")
    )
    refuse_coarse(imagery, resolution_m)
    names, classes = _classes(job, labels, start, cars, len(imagery.names) == 3)

    grid, footprint = imagery.grid.at(resolution_m), imagery.mosaic.footprint
    wanted = wanted_outline(job, crs, imagery.mosaic.files[0].crs)
    checked = choose_region(grid, footprint, wanted, imagery) if job.labels and job.area else None
    if job.labels and not (checked or names in (SUBTYPES, ["car"], list(start.classes.values()))):
        raise InputError("To learn classes of your own, also give the `area` in which you labelled them all.")
    around = (
        wanted_outline(Job(area=None, extent=job.extent), crs, imagery.mosaic.files[0].crs)
        if job.labels
        else wanted
    )
    region = choose_region(grid, footprint, around, imagery)
    if job.labels and not (checked or region).holds(labels.centres()).any():
        raise no_overlap(job.labels, "the area" if checked else imagery)

    tiles = region.tiles(SHEET_PX)
    tiles = [tiles[i] for i in rng.permutation(len(tiles))]
    taught = shapely.STRtree([*labels.geometries, *([checked.outline] if checked else [])])
    touched = [len(taught.query(tile.outline, predicate="intersects")) > 0 for tile in tiles]
    chosen = [tile for tile, yes in zip(tiles, touched, strict=True) if yes][:MOST_LABELLED_SHEETS]
    chosen += [tile for tile, yes in zip(tiles, touched, strict=True) if not yes][:MOST_SHEETS]
    placer = detector_of(start, "", CPU) if cars and resolution_m == start.resolution_m else None
    read = partial(
        _read_sheet,
        imagery,
        region,
        checked,
        labels,
        classes,
        placer,
        size_m or (OBJECT_PX * resolution_m,) * 2,
    )
    sheets = [sheet for _, sheet in run_tiles(read, chosen) if sheet.image.valid.any()]
    if not sheets:
        raise all_blank(imagery)
    _hold_out(sheets)
    return Lesson(names, resolution_m, cars, sheets)


def _object_size(job: Job, labels: Layer, unit_m: float) -> tuple[float, float] | None:
    """The usual length and width of the labelled objects, if anything tells."""
    outlines = labels.geometries[shapely.area(labels.geometries) > 0]
    if len(outlines):
        length, width = np.median(from_outlines(outlines)[:, 2:4], axis=0) * unit_m
        return length, width
    return (job.object_size, job.object_size) if job.object_size else None


def _classes(
    job: Job, labels: Layer, start: Model, cars: bool, coloured: bool
) -> tuple[list[str], np.ndarray]:
    """The class names, and each label's index among them."""
    known = list(start.classes.values())
    if job.class_field:
        if not job.labels:
            raise InputError("`class_field` is a field of the `labels`, which are missing.")
        words = labels.labels(job.class_field)
        names = sorted(set(words) - {""})
        names = next((same for same in (known, SUBTYPES) if set(names) <= set(same)), names)
    elif not cars or known not in (["car"], SUBTYPES):
        names = known if known not in (["car"], SUBTYPES) else ["object"]
        words = np.full(len(labels), names[0] if len(names) == 1 else "")
    else:
        names, words = (SUBTYPES, subtypes_in(labels)) if coloured else (["car"], np.full(len(labels), "car"))
    classes = np.array([names.index(word) if word else UNKNOWN for word in words], int)
    return names, np.where(
        contradicted(labels) & (names == SUBTYPES and not job.class_field), NOT_AS_IT_LOOKS, classes
    )


def _read_sheet(
    imagery: Imagery,
    region: Region,
    checked: Region | None,
    labels: Layer,
    classes: np.ndarray,
    placer: Detector | None,
    size_m: tuple[float, float],
    tile: Grid,
) -> Sheet:
    window = tile.window(
        tile.column, tile.row, -(-tile.width // BLOCK_PX) * BLOCK_PX, -(-tile.height // BLOCK_PX) * BLOCK_PX
    )
    image = imagery.read(window)
    image = Image(
        image.pixels.repeat(3 // image.pixels.shape[2], axis=2), image.valid & region.covers(window)
    )
    here = shapely.contains_xy(window.outline, *labels.centres().T)
    geometries = labels.geometries[here]
    boxes = (
        place_cars(geometries, window, image, placer) if placer else given_boxes(geometries, window, size_m)
    )
    sure = checked.covers(window) if checked else np.zeros(window.shape, bool)
    return Sheet(
        image,
        image.valid & (sure | ~doubt(np.ones(window.shape), boxes)),
        np.zeros(window.shape, bool),
        boxes,
        classes[here],
    )


def _hold_out(sheets: list[Sheet]) -> None:
    """Mark every fourth block, counted from the one with the most labels down, so that some are held out."""
    blocks = []
    for sheet in sheets:
        for row, column in np.ndindex(*(n // BLOCK_PX for n in sheet.checked.shape)):
            count = (sheet.boxes[:, :2] // BLOCK_PX == (column, row)).all(axis=1).sum()
            blocks.append(
                (count, sheet.held_out[row * BLOCK_PX :, column * BLOCK_PX :][:BLOCK_PX, :BLOCK_PX])
            )
    for _, block in sorted(blocks, key=lambda item: -item[0])[1::HELD_OUT_EVERY]:
        block[:] = True
