"""Recognising what a user has changed in an earlier output, so that no rerun erases it."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import rasterio
from rasterio.errors import RasterioIOError

from ...present.styles import class_colours, raster_style
from ..seals import has_seal, is_intact


def is_painted(raster: Path) -> bool:
    """Whether the file is a class raster of ours that has been changed since we wrote it.

    A change breaks its seal or, if the file was saved anew, leaves our sealed style beside a raster that has
    none. Version 0.1 sealed nothing, but GDAL no longer calls a file a COG once its blocks have moved.
    """
    tags, style = _tags(raster), raster.with_suffix(".qml")
    if not tags:
        return False
    if _holds(style, has_seal):
        return not is_intact(raster.read_bytes())
    if not {"PEAS_TOOL", "CLASSES"} <= set(tags):
        return False
    content = raster.read_bytes()
    return tags.get("LAYOUT") != "COG" or (has_seal(content) and not is_intact(content))


def is_annotated(raster: Path) -> bool:
    """Whether the raster was given an attribute table or category names, which GDAL keeps beside it."""
    return _holds(Path(f"{raster}.aux.xml"), re.compile(b"<GDALRasterAttributeTable|<CategoryNames").search)


def has_our_style(raster: Path) -> bool:
    return _holds(raster.with_suffix(".qml"), is_intact)


def _holds(file: Path, test: Callable[[bytes], object]) -> bool:
    return file.is_file() and bool(test(file.read_bytes()))


def is_restyled(raster: Path) -> bool:
    """Whether the .qml beside a raster holds anything but the style that we wrote for it."""
    style = raster.with_suffix(".qml")
    if not style.is_file():
        return False
    content = style.read_bytes()
    if has_seal(content):
        return not is_intact(content)
    # Version 0.1 did not seal its styles, but they follow from the raster's classes.
    names = {int(code): name for code, name in json.loads(_tags(raster).get("CLASSES", "{}")).items()}
    return content != raster_style(names, class_colours(names)).encode()


def _tags(raster: Path) -> dict[str, str]:
    try:
        with rasterio.open(raster, driver="GTiff") as dataset:
            return dataset.tags() | dataset.tags(ns="IMAGE_STRUCTURE")
    except RasterioIOError:
        return {}
