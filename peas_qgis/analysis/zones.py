"""`summarise-zones`: each class's area and the cars by colour, for every polygon."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import JSONFeatureSource
from exactextract.raster import NumPyRasterSource

from ..errors import InputError
from ..geo.classes import NODATA, ClassRaster
from ..geo.coverage import GAP_M, are_near
from ..geo.crs import working_crs
from ..geo.geopackage import store_style
from ..geo.grid import Grid
from ..geo.legend import apply_class_names
from ..geo.passthrough import check_copyable, copy_features
from ..geo.region import MOST_CELLS, Region, no_overlap
from ..geo.styles import CAR_COLOURS, graduated_style
from ..geo.tiles import run_tiles
from ..geo.vectors import BATCH, Layer, choose_layer, read_layer, read_scanned
from ..progress import log, stage
from ..tools.job import Job, Result
from ..tools.tables import ZONES
from .car_fields import COLOURS, NO_COLOUR, read_cars

TILE_PX = 1024


def summarise_zones(job: Job) -> Result:
    if not (job.map or job.cars):
        raise InputError("There is nothing to summarise. Give a `map`, `cars`, or both.")
    source = replace(job.zones, layer=choose_layer(job.zones, ZONES))
    check_copyable(source)
    zones = read_layer(source)
    zones.polygons()  # refuses a layer that has none
    fields = _class_fields(zones, ClassRaster(job.map, "map"), job.class_names) if job.map else {}
    if job.cars:
        fields |= _car_fields(job, zones)
    shown = next(
        name
        for name in (
            "tree_pct",
            "tree_to_other_pct",
            *(n for n in fields if n.endswith("_pct") and job.map),
            "occupancy_pct",
            "cars",
        )
        if name in fields
    )
    prefix = job.prefix or ""
    prefixed = {prefix + name: values for name, values in fields.items()}
    copy_features(source, job.output, ZONES, prefixed, job.provenance)
    values = np.ma.masked_invalid(fields[shown]).compressed()
    store_style(
        job.output,
        ZONES,
        graduated_style(prefix + shown, *((values.min(), values.max()) if len(values) else (0, 0))),
    )
    return {"zones": len(zones)}


def _class_fields(zones: Layer, mapped: ClassRaster, class_names: str | None) -> dict[str, np.ndarray]:
    grid = mapped.grid
    outlines = zones.to(grid.crs).geometries
    ground = _tiles_around(outlines, grid) & mapped.mosaic.footprint
    if ground.area / grid.cell**2 > MOST_CELLS:
        raise InputError(
            f"{zones.name} covers {ground.area / grid.cell**2:.1e} cells of {mapped}, and the limit is "
            f"{MOST_CELLS:.0e}. Give fewer `zones` at a time."
        )
    index = shapely.STRtree(outlines)
    work = [
        (tile, near)
        for tile in Region(grid, ground).tiles(TILE_PX)
        if len(near := index.query(tile.outline, predicate="intersects"))
    ]
    if not work:
        raise no_overlap(zones.name, mapped)
    with stage(0, 0.2):
        (legend,) = apply_class_names(class_names, map=mapped.legend(ground))
    mapped = mapped.named(legend)
    codes = list(mapped.names)
    cells = np.zeros((len(zones), len(codes)))
    with stage(0.2, 1):
        for (_, near), covered in run_tiles(partial(_tile_cells, mapped, outlines), work):
            cells[near] += covered[:, codes]
    total = cells.sum(axis=1)
    cells[total < 1e-6] = np.nan
    fields = {}
    for name, column in zip(_field_names(mapped.names), cells.T, strict=True):
        fields[f"{name}_m2"] = column * grid.cell_m**2
        fields[f"{name}_pct"] = 100 * column / np.maximum(total, 1e-6)
    return {**fields, "mapped_pct": _percentage(total * grid.cell**2, shapely.area(outlines))}


def _tiles_around(outlines: np.ndarray, grid: Grid) -> shapely.Geometry:
    """The ground of the grid's tiles that the outlines' bounds reach: a union of few boxes, however many."""
    bounds = shapely.bounds(outlines[shapely.area(outlines) > 0])
    north_west, south_east = (grid.to_cells(bounds[:, corner]) / TILE_PX for corner in ([0, 3], [2, 1]))
    spans = np.unique(np.hstack([np.floor(north_west), np.ceil(south_east)]), axis=0) * TILE_PX
    return shapely.union_all(shapely.box(*grid.to_map(spans[:, :2]).T, *grid.to_map(spans[:, 2:]).T))


def _field_names(names: dict[int, str]) -> list[str]:
    """Class names as parts of field names, which any format and any spreadsheet takes as they are."""
    plain = [re.sub(r"\W+", "_", name.casefold()).strip("_") or "class" for name in names.values()]
    reserved = ("mapped", "scanned", "occupancy")
    return [
        f"{name}_{code}" if plain.count(name) > 1 or name in reserved else name
        for code, name in zip(names, plain, strict=True)
    ]


def _tile_cells(mapped: ClassRaster, outlines: np.ndarray, work: tuple[Grid, np.ndarray]) -> np.ndarray:
    """For each zone that touches a tile, its cells of each code, those on its edge counted in part."""
    tile, near = work
    parts = shapely.buffer(shapely.intersection(outlines[near], tile.padded(1).outline), 0)
    present = np.flatnonzero(~shapely.is_empty(parts))
    features = JSONFeatureSource(
        [{"type": "Feature", "geometry": part.__geo_interface__, "properties": {}} for part in parts[present]]
    )
    results = exact_extract(
        NumPyRasterSource(mapped.read(tile), *tile.bounds, nodata=NODATA),
        features,
        ["unique", "frac", "count"],
    )
    cells = np.zeros((len(near), NODATA))
    for zone, result in zip(present, results, strict=True):
        found = result["properties"]
        cells[zone, found["unique"].astype(int)] = found["frac"] * found["count"]
    return cells


def _car_fields(job: Job, zones: Layer) -> dict[str, np.ndarray]:
    crs, unit_m = working_crs(zones.crs, *zones.located().centres()[0])
    outlines, cars = zones.to(crs).geometries, read_cars(job.cars, crs)
    scanned = (
        shapely.union_all(read_layer(job.scanned).to(crs).geometries)
        if job.scanned
        else read_scanned(job.cars, crs)
    )
    counts, index = np.zeros((len(zones), len(COLOURS)), int), shapely.STRtree(outlines)
    shapely.prepare(outlines)
    for first in range(0, len(cars), BATCH):
        # A nudge gives a car on the border between two zones to just one of them.
        centres = cars.centres[first : first + BATCH] + np.array([1e-6, 1.7e-6])
        car, zone = index.query(shapely.points(centres))
        within = shapely.contains_xy(outlines[zone], *centres[car].T)
        np.add.at(counts, (zone[within], cars.colours[first + car[within]]), 1)
    if scanned is None:
        log.warning(
            f"{job.cars} does not say what ground was scanned, so all of every zone within {GAP_M} m of a "
            "car is taken to be. If not, give `scanned`."
        )
        share, unseen = np.full(len(zones), np.nan), shapely.area(outlines) == 0
        if len(cars):
            unseen |= ~(counts.any(axis=1) | are_near(outlines, cars.centres, unit_m))
    else:
        share = _percentage(_areas_within(outlines, scanned), shapely.area(outlines))
        unseen = ~(share > 1e-6)
    if unseen.all() or (scanned is None and len(cars) and not counts.any()):
        raise no_overlap(job.zones, job.cars)
    total = counts.sum(axis=1)
    colourless = unseen | ((total > 0) & (total == counts[:, NO_COLOUR]))
    fields: dict[str, np.ndarray] = {"cars": np.ma.array(total, mask=unseen)}
    for colour, column in zip(CAR_COLOURS, counts.T, strict=False):
        fields[f"cars_{colour}"] = np.ma.array(column, mask=colourless)
    fields["scanned_pct"] = share
    if job.capacity_field:
        fields["occupancy_pct"] = 100 * np.ma.filled(
            fields["cars"] / _capacities(zones, job.capacity_field), np.nan
        )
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
    """Parking spaces are whole, so 1,200 and 1.200 are both 1200."""
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text):
        raise ValueError(f"'{text}' may be {text[:-4]} or {text[:-4]}000")
    return re.sub(r"\D", "", text) if re.fullmatch(r"[1-9]\d{0,2}([ .,']\d{3})+", text) else text


def _percentage(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return (100 * part / np.where(whole > 0, whole, np.nan)).clip(0, 100)
