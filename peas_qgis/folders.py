"""Where the engine keeps files of its own, and scratch folders that never outlive their use."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

SCRATCH_PREFIX = ".peas-scratch-"


def cache_folder(name: str) -> Path:
    """A folder for what can be made again: compiled networks and kernels, and the encoder."""
    folder = Path(os.environ.get("PEAS_CACHE") or user_cache_path("peas-qgis")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`.

    It is noted in the cache, under a lock that the system releases however the run ends, so that a
    later run can clear it if this one is killed.
    """
    name = SCRATCH_PREFIX + uuid.uuid4().hex
    folder, note = parent / name, cache_folder("scratch") / f"{name}.path"
    with FileLock(note.with_suffix(".lock")):
        note.write_bytes(os.fsencode(folder.absolute()))
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            note.unlink()
    note.with_suffix(".lock").unlink(missing_ok=True)


def nameless_file() -> IO[bytes]:
    """A file on disk that goes when it is closed, even if the process is killed."""
    return tempfile.TemporaryFile(dir=cache_folder("scratch"))


def clear_abandoned() -> None:
    """Remove the scratch folders of runs that were killed."""
    for note in cache_folder("scratch").glob("*.path"):
        with suppress(Timeout, OSError):
            with FileLock(note.with_suffix(".lock"), timeout=0):
                folder = Path(os.fsdecode(note.read_bytes()))
                if folder.name == note.stem:
                    shutil.rmtree(folder, ignore_errors=True)
                note.unlink()
            note.with_suffix(".lock").unlink(missing_ok=True)
