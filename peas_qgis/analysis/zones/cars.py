"""The cars in each zone, by colour, and the share of the zone that was scanned."""

import re

import numpy as np
import shapely

from ...errors import InputError
from ...geo.coverage import GAP_M
from ...runtime.progress import log
from ...tools.source import Source
from ...tools.tables import CARS
from ...vector.cars import COLOURS, NO_COLOUR, read_cars
from ...vector.layer import Layer
from ...vector.reading import read_layer, read_scanned
from .shapes import Zones


def car_fields(
    zones: Zones, source: Source, scanned_source: Source | None, capacity_field: str | None
) -> dict[str, np.ndarray]:
    crs = zones.layer.crs
    cars = read_cars(source, crs)
    if scanned_source:
        scanned = shapely.union_all(read_layer(scanned_source).to(crs).geometries)
    else:
        scanned = read_scanned(source, CARS, crs)
    if scanned is None:
        log.warning(
            f"{source} does not say what ground was scanned, so every zone within {GAP_M} m of a car is "
            "taken to have been scanned in full. If that is wrong, give `scanned`."
        )
    counts = np.zeros((len(zones), NO_COLOUR + 1), int)
    for car, zone in zones.locate(cars.centres):
        np.add.at(counts, (zone, cars.colours[car]), 1)
    total = counts.sum(axis=1)
    share, is_unseen = zones.coverage(scanned, cars.centres, total, source)

    fields: dict[str, np.ndarray] = {"cars": np.ma.array(total, mask=is_unseen)}
    # In a layer that has no colours at all, none of them is known to be absent.
    is_colourless = is_unseen | ((total > 0) & (cars.colours == NO_COLOUR).all())
    for colour, column in zip(COLOURS, counts.T, strict=False):
        fields[f"cars_{colour}"] = np.ma.array(column, mask=is_colourless)
    fields["cars_unknown"] = np.ma.array(counts[:, NO_COLOUR], mask=is_unseen)
    fields["scanned_pct"] = share
    known = np.where(is_unseen, np.nan, total)
    if zones.are_lines:
        scanned_m = zones.sizes * zones.unit_m * np.nan_to_num(share / 100, nan=1)
        fields["cars_per_100m"] = 100 * known / np.where(scanned_m > 0, scanned_m, np.nan)
    if capacity_field:
        fields["occupancy_pct"] = 100 * known / _capacities(zones.layer, capacity_field)
    return fields


def _capacities(zones: Layer, field: str) -> np.ndarray:
    is_text = zones.values(field, "capacity_field").dtype == object
    texts = zones.labels(field)
    try:
        capacities = np.array([float((_ungrouped(text) if is_text else text) or "nan") for text in texts])
    except ValueError as error:
        raise InputError(
            f"The field '{field}' of {zones.name} is not all numbers ({error}). Check `capacity_field`."
        ) from error
    return np.where(capacities > 0, capacities, np.nan)


def _ungrouped(text: str) -> str:
    """The number without its thousands separators. Capacities are whole, so 1,200 and 1.200 are 1200."""
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text):
        raise ValueError(f"'{text}' may be {text[:-4]} or {text[:-4]}000")
    return re.sub(r"\D", "", text) if re.fullmatch(r"[1-9]\d{0,2}([ .,']\d{3})+", text) else text
