"""A Dask cluster whose machines see the same files as this one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import InputError
from .progress import log

AHEAD = 3  # This many tiles are queued for each of the cluster's threads.


def connect(scheduler: str) -> Any:
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError as error:
        raise InputError("`scheduler` needs Dask. Install the package `distributed`.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check `scheduler`.") from error
    if not client.nthreads():
        log.info("The cluster has no workers yet. Waiting for one")
        client.wait_for_workers(1)
    return client


@contextmanager
def cluster_runner(
    compute: Callable[[Any], Any], scheduler: str
) -> Iterator[tuple[Callable[[Any], Any], int]]:
    """A function that starts a tile and gives its future, and how many tiles keep the cluster busy."""
    with connect(scheduler) as client:
        slots = sum(client.nthreads().values())
        log.info(f"Cluster: {slots} threads")
        # The function is sent once, as a task's result, which Dask computes again if its worker dies.
        shared = client.submit(lambda: compute, pure=False)
        yield lambda tile: client.submit(_apply, shared, tile, pure=False), AHEAD * max(slots, 1)


def _apply(compute: Callable[[Any], Any], tile: Any) -> Any:
    try:
        return compute(tile)
    except InputError as error:
        message = str(error)
    # The error is raised without its cause. If Dask cannot pickle the cause, it loses the error's type.
    raise InputError(message)
