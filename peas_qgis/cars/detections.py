"""What a detector finds: one box for each object, with its score and its class."""

from dataclasses import dataclass

import numpy as np

from ..geo.boxes import centred_on, suppress, upright

FAINT_SCORE = 0.05  # Anchors with lower scores are ignored, even as evidence of a doubtful car.


@dataclass(frozen=True)
class Detections:
    boxes: np.ndarray  # in pixels, as `geo.boxes` describes them
    scores: np.ndarray
    classes: np.ndarray  # indices

    @classmethod
    def from_anchors(cls, anchors: np.ndarray) -> "Detections":
        """Merge the rows that a `Scanner` gives for a tile.

        The classes are subtypes of one thing, so their scores add: a silver car is no less a car.
        """
        class_scores = anchors[:, 5:]
        scores = class_scores.sum(axis=1).clip(0, 1)
        boxes, kept, _ = suppress(upright(anchors[:, :5].astype(float)), scores)
        return cls(boxes, scores[kept], class_scores[kept].argmax(axis=1))

    @classmethod
    def join(cls, parts: list["Detections"]) -> "Detections":
        return cls(
            np.vstack([part.boxes for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def take(self, which: np.ndarray) -> "Detections":
        return Detections(self.boxes[which], self.scores[which], self.classes[which])

    def on(self, mask: np.ndarray) -> "Detections":
        """Those whose centres lie on the mask."""
        return self.take(centred_on(mask, self.boxes))


NO_DETECTIONS = Detections(np.zeros((0, 5)), np.zeros(0), np.zeros(0, int))
