"""Mending labels that confuse trees with buildings, with a model that knows what each looks like.

Rules on heights are right about what stands high far more often than about what it is. So the labels' high
ground mostly stays high, and the model says what stands there. Labels that do not confuse the two are left
as they are, however hard the model finds them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...geo.codes import NODATA, STANDARD
from ...geo.filters import erode
from ...raster.classes.legend import find_code
from .blocks import Blocks, Patch

SURE = 0.8  # A model contradicts a label if it gives the opposite class this probability.
# Labels are noisy if it contradicts more than this share of their trees or of their buildings. Good labels
# reach 1.5% where the imagery leans or is of another date, and crude rules on heights give 7 to 90%.
NOISY_SHARE = 0.04
LEAST_CLASS_SHARE = 0.02  # of the high ground. A class with less is judged as if it had this much.
# Smoothed heights spread this far beyond a wall. Further in, a roof that looks like paving is still a roof.
EDGE_M = 2.0
# The odds that the labels' high ground is really low, and that their other ground is a tree or a building.
FALSE_HIGH, MISSED_TREE, MISSED_BUILDING = 0.6, 0.1, 0.05
RESOLUTIONS_M = (0.3, 1.0)  # at which a model of 0.5 m can judge labels


@dataclass(frozen=True)
class Cleaner:
    predict: Callable[[Patch], np.ndarray]  # the judging model's probabilities (row, column, class)
    judged_as: list[str]  # the names of its classes
    indices: tuple[int, int, int]  # of other, tree and building in the labels
    cell_m: float

    @classmethod
    def of(
        cls, predict: Callable[[Patch], np.ndarray], judged_as: list[str], names: list[str], cell_m: float
    ) -> "Cleaner | None":
        """None unless the labels are just other, tree and building, and the model can judge them."""
        other, tree, building = (find_code(name, dict(enumerate(names))) for name in STANDARD.values())
        if other is None or tree is None or building is None or len(names) > len(STANDARD):
            return None
        can_judge = {"tree", "building"} <= set(judged_as) and RESOLUTIONS_M[0] <= cell_m <= RESOLUTIONS_M[1]
        return cls(predict, judged_as, (other, tree, building), cell_m) if can_judge else None

    def contradicted_share(self, blocks: Blocks) -> float:
        """The share of the labels' trees that are surely buildings, or the reverse if that is larger."""
        _, tree, building = self.indices
        labelled, contradicted = np.zeros(2), np.zeros(2)
        for block in blocks:
            seems = self._probabilities(block)
            is_tree, is_building = block.labels == tree, block.labels == building
            labelled += is_tree.sum(), is_building.sum()
            contradicted += (
                np.sum(seems["building"][is_tree] > SURE),
                np.sum(seems["tree"][is_building] > SURE),
            )
        return float(np.max(contradicted / np.maximum(labelled, LEAST_CLASS_SHARE * labelled.sum() + 1)))

    def clean(self, blocks: Blocks) -> float:
        """Replace the blocks' labels by mended ones, and return the share that changed."""
        changed = labelled = 0
        for number, block in enumerate(blocks):
            mended = self._mend(block)
            blocks.store(number, Patch(block.pixels, mended))
            changed += int(np.sum(mended != block.labels))
            labelled += int(np.sum(block.labels != NODATA))
        return changed / labelled

    def _mend(self, block: Patch) -> np.ndarray:
        seems = self._probabilities(block)
        tree, building, plants = seems["tree"], seems["building"], seems.get("low vegetation", 0)
        lifeless_ground = 1 - tree - building - plants
        is_high = np.isin(block.labels, self.indices[1:])
        is_inner = erode(is_high | (block.labels == NODATA), EDGE_M / self.cell_m)
        if_high = (
            FALSE_HIGH * (plants + lifeless_ground * ~is_inner),
            tree,
            building + lifeless_ground * is_inner,
        )
        if_low = plants + lifeless_ground, MISSED_TREE * tree, MISSED_BUILDING * building
        likeliest = np.where(is_high, if_high, if_low).argmax(axis=0)
        return np.where(block.labels == NODATA, NODATA, np.take(self.indices, likeliest)).astype(np.uint8)

    def _probabilities(self, block: Patch) -> dict[str, np.ndarray]:
        return dict(zip(self.judged_as, np.moveaxis(self.predict(block), 2, 0), strict=True))
