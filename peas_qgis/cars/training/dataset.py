"""What a detector learns from: its classes and resolution, and chips of imagery with the user's labels."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geo.boxes import centred_on
from ...geo.grid import Grid
from ...geo.region import Region, all_blank
from ...nets.device import CPU
from ...nets.training import hold_out
from ...raster.imagery.reading import Image, Imagery
from ...runtime.tiles import run_tiles
from ..architecture import DetectorModel, Meaning
from ..detector import detector_of
from ..placing import place_cars, regrid
from .scenes import ignore_boxes
from .user_labels import UserLabels

CHIP_PX, BLOCK_PX = 512, 128
MOST_CHIPS, MOST_LABELLED_CHIPS = 48, 256
HELD_OUT_EVERY = 4  # blocks
OBJECT_PX = 18  # the length at which the network sees an object best
CAR_LENGTHS_M = (2.5, 8)


@dataclass(frozen=True)
class Target:
    """What the new detector is to find."""

    classes: list[str]
    are_cars: bool
    resolution_m: float
    size_m: tuple[float, float] | None  # the usual length and width, if the user's labels tell them

    @property
    def meaning(self) -> Meaning:
        return Meaning.of(self.classes)

    @property
    def is_any_car(self) -> bool:
        """Whether it is to find all cars, and to class them by their colour at most."""
        return self.are_cars and self.meaning is not Meaning.OWN

    def is_known_to(self, model: DetectorModel) -> bool:
        """Whether a model has these very classes."""
        return list(model.classes.values()) == self.classes


@dataclass(frozen=True)
class Chip:
    """A square of imagery, with masks of its ground and the user's boxes."""

    image: Image
    area: np.ndarray  # the ground on which the user labelled everything
    checked: np.ndarray  # the area and the ground under the user's other boxes, which get no soft labels
    held_out: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray

    @property
    def trusted(self) -> np.ndarray:
        """Which boxes lie in the user's area. Those outside may be a detector's own, and unchecked."""
        return centred_on(self.area, self.boxes)


@dataclass(frozen=True)
class Dataset:
    target: Target
    chips: list[Chip]
    has_area: bool  # whether the user said on which ground their labels are complete

    @property
    def is_labelled(self) -> bool:
        return any(len(chip.boxes) for chip in self.chips)

    @cached_property
    def has_truth(self) -> bool:
        """Whether some held-out ground is labelled completely. Only there can a false car be told."""
        return any(centred_on(chip.held_out & chip.area, chip.boxes).any() for chip in self.chips)


def choose_target(
    labels: UserLabels,
    start: DetectorModel,
    is_colour_imagery: bool,
    length_m: float | None,
    resolution_m: float | None,
) -> Target:
    """`length_m` and `resolution_m` are what the user asked for, if anything."""
    size_m = labels.size_m or ((length_m, length_m) if length_m else None)
    is_car_sized = size_m is None or CAR_LENGTHS_M[0] < size_m[0] < CAR_LENGTHS_M[1]
    are_cars = bool(start.architecture.cars and is_car_sized)
    suited_m = float(f"{size_m[0] / OBJECT_PX:.2g}") if size_m and not are_cars else start.resolution_m
    names = labels.class_names(list(start.classes.values()), are_cars, is_colour_imagery)
    return Target(names, are_cars, resolution_m or suited_m, size_m)


def read_dataset(
    imagery: Imagery,
    labels: UserLabels,
    target: Target,
    region: Region,
    checked: Region | None,
    start: DetectorModel,
    rng: np.random.Generator,
) -> Dataset:
    """Chips from all over the region. On the `checked` ground, the labels are complete."""
    can_place = target.are_cars and target.resolution_m == start.resolution_m
    placer = detector_of(start, CPU) if can_place else None
    classes = labels.class_indices(target.classes)

    def read_chip(tile: Grid) -> Chip:
        width, height = (math.ceil(side / BLOCK_PX) * BLOCK_PX for side in (tile.width, tile.height))
        window = tile.window(tile.column, tile.row, width, height)
        image = imagery.read(window)
        rgb = image.pixels.repeat(3 // image.pixels.shape[2], axis=2)
        image = Image(rgb, image.valid & region.covers(window))

        west, south, east, north = window.bounds
        here = ((labels.centres > (west, south)) & (labels.centres < (east, north))).all(axis=1)
        boxes = regrid(labels.boxes[here], labels.grid, window)
        if placer:
            boxes = place_cars(boxes, window, image, placer)
        boxes[boxes[:, 2] == 0, 2:4] = np.divide(target.size_m, window.cell_m) if target.size_m else OBJECT_PX

        area = image.valid & (checked.covers(window) if checked else False)
        under_boxes = image.valid & ~ignore_boxes(np.ones(window.shape), boxes)
        return Chip(image, area, area | under_boxes, np.zeros(window.shape, bool), boxes, classes[here])

    tiles = choose_tiles(region, checked, labels.centres, rng)
    chips = [chip for _, chip in run_tiles(read_chip, tiles) if chip.image.valid.any()]
    if not chips:
        raise all_blank(imagery)
    _mark_held_out(chips)
    return Dataset(target, chips, has_area=bool(checked))


def choose_tiles(
    region: Region, checked: Region | None, centres: np.ndarray, rng: np.random.Generator
) -> list[Grid]:
    """A random sample of tiles: first the checked ones, then others with labels, then some with none."""
    grid, tiles = region.grid, region.tiles(CHIP_PX)
    tiles = [tiles[i] for i in rng.permutation(len(tiles))]
    in_area = set(Region(grid, checked.outline).tiles(CHIP_PX)) if checked else set()
    origins = np.unique(grid.to_cells(centres) // CHIP_PX, axis=0) * CHIP_PX + (grid.column, grid.row)
    labelled_origins = set(map(tuple, origins.tolist()))
    outside = [tile for tile in tiles if tile not in in_area]
    labelled = [tile for tile in outside if (tile.column, tile.row) in labelled_origins]
    unlabelled = [tile for tile in outside if (tile.column, tile.row) not in labelled_origins]
    # Labels outside a checked area are often unchecked detections, so they must not outnumber those inside.
    labelled = [tile for tile in tiles if tile in in_area] + labelled[: MOST_CHIPS if checked else None]
    return labelled[:MOST_LABELLED_CHIPS] + unlabelled[:MOST_CHIPS]


def _mark_held_out(chips: list[Chip]) -> None:
    """The blocks are ranked first, so that the labelled ground gets its share of those that are held out."""
    blocks = []
    for chip in chips:
        for row, column in np.ndindex(*(side // BLOCK_PX for side in chip.checked.shape)):
            cells = np.s_[row * BLOCK_PX : (row + 1) * BLOCK_PX, column * BLOCK_PX : (column + 1) * BLOCK_PX]
            here = (chip.boxes[:, :2] // BLOCK_PX == (column, row)).all(axis=1)
            worth = (here & chip.trusted).sum(), chip.area[cells].sum(), here.sum()
            blocks.append((worth, chip.held_out[cells]))
    blocks.sort(key=lambda block: block[0], reverse=True)
    for _, mask in hold_out(blocks, HELD_OUT_EVERY)[1]:
        mask[:] = True
