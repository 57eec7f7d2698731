"""The places, colours and subtypes in a layer of cars, as people type them."""

import re
from dataclasses import dataclass

import numpy as np
from rasterio.crs import CRS

from ..geo.crs import working_crs
from ..geo.styles import CAR_COLOURS
from ..geo.vectors import Layer, read_batches
from ..tools.source import Source
from ..tools.tables import CARS

SPELLINGS = {"gray": "grey", "silver": "grey", "navy": "blue", "maroon": "red", "colored": "coloured"}
SHADES = ("dark", "light", "pale", "bright", "deep", "metallic")  # Dark blue is blue.
OTHER_COLOURS = ("beige", "bronze", "brown", "gold", "orange", "pink", "purple", "tan", "turquoise", "violet")
COLOURS, SUBTYPES = [*CAR_COLOURS, ""], ["white", "coloured", ""]
NO_COLOUR, NO_SUBTYPE = len(COLOURS) - 1, len(SUBTYPES) - 1


@dataclass(frozen=True)
class Cars:
    """A city's cars in 18 bytes each. Colours and subtypes are indices into COLOURS and SUBTYPES."""

    centres: np.ndarray
    colours: np.ndarray
    subtypes: np.ndarray
    crs: CRS | None  # None only if there are no cars to choose it by
    own_crs: CRS

    def __len__(self) -> int:
        return len(self.centres)


def read_cars(source: Source, crs: CRS | None = None) -> Cars:
    """The cars that have a place, in this CRS or else in one that suits them."""
    parts = []
    for batch in read_batches(source, CARS, split=True):
        cars = batch.located()
        if crs is None and len(cars):
            crs, _ = working_crs(cars.crs, *cars.centres()[0])
        colours, subtypes = _indices(colours_of(cars), COLOURS), _indices(subtypes_in(cars), SUBTYPES)
        parts.append((cars.to(crs or cars.crs).centres(), colours, subtypes))
    centres, colours, subtypes = map(np.concatenate, zip(*parts, strict=True))
    return Cars(centres, colours, subtypes, crs, batch.crs)


def colours_of(cars: Layer) -> np.ndarray:
    """One of our colour names for each car, or a blank where its field holds no colour that we know."""
    words = ["other" if word in OTHER_COLOURS else word for word in _words(cars, "colour", "color")]
    return np.array([word if word in COLOURS else "" for word in words], object)


def subtypes_in(cars: Layer) -> np.ndarray:
    """White, coloured or a blank for each car. Its colour decides, if it has one."""
    both = zip(_words(cars, "subtype"), _words(cars, "colour", "color"), strict=True)
    stated = [
        word if word == "coloured" else subtype if subtype in SUBTYPES else "" for subtype, word in both
    ]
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
    if field is None:
        return [""] * len(cars)
    labels = cars.labels(field)
    words = {label: _plain_word(label) for label in set(labels)}
    return [words[label] for label in labels]


def _plain_word(label: str) -> str:
    words = (SPELLINGS.get(word, word) for word in re.findall(r"[^\W_]+", label) if word not in SHADES)
    return " ".join(dict.fromkeys(words))


def _indices(words: np.ndarray, choices: list[str]) -> np.ndarray:
    return np.fromiter(map(choices.index, words), np.uint8, len(words))
