"""For research: every epoch scored against a reference, and the paper's Table II from those scores."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from ...geo.codes import NODATA
from ...geo.region import choose_region, no_overlap
from ...geo.scores import confusion, iou, miou
from ...raster.classes.pairing import pair_classes
from ...tools.source import Source
from ...vector.reading import read_layer
from .blocks import Blocks, Ground, store_blocks
from .dataset import Labelling
from .stopping import Watch

MOST_PIXELS = 2**21


@dataclass
class Hindsight:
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


def open_hindsight(
    labelling: Labelling,
    area: Source | None,
    ground: Ground,
    names: dict[int, str],
    held_out: shapely.Geometry | None,
    size_px: int,
    folder: Path,
) -> Hindsight:
    date, grid = ground.dates[0], ground.region.grid
    reference = labelling.reference.open(grid.crs)  # type: ignore[union-attr]
    footprint = date.mosaic.footprint & reference.footprint(grid.crs)
    if area:
        wanted = shapely.union_all(read_layer(area).polygons().to(grid.crs).geometries)
    else:
        wanted = footprint - ground.region.outline if held_out is None else held_out
    region = choose_region(date.grid.at(grid.cell_m), footprint, wanted, labelling.reference)
    cores = region.tiles(size_px)
    cores = cores[:: -(-len(cores) * size_px**2 // MOST_PIXELS)]

    def overlap() -> np.ndarray:
        return np.sum([confusion(ground.labels.read(c), reference.read(c), NODATA) for c in cores], axis=0)

    _, labels_legend, (reference_legend,) = labelling.name(ground.labels, ground.region)
    pairing = pair_classes(labels_legend, reference_legend, overlap)
    truth = Ground([date], reference, ground.indices[pairing.second], region)
    blocks = store_blocks(truth, cores, size_px, folder, [])
    if not len(blocks):
        raise no_overlap(labelling.reference, date)
    labels = np.stack([ground.indices[ground.labels.read(core)] for core in blocks.cores])
    return Hindsight(blocks, blocks.core_labels(), labels, len(names), folder)
