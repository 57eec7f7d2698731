"""`assess-map`: accuracy against a raster, polygons or sampled points, and a sample to label."""

import json
from functools import partial

import numpy as np
import shapely

from ..errors import InputError
from ..geo.classes import NODATA, Classes, ClassRaster, encode, is_raster, open_classes, translate
from ..geo.grid import Grid
from ..geo.region import Region, choose_region, no_overlap, wanted_outline
from ..geo.tiles import run_tiles
from ..geo.vectors import Layer, read_layer
from ..progress import log, stage
from ..report import Report
from ..tools.job import Job, Result
from .sampling import TILE_PX, count_classes, write_sample
from .scores import confusion, estimate_areas, estimate_difference, iou, miou, ratio

CODES = NODATA  # every code that is not nodata is below this


def assess_map(job: Job) -> Result:
    if not (job.reference or job.sample):
        raise InputError("Give a `reference` to assess the map against, or save a `sample` to label as one.")
    mapped = ClassRaster(job.map)
    wanted = wanted_outline(job, mapped.grid.crs, mapped.mosaic.files[0].crs)
    region = choose_region(mapped.grid, mapped.mosaic.footprint, wanted, job.map)
    report = Report("Assessment of a map")
    result: Result = {}
    if job.reference:
        layer = None if is_raster(job.reference) else read_layer(job.reference).located()
        with stage(0, 0.6 if job.sample else 1):
            if layer is not None and not shapely.area(layer.geometries).any():
                result = _against_points(job, mapped, region, layer.to(region.grid.crs), report)
            else:
                result = _against_areas(job, mapped, region, report)
    if job.sample:
        with stage(0.6 if job.reference else 0, 1):
            result["sample_points"] = write_sample(job, mapped, region)
        report.heading("The sample")
        report.text(
            f"It has {result['sample_points']} points. "
            "For each, look at the imagery and not at the map, and fill in "
            f"the field 'class' with one of: {', '.join(mapped.names.values())}. "
            "Then assess the map with it as the reference."
        )
    if job.report:
        report.save(job.report, job.provenance)
    return result


def _against_areas(job: Job, mapped: ClassRaster, region: Region, report: Report) -> Result:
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
    return _accuracy(report, matrix, matrix, list(names.values()), "cells")


def _compare(
    mapped: ClassRaster, reference: Classes, table: np.ndarray, region: Region, tile: Grid
) -> np.ndarray:
    return confusion(
        np.where(region.covers(tile), mapped.read(tile), NODATA), table[reference.read(tile)], CODES
    )


def _against_points(job: Job, mapped: ClassRaster, region: Region, points: Layer, report: Report) -> Result:
    labels = points.labels(job.class_field)
    true, named = encode(labels, mapped.names, job.reference)
    if strangers := [name for code, name in named.items() if code not in mapped.names]:
        raise InputError(
            f"{job.reference} has the class '{strangers[0]}', which the map lacks. Use one of: "
            f"{', '.join(mapped.names.values())}."
        )
    if (true == NODATA).all():
        raise InputError(f"No point of {job.reference} has a class yet. Fill in its class field first.")
    centres, said = points.centres(), np.full(len(points), NODATA)
    inside = np.flatnonzero(region.holds(centres))
    for tile, members in region.grid.group(centres[inside], 256):
        columns, rows = tile.to_cells(centres[inside[members]]).astype(int).T
        said[inside[members]] = mapped.read(tile)[rows, columns]
    codes, names = list(mapped.names), list(mapped.names.values())
    counts = confusion(said, true, CODES)[np.ix_(codes, codes)]
    if not counts.any():
        raise no_overlap(job.map, job.reference)
    areas = count_classes(mapped, region).sum(axis=0)[codes] * region.grid.cell_m**2
    report.text(
        f"{counts.sum()} of the {len(points)} points have a class and lie on the map. "
        "Scores weigh each by the area of its map class."
    )
    # A class with a handful of cells cannot be sampled twice, and cannot move an estimate either.
    if thin := [
        name
        for name, size, area in zip(names, counts.sum(axis=1), areas, strict=True)
        if size < 2 and area > 1e-4 * areas.sum()
    ]:
        warning = (
            "Areas cannot be estimated, and scores are unweighted: "
            f"label at least two points in each of {', '.join(thin)}."
        )
        log.warning(warning)
        report.text(warning)
        return _accuracy(report, counts, counts, names, "points")
    estimate = estimate_areas(counts, areas)
    result = _accuracy(report, counts, estimate.matrix, names, "points")
    report.heading("Areas")
    report.text(
        "These hold if the points were drawn at random within each of the map's classes (Olofsson et "
        "al. 2014)."
    )
    rows_ha = zip(names, areas / 1e4, estimate.areas / 1e4, estimate.margins / 1e4, strict=True)
    report.table(
        ["Class", "Mapped (ha)", "Estimated (ha)", "95% interval"],
        ([n, f"{m:,.2f}", f"{a:,.2f}", f"± {e:,.2f}"] for n, m, a, e in rows_ha),
    )
    result["area_m2"] = dict(zip(names, estimate.areas.tolist(), strict=True))
    result["margin_m2"] = dict(zip(names, estimate.margins.tolist(), strict=True))
    return result | _net_change(report, mapped, counts, areas)


def _net_change(report: Report, mapped: ClassRaster, counts: np.ndarray, areas: np.ndarray) -> Result:
    if "TRANSITIONS" not in mapped.tags:
        return {}
    before, after = np.array(json.loads(mapped.tags["TRANSITIONS"])).T
    nets = {
        name: estimate_difference(counts, areas, (after == name).astype(int) - (before == name))
        for name in dict.fromkeys(before.tolist())
    }
    report.heading("Net change")
    report.table(
        ["Class", "Gain less loss (ha)", "95% interval"],
        ([name, f"{net / 1e4:+,.2f}", f"± {margin / 1e4:,.2f}"] for name, (net, margin) in nets.items()),
    )
    return {
        "net_m2": {name: net for name, (net, _) in nets.items()},
        "net_margin_m2": {name: margin for name, (_, margin) in nets.items()},
    }


def _accuracy(
    report: Report, counts: np.ndarray, weighted: np.ndarray, names: list[str], unit: str
) -> Result:
    hits = np.diag(weighted)
    scores = {
        "iou": iou(weighted),
        "users_accuracy": ratio(hits, weighted.sum(axis=1)),
        "producers_accuracy": ratio(hits, weighted.sum(axis=0)),
    }
    result = {"miou": miou(weighted), "accuracy": float(hits.sum() / weighted.sum())}
    report.heading(f"Overall accuracy {result['accuracy']:.3f}, mean IoU {result['miou']:.3f}")
    report.table(
        ["Class", "IoU", "User's accuracy", "Producer's accuracy"],
        zip(names, *(s.tolist() for s in scores.values()), strict=True),
    )
    report.text(
        "User's accuracy is how much of what the map calls a class really is; producer's, how much of "
        "the real class the map found."
    )
    report.heading(f"Confusion matrix, in {unit}")
    report.confusion(counts, names, "Map")
    by_class = {
        key: {n: v for n, v in zip(names, values.tolist(), strict=True) if v == v}
        for key, values in scores.items()
    }
    return {**result, **by_class}
