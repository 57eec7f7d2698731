"""What a model is to learn from: the job's imagery and labels, on one grid."""

from dataclasses import dataclass

import numpy as np
import shapely

from ...errors import InputError
from ...geo.codes import NODATA
from ...geo.region import Region, choose_region, no_overlap
from ...raster.classes.layers import Classes, ClassInput, ClassPolygons
from ...raster.classes.legend import Legend, apply_class_names, with_background
from ...raster.imagery.opening import ImageryInput
from ...runtime.progress import log
from ..architecture import LandCoverModel
from .blocks import Ground

FINEST_M = 0.5  # by default. Trees and buildings are no clearer in finer cells, which cost more.
MOST_CLASSES = 128  # Cleaning filters a plane for each class, and OpenCV takes no more than this.


@dataclass(frozen=True)
class Labelling:
    labels: ClassInput
    between: str
    reference: ClassInput | None

    def name(self, labels: Classes, region: Region) -> tuple[Classes, Legend, list[Legend]]:
        """The labels with their background filled in, their legend, and that of any reference."""
        crs = region.grid.crs
        reference = self.reference.open(crs).legend() if self.reference else None
        legend, *references = apply_class_names(
            self.labels.class_names, labels=labels.legend(region.outline, crs), reference=reference
        )
        is_complete = self.between == "other" and isinstance(labels, ClassPolygons)
        if is_complete or (legend.is_one_class and self.between != "unlabelled"):
            legend, between = with_background(legend)
            labels = labels.filled(between)
        return labels, legend, references


def open_ground(
    imagery: ImageryInput, labelling: Labelling, resolution_m: float | None, start: LandCoverModel | None
) -> tuple[Ground, dict[int, str]]:
    """The ground, and the name of each class code."""
    resolution_m = resolution_m or (start.resolution_m if start else None)
    dates = imagery.open_dates(resolution_m or FINEST_M)
    bands = (
        start.bands
        if start
        else [name for name in dates[0].names if all(name in date.names for date in dates)]
    )
    dates = [date.select(bands or dates[0].names, "The model") for date in dates]
    own = dates[0].grid
    resolution_m = resolution_m or max(float(f"{own.cell_m:.3g}"), FINEST_M)
    log.info(
        f"Learning from {len(dates)} date(s) of imagery at {resolution_m:g} m, with the bands "
        f"{', '.join(bands)}"
    )

    labels = labelling.labels.open(own.crs, start.classes if start else None)
    covered = shapely.union_all([date.mosaic.footprint_in(own.crs) for date in dates])
    shared = covered & labels.footprint(own.crs)
    if not shared.area:
        raise no_overlap(imagery.sources[0], labelling.labels)
    lattice = own.at(resolution_m).within(shared.bounds)
    region = choose_region(lattice, shared, dates[0].mosaic.wanted(imagery.aoi), labelling.labels)
    labels, legend, _ = labelling.name(labels, region)
    merging, names = legend.merged()
    if len(names) < 2:
        raise InputError(
            f"{labelling.labels} has only one class, so there is nothing to learn. "
            "Label a second, or set `between` to other."
        )
    if len(names) > MOST_CLASSES:
        raise InputError(
            f"{labelling.labels} has {len(names)} classes, and the limit is {MOST_CLASSES}. "
            "Merge some of them, or check that `labels` and `class_field` hold classes."
        )
    log.info(f"The classes are {', '.join(names.values())}")
    indices = np.full(NODATA + 1, NODATA, np.uint8)
    indices[list(names)] = range(len(names))
    return Ground(dates, labels, indices[merging], region), names
