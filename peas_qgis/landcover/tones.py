"""Matching new imagery's exposure, gamma and white balance to what a model was trained on.

The model keeps each band's histogram at a few places. Only imagery that shows those same places is
adjusted: elsewhere, other tones could just as well be other land.
"""

import math

import numpy as np
from rasterio.crs import CRS

from ..errors import InputError
from ..geo.grid import Grid
from ..raster.imagery.reading import Imagery
from .architecture import MOST_PLACES, Tones

LEAST_PLACES = 3
BINS = 64
QUANTILES = np.linspace(0.05, 0.9, 18)  # the tails depend on sharpness, and on clipping
UNCHANGED = 2.0  # grey levels


def record_tones(imagery: Imagery, cores: list[Grid]) -> Tones:
    seen = [
        (core, counts) for core in cores[:MOST_PLACES] if (counts := _histograms(imagery, core)) is not None
    ]
    return {
        "crs": cores[0].crs.to_wkt(),
        "lattice": [cores[0].unit_m, cores[0].cell, list(cores[0].origin)],
        "places": [
            [core.column, core.row, core.width, core.height, counts.tolist()] for core, counts in seen
        ],
    }


def recorded_places(tones: Tones, resolution_m: float) -> list[Grid]:
    unit_m, cell, origin = tones["lattice"]
    if not math.isclose(unit_m * cell, resolution_m, rel_tol=1e-3):
        raise InputError("The cell sizes in `model` disagree, so it is damaged. Train a new one.")
    lattice = Grid(CRS.from_wkt(tones["crs"]), unit_m, cell, tuple(origin))
    return [lattice.window(*window) for *window, _ in tones["places"]]


def tone_curves(imagery: Imagery, tones: Tones | None, resolution_m: float) -> np.ndarray | None:
    """A table (value, band) that gives the imagery the recorded tones, if it needs and can have one."""
    if not tones:
        return None
    places = recorded_places(tones, resolution_m)
    try:
        shown = imagery.mosaic.footprint_in(CRS.from_wkt(tones["crs"]))
    except InputError:  # It is too far away to have a place in that CRS.
        return None
    pairs = [
        (now, then)
        for place, (*_, then) in zip(places, tones["places"], strict=True)
        if place.outline.intersects(shown) and (now := _histograms(imagery, place)) is not None
    ]
    if len(pairs) < LEAST_PLACES:
        return None
    values, curves, furthest = np.arange(256.0), [], 0.0
    for counts in np.sum(pairs, axis=0).transpose(1, 0, 2):
        now, then = (
            np.interp(QUANTILES, np.append(0, c.cumsum() / c.sum()), np.linspace(0, 256, BINS + 1))
            for c in counts
        )
        gamma, gain = np.polyfit(np.log(now + 1), np.log(then + 1), 1)
        curves.append(np.exp(gain) * (values + 1) ** gamma - 1)
        furthest = max(furthest, np.abs(now - then).max())
    return np.rint(np.transpose(curves)).clip(0, 255).astype(np.uint8) if furthest > UNCHANGED else None


def _histograms(imagery: Imagery, place: Grid) -> np.ndarray | None:
    image = imagery.read(place)
    if image.valid.mean() < 0.9:
        return None
    return np.array(
        [np.bincount(band // (256 // BINS), minlength=BINS) for band in image.pixels[image.valid].T]
    )
