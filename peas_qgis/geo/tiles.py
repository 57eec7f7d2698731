"""The tile runner: one pure function over many tiles, on this machine's cores or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import psutil

from ..errors import InputError
from ..progress import advance, log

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
    runner = _cluster(compute, scheduler) if scheduler else _threads(compute, threads or cores())
    with runner as (submit, ahead):
        pending = deque(submit(tile) for tile in tiles[:ahead])
        for done, tile in enumerate(tiles):
            result = pending.popleft().result()
            pending.extend(submit(following) for following in tiles[done + ahead : done + ahead + 1])
            advance((done + 1) / len(tiles))
            yield tile, result


Runner = Iterator[tuple[Callable[[Any], Any], int]]


@contextmanager
def _threads(compute: Callable[[Any], Any], count: int) -> Runner:
    pool = ThreadPoolExecutor(count)
    try:
        yield lambda tile: pool.submit(compute, tile), 2 * count
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(compute: Callable[[Any], Any], scheduler: str) -> Runner:
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError as error:
        raise InputError("`scheduler` needs Dask. Install the package `distributed`.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check `scheduler`.") from error
    with client:
        slots = sum(client.nthreads().values())
        log.info(f"Cluster: {slots} threads")
        # Sent once, and as a task rather than as data, so that it outlives the worker that holds it.
        shared = client.submit(_unwrap, lambda: compute, pure=False)
        yield lambda tile: client.submit(_apply, shared, tile, pure=False), 3 * max(slots, 1)


def _unwrap(wrapped: Callable[[], Result]) -> Result:
    return wrapped()


def _apply(compute: Callable[[Tile], Result], tile: Tile) -> Result:
    return compute(tile)
