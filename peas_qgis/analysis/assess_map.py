"""`assess-map`: accuracy against a raster, polygons or sampled points, and a sample to label."""

from functools import partial

import numpy as np
import shapely

from ..errors import InputError
from ..geo.classes import NODATA, Classes, ClassRaster, is_raster, open_classes, translate
from ..geo.grid import Grid
from ..geo.region import Region, choose_region, no_overlap
from ..geo.tiles import run_tiles
from ..geo.vectors import Layer, read_layer
from ..progress import stage
from ..report import Report
from ..tools.job import Job, Result
from .accuracy import report_accuracy
from .assess_points import assess_points, sampled_strata, true_classes
from .sampling import read_design, write_sample
from .scores import confusion
from .strata import TILE_PX


def assess_map(job: Job) -> Result:
    if not (job.reference or job.sample):
        raise InputError("Give a `reference` to assess the map against, or save a `sample` to label as one.")
    mapped = ClassRaster(job.map)
    report = Report("Assessment of a map")
    result: Result = {}
    if job.reference:
        layer = None if is_raster(job.reference) else read_layer(job.reference).located()
        with stage(0, 0.6 if job.sample else 1):
            if layer is not None and not shapely.area(layer.geometries).any():
                result = _against_points(job, mapped, layer, report)
            else:
                result = _against_areas(job, mapped, report)
    if job.sample:
        with stage(0.6 if job.reference else 0, 1):
            area = mapped.mosaic.wanted(job)
            size = write_sample(job.sample, mapped, area, job.sample_size, job.seed, job.provenance)
        result["sample_points"] = size
        report.heading("The sample")
        report.text(
            f"It has {size} points. For each, look at the imagery and not at the map, and fill in "
            f"the field 'class' with one of: {', '.join(mapped.names.values())}. "
            "Then assess the same map with the sample as the reference."
        )
    if job.report:
        report.save(job.report, job.provenance)
    return result


def _against_points(job: Job, mapped: ClassRaster, points: Layer, report: Report) -> Result:
    sampled = ClassRaster(job.sampled_map) if job.sampled_map else mapped
    if sampled.names != mapped.names:
        raise InputError(f"{sampled} and {mapped} have different classes. Check `sampled_map`.")
    design = read_design(job.reference)
    true = true_classes(points, job.class_field, mapped.names, is_ours=design is not None)
    strata, cells = sampled_strata(sampled, sampled.mosaic.wanted(job), design, points.name)
    return assess_points(mapped, strata, cells, points, true, report)


def _against_areas(job: Job, mapped: ClassRaster, report: Report) -> Result:
    region = choose_region(mapped.grid, mapped.mosaic.footprint, mapped.mosaic.wanted(job), job.map)
    reference = open_classes(job.reference, job.class_field, region.grid.crs, False, mapped.names)
    table, names = translate(reference.names, mapped.names)
    compare = partial(_compare, mapped, reference, table, region)
    matrix = sum(counts for _, counts in run_tiles(compare, region.tiles(TILE_PX)))
    if not np.any(matrix):
        raise no_overlap(job.map, job.reference)
    matrix = np.asarray(matrix)[np.ix_(list(names), list(names))]
    report.text(
        "The map is compared with the reference in every cell that both cover: "
        f"{matrix.sum() * region.grid.cell_m**2 / 1e4:,.2f} ha."
    )
    return report_accuracy(report, matrix, matrix, list(names.values()), "cells")


def _compare(
    mapped: ClassRaster, reference: Classes, table: np.ndarray, region: Region, tile: Grid
) -> np.ndarray:
    return confusion(
        np.where(region.covers(tile), mapped.read(tile), NODATA), table[reference.read(tile)], NODATA
    )
