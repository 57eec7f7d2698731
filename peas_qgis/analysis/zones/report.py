"""`report-zones`: a zone summary as one page, which prints on two or three sheets."""

from typing import NamedTuple

import numpy as np
import shapely

from ...errors import InputError
from ...present.charts import BarChart, bar_chart, stacked_chart
from ...present.maps import Frame, class_map, zone_map
from ...present.report import write_report
from ...present.scales import Colour
from ...present.styles import class_colours
from ...raster.classes.reading import ClassRaster
from ...runtime.workspace import Workspace
from ...tools.analysis import ReportZones
from ...tools.tables import ZONES
from ...vector.layer import Layer
from ...vector.reading import read_layer
from .findings import Findings, area_text, gaps_text
from .measures import Measure, Part, as_words, headline_of, parts_of
from .origins import read_origins
from .overview import read_overview
from .shapes import Zones

NAME_FIELDS = ("name", "nom", "naam", "nombre", "nome", "navn", "namn", "nimi", "nazwa")
# A longer table or chart would not fit on its sheet, so it shows only its first and last zones.
PRINTED_ROWS, CHARTED_ROWS, LISTED_ROWS = 24, 16, 2000
MOST_COLUMNS, MOST_CLASSES = 8, 8


class Row(NamedTuple):
    place: int  # in the ranking, which zones with no figure also have
    rank: int | None
    name: str
    cells: list[str]


def report_zones(params: ReportZones, workspace: Workspace) -> ReportZones.Result:
    layer = read_layer(params.zones, ZONES)
    zones, parts = Zones.of(layer), parts_of(layer)
    if not parts:
        raise InputError(
            f"{params.zones} has none of the fields of a zone summary. Run 'Summarise by zone' on it, and "
            "give that output as `zones`."
        )
    noun, headline = "street" if zones.are_lines else "zone", headline_of(parts)
    names = _names(layer, params.name_field, noun)
    order = _ranking(headline)
    places = np.argsort(order)
    ranks = np.where(np.isnan(headline.values), 0, places + 1)

    shapes, scale = zones.layer.geometries, headline.scale()
    frame = Frame.around(shapely.total_bounds(shapes), zones.layer.crs, zones.unit_m, 2 if params.map else 1)
    maps = [zone_map(frame, shapes, headline.values, scale, ranks)]
    if params.map:
        mapped = ClassRaster(params.map, "map")
        maps.append(
            class_map(frame, *read_overview(mapped, params.class_names, frame.grid, layer.name), shapes)
        )

    parts.sort(key=lambda part: part.key_measures[0] is not headline)
    columns, ranked = _columns(parts), order[ranks[order] > 0]

    def rows(most: int) -> list[Row]:
        shown = order if len(order) <= most else _ends(ranked, most)
        return [
            Row(places[zone], ranks[zone] or None, names[zone], [_cell(column, zone) for column in columns])
            for zone in shown.tolist()
        ]

    write_report(
        params.report,
        "zones",
        workspace.provenance,
        title=params.title or f"{headline.label} by {noun}",
        noun=noun,
        zones=len(zones),
        ranked=len(ranked),
        findings=[(part.title, Findings(part, names, noun).paragraphs()) for part in parts],
        gaps=gaps_text(parts, noun),
        headline=headline,
        maps=maps,
        columns=columns,
        printed_rows=rows(PRINTED_ROWS),
        rows=rows(LISTED_ROWS),
        chart=_chart(parts[0], headline, names, _ends(ranked, CHARTED_ROWS)),
        totals=[(part.title, _totals(part)) for part in parts if np.nansum(part.mapped_m2)],
        origins=list(read_origins(params.zones).values()),
    )
    return {"zones": len(zones)}


def _names(layer: Layer, field: str | None, noun: str) -> list[str]:
    """By default, from the field called name, or else the text that best tells the zones apart."""
    texts = [name for name, values in layer.fields.items() if values.dtype == object]
    most_varied = max(texts, key=lambda name: len(set(map(str, layer.fields[name]))), default=None)
    field = field or next(filter(None, map(layer.find, NAME_FIELDS)), most_varied)
    names = layer.texts(field, "name_field") if field else [""] * len(layer)
    return [name.strip() or f"{noun.capitalize()} {number}" for number, name in enumerate(names, 1)]


def _ranking(headline: Measure) -> np.ndarray:
    """The zones from the highest figure to the lowest, or from the greatest loss. NULL comes last."""
    return np.argsort(headline.values if headline.is_change else -headline.values, kind="stable")


def _ends(order: np.ndarray, most: int) -> np.ndarray:
    """All of a ranking or, if it is too long, its head and half as much of its tail."""
    tail = most // 3
    return order if len(order) <= most else np.concatenate([order[: most - tail], order[-tail:]])


def _columns(parts: list[Part]) -> list[Measure]:
    """If there are too many, each part keeps those that tell most."""
    measures = [(place, measure) for part in parts for place, measure in enumerate(part.key_measures)]
    kept = {measure.field for _, measure in sorted(measures, key=lambda pair: pair[0])[:MOST_COLUMNS]}
    return [measure for _, measure in measures if measure.field in kept]


def _cell(measure: Measure, zone: int) -> str:
    return _number(measure.values[zone], measure.decimals, measure.is_change)


def _number(value: float, decimals: int, is_signed: bool = False) -> str:
    if np.isnan(value):
        return "\N{EN DASH}"
    sign = "+" if is_signed and round(value, decimals) else ""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def _chart(part: Part, headline: Measure, names: list[str], shown: np.ndarray) -> BarChart:
    labels = [names[zone] for zone in shown]
    if headline.subject not in part.classes or len(part.classes) > MOST_CLASSES:
        texts = [_cell(headline, zone) for zone in shown]
        return bar_chart(labels, headline.values[shown], texts, headline.scale())
    classes = sorted(part.classes, key=lambda name: (name != headline.subject, name == "other"))
    palette = class_colours({code: name.replace("_", " ") for code, name in enumerate(classes)})
    colours: dict[str, Colour] = dict(zip(map(as_words, classes), palette.values(), strict=True))
    return stacked_chart(
        labels, np.column_stack([part.columns[f"{name}_pct"][shown] for name in classes]), colours
    )


def _totals(part: Part) -> list[tuple[str, str, str]]:
    """Each class's area and share over all the zones, or its net change."""
    areas_m2 = {
        name: np.nansum(part.columns[part.field_of(name, "m2")]) for name in part.changes or part.classes
    }
    totals = []
    for name, area_m2 in areas_m2.items():
        share = _number(100 * area_m2 / np.nansum(part.mapped_m2), 1, bool(part.changes))
        sign = "" if not (part.changes and round(area_m2)) else "+" if area_m2 > 0 else "\N{MINUS SIGN}"
        totals.append(
            (as_words(name), sign + area_text(abs(area_m2)), share + (" points" if part.changes else "%"))
        )
    return totals
