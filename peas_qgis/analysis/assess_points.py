"""A map against sampled points: areas and net change with their intervals, and accuracy weighted by area."""

from collections.abc import Callable

import numpy as np
import shapely

from ..errors import InputError
from ..geo.classes import NODATA, ClassRaster
from ..geo.grid import Grid
from ..geo.region import Region, no_overlap
from ..geo.vectors import Layer
from ..progress import log
from ..report import Report
from ..tools.job import Result
from ..tools.privacy import public_name
from .accuracy import report_accuracy
from .estimates import Estimate, StratifiedSample
from .sampling import Design, strata_within
from .scores import confusion
from .strata import NEAR, STRATA, Strata, transitions_of

HECTARE_M2 = 10_000
STRAY_SHARE = 0.001  # of an area, which may lie outside the sampled ground because of rounding


def sampled_strata(
    sampled: ClassRaster, wanted: shapely.Geometry | None, design: Design | None, sample_name: str
) -> tuple[Strata, np.ndarray]:
    """The strata for which a sample can speak, and their cells. Points of the user's own have no design."""
    sampled_area = design.area if design else None
    if design and design.digest:
        is_elsewhere = sampled_area is not None and not sampled_area.intersects(sampled.mosaic.footprint)
        strata = strata_within(sampled, None if is_elsewhere else sampled_area)
        census = strata.census()
        if census.digest != design.digest:
            raise _another_map(sample_name, design, sampled)
        if wanted is None:
            return strata, census.cells
    elif design and design.map_name != public_name(str(sampled)):
        raise _another_map(sample_name, design, sampled)
    strata = strata_within(sampled, wanted)
    ground = strata.region.outline
    if sampled_area is not None and (ground - sampled_area).area > STRAY_SHARE * ground.area:
        raise InputError(
            f"{sample_name} was drawn on only part of this ground, and says nothing of the rest. "
            "Leave `area` and `extent` empty to assess the part that was sampled."
        )
    return strata, strata.census().cells


def _another_map(sample_name: str, design: Design, sampled: ClassRaster) -> InputError:
    return InputError(
        f"{sample_name} was drawn on the map {design.map_name}, and {sampled} is another map or has been "
        "made again, so the points' weights would be wrong. Give the map that it was drawn on as "
        "`sampled_map`, or draw a new sample."
    )


def assess_points(
    mapped: ClassRaster, strata: Strata, cells: np.ndarray, points: Layer, true: np.ndarray, report: Report
) -> Result:
    """`strata` are those of the map on which the points were drawn, which has the classes of `mapped`."""
    codes, names = list(mapped.names), list(mapped.names.values())
    stratum = values_at(points, strata.region, strata.read)
    counted = (true != NODATA) & (stratum != NODATA)
    if not counted.any():
        raise no_overlap(mapped, points.name)
    counts = confusion(np.where(counted, stratum, STRATA), true, STRATA)[:, :NEAR]
    areas_m2 = cells * strata.region.grid.cell_m**2
    sample = StratifiedSample(counts, areas_m2, np.arange(STRATA) % NEAR)

    result: Result = {"assessed_m2": float(areas_m2.sum())}
    if transitions := transitions_of(mapped):
        result["net_change_m2"] = _net_change(sample, transitions)
        _report_net_change(report, result["net_change_m2"])
    result["area_m2"] = {name: sample.estimate(np.eye(NEAR)[code]) for code, name in mapped.names.items()}
    _report_areas(report, result["area_m2"], areas_m2.reshape(-1, NEAR).sum(axis=0)[codes])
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


def _net_change(sample: StratifiedSample, transitions: list[tuple[str, str]]) -> dict[str, Estimate]:
    estimates = {}
    for name in dict.fromkeys(before for before, _ in transitions):
        signs = np.zeros(NEAR)
        signs[: len(transitions)] = [(after == name) - (before == name) for before, after in transitions]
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
