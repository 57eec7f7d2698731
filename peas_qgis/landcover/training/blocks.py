"""The training ground as blocks on disk, split in space into training and validation."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...geo.codes import NODATA, count_codes
from ...geo.grid import Grid
from ...geo.region import Region
from ...nets.training import hold_out
from ...raster.classes.layers import Classes
from ...raster.imagery.reading import Imagery
from ...runtime.tiles import run_tiles

MOST_PIXELS = 2**25  # in the blocks' cores: more than a training run has time to look at twice
HELD_OUT_EVERY = 10
LEAST_BLOCKS = 3


@dataclass(frozen=True)
class Blocks:
    """Files of one block each: its core with half a core around it, as bands and then class indices."""

    paths: list[Path]
    cores: list[Grid]
    size_px: int

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def core(self) -> tuple[slice, slice]:
        return (slice(self.size_px // 2, self.size_px // 2 + self.size_px),) * 2

    def load(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        block = np.fromfile(self.paths[index], np.uint8).reshape(2 * self.size_px, 2 * self.size_px, -1)
        return np.ascontiguousarray(block[..., :-1]), np.ascontiguousarray(block[..., -1])

    def store(self, index: int, pixels: np.ndarray, labels: np.ndarray) -> None:
        np.dstack([pixels, labels]).tofile(self.paths[index])

    def few(self, count: int) -> "Blocks":
        every = -(-len(self) // count)
        return Blocks(self.paths[::every], self.cores[::every], self.size_px)

    def count_labels(self) -> np.ndarray:
        return np.sum([count_codes(self.load(index)[1][self.core]) for index in range(len(self))], axis=0)

    def core_labels(self) -> np.ndarray:
        return np.stack([self.load(index)[1][self.core] for index in range(len(self))])


@dataclass(frozen=True)
class Ground:
    """Imagery of one or more dates with its labels. `indices` maps their codes to the network's classes."""

    dates: list[Imagery]
    labels: Classes
    indices: np.ndarray
    region: Region

    def read_labels(self, window: Grid) -> np.ndarray:
        return np.where(self.region.covers(window), self.indices[self.labels.read(window)], NODATA)


def split_ground(ground: Ground, size_px: int, rng: np.random.Generator) -> tuple[list[Grid], list[Grid]]:
    """Labelled cores for training and for validation. Of a large area, a random sample."""
    candidates = ground.region.tiles(size_px)
    most = MOST_PIXELS // size_px**2 // len(ground.dates)
    cores: list[Grid] = []
    for lot in np.split(rng.permutation(len(candidates)), range(most, len(candidates), most)):
        if len(cores) < most:  # each lot is read by row, as files are stored
            labelled = dict(
                run_tiles(lambda n: (ground.read_labels(candidates[n]) != NODATA).any(), sorted(lot))
            )
            cores += [candidates[n] for n in lot if labelled[n]][: most - len(cores)]
    if len(cores) < LEAST_BLOCKS:
        side_m = size_px * ground.region.grid.cell_m
        raise InputError(
            "The labels cover too little of the imagery. "
            f"Label at least {LEAST_BLOCKS} squares of {side_m:.0f} m."
        )
    return hold_out(cores, HELD_OUT_EVERY)


def store_blocks(ground: Ground, cores: list[Grid], size_px: int, folder: Path, hidden: list[Grid]) -> Blocks:
    """Read each core at each date. Labels within the `hidden` cores are left out."""
    folder.mkdir()
    places = np.array([(core.column, core.row) for core in hidden]).reshape(-1, 2)
    work = [
        (
            date,
            core.window(core.column, core.row, size_px, size_px),
            [
                hidden[i]
                for i in np.flatnonzero(np.abs(places - (core.column, core.row)).max(axis=1) <= size_px)
            ],
        )
        for core in cores
        for date in ground.dates
    ]
    blocks = Blocks([folder / str(n) for n in range(len(work))], [core for _, core, _ in work], size_px)
    labelled = np.zeros(len(work), bool)
    by_row = sorted(
        range(len(work)), key=lambda n: (blocks.cores[n].row, blocks.cores[n].column)
    )  # as files are
    for number, (pixels, labels) in run_tiles(lambda n: _read_block(ground, size_px, *work[n]), by_row):
        labelled[number] = (labels[blocks.core] != NODATA).any()
        blocks.store(number, pixels, labels)
    return Blocks([*compress(blocks.paths, labelled)], [*compress(blocks.cores, labelled)], size_px)


def _read_block(
    ground: Ground, size_px: int, date: Imagery, core: Grid, hidden: list[Grid]
) -> tuple[np.ndarray, np.ndarray]:
    window = core.padded(size_px // 2)
    image, labels = date.read(window), ground.read_labels(window)
    for other in hidden:
        labels[window.slices(other & window)] = NODATA
    return image.pixels, np.where(image.valid, labels, NODATA).astype(np.uint8)
