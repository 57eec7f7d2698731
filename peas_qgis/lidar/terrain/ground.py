"""The ground filter: which of a coarse grid's lowest points lie on the ground."""

import cv2
import numpy as np

from ...geo.filters import closing, dilate, erode, interpolate, nearest, total

CELL_M = 2.0
PIT_M, PIT_PX = 1.5, 5  # A point this far below nearly all that is this near is an echo, not the ground.
WIDEST_PIT, LEAST_AROUND = 2, 20  # in cells
WIDEST_PX = 9  # the largest opening's radius; wider objects are found by their walls
SLOPE, SLOPE_RUN_M = 0.15, 10  # As in SMRF (Pingel et al. 2013), a steeper bump is an object.
ROUGHNESS_M = 0.3
PASSES = 4  # of taking objects away, and of taking ground back
WALL_M = 1.5  # Even a smoothed wall has this step between neighbouring cells, and a bank of earth has not.
JOINED_M = 0.9  # Neighbouring cells with less of a step are parts of one surface.
WALLED_SHARE = 0.6  # of its outline, for a surface to be a roof
LARGEST_ROOF_M2 = 600_000
LOWEST_EAVES_M = 2.0
BESIDE_WALL_SHARE = 0.5  # of its outline, for raised ground to be a roof and not a bank or a knoll


def find_ground(lowest: np.ndarray) -> np.ndarray:
    """The elevations that are ground, and NaN for the rest."""
    lowest = np.where(_pits(lowest), np.float32("nan"), lowest)
    present = ~np.isnan(lowest)
    if not present.any():
        return lowest
    surveyed = closing(present, 2)
    ground = present
    # A roof in several levels comes off from the top, and a wall that slopes leaves a foot for the next pass.
    for _ in range(PASSES):
        surface = lowest.ravel()[nearest(ground)[1]]
        ground = ground & ~_bumps(surface) & ~_walled(surface, surveyed)
    # Openings also shave ridges and the tops of banks. Take back what continues the ground.
    for _ in range(PASSES):
        terrain = interpolate(np.where(ground, lowest, np.float32("nan")))
        slope = np.hypot(*np.gradient(cv2.blur(terrain, (3, 3)), CELL_M))
        ground |= lowest - terrain < ROUGHNESS_M + np.minimum(slope, 1) * CELL_M / 2
    return np.where(ground, lowest, np.float32("nan"))


def find_false_ground(classed: np.ndarray, wall: np.ndarray) -> np.ndarray:
    """The roofs in a survey's ground class: what the filter finds raised, and has walls around it."""
    if not wall.any():
        return wall
    filtered = find_ground(classed)
    raised = classed - interpolate(filtered) > LOWEST_EAVES_M
    count, patches = cv2.connectedComponents(raised.view(np.uint8))
    outline = raised & ~erode(raised, 1)
    lengths = np.bincount(patches[outline], minlength=count)
    walled_lengths = np.bincount(patches[outline & dilate(wall, 1.5)], minlength=count)
    roofs = (walled_lengths > BESIDE_WALL_SHARE * lengths)[patches]
    # The cells around a roof hold some of it, and are raised by less.
    return dilate(roofs, 1.5) & np.isnan(filtered)


def _pits(lowest: np.ndarray) -> np.ndarray:
    """Cells that have many others around them, and hardly any that is nearly as low."""
    filled = np.nan_to_num(lowest, nan=np.inf)
    ring = np.ones((3, 3), np.uint8)
    ring[1, 1] = 0
    pits = (filled < cv2.erode(filled, ring) - PIT_M) & (total(np.isfinite(filled), PIT_PX) > LEAST_AROUND)
    padded = np.pad(filled, PIT_PX, constant_values=np.inf)
    around = np.lib.stride_tricks.sliding_window_view(padded, (2 * PIT_PX + 1,) * 2)[pits]
    nearly_as_low = np.sum(around < filled[pits][:, None, None] + PIT_M, axis=(1, 2))
    pits[pits.copy()] = nearly_as_low <= WIDEST_PIT
    return pits


def _bumps(surface: np.ndarray) -> np.ndarray:
    """What ever wider openings cut away faster than a gentle slope would fall."""
    bumps = np.zeros(surface.shape, bool)
    for radius in range(1, WIDEST_PX + 1):
        opened = cv2.morphologyEx(surface, cv2.MORPH_OPEN, np.ones((2 * radius + 1,) * 2))
        bumps |= surface - opened > ROUGHNESS_M + SLOPE * min(radius * CELL_M, SLOPE_RUN_M)
        surface = opened
    return bumps


def _walled(surface: np.ndarray, surveyed: np.ndarray) -> np.ndarray:
    """Unbroken surfaces, of any size, whose outline mostly drops away as a wall does."""
    surface = np.pad(np.where(surveyed, surface, np.nan), 1, constant_values=np.nan)
    # Cells on the even places of a grid twice as fine, and between them whether they join.
    links = np.zeros([2 * n - 1 for n in surface.shape], np.uint8)
    links[::2, ::2] = 1
    links[1::2, ::2], links[::2, 1::2] = (np.abs(np.diff(surface, axis=axis)) < JOINED_M for axis in (0, 1))
    count, parts = cv2.connectedComponents(links, connectivity=4)
    parts = parts[::2, ::2]
    outline, walls = np.zeros(count), np.zeros(count)
    for axis, step in [(0, 1), (0, -1), (1, 1), (1, -1)]:
        edge = (parts != np.roll(parts, step, axis)) & ~np.isnan(surface)
        outline += np.bincount(parts[edge], minlength=count)
        walls += np.bincount(parts[edge & (surface - np.roll(surface, step, axis) > WALL_M)], minlength=count)
    small = np.bincount(parts.ravel()) * CELL_M**2 < LARGEST_ROOF_M2
    return (small & (walls > WALLED_SHARE * outline))[parts[1:-1, 1:-1]]
