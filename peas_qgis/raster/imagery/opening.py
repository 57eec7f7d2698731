"""From the imagery that a user gave, whether files, folders or a tile service, to `Imagery`."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import InputError
from ...runtime.cache import cached
from ...runtime.progress import log
from ...tools.source import Source
from ...vector.area import EVERYWHERE, AreaOfInterest
from ..dates import LEAST_OVERLAP, SeveralDatesError, split_overlapping
from ..files import RasterFile, at_overview, list_files
from ..mosaic import Mosaic
from .band_sample import read_bands
from .bands import BandLayout, Bands
from .reading import Imagery
from .services import fetch_service

USUAL_M = 0.25  # what to ask a tile service for, if the work has no resolution of its own
SAME_GROUND = 0.5  # Training takes files that share this much of their ground for different dates.


@dataclass(frozen=True)
class ImageryInput:
    """`bands` is the user's text about them. A tile service's area of interest is fetched into `scratch`."""

    sources: list[Source]
    bands: str | None = None
    aoi: AreaOfInterest = EVERYWHERE
    scratch: Path = Path()

    def open(self, resolution_m: float | None = None) -> Imagery:
        """One dataset of one date, for work at about this resolution."""
        files = self._local_files(resolution_m or USUAL_M)
        imagery = _open(files, self.bands)
        if resolution_m and len(files) == 1:
            # An overview with twice the detail that is needed saves decoding the rest.
            factors = imagery.mosaic.open(files[0]).overviews(1)
            fitting = sum(2 * factor * imagery.grid.cell_m <= resolution_m for factor in factors)
            if fitting:
                return replace(imagery, mosaic=Mosaic([at_overview(files[0], fitting - 1)]))
        return imagery

    def open_dates(self, resolution_m: float) -> list[Imagery]:
        """A dataset for each date. Files that show the same ground are of different dates."""
        files = self._local_files(resolution_m)
        try:
            return [_open(date, self.bands) for date in split_overlapping(files, SAME_GROUND)]
        except SeveralDatesError:  # The dates are cut along different lines, so their tiles overlap less.
            return [_open(date, self.bands) for date in split_overlapping(files, LEAST_OVERLAP)]

    def _local_files(self, resolution_m: float) -> list[RasterFile]:
        local = [
            fetch_service(source, self.aoi, resolution_m, self.scratch) if source.is_service else source
            for source in self.sources
        ]
        return list_files(local)


def _open(files: list[RasterFile], given_bands: str | None) -> Imagery:
    mosaic = Mosaic(files, "imagery")
    # A dialog starts with the newest raster in every box, and that is often the labels.
    if "CLASSES" in mosaic.open(files[0]).tags():
        raise InputError(
            f"{mosaic.name} is a map of classes. Give `imagery` an orthophoto or satellite image."
        )
    bands = cached(("bands", mosaic.version, given_bands), lambda: read_bands(mosaic, given_bands))
    return Imagery(mosaic, bands, _shared_names(mosaic.files, bands))


def _shared_names(files: list[RasterFile], bands: dict[BandLayout, Bands]) -> list[str]:
    """The bands that all the files have. They must share three, unless the first has fewer."""
    shared = list(bands[files[0].layout].numbers)
    least = min(len(shared), 3)
    for file in files:
        held = bands[file.layout].numbers
        shared = [name for name in shared if name in held]
        if len(shared) < least:
            raise InputError(
                f"{file} and {files[0]} have different bands. Give `imagery` one kind of imagery at a time."
            )
    if unshared := {name for layout in bands.values() for name in layout.numbers} - set(shared):
        log.info(f"Not all the imagery's files have {', '.join(sorted(unshared))}, so that is not used")
    return shared
