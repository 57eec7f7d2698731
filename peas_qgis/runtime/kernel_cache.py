"""Numba's cache of compiled kernels. It trusts its files, so a damaged one would stop every run."""

import io
import pickletools  # nosec B403  # it only parses
from contextlib import suppress
from functools import cache
from pathlib import Path

from .folders import cache_folder
from .seals import has_seal, is_intact, seal


def mend_kernel_cache() -> None:
    """Seal the files that are new and whole, and remove the damaged ones, which Numba then makes again."""
    for path in cache_folder("kernels").glob("*/*.nb[ic]"):
        with suppress(OSError):  # another run may be mending it too
            _mend(path, path.stat().st_ctime_ns)


@cache  # so that the rows of a batch do not read the same files again
def _mend(path: Path, _changed_ns: int) -> None:
    content = path.read_bytes()
    if not has_seal(content) and _is_whole(content, pickles=2 if path.suffix == ".nbi" else 1):
        seal(path)
    elif not is_intact(content):
        path.unlink()


def _is_whole(content: bytes, pickles: int) -> bool:
    """Whether the content is exactly this many complete pickles. Nothing in them is run."""
    stream = io.BytesIO(content)
    try:
        for _ in range(pickles):
            list(pickletools.genops(stream))
    except ValueError:
        return False
    return stream.tell() == len(content)
