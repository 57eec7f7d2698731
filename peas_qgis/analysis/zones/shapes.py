"""Zones, which are polygons or lines, and which of them each car or tree belongs to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from ...errors import InputError
from ...geo.coverage import are_near
from ...geo.crs import working_crs
from ...geo.region import no_overlap
from ...geo.scores import percentage
from ...tools.source import Source
from ...vector.layer import BATCH, Layer

NUDGE = np.array([1e-6, 1.7e-6])  # It puts a point on the border between two zones into just one of them.
LEAST_SCANNED_PCT = 1e-6  # A smaller share of a zone is only rounding.


@dataclass(frozen=True)
class Zones:
    layer: Layer  # in a CRS in which distances can be measured
    unit_m: float
    are_lines: bool
    distance_m: float  # Whatever is this near a line can belong to it.

    @classmethod
    def of(cls, layer: Layer, distance_m: float = 0) -> "Zones":
        if not shapely.length(layer.geometries).any():
            raise InputError(
                f"{layer.name} holds no polygons or lines. Choose another layer, or check its filter."
            )
        crs, unit_m = working_crs(layer.crs, *layer.located().centres()[0])
        return cls(layer.to(crs), unit_m, not shapely.area(layer.geometries).any(), distance_m)

    def __len__(self) -> int:
        return len(self.layer)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self._size_of(self.layer.geometries)

    def corridors(self) -> Layer:
        """The ground within the distance of each line."""
        return replace(self.layer, geometries=shapely.buffer(self.layer.geometries, self._distance))

    def locate(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of pairs: a point's index and its zone's. Of several lines, only the nearest gets it."""
        shapes = self.layer.geometries
        index = shapely.STRtree(shapes)
        shapely.prepare(shapes)
        for first in range(0, len(points), BATCH):
            batch = points[first : first + BATCH] + NUDGE
            if self.are_lines:
                point, zone = index.query_nearest(shapely.points(batch), self._distance, all_matches=False)
            else:
                point, zone = index.query(shapely.points(batch))
                is_within = shapely.contains_xy(shapes[zone], *batch[point].T)
                point, zone = point[is_within], zone[is_within]
            yield first + point, zone

    def coverage(
        self, scanned: shapely.Geometry | None, points: np.ndarray, counts: np.ndarray, source: Source
    ) -> tuple[np.ndarray, np.ndarray]:
        """The share of each zone that was searched for the points, if that is known, and which were not."""
        if scanned is None:
            share, is_unseen = np.full(len(self), np.nan), self.sizes == 0
            if len(points):
                is_unseen |= (counts == 0) & ~are_near(self.layer.geometries, points, self.unit_m)
        else:
            share = percentage(self._sizes_within(scanned), self.sizes)
            is_unseen = ~(share > LEAST_SCANNED_PCT)
            if self.are_lines:  # A street can run just outside the ground on which its cars stand.
                is_unseen &= counts == 0
        if is_unseen.all() or (scanned is None and len(points) and not counts.any()):
            raise no_overlap(self.layer.name, source)
        return share, is_unseen

    @property
    def _distance(self) -> float:
        return self.distance_m / self.unit_m

    def _size_of(self, shapes: np.ndarray) -> np.ndarray:
        return shapely.length(shapes) if self.are_lines else shapely.area(shapes)

    def _sizes_within(self, ground: shapely.Geometry) -> np.ndarray:
        """Only the zones that cross the ground's edge are cut to it, which is slow where that is jagged."""
        shapely.prepare(ground)
        shapes = self.layer.geometries
        is_whole = shapely.covers(ground, shapes)
        sizes, is_crossing = self.sizes * is_whole, shapely.intersects(ground, shapes) & ~is_whole
        sizes[is_crossing] = self._size_of(shapely.intersection(shapes[is_crossing], ground))
        return sizes
