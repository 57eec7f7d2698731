"""The imagery reader. Whatever the files hold, methods see bytes on a grid in metres, and a mask."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from rasterio.enums import MaskFlags, Resampling

from ...errors import InputError
from ...geo.grid import Grid
from ...geo.region import Region, choose_region
from ...vector.area import AreaOfInterest
from ..files import PALETTE_ALPHA, Patch
from ..mosaic import Mosaic
from .bands import RGB, BandLayout, Bands, is_colour_infrared
from .collar import in_collar

BLANK = 114  # the grey that networks see where there is no imagery
MOST_PIXELS = 2**24  # read at once, however fine the imagery
# The coarsest cells that will do, as a multiple of the work's own. At this, a car is three pixels wide.
COARSEST_RATIO = 2.5
# Where nodata is also the value of deep shadow or glare, a patch narrower than this is not a hole.
NARROWEST_HOLE_M = 3.0


@dataclass(frozen=True)
class Image:
    """Pixels (row, column, band) as bytes, and where they show the ground."""

    pixels: np.ndarray
    valid: np.ndarray


@dataclass(frozen=True)
class Imagery:
    """A mosaic, what the bands of each layout among its files hold, and the bands that are read."""

    mosaic: Mosaic
    bands: dict[BandLayout, Bands]
    names: list[str]

    @property
    def grid(self) -> Grid:
        return self.mosaic.grid

    @property
    def version(self) -> Hashable:
        return self.mosaic.version, repr(self.bands), *self.names

    def __str__(self) -> str:
        return self.mosaic.name

    def select(self, names: list[str], user: str) -> "Imagery":
        """Only these bands, in this order, as `user` needs them."""
        for file in self.mosaic.files:
            held = self.bands[file.layout].numbers
            if not set(names) <= set(held):
                raise InputError(
                    f"{user} needs the bands {', '.join(names)}, and {file} has {', '.join(held)}. "
                    "Use imagery with those bands, or a model that was trained on imagery like this. "
                    "If the bands are misread, set `bands`."
                )
        return replace(self, names=names)

    def region(
        self, aoi: AreaOfInterest, resolution_m: float, coarsest_ratio: float = COARSEST_RATIO
    ) -> Region:
        """The ground of interest. None of it may be shown only in cells too coarse for the work."""
        wanted, coarsest_m = self.mosaic.wanted(aoi), coarsest_ratio * resolution_m
        if coarse := self.mosaic.coarser_than(coarsest_m, wanted):
            file, cell_m = coarse
            raise InputError(
                f"{file} has cells of {cell_m:.3g} m, too coarse for a model that works at "
                f"{resolution_m:g} m. Use `imagery` of {coarsest_m:.2g} m or finer, or leave that ground "
                "out with `area`."
            )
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
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(pixels, matrix, grid.shape[::-1], flags=flags).reshape(*grid.shape, -1)
        if image.valid.all():
            return Image(pixels, np.ones(grid.shape, bool))
        return Image(pixels, image.valid[rows.astype(int)][:, columns.astype(int)])

    def _read_own(self, grid: Grid) -> Image:
        blank = np.full(len(self.names), BLANK, np.uint8)
        values, valid = self.mosaic.read(grid, self._load, blank, Resampling.bilinear)
        return Image(cv2.merge(list(values)).reshape(*grid.shape, -1), valid)

    def _load(self, patch: Patch) -> tuple[np.ndarray, np.ndarray]:
        bands = self.bands[patch.file.layout]
        numbers = [bands.numbers[name] for name in self.names]
        values, valid = patch.read_colours(numbers), self._unmasked(patch, bands)
        if values.dtype.kind == "f":
            valid &= np.isfinite(values).all(axis=0)
        if patch.dataset.nodata is not None and not patch.file.layout.is_palette:
            valid &= ~self._holes(values, patch.dataset.nodata)
        if valid.any():
            valid &= ~in_collar(patch, values, numbers, bands.white, self.mosaic.cell_m_of(patch.file))
        if values.dtype != np.uint8:
            scaled = np.nan_to_num(values * np.float32(255 / bands.white))
            values = np.rint(scaled.clip(0, 255)).astype(np.uint8)
        return values, valid

    def _unmasked(self, patch: Patch, bands: Bands) -> np.ndarray:
        if patch.file.layout.is_palette:
            return patch.unmasked() & (patch.read_colours([PALETTE_ALPHA])[0] > 0)
        if bands.alpha:
            return patch.read([bands.alpha])[0] > 0
        if patch.dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            return patch.unmasked()
        return np.ones((patch.window.height, patch.window.width), bool)

    def _holes(self, values: np.ndarray, nodata: float) -> np.ndarray:
        holes = (values == nodata).all(axis=0)
        if values.dtype == np.uint8 and holes.any():
            reach = round(NARROWEST_HOLE_M / self.grid.cell_m) | 1
            holes = cv2.morphologyEx(holes.view(np.uint8), cv2.MORPH_OPEN, np.ones((reach, reach))) > 0
        return holes


def visible(imagery: Imagery, user: str) -> Imagery:
    """Red, green and blue or, of imagery that has no such colours, one band to be seen as grey.

    Of colour-infrared imagery that band is green, which is the nearest to what the eye takes for grey.
    """
    if is_colour_infrared(imagery.names):
        return imagery.select(["green"], user)
    return imagery if len(imagery.names) == 1 else imagery.select(RGB, user)
