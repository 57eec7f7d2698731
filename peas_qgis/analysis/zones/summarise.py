"""`summarise-zones`: the land cover, trees and cars of every polygon or line."""

import json
from dataclasses import replace

import numpy as np

from ...errors import InputError
from ...present.styles import graduated_style
from ...raster.classes.reading import ClassRaster
from ...runtime.workspace import Workspace
from ...tools.analysis import SummariseZones
from ...tools.tables import CARS, TREES, ZONES
from ...vector.geopackage import store_style
from ...vector.passthrough import check_copyable, copy_features
from ...vector.reading import choose_layer, read_layer, read_tags
from .cars import car_fields
from .classes import class_fields
from .measures import headline_of, parts_of
from .origins import ORIGINS, origin_of, read_origins
from .shapes import Zones
from .trees import tree_fields


def summarise_zones(params: SummariseZones, workspace: Workspace) -> SummariseZones.Result:
    if not (params.map or params.cars or params.trees):
        raise InputError("There is nothing to summarise. Give a `map`, `trees` or `cars`.")
    source = replace(params.zones, layer=choose_layer(params.zones, ZONES))
    check_copyable(source)
    layer, prefix = read_layer(source), params.prefix or ""
    zones = Zones.of(layer, params.distance)
    fields: dict[str, np.ndarray] = {}
    inputs = []
    if params.map:
        mapped = ClassRaster(params.map, "map")
        fields |= class_fields(zones.corridors() if zones.are_lines else layer, mapped, params.class_names)
        inputs.append(("map", params.map, mapped.tags))
    if params.trees:
        fields |= tree_fields(zones, params.trees)
        inputs.append(("trees", params.trees, read_tags(params.trees, TREES)))
    if params.cars:
        fields |= car_fields(zones, params.cars, params.scanned, params.capacity_field)
        inputs.append(("cars", params.cars, read_tags(params.cars, CARS)))

    added = {prefix + name: values for name, values in fields.items()}
    origins = read_origins(source) | {
        prefix + role: origin_of(role, given, tags, prefix, params.distance) for role, given, tags in inputs
    }
    tags = {**workspace.provenance, ORIGINS: json.dumps(origins, ensure_ascii=False)}
    copy_features(source, params.output, ZONES, added, tags)

    shown = headline_of(parts_of(replace(layer, fields=added)))
    every_part = parts_of(replace(layer, fields=layer.fields | added))
    forms = {measure.field: measure.form for part in every_part for measure in part.measures.values()}
    kind, has_nulls = "line" if zones.are_lines else "fill", bool(np.isnan(shown.values).any())
    store_style(params.output, ZONES, graduated_style(shown.field, shown.scale(), kind, forms, has_nulls))
    return {"zones": len(zones)}
