"""The symbols of QGIS styles, as elements of QML. Sizes are in millimetres."""

from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element, SubElement  # nosec B405  # it only writes

from .scales import NO_DATA, Colour

DARK_BELOW = 100  # A colour whose red, green and blue add up to less than this gets a light edge.
DOTS_BEYOND = 2500  # Beyond this scale a car is under 2 mm long, and a dot stands for it.


def add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})


def add_options(parent: Element, options: dict[str, Any], **attributes: str) -> None:
    group = add(parent, "Option", type="Map", **attributes)
    for name, value in options.items():
        if isinstance(value, dict):
            add_options(group, value, name=name)
        else:
            add(group, "Option", name=name, value=value, type="QString")


def _fill(symbols: Element, name: object, colour: Colour) -> None:
    style = "b_diagonal" if colour == NO_DATA else "solid"
    _layer(_symbol(symbols, name, "fill"), "SimpleFill", **_paint(colour), style=style)


def _marker(symbols: Element, name: object, colour: Colour) -> None:
    _layer(_symbol(symbols, name, "marker"), "SimpleMarker", **_paint(colour), size=2.2)


def _line(symbols: Element, name: object, colour: Colour) -> None:
    symbol = _symbol(symbols, name, "line")
    if colour == NO_DATA:
        _layer(symbol, "SimpleLine", line_color=_text(colour), line_width=0.5, line_style="dot")
    else:
        _cased_line(symbol, colour, 1.2)


def _car(symbols: Element, name: object, colour: Colour) -> None:
    """An outline, through which the car itself shows."""
    symbol = _symbol(symbols, name, "fill")
    _cased_line(symbol, colour, 0.4)
    dots = _layer(symbol, "CentroidFill")
    is_shown = {"active": "true", "type": 3, "expression": f"@map_scale > {DOTS_BEYOND}"}
    add_options(add(dots, "data_defined_properties"), {"properties": {"enabled": is_shown}})
    _layer(_symbol(dots, f"@{name}@2", "marker"), "SimpleMarker", **_paint(colour), size=1.4)


def _cased_line(symbol: Element, colour: Colour, width: float) -> None:
    """The casing lets a line of any colour show on any ground."""
    _layer(symbol, "SimpleLine", line_color=_edge_of(colour), line_width=width + 0.3)
    _layer(symbol, "SimpleLine", line_color=_text((*colour[:3], 255)), line_width=width)


def _symbol(parent: Element, name: object, kind: str) -> Element:
    return add(parent, "symbol", name=name, type=kind, alpha=1)


def _layer(symbol: Element, kind: str, **options: Any) -> Element:
    layer = add(symbol, "layer", enabled=1, **{"class": kind})
    add_options(layer, options)
    return layer


def _paint(colour: Colour) -> dict[str, Any]:
    return {"color": _text(colour), "outline_color": _edge_of(colour), "outline_width": 0.12}


def _edge_of(colour: Colour) -> str:
    return "230,230,230,255" if sum(colour[:3]) < DARK_BELOW else "40,40,40,255"


def _text(colour: Colour) -> str:
    return ",".join(map(str, colour))


SYMBOLS: dict[str, Callable[[Element, object, Colour], None]] = {
    "fill": _fill,
    "marker": _marker,
    "line": _line,
    "car": _car,
}
