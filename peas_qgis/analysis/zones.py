"""`summarise-zones`: each class's area and the cars by colour, for every polygon."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..present.styles import graduated_style
from ..raster.classes.reading import ClassRaster
from ..runtime.workspace import Workspace
from ..tools.analysis import SummariseZones
from ..tools.tables import ZONES
from ..vector.geopackage import store_style
from ..vector.passthrough import check_copyable, copy_features
from ..vector.reading import choose_layer, read_layer
from .zone_cars import car_fields
from .zone_classes import class_fields


def summarise_zones(params: SummariseZones, workspace: Workspace) -> SummariseZones.Result:
    if not (params.map or params.cars):
        raise InputError("There is nothing to summarise. Give a `map`, `cars`, or both.")
    source = replace(params.zones, layer=choose_layer(params.zones, ZONES))
    check_copyable(source)
    zones = read_layer(source)
    zones.polygons()  # refuses a layer that has none
    fields = class_fields(zones, ClassRaster(params.map, "map"), params.class_names) if params.map else {}
    shares = [name for name in fields if name.endswith("_pct")]
    if params.cars:
        fields |= car_fields(zones, params.cars, params.scanned, params.capacity_field)
    prefix = params.prefix or ""
    prefixed = {prefix + name: values for name, values in fields.items()}
    copy_features(source, params.output, ZONES, prefixed, workspace.provenance)

    by_interest = ["tree_pct", "tree_to_other_pct", *shares, "occupancy_pct", "cars"]
    shown = next(name for name in by_interest if name in fields)
    values = np.ma.masked_invalid(fields[shown]).compressed()
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    store_style(params.output, ZONES, graduated_style(prefix + shown, low, high))
    return {"zones": len(zones)}
