"""Comparing footprints with a register's. A terrace that is one footprint may be many in the register."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from ...errors import InputError
from ...geo.codes import NODATA
from ...geo.coverage import GAP_M
from ...geo.filters import opening
from ...geo.grid import Grid
from ...geo.outlines import cells_in
from ...geo.region import Region, no_overlap
from ...raster.classes.legend import find_code
from ...raster.classes.reading import ClassRaster
from ...tools.source import Source
from ...tools.tables import BUILDINGS
from ...vector.reading import read_batches
from .packed import PackedPolygons

STATUSES = KNOWN, CHANGED, NEW, DEMOLISHED = "known", "changed", "new", "demolished"
SAME_SHARE = 0.3  # Two outlines are of one building if they share this much of the smaller.
# Eaves, the lean of a photograph and a shift between the two all make strips that are narrower than this.
LEAST_WIDTH_M = 2.5
CHANGE_M2, CHANGE_SHARE = 15, 0.05  # A building has changed if it gained or lost more than both.
GONE_SHARE, STANDING_SHARE = 0.5, 0.2  # One is gone if more is open ground than the first, and less is roof.


@dataclass(frozen=True)
class Register:
    polygons: PackedPolygons
    ground: shapely.Geometry  # Beyond it, the register says nothing.
    mapped: ClassRaster

    def statuses(self, footprints: np.ndarray) -> np.ndarray:
        entries = self.polygons.around(footprints)
        is_demolished, lost_m2 = self._losses(entries)
        own, entry = shapely.STRtree(entries).query(footprints, "intersects")
        shared = shapely.area(shapely.intersection(footprints[own], entries[entry]))
        smaller = np.minimum(shapely.area(footprints[own]), shapely.area(entries[entry]))
        is_match = (shared >= SAME_SHARE * smaller) & ~is_demolished[entry]

        statuses = np.full(len(footprints), None)
        statuses[shapely.intersects(self.ground, footprints)] = NEW
        for index in np.unique(own[is_match]):
            footprint, matches = footprints[index], entry[is_match & (own == index)]
            change_m2 = max(self._added_m2(footprint, entries[matches]), lost_m2[matches].sum())
            least_m2 = max(CHANGE_M2, CHANGE_SHARE * footprint.area * self.mapped.grid.unit_m**2)
            statuses[index] = CHANGED if change_m2 > least_m2 else KNOWN
        return statuses

    def demolished(self, tile: Grid, region: Region, least_area: float) -> np.ndarray:
        entries = self.polygons.owned_by(tile, region)
        entries = entries[shapely.area(entries) >= least_area]
        return entries[self._losses(entries)[0]]

    def _added_m2(self, footprint: shapely.Polygon, entries: np.ndarray) -> float:
        unit_m = self.mapped.grid.unit_m
        added, radius = footprint - shapely.union_all(entries), LEAST_WIDTH_M / 2 / unit_m
        return added.buffer(-radius, join_style="mitre").buffer(radius, join_style="mitre").area * unit_m**2

    def _losses(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each is demolished, and how much of it is open ground. Trees and nodata may hide a roof."""
        is_demolished, lost_m2 = np.zeros(len(entries), bool), np.zeros(len(entries))
        if not len(entries):
            return is_demolished, lost_m2
        window = self.mapped.grid.around(shapely.total_bounds(entries)).padded(1)
        codes = self.mapped.read(window)
        is_roof, is_tree = (codes == find_code(name, self.mapped.names) for name in ("building", "tree"))
        is_open = ~is_roof & ~is_tree & (codes != NODATA)
        for index, entry in enumerate(entries):
            part, is_inside = cells_in(entry, window)
            cells, lost = is_inside.sum(), is_open[part] & is_inside
            is_standing = is_roof[part][is_inside].sum() >= STANDING_SHARE * cells
            is_demolished[index] = lost.sum() > GONE_SHARE * cells and not is_standing
            lost_m2[index] = opening(lost, LEAST_WIDTH_M / 2 / window.cell_m).sum() * window.cell_m**2
        return is_demolished, lost_m2


def open_register(source: Source, mapped: ClassRaster, around: Region) -> Register:
    """Only its polygons in this region are kept."""
    hulls = []

    def batches() -> Iterator[np.ndarray]:
        for batch in read_batches(source, BUILDINGS):
            # An earlier output can serve as the register, without the buildings that had gone by then.
            if batch.find("status"):
                batch = batch.take(batch.labels("status") != DEMOLISHED)
            parts = shapely.get_parts(batch.to(around.grid.crs).geometries)
            polygons = parts[shapely.area(parts) > 0]
            hulls.append(shapely.convex_hull(shapely.geometrycollections(polygons)))
            yield polygons[shapely.intersects(around.outline, polygons)]

    polygons = PackedPolygons(batches())
    ground = shapely.convex_hull(shapely.geometrycollections(hulls)).buffer(GAP_M / around.grid.unit_m)
    if ground.is_empty:
        raise InputError(f"{source} holds no polygons. Choose a polygon layer, and check its filter.")
    if not ground.intersects(mapped.mosaic.footprint):
        raise no_overlap(source, mapped)
    return Register(polygons, ground, mapped)
