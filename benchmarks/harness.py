"""Where benchmarks keep their files, how they time a process, and how they print."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("PEAS_DATA", ROOT.parent / "shared" / "data"))
WORK = ROOT / ".build" / "bench"  # inputs and models are kept here; delete it to make them again
WORK.mkdir(parents=True, exist_ok=True)
# QGIS's settings are for its own GDAL and PROJ.
for _name in [name for name in os.environ if name.startswith(("PROJ_", "GDAL_"))]:
    os.environ[f"QGIS_SAVED_{_name}"] = os.environ.pop(_name)
QGIS_ENVIRONMENT = {name.removeprefix("QGIS_SAVED_"): value for name, value in os.environ.items()}


class Run(NamedTuple):
    seconds: float
    gib: float
    output: str

    @property
    def result(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def measure(*command: object, in_qgis: bool = False) -> Run:
    """The wall time and the peak memory of a whole process."""
    process = subprocess.run(
        [sys.executable, "-I", "-S", ROOT / "benchmarks/stopwatch.py", *map(str, command)],
        capture_output=True,
        check=False,
        text=True,
        env=QGIS_ENVIRONMENT if in_qgis else None,
        cwd=ROOT,
    )
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{process.stderr}")
    output, _, reading = process.stdout.rstrip().rpartition("\n")
    seconds, kib = map(float, reading.split())
    return Run(seconds, kib / 2**20, output)


def python(*arguments: object) -> Run:
    return measure(sys.executable, "-E", *arguments)


def command(tool: str, **options: object) -> Run:
    return python(
        "-m",
        "peas_qgis",
        tool,
        *(
            word
            for name, value in options.items()
            if value is not None
            for word in (f"--{name.replace('_', '-')}", value)
        ),
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (
            f"{cell:.3f}"
            if isinstance(cell, float) and abs(cell) < 1
            else f"{cell:.2f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in row
        )
        print("| " + " | ".join(cells) + " |", flush=True)
