"""`assess-map`: accuracy against a raster, polygons or sampled points, and a sample to label."""

import shapely

from ..errors import InputError
from ..present.report import write_report
from ..raster.classes.layers import ClassInput, is_raster
from ..raster.classes.legend import apply_class_names
from ..raster.classes.reading import ClassRaster
from ..runtime.progress import log, stage
from ..runtime.workspace import Workspace
from ..tools.analysis import AssessMap
from ..tools.source import Source
from ..vector.area import AreaOfInterest
from ..vector.layer import Layer
from ..vector.reading import read_layer
from .assess_areas import assess_areas
from .assess_points import assess_points
from .sampling import strata_within, write_sample


def assess_map(params: AssessMap, workspace: Workspace) -> AssessMap.Result:
    if not (params.reference or params.sample):
        raise InputError("Give a `reference` to assess the map against, or save a `sample` to label as one.")
    mapped, aoi = ClassRaster(params.map, "map"), AreaOfInterest(params.area, params.extent)
    result: AssessMap.Result = {}
    accuracy = estimates = overlay = choices = None
    if params.reference:
        reference = ClassInput(params.reference, "reference", params.class_field, params.class_names)
        with stage(0, 0.6 if params.sample else 1):
            if (points := _points_of(params.reference)) is not None:
                sampled = ClassRaster(params.sampled_map, "sampled_map") if params.sampled_map else mapped
                accuracy, estimates = assess_points(mapped, sampled, reference, points, aoi)
                result |= estimates.figures
            else:
                accuracy, overlay = assess_areas(mapped, reference, aoi)
        log.info(accuracy.finding)
        result |= accuracy.figures
    if params.sample:
        with stage(0.6 if params.reference else 0, 1):
            area = mapped.mosaic.wanted(aoi)
            legend = mapped.legend(area)
            # With a reference and a map that names no classes, `class_names` describes the reference.
            if not (params.reference and legend.is_assumed):
                (legend,) = apply_class_names(
                    params.class_names, map=legend, reference=None, sampled_map=None
                )
            strata, choices = strata_within(mapped, area), list(legend.merged()[1].values())
            result["sample_points"] = write_sample(
                params.sample, strata, area, choices, params.sample_size, params.seed, workspace.provenance
            )
    if params.report:
        parts = {"accuracy": accuracy, "estimates": estimates, "overlay": overlay, "choices": choices}
        write_report(params.report, "map_assessment", workspace.provenance, result=result, **parts)
    return result


def _points_of(reference: Source) -> Layer | None:
    """The reference's points, unless it is a raster or has polygons."""
    if is_raster(reference):
        return None
    layer = read_layer(reference, split=True).located()
    return None if shapely.area(layer.geometries).any() else layer
