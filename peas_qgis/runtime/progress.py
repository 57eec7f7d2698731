"""Log lines and progress, as the standard `logging` module carries them.

Tools report here and know nothing of their caller. The command line and the worker attach a handler
to `log`; a progress record is a DEBUG record with a `fraction` attribute, from 0 to 1.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("peas")

_span = ContextVar("span", default=(0.0, 1.0))


def advance(fraction: float) -> None:
    """Report how much of the current stage is done."""
    start, length = _span.get()
    log.debug("progress", extra={"fraction": start + length * min(fraction, 1.0)})


@contextmanager
def stage(start: float, end: float) -> Iterator[None]:
    """Let the work inside fill this part of the enclosing stage's progress."""
    origin, length = _span.get()
    token = _span.set((origin + length * start, length * (end - start)))
    try:
        yield
    finally:
        _span.reset(token)
