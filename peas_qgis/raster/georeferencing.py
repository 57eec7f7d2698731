"""Where a raster's pixels lie: by its geotransform or world file, or by its control points."""

import numpy as np
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.transform import Affine

from ..errors import InputError

# Control points that one affine transform fits this closely only restate it, and need no warping.
WORST_FIT_PX = 1.0


def placement(dataset: DatasetReader) -> tuple[Affine | None, CRS | None]:
    """The transform from pixels to the map, and the CRS that the file stores. Either may be missing."""
    points, points_crs = dataset.gcps
    if not dataset.transform.is_identity:
        return dataset.transform, dataset.crs
    if points:
        pixels = np.array([(point.col, point.row) for point in points])
        places = np.array([(point.x, point.y) for point in points])
        return _fit(pixels, places, dataset.name), points_crs
    if dataset.rpcs:
        raise InputError(
            f"{dataset.name} is a raw scene, placed only by its sensor model (RPCs). Orthorectify it "
            "first, with Raster > Projections > Warp in QGIS or with gdalwarp -rpc."
        )
    return None, dataset.crs


def _fit(pixels: np.ndarray, places: np.ndarray, name: str) -> Affine:
    centre = places.mean(axis=0)  # taken out, so that large coordinates cost no precision
    terms = np.column_stack([pixels, np.ones(len(pixels))])
    factors, _, rank, _ = np.linalg.lstsq(terms, places - centre)
    transform = Affine.translation(*centre) @ Affine(*factors.T.ravel())
    misfit = np.linalg.norm(terms @ factors + centre - places, axis=1).max()
    if rank < 3 or misfit >= WORST_FIT_PX * np.sqrt(abs(transform.determinant)):
        raise InputError(
            f"{name} is placed by control points that no regular grid fits. Warp it first, with "
            "Raster > Projections > Warp in QGIS or with gdalwarp."
        )
    return transform
