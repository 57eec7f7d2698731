"""Sampling height rasters before they are labelled, to settle how to read them or to refuse them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from rasterio.enums import Resampling

from ...errors import InputError
from ...geo.filters import interpolate
from ...geo.grid import Grid
from ...geo.region import Region
from ...geo.spread import spread_tiles
from ...raster.elevations import HIGHEST_LAND_M, Elevations
from .fit import refuse_mismatched_terrain, refuse_needless_terrain
from .ground import CELL_M as COARSE_M
from .ground import find_ground
from .height_kind import Kind, is_ground_nodata, judge_kind
from .plausibility import SLOPE_PX, refuse_unlikely_heights, wrong_unit

SAMPLE_M, SAMPLE_CELL_M, SAMPLES = 256, 1.0, 10
CANDIDATES = 64  # This many windows are tried, since much of a raster may be blank.
HIGHEST_NUMBER = 1e8  # Mountains in millimetres are lower, and the nodata of floats is higher.
# Values above all land are elevations in a small unit if they are more varied and more common than this.
MOST_VOID_VALUES, MOST_VOID_SHARE = 10, 0.01
VOID_GAP_M = 5  # One negative value that lies this far under all the others stands for nodata.
STATED_KINDS = {"surface": Kind.SURFACE, "above-ground": Kind.ABOVE_GROUND}


@dataclass(frozen=True)
class Reading:
    """How to read a height raster."""

    above_ground: bool
    zero_is_void: bool
    nodata_is_zero: bool
    void_m: float | None  # the surface's undeclared nodata
    terrain_void_m: float | None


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
    cell_m, name = windows[0].cell_m, surface.mosaic.name
    void_m = _find_void(samples)
    samples = [np.where(sample == void_m, np.float32("nan"), sample) for sample in samples]
    judged = STATED_KINDS.get(kind) or judge_kind([s for s in samples if np.nan_to_num(s).any()], cell_m)
    zero_is_void = judged in (Kind.SURFACE, Kind.UNCLEAR)
    if terrain:
        terrain_void_m = _find_void([terrain.read(window, Resampling.nearest) for window in windows])
        reading = Reading(False, zero_is_void, False, void_m, terrain_void_m)
        grounds = [replace(terrain, void_m=terrain_void_m).read(window) for window in windows]
        if judged is Kind.ABOVE_GROUND:
            values, ground = np.concatenate(samples, axis=None), np.concatenate(grounds, axis=None)
            refuse_needless_terrain(values, ground, name, terrain.mosaic.name)
        heights = _above_terrain(samples, grounds, surface, terrain)
    elif judged is Kind.UNCLEAR:
        raise InputError(
            f"{name} has ground at zero, and also wide level areas well above it that may be land or roofs. "
            "Set `height_kind` to surface if it holds elevations, or else to above-ground."
        )
    else:
        nodata_is_zero = not zero_is_void and is_ground_nodata(samples)
        reading = Reading(judged is Kind.ABOVE_GROUND, zero_is_void, nodata_is_zero, void_m, None)
        heights = [s if reading.above_ground else _above_own_ground(s, cell_m, reading) for s in samples]
    if surface.unit == "auto":
        first = surface.mosaic.files[0]
        refuse_unlikely_heights(heights, cell_m, surface.unit_m(first), surface.states_unit(first), name)
    return reading


def _sample(surface: Elevations, region: Region) -> tuple[list[Grid], list[np.ndarray]]:
    """Windows that have more than zeros and nodata, and the stored values in them as metres."""
    grid = region.grid.at(max(SAMPLE_CELL_M, region.grid.cell_m))
    unlimited = replace(surface, highest_m=HIGHEST_NUMBER)
    candidates = spread_tiles(Region(grid, region.outline), round(SAMPLE_M / grid.cell_m), CANDIDATES)
    windows, samples = [], []
    # In a shuffled order, the first few windows are spread over the region too.
    for number in np.random.default_rng(0).permutation(len(candidates)):
        values = unlimited.read(candidates[number], Resampling.nearest)
        too_high = values > HIGHEST_LAND_M
        if len(np.unique(values[too_high])) > MOST_VOID_VALUES and too_high.mean() > MOST_VOID_SHARE:
            unit_m = surface.unit_m(surface.mosaic.files[0])
            raise wrong_unit(surface.mosaic.name, unit_m, f"they reach {values[too_high].max():,.0f} m")
        values[too_high] = np.nan
        if np.nan_to_num(values).any() and min(values.shape) >= SLOPE_PX:
            windows.append(candidates[number])
            samples.append(values)
        if len(samples) == SAMPLES:
            break
    return windows, samples


def _find_void(samples: list[np.ndarray]) -> float | None:
    """The value that stands for nodata without being declared, such as -99, if there is one."""
    values = np.concatenate(samples, axis=None)
    lowest_m = np.fmin.reduce(values)
    others = values[values > lowest_m]
    is_apart = lowest_m < 0 and others.any() and others[others != 0].min() - lowest_m > VOID_GAP_M
    return float(lowest_m) if is_apart else None


def _without_zeros(sample: np.ndarray) -> np.ndarray:
    return np.where(sample == 0, np.float32("nan"), sample)


def _above_terrain(
    samples: list[np.ndarray], grounds: list[np.ndarray], surface: Elevations, terrain: Elevations
) -> list[np.ndarray]:
    """The samples' heights above the given terrain, once it is known to lie under them."""
    pairs = [(_without_zeros(sample), ground) for sample, ground in zip(samples, grounds, strict=True)]
    differences = [sample - ground for sample, ground in pairs]
    # A terrain model often has holes under buildings.
    heights = [sample - interpolate(ground) for sample, ground in pairs]
    if not all(np.isnan(difference).all() for difference in differences):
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
