"""A map against a raster or polygons, cell by cell."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from ..errors import InputError
from ..geo.codes import NODATA
from ..geo.coverage import covered_ground
from ..geo.grid import Grid
from ..geo.region import Region, choose_region, no_overlap
from ..raster.classes.layers import Classes, ClassInput, ClassPolygons
from ..raster.classes.legend import apply_class_names, with_background
from ..raster.classes.pairing import pair_classes
from ..raster.classes.reading import ClassRaster
from ..runtime.tiles import run_tiles
from ..vector.area import AreaOfInterest
from .accuracy import Accuracy
from .strata import TILE_PX


@dataclass(frozen=True)
class Overlay:
    """How a map was compared with its reference."""

    compared_m2: float
    is_footprints: bool  # whether the reference has one class, and the ground between counts as other
    as_other: list[str]  # the classes that count as other, because only one of the two has them


def assess_areas(mapped: ClassRaster, given: ClassInput, aoi: AreaOfInterest) -> tuple[Accuracy, Overlay]:
    crs, wanted = mapped.grid.crs, mapped.mosaic.wanted(aoi)
    reference = given.open(crs)
    shared = mapped.mosaic.footprint & reference.footprint(crs)
    if not shared.area:
        raise no_overlap(mapped, given)
    is_drawn = isinstance(reference, ClassPolygons)
    ground = mapped.mosaic.footprint if is_drawn and aoi.area else shared
    region = choose_region(mapped.grid, ground, wanted, mapped)
    map_legend, true_legend = apply_class_names(
        given.class_names, map=mapped.legend(region.outline), reference=reference.legend(region.outline, crs)
    )

    # A map that does not say which classes it has may have missed one altogether.
    map_legend = replace(map_legend, is_partial=bool(map_legend.unnamed))
    is_footprints = true_legend.is_one_class
    if is_footprints:
        true_legend, between = with_background(true_legend)
        reference = reference.filled(between)
        if isinstance(reference, ClassPolygons) and not aoi.area:
            covered = covered_ground(reference.layer.geometries, mapped.grid.unit_m)
            region = Region(region.grid, region.outline & covered)
    overlap = np.zeros((NODATA + 1, NODATA + 1), int)
    for _, counts in run_tiles(partial(_compare, mapped, reference, region), region.tiles(TILE_PX)):
        overlap += counts
    if not overlap[:NODATA, :NODATA].any():
        raise no_overlap(mapped, given)

    pairing = pair_classes(map_legend, true_legend, lambda: overlap)
    codes, names = np.array([*pairing.names])[:, None], list(pairing.names.values())
    matrix = (pairing.first == codes) @ overlap @ (pairing.second == codes).T
    blank_cells = overlap[:NODATA, NODATA].sum()
    present = [name for name, cells in zip(names, matrix.sum(axis=0), strict=True) if cells]
    if len(present) == 1 and present != ["other"] and (is_footprints or blank_cells > matrix.sum()):
        raise InputError(
            f"On this ground {given} shows nothing but '{present[0]}', so a map that called "
            "everything that would score perfectly. Give an `area` that holds other ground too."
        )
    compared_m2 = matrix.sum() * region.grid.cell_m**2
    return Accuracy(names, matrix, matrix), Overlay(compared_m2, is_footprints, pairing.as_other)


def _compare(mapped: ClassRaster, reference: Classes, region: Region, tile: Grid) -> np.ndarray:
    """The cells of each pair of codes, NODATA included."""
    codes = np.where(region.covers(tile), mapped.read(tile), NODATA)
    bins, ranges = [NODATA + 1] * 2, [0, NODATA + 1] * 2
    return cv2.calcHist([codes, reference.read(tile)], [0, 1], None, bins, ranges).astype(int)
