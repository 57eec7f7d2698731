"""A map's accuracy, from its confusion matrix."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ..geo.scores import iou, miou, ratio
from ..tools.analysis import AssessMap


@dataclass(frozen=True)
class Accuracy:
    names: list[str]
    counts: np.ndarray  # of cells or points, with the map's classes as rows
    weighted: np.ndarray  # the same, in proportion to area

    @cached_property
    def figures(self) -> AssessMap.Result:
        hits, mapped, true = np.diag(self.weighted), self.weighted.sum(axis=1), self.weighted.sum(axis=0)
        return {
            "miou": miou(self.weighted),
            "miou_classes": list(compress(self.names, true > 0)),
            "accuracy": float(hits.sum() / self.weighted.sum()),
            "iou": self._by_class(iou(self.weighted)),
            "users_accuracy": self._by_class(ratio(hits, mapped)),
            "producers_accuracy": self._by_class(ratio(hits, true)),
        }

    @property
    def finding(self) -> str:
        return (
            f"The overall accuracy is {self.figures['accuracy']:.3f}. The mean IoU is "
            f"{self.figures['miou']:.3f}, "
            f"over the classes that the reference holds: {', '.join(self.figures['miou_classes'])}."
        )

    def _by_class(self, scores: np.ndarray) -> dict[str, float]:
        named = zip(self.names, scores, strict=True)
        return {name: float(score) for name, score in named if not np.isnan(score)}
