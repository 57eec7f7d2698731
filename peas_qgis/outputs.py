"""Outputs are checked before the work starts, and appear under their names only when whole."""

import os
import tempfile
from pathlib import Path
from typing import Any

from .errors import InputError
from .tools.source import Source
from .tools.spec import SUFFIXES, Kind, Tool


def check_outputs(tool: Tool, values: dict[str, Any]) -> dict[str, Path]:
    """The path of each wanted output, once it is known to be writable and not an input."""
    inputs = [
        source
        for p in tool.parameters
        if p.kind != Kind.POINTS  # no output can be taken for a point cloud
        for source in (values[p.name] if isinstance(values[p.name], list) else [values[p.name]])
        if isinstance(source, Source)
    ]
    targets: dict[str, Path] = {}
    for parameter in (p for p in tool.outputs if values[p.name]):
        path = Path(values[parameter.name]).expanduser().absolute()
        remedy = f"Give `{parameter.name}` another path."
        if path.suffix.lower() not in SUFFIXES[parameter.suffix]:
            raise InputError(f"{path} must end in {parameter.suffix}. {remedy}")
        if path.resolve() in [other.resolve() for other in targets.values()]:
            raise InputError(f"{path} is named for two outputs. {remedy}")
        if any(_reads(source, path) for source in inputs):
            raise InputError(f"{path} is an input, or among the files of one. {remedy}")
        if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"{path} is a folder or is read-only. {remedy}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}. {remedy}") from error
        targets[parameter.name] = path
    return targets


def publish(draft: Path, path: Path) -> str:
    """Move a finished output and its style into place, and say where it is."""
    if draft.suffix == ".gpkg":
        from .geo.geopackage import is_geopackage, merge_into

        if is_geopackage(path):
            layer = merge_into(draft, path)
            return f"{path}|layername={layer}" if layer else str(path)
    if (style := draft.with_suffix(".qml")).exists():
        style.replace(path.with_suffix(".qml"))
    try:
        draft.replace(path)
    except PermissionError as error:  # Windows locks a raster that is on the canvas
        raise InputError(f"{path} is in use. Remove its layer from QGIS, or choose another path.") from error
    for stale in (".aux.xml", ".ovr"):  # an earlier file's statistics and pyramids
        Path(f"{path}{stale}").unlink(missing_ok=True)
    return str(path)


def _reads(source: Source, path: Path) -> bool:
    """Whether writing `path` would change what `source` holds."""
    if os.path.isdir(source.path):
        inside = path.resolve().is_relative_to(Path(source.path).resolve())
        return inside and path.suffix.lower() in SUFFIXES[".tif"]
    from .geo.raster_files import parts_of

    return path.exists() and any(
        os.path.exists(file.path) and path.samefile(file.path) for file in [source, *parts_of(source)]
    )
