"""What a detector's file says of its network and of its classes."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from ..nets.modelfile import MOST_WIDTH, Architecture, Model, Sizes
from ..vector.cars import SUBTYPES


@dataclass(frozen=True, kw_only=True)
class DetectorArchitecture(Architecture):
    task = "car detector"

    width: int  # the channels of its second level
    cars: bool = True  # whether its objects are cars, and so have a colour to name
    subtypes: Literal["pixels", "learnt"] = "pixels"  # what tells white from coloured
    margin_px: int = 64
    stride_px: int = 8
    pixel_mean: float = 0
    pixel_std: float = 255

    def sizes(self) -> Sizes:
        return super().sizes() | {"width": (self.width, 1, MOST_WIDTH)}


DetectorModel = Model[DetectorArchitecture]


class Meaning(Enum):
    """What a detector's classes mean."""

    CAR = auto()  # There is one class, for any car.
    SUBTYPES = auto()  # They are white cars and coloured cars.
    OWN = auto()  # They are the user's own kinds of car, or other objects.

    @classmethod
    def of(cls, names: list[str]) -> "Meaning":
        return {("car",): cls.CAR, tuple(SUBTYPES): cls.SUBTYPES}.get(tuple(names), cls.OWN)
