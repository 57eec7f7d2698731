"""A stratified random sample of a map's cells, for someone to label blind."""

from functools import partial

import numpy as np
import shapely

from ..geo.classes import NODATA, ClassRaster, count_codes
from ..geo.geopackage import store_style, write_layer
from ..geo.grid import Grid
from ..geo.region import Region, all_blank
from ..geo.styles import choice_style
from ..geo.tiles import run_tiles
from ..geo.vectors import Layer
from ..tools.job import Job

TILE_PX = 1024


def count_classes(mapped: ClassRaster, region: Region) -> np.ndarray:
    """The cells of each code in each of the region's tiles."""
    return np.array(
        [counts for _, counts in run_tiles(partial(_count, mapped, region), region.tiles(TILE_PX))]
    )


def write_sample(job: Job, mapped: ClassRaster, region: Region) -> int:
    """Write points in random order, with nothing that tells the map's class, and say how many."""
    rng = np.random.default_rng(job.seed)
    counts = count_classes(mapped, region)[:, :NODATA]
    totals = counts.sum(axis=0)
    if not totals.any():
        raise all_blank(job.map)
    # Half are shared equally, so that rare classes such as change get enough, and half by area.
    shares = ((totals > 0) / np.count_nonzero(totals) + totals / totals.sum()) / 2
    sizes = np.minimum(np.maximum(np.rint(job.sample_size * shares), 2), totals).astype(int)
    ranks = {code: rng.choice(totals[code], sizes[code], replace=False) for code in np.flatnonzero(totals)}
    points = []
    for tile, first, here in zip(region.tiles(TILE_PX), counts.cumsum(axis=0) - counts, counts, strict=True):
        chosen = {
            code: r[(r >= first[code]) & (r < first[code] + here[code])] - first[code]
            for code, r in ranks.items()
        }
        if any(map(len, chosen.values())):
            codes = _read(mapped, region, tile)
            points += [
                tile.to_map(np.argwhere(codes == code)[which, ::-1] + 0.5) for code, which in chosen.items()
            ]
    places = shapely.points(rng.permutation(np.concatenate(points)))
    write_layer(
        job.sample,
        "sample",
        Layer(places, region.grid.crs, {"class": np.full(len(places), None)}),
        "Point",
        job.provenance,
    )
    store_style(job.sample, "sample", choice_style("class", list(mapped.names.values())))
    return len(places)


def _read(mapped: ClassRaster, region: Region, tile: Grid) -> np.ndarray:
    return np.where(region.covers(tile), mapped.read(tile), NODATA)


def _count(mapped: ClassRaster, region: Region, tile: Grid) -> np.ndarray:
    return count_codes(_read(mapped, region, tile))
