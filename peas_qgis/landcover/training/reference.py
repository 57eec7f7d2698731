"""For research: every epoch scored against a reference, and the paper's Table II from those scores."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from ...geo.codes import NODATA
from ...geo.grid import Grid
from ...geo.region import choose_region
from ...geo.scores import confusion, iou, miou
from ...raster.classes.layers import ClassInput
from ...raster.classes.legend import Legend, apply_class_names
from ...raster.classes.pairing import pair_classes
from ...tools.source import Source
from ...vector.area import AreaOfInterest
from .blocks import Blocks, Ground
from .stopping import Watch

MOST_PIXELS = 2**21


@dataclass
class ReferenceScores:
    blocks: Blocks
    true: np.ndarray
    labels: np.ndarray  # the noisy ones, on the same cells
    classes: int
    folder: Path
    mious: list[float] = field(default_factory=list)

    def record(self, probabilities: np.ndarray) -> None:
        self.mious.append(self.scores(probabilities.argmax(axis=3))[0])
        np.save(self.folder / f"epoch-{len(self.mious)}.npy", probabilities.astype(np.float16))

    def scores(self, indices: np.ndarray) -> list[float]:
        """The mIoU, and then each class's IoU."""
        matrix = confusion(indices, self.true, self.classes)
        return [miou(matrix), *iou(matrix).tolist()]

    def table(self, watch: Watch) -> dict[str, list[float]]:
        best = int(np.argmax(self.mious)) + 1
        rows = {
            f"Fully trained (epoch {len(self.mious)})": [len(self.mious)],
            f"Endpoint (epoch {watch.endpoint})": [watch.zone[-1] - watch.b],
            f"Whole buffer ({len(watch.zone)} epochs)": list(watch.zone),
            f"PEAS ({len(watch.peaks)} peaks)": watch.peaks,
            f"Best epoch ({best})": [best],
        }
        return {
            "Labels": self.scores(self.labels),
            **{name: self._fused(epochs) for name, epochs in rows.items()},
        }

    def _fused(self, epochs: Iterable[int]) -> list[float]:
        total = np.zeros((*self.true.shape, self.classes), np.float32)
        for epoch in epochs:
            total += np.load(self.folder / f"epoch-{epoch}.npy")
        return self.scores(total.argmax(axis=3))


def reference_ground(
    given: ClassInput, wanted: shapely.Geometry, ground: Ground, legend: Legend, core_px: int
) -> tuple[Ground, list[Grid]]:
    """The reference in the classes of the labels, whose legend this is, and cores from all over it."""
    date, grid = ground.dates[0], ground.region.grid
    reference = given.open(grid.crs)
    footprint = date.mosaic.footprint & reference.footprint(grid.crs)
    region = choose_region(date.grid.at(grid.cell_m), footprint, wanted, given)
    cores = region.tiles(core_px)
    cores = cores[:: math.ceil(len(cores) * core_px**2 / MOST_PIXELS)]

    def overlap() -> np.ndarray:
        return np.sum([confusion(ground.labels.read(c), reference.read(c), NODATA) for c in cores], axis=0)

    _, reference_legend = apply_class_names(
        given.class_names,
        labels=ground.labels.legend(ground.region.outline, grid.crs),
        reference=reference.legend(),
    )
    pairing = pair_classes(legend, reference_legend, overlap)
    return Ground([date], reference, ground.indices[pairing.second], region), cores


def scored_outline(
    area: Source | None, ground: Ground, has_area: bool, held_out: list[Grid]
) -> shapely.Geometry:
    """The reference's own area, or else all outside the training area, or else the validation blocks."""
    if area:
        return AreaOfInterest(area).outline(ground.region.grid.crs)
    if has_area:
        return ground.dates[0].mosaic.footprint - ground.region.outline
    return shapely.union_all([core.outline for core in held_out])
