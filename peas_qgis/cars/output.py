"""The cars' GeoPackage: the cars, and beside them the ground that was scanned."""

from collections import Counter
from pathlib import Path

import shapely
from rasterio.crs import CRS

from ..geo.codes import STANDARD
from ..present.styles import category_style, class_colours
from ..tools.cars import CarCounts
from ..tools.tables import CARS, SCANNED
from ..vector.cars import MAP_COLOURS
from ..vector.geopackage import store_style, write_layer
from ..vector.layer import Layer


def style_cars(path: Path, kind: str = "car", classes: list[str] | None = None) -> None:
    """Cars in their own colours or, for objects that are not cars, a colour for each class."""
    if classes:
        hues = class_colours(dict(enumerate(classes, len(STANDARD)))).values()
        style = category_style("subtype", dict(zip(classes, hues, strict=True)), kind)
    else:
        style = category_style("colour", MAP_COLOURS, kind, rest="no colour")
    store_style(path, CARS, style)


def write_scanned(path: Path, outline: shapely.Geometry, crs: CRS, tags: dict[str, str]) -> None:
    ground = shapely.get_parts(shapely.simplify(outline, 0))
    write_layer(path, SCANNED, Layer(ground[shapely.area(ground) > 0], crs), "Polygon", tags)


def count_subtypes(subtypes: Counter[str | None]) -> CarCounts:
    return {"cars": subtypes.total(), "white": subtypes["white"], "coloured": subtypes["coloured"]}
