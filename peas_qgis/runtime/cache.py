"""What a process keeps of its inputs, so that the rows of a batch don't each survey a whole city."""

import hashlib
import os
import re
import threading
import uuid
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from ..tools.source import Source

Value = TypeVar("Value")


class Cache:
    """The values that were last used. Threads that ask for the same key share one computation."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._futures: dict[Hashable, Future[Any]] = {}  # the longest unused first
        self._lock = threading.Lock()

    def future(self, key: Hashable, compute: Callable[[], Value]) -> Future[Value]:
        """Compute the value now, unless it is known or another thread is computing it."""
        with self._lock:
            is_new = key not in self._futures
            future = self._futures[key] = Future() if is_new else self._futures.pop(key)
            if len(self._futures) > self._size:
                del self._futures[next(iter(self._futures))]
        if is_new:
            try:
                future.set_result(compute())
            except BaseException as error:
                with self._lock:
                    self._futures.pop(key, None)
                future.set_exception(error)
                raise
        return future


_cache = Cache(256)


def cached(key: Hashable, compute: Callable[[], Value]) -> Value:
    """The value from last time, if there was one. The key must hold the versions of the inputs."""
    return _cache.future(key, compute).result()


def version_of(sources: Sequence[Source]) -> str:
    """A fingerprint that changes with any of these files, their sidecars, or how they are to be read."""
    paths = {os.path.abspath(_file_on_disk(source.path)) for source in sources}
    if not all(map(os.path.exists, paths)):
        return uuid.uuid4().hex  # An address or a database may have changed, so it is never cached.
    stems = {_stem(os.path.basename(path)) for path in paths}
    for folder in {os.path.dirname(path) for path in paths}:
        namesakes = [entry for entry in os.scandir(folder) if _stem(entry.name) in stems]
        paths |= {entry.path for entry in namesakes if entry.is_file()}
    states = [(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in map(os.stat, sorted(paths))]
    return hashlib.sha256(ascii((sources, states)).encode()).hexdigest()


def _file_on_disk(path: str) -> str:
    """The archive that holds a packed file, or else the file itself."""
    packed = re.match(r"/vsig?zip/(.+\.(zip|gz))(/|$)", path, re.IGNORECASE)
    return packed[1] if packed else path


def _stem(name: str) -> str:
    return name.casefold().partition(".")[0]
