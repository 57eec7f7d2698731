"""Labels whose trees and buildings stand in a map, while a model adds the classes on the ground."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..geo.codes import BUILDING, NODATA, STANDARD, TREE
from ..geo.grid import Grid
from ..geo.region import Region, no_overlap
from ..raster.classes.legend import apply_class_names, find_code
from ..raster.classes.reading import ClassRaster
from ..tools.source import Source
from .architecture import LandCoverModel

LEAST_PROBABILITY = 1e-3  # so that there is a likeliest ground class even where the model sees only a roof


@dataclass(frozen=True)
class StandingLabels:
    raster: ClassRaster
    indices: dict[int, int]  # for each code of the labels that stands, the index of its class in the model

    def impose(self, probabilities: np.ndarray, tile: Grid) -> np.ndarray:
        """The model's probabilities (class, row, column), given what the labels say."""
        codes = self.raster.read(tile)
        is_labelled = codes != NODATA
        is_standing = np.isin(codes, list(self.indices))
        imposed = (probabilities + LEAST_PROBABILITY * is_labelled) * ~is_standing
        for code, index in self.indices.items():
            imposed[index, is_labelled] = codes[is_labelled] == code
        return imposed / np.maximum(imposed.sum(axis=0), LEAST_PROBABILITY)


def open_standing_labels(
    source: Source, class_names: str | None, region: Region, model: LandCoverModel, model_name: str
) -> StandingLabels:
    raster, crs = ClassRaster(source, "labels"), region.grid.crs
    if not (raster.footprint(crs) & region.outline).area:
        raise no_overlap(source, "the imagery")
    (legend,) = apply_class_names(class_names, labels=raster.legend(region.outline, crs))
    raster, model_classes = raster.named(legend), dict(enumerate(model.classes.values()))
    indices = {}
    for name in (STANDARD[TREE], STANDARD[BUILDING]):
        code, index = find_code(name, raster.names), find_code(name, model_classes)
        if code is not None and index is None:
            raise InputError(f"{model_name} has no class '{name}'. Leave out `model`, or leave out `labels`.")
        if code is not None and index is not None:
            indices[code] = index
    if not indices:
        raise InputError(
            f"{legend} has neither trees nor buildings. Name its codes with `class_names`, as in 1=tree."
        )
    return StandingLabels(raster, indices)
