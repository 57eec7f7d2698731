"""The heights in which trees are sought, and what the rules or a map already know about them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...geo.codes import NODATA, TREE
from ...geo.grid import Grid
from ...geo.region import Region, no_overlap
from ...lidar.height_rasters import Heights
from ...lidar.labels import Labeller
from ...raster.classes.legend import apply_class_names, find_code
from ...raster.classes.reading import ClassRaster


class Canopy(NamedTuple):
    height: np.ndarray  # metres above ground, or NaN where nothing was measured
    may_be_tree: np.ndarray
    is_known: np.ndarray  # Elsewhere, only the shape of the heights tells a crown from a roof.


ReadCanopy = Callable[[Grid], Canopy]


def from_points(label: Labeller, window: Grid) -> Canopy:
    layers = label(window)
    # A window with no points has labels only on water, where they are zero, as the height is.
    height = layers.get("height", layers["labels"])
    return Canopy(height[0], layers["labels"][0] == TREE, np.ones(window.shape, bool))


def from_heights(heights: Heights, window: Grid) -> Canopy:
    return Canopy(heights.read(window), np.ones(window.shape, bool), np.zeros(window.shape, bool))


@dataclass(frozen=True)
class _MappedCanopy:
    read_canopy: ReadCanopy
    mapped: ClassRaster

    def __call__(self, window: Grid) -> Canopy:
        (height, may_be_tree, is_known), codes = self.read_canopy(window), self.mapped.read(window)
        tree, building = (find_code(name, self.mapped.names) for name in ("tree", "building"))
        if tree is None:
            return Canopy(height, may_be_tree & (codes != building), is_known)
        is_mapped = codes != NODATA
        return Canopy(height, may_be_tree & (~is_mapped | (codes == tree)), is_known | is_mapped)


def with_map(
    read_canopy: ReadCanopy, mapped: ClassRaster, class_names: str | None, region: Region
) -> ReadCanopy:
    """Only the map's trees are searched or, if it shows just buildings, all but those."""
    crs = region.grid.crs
    if not region.outline.intersects(mapped.footprint(crs)):
        raise no_overlap(mapped, "the heights")
    (legend,) = apply_class_names(class_names, map=mapped.legend(region.outline, crs))
    if all(find_code(name, legend.names) is None for name in ("tree", "building")):
        raise InputError(
            f"{legend} has neither trees nor buildings. Name its codes with `class_names`, as in 1=tree."
        )
    return _MappedCanopy(read_canopy, mapped.named(legend).with_open_ground(legend))
