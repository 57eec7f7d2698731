"""A map against sampled points: areas and net change with their intervals, and accuracy weighted by area."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geo.codes import NODATA, STANDARD
from ..geo.region import Region, no_overlap
from ..geo.scores import confusion
from ..raster.classes.layers import ClassInput, encode
from ..raster.classes.legend import apply_class_names
from ..raster.classes.reading import ClassRaster
from ..runtime.progress import log
from ..tools.analysis import AssessMap
from ..vector.area import AreaOfInterest
from ..vector.layer import Layer
from .accuracy import Accuracy
from .estimates import Estimate, StratifiedSample
from .point_classes import true_classes, values_at
from .sampled_ground import STRAY_SHARE, sampled_strata
from .sampling import read_design
from .strata import NEAR, STRATA, Strata, transitions_of

# Twenty random points miss this share of the ground in about 1 sample of 100.
MOST_UNSAMPLED_SHARE = 0.2


@dataclass(frozen=True)
class AreaEstimates:
    area_m2: dict[str, Estimate]
    net_change_m2: dict[str, Estimate] | None  # None unless it is a change map
    mapped_m2: dict[str, float]  # on the sampled map
    assessed_m2: float
    points: int
    counted_points: int  # those that have a class, and lie on the assessed ground
    warning: str | None

    @property
    def figures(self) -> AssessMap.Result:
        result: AssessMap.Result = {"assessed_m2": self.assessed_m2}
        result["area_m2"] = {name: list(area) for name, area in self.area_m2.items()}
        if self.net_change_m2 is not None:
            result["net_change_m2"] = {name: list(net) for name, net in self.net_change_m2.items()}
        return result


def assess_points(
    mapped: ClassRaster, sampled: ClassRaster, reference: ClassInput, points: Layer, aoi: AreaOfInterest
) -> tuple[Accuracy, AreaEstimates]:
    """`sampled` is the map on which the reference's `points` were drawn, which is usually `mapped` itself."""
    design = read_design(reference.source, points)
    wanted = sampled.mosaic.wanted(aoi)
    is_here = design and design.area is not None and design.area.intersects(sampled.mosaic.footprint)
    ground = design.area if design and is_here else wanted
    codes, own_legend = encode(points.labels(reference.class_field), STANDARD, points.name)
    legends = {"map": mapped.legend(ground, sampled.grid.crs), "sampled_map": sampled.legend(ground)}
    legends["reference"] = own_legend
    map_legend, sampled_legend, true_legend = apply_class_names(reference.class_names, **legends)
    true = true_classes(points, codes, true_legend, mapped, map_legend, is_ours=design is not None)
    named = mapped.named(map_legend)
    named_sampled = named if sampled is mapped else sampled.named(sampled_legend)
    if named_sampled.names != named.names:
        raise InputError(f"{sampled} and {mapped} have different classes. Check `sampled_map`.")
    strata, cells = sampled_strata(sampled, wanted, design, points)
    return _estimate(named, strata, cells, named_sampled.merging, points, true, is_ours=design is not None)


def _estimate(
    mapped: ClassRaster,
    strata: Strata,
    cells: np.ndarray,
    merging: np.ndarray,
    points: Layer,
    true: np.ndarray,
    is_ours: bool,
) -> tuple[Accuracy, AreaEstimates]:
    """`strata` are those of the map on which the points were drawn, and have these `cells`.

    `merging` is a table from that map's codes to those of `mapped`, in which the `true` classes are too.
    """
    stratum = values_at(points, strata.region, strata.read)
    counted = (true != NODATA) & (stratum != NODATA)
    counts = confusion(np.where(counted, stratum, STRATA), true, STRATA)[:, :NEAR]
    stratum_points = counts.sum(axis=1)
    areas_m2 = cells * strata.region.grid.cell_m**2

    said = values_at(points, Region(mapped.grid, mapped.mosaic.footprint), mapped.read)
    said[~counted] = NODATA
    weights = areas_m2[stratum] / np.maximum(stratum_points, 1)[stratum]
    known = np.ix_(list(mapped.names), list(mapped.names))
    plain, weighted = confusion(said, true, NODATA)[known], confusion(said, true, NODATA, weights)[known]
    if not plain.any():
        raise no_overlap(mapped, points.name)
    unsampled_share = areas_m2[stratum_points == 0].sum() / areas_m2.sum()
    if unsampled_share > MOST_UNSAMPLED_SHARE and not is_ours:
        raise InputError(
            f"{unsampled_share:.0%} of the ground is in mapped classes where {points.name} has no labelled "
            "point, so it is not a random sample. Leave `reference` empty, save a `sample`, and label that."
        )

    stratum_classes = merging[np.arange(STRATA) % NEAR]
    sample = StratifiedSample(counts, areas_m2, stratum_classes)
    transitions = transitions_of(mapped)
    estimates = AreaEstimates(
        area_m2={name: sample.estimate(np.eye(NEAR)[code]) for code, name in mapped.names.items()},
        net_change_m2=_net_change(sample, transitions, merging) if transitions else None,
        mapped_m2={name: areas_m2[stratum_classes == code].sum() for code, name in mapped.names.items()},
        assessed_m2=float(areas_m2.sum()),
        points=len(points),
        counted_points=int(counted.sum()),
        warning=_warn_of_unsampled(unsampled_share),
    )
    return Accuracy(list(mapped.names.values()), plain, weighted), estimates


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


def _warn_of_unsampled(share: float) -> str | None:
    if share <= STRAY_SHARE:
        return None
    warning = (
        f"{share:.1%} of the ground is in mapped classes that have no labelled point. The intervals allow "
        "that ground to be of any class, and the accuracy leaves it out. Label more points."
    )
    log.warning(warning)
    return warning
