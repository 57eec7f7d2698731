"""Clean polygons from a land cover map."""

from pathlib import Path

import numpy as np
import shapely

from ..geo.grid import Grid
from ..geo.outlines import on_map, without_specks
from ..geo.region import Region
from ..present.styles import Field, category_style, class_colours
from ..raster.classes.patches import TILE_PX, trace_patches
from ..raster.classes.reading import ClassRaster
from ..tools.tables import LAND_COVER
from ..vector.geopackage import layer_writer, store_style
from ..vector.layer import Layer

SPECK_M2 = 3.0  # smaller patches are dropped, and smaller holes filled
FIELDS = {"class": Field("Class"), "code": Field("Code"), "area_m2": Field("Area (m²)", 1)}


def write_polygons(
    mapped: ClassRaster, region: Region, path: Path, tags: dict[str, str], tile_px: int = TILE_PX
) -> None:
    names = {code: name for code, name in mapped.names.items() if name != "other"}
    with layer_writer(path, LAND_COVER, "Polygon", tags) as add:
        for code, outlines in trace_patches(mapped, list(names), region, tile_px):
            add(_features(outlines, code, names[code], mapped.grid))
    colours = class_colours(names)
    store_style(
        path,
        LAND_COVER,
        category_style("class", {names[code]: colours[code] for code in names}, "fill", FIELDS),
    )


def _features(outlines: np.ndarray, code: int, name: str, grid: Grid) -> Layer:
    polygons = on_map(without_specks(outlines, SPECK_M2 / grid.cell_m**2), grid)
    fields = {
        "class": np.full(len(polygons), name, object),
        "code": np.full(len(polygons), code),
        "area_m2": shapely.area(polygons) * grid.unit_m**2,
    }
    return Layer(polygons, grid.crs, fields)
