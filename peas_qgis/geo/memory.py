"""What a process remembers of its inputs, so that the rows of a batch don't each survey a whole city."""

import hashlib
import os
import re
import threading
import uuid
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from ..tools.source import Source

Answer = TypeVar("Answer")


class Memory:
    """The answers that were last used. Threads that ask the same question share one working out."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._answers: dict[Hashable, Future[Any]] = {}  # the longest unused first
        self._lock = threading.Lock()

    def ask(self, question: Hashable, work_out: Callable[[], Answer]) -> Future[Answer]:
        """Work the answer out now, unless it is known or another thread is at it."""
        with self._lock:
            new = question not in self._answers
            answer = self._answers[question] = Future() if new else self._answers.pop(question)
            if len(self._answers) > self._size:
                del self._answers[next(iter(self._answers))]
        if new:
            try:
                answer.set_result(work_out())
            except BaseException as error:
                with self._lock:
                    self._answers.pop(question, None)
                answer.set_exception(error)
                raise
        return answer


_memory = Memory(256)


def recall(question: Hashable, work_out: Callable[[], Answer]) -> Answer:
    """The answer from last time, if there was one. The question must hold its inputs' versions."""
    return _memory.ask(question, work_out).result()


def version_of(sources: Sequence[Source]) -> str:
    """A fingerprint that changes with any of these files, their sidecars, or how they are to be read."""
    paths = {os.path.abspath(_file_on_disk(source.path)) for source in sources}
    if not all(map(os.path.exists, paths)):
        return uuid.uuid4().hex  # nothing tells whether what is behind one of GDAL's own names has changed
    stems = {_stem(os.path.basename(path)) for path in paths}
    for folder in {os.path.dirname(path) for path in paths}:
        paths |= {
            entry.path for entry in os.scandir(folder) if _stem(entry.name) in stems and entry.is_file()
        }
    states = [
        ((state := os.stat(path)).st_size, state.st_mtime_ns, state.st_ctime_ns) for path in sorted(paths)
    ]
    return hashlib.sha256(ascii((sources, states)).encode()).hexdigest()


def _file_on_disk(path: str) -> str:
    """The archive that holds a packed file, or else the file itself."""
    packed = re.match(r"/vsig?zip/(.+\.(zip|gz))(/|$)", path, re.IGNORECASE)
    return packed[1] if packed else path


def _stem(name: str) -> str:
    return name.casefold().partition(".")[0]
