"""A map against sampled points: areas and net change with their intervals, and accuracy weighted by area."""

from collections.abc import Callable

import numpy as np

from ..geo.classes import NODATA, ClassRaster
from ..geo.grid import Grid
from ..geo.region import Region, no_overlap
from ..geo.vectors import Layer
from ..progress import log
from ..report import Report
from ..tools.job import Result
from .accuracy import report_accuracy
from .estimates import Estimate, StratifiedSample
from .sampled_ground import STRAY_SHARE
from .scores import confusion
from .strata import NEAR, STRATA, Strata, transitions_of

HECTARE_M2 = 10_000


def assess_points(
    mapped: ClassRaster,
    strata: Strata,
    cells: np.ndarray,
    merging: np.ndarray,
    points: Layer,
    true: np.ndarray,
    report: Report,
) -> Result:
    """`strata` are those of the map on which the points were drawn, and have these `cells`.

    `merging` is a table from that map's codes to those of `mapped`, in which the `true` classes are too.
    """
    codes, names = list(mapped.names), list(mapped.names.values())
    stratum = values_at(points, strata.region, strata.read)
    counted = (true != NODATA) & (stratum != NODATA)
    if not counted.any():
        raise no_overlap(mapped, points.name)
    counts = confusion(np.where(counted, stratum, STRATA), true, STRATA)[:, :NEAR]
    areas_m2 = cells * strata.region.grid.cell_m**2
    stratum_classes = merging[np.arange(STRATA) % NEAR]
    sample = StratifiedSample(counts, areas_m2, stratum_classes)

    result: Result = {"assessed_m2": float(areas_m2.sum())}
    if transitions := transitions_of(mapped):
        result["net_change_m2"] = _net_change(sample, transitions, merging)
        _report_net_change(report, result["net_change_m2"])
    result["area_m2"] = {name: sample.estimate(np.eye(NEAR)[code]) for code, name in mapped.names.items()}
    _report_areas(report, result["area_m2"], np.bincount(stratum_classes, areas_m2)[codes])
    report.text(
        f"The figures cover {areas_m2.sum() / HECTARE_M2:,.2f} ha. {counted.sum()} of the {len(points)} "
        "points have a class and lie there, and each stands for its share of that ground. The intervals "
        "allow for what no point happened to hit. They hold if the points were drawn at random within the "
        "map's classes, and labelled rightly."
    )
    _tell_unsampled(report, areas_m2, counts.sum(axis=1))

    said = values_at(points, Region(mapped.grid, mapped.mosaic.footprint), mapped.read)
    said[~counted] = NODATA
    weights = areas_m2[stratum] / np.maximum(counts.sum(axis=1), 1)[stratum]
    plain, weighted = (confusion(said, true, NODATA, w)[np.ix_(codes, codes)] for w in (None, weights))
    if not plain.any():
        raise no_overlap(mapped, points.name)
    for key in {"area_m2", "net_change_m2"} & set(result):
        result[key] = {name: list(estimate) for name, estimate in result[key].items()}
    return result | report_accuracy(report, plain, weighted, names, "points")


def values_at(points: Layer, region: Region, read: Callable[[Grid], np.ndarray]) -> np.ndarray:
    centres = points.to(region.grid.crs).centres()
    values = np.full(len(points), NODATA)
    for span, members in region.group(centres, 256):
        cells = np.floor(region.grid.to_cells(centres[members])).astype(int)
        columns, rows = (cells - cells.min(axis=0)).T
        values[members] = read(span)[rows, columns]
    return values


def _net_change(
    sample: StratifiedSample, transitions: list[tuple[str, str]], merging: np.ndarray
) -> dict[str, Estimate]:
    """A class is left out if its gain or loss was merged with something else, and so was not labelled."""
    estimates = {}
    for name in dict.fromkeys(before for before, _ in transitions):
        signs = np.zeros(NEAR)
        signs[: len(transitions)] = [(after == name) - (before == name) for before, after in transitions]
        if (signs[merging] == signs).all():
            estimates[name] = sample.estimate(signs)
    return estimates


def _report_net_change(report: Report, estimates: dict[str, Estimate]) -> None:
    def finding(net: Estimate) -> str:
        return "A gain" if net.low > 0 else "A loss" if net.high < 0 else "No clear change"

    report.heading("Net change")
    report.table(
        ["Class", "Gain less loss (ha)", "95% interval (ha)", "Finding"],
        ([name, *_in_hectares(net, "+"), finding(net)] for name, net in estimates.items()),
    )


def _report_areas(report: Report, estimates: dict[str, Estimate], mapped_m2: np.ndarray) -> None:
    report.heading("Areas")
    rows = zip(estimates.items(), mapped_m2 / HECTARE_M2, strict=True)
    report.table(
        ["Class", "Estimated (ha)", "95% interval (ha)", "On the sampled map (ha)"],
        ([name, *_in_hectares(area), f"{mapped_ha:,.2f}"] for (name, area), mapped_ha in rows),
    )


def _in_hectares(estimate: Estimate, sign: str = "") -> tuple[str, str]:
    value, low, high = (f"{area_m2 / HECTARE_M2:{sign}z,.2f}" for area_m2 in estimate)
    return value, f"{low} to {high}"


def _tell_unsampled(report: Report, areas_m2: np.ndarray, sizes: np.ndarray) -> None:
    share = areas_m2[sizes == 0].sum() / areas_m2.sum()
    if share > STRAY_SHARE:
        warning = (
            f"No labelled point stands for {share:.1%} of the ground. The intervals allow it to be anything, "
            "and the accuracy leaves it out. Label more points."
        )
        log.warning(warning)
        report.text(warning)
