"""Running a tool: check its parameters, call its function, and give its outputs their names."""

import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from typing import Any

from ..tools.parameter import SOURCES
from ..tools.privacy import keeping_secrets
from ..tools.tool import Tool
from .folders import cache_folder, clear_abandoned, scratch_folder
from .kernel_cache import mend_kernel_cache
from .outputs.provenance import provenance
from .workspace import Workspace

LIBRARY_CACHES = {
    "NUMBA_CACHE_DIR": "kernels",
    "MPLCONFIGDIR": "matplotlib",
    "TORCHINDUCTOR_CACHE_DIR": "torch",
}
OPEN_FILES = 4096  # each thread keeps a few of each input's tiles open, and macOS starts with 256
BLOCK_CACHE_BYTES = 12 * 2**20  # for each core: a tile's worth, since few blocks are read twice
GDAL_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # Otherwise GDAL lists the whole folder for each tile.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # Otherwise a JPEG that is cut short reads as grey.
}


def run(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    with keeping_secrets(arguments):
        values = {p.name: p.check(arguments.get(p.name)) for p in tool.parameters}
        _apply_crs(tool, values)
        _allow_open_files()
        for variable, name in LIBRARY_CACHES.items():
            os.environ.setdefault(variable, str(cache_folder(name)))
        return _run_checked(tool, values)


def _run_checked(tool: Tool, values: dict[str, Any]) -> dict[str, Any]:
    # These are slow to import, and a mistyped parameter should be reported at once.
    import rasterio

    from .outputs.publishing import publish
    from .outputs.targets import choose_targets
    from .tiles import cores

    targets = choose_targets(tool, values)
    clear_abandoned()
    mend_kernel_cache()
    with ExitStack() as stack:
        stack.callback(mend_kernel_cache)  # to seal what this run compiles
        drafts = {
            name: stack.enter_context(scratch_folder(target.path.parent)) / f"draft{target.parameter.suffix}"
            for name, target in targets.items()
        }
        first_folder = next((draft.parent for draft in drafts.values()), None)
        scratch = first_folder or stack.enter_context(scratch_folder(cache_folder("scratch")))
        workspace = Workspace(scratch, provenance(tool, values), values.get("scheduler"))
        entry_function = getattr(import_module(f"..{tool.module}", __package__), tool.python_name)
        with rasterio.Env(**GDAL_SETTINGS, GDAL_CACHEMAX=BLOCK_CACHE_BYTES * cores()):
            figures = entry_function(tool.definition(**values | drafts), workspace)
        published = {name: publish(draft, targets[name]) for name, draft in drafts.items() if draft.exists()}
    return {**published, **figures}


def _allow_open_files() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 < hard < OPEN_FILES else OPEN_FILES, hard))


def _apply_crs(tool: Tool, values: dict[str, Any]) -> None:
    """`crs` overrides the CRS of a tool's first input. Its other inputs use it only if they have none."""
    names = [p.name for p in tool.parameters if p.kind in SOURCES and values[p.name]]
    for name in names if values["crs"] else []:
        setting = {"crs" if name == names[0] else "assumed_crs": values["crs"]}
        value = values[name]
        values[name] = (
            [replace(v, **setting) for v in value] if isinstance(value, list) else replace(value, **setting)
        )
