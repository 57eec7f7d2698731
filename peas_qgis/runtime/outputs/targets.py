"""Where each output will go. All that could stop it getting there is checked before the work starts."""

import os
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...raster.files import parts_of
from ...tools.parameter import SUFFIXES, Kind, Parameter
from ...tools.privacy import public_name
from ...tools.source import Source
from ...tools.tables import WITH_SCANNED, scanned_table
from ...tools.tool import Tool
from ...vector.reading import main_layers
from ...vector.tables import Tables, is_geopackage, open_tables
from .edits import is_annotated, is_painted, is_restyled

TABLE_NAME = re.compile(r"(?!gpkg|sqlite_|rtree_|layer_styles$)\w[^|]*", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    """An output's place: a file and, in a GeoPackage, a table."""

    parameter: Parameter
    path: Path
    table: str = ""

    @property
    def tables(self) -> dict[str, str]:
        """Each table's name in the tool's draft, and its name here, with its scanned ground's."""
        names = {self.parameter.table: self.table}
        if self.parameter.table in WITH_SCANNED:
            names[scanned_table(self.parameter.table)] = scanned_table(self.table)
        return names

    @property
    def is_shared(self) -> bool:
        """Whether the output joins the other tables of a GeoPackage, rather than replacing a file."""
        return bool(self.table) and is_geopackage(self.path)

    @property
    def stale_files(self) -> list[Path]:
        """The statistics, pyramids and journal of an earlier file here."""
        return [Path(f"{self.path}{ending}") for ending in (".aux.xml", ".ovr", "-wal", "-shm")]

    def probe_files(self) -> None:
        """Raise PermissionError if a file that the output replaces is open, as Windows does not allow."""
        style = [self.path.with_suffix(".qml")] if self.parameter.styled else []
        for file in filter(Path.exists, [self.path, *style, *self.stale_files]):
            file.replace(file)  # Renaming a file to its own name changes nothing, but needs the same access.

    def refusal(self, cause: str, remedy: str = "") -> InputError:
        elsewhere = f"give `{self.parameter.name}` another path"
        if self.table:
            elsewhere += f" or another table, as in {self.path.name}|layername={self.table}_2"
        advice = f"{remedy}, or {elsewhere}" if remedy else f"Please {elsewhere}"
        return InputError(f"{cause}. {advice}.")


def choose_targets(tool: Tool, values: dict[str, Any]) -> dict[str, Target]:
    """The place of each wanted output.

    If an input is in the same GeoPackage as an output, its entry in `values` may be given a layer's name.
    """
    targets: dict[str, Target] = {}
    for parameter in (parameter for parameter in tool.outputs if values[parameter.name]):
        target = _place(parameter, Source.parse(values[parameter.name]))
        if any(target.path.resolve() == other.path.resolve() for other in targets.values()):
            raise target.refusal(f"{target.path} is named for two outputs")
        _refuse_inputs(target, tool, values)
        refuse_edited(target)
        _refuse_locked(target)
        targets[parameter.name] = target
    return targets


def check_outputs(tool: Tool, paths: dict[str, str]) -> None:
    """Refuse these outputs as a run would, for a chain that must know before its first step."""
    choose_targets(tool, {parameter.name: paths.get(parameter.name) for parameter in tool.parameters})


def refuse_edited(target: Target) -> None:
    """Refuse to replace anything that a user has typed, drawn or styled."""
    if target.is_shared:
        with open_tables(target.path) as tables:
            refuse_edited_tables(target, tables)
    elif target.parameter.suffix == ".tif":
        remedy = "Delete it if you no longer need it"
        if is_painted(target.path):
            raise target.refusal(f"{target.path} has been edited since PEAS made it", remedy)
        if is_annotated(target.path):
            raise target.refusal(f"{target.path}.aux.xml holds an attribute table or names", remedy)
        if target.parameter.styled and is_restyled(target.path):
            style = target.path.with_suffix(".qml")
            raise target.refusal(f"{style} holds a style that PEAS did not write", remedy)


def refuse_edited_tables(target: Target, tables: Tables) -> None:
    for table in filter(tables.exists, target.tables.values()):
        if not tables.is_ours(table):
            cause = "was not made by PEAS"
        elif not tables.recorded_digest(table):
            cause = "may hold your edits, since it is a copy or comes from an earlier version of PEAS"
        elif tables.recorded_digest(table) != tables.digest(table):
            cause = "has been edited since PEAS made it, and this run would erase the edits"
        else:
            continue
        remedy = "Delete the layer if you no longer need it"
        raise target.refusal(f"The layer '{table}' in {target.path} {cause}", remedy)


def _place(parameter: Parameter, wanted: Source) -> Target:
    path = Path(wanted.path).expanduser().absolute()
    target = Target(parameter, path, parameter.table and (wanted.layer or parameter.table))
    if path.suffix.lower() not in SUFFIXES[parameter.suffix] or (wanted.layer and not parameter.table):
        raise InputError(f"{path} must end in {parameter.suffix}. Give `{parameter.name}` another path.")
    if wanted.layer and not TABLE_NAME.fullmatch(wanted.layer):
        raise InputError(
            f"A GeoPackage cannot have a layer named '{wanted.layer}'. "
            f"In `{parameter.name}`, give a name that starts with a letter, and not with gpkg."
        )
    if target.is_shared and not wanted.layer:
        with open_tables(path) as tables:
            while any(tables.exists(table) and not tables.is_ours(table) for table in target.tables.values()):
                target = replace(target, table=f"peas_{target.table}")
    if target.is_shared and parameter.table in WITH_SCANNED:
        _refuse_shared_ground(target)
    return target


def _refuse_shared_ground(target: Target) -> None:
    """The tables north and north_cars would both keep their ground in north_scanned."""
    ground = scanned_table(target.table).casefold()
    with open_tables(target.path) as tables:
        for table in tables.layers() if tables.exists(ground) else []:
            is_other = table.casefold() != target.table.casefold()
            shares_ground = is_other and scanned_table(table).casefold() == ground
            if shares_ground and tables.parameters(table) == tables.parameters(ground):
                raise target.refusal(f"The layer '{ground}' in {target.path} goes with '{table}'")


def _refuse_inputs(target: Target, tool: Tool, values: dict[str, Any]) -> None:
    for parameter in tool.parameters:
        value = values[parameter.name]
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, Source) or parameter.kind == Kind.POINTS:
                continue  # no output can be taken for a point cloud
            if not _reads(source, target.path):
                continue
            if not target.is_shared:
                raise target.refusal(f"{target.path} is an input, or among the files of one")
            if layer := _layer_read(source, parameter, target):
                values[parameter.name] = replace(source, layer=layer)


def _reads(source: Source, path: Path) -> bool:
    """Whether writing `path` would change what `source` holds."""
    if os.path.isdir(source.path):
        inside = path.resolve().is_relative_to(Path(source.path).resolve())
        return inside and path.suffix.lower() in SUFFIXES[".tif"]
    if not path.exists():
        return False
    return any(os.path.exists(file.path) and path.samefile(file.path) for file in [source, *parts_of(source)])


def _layer_read(source: Source, parameter: Parameter, target: Target) -> str | None:
    """Refuse an input whose table the output would replace, or say which table it is if that is in doubt.

    A rerun reads the layer that the first run read, and not the one that the first run added.
    """
    replaced = {table.casefold() for table in target.tables.values()}
    with open_tables(target.path) as tables:
        if parameter.kind in (Kind.IMAGERY, Kind.RASTER) or not any(map(tables.exists, replaced)):
            return None
        is_rerun = tables.parameters(target.table).get(parameter.name) == public_name(source.path)
    layers = main_layers(source)
    others = [layer for layer in layers if layer.casefold() not in replaced]
    if not source.layer and is_rerun and len(others) == 1:
        return others[0]
    layer = source.layer or (layers[0] if len(layers) == 1 else parameter.table)
    if layer.casefold() in replaced:
        raise target.refusal(f"The layer '{layer}' in {target.path} is an input")
    return None


def _refuse_locked(target: Target) -> None:
    path = target.path
    if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
        raise target.refusal(f"{path} is a folder or is read-only")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise target.refusal(f"{path} cannot be written: {error.strerror}") from error
    try:
        if target.is_shared:
            with open_tables(path) as tables:
                tables.probe()
        else:
            target.probe_files()
    except PermissionError as error:
        remedy = "Remove its layer from QGIS and close it in other programs"
        raise target.refusal(f"{path} is in use", remedy) from error
