"""Colour scales for figures. They start at zero, so that like figures get like colours."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

Colour = tuple[int, int, int, int]


def as_hex(colour: Colour) -> str:
    return f"#{bytes(colour[:3]).hex()}"


def _ramp(codes: str) -> tuple[Colour, ...]:
    return tuple((*bytes.fromhex(code), 210) for code in codes.split())  # type: ignore[misc]


# From Cynthia Brewer's ColorBrewer. People who are colour-blind can tell their steps apart.
GREENS = _ramp("edf8e9 bae4b3 74c476 31a354 006d2c")
PURPLES = _ramp("f2f0f7 cbc9e2 9e9ac8 756bb1 54278f")
BROWN_TO_TEAL = _ramp("8c510a d8b365 f6e8c3 f5f5f5 c7eae5 5ab4ac 01665e")
ORANGE_TO_PURPLE = _ramp("b35806 f1a340 fee0b6 f7f7f7 d8daeb 998ec3 542788")
NO_DATA: Colour = (110, 110, 110, 255)  # It is hatched too.

ROUND_STEPS = (1, 2, 3, 4, 5, 6, 8, 10)
DIVERGING_STEPS = (-3, -2, -1, -0.2, 0.2, 1, 2, 3)


@dataclass(frozen=True)
class Scale:
    """Classes of a figure. Each holds its upper break, and the first and the last have no outer limit."""

    title: str
    breaks: tuple[float, ...]
    colours: tuple[Colour, ...]

    @property
    def labels(self) -> list[str]:
        sign = "+" if self.breaks[0] < 0 else ""
        texts = [f"{value:{sign},.10g}".replace("-", "\N{MINUS SIGN}") for value in self.breaks]
        return [f"{low} to {high}" for low, high in pairwise(texts)]

    def colours_of(self, values: np.ndarray) -> list[Colour]:
        return [self.colours[index] for index in np.searchsorted(self.breaks[1:-1], values)]


def sequential_scale(largest: float, title: str, is_green: bool) -> Scale:
    colours = GREENS if is_green else PURPLES
    step = _round_step(largest / len(colours))
    return Scale(title, tuple(step * number for number in range(len(colours) + 1)), colours)


def diverging_scale(largest: float, title: str, is_green: bool) -> Scale:
    """For change. A loss and a gain of one size are equally dark, and no change is white."""
    step = _round_step(largest / DIVERGING_STEPS[-1])
    colours = BROWN_TO_TEAL if is_green else ORANGE_TO_PURPLE
    return Scale(title, tuple(step * number for number in DIVERGING_STEPS), colours)


def _round_step(least: float) -> int:
    """It is at least 1, or a trifling difference would get the darkest colour."""
    power = 10 ** math.floor(math.log10(max(least, 1)))
    return next(step * power for step in ROUND_STEPS if step * power >= least)


TREE_HEIGHTS = Scale("Height (m)", (0, 5, 10, 15, 25, 120), GREENS)
