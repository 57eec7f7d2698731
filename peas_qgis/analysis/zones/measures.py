"""What the fields of a zone summary mean. Their names alone tell, so that any copy of a summary will do."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...present.scales import Scale, diverging_scale, sequential_scale
from ...present.styles import Field
from ...vector.cars import COLOURS
from ...vector.layer import Layer

ANCHORS = ("mapped_pct", "tree_height_mean_m", "cars_white")  # A summary of a map, trees or cars has these.
# The fields that are not those of a class: their labels, units and decimals.
FIXED = {
    "sealed_pct": ("Sealed", "%", 1),
    "mapped_pct": ("Mapped", "%", 0),
    "trees": ("Trees", "", 0),
    "tree_height_mean_m": ("Mean tree height", "m", 1),
    "tree_height_max_m": ("Tallest tree", "m", 1),
    "trees_scanned_pct": ("Searched for trees", "%", 0),
    "cars": ("Cars", "", 0),
    **{f"cars_{colour}": (f"{colour.capitalize()} cars", "", 0) for colour in COLOURS},
    "cars_other": ("Cars of other colours", "", 0),
    "cars_unknown": ("Cars of unknown colour", "", 0),
    "cars_per_100m": ("Cars per 100 m", "", 1),
    "scanned_pct": ("Searched for cars", "%", 0),
    "occupancy_pct": ("Occupancy", "%", 0),
}
TREE = ("tree", "trees")
GREEN = (*TREE, "low_vegetation", "plantable")  # More of these is drawn greener.
SAME_SHARE_PCT = 0.5  # This allows for a copy whose figures were rounded.


@dataclass(frozen=True)
class Measure:
    field: str
    subject: str  # its class, or its field's name, without the prefix
    label: str
    unit: str
    decimals: int
    values: np.ndarray  # NaN is NULL.
    is_change: bool = False

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def form(self) -> Field:
        return Field(self.title, self.decimals)

    def scale(self) -> Scale:
        largest = float(np.fmax.reduce(np.abs(self.values), initial=0))
        make_scale = diverging_scale if self.is_change else sequential_scale
        return make_scale(largest, self.title, is_green=self.subject in GREEN)


@dataclass(frozen=True)
class Part:
    """The fields of one prefix, under their names without it."""

    prefix: str
    columns: dict[str, np.ndarray]

    @property
    def title(self) -> str:
        return as_words(self.prefix)

    @cached_property
    def classes(self) -> list[str]:
        """A pair of the user's own fields, such as park_m2 and park_pct, is of another whole than ours."""
        paired = [name.removesuffix("_m2") for name in self.columns if name.endswith("_m2")]
        paired = [name for name in paired if f"{name}_pct" in self.columns and not name.endswith("_net")]
        if not paired or "mapped_pct" not in self.columns:
            return []
        areas, shares = (
            np.array([self.columns[f"{name}_{end}"] for name in paired]) for end in ("m2", "pct")
        )
        with warnings.catch_warnings(action="ignore"):  # of zones and classes that have no area
            wholes = np.nanquantile(areas / shares, 0.5, axis=0, method="lower")
            is_foreign = (np.abs(areas / wholes - shares) > SAME_SHARE_PCT).any(axis=1)
        return [name for name, foreign in zip(paired, is_foreign, strict=True) if not foreign]

    @property
    def changes(self) -> list[str]:
        """The classes that have a net change, if the part is of a change map."""
        names = [name.removesuffix("_net_pct") for name in self.columns if name.endswith("_net_pct")]
        return [name for name in names if self.classes and f"{name}_net_m2" in self.columns]

    @cached_property
    def mapped_m2(self) -> np.ndarray:
        return np.sum([self.columns[f"{name}_m2"] for name in self.classes], axis=0)

    @cached_property
    def measures(self) -> dict[str, Measure]:
        described = {name: (name, *FIXED[name]) for name in FIXED if name in self.columns}
        for name in self.classes:
            label = "Tree cover" if name in TREE else as_words(name)
            described[f"{name}_m2"] = name, label, "m²", 0
            described[f"{name}_pct"] = name, label, "%", 1
        changes = {}
        for name in self.changes:
            changes[f"{name}_net_m2"] = name, f"Net change in {cover_of(name)}", "m²", 0
            changes[f"{name}_net_pct"] = name, f"Net change in {cover_of(name)}", "points", 1
        return {
            name: Measure(
                self.prefix + name,
                subject,
                f"{self.title}: {label.lower()}" if self.title else label,
                unit,
                decimals,
                self.columns[name],
                is_change=name in changes,
            )
            for name, (subject, label, unit, decimals) in (described | changes).items()
        }

    @property
    def leading_class(self) -> str:
        """The class that a reader most likely wants: trees, or else the largest that has a name."""
        names = self.changes or self.classes
        sizes = {name: np.nansum(np.abs(self.columns[self.field_of(name, "m2")])) for name in names}
        return max(names, key=lambda name: (name in TREE, name != "other", sizes[name]))

    def field_of(self, name: str, unit: str) -> str:
        return f"{name}_net_{unit}" if self.changes else f"{name}_{unit}"

    @property
    def key_measures(self) -> list[Measure]:
        """Those that a table should show, from the most telling to the least."""
        shares = [self.field_of(self.leading_class, "pct")] if self.classes else []
        built = "sealed_pct" if "sealed_pct" in self.columns else self.field_of("building", "pct")
        cars = "cars_per_100m", "occupancy_pct", "cars"
        names = [*shares, built, "trees", "tree_height_mean_m", *cars]
        if cars[0] in self.columns:  # Streets are summarised for their cars.
            names.insert(0, cars[0])
        names = [name for name in dict.fromkeys(names) if name in self.measures] or ["mapped_pct"]
        return [self.measures[name] for name in names if name in self.measures]


def parts_of(summary: Layer) -> list[Part]:
    """In the order in which they were added."""
    prefixes = [name.removesuffix(end) for name in summary.fields for end in ANCHORS if name.endswith(end)]
    # Only a class has an area too, so unmapped_pct and unmapped_m2 are not of the prefix un.
    columns: dict[str, dict[str, np.ndarray]] = {
        prefix: {} for prefix in prefixes if f"{prefix}mapped_m2" not in summary.fields
    }
    for name in summary.fields:
        # The prefix tree_ must not take the field tree_pct from a part that has no prefix.
        owners = [p for p in columns if name.startswith(p) and name.removeprefix(p) not in ("m2", "pct")]
        if owners:
            prefix = max(owners, key=len)
            with suppress(ValueError):  # It is one of the user's fields of text.
                columns[prefix][name.removeprefix(prefix)] = summary.numbers(name)
    parts = [Part(prefix, own) for prefix, own in columns.items()]
    return [part for part in parts if part.key_measures]


def headline_of(parts: list[Part]) -> Measure:
    """The measure to map and to rank by: a change if there is one, and otherwise the latest tree cover."""
    leaders = [part.key_measures[0] for part in reversed(parts)]
    return max(
        leaders, key=lambda measure: (measure.is_change, measure.subject in TREE and measure.unit != "")
    )


def as_words(name: str) -> str:
    words = name.replace("_", " ").strip()
    return words[:1].upper() + words[1:]


def cover_of(name: str) -> str:
    """A class's ground, as the subject of a sentence."""
    if name in (*TREE, "building", "buildings"):
        return f"{name.removesuffix('s')} cover"
    if name in ("other", "paved", "sealed", "plantable"):
        return f"{name} ground"
    return name.replace("_", " ")
