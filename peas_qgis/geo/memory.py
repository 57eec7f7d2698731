"""What a process remembers of its inputs, so that the rows of a batch don't each survey a whole city."""

import hashlib
import os
import threading
import uuid
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from ..tools.source import Source

Answer = TypeVar("Answer")

MOST_ANSWERS = 256

_answers: dict[Hashable, Any] = {}  # the longest unused first
_lock = threading.Lock()


def version_of(sources: Sequence[Source]) -> str:
    """A fingerprint that changes with any of these files, their sidecars, or how they are to be read."""
    if not all(os.path.exists(source.path) for source in sources):
        return uuid.uuid4().hex  # nothing tells whether what is behind one of GDAL's own names has changed
    stems = {os.path.basename(source.path).partition(".")[0] for source in sources}
    states = sorted(
        (entry.path, (state := entry.stat()).st_size, state.st_mtime_ns, state.st_ctime_ns)
        for folder in {os.path.dirname(os.path.abspath(source.path)) for source in sources}
        for entry in os.scandir(folder)
        if entry.name.partition(".")[0] in stems and entry.is_file()
    )
    return hashlib.sha256(ascii((sources, states)).encode()).hexdigest()


def recall(question: Hashable, work_out: Callable[[], Answer]) -> Answer:
    """The answer from last time, if there was one. The question must hold its inputs' versions."""
    with _lock:
        if question in _answers:
            answer = _answers[question] = _answers.pop(question)
            return answer
    answer = work_out()
    with _lock:
        _answers[question] = answer
        if len(_answers) > MOST_ANSWERS:
            del _answers[next(iter(_answers))]
    return answer
