"""Recognising what a user has changed in an earlier output, so that no rerun erases it."""

import json
from pathlib import Path

import rasterio
from rasterio.errors import RasterioIOError

from ..geo.styles import class_colours, raster_style
from ..seals import has_seal, is_intact


def is_painted(raster: Path) -> bool:
    """Whether the file is a class raster of ours that has been changed since we wrote it.

    A change either breaks its seal, or moves its blocks, after which GDAL no longer calls it a COG.
    """
    tags = _tags(raster)
    if not {"PEAS_TOOL", "CLASSES"} <= set(tags):
        return False
    content = raster.read_bytes()
    return tags.get("LAYOUT") != "COG" or (has_seal(content) and not is_intact(content))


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
