"""A map against sampled points: accuracy weighted by area, and areas with their intervals."""

import json

import numpy as np

from ..errors import InputError
from ..geo.classes import NODATA, ClassRaster, encode
from ..geo.region import Region, no_overlap
from ..geo.vectors import Layer
from ..progress import log
from ..report import Report
from ..tools.job import Job, Result
from .accuracy import report_accuracy
from .sampling import count_classes
from .scores import confusion, estimate_areas, estimate_difference


def assess_points(job: Job, mapped: ClassRaster, region: Region, points: Layer, report: Report) -> Result:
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
    for span, members in region.group(centres, 256):
        cells = np.floor(region.grid.to_cells(centres[members])).astype(int)
        columns, rows = (cells - cells.min(axis=0)).T
        said[members] = mapped.read(span)[rows, columns]
    codes, names = list(mapped.names), list(mapped.names.values())
    counts = confusion(said, true, NODATA)[np.ix_(codes, codes)]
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
        return report_accuracy(report, counts, counts, names, "points")
    estimate = estimate_areas(counts, areas)
    result = report_accuracy(report, counts, estimate.matrix, names, "points")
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
