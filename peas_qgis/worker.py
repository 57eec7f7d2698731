"""The engine as QGIS runs it: jobs in on standard input, and messages out, one JSON object a line.

A job is {"tool", "arguments"}, or {"tool", "outputs"} to ask only whether those could be written. The answers
are any number of {"progress"}, {"info"} and {"warning"}, then one {"result"} or {"error"}. The worker ends
when its input closes, even in the middle of a job.
"""

import json
import logging
import os
import queue
import threading
from typing import Any, TextIO

from .errors import InputError
from .runtime.folders import clear_abandoned
from .runtime.progress import log
from .runtime.run import run
from .tools import TOOLS
from .tools.privacy import bug_report, keeping_secrets


class Channel(logging.Handler):
    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.stream = stream

    def send(self, **message: Any) -> None:
        print(json.dumps(message), file=self.stream, flush=True)

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "fraction"):
            self.send(progress=record.fraction)
        else:
            self.send(**{"warning" if record.levelno >= logging.WARNING else "info": record.getMessage()})


def main() -> None:
    # The two pipes move to descriptors of their own, where no library reads or prints.
    requests, channel = (
        os.fdopen(os.dup(0), encoding="ascii"),
        Channel(os.fdopen(os.dup(1), "w", encoding="ascii")),
    )
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    log.setLevel(logging.DEBUG)
    log.addHandler(channel)
    jobs: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=[requests, jobs], daemon=True).start()
    clear_abandoned()
    while True:
        job = json.loads(jobs.get())
        try:
            channel.send(result=_work(job))
        except (InputError, OSError) as error:
            channel.send(error=str(error))
        except MemoryError:
            channel.send(error="The engine ran out of memory. Try a smaller `tile_size`.")
        except ModuleNotFoundError as error:
            channel.send(
                error=f"The engine needs the library {error.name}. Run Plugins > PEAS > Set up again."
            )
        except Exception:
            channel.send(error=bug_report())


def _work(job: dict[str, Any]) -> dict[str, Any]:
    tool = TOOLS[job["tool"]]
    if "outputs" not in job:
        return run(tool, job["arguments"])
    from .runtime.outputs.targets import (
        check_outputs,  # It needs libraries, and a missing one must be told as such.
    )

    with keeping_secrets({}):
        check_outputs(tool, job["outputs"])
    return {}


def _listen(requests: TextIO, jobs: "queue.Queue[str]") -> None:
    for line in requests:
        jobs.put(line)
    os._exit(0)


if __name__ == "__main__":
    main()
