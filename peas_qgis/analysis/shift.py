"""The shift between two maps of the same ground, as two orthophotos or surveys often have."""

from functools import partial

import cv2
import numpy as np

from ..geo.classes import NODATA, ClassRaster
from ..geo.grid import Grid
from ..geo.region import Region
from ..geo.tiles import run_tiles

SAMPLE_PX, MOST_SAMPLES = 512, 48
LEAST_GAIN = 0.02  # of the disagreement, for a shift to be believed


def measure_shift(
    before: ClassRaster, after: ClassRaster, table: np.ndarray, region: Region, most_px: int
) -> tuple[int, int]:
    """The columns and rows by which `after` lies east and south of `before`: where they agree best."""
    tiles = region.tiles(SAMPLE_PX)
    sample = tiles[:: -(-len(tiles) // MOST_SAMPLES)]
    agreeing, compared = sum(
        counts for _, counts in run_tiles(partial(_agreement, before, after, table, region, most_px), sample)
    )  # type: ignore[misc]
    errors = 1 - agreeing / np.maximum(compared, 1)
    row, column = np.unravel_index(np.argmin(errors), errors.shape)
    believed = errors[row, column] < (1 - LEAST_GAIN) * errors[most_px, most_px] - 1e-5
    return (int(column) - most_px, int(row) - most_px) if believed else (0, 0)


def _agreement(
    before: ClassRaster, after: ClassRaster, table: np.ndarray, region: Region, most_px: int, tile: Grid
) -> np.ndarray:
    """For every shift: the cells that agree, and those that are mapped in both."""
    first = np.where(region.covers(tile), before.read(tile), NODATA)
    second = table[after.read(tile.padded(most_px))]

    def overlap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return cv2.matchTemplate(b.astype(np.float32), a.astype(np.float32), cv2.TM_CCORR).astype(float)

    agreeing = sum(overlap(first == code, second == code) for code in before.names)
    return np.array([agreeing, overlap(first != NODATA, second != NODATA)])
