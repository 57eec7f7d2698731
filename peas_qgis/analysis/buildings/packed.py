"""A city's polygons in little memory, to be unpacked a tile at a time."""

from collections.abc import Iterable

import numpy as np
import shapely

from ...geo.grid import Bounds, Grid
from ...geo.region import Region


class PackedPolygons:
    """Each belongs to the tile and the region that hold the middle of its bounds."""

    def __init__(self, batches: Iterable[np.ndarray]) -> None:
        packed = [(shapely.to_wkb(batch), shapely.bounds(batch)) for batch in batches]
        self._wkb, self._bounds = map(np.concatenate, zip(*packed, strict=True))

    def owned_by(self, tile: Grid, region: Region) -> np.ndarray:
        near = self._touching(tile.bounds)
        middles = (self._bounds[near, :2] + self._bounds[near, 2:]) / 2
        is_own = Region(tile, tile.outline).holds(middles) & region.holds(middles)
        return shapely.from_wkb(self._wkb[near[is_own]])

    def around(self, polygons: np.ndarray) -> np.ndarray:
        """Those that may touch any of the polygons."""
        return shapely.from_wkb(
            self._wkb[self._touching(shapely.total_bounds(polygons))] if len(polygons) else polygons
        )

    def _touching(self, bounds: Bounds) -> np.ndarray:
        west, south, east, north = self._bounds.T
        return np.flatnonzero(
            (east >= bounds[0]) & (north >= bounds[1]) & (west <= bounds[2]) & (south <= bounds[3])
        )
