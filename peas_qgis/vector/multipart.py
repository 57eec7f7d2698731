"""Features that collect several things, as 'Collect geometries' and 'Dissolve' leave points and cars."""

import numpy as np
import shapely
from rasterio.crs import CRS

from ..geo.crs import reproject, working_crs

LEAST_CAR_M2 = 5  # A small car covers more, and the lesser piece of a car that is cut in two covers less.
MOST_VEHICLE_M2 = 60  # An articulated lorry covers less, so a feature with a larger part is not cars.


def split_parts(geometries: np.ndarray, crs: CRS) -> tuple[np.ndarray, np.ndarray]:
    """The geometries with each such collection in its parts, and the index that each came from."""
    is_collection = shapely.get_num_geometries(geometries) > 1
    for index in np.flatnonzero(is_collection):
        is_collection[index] = _holds_several(geometries[index], crs)
    counts = np.where(is_collection, shapely.get_num_geometries(geometries), 1)
    owners = np.repeat(np.arange(len(geometries)), counts)
    parts = geometries[owners]
    parts[is_collection[owners]] = shapely.get_parts(geometries[is_collection])
    return parts, owners


def _holds_several(collection: shapely.Geometry, crs: CRS) -> bool:
    if shapely.get_dimensions(collection) == 0:
        return True
    metric_crs, unit_m = working_crs(crs, *shapely.get_coordinates(collection)[0])
    areas_m2 = shapely.area(shapely.get_parts(reproject(collection, crs, metric_crs))) * unit_m**2
    return bool(np.count_nonzero(areas_m2 >= LEAST_CAR_M2) > 1 and areas_m2.max() <= MOST_VEHICLE_M2)
