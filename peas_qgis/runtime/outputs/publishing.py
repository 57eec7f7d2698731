"""Putting a finished output in its place or, if that has become impossible, beside it."""

import sqlite3
from dataclasses import replace
from itertools import count
from pathlib import Path

from ...errors import InputError, writing
from ...tools.source import Source
from ...vector.tables import open_tables
from ..progress import log
from .edits import has_our_style
from .targets import Target, refuse_edited, refuse_edited_tables


def publish(draft: Path, target: Target) -> str:
    """Give a draft its real name, and say where it is. A long run's target may be in use or edited by now."""
    try:
        return _put(draft, target)
    except (OSError, InputError) as error:
        is_edited = isinstance(error, InputError)
        cause = "was edited during the run" if is_edited else "is in use or cannot be replaced"
        where = _put(draft, replace(target, path=_free_name(target.path)))
        log.warning(f"{target.path} {cause}, so it was left as it is. The result is in {where}.")
        return where


def _put(draft: Path, target: Target) -> str:
    if not target.table:
        refuse_edited(target)
        _move(draft, target)
        return str(target.path)
    with writing(sqlite3.Error):
        if target.is_shared:
            _merge(draft, target)
        else:
            _move(_with_final_tables(draft, target), target)
    with open_tables(target.path) as tables:
        is_alone = set(tables.layers()) <= set(target.tables)
    return str(target.path) if is_alone else f"{target.path}|layername={target.table}"


def _move(draft: Path, target: Target) -> None:
    """The steps that may fail come before the move, so that the draft can still be put elsewhere."""
    target.probe_files()
    for file in target.stale_files:
        file.unlink(missing_ok=True)
    draft.replace(target.path)
    style = target.path.with_suffix(".qml")
    if target.parameter.styled:
        draft.with_suffix(".qml").replace(style)
    elif target.parameter.suffix == ".tif" and has_our_style(target.path):
        style.unlink()


def _with_final_tables(draft: Path, target: Target) -> Path:
    """A GeoPackage of the draft's tables alone, under their real names and with their digests."""
    if target.table == target.parameter.table:
        with open_tables(draft) as tables:
            for table in tables.layers():
                tables.record_digest(table)
        return draft

    renamed = draft.with_name(f"renamed-{draft.name}")
    _add_tables(draft, renamed, target)
    return renamed


def _merge(draft: Path, target: Target) -> None:
    """Put the draft's tables into an existing GeoPackage, in place of our earlier ones.

    The work is done on a copy, which SQLite then writes back in one transaction. So the file may be open
    in QGIS, and is never left half written.
    """
    merged = draft.with_name(f"merged-{draft.name}")
    with open_tables(target.path) as live:
        while True:
            version = live.version()
            with open_tables(merged) as copy:
                live.copy_to(copy)
                refuse_edited_tables(target, copy)
                notes = {table: copy.notes(table) for table in target.tables.values()}
                for table in notes:
                    copy.drop(table)
            _add_tables(draft, merged, target)
            with open_tables(merged) as copy:
                for table, note in notes.items():
                    copy.restore_notes(table, note)
            if live.version() == version:  # If not, an edit was saved meanwhile, so start again.
                break
        with open_tables(merged) as copy:
            copy.copy_to(live)


def _add_tables(draft: Path, path: Path, target: Target) -> None:
    from ...vector.passthrough import copy_features  # Tools that write only rasters run without pyogrio.

    with open_tables(draft) as drafted:
        for name in drafted.layers():
            table = target.tables[name]
            copy_features(Source(str(draft), name), path, table, {}, drafted.tags(name))
            with open_tables(path) as tables:
                tables.record_digest(table)
                if style := drafted.style(name):
                    tables.store_style(table, style)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in names if not name.exists() and not name.with_suffix(".qml").exists())
