"""The imagery reader. Whatever the files hold, methods see bytes on a grid in metres, and a mask."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import compress, count

import cv2
import numpy as np
import shapely
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window

from ..errors import InputError
from ..tools.job import Job
from ..tools.source import Source
from .bands import RGB, Bands, resolve_bands
from .collar import in_collar
from .crs import reproject_outline
from .grid import Grid
from .memory import recall
from .mosaic import Mosaic
from .raster_files import Patch, RasterFile, list_files, reading
from .region import Region, choose_region
from .services import fetch_service

BLANK = 114  # the grey that networks see where there is no imagery
USUAL_M = 0.25  # what to ask a tile service for, if the work has no resolution of its own
MOST_PIXELS = 2**24  # read at once, however fine the imagery
SAMPLE_FILES, SAMPLE_WINDOWS, SAMPLE_PX = 16, 64, 64
# Where nodata is also the value of deep shadow or glare, a patch narrower than this is not a hole.
NARROWEST_HOLE_M = 3.0


@dataclass(frozen=True)
class Image:
    """Pixels (row, column, band) as bytes, and where they show the ground."""

    pixels: np.ndarray
    valid: np.ndarray


@dataclass(frozen=True)
class Imagery:
    mosaic: Mosaic
    bands: Bands

    @property
    def grid(self) -> Grid:
        return self.mosaic.grid

    @property
    def version(self) -> Hashable:
        return self.mosaic.version, repr(self.bands)

    @property
    def names(self) -> list[str]:
        return list(self.bands.numbers)

    def __str__(self) -> str:
        return self.mosaic.name

    def select(self, names: list[str], user: str) -> "Imagery":
        """Only these bands, in this order, as `user` needs them."""
        if not set(names) <= set(self.names):
            raise InputError(
                f"{user} needs the bands {', '.join(names)}, and {self} has {', '.join(self.names)}. "
                "Use a model that was trained on such imagery or, if the bands are misread, set `bands`."
            )
        numbers = {name: self.bands.numbers[name] for name in names}
        return replace(self, bands=replace(self.bands, numbers=numbers))

    def region(self, job: Job, resolution_m: float) -> Region:
        return choose_region(self.grid.at(resolution_m), self.mosaic.footprint, self.mosaic.wanted(job), self)

    def read(self, grid: Grid) -> Image:
        """The imagery on any grid. A cell's value does not depend on the window that holds it."""
        own = self.grid
        if grid.crs != own.crs or (grid.cell, grid.origin) == (own.cell, own.origin):
            return self._read_own(grid)
        # Whole blocks of pixels are averaged, and only what is left of the ratio is interpolated.
        block = max(int(grid.cell / own.cell + 1e-6), 1)
        source = own.around(grid.bounds).padded(block, block)
        if source.size > MOST_PIXELS and grid.size > 1:
            image = Image(np.empty((*grid.shape, len(self.names)), np.uint8), np.empty(grid.shape, bool))
            for part in grid.tiles(-(-max(grid.shape) // 2)):
                piece = self.read(part)
                image.pixels[grid.slices(part)], image.valid[grid.slices(part)] = piece.pixels, piece.valid
            return image
        image = self._read_own(source)
        coarse = (source.width // block, source.height // block)
        pixels = cv2.resize(image.pixels, coarse, interpolation=cv2.INTER_AREA) if block > 1 else image.pixels
        # A nudge settles centres that fall exactly between two pixels the same way in every window.
        columns, rows = (
            source.to_cells(grid.to_map(np.arange(n)[:, None] + 0.5))[:, axis] + 1e-4
            for axis, n in enumerate((grid.width, grid.height))
        )
        scale = grid.cell / own.cell / block
        matrix = np.array([[scale, 0, columns[0] / block - 0.5], [0, scale, rows[0] / block - 0.5]])
        pixels = cv2.warpAffine(
            pixels, matrix, grid.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        valid = (
            np.ones(grid.shape, bool)
            if image.valid.all()
            else image.valid[rows.astype(int)][:, columns.astype(int)]
        )
        return Image(pixels.reshape(*grid.shape, -1), valid)

    def _read_own(self, grid: Grid) -> Image:
        blank = np.full(len(self.names), BLANK, np.uint8)
        values, valid = self.mosaic.read(grid, self._load, blank, Resampling.bilinear)
        return Image(cv2.merge(list(values)).reshape(*grid.shape, -1), valid)

    def _load(self, patch: Patch) -> tuple[np.ndarray, np.ndarray]:
        dataset, numbers = patch.dataset, list(self.bands.numbers.values())
        if dataset.colorinterp[0] == ColorInterp.palette:
            colours = np.array(list(dataset.colormap(1).values()), np.uint8).T[:, patch.read([1])[0]]
            return colours[np.subtract(numbers, 1)], patch.unmasked() & (colours[3] > 0)
        if max(numbers) > dataset.count:
            raise InputError(
                f"{patch.file.path} has fewer bands than {self}. Keep one kind of imagery in a folder."
            )
        values = patch.read(numbers)
        valid = self._shows_ground(patch, values)
        if values.dtype != np.uint8 or self.bands.white != 255:
            values = np.rint(np.nan_to_num(values * np.float32(255 / self.bands.white)).clip(0, 255)).astype(
                np.uint8
            )
        return values, valid

    def _shows_ground(self, patch: Patch, values: np.ndarray) -> np.ndarray:
        dataset = patch.dataset
        valid = (
            np.isfinite(values).all(axis=0) if values.dtype.kind == "f" else np.ones(values.shape[1:], bool)
        )
        if self.bands.alpha and self.bands.alpha <= dataset.count:
            valid &= patch.read([self.bands.alpha])[0] > 0
        elif dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            valid &= patch.unmasked()
        if dataset.nodata is not None:
            holes = (values == dataset.nodata).all(axis=0)
            if values.dtype == np.uint8 and holes.any():
                reach = round(NARROWEST_HOLE_M / self.grid.cell_m) | 1
                holes = cv2.morphologyEx(holes.view(np.uint8), cv2.MORPH_OPEN, np.ones((reach, reach))) > 0
            valid &= ~holes
        numbers = list(self.bands.numbers.values())
        return valid & ~in_collar(patch, values, numbers, self.bands.white, self.grid.cell_m)


def open_imagery(job: Job, resolution_m: float | None = None) -> Imagery:
    """The job's imagery as one dataset, for work at about this resolution."""
    files = _local_files(job, resolution_m)
    imagery = _open(files, job.bands)
    if resolution_m and len(files) == 1:
        # An overview with twice the detail that is needed saves decoding the rest.
        factors = imagery.mosaic.open(files[0]).overviews(1)
        fitting = sum(2 * factor * imagery.grid.cell_m <= resolution_m for factor in factors)
        if fitting:
            source = Source(files[0].path, crs=files[0].crs.to_wkt())
            return replace(imagery, mosaic=Mosaic(list_files([source], fitting - 1)))
    return imagery


def open_dates(job: Job, resolution_m: float) -> list[Imagery]:
    """Imagery sorted into datasets: files that show the same ground are of different dates."""
    files = _local_files(job, resolution_m)
    outlines = np.array([reproject_outline(file.outline, file.crs, files[0].crs) for file in files])
    areas, index, dates = shapely.area(outlines), shapely.STRtree(outlines), np.full(len(files), -1)
    for number, outline in enumerate(outlines):
        near = index.query(outline)
        shared = shapely.area(shapely.intersection(outlines[near], outline))
        taken = dates[near[shared >= 0.5 * np.minimum(areas[near], areas[number])]]
        dates[number] = next(date for date in count() if date not in taken)
    return [_open(list(compress(files, dates == date)), job.bands) for date in range(dates.max() + 1)]


def visible(imagery: Imagery, user: str) -> Imagery:
    """Red, green and blue, or the one band of imagery that has no more."""
    return imagery if len(imagery.names) == 1 else imagery.select(RGB, user)


def _local_files(job: Job, resolution_m: float | None) -> list[RasterFile]:
    return list_files(
        [fetch_service(s, job, resolution_m or USUAL_M) if s.is_service else s for s in job.imagery]
    )


def _open(files: list[RasterFile], bands: str | None) -> Imagery:
    mosaic = Mosaic(files)
    return Imagery(mosaic, recall(("bands", mosaic.version, bands), lambda: _sample_bands(mosaic, bands)))


def _sample_bands(mosaic: Mosaic, bands: str | None) -> Bands:
    files = mosaic.files
    chosen = files[:: -(-len(files) // SAMPLE_FILES)]
    side = int(np.sqrt(SAMPLE_WINDOWS / len(chosen)))
    first, samples = mosaic.open(files[0]), []
    for file in chosen:
        with reading(file.path):
            dataset = mosaic.open(file)
            if (dataset.count, dataset.dtypes[0]) != (first.count, first.dtypes[0]):
                raise InputError(
                    f"{file.path} and {first.name} have different bands. Use one kind of imagery at a time."
                )
            # Plain bytes in three bands leave nothing to decide.
            steps = 0 if (dataset.count, dataset.dtypes[0]) == (3, "uint8") else side
            for row, column in np.ndindex(steps, steps):
                left, top = (
                    int((i + 0.5) / steps * max(n - SAMPLE_PX, 0))
                    for i, n in ((column, file.width), (row, file.height))
                )
                samples.append(
                    dataset.read(window=Window(left, top, SAMPLE_PX, SAMPLE_PX)).reshape(dataset.count, -1)
                )
    sample = np.hstack(samples) if samples else np.zeros((3, 1), np.uint8)
    return resolve_bands(first, sample, bands)
