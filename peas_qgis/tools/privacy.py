"""Keeping tokens, passwords and private folders out of messages, logs and outputs."""

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from ..errors import InputError
from .source import Source

# An address keeps its host and its file's name. Its login, its folders and its query may each hold a key.
ADDRESS = re.compile(r"(/vsi\w+/)*\w+://|/vsi\w+\?")
LOGIN = re.compile(r"(?<=://)[^\s/:]+(:(?!\d+/)\S*)?@")
FOLDERS = re.compile(r"(://[^\s/]+/)[^\s\"]+(?=/)")
QUERY = re.compile(r"(\?(?=[\w%&][^\s/]*=|\w+(?![\w/.]))|(?<=\w)[#;](?=\w+=))[^\s\"]*[^\s'\"]")
SETTING = re.compile(r"\b(password|pwd|token|secret|api_?key)=('[^']*'|\"[^\"]*\"|[^\s;,&]*)", re.IGNORECASE)
LOGGERS = ("peas", "rasterio._env", "rasterio._err")  # ours, and those to which GDAL's messages go
SHORTEST_SECRET = 4  # characters; hiding anything shorter would garble ordinary words

_known_secrets: dict[str, str] = {}  # each with what is shown in its place


def redact(text: str) -> str:
    """The text without any login, token or password, and with the user's home folder as ~."""
    for secret in sorted(_known_secrets, key=len, reverse=True):
        text = text.replace(secret, _known_secrets[secret])
    text = QUERY.sub("?…", LOGIN.sub("", text))
    text = FOLDERS.sub(r"\1…", text)
    text = SETTING.sub(r"\1=…", text)
    home = re.escape(str(Path.home()))
    return re.sub(rf"(?<![\w/\\]){home}(?=[/\\])", "~", text)


def remember_secrets(arguments: dict[str, Any]) -> None:
    """Note the addresses among a tool's arguments. Amid other text, no pattern can tell where one ends."""
    for value in arguments.values():
        for item in value if isinstance(value, list) else [value]:
            address = Source.parse(str(item)).path
            if not ADDRESS.match(address):
                continue
            public, *private = re.split("[?#;]", LOGIN.sub("", address), maxsplit=1)
            _known_secrets[address] = re.sub("(://[^/]+/).+(?=/)", r"\1…", public) + "?…" * len(private)
            # GDAL takes what follows an address's last slash for the file's name, even within a key.
            if private and len(tail := private[0].rpartition("/")[2]) >= SHORTEST_SECRET:
                _known_secrets[tail] = "…"


def may_hold_secret(text: str) -> bool:
    return bool(re.search("https?://", text) or SETTING.search(text))


def public_name(path: str) -> str:
    """What an output may record of an input: the file's name, without its folders."""
    return PureWindowsPath(redact(path)).name.removesuffix("?…")  # it splits at both kinds of slash


@contextmanager
def keeping_secrets(arguments: dict[str, Any]) -> Iterator[None]:
    """Redact every log line and error from the work inside. GDAL quotes addresses, keys and all."""
    remember_secrets(arguments)
    for name in LOGGERS:
        logging.getLogger(name).addFilter(_redact_record)  # adding it again changes nothing
    try:
        yield
    except (InputError, OSError) as error:
        message = redact(str(error))
        if message == str(error):
            raise
        raise (InputError if isinstance(error, InputError) else OSError)(message) from None


def bug_report() -> str:
    """What to tell the user of the unexpected error that is being handled."""
    return f"PEAS failed unexpectedly. Please report this:\n{redact(traceback.format_exc())}"


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), None
    return True
