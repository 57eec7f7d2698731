"""What a zip archive of tiles holds."""

from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from ..errors import InputError


def zip_members(path: str) -> list[ZipInfo]:
    """The archive's visible members. macOS adds a hidden ._NAME for each file, and those are left out."""
    try:
        with ZipFile(path) as archive:
            members = archive.infolist()
    except BadZipFile as error:
        message = f"{path} is cut short, damaged or not a zip archive. Copy it again, or leave it out."
        raise InputError(message) from error
    return [member for member in members if not PurePosixPath(member.filename).name.startswith(".")]
