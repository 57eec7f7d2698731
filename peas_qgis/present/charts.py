"""Bar charts, laid out for the templates to draw. Their labels so stay text, in any script."""

from typing import NamedTuple

import numpy as np

from .scales import Colour, Scale


class Bar(NamedTuple):
    left: float  # as a share of the chart's width
    width: float
    colour: Colour


class BarRow(NamedTuple):
    label: str
    bars: list[Bar]
    text: str


class BarChart(NamedTuple):
    caption: str
    rows: list[BarRow]
    zero: float  # where the bars start
    legend: list[tuple[str, Colour]]


def bar_chart(labels: list[str], values: np.ndarray, texts: list[str], scale: Scale) -> BarChart:
    lowest, highest = values.min(initial=0), values.max(initial=0)
    span = (highest - lowest) or 1
    bars = [
        Bar((min(value, 0) - lowest) / span, abs(value) / span, colour)
        for value, colour in zip(values, scale.colours_of(values), strict=True)
    ]
    rows = [BarRow(label, [bar], text) for label, bar, text in zip(labels, bars, texts, strict=True)]
    return BarChart(scale.title, rows, -lowest / span, [])


def stacked_chart(labels: list[str], shares_pct: np.ndarray, colours: dict[str, Colour]) -> BarChart:
    """`shares_pct` has a row for each label and a column for each colour. The first is written out."""
    widths = shares_pct / 100
    lefts = widths.cumsum(axis=1) - widths
    rows = [
        BarRow(label, list(map(Bar, left, width, colours.values())), f"{width[0]:.1%}")
        for label, left, width in zip(labels, lefts, widths, strict=True)
    ]
    caption = "Each class's share of the mapped ground, with the first written out"
    return BarChart(caption, rows, 0, list(colours.items()))
