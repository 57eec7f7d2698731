"""What the tools that write cars share: the layer's style, and the counts in their result."""

from collections import Counter
from pathlib import Path

from ..geo.codes import STANDARD
from ..present.styles import Field, category_style, class_colours
from ..tools.cars import CarCounts
from ..tools.tables import CARS
from ..vector.cars import MAP_COLOURS
from ..vector.geopackage import store_style

FIELDS = {
    "confidence": Field("Confidence", 2),
    "subtype": Field("Subtype"),
    "colour": Field("Colour"),
    "length_m": Field("Length (m)", 1),
    "width_m": Field("Width (m)", 1),
    "heading": Field("Heading (°)", 0),
}


def style_cars(path: Path, kind: str = "car", classes: list[str] | None = None) -> None:
    """Cars in their own colours or, for objects that are not cars, a colour for each class."""
    if classes:
        hues = class_colours(dict(enumerate(classes, len(STANDARD)))).values()
        style = category_style("subtype", dict(zip(classes, hues, strict=True)), kind, FIELDS)
    else:
        style = category_style("colour", MAP_COLOURS, kind, FIELDS, rest="no colour")
    store_style(path, CARS, style)


def count_subtypes(subtypes: Counter[str | None]) -> CarCounts:
    return {"cars": subtypes.total(), "white": subtypes["white"], "coloured": subtypes["coloured"]}
