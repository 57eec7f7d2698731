"""Windows spread over a survey, from which to judge what it holds at a cost that its size does not change."""

import numpy as np

from ...geo.grid import Grid
from ...geo.region import Region

DIVISIONS = 8  # A large region is cut about this many times each way, and each part offers one window.


def sample_windows(region: Region, side_m: float) -> list[Grid]:
    """Windows that do not overlap, in an order of which any first few are spread over the region."""
    grid = region.grid
    side_px = round(side_m / grid.cell_m)
    part_px = max(int(np.sqrt(region.outline.area) / grid.cell / DIVISIONS), side_px)
    windows = []
    for part in region.tiles(part_px):
        inside = (part.outline & region.outline).point_on_surface()
        if part_px > side_px and not inside.is_empty:
            part &= grid.around(inside.bounds).padded(side_px // 2)
        if min(part.shape) > 2:  # A slope needs three cells.
            windows.append(part)
    return [windows[number] for number in np.random.default_rng(0).permutation(len(windows))]
