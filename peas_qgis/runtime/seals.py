"""Seals, which show whether a file is still exactly as we wrote it.

A seal is a last line that holds the SHA-256 of all that comes before it. It is an XML comment, and the
readers of the other formats that we seal (TIFF, pickles and OpenVINO's weights) never read that far.
"""

import hashlib
import re
from pathlib import Path

OPENING, CLOSING = b"\n<!-- PEAS ", b" -->\n"
SEAL_BYTES = len(OPENING) + 64 + len(CLOSING)


def with_seal(content: bytes) -> bytes:
    return content + _seal_of(content)


def seal(path: Path) -> None:
    line = _seal_of(path.read_bytes())
    with path.open("ab") as file:
        file.write(line)


def has_seal(content: bytes) -> bool:
    return bool(re.fullmatch(OPENING + b"[0-9a-f]{64}" + CLOSING, content[-SEAL_BYTES:]))


def is_intact(content: bytes) -> bool:
    """Whether the content has a seal, and has not changed since it got it."""
    return content[-SEAL_BYTES:] == _seal_of(memoryview(content)[:-SEAL_BYTES])


def _seal_of(content: bytes | memoryview) -> bytes:
    return OPENING + hashlib.sha256(content).hexdigest().encode() + CLOSING
