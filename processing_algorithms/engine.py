"""The engine's worker processes. Each running job has its own, and an idle one stays warm for a while."""

import json
import queue
import re
import subprocess  # nosec B404
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..peas_qgis.tools import TOOLS
from ..peas_qgis.tools.privacy import redact
from ..peas_qgis.tools.tool import Tool
from .interpreter import engine_command, find_python, start
from .resources import tr

IDLE_S = 120  # then the worker ends, which frees its memory and the GPU

_idle: list["Worker"] = []
_lock = threading.Lock()


def follow(stream: IO[str] | None, take: Callable[[Any], None]) -> threading.Thread:
    """Pass on a pipe's lines as they come, and then None."""

    def read() -> None:
        assert stream  # nosec B101  # for the type checker
        with stream:
            for line in stream:
                take(line)
        take(None)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread


def lines_until_cancelled(lines: "queue.Queue[str | None]", feedback: QgsProcessingFeedback) -> Iterator[str]:
    while not feedback.isCanceled():
        with suppress(queue.Empty):
            if (line := lines.get(timeout=0.05)) is None:
                return
            yield line


class Worker:
    def __init__(self, python: str) -> None:
        self.python = python
        self.process = start(
            engine_command(python, "worker"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.messages: queue.Queue[str | None] = queue.Queue()
        self.last_words: deque[str | None] = deque(maxlen=12)
        self.timer: threading.Timer | None = None
        follow(self.process.stdout, self.messages.put)
        self._listener = follow(self.process.stderr, self.last_words.append)

    def run(self, tool: Tool, job: dict[str, Any], feedback: QgsProcessingFeedback) -> dict[str, Any] | None:
        """The job's last message, or None if it was cancelled or the worker died."""
        with suppress(OSError):  # a worker that has died is noticed below
            print(json.dumps({"tool": tool.name, **job}), file=self.process.stdin, flush=True)
        for line in lines_until_cancelled(self.messages, feedback):
            match json.loads(line) if line.startswith("{") and line.endswith("\n") else None:
                case {"progress": fraction}:
                    feedback.setProgress(100 * fraction)
                case {"info": text}:
                    feedback.pushInfo(with_labels(text, tool))
                case {"warning": text}:
                    feedback.pushWarning(with_labels(text, tool))
                case dict(message):
                    return message
        return None

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()  # type: ignore[union-attr]
        self._listener.join(0.5)


def run_job(tool: Tool, feedback: QgsProcessingFeedback, **job: dict[str, Any]) -> dict[str, Any]:
    """Give the tool's `arguments` to run it, or its `outputs` to have them checked."""
    python = find_python()
    worker = _take_idle(python) or Worker(python)
    answer = worker.run(tool, job, feedback)
    if answer is None:
        worker.stop()
        if feedback.isCanceled():
            _park(Worker(python))  # it clears what the stopped one left on disk
            raise QgsProcessingException(tr("Cancelled."))
        raise QgsProcessingException(
            tr(
                "The PEAS engine stopped unexpectedly (exit code {}). "
                "If it ran out of memory, close other programs or "
                "lower the tile size. If a library is missing, run Plugins > PEAS > Set up again.\n{}"
            ).format(worker.process.returncode, redact("".join(filter(None, worker.last_words))))
        )
    _park(worker)
    if "error" in answer:
        raise QgsProcessingException(with_labels(answer["error"], tool))
    return answer["result"]


def with_labels(message: str, tool: Tool) -> str:
    """The engine names a parameter as `class_field`, and the dialog as 'Class field'."""
    labels = {p.name: f"'{tr(p.label)}'" for known in [*TOOLS.values(), tool] for p in known.parameters}
    return re.sub(r"`(\w+)`", lambda match: labels.get(match[1], match[0]), message)


def stop_workers() -> None:
    for worker in list(_idle):
        _retire(worker)


def _take_idle(python: str) -> Worker | None:
    with _lock:
        worker = next((w for w in reversed(_idle) if w.python == python and w.process.poll() is None), None)
        if worker and worker.timer:
            worker.timer.cancel()
            _idle.remove(worker)
        return worker


def _park(worker: Worker) -> None:
    with _lock:
        worker.timer = threading.Timer(IDLE_S, _retire, [worker])
        worker.timer.daemon = True
        worker.timer.start()
        _idle.append(worker)


def _retire(worker: Worker) -> None:
    with _lock:
        if worker in _idle:
            _idle.remove(worker)
            worker.stop()
