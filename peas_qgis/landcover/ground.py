"""What a model is to learn from: the job's imagery and labels, on one grid."""

import numpy as np
import shapely

from ..errors import InputError
from ..geo.classes import NODATA, Classes, is_raster, open_classes
from ..geo.imagery import open_dates
from ..geo.legend import Legend, apply_class_names
from ..geo.region import Region, choose_region, no_overlap
from ..geo.vectors import read_layer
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

    labels = open_classes(
        job.labels, "labels", job.class_field, own.crs, _has_background(job), start.classes if start else None
    )
    covered = shapely.union_all([date.mosaic.footprint_in(own.crs) for date in dates])
    shared = covered & labels.footprint(own.crs)
    if not shared.area:
        raise no_overlap(job.imagery[0], job.labels)
    lattice = own.at(resolution_m).within(shared.bounds)
    region = choose_region(lattice, shared, dates[0].mosaic.wanted(job), job.labels)
    merging, names = read_legends(job, labels, region)[0].merged()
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


def read_legends(job: Job, labels: Classes, region: Region) -> list[Legend]:
    """What the codes of the labels mean and, if there is a reference, what its codes do."""
    crs = region.grid.crs
    reference = (
        open_classes(job.reference, "reference", job.class_field, crs).legend() if job.reference else None
    )
    return apply_class_names(job.class_names, labels=labels.legend(region.outline, crs), reference=reference)


def _has_background(job: Job) -> bool:
    if job.between != "auto" or is_raster(job.labels):
        return job.between == "other"
    return len(set(read_layer(job.labels).polygons().labels(job.class_field)) - {""}) == 1
