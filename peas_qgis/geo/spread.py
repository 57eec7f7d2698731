"""A few tiles spread evenly over a region, at a cost that does not grow with its size."""

import numpy as np
import shapely

from .grid import Grid
from .region import Region


def spread_tiles(region: Region, size_px: int, most: int) -> list[Grid]:
    """All the region's tiles if there are at most `most`, and otherwise up to that many from all over it."""
    block_px = size_px * max(int(np.sqrt(region.outline.area / most) / region.grid.cell / size_px), 1)
    blocks = region.tiles(block_px)
    tiles = []
    for block in blocks[:: -(-len(blocks) // most) or 1]:
        inside = shapely.point_on_surface(region.outline & block.outline)
        column, row = block.to_cells(np.array(inside.coords[0])).astype(int) // size_px * size_px
        tiles.append(block.window(block.column + int(column), block.row + int(row), size_px, size_px) & block)
    return tiles
