"""QGIS styles for the outputs, as QML. They travel with the files, so they survive any way of opening."""

import colorsys
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405  # it only writes

Colour = tuple[int, int, int, int]

CLASS_COLOURS: dict[str, Colour] = {
    "other": (235, 232, 222, 0),
    "tree": (38, 140, 62, 255),
    "building": (222, 94, 60, 255),
    "low vegetation": (176, 219, 120, 255),
    "paved": (150, 150, 160, 255),
    "water": (60, 130, 220, 255),
    "bare soil": (214, 180, 128, 255),
    "other unchanged": (235, 232, 222, 0),
    "tree unchanged": (168, 204, 170, 255),
    "building unchanged": (200, 196, 192, 255),
    "other to tree": (0, 130, 200, 255),
    "tree to other": (220, 30, 110, 255),
    "tree to building": (130, 20, 120, 255),
    "other to building": (245, 150, 30, 255),
    "missed": (230, 30, 110, 255),
    "false alarm": (255, 200, 0, 255),
}
GREENS = [
    (237, 248, 233, 200),
    (186, 228, 179, 200),
    (116, 196, 118, 200),
    (49, 163, 84, 200),
    (0, 109, 44, 200),
]
RANGE_MARGIN = 1e-6  # Ranges overlap by this much, so that rounding leaves no value without a colour.
DARK_BELOW = 100  # A fill whose red, green and blue add up to less than this gets a light outline.


def class_colours(names: dict[int, str]) -> dict[int, Colour]:
    """Our colours for the names that we know, and hues a golden angle apart for the rest."""

    def hue(code: int) -> Colour:
        red, green, blue = (round(255 * v) for v in colorsys.hsv_to_rgb(0.382 * code % 1, 0.6, 0.85))
        return red, green, blue, 255

    return {code: CLASS_COLOURS.get(name) or hue(code) for code, name in names.items()}


def raster_style(names: dict[int, str], colours: dict[int, Colour]) -> str:
    root = _root()
    renderer = _add(_add(root, "pipe"), "rasterrenderer", type="paletted", band=1, opacity=0.75)
    palette = _add(renderer, "colorPalette")
    for code, (red, green, blue, alpha) in colours.items():
        colour = f"#{red:02x}{green:02x}{blue:02x}"
        _add(palette, "paletteEntry", value=code, label=names[code], color=colour, alpha=alpha)
    return tostring(root, "unicode")


def category_style(field: str, colours: dict[str, Colour], kind: str, rest: str | None = None) -> str:
    """A colour for each value of a field, and for the `rest`. `kind` is "fill", "marker" or "car"."""
    root = _root()
    categories = [(value, value, colour) for value, colour in colours.items()]
    _categorise(root, field, categories + ([("", rest, (0, 220, 220, 255))] if rest else []), kind)
    return tostring(root, "unicode")


def graduated_style(field: str, low: float, high: float) -> str:
    root = _root()
    quoted = '"' + field.replace('"', '""') + '"'
    renderer = _add(
        root, "renderer-v2", type="graduatedSymbol", attr=quoted, graduatedMethod="GraduatedColor"
    )
    ranges, symbols = _add(renderer, "ranges"), _add(renderer, "symbols")
    step = (high - low) / len(GREENS)
    for number, colour in enumerate(GREENS if step else GREENS[2:3]):
        lower, upper = low + number * step, high - (len(GREENS) - 1 - number) * step
        label = f"{field} {lower:,.1f} to {upper:,.1f}"
        limits = {"lower": lower - RANGE_MARGIN, "upper": upper + RANGE_MARGIN}
        _add(ranges, "range", **limits, label=label, symbol=number, render="true")
        _symbol(symbols, number, colour, "fill")
    return tostring(root, "unicode")


def choice_style(field: str, choices: list[str], hidden: str) -> str:
    """Points that show whether a field is filled in yet, and a form that offers the choices for it."""
    root = _root("Symbology|Fields|Forms")
    states = [("0", "to label", (255, 200, 0, 255)), ("1", "labelled", (0, 130, 200, 255))]
    _categorise(root, f'if("{field}" IS NULL, 0, 1)', states, "marker")
    form = _add(root, "fieldConfiguration")
    _add(_add(form, "field", name=hidden), "editWidget", type="Hidden")
    widget = _add(_add(form, "field", name=field), "editWidget", type="ValueMap")
    entries = _add(_add(_add(widget, "config"), "Option", type="Map"), "Option", name="map", type="List")
    for choice in choices:
        _add(_add(entries, "Option", type="Map"), "Option", name=choice, value=choice, type="QString")
    return tostring(root, "unicode")


def _categorise(root: Element, expression: str, classes: list[tuple[str, str, Colour]], kind: str) -> None:
    renderer = _add(root, "renderer-v2", type="categorizedSymbol", attr=expression)
    categories, symbols = _add(renderer, "categories"), _add(renderer, "symbols")
    for number, (value, label, colour) in enumerate(classes):
        _add(categories, "category", value=value, label=label, symbol=number, render="true")
        _symbol(symbols, number, colour, kind)


def _symbol(symbols: Element, name: object, colour: Colour, kind: str) -> None:
    symbol = _add(symbols, "symbol", name=name, type="marker" if kind == "marker" else "fill", alpha=1)
    edge = "230,230,230,255" if sum(colour[:3]) < DARK_BELOW else "40,40,40,255"
    paint = {"color": ",".join(map(str, colour)), "outline_color": edge, "outline_width": 0.12}
    if kind == "marker":
        _layer(symbol, "SimpleMarker", {**paint, "size": 2.2})
        return
    _layer(symbol, "SimpleFill", paint)
    if kind == "car":
        dot = _add(_layer(symbol, "CentroidFill", {}), "symbol", name=f"@{name}@1", type="marker", alpha=1)
        # A dot of fixed size keeps a car visible at city scale, and vanishes in its body close up.
        _layer(dot, "SimpleMarker", {"color": paint["color"], "outline_style": "no", "size": 1.0})


def _layer(symbol: Element, kind: str, options: dict[str, Any]) -> Element:
    layer = _add(symbol, "layer", enabled=1, **{"class": kind})
    group = _add(layer, "Option", type="Map")
    for name, value in options.items():
        _add(group, "Option", name=name, value=value, type="QString")
    return layer


def _root(categories: str = "Symbology") -> Element:
    return Element("qgis", version="3.40.0", styleCategories=categories)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
