"""An Ultralytics `.pt` checkpoint, loaded without running any of its code."""

import hashlib
import zipfile
from pathlib import Path
from typing import Any

from ..errors import InputError

# Ultralytics' own largest models, even with their optimiser's state, are well within these.
MOST_WEIGHTS, MOST_CHECKPOINT_BYTES = 250_000_000, 2 * 10**9


def describe_checkpoint(path: Path) -> tuple[list[str], str]:
    """The names of its classes, and its digest."""
    names = [name for _, name in sorted(load_checkpoint(path).names.items())]
    return names, hashlib.sha256(path.read_bytes()).hexdigest()


def load_checkpoint(path: Path) -> Any:
    from .yolo import torch_safe_load

    too_large = InputError(
        f"{path} is too large. The limits for a `model` are {MOST_WEIGHTS // 10**6} million weights and "
        f"{MOST_CHECKPOINT_BYTES // 10**9} GB when unpacked."
    )
    if _unpacked_bytes(path) > MOST_CHECKPOINT_BYTES:
        raise too_large
    try:
        checkpoint, _ = torch_safe_load(path, safe_only=True)
        network = checkpoint.get("ema") or checkpoint["model"]
        head = type(network.model[-1]).__name__
    except Exception as error:  # Ultralytics raises several types, and only the message gives the cause.
        if "references types outside" in str(error) and path.read_bytes()[:2] == b"PK":
            raise InputError(
                f"{path} would run code when loaded, so it is refused. Use a plain Ultralytics checkpoint."
            ) from error
        raise InputError(f"{path} is damaged, or is not an Ultralytics checkpoint. Copy it again.") from error
    if not head.startswith(("Detect", "OBB", "v10Detect")):
        raise InputError(f"{path} is a {head} model. Use one for upright or oriented boxes.")
    # A tensor may repeat one stored value any number of times, so the file's size does not bound this.
    if sum(weight.numel() for weight in network.state_dict().values()) > MOST_WEIGHTS:
        raise too_large
    return network


def _unpacked_bytes(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:  # It is damaged, or in torch's older format, which is not compressed.
        return path.stat().st_size
