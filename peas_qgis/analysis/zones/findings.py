"""What a zone summary shows, in plain sentences."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...vector.cars import COLOURS
from .measures import Part, as_words, cover_of

NOTABLE_POINTS = 0.05  # A smaller change in a share is 0.0 when it is rounded.
WELL_COVERED_PCT = 90
NAMED_COLOURS = 4
# A figure that is NULL in a zone that was left out, the share of a zone that was not, and what was done.
COVERAGES = [
    ("mapped_pct", "mapped_pct", "mapped"),
    ("trees", "trees_scanned_pct", "searched for trees"),
    ("cars", "scanned_pct", "searched for cars"),
]


@dataclass(frozen=True)
class Findings:
    part: Part
    names: list[str]  # of the zones
    noun: str  # zone or street

    def paragraphs(self) -> list[str]:
        part, topics = self.part, []
        if part.classes:
            topics.append(self._change() if part.changes else self._cover())
        if {"trees", "tree_height_mean_m", "tree_height_max_m"} <= set(part.columns):
            topics.append(self._trees())
        if {"cars", "cars_white"} <= set(part.columns):
            topics.append(self._cars())
        return [" ".join(sentences) for sentences in topics]

    def _cover(self) -> Iterator[str]:
        columns, name = self.part.columns, self.part.leading_class
        if mapped_m2 := np.nansum(self.part.mapped_m2):
            area_m2 = np.nansum(columns[f"{name}_m2"])
            yield (
                f"{as_words(cover_of(name))} is {100 * area_m2 / mapped_m2:.1f}% of the mapped ground, or "
                f"{area_text(area_m2)}."
            )
            yield from self._range("It", columns[f"{name}_pct"], "{:.1f}%")
            if "sealed_pct" in columns:
                sealed_pct = np.nansum(columns["sealed_pct"] * self.part.mapped_m2) / mapped_m2
                yield f"Buildings and paving seal {sealed_pct:.1f}% of the ground."
                yield from self._range("That share", columns["sealed_pct"], "{:.1f}%")

    def _change(self) -> Iterator[str]:
        columns, leading = self.part.columns, self.part.leading_class
        mapped_m2 = np.nansum(self.part.mapped_m2)
        others = [name for name in ("building", "sealed") if name in self.part.changes and name != leading]
        for name in [leading, *others] if mapped_m2 else []:
            net_m2 = np.nansum(columns[f"{name}_net_m2"])
            subject, points = as_words(cover_of(name)), abs(100 * net_m2 / mapped_m2)
            if round(net_m2):
                size = "less than 0.1" if points < NOTABLE_POINTS else f"{points:.1f}"
                verb = "grew" if net_m2 > 0 else "fell"
                yield f"{subject} {verb} by {area_text(abs(net_m2))}, or {size} percentage points."
            else:
                yield f"{subject} had no net change."
            if name == leading and len(self.names) > 1:
                yield from self._moves(columns[f"{name}_net_pct"])

    def _moves(self, net_points: np.ndarray) -> Iterator[str]:
        for verb, points in [("fell", -net_points), ("grew", net_points)]:
            if moved := np.count_nonzero(points >= NOTABLE_POINTS):
                most = np.nanargmax(points)
                where = f"in {moved:,} {self.noun}s, and most in" if moved > 1 else "only in"
                yield f"It {verb} {where} {self.names[most]}, by {points[most]:.1f} points."

    def _trees(self) -> Iterator[str]:
        columns = self.part.columns
        counts, means_m, tallest_m = (
            columns["trees"],
            columns["tree_height_mean_m"],
            columns["tree_height_max_m"],
        )
        yield f"{_counted(np.nansum(counts), 'tree')} counted."
        yield from self._range("The number", counts, "{:,.0f}")
        if (is_measured := (counts > 0) & (means_m > 0) & (tallest_m > 0)).any():
            mean_m, most = (
                np.average(means_m[is_measured], weights=counts[is_measured]),
                np.nanargmax(tallest_m),
            )
            yield (
                f"Their mean height is {mean_m:.1f} m, and the tallest is {tallest_m[most]:.1f} m, in "
                f"{self.names[most]}."
            )

    def _cars(self) -> Iterator[str]:
        columns = self.part.columns
        total = np.nansum(columns["cars"])
        yield f"{_counted(total, 'car')} counted."
        if "cars_per_100m" in columns:
            yield from self._range("The number per 100 m", columns["cars_per_100m"], "{:.1f}")
        elif "occupancy_pct" not in columns:
            yield from self._range("The number", columns["cars"], "{:,.0f}")
        if "occupancy_pct" in columns:
            yield from self._range("The share of spaces in use", columns["occupancy_pct"], "{:.0f}%")
        counts = {
            colour: np.nansum(columns.get(f"cars_{colour}", 0)) for colour in COLOURS if colour != "other"
        }
        commonest = sorted(filter(counts.__getitem__, counts), key=counts.__getitem__, reverse=True)
        if shares := [f"{counts[colour] / total:.0%} are {colour}" for colour in commonest[:NAMED_COLOURS]]:
            yield f"Of all the cars, {_listed(shares)}."

    def _range(self, subject: str, values: np.ndarray, pattern: str) -> Iterator[str]:
        if np.count_nonzero(~np.isnan(values)) < 2:
            return
        least, most = np.nanargmin(values), np.nanargmax(values)
        low, high = pattern.format(values[least]), pattern.format(values[most])
        if low == high:
            yield f"{subject} is {low} in each {self.noun} that has a figure."
        else:
            yield f"{subject} runs from {low} in {self.names[least]} to {high} in {self.names[most]}."


def gaps_text(parts: list[Part], noun: str) -> str:
    """How many zones lack figures, or have them for only some of their ground. Like gaps share a sentence."""
    missing: dict[int, dict[str, None]] = defaultdict(dict)
    partial: dict[int, dict[str, None]] = defaultdict(dict)
    for part in parts:
        for figure, coverage, done in COVERAGES:
            if figure in part.columns and coverage in part.columns:
                is_missing = (
                    ~(part.columns[figure] > 0) if figure == coverage else np.isnan(part.columns[figure])
                )
                missing[int(is_missing.sum())][done] = None
                partial[int((~is_missing & (part.columns[coverage] < WELL_COVERED_PCT)).sum())][done] = None
    sentences = [
        f"{_counted(count, noun)} not {_listed(list(done), 'or')}."
        for count, done in missing.items()
        if count
    ]
    sentences += [
        f"{_counted(count, noun)} only partly {_listed(list(done))}."
        for count, done in partial.items()
        if count
    ]
    return " ".join(sentences)


def area_text(area_m2: float) -> str:
    if area_m2 < 1e4:
        return f"{area_m2:,.0f} m²"
    return f"{area_m2 / 1e4:,.1f} ha" if area_m2 < 1e7 else f"{area_m2 / 1e6:,.1f} km²"


def _counted(number: float, noun: str) -> str:
    return f"One {noun} was" if number == 1 else f"{f'{number:,.0f}' if number else 'No'} {noun}s were"


def _listed(items: list[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last
