"""The cars in each zone, by colour, and the share of the zone that was scanned."""

import re

import numpy as np
import shapely

from ..errors import InputError
from ..geo.coverage import GAP_M, are_near
from ..geo.crs import working_crs
from ..geo.region import no_overlap
from ..geo.scores import percentage
from ..runtime.progress import log
from ..tools.source import Source
from ..vector.cars import COLOURS, NO_COLOUR, read_cars
from ..vector.layer import BATCH, Layer
from ..vector.reading import read_layer, read_scanned

NUDGE = np.array([1e-6, 1.7e-6])  # It puts a car on the border between two zones into just one of them.
LEAST_SCANNED_PCT = 1e-6  # A smaller share of a zone is only rounding.


def car_fields(
    zones: Layer, source: Source, scanned_source: Source | None, capacity_field: str | None
) -> dict[str, np.ndarray]:
    crs, unit_m = working_crs(zones.crs, *zones.located().centres()[0])
    outlines, cars = zones.to(crs).geometries, read_cars(source, crs)
    if scanned_source:
        scanned = shapely.union_all(read_layer(scanned_source).to(crs).geometries)
    else:
        scanned = read_scanned(source, crs)
    counts, index = np.zeros((len(zones), NO_COLOUR + 1), int), shapely.STRtree(outlines)
    shapely.prepare(outlines)
    for first in range(0, len(cars), BATCH):
        centres = cars.centres[first : first + BATCH] + NUDGE
        car, zone = index.query(shapely.points(centres))
        within = shapely.contains_xy(outlines[zone], *centres[car].T)
        np.add.at(counts, (zone[within], cars.colours[first + car[within]]), 1)
    if scanned is None:
        log.warning(
            f"{source} does not say what ground was scanned, so every zone within {GAP_M} m of a car is "
            "taken to have been scanned in full. If that is wrong, give `scanned`."
        )
        share, unseen = np.full(len(zones), np.nan), shapely.area(outlines) == 0
        if len(cars):
            unseen |= ~(counts.any(axis=1) | are_near(outlines, cars.centres, unit_m))
    else:
        share = percentage(_areas_within(outlines, scanned), shapely.area(outlines))
        unseen = ~(share > LEAST_SCANNED_PCT)
    if unseen.all() or (scanned is None and len(cars) and not counts.any()):
        raise no_overlap(zones.name, source)
    total = counts.sum(axis=1)
    colourless = unseen | ((total > 0) & (total == counts[:, NO_COLOUR]))
    fields: dict[str, np.ndarray] = {"cars": np.ma.array(total, mask=unseen)}
    for colour, column in zip(COLOURS, counts.T, strict=False):
        fields[f"cars_{colour}"] = np.ma.array(column, mask=colourless)
    fields["scanned_pct"] = share
    if capacity_field:
        fields["occupancy_pct"] = 100 * np.where(unseen, np.nan, total / _capacities(zones, capacity_field))
    return fields


def _areas_within(outlines: np.ndarray, ground: shapely.Geometry) -> np.ndarray:
    """Only the outlines that cross the ground's edge are cut to it, which is slow where that is jagged."""
    shapely.prepare(ground)
    whole = shapely.covers(ground, outlines)
    areas, crossing = shapely.area(outlines) * whole, shapely.intersects(ground, outlines) & ~whole
    areas[crossing] = shapely.area(shapely.intersection(outlines[crossing], ground))
    return areas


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
