"""The cars' GeoPackage: the cars, and beside them the ground that was scanned."""

from collections import Counter
from pathlib import Path

import shapely
from rasterio.crs import CRS

from ..geo.classes import STANDARD
from ..geo.geopackage import store_style, write_layer
from ..geo.styles import CAR_COLOURS, category_style, class_colours
from ..geo.vectors import Layer
from ..tools.job import Result
from ..tools.tables import CARS, SCANNED


def style_cars(path: Path, kind: str = "car", classes: list[str] | None = None) -> None:
    """Cars in their own colours or, for objects that are not cars, a colour for each class."""
    if classes:
        colours = class_colours(dict(enumerate(classes, len(STANDARD))))
        store_style(
            path, CARS, category_style("subtype", dict(zip(classes, colours.values(), strict=True)), kind)
        )
    else:
        store_style(path, CARS, category_style("colour", CAR_COLOURS, kind, rest="no colour"))


def write_scanned(path: Path, outline: shapely.Geometry, crs: CRS, tags: dict[str, str]) -> None:
    ground = shapely.get_parts(shapely.simplify(outline, 0))
    write_layer(path, SCANNED, Layer(ground[shapely.area(ground) > 0], crs), "Polygon", tags)


def count_subtypes(subtypes: Counter[str | None]) -> Result:
    return {"cars": subtypes.total(), "white": subtypes["white"], "coloured": subtypes["coloured"]}
