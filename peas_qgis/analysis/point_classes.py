"""The classes that someone gave to sampled points, in the codes of the map that they assess."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..geo.codes import FINER, NODATA
from ..geo.grid import Grid
from ..geo.region import Region
from ..geo.scores import confusion
from ..raster.classes.legend import Legend, find_code, placeholder
from ..raster.classes.pairing import check_codes
from ..raster.classes.reading import ClassRaster
from ..vector.layer import Layer

GROUP_PX = 256  # Points in one square of this side share one read of the map.
LEAST_INVENTORY = 10  # Fewer random points than this may well all fall on one class.


def true_classes(
    points: Layer, codes: np.ndarray, legend: Legend, mapped: ClassRaster, map_legend: Legend, is_ours: bool
) -> np.ndarray:
    """Each point's code in the map, or NODATA where it was left blank. `legend` explains their `codes`."""
    if not legend.names:
        raise InputError(f"No point of {points.name} has a class yet. Fill in its class field first.")
    if legend.is_assumed:  # Numbers that nothing names are the map's own codes.
        legend = replace(legend, names={code: placeholder(code) for code in legend.names})
    table = np.full(NODATA + 1, NODATA, np.uint8)
    for code in legend.names:
        table[code] = _code_in_map(code, legend, map_legend)
    if is_ours:
        return table[codes]
    if len(set(table) - {NODATA}) == 1 and np.count_nonzero(codes != NODATA) >= LEAST_INVENTORY:
        raise InputError(
            f"Every point of {points.name} is '{next(iter(legend.names.values()))}', so it is an inventory "
            "and not a random sample of the ground. Leave `reference` empty, save a `sample`, and label that."
        )
    if legend.unnamed:
        said = values_at(points, Region(mapped.grid, mapped.mosaic.footprint), mapped.read)
        if (overlap := confusion(said, codes, NODATA)).any():
            check_codes(map_legend, legend, overlap)
    return table[codes]


def _code_in_map(code: int, legend: Legend, map_legend: Legend) -> int:
    merging, names = map_legend.merged()
    name = legend.names[code]
    if code in legend.unnamed and code in map_legend.names:
        return int(merging[code])
    is_finer = find_code(name, dict(enumerate(FINER))) is not None
    for candidate in (name, "other") if is_finer else (name,):
        if (found := find_code(candidate, names)) is not None:
            return found
    raise InputError(
        f"{legend.title} has the class '{name}', which the map lacks. Use one of: "
        f"{', '.join(names.values())}. Or name the classes of either with `class_names`, as in 1=tree."
    )


def values_at(points: Layer, region: Region, read: Callable[[Grid], np.ndarray]) -> np.ndarray:
    """What `read` gives at each point that lies in the region, and NODATA for the others."""
    centres = points.to(region.grid.crs).centres()
    values = np.full(len(points), NODATA)
    for span, members in region.group(centres, GROUP_PX):
        cells = np.floor(region.grid.to_cells(centres[members])).astype(int)
        columns, rows = (cells - cells.min(axis=0)).T
        values[members] = read(span)[rows, columns]
    return values
