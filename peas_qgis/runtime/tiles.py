"""The tile runner: one pure function over many tiles, on this machine's cores or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import psutil
import rasterio.env

from .cluster import cluster_runner
from .progress import advance

Tile = TypeVar("Tile")
Result = TypeVar("Result")

MOST_THREADS = 16  # each holds a tile in memory


def cores() -> int:
    process = psutil.Process()
    usable = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return min(usable or 1, MOST_THREADS)


def run_tiles(
    compute: Callable[[Tile], Result],
    tiles: Sequence[Tile],
    scheduler: str | None = None,
    threads: int | None = None,
) -> Iterator[tuple[Tile, Result]]:
    """Each tile with its result, in order.

    Only a few tiles are under way at once, so memory stays flat, and the caller writes one while the
    next are read and computed. Threads suffice: decoding and all the kernels release the GIL.
    """
    settings = rasterio.env.getenv() if rasterio.env.hasenv() else {}
    compute = partial(_with_settings, {k: v for k, v in settings.items() if k.startswith("GDAL_")}, compute)
    runner = cluster_runner(compute, scheduler) if scheduler else _threads(compute, threads or cores())
    with runner as (submit, ahead):
        pending = deque(submit(tile) for tile in tiles[:ahead])
        for done, tile in enumerate(tiles):
            result = pending.popleft().result()
            pending.extend(submit(following) for following in tiles[done + ahead : done + ahead + 1])
            advance((done + 1) / len(tiles))
            yield tile, result


def _with_settings(settings: dict[str, Any], compute: Callable[[Tile], Result], tile: Tile) -> Result:
    """GDAL's settings belong to a thread, so they travel with the tile."""
    with rasterio.Env(**settings):
        return compute(tile)


@contextmanager
def _threads(compute: Callable[[Any], Any], count: int) -> Iterator[tuple[Callable[[Any], Any], int]]:
    pool = ThreadPoolExecutor(count)
    try:
        yield lambda tile: pool.submit(compute, tile), 2 * count
    finally:
        pool.shutdown(cancel_futures=True)
