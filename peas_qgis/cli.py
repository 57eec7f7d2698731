"""The `peas` command: the result as JSON on standard output, and progress on standard error."""

import argparse
import json
import logging
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from . import __version__
from .errors import InputError
from .runtime.progress import log
from .tools import TOOLS
from .tools.parameter import MANY
from .tools.privacy import bug_report
from .tools.tool import Tool

BAR_FORMAT = "{percentage:3.0f}% {bar} {elapsed} gone, {remaining} left"


class Console(logging.Handler):
    """Log lines and progress: a bar with the time left on a terminal, and otherwise a line for each tenth."""

    def __init__(self) -> None:
        from tqdm import tqdm

        super().__init__()
        self.bar = tqdm(total=1, bar_format=BAR_FORMAT, disable=None, leave=False, smoothing=0, miniters=0)
        self.tenths = 0

    def emit(self, record: logging.LogRecord) -> None:
        fraction = getattr(record, "fraction", None)
        if fraction is None:
            prefix = "Warning: " if record.levelno >= logging.WARNING else ""
            self.bar.write(prefix + _as_options(record.getMessage()), file=sys.stderr)
        elif not self.bar.disable:
            self.bar.update(max(fraction - self.bar.n, 0))
        elif (tenths := int(10 * fraction)) > self.tenths:
            self.tenths = tenths
            print(f"{10 * tenths}%", file=sys.stderr)


def main(argv: list[str] | None = None) -> int:
    arguments = vars(_parser().parse_args(_with_extent_attached(sys.argv[1:] if argv is None else argv)))
    log.setLevel(logging.DEBUG)
    log.addHandler(console := Console())
    try:
        with redirect_stdout(sys.stderr), console.bar:
            result = _dispatch(arguments.pop("command"), arguments)
    except (InputError, OSError) as error:
        print(f"peas: {_as_options(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    except Exception:
        print(f"peas: {bug_report()}", file=sys.stderr)
        return 1
    print(json.dumps(result))
    return 0


def _with_extent_attached(argv: list[str]) -> list[str]:
    """Join an extent's words to --extent=, since argparse would take a negative number for an option."""
    words: list[str] = []
    for word in argv:
        is_option = word.startswith(("--", "-h"))
        if words and words[-1].startswith("--extent") and not is_option:
            words[-1] += f" {word}" if "=" in words[-1] else f"={word}"
        else:
            words.append(word)
    return words


def _dispatch(command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    if command == "doctor":
        from .doctor import diagnose

        return diagnose()
    if command == "fetch-encoder":
        from .landcover.pretrained import DINO

        return {"encoder": str(DINO.fetch(arguments["folder"]))}
    if command == "demo":
        from .sample.demo import run_demo

        return run_demo(arguments["folder"])
    from .runtime.run import run

    return run(TOOLS[command], arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="peas", description="Map trees, buildings and cars without hand labels."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for tool in TOOLS.values():
        description = f"{tool.summary} {tool.details}"
        _add_options(commands.add_parser(tool.name, help=tool.summary, description=description), tool)
    commands.add_parser("doctor", help="Prints what a bug report needs.")
    fetch = commands.add_parser(
        "fetch-encoder", help="Downloads the land cover encoder, or takes it from a folder."
    )
    fetch.add_argument("folder", nargs="?", type=Path)
    demo = commands.add_parser("demo", help="Runs the whole job on a generated town.")
    demo.add_argument("folder", nargs="?", type=Path, default=Path("peas-demo"))
    return parser


def _add_options(parser: argparse.ArgumentParser, tool: Tool) -> None:
    advanced = parser.add_argument_group("advanced")
    for parameter in tool.parameters:
        default = f"{parameter.default} {parameter.unit}".rstrip()
        several: dict[str, Any] = {"nargs": "+", "action": "extend"} if parameter.kind in MANY else {}
        (advanced if parameter.advanced else parser).add_argument(
            "--" + parameter.name.replace("_", "-"),
            required=parameter.required,
            choices=parameter.choices or None,
            help=parameter.help + ("" if parameter.default is None else f" Default: {default}."),
            **several,
        )


def _as_options(message: str) -> str:
    """Messages name a parameter as `class_field`; here it is --class-field."""
    names = {parameter.name for tool in TOOLS.values() for parameter in tool.parameters}
    return re.sub(r"`(\w+)`", lambda m: "--" + m[1].replace("_", "-") if m[1] in names else m[0], message)
