"""Where the engine keeps files of its own, and scratch folders that never outlive their use."""

import os
import platform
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
LOCK = "in-use.lock"


def cache_folder(name: str) -> Path:
    """A folder for what can be made again: compiled networks and kernels, and the encoder."""
    folder = Path(os.environ.get("PEAS_CACHE") or user_cache_path("peas-qgis")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`, which a later run removes if this one is killed.

    A note in the cache says where the folder is. Whether it is in use is told by a lock in the folder
    itself, because a cache may be copied and a lock is not. The system releases it however the run ends.
    """
    folder = parent / f"{SCRATCH_PREFIX}{uuid.uuid4().hex}"
    note = _notes() / folder.name
    folder.mkdir()
    try:
        with FileLock(folder / LOCK):
            note.write_bytes(os.fsencode(folder.absolute()))
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        note.unlink(missing_ok=True)


def nameless_file() -> IO[bytes]:
    """A file on disk that goes when it is closed, even if the process is killed."""
    return tempfile.TemporaryFile(dir=cache_folder("scratch"))


def clear_abandoned() -> None:
    """Remove the scratch folders of runs that were killed."""
    for note in _notes().glob(f"{SCRATCH_PREFIX}*"):
        with suppress(Timeout, OSError):
            folder = Path(os.fsdecode(note.read_bytes()))
            if folder.name != note.name:
                continue  # the note is damaged, or is being written
            if folder.is_dir():
                with FileLock(folder / LOCK, timeout=0):
                    pass
                shutil.rmtree(folder, ignore_errors=True)
            note.unlink()


def _notes() -> Path:
    """Each machine has its own, since a profile may roam and a network drive may not share its locks."""
    return cache_folder(f"scratch/{platform.node()}")
