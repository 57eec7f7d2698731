"""What a model is to learn from: the job's imagery and labels, on one grid."""

import numpy as np
import shapely

from ..errors import InputError
from ..geo.class_layers import Classes, ClassPolygons, open_classes
from ..geo.classes import NODATA
from ..geo.imagery import open_dates
from ..geo.legend import Legend, apply_class_names, with_background
from ..geo.region import Region, choose_region, no_overlap
from ..nets.modelfile import Model
from ..progress import log
from ..tools.job import Job
from .blocks import Ground

FINEST_M = 0.5  # by default. Trees and buildings are no clearer in finer cells, which cost more.
MOST_CLASSES = 128  # Cleaning filters a plane for each class, and OpenCV takes no more than this.


def open_ground(job: Job, start: Model | None) -> tuple[Ground, dict[int, str]]:
    """The ground, and the name of each class code."""
    dates = open_dates(job, job.resolution or (start.resolution_m if start else FINEST_M))
    bands = (
        start.bands
        if start
        else [name for name in dates[0].names if all(name in date.names for date in dates)]
    )
    dates = [date.select(bands or dates[0].names, "The model") for date in dates]
    own = dates[0].grid
    resolution_m = job.resolution or (
        start.resolution_m if start else max(float(f"{own.cell_m:.3g}"), FINEST_M)
    )
    log.info(
        f"Learning from {len(dates)} date(s) of imagery at {resolution_m:g} m, with the bands "
        f"{', '.join(bands)}"
    )

    labels = open_classes(job, "labels", own.crs, start.classes if start else None)
    covered = shapely.union_all([date.mosaic.footprint_in(own.crs) for date in dates])
    shared = covered & labels.footprint(own.crs)
    if not shared.area:
        raise no_overlap(job.imagery[0], job.labels)
    lattice = own.at(resolution_m).within(shared.bounds)
    region = choose_region(lattice, shared, dates[0].mosaic.wanted(job), job.labels)
    labels, legend, _ = name_labels(job, labels, region)
    merging, names = legend.merged()
    if len(names) < 2:
        raise InputError(
            f"{job.labels} has only one class, so there is nothing to learn. "
            "Label a second, or set `between` to other."
        )
    if len(names) > MOST_CLASSES:
        raise InputError(
            f"{job.labels} has {len(names)} classes, and the limit is {MOST_CLASSES}. "
            "Merge some of them, or check that `labels` and `class_field` hold classes."
        )
    log.info(f"The classes are {', '.join(names.values())}")
    indices = np.full(NODATA + 1, NODATA, np.uint8)
    indices[list(names)] = range(len(names))
    return Ground(dates, labels, indices[merging], region), names


def name_labels(job: Job, labels: Classes, region: Region) -> tuple[Classes, Legend, list[Legend]]:
    """The labels with their background filled in, their legend, and that of the reference if there is one."""
    crs = region.grid.crs
    reference = open_classes(job, "reference", crs).legend() if job.reference else None
    legend, *references = apply_class_names(
        job.class_names, labels=labels.legend(region.outline, crs), reference=reference
    )
    is_complete = job.between == "other" and isinstance(labels, ClassPolygons)
    if is_complete or (legend.is_one_class and job.between != "unlabelled"):
        legend, between = with_background(legend)
        labels = labels.filled(between)
    return labels, legend, references
