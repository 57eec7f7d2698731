"""The training ground as blocks on disk, split in space into training and validation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from ...errors import InputError
from ...geo.codes import NODATA
from ...geo.grid import Grid
from ...geo.region import Region
from ...nets.training import hold_out
from ...raster.classes.layers import Classes
from ...raster.imagery.reading import Imagery
from ...runtime.tiles import run_tiles
from ..architecture import TOKEN_PX

HELD_OUT_EVERY = 10
LEAST_BLOCKS = 3


class Patch(NamedTuple):
    """A square of training ground. Each array starts with its rows and columns."""

    pixels: np.ndarray
    labels: np.ndarray  # class indices, or NODATA
    tokens: np.ndarray | None = None  # from the frozen encoder, for a dino network

    def crop(self, top: int, left: int, side_px: int) -> "Patch":
        """A copy of a square part. With tokens, its edges must lie on theirs."""
        cells = np.s_[top : top + side_px, left : left + side_px]
        in_tokens = tuple(slice(edge.start // TOKEN_PX, edge.stop // TOKEN_PX) for edge in cells)
        tokens = None if self.tokens is None else np.array(self.tokens[in_tokens])
        return Patch(np.array(self.pixels[cells]), np.array(self.labels[cells]), tokens)

    def centre(self, side_px: int) -> "Patch":
        inset_px = (len(self.labels) - side_px) // 2
        return self.crop(inset_px, inset_px, side_px)


def stack_patches(patches: list[Patch]) -> list[np.ndarray]:
    """A batch: the patches' pixels, their labels and, if they have them, their tokens."""
    return [np.stack(arrays) for arrays in zip(*patches, strict=True) if arrays[0] is not None]


@dataclass(frozen=True)
class Blocks:
    """Patches on disk. Each is a core, which belongs to it alone, with the ground around that."""

    paths: list[Path]
    side_px: int
    core_px: int

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[Patch]:
        return map(self.load, range(len(self)))

    def load(self, index: int) -> Patch:
        path, side_px = self.paths[index], self.side_px
        bands = np.fromfile(path, np.uint8).reshape(side_px, side_px, -1)
        if not (token_path := path.with_suffix(".tokens")).exists():
            return Patch(bands[..., :-1], bands[..., -1])
        tokens = np.memmap(token_path, np.float16, "r").reshape(side_px // TOKEN_PX, side_px // TOKEN_PX, -1)
        return Patch(bands[..., :-1], bands[..., -1], tokens)

    def store(self, index: int, patch: Patch) -> None:
        """A patch without tokens leaves those that are stored."""
        if patch.tokens is not None:
            patch.tokens.tofile(self.paths[index].with_suffix(".tokens"))
        np.dstack([patch.pixels, patch.labels]).tofile(self.paths[index])

    def keep_bands(self, bands: list[int]) -> None:
        """Drop the other bands, and the tokens."""
        for index, path in enumerate(self.paths):
            path.with_suffix(".tokens").unlink(missing_ok=True)
            block = self.load(index)
            self.store(index, block._replace(pixels=block.pixels[..., bands]))

    def few(self, count: int) -> "Blocks":
        return replace(self, paths=self.paths[:: math.ceil(len(self) / count)])

    def core_labels(self) -> np.ndarray:
        return np.stack([patch.centre(self.core_px).labels for patch in self])


@dataclass(frozen=True)
class Ground:
    """Imagery of one or more dates with its labels. `indices` maps their codes to the network's classes."""

    dates: list[Imagery]
    labels: Classes
    indices: np.ndarray
    region: Region

    def read_labels(self, window: Grid) -> np.ndarray:
        return np.where(self.region.covers(window), self.indices[self.labels.read(window)], NODATA)


def split_ground(
    ground: Ground, size_px: int, most_blocks: int, rng: np.random.Generator
) -> tuple[list[Grid], list[Grid]]:
    """Labelled cores for training and for validation. Of a large area, a random sample."""
    candidates = ground.region.tiles(size_px)
    most = max(most_blocks // len(ground.dates), LEAST_BLOCKS)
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


def store_blocks(
    ground: Ground, cores: list[Grid], core_px: int, side_px: int, folder: Path, hidden: list[Grid]
) -> tuple[Blocks, list[Grid]]:
    """A block for each core at each date that shows its labels, and the blocks' cores.

    Labels within the `hidden` cores are left out.
    """
    folder.mkdir()
    cores = [core.window(core.column, core.row, core_px, core_px) for core in cores]
    work = [(date, core) for core in cores for date in ground.dates]
    blocks = Blocks([folder / str(number) for number in range(len(work))], side_px, core_px)
    hidden_index = shapely.STRtree([core.outline for core in hidden])

    def store(number: int) -> bool:
        date, core = work[number]
        window = core.padded((side_px - core_px) // 2)
        image, labels = date.read(window), ground.read_labels(window)
        for other in hidden_index.query(window.outline):
            labels[window.slices(hidden[other] & window)] = NODATA
        labels = np.where(image.valid, labels, NODATA).astype(np.uint8)
        blocks.store(number, Patch(image.pixels, labels))
        return bool((labels[window.slices(core)] != NODATA).any())

    as_files_are = sorted(range(len(work)), key=lambda number: (work[number][1].row, work[number][1].column))
    labelled = sorted(number for number, has_labels in run_tiles(store, as_files_are) if has_labels)
    return replace(blocks, paths=[blocks.paths[n] for n in labelled]), [work[n][1] for n in labelled]
