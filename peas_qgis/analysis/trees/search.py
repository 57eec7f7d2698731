"""Finding the trees whose tops lie in one tile."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from ...geo.filters import blur, closing, disc, without_gaps
from ...geo.grid import Grid
from ...geo.outlines import on_map, trace_mask
from ...geo.region import Region
from ...lidar import writing
from ...nets.inference import Inference
from ...vector.layer import Layer
from .canopy import ReadCanopy
from .crowns import WIDEST_CROWN_PX, grow_crowns, outline_crowns, tree_heights
from .tops import LOWEST_LEAVES_M, TopsArchitecture, find_tops, looks_leafy, predict

MARGIN_PX = WIDEST_CROWN_PX + max(writing.MARGIN_PX, TopsArchitecture.margin_px)
PIT_PX = 1.5  # Pulses that go through a crown leave pits of this radius.
SMALL_VOID_PX = 6  # Smaller gaps in the heights still count as searched.
LEAST_CROWN_CELLS = 4


@dataclass(frozen=True)
class TileSearch:
    read_canopy: ReadCanopy
    network: Inference
    region: Region
    least_height_m: float

    def __call__(self, tile: Grid) -> tuple[Layer, shapely.Geometry]:
        """The trees, and the ground that had heights, in the lattice's columns and rows."""
        window = tile.padded(MARGIN_PX, writing.STRIDE_PX)
        measured, may_be_tree, is_known = self.read_canopy(window)
        height = without_gaps(measured)
        predicted = predict(self.network, height)
        is_high = height > LOWEST_LEAVES_M
        leaves = is_high & may_be_tree & (is_known | (predicted.foliage > 0.5))
        is_foliage = closing(leaves, PIT_PX) & may_be_tree
        height *= is_foliage

        tops, radii_px = find_tops(predicted, is_foliage & looks_leafy(predicted.foliage, is_high, is_known))
        surface = blur(cv2.morphologyEx(height, cv2.MORPH_CLOSE, disc(PIT_PX)), 0.7)
        owners = grow_crowns(surface, is_foliage, tops, radii_px)
        heights_m = tree_heights(height, owners, tops, radii_px)

        is_wanted_ground = np.zeros(window.shape, bool)
        is_wanted_ground[window.slices(tile)] = self.region.covers(tile)
        is_large = np.bincount(owners.ravel(), minlength=len(tops) + 1)[1:] >= LEAST_CROWN_CELLS
        is_wanted = is_wanted_ground[*tops.T] & is_large & (heights_m >= self.least_height_m)
        crowns = on_map(outline_crowns(owners, is_wanted, window), window)
        crown_m2 = shapely.area(crowns) * window.unit_m**2
        top_x, top_y = window.to_map(tops[is_wanted, ::-1] + 0.5).T
        fields = {
            "height_m": heights_m[is_wanted].astype(float).round(2),
            "crown_m2": crown_m2,
            "diameter_m": 2 * np.sqrt(crown_m2 / np.pi),
            "top_x": top_x,
            "top_y": top_y,
        }
        is_searched = closing(~np.isnan(measured), SMALL_VOID_PX)[window.slices(tile)]
        return Layer(crowns, window.crs, fields), trace_mask(is_searched, tile)
