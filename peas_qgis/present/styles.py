"""QGIS styles for the outputs, as QML. They travel with the files, so they survive any way of opening."""

import colorsys
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring  # nosec B405  # it only writes

from .scales import NO_DATA, Colour, Scale
from .symbols import SYMBOLS, add, add_options

CLASS_COLOURS: dict[str, Colour] = {
    "other": (235, 232, 222, 0),
    "tree": (38, 140, 62, 255),
    "building": (222, 94, 60, 255),
    "low vegetation": (176, 219, 120, 255),
    "paved": (150, 150, 160, 255),
    "water": (60, 130, 220, 255),
    "bare soil": (214, 180, 128, 255),
    "plantable": (255, 196, 0, 255),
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
FAR = 1e15  # A scale's first and last classes reach this far, and NULL is drawn as if it lay beyond.


class Field(NamedTuple):
    """How a field is shown in the attribute table and in forms."""

    alias: str
    decimals: int | None = None


def class_colours(names: dict[int, str]) -> dict[int, Colour]:
    """Our colours for the names that we know, and hues a golden angle apart for the rest."""

    def hue(code: int) -> Colour:
        red, green, blue = (round(255 * v) for v in colorsys.hsv_to_rgb(0.382 * code % 1, 0.6, 0.85))
        return red, green, blue, 255

    return {code: CLASS_COLOURS.get(name) or hue(code) for code, name in names.items()}


def raster_style(names: dict[int, str], colours: dict[int, Colour]) -> str:
    root = _root()
    renderer = add(add(root, "pipe"), "rasterrenderer", type="paletted", band=1, opacity=0.75)
    palette = add(renderer, "colorPalette")
    for code, (red, green, blue, alpha) in colours.items():
        colour = f"#{red:02x}{green:02x}{blue:02x}"
        add(palette, "paletteEntry", value=code, label=names[code], color=colour, alpha=alpha)
    return tostring(root, "unicode")


def single_style(colour: Colour, kind: str, fields: dict[str, Field] | None = None) -> str:
    root = _root(fields)
    SYMBOLS[kind](add(add(root, "renderer-v2", type="singleSymbol"), "symbols"), 0, colour)
    return tostring(root, "unicode")


def category_style(
    field: str, colours: dict[str, Colour], kind: str, fields: dict[str, Field], rest: str | None = None
) -> str:
    """A colour for each value of a field, and for the `rest`. `kind` is a key of SYMBOLS."""
    root = _root(fields)
    categories = [(value, value, colour) for value, colour in colours.items()]
    _categorise(root, field, categories + ([("", rest, (0, 220, 220, 255))] if rest else []), kind)
    return tostring(root, "unicode")


def graduated_style(
    field: str, scale: Scale, kind: str, fields: dict[str, Field], with_nulls: bool = True
) -> str:
    """QGIS would not draw a NULL at all, so it gets a value and a class of its own."""
    root = _root(fields)
    quoted = '"' + field.replace('"', '""') + '"'
    expression = f"coalesce({quoted}, {-2 * FAR:.0f})" if with_nulls else quoted
    renderer = add(
        root, "renderer-v2", type="graduatedSymbol", attr=expression, graduatedMethod="GraduatedColor"
    )
    ranges, symbols = add(renderer, "ranges"), add(renderer, "symbols")
    limits = pairwise([-FAR, *scale.breaks[1:-1], FAR])
    classes = list(
        zip(limits, [f"{scale.title}: {label}" for label in scale.labels], scale.colours, strict=True)
    )
    if with_nulls:
        classes.append(((-3 * FAR, -1.5 * FAR), "No data", NO_DATA))
    for number, ((lower, upper), label, colour) in enumerate(classes):
        add(ranges, "range", lower=lower, upper=upper, label=label, symbol=number, render="true")
        SYMBOLS[kind](symbols, number, colour)
    return tostring(root, "unicode")


def choice_style(field: str, choices: list[str], hidden: str) -> str:
    """Points that show whether a field is filled in yet, and a form that offers the choices for it."""
    root = _root({hidden: Field("Drawn on")})
    states = [("0", "to label", (255, 200, 0, 255)), ("1", "labelled", (0, 130, 200, 255))]
    _categorise(root, f'if("{field}" IS NULL, 0, 1)', states, "marker")
    (form,) = root.iter("fieldConfiguration")
    add(add(form, "field", name=hidden), "editWidget", type="Hidden")
    widget = add(add(form, "field", name=field), "editWidget", type="ValueMap")
    entries = add(add(add(widget, "config"), "Option", type="Map"), "Option", name="map", type="List")
    for choice in choices:
        add(add(entries, "Option", type="Map"), "Option", name=choice, value=choice, type="QString")
    return tostring(root, "unicode")


def _categorise(root: Element, expression: str, classes: list[tuple[str, str, Colour]], kind: str) -> None:
    renderer = add(root, "renderer-v2", type="categorizedSymbol", attr=expression)
    categories, symbols = add(renderer, "categories"), add(renderer, "symbols")
    for number, (value, label, colour) in enumerate(classes):
        add(categories, "category", value=value, label=label, symbol=number, render="true")
        SYMBOLS[kind](symbols, number, colour)


def _root(fields: dict[str, Field] | None = None) -> Element:
    root = Element(
        "qgis", version="3.40.0", styleCategories="Symbology|Fields|Forms" if fields else "Symbology"
    )
    if fields:
        aliases, form = add(root, "aliases"), add(root, "fieldConfiguration")
        for name, (alias, decimals) in fields.items():
            add(aliases, "alias", field=name, name=alias)
            if decimals is not None:
                widget = add(add(form, "field", name=name), "editWidget", type="Range")
                add_options(
                    add(widget, "config"), {"Precision": decimals, "AllowNull": "true", "Style": "SpinBox"}
                )
    return root
