"""`assess-detections`: precision, recall, the count and the colours, against a reference."""

from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from ..geo.matching import Counts, match
from ..geo.region import no_overlap
from ..geo.scores import confusion
from ..present.report import write_report
from ..present.styles import CLASS_COLOURS, Field, category_style
from ..runtime.workspace import Workspace
from ..tools.analysis import AssessDetections
from ..tools.tables import CARS, ERRORS
from ..vector.area import AreaOfInterest
from ..vector.cars import COLOURS, NO_COLOUR, NO_SUBTYPE, crs_for_cars, read_cars
from ..vector.geopackage import store_style, write_layer
from ..vector.layer import Layer
from ..vector.reading import read_scanned


def assess_detections(params: AssessDetections, workspace: Workspace) -> AssessDetections.Result:
    crs, unit_m = crs_for_cars(params.reference)
    true, found = read_cars(params.reference, crs), read_cars(params.detections, crs)
    spanned = shapely.box(*true.centres.min(axis=0), *true.centres.max(axis=0))
    wanted = AreaOfInterest(params.area, params.extent).outline(crs, found.file_crs, spanned)
    # Cars are matched before they are cut to the area, so that a pair astride its edge is not an error.
    hits, partners = match(found.centres, true.centres, params.distance / unit_m)
    counted, expected = np.ones(len(found), bool), np.ones(len(true), bool)
    for outline in (wanted, read_scanned(params.detections, CARS, crs)):
        if outline is not None:
            counted &= shapely.intersects_xy(outline, *found.centres.T)
            expected &= shapely.intersects_xy(outline, *true.centres.T)
    if not expected.any():
        raise no_overlap(params.reference, f"the ground scanned for {params.detections}")
    counted[hits] = expected[partners]
    hits, partners = hits[expected[partners]], partners[expected[partners]]
    counts = Counts(len(hits), int(counted.sum()), int(expected.sum()))

    result: AssessDetections.Result = {
        "f1": counts.f1,
        "precision": counts.precision,
        "recall": counts.recall,
        "detections": counts.found,
        "reference": counts.true,
        "count_error_pct": 100 * (counts.found / counts.true - 1),
    }
    colour_confusion = confusion(found.colours[hits], true.colours[partners], NO_COLOUR)
    result |= _subtype_scores(found.subtypes[hits], true.subtypes[partners], counts)
    result |= _colour_scores(colour_confusion, true.colours[partners], true.colours[expected])
    if params.report:
        parts = {"result": result, "counts": counts, "colours": COLOURS, "colour_confusion": colour_confusion}
        write_report(
            params.report, "detections_assessment", workspace.provenance, distance_m=params.distance, **parts
        )
    if params.errors:
        counted[hits] = expected[partners] = False
        missed, false = true.centres[expected], found.centres[counted]
        _write_errors(params.errors, missed, false, crs, workspace.provenance)
    return result


def _subtype_scores(found: np.ndarray, true: np.ndarray, counts: Counts) -> AssessDetections.Result:
    """Scores from the subtypes of the matched pairs, if the reference states any."""
    matrix = confusion(found, true, NO_SUBTYPE)
    if not matrix.any():
        return {}
    white = Counts(int(matrix[0, 0]), int(matrix[0].sum()), int(matrix[:, 0].sum()))
    # The soft-labelling paper's two-class score: a hit needs both the place and the subtype.
    right = int(np.sum((found == true) | (true == NO_SUBTYPE)))
    return {"white_f1": white.f1, "subtype_f1": counts._replace(hits=right).f1}


def _colour_scores(matrix: np.ndarray, matched: np.ndarray, expected: np.ndarray) -> AssessDetections.Result:
    """`matched` and `expected` are the colours of the reference cars that were found, and of them all."""
    result: AssessDetections.Result = {}
    if matrix.any():
        result["colour_accuracy"] = float(np.trace(matrix) / matrix.sum())
    present = [(code, name) for code, name in enumerate(COLOURS) if code in expected]
    if present:
        result["recall_by_colour"] = {
            name: float(np.sum(matched == code) / np.sum(expected == code)) for code, name in present
        }
    return result


def _write_errors(path: Path, missed: np.ndarray, false: np.ndarray, crs: CRS, tags: dict[str, str]) -> None:
    kinds = np.repeat(np.array(["missed", "false alarm"], object), [len(missed), len(false)])
    places = shapely.points(np.concatenate([missed, false]))
    write_layer(path, ERRORS, Layer(places, crs, {"error": kinds}), "Point", tags)
    colours = {kind: CLASS_COLOURS[kind] for kind in ("missed", "false alarm")}
    store_style(path, ERRORS, category_style("error", colours, "marker", {"error": Field("Error")}))
