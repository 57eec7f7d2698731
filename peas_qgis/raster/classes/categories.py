"""The names that a class raster states for its codes: our own tag, or what GDAL and ArcGIS keep beside it."""

import json
import os
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import fromstring  # nosec B405  # GDAL itself writes the text

import rasterio.shutil
from rasterio.io import DatasetReader, MemoryFile

from ...errors import InputError
from ...geo.codes import NODATA
from ...tools.source import Source
from ...vector.reading import read_columns

# An attribute table's columns, as ArcGIS, ERDAS and QGIS name them.
CODE_COLUMNS = ("value", "code")
NAME_COLUMNS = ("class", "classname", "class_name", "class_names", "name", "label", "category", "land_cover")


def tagged_names(dataset: DatasetReader) -> dict[int, str]:
    try:
        tagged = json.loads(dataset.tags().get("CLASSES", "{}"))
        return _tidy(list(tagged), list(tagged.values()))
    except (ValueError, AttributeError) as error:
        raise InputError(
            f'The CLASSES tag of {dataset.name} is not of the form {{"1": "tree"}}. '
            "Remove the tag, and name the codes with `class_names`."
        ) from error


def category_names(dataset: DatasetReader) -> dict[int, str]:
    """The band's category names, or else those in its attribute table."""
    # Rasterio has no call for either, but a VRT of the file lists both.
    with MemoryFile(ext=".vrt") as description:
        rasterio.shutil.copy(dataset, description.name, "VRT")
        band = fromstring(description.read())  # nosec B314
    if categories := [category.text for category in band.iter("Category")]:
        return _tidy(range(len(categories)), categories)
    headings = [field.findtext("Name", "") for field in band.iter("FieldDefn")]
    rows = [[cell.text for cell in row] for row in band.iter("Row")]
    columns: dict[str, Any] = dict(zip(headings, zip(*rows, strict=True), strict=False))
    if not columns and os.path.exists(esri_table := f"{dataset.name}.vat.dbf"):
        columns = read_columns(Source(esri_table))
    columns = {heading.casefold(): values for heading, values in columns.items()}
    names: Sequence[str] = next((columns[heading] for heading in NAME_COLUMNS if heading in columns), [])
    codes = next((columns[heading] for heading in CODE_COLUMNS if heading in columns), range(len(names)))
    return _tidy(codes, names)


def _tidy(codes: Sequence[Any], names: Sequence[Any]) -> dict[int, str]:
    """Without blanks, the nodata code, and names that only repeat their code."""
    named = {int(float(code)): str(name or "").strip() for code, name in zip(codes, names, strict=False)}
    return {code: name for code, name in named.items() if 0 <= code < NODATA and name not in ("", str(code))}
