"""The colour and the subtype in a layer of cars, as people type them."""

import numpy as np

from ..geo.styles import CAR_COLOURS
from ..geo.vectors import Layer

SPELLINGS = {"gray": "grey", "silver": "grey", "colored": "coloured", "unsure": "", "unknown": "", "?": ""}


def colours_of(cars: Layer) -> np.ndarray:
    """One of our colour names for each car, or a blank."""
    words = _words(cars, "colour", "color")
    return np.array([word if word in CAR_COLOURS or not word else "other" for word in words], object)


def subtypes_in(cars: Layer) -> np.ndarray:
    """White, coloured or a blank for each car. Its colour decides, if it has one."""
    stated = [word if word in ("white", "coloured") else "" for word in _words(cars, "subtype")]
    colours = colours_of(cars)
    return np.where(
        colours == "", np.array(stated, object), np.where(colours == "white", "white", "coloured")
    )


def contradicted(cars: Layer) -> np.ndarray:
    """Which cars have a subtype that their colour denies, as when a user corrects just one of the two."""
    stated = np.array(_words(cars, "subtype"), object)
    return np.isin(stated, ("white", "coloured")) & (stated != subtypes_in(cars))


def _words(cars: Layer, *names: str) -> list[str]:
    field = next(filter(None, map(cars.find, names)), None)
    return [SPELLINGS.get(word, str(word)) for word in cars.labels(field)] if field else [""] * len(cars)
