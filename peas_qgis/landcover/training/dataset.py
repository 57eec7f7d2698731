"""What a model is to learn from: imagery and labels, on one grid."""

from dataclasses import replace

import numpy as np
import shapely

from ...errors import InputError
from ...geo.codes import NODATA
from ...geo.region import choose_region, no_overlap
from ...raster.classes.layers import ClassInput, ClassPolygons
from ...raster.classes.legend import Legend, apply_class_names, with_background
from ...raster.imagery.opening import ImageryInput
from ...runtime.progress import log
from ..architecture import LandCoverModel
from ..models import bands_for, dino_bands
from .blocks import Ground

FINEST_M = 0.5  # by default. Trees and buildings are no clearer in finer cells, which cost more.
MOST_CLASSES = 128  # Training and mapping hold a plane of probabilities for each.


def open_ground(
    imagery: ImageryInput,
    labels: ClassInput,
    between: str,
    resolution_m: float | None,
    known: dict[int, str] | None,
) -> tuple[Ground, Legend]:
    """The ground, and the legend of its labels. A class that is among the `known` keeps its code."""
    dates = imagery.open_dates(resolution_m or FINEST_M)
    own = dates[0].grid
    resolution_m = resolution_m or max(float(f"{own.cell_m:.3g}"), FINEST_M)
    classes = labels.open(own.crs, known)
    covered = shapely.union_all([date.mosaic.footprint_in(own.crs) for date in dates])
    shared = covered & classes.footprint(own.crs)
    if not shared.area:
        raise no_overlap(imagery.sources[0], labels)
    lattice = own.at(resolution_m).within(shared.bounds)
    region = choose_region(lattice, shared, dates[0].mosaic.wanted(imagery.aoi), labels)

    (legend,) = apply_class_names(
        labels.class_names, labels=classes.legend(region.outline, own.crs), reference=None
    )
    is_complete = between == "other" and isinstance(classes, ClassPolygons)
    if is_complete or (legend.is_one_class and between != "unlabelled"):
        legend, background = with_background(legend)
        classes = classes.filled(background)
    merging, names = legend.merged()
    _check_class_count(labels, len(names))
    log.info(
        f"Learning {', '.join(names.values())} from {len(dates)} date(s) of imagery at {resolution_m:g} m"
    )
    indices = np.full(NODATA + 1, NODATA, np.uint8)
    indices[list(names)] = range(len(names))
    return Ground(dates, classes, indices[merging], region), legend


def with_bands(ground: Ground, start: LandCoverModel | None, is_dino: bool) -> Ground:
    """The ground with just the bands that the network is shown. `start` is a model that the user gave."""
    shared = [name for name in ground.dates[0].names if all(name in date.names for date in ground.dates)]
    shared = shared or ground.dates[0].names
    bands = bands_for(start, shared) if start else dino_bands(shared) if is_dino else shared
    log.info(f"The bands are {', '.join(dict.fromkeys(bands))}")
    return replace(ground, dates=[date.select(bands, "The model") for date in ground.dates])


def _check_class_count(labels: ClassInput, count: int) -> None:
    if count < 2:
        raise InputError(
            f"{labels} has only one class, so there is nothing to learn. Label a second, or set `between` "
            f"to other."
        )
    if count > MOST_CLASSES:
        raise InputError(
            f"{labels} has {count} classes, and the limit is {MOST_CLASSES}. "
            "Merge some of them, or check that `labels` and `class_field` hold classes."
        )
