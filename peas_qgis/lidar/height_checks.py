"""Sampling height rasters before they are labelled, to settle how to read them or to refuse them."""

from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
from rasterio.enums import Resampling

from ..errors import InputError
from ..geo.filters import interpolate
from ..geo.grid import Grid
from ..geo.region import Region
from .elevations import HIGHEST_LAND_M, Elevations
from .ground import CELL_M as COARSE_M
from .ground import find_ground
from .height_kind import is_ground_nodata, judge_ground, refuse_mismatched_terrain
from .height_units import refuse_unlikely_heights, wrong_unit
from .samples import sample_windows

SAMPLE_M, SAMPLE_CELL_M, SAMPLES = 256, 1.0, 10
HIGHEST_NUMBER = 1e8  # Mountains in millimetres are lower, and the nodata of floats is higher.
MOST_VOID_VALUES = 10  # More different values than this above all land are elevations in a small unit.


@dataclass(frozen=True)
class Reading:
    """How to read a height raster."""

    above_ground: bool
    zero_is_void: bool
    nodata_is_zero: bool


def settle_reading(
    surface: Elevations, terrain: Elevations | None, kind: str, region: Region
) -> Reading | None:
    """Judge a sample of `region`, or return None if the sample is blank. `kind` is `height_kind`."""
    if terrain and kind == "above-ground":
        raise InputError(
            "Heights above ground need no terrain. Leave out `terrain`, or set `height_kind` to surface."
        )
    windows, samples = _sample(surface, region)
    if not samples:
        return None
    cell_m = windows[0].cell_m
    reading = _judge_kind(samples, cell_m, kind)
    if terrain:
        reading = replace(reading, above_ground=False, nodata_is_zero=False)
        heights = _above_terrain(samples, [terrain.read(window) for window in windows], surface, terrain)
    else:
        heights = (
            samples if reading.above_ground else [_above_own_ground(s, cell_m, reading) for s in samples]
        )
    if surface.unit == "auto":
        refuse_unlikely_heights(heights, cell_m, surface.unit_m(surface.mosaic.files[0]), surface.mosaic.name)
    return reading


def _sample(surface: Elevations, region: Region) -> tuple[list[Grid], list[np.ndarray]]:
    """Windows that have more than zeros and nodata, and the stored values in them as metres."""
    grid = region.grid.at(max(SAMPLE_CELL_M, region.grid.cell_m))
    unlimited = replace(surface, highest_m=HIGHEST_NUMBER)
    candidates = sample_windows(Region(grid, region.outline), SAMPLE_M)
    read = ((window, unlimited.read(window, Resampling.nearest)) for window in candidates)
    chosen = list(
        islice(((window, values) for window, values in read if np.nan_to_num(values).any()), SAMPLES)
    )
    for _, values in chosen:
        too_high = values > HIGHEST_LAND_M
        if len(np.unique(values[too_high])) > MOST_VOID_VALUES and too_high.mean() > 0.01:
            unit_m = surface.unit_m(surface.mosaic.files[0])
            raise wrong_unit(surface.mosaic.name, unit_m, f"they reach {values[too_high].max():,.0f} m")
        values[too_high] = np.nan
    chosen = [(window, values) for window, values in chosen if not np.isnan(values).all()]
    return [window for window, _ in chosen], [values for _, values in chosen]


def _judge_kind(samples: list[np.ndarray], cell_m: float, kind: str) -> Reading:
    if kind == "surface":
        return Reading(above_ground=False, zero_is_void=True, nodata_is_zero=False)
    if kind == "above-ground":
        return Reading(above_ground=True, zero_is_void=False, nodata_is_zero=is_ground_nodata(samples))
    ground = judge_ground(samples, cell_m)
    # A town on zeros with relief around it goes through the ground filter, with its zeros as elevations.
    zero_is_ground = ground.is_zero or ground.is_blank
    return Reading(
        above_ground=ground.is_zero,
        zero_is_void=not zero_is_ground,
        nodata_is_zero=zero_is_ground and is_ground_nodata(samples),
    )


def _without_zeros(sample: np.ndarray) -> np.ndarray:
    return np.where(sample == 0, np.float32("nan"), sample)


def _above_terrain(
    samples: list[np.ndarray], grounds: list[np.ndarray], surface: Elevations, terrain: Elevations
) -> list[np.ndarray]:
    """The samples' heights above the given terrain, once it is known to lie under them."""
    pairs = [(_without_zeros(sample), ground) for sample, ground in zip(samples, grounds, strict=True)]
    differences = np.concatenate([(sample - ground).ravel() for sample, ground in pairs])
    differences = differences[~np.isnan(differences)]
    # A terrain model often has holes under buildings.
    heights = [sample - interpolate(ground) for sample, ground in pairs]
    if differences.size:
        names = surface.mosaic.name, terrain.mosaic.name
        refuse_mismatched_terrain(differences, *names)
        if not any(np.nan_to_num(height).any() for height in heights):
            raise InputError(
                f"{names[0]} is the same as its terrain {names[1]}. Give a surface model as `height`."
            )
    return heights


def _above_own_ground(sample: np.ndarray, cell_m: float, reading: Reading) -> np.ndarray:
    if reading.zero_is_void:
        sample = _without_zeros(sample)
    if reading.nodata_is_zero:
        sample = np.nan_to_num(sample)
    step = max(round(COARSE_M / cell_m), 1)
    coarse = np.ascontiguousarray(sample[step // 2 :: step, step // 2 :: step])
    if min(coarse.shape) < 2:
        return np.full_like(sample, np.nan)
    return sample - cv2.resize(interpolate(find_ground(coarse)), sample.shape[::-1])
