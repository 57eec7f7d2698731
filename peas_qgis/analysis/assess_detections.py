"""`assess-detections`: precision, recall, the count and the colours, against a reference."""

import numpy as np
import shapely

from ..errors import InputError
from ..geo.crs import working_crs
from ..geo.geopackage import store_style, write_layer
from ..geo.region import no_overlap, wanted_outline
from ..geo.styles import CAR_COLOURS, CLASS_COLOURS, category_style
from ..geo.vectors import Layer, read_scanned
from ..report import Report
from ..tools.job import Job, Result
from ..tools.tables import ERRORS
from .car_fields import NO_SUBTYPE, Cars, read_cars
from .matching import Counts, match
from .scores import confusion


def assess_detections(job: Job) -> Result:
    true = read_cars(job.reference)
    if not len(true):
        raise InputError(f"{job.reference} holds no cars. Choose a layer of boxes or points.")
    crs, unit_m = working_crs(true.crs, *true.centres[0])
    found = read_cars(job.detections, crs)
    outlines = [wanted_outline(job, crs, found.own_crs), read_scanned(job.detections, crs)]
    # Matched before they are cut to the area, so that a pair astride its edge is not an error.
    hits, partners = match(found.centres, true.centres, job.distance / unit_m)
    counted, expected = (_inside(cars, outlines) for cars in (found, true))
    if not expected.any():
        raise no_overlap(job.reference, f"the ground scanned for {job.detections}")
    counted[hits] = expected[partners]
    hits, partners = hits[expected[partners]], partners[expected[partners]]
    counts = Counts(len(hits), int(counted.sum()), int(expected.sum()))

    result: Result = {
        "f1": counts.f1,
        "precision": counts.precision,
        "recall": counts.recall,
        "detections": counts.found,
        "reference": counts.true,
        "count_error_pct": 100 * (counts.found / counts.true - 1),
    }
    report = Report("Assessment of detections")
    report.text(
        f"A detection is right if its centre is within {job.distance:g} m of a reference car that no "
        "other detection claims."
    )
    report.table(
        ["Reference", "Detections", "Right", "Precision", "Recall", "F1", "Count error"],
        [
            [
                counts.true,
                counts.found,
                counts.hits,
                counts.precision,
                counts.recall,
                counts.f1,
                f"{result['count_error_pct']:+.1f}%",
            ]
        ],
    )
    result |= _assess_colours(report, found, true, hits, partners, expected)
    if "white_f1" in result:
        # The soft-labelling paper's two-class score: a hit needs both the place and the subtype.
        theirs = true.subtypes[partners]
        right = int(((found.subtypes[hits] == theirs) | (theirs == NO_SUBTYPE)).sum())
        result["subtype_f1"] = counts._replace(hits=right).f1
    if job.report:
        report.save(job.report, job.provenance)
    if job.errors:
        counted[hits] = expected[partners] = False
        kinds = np.repeat(np.array(["missed", "false alarm"], object), [expected.sum(), counted.sum()])
        places = shapely.points(np.concatenate([true.centres[expected], found.centres[counted]]))
        write_layer(job.errors, ERRORS, Layer(places, crs, {"error": kinds}), "Point", job.provenance)
        colours = {kind: CLASS_COLOURS[kind] for kind in ("missed", "false alarm")}
        store_style(job.errors, ERRORS, category_style("error", colours, "marker"))
    return result


def _inside(cars: Cars, outlines: list[shapely.Geometry | None]) -> np.ndarray:
    inside = np.ones(len(cars), bool)
    for outline in (outline for outline in outlines if outline is not None):
        inside &= shapely.intersects_xy(outline, *cars.centres.T)
    return inside


def _assess_colours(
    report: Report, found: Cars, true: Cars, hits: np.ndarray, partners: np.ndarray, expected: np.ndarray
) -> Result:
    """Scores over the matched cars whose colour the reference states."""
    result: Result = {}
    matrix = confusion(found.subtypes[hits], true.subtypes[partners], NO_SUBTYPE)
    if matrix.any():
        result["white_f1"] = Counts(int(matrix[0, 0]), int(matrix[0].sum()), int(matrix[:, 0].sum())).f1
        report.heading("Colours")
        report.text(f"Among matched cars, F1 for white is {result['white_f1']:.3f}.")
    names = list(CAR_COLOURS)
    codes = found.colours[hits], true.colours[partners], true.colours[expected]
    matrix = confusion(codes[0], codes[1], len(names))
    if matrix.any():
        result["colour_accuracy"] = float(np.trace(matrix) / matrix.sum())
        report.text(f"The named colour is right for {result['colour_accuracy']:.1%} of them.")
        report.confusion(matrix, names, "Detected")
    recalls = {
        name: float(np.sum(codes[1] == code) / np.sum(codes[2] == code))
        for code, name in enumerate(names)
        if code in codes[2]
    }
    if recalls:
        result["recall_by_colour"] = recalls
        report.table(["Reference colour", "Recall"], recalls.items())
    return result
