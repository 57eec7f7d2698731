"""The imagery reader. Whatever the files hold, methods see bytes on a grid in metres, and a mask."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import shapely
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..errors import InputError
from ..tools.job import Job
from ..tools.source import Source
from .bands import RGB, Bands, resolve_bands
from .collar import Collar, find_collar
from .crs import reproject_outline
from .grid import Grid
from .mosaic import Mosaic, RasterFile, describe, list_files, reading
from .region import Region, choose_region, wanted_outline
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
    collars: dict[str, Collar | None] = field(default_factory=dict)

    @property
    def grid(self) -> Grid:
        return self.mosaic.grid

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
        wanted = wanted_outline(job, self.grid.crs, self.mosaic.files[0].crs)
        return choose_region(self.grid.at(resolution_m), self.mosaic.footprint, wanted, self)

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

    def _load(
        self, file: RasterFile, dataset: DatasetReader, window: Window
    ) -> tuple[np.ndarray, np.ndarray]:
        numbers = list(self.bands.numbers.values())
        if dataset.colorinterp[0] == ColorInterp.palette:
            entries = dataset.read(1, window=window, masked=True)
            colours = np.array(list(dataset.colormap(1).values()), np.uint8).T[:, entries.data]
            return colours[np.subtract(numbers, 1)], ~np.ma.getmaskarray(entries) & (colours[3] > 0)
        if max(numbers) > dataset.count:
            raise InputError(
                f"{file.path} has fewer bands than {self}. Keep one kind of imagery in a folder."
            )
        values = dataset.read(numbers, window=window)
        valid = self._shows_ground(file, dataset, window, values)
        if values.dtype != np.uint8 or self.bands.white != 255:
            values = np.rint(np.nan_to_num(values * np.float32(255 / self.bands.white)).clip(0, 255)).astype(
                np.uint8
            )
        return values, valid

    def _shows_ground(
        self, file: RasterFile, dataset: DatasetReader, window: Window, values: np.ndarray
    ) -> np.ndarray:
        valid = (
            np.isfinite(values).all(axis=0) if values.dtype.kind == "f" else np.ones(values.shape[1:], bool)
        )
        if self.bands.alpha and self.bands.alpha <= dataset.count:
            valid &= dataset.read(self.bands.alpha, window=window) > 0
        elif dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            valid &= dataset.read_masks(1, window=window) > 0
        if dataset.nodata is not None:
            holes = (values == dataset.nodata).all(axis=0)
            if values.dtype == np.uint8 and holes.any():
                reach = round(NARROWEST_HOLE_M / self.grid.cell_m) | 1
                holes = cv2.morphologyEx(holes.view(np.uint8), cv2.MORPH_OPEN, np.ones((reach, reach))) > 0
            valid &= ~holes
        if file.path not in self.collars:
            bands = list(self.bands.numbers.values())
            self.collars[file.path] = find_collar(dataset, bands, self.bands.white, self.grid.cell_m)
        if collar := self.collars[file.path]:
            valid &= ~collar.covers(values, dataset, window)
        return valid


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
            return replace(imagery, mosaic=Mosaic([describe(source, fitting - 1)]))
    return imagery


def open_dates(job: Job, resolution_m: float) -> list[Imagery]:
    """Imagery sorted into datasets: files that show the same ground are of different dates."""
    dates: list[tuple[list[RasterFile], list[shapely.Geometry]]] = []
    files = _local_files(job, resolution_m)
    for file in files:
        outline = reproject_outline(file.outline, file.crs, files[0].crs)
        for members, outlines in dates:
            shared = shapely.area(shapely.intersection(outlines, outline))
            if (shared < 0.5 * np.minimum(shapely.area(outlines), outline.area)).all():
                members.append(file)
                outlines.append(outline)
                break
        else:
            dates.append(([file], [outline]))
    return [_open(members, job.bands) for members, _ in dates]


def visible(imagery: Imagery, user: str) -> Imagery:
    """Red, green and blue, or the one band of imagery that has no more."""
    return imagery if len(imagery.names) == 1 else imagery.select(RGB, user)


def _local_files(job: Job, resolution_m: float | None) -> list[RasterFile]:
    return list_files(
        [fetch_service(s, job, resolution_m or USUAL_M) if s.is_service else s for s in job.imagery]
    )


def _open(files: list[RasterFile], bands: str | None) -> Imagery:
    mosaic = Mosaic(files)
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
    return Imagery(mosaic, resolve_bands(first, sample, bands))
