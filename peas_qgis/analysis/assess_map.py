"""`assess-map`: accuracy against a raster, polygons or sampled points, and a sample to label."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import shapely

from ..errors import InputError
from ..geo.class_layers import Classes, ClassPolygons, encode, is_raster, open_classes
from ..geo.classes import NODATA, STANDARD, ClassRaster
from ..geo.coverage import covered_ground
from ..geo.grid import Grid
from ..geo.legend import apply_class_names, with_background
from ..geo.pairing import pair_classes
from ..geo.region import Region, choose_region, no_overlap
from ..geo.tiles import run_tiles
from ..geo.vectors import Layer, read_layer
from ..progress import stage
from ..report import Report
from ..tools.job import Job, Result
from .accuracy import report_accuracy
from .assess_points import assess_points
from .point_classes import true_classes
from .sampled_ground import sampled_strata
from .sampling import read_design, strata_within, write_sample
from .strata import TILE_PX


def assess_map(job: Job) -> Result:
    if not (job.reference or job.sample):
        raise InputError("Give a `reference` to assess the map against, or save a `sample` to label as one.")
    mapped = ClassRaster(job.map, "map")
    report = Report("Assessment of a map")
    result: Result = {}
    if job.reference:
        layer = None if is_raster(job.reference) else read_layer(job.reference, split=True).located()
        with stage(0, 0.6 if job.sample else 1):
            if layer is not None and not shapely.area(layer.geometries).any():
                result = _against_points(job, mapped, layer, report)
            else:
                result = _against_areas(job, mapped, report)
    if job.sample:
        with stage(0.6 if job.reference else 0, 1):
            area = mapped.mosaic.wanted(job)
            legend = mapped.legend(area)
            if not (job.reference and legend.is_assumed):  # Or else the names are the reference's.
                (legend,) = apply_class_names(job.class_names, map=legend, reference=None, sampled_map=None)
            strata, choices = strata_within(mapped, area), list(legend.merged()[1].values())
            size = write_sample(job.sample, strata, area, choices, job.sample_size, job.seed, job.provenance)
        result["sample_points"] = size
        report.heading("The sample")
        report.text(
            f"It has {size} points. For each, look at the imagery and not at the map, and fill in "
            f"the field 'class' with one of: {', '.join(choices)}. "
            "Then assess the same map with the sample as the reference."
        )
    if job.report:
        report.save(job.report, job.provenance)
    return result


def _against_points(job: Job, mapped: ClassRaster, points: Layer, report: Report) -> Result:
    design = read_design(job.reference, points)
    sampled = ClassRaster(job.sampled_map, "sampled_map") if job.sampled_map else mapped
    wanted = sampled.mosaic.wanted(job)
    is_here = design and design.area is not None and design.area.intersects(sampled.mosaic.footprint)
    ground = design.area if design and is_here else wanted
    codes, own_legend = encode(points.labels(job.class_field), STANDARD, points.name)
    map_legend, sampled_legend, true_legend = apply_class_names(
        job.class_names,
        map=mapped.legend(ground, sampled.grid.crs),
        sampled_map=sampled.legend(ground),
        reference=own_legend,
    )
    true = true_classes(points, codes, true_legend, mapped, map_legend, is_ours=design is not None)
    mapped = mapped.named(map_legend)
    named_sampled = sampled.named(sampled_legend) if job.sampled_map else mapped
    if named_sampled.names != mapped.names:
        raise InputError(f"{sampled} and {mapped} have different classes. Check `sampled_map`.")
    strata, cells = sampled_strata(sampled, wanted, design, points)
    return assess_points(mapped, strata, cells, named_sampled.merging, points, true, report)


def _against_areas(job: Job, mapped: ClassRaster, report: Report) -> Result:
    crs, wanted = mapped.grid.crs, mapped.mosaic.wanted(job)
    reference = open_classes(job, "reference", crs)
    shared = mapped.mosaic.footprint & reference.footprint(crs)
    if not shared.area:
        raise no_overlap(job.map, job.reference)
    is_drawn = isinstance(reference, ClassPolygons)
    ground = mapped.mosaic.footprint if is_drawn and job.area else shared
    region = choose_region(mapped.grid, ground, wanted, job.map)
    map_legend, true_legend = apply_class_names(
        job.class_names, map=mapped.legend(region.outline), reference=reference.legend(region.outline, crs)
    )

    # A map that does not say which classes it has may have missed one altogether.
    map_legend = replace(map_legend, is_partial=bool(map_legend.unnamed))
    is_footprints = true_legend.is_one_class
    if is_footprints:
        true_legend, between = with_background(true_legend)
        reference = reference.filled(between)
        if isinstance(reference, ClassPolygons) and not job.area:
            covered = covered_ground(reference.layer.geometries, mapped.grid.unit_m)
            region = Region(region.grid, region.outline & covered)
        report.text(
            "The reference has one class, so it is taken to be complete: the ground between its features "
            "counts as other. Give an area to say where it is complete."
        )
    overlap = np.zeros((NODATA + 1, NODATA + 1), int)
    for _, counts in run_tiles(partial(_compare, mapped, reference, region), region.tiles(TILE_PX)):
        overlap += counts
    if not overlap[:NODATA, :NODATA].any():
        raise no_overlap(job.map, job.reference)

    pairing = pair_classes(map_legend, true_legend, lambda: overlap)
    codes, names = np.array([*pairing.names])[:, None], list(pairing.names.values())
    matrix = (pairing.first == codes) @ overlap @ (pairing.second == codes).T
    blank_cells = overlap[:NODATA, NODATA].sum()
    present = [name for name, cells in zip(names, matrix.sum(axis=0), strict=True) if cells]
    if len(present) == 1 and present != ["other"] and (is_footprints or blank_cells > matrix.sum()):
        raise InputError(
            f"On this ground {job.reference} shows nothing but '{present[0]}', so a map that called "
            "everything that would score perfectly. Give an `area` that holds other ground too."
        )
    report.text(
        "The map is compared with the reference in every cell that both cover: "
        f"{matrix.sum() * region.grid.cell_m**2 / 1e4:,.2f} ha."
    )
    if pairing.as_other:
        report.text(f"Only one of the two has these, so they count as other: {', '.join(pairing.as_other)}.")
    return report_accuracy(report, matrix, matrix, names, "cells")


def _compare(mapped: ClassRaster, reference: Classes, region: Region, tile: Grid) -> np.ndarray:
    """The cells of each pair of codes, NODATA included."""
    codes = np.where(region.covers(tile), mapped.read(tile), NODATA)
    return cv2.calcHist(
        [codes, reference.read(tile)], [0, 1], None, [NODATA + 1] * 2, [0, NODATA + 1] * 2
    ).astype(int)
