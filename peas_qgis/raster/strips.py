"""Wide rasters that are stored in rows, as GDAL's default GeoTIFF, PNG and JPEG are.

To give any window, such a file decodes its full width, so tile by tile a city would be decoded thirty
times over. Instead each strip of rows is decoded once, and kept on disk while tiles pass along it.
"""

import weakref
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
from rasterio.windows import Window

from ..runtime.cache import Cache
from ..runtime.folders import nameless_file

WIDE_PX = 4096
STRIP_PIXELS, LEAST_ROWS = 2**22, 128
MOST_STRIPS = 96  # more than a row of tiles needs

Decode = Callable[[Window], np.ndarray]  # to values (band, row, column)


class Strips:
    """Decoded strips, which all threads share."""

    def __init__(self) -> None:
        self._cache = Cache(MOST_STRIPS)

    def read(self, key: Hashable, shape: tuple[int, int], decode: Decode, window: Window) -> np.ndarray:
        """What `decode` would give for a window of a raster. `key` tells one `decode` from another."""
        (height, width), ((top, bottom), (left, right)) = shape, window.toranges()
        rows = max(STRIP_PIXELS // width, LEAST_ROWS)
        # A thread decodes the strips that no other has begun, and only then waits for the rest.
        strips = {}
        for first in range(top // rows * rows, bottom, rows):
            strip = Window(0, first, width, min(rows, height - first))
            wanted_rows = max(top - first, 0), bottom - first
            strips[wanted_rows] = self._cache.future((key, first), partial(_Strip, decode, strip))
        parts = [future.result().read(slice(*span), slice(left, right)) for span, future in strips.items()]
        return np.concatenate(parts, axis=1)


class _Strip:
    def __init__(self, decode: Decode, window: Window) -> None:
        values = decode(window)
        self.dtype, self.shape = values.dtype, values.shape
        self.file = nameless_file()
        weakref.finalize(self, self.file.close)
        self.file.write(values.data)
        self.file.flush()

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return np.array(np.memmap(self.file, self.dtype, "r", shape=self.shape)[:, rows, columns])
