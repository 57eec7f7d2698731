"""The number of trees in each zone, and their heights."""

from dataclasses import replace

import numpy as np
import shapely

from ...errors import InputError
from ...tools.source import Source
from ...tools.tables import TREES
from ...vector.layer import Layer
from ...vector.reading import read_batches, read_scanned
from .shapes import Zones


def tree_fields(zones: Zones, source: Source) -> dict[str, np.ndarray]:
    crs, parts = zones.layer.crs, []
    for batch in read_batches(source, TREES):
        trees = _one_to_a_feature(batch.located())
        parts.append((replace(trees, geometries=_tops(trees)).to(crs).centres(), _heights_m(trees)))
    tops, heights_m = map(np.concatenate, zip(*parts, strict=True))

    counts, measured = np.zeros((2, len(zones)), int)
    total_m, tallest_m = np.zeros(len(zones)), np.full(len(zones), np.nan)
    for tree, zone in zones.locate(tops):
        np.add.at(counts, zone, 1)
        np.add.at(measured, zone, ~np.isnan(heights_m[tree]))
        np.add.at(total_m, zone, np.nan_to_num(heights_m[tree]))
        np.fmax.at(tallest_m, zone, heights_m[tree])
    share, is_unseen = zones.coverage(read_scanned(source, TREES, crs), tops, counts, source)
    return {
        "trees": np.ma.array(counts, mask=is_unseen),
        "tree_height_mean_m": total_m / np.where(measured > 0, measured, np.nan),
        "tree_height_max_m": tallest_m,
        "trees_scanned_pct": share,
    }


def _one_to_a_feature(trees: Layer) -> Layer:
    """A feature of several points is several trees, but a crown in several parts is one."""
    is_points = shapely.get_dimensions(trees.geometries) == 0
    points, owners = shapely.get_parts(trees.geometries[is_points], return_index=True)
    order = np.concatenate([np.flatnonzero(is_points)[owners], np.flatnonzero(~is_points)])
    return replace(trees.take(order), geometries=np.concatenate([points, trees.geometries[~is_points]]))


def _tops(trees: Layer) -> np.ndarray:
    """The recorded tops. One that is off its crown is stale: the crown was moved, drawn or reprojected."""
    tops = shapely.centroid(trees.geometries)
    if trees.find("top_x") and trees.find("top_y"):
        x, y = (_numbers(trees, field) for field in ("top_x", "top_y"))
        is_on_crown = shapely.intersects_xy(trees.geometries, x, y)
        tops[is_on_crown] = shapely.points(x[is_on_crown], y[is_on_crown])
    return tops


def _heights_m(trees: Layer) -> np.ndarray:
    """Inventories write zero or less for a height that nobody measured."""
    heights_m = _numbers(trees, "height_m") if trees.find("height_m") else np.full(len(trees), np.nan)
    return np.where(heights_m > 0, heights_m, np.nan)


def _numbers(trees: Layer, field: str) -> np.ndarray:
    try:
        return trees.numbers(field)
    except ValueError as error:
        raise InputError(
            f"The field '{field}' of {trees.name} is not all numbers ({error}). Correct it, or rename it."
        ) from error
