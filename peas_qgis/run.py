"""Running a tool: check its parameters, call its function, and give its outputs their names."""

import json
import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from . import __version__
from .folders import cache_folder, clear_abandoned, scratch_folder
from .outputs import check_outputs, publish
from .tools.job import Job, Result
from .tools.spec import SOURCES, Tool

LIBRARY_CACHES = {
    "NUMBA_CACHE_DIR": "kernels",
    "MPLCONFIGDIR": "matplotlib",
    "TORCHINDUCTOR_CACHE_DIR": "torch",
}
OPEN_FILES = 4096  # each thread keeps a few of each input's tiles open, and macOS starts with 256
BLOCK_CACHE_BYTES = 12 * 2**20  # for each core: a tile's worth, since few blocks are read twice
GDAL_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # listing a folder of a thousand tiles for each of them
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # or a JPEG that is cut short reads as grey
}


def run(tool: Tool, arguments: dict[str, Any]) -> Result:
    values = {p.name: p.check(arguments.get(p.name)) for p in tool.parameters}
    _apply_crs(tool, values)
    targets = check_outputs(tool, values)
    clear_abandoned()
    _allow_open_files()
    for variable, name in LIBRARY_CACHES.items():
        os.environ.setdefault(variable, str(cache_folder(name)))
    import rasterio

    from .geo.tiles import cores

    with ExitStack() as stack:
        drafts = {
            name: stack.enter_context(scratch_folder(path.parent)) / f"draft{path.suffix.lower()}"
            for name, path in targets.items()
        }
        scratch = next(iter(drafts.values())).parent if drafts else None
        job = Job(**{**values, **drafts}, scratch=scratch, provenance=_provenance(tool, values))
        function = getattr(import_module(f".{tool.module}", __package__), tool.python_name)
        with rasterio.Env(**GDAL_SETTINGS, GDAL_CACHEMAX=BLOCK_CACHE_BYTES * cores()):
            figures = function(job)
        published = {
            name: publish(drafts[name], path) for name, path in targets.items() if drafts[name].exists()
        }
    return {**published, **figures}


def _allow_open_files() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 < hard < OPEN_FILES else OPEN_FILES, hard))


def _apply_crs(tool: Tool, values: dict[str, Any]) -> None:
    names = [p.name for p in tool.parameters if p.kind in SOURCES and values[p.name]]
    for name in names if values["crs"] else []:
        setting = {"crs" if name == names[0] else "assumed_crs": values["crs"]}
        value = values[name]
        values[name] = (
            [replace(v, **setting) for v in value] if isinstance(value, list) else replace(value, **setting)
        )


def _provenance(tool: Tool, values: dict[str, Any]) -> dict[str, str]:
    """Inputs are recorded by name alone: an output that is shared should not show its maker's folders."""
    outputs = {p.name for p in tool.outputs} | {"scheduler"}
    given = {name: value for name, value in values.items() if value is not None and name not in outputs}
    parameters = json.dumps(given, default=lambda source: Path(str(source)).name, ensure_ascii=False)
    return {"PEAS_TOOL": tool.name, "PEAS_VERSION": __version__, "PEAS_PARAMETERS": parameters}
