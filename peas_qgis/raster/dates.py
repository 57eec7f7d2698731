"""Telling overlapping tiles of one flight from rasters of different dates.

Tiles that were cut from one mosaic agree where they overlap, apart from compression and colour balance.
Two dates do not, and neither do a surface model and a terrain model.
"""

from collections.abc import Callable
from itertools import compress, count, product

import numpy as np
import shapely

from ..errors import InputError
from ..geo.crs import reproject_outline
from ..geo.grid import Grid
from .files import Load, Patch, RasterFile

# Of the smaller file. Less is the margin that neighbouring sheets have, even those flown on different days.
LEAST_OVERLAP = 0.2
MOST_DIFFERENCE = 0.01  # of the smaller file: the ground on which it may matter which file is read
MOST_PAIRS = 12  # Those that overlap most are compared, since a second date shows in any of its tiles.
WINDOWS_ACROSS, WINDOW_CELLS = 3, 24
CELL_PX = 10  # Averaging over so many pixels hides compression, resampling and a shift of a pixel.
# Two values differ if they are further apart than this share of the ground's own contrast.
CONTRAST_SHARE = 0.5
NOISE_SHARE = 0.05  # of an image's brightness, for ground such as water that has no contrast
WHOLLY_SHOWN = 0.99  # of a cell, allowing for rounding
LOWEST_HEIGHT = -999  # This and anything below it is nodata that was not declared.
DARKEST, BRIGHTEST = 12, 243  # Beyond these, the bytes of an image are a collar, allowing for JPEG.

Read = Callable[[RasterFile, Grid, Load], tuple[np.ndarray, np.ndarray]]


class SeveralDatesError(InputError):
    """Files that were to be read as one show the same ground differently."""


def refuse_several_dates(
    files: list[RasterFile],
    index: shapely.STRtree,
    cells_m: np.ndarray,
    grid: Grid,
    read: Read,
    parameter: str | None,
) -> None:
    """`index` holds the files' outlines in the CRS of `grid`, and `read` averages a file onto a window."""
    pairs, shares = _overlaps(index, LEAST_OVERLAP)
    for number in np.argsort(-shares.round(2), kind="stable")[:MOST_PAIRS]:
        pair = pairs[number]
        first, second = (files[member] for member in pair)
        lattice = grid.at(CELL_PX * cells_m[pair].max())
        windows = _windows(lattice.within(shapely.intersection_all(index.geometries[pair]).bounds))
        if not windows:
            continue
        values = [np.stack([_sample(read, file, window) for window in windows]) for file in (first, second)]
        is_imagery = min(first.layout.count, second.layout.count) >= 3
        if shares[number] * _differing_share(values[0], values[1], is_imagery) > MOST_DIFFERENCE:
            target = f"`{parameter}`" if parameter else "this input"
            raise SeveralDatesError(
                f"{first.path} and {second.path} show the same ground differently, as two dates or two "
                f"products do. Give {target} the files of just one, or a VRT that says which lies on top."
            )


def split_overlapping(files: list[RasterFile], least_share: float) -> list[list[RasterFile]]:
    """The files in groups, within which no two share this much of the smaller one's ground."""
    outlines = [reproject_outline(file.outline, file.crs, files[0].crs) for file in files]
    earlier, later = _overlaps(shapely.STRtree(outlines), least_share)[0].T
    groups = np.zeros(len(files), int)
    for number in np.unique(later):
        taken = groups[earlier[later == number]]
        groups[number] = next(group for group in count() if group not in taken)
    return [list(compress(files, groups == group)) for group in range(groups.max() + 1)]


def _overlaps(index: shapely.STRtree, least_share: float) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of outlines that share at least this much of the smaller one, and how much they share."""
    pairs = index.query(index.geometries).T
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    outlines = index.geometries[pairs]
    shared = shapely.area(shapely.intersection(outlines[:, 0], outlines[:, 1]))
    shares = shared / shapely.area(outlines).min(axis=1)
    return pairs[shares >= least_share], shares[shares >= least_share]


def _windows(overlap: Grid) -> list[Grid]:
    """Windows of one size, spread evenly over the overlap."""
    if not overlap.size:
        return []
    width, height = min(WINDOW_CELLS, overlap.width), min(WINDOW_CELLS, overlap.height)
    along = (np.arange(WINDOWS_ACROSS) + 0.5) / WINDOWS_ACROSS
    columns = np.unique((along * overlap.width - width / 2).clip(0, overlap.width - width).astype(int))
    rows = np.unique((along * overlap.height - height / 2).clip(0, overlap.height - height).astype(int))
    corners = product((overlap.row + rows).tolist(), (overlap.column + columns).tolist())
    return [overlap.window(column, row, width, height) for row, column in corners]


def _sample(read: Read, file: RasterFile, window: Grid) -> np.ndarray:
    """A file's values in a window, with NaN in the cells that it does not wholly show."""
    (values, shown_share), in_file = read(file, window, _load)
    return np.where(in_file & (shown_share > WHOLLY_SHOWN), values, np.nan)


def _load(patch: Patch) -> tuple[np.ndarray, np.ndarray]:
    """Two layers: a raster's first band or an image's brightness, and 1 where it is not nodata or collar."""
    is_image = patch.file.layout.count >= 3
    stored = patch.read([1, 2, 3] if is_image else [1])
    valid = patch.unmasked()
    if stored.dtype != np.uint8:
        valid &= (stored > LOWEST_HEIGHT).all(axis=0) & (stored != 0).any(axis=0)
    elif is_image:  # In a single band of bytes, zero may be a class.
        valid &= (stored > DARKEST).any(axis=0) & (stored < BRIGHTEST).any(axis=0)
    values = np.where(valid, stored, 0).mean(axis=0, dtype=np.float32)
    return np.stack([values, valid]), np.ones_like(valid)


def _differing_share(first: np.ndarray, second: np.ndarray, is_imagery: bool) -> float:
    """The share of all the cells (window, row, column) in which both have values, and those differ."""
    missing = np.isnan(first) | np.isnan(second)
    if missing.all():
        return 0
    first, second = np.ma.array(first, mask=missing), np.ma.array(second, mask=missing)
    details = [values - values.mean(axis=(1, 2), keepdims=True) for values in (first, second)]
    if not is_imagery:
        contrast = max(detail.std() for detail in details)
        return float(np.sum(np.abs(first - second) > CONTRAST_SHARE * contrast) / missing.size)
    # Tiles may be balanced, or stored, on different scales. So each is measured against its own contrast.
    scales = [
        max(detail.std(), NOISE_SHARE / CONTRAST_SHARE * abs(values.mean()))
        for detail, values in zip(details, (first, second), strict=True)
    ]
    gap = np.abs(details[0] / scales[0] - details[1] / scales[1])
    return float(np.sum(gap > CONTRAST_SHARE) / missing.size)
