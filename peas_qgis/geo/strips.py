"""Wide rasters that are stored in rows, as GDAL's default GeoTIFF, PNG and JPEG are.

To give any window, such a file decodes its full width, so tile by tile a city would be decoded thirty
times over. Instead each strip of rows is decoded once, and kept on disk while tiles pass along it.
"""

import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..folders import cache_folder

WIDE_PX = 4096
STRIP_PIXELS, LEAST_ROWS = 2**22, 128
MOST_STRIPS = 96  # more than a row of tiles needs


def is_striped(dataset: DatasetReader) -> bool:
    return bool(dataset.block_shapes[0][1] == dataset.width > WIDE_PX)


class Strip:
    """Values (band, row, column) in a nameless file, which goes even if the process is killed."""

    def __init__(self, values: np.ndarray) -> None:
        self.dtype, self.shape = values.dtype, values.shape
        self.file = tempfile.TemporaryFile(dir=cache_folder("scratch"))  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.file.write(values.data)
        self.file.flush()

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return np.array(np.memmap(self.file, self.dtype, "r", shape=self.shape)[:, rows, columns])


class Strips:
    """Decoded strips, which all threads share."""

    def __init__(self) -> None:
        self._strips: dict[Hashable, Future[Strip]] = {}
        self._lock = threading.Lock()

    def read(
        self, key: Hashable, dataset: DatasetReader, decode: Callable[[Window], np.ndarray], window: Window
    ) -> np.ndarray:
        """What `decode` would give for the window. `key` tells one `decode` from another."""
        rows, ((top, bottom), (left, right)) = (
            max(STRIP_PIXELS // dataset.width, LEAST_ROWS),
            window.toranges(),
        )
        needed = {}
        # A thread decodes the strips that no other has begun, and only then waits for the rest.
        for first in range(top // rows * rows, bottom, rows):
            needed[first], mine = self._claim((key, first))
            if mine:
                try:
                    values = decode(Window(0, first, dataset.width, min(rows, dataset.height - first)))
                    needed[first].set_result(Strip(values))
                except BaseException as error:
                    needed[first].set_exception(error)
                    raise
        parts = [
            strip.result().read(slice(max(top - first, 0), bottom - first), slice(left, right))
            for first, strip in needed.items()
        ]
        return np.concatenate(parts, axis=1)

    def _claim(self, key: Hashable) -> tuple["Future[Strip]", bool]:
        with self._lock:
            mine = key not in self._strips
            future = self._strips[key] = Future() if mine else self._strips.pop(key)
            if len(self._strips) > MOST_STRIPS:
                del self._strips[next(iter(self._strips))]
            return future, mine
