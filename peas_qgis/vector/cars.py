"""A layer of cars: its colours and subtypes, and reading them as people type them."""

import re
from dataclasses import dataclass

import numpy as np
from rasterio.crs import CRS

from ..errors import InputError
from ..geo.crs import working_crs
from ..tools.source import Source
from ..tools.tables import CARS
from .layer import Layer
from .reading import read_batches

# Every colour that a car can have, and how a map shows it. Silver is grey.
MAP_COLOURS: dict[str, tuple[int, int, int, int]] = {
    "white": (255, 255, 255, 255),
    "grey": (155, 160, 165, 255),
    "black": (20, 20, 25, 255),
    "red": (220, 35, 40, 255),
    "blue": (40, 100, 225, 255),
    "yellow": (250, 210, 30, 255),
    "green": (40, 165, 80, 255),
    "other": (175, 110, 190, 255),
}
COLOURS = list(MAP_COLOURS)
SUBTYPES = ["white", "coloured"]  # Every colour but white is coloured, grey and black included.
NO_COLOUR, NO_SUBTYPE = len(COLOURS), len(SUBTYPES)  # the indices of a blank

SPELLINGS = {"gray": "grey", "silver": "grey", "navy": "blue", "maroon": "red", "colored": "coloured"}
SHADES = ("dark", "light", "pale", "bright", "deep", "metallic")  # Dark blue is blue.
OTHER_COLOURS = ("beige", "bronze", "brown", "gold", "orange", "pink", "purple", "tan", "turquoise", "violet")


@dataclass(frozen=True)
class Cars:
    """A city's cars in 18 bytes each. Colours and subtypes are indices into COLOURS and SUBTYPES."""

    centres: np.ndarray
    colours: np.ndarray
    subtypes: np.ndarray
    file_crs: CRS

    def __len__(self) -> int:
        return len(self.centres)


def read_cars(source: Source, crs: CRS) -> Cars:
    """The cars that have a place, with their centres in this CRS."""
    parts = []
    for batch in read_batches(source, CARS, split=True):
        cars = batch.located()
        colours = colours_in(cars)
        subtypes = subtypes_in(cars, colours)
        parts.append((cars.to(crs).centres(), indices_of(colours, COLOURS), indices_of(subtypes, SUBTYPES)))
    centres, colours, subtypes = map(np.concatenate, zip(*parts, strict=True))
    return Cars(centres, colours, subtypes, batch.crs)


def crs_for_cars(source: Source) -> tuple[CRS, float]:
    """A CRS in which to measure distances between these cars, and its unit in metres."""
    for batch in read_batches(source, CARS):
        if len(cars := batch.located()):
            return working_crs(cars.crs, *cars.centres()[0])
    raise InputError(f"{source} holds no cars. Choose a layer of boxes or points.")


def subtypes_of(colours: np.ndarray) -> np.ndarray:
    """The subtype of each colour name. A blank stays as it is."""
    return np.array([colour and ("white" if colour == "white" else "coloured") for colour in colours], object)


def colours_in(cars: Layer) -> np.ndarray:
    """One of our colour names for each car, or a blank where its field holds no colour that we know."""
    words = ["other" if word in OTHER_COLOURS else word for word in _words(cars, "colour", "color")]
    return np.array([word if word in COLOURS else "" for word in words], object)


def subtypes_in(cars: Layer, colours: np.ndarray) -> np.ndarray:
    """White, coloured or a blank for each car. Its colour decides, if it has one."""
    is_called_coloured = np.array(_words(cars, "colour", "color"), object) == "coloured"
    stated = np.where(is_called_coloured, "coloured", stated_subtypes(cars))
    return np.where(colours == "", stated, subtypes_of(colours))


def stated_subtypes(cars: Layer) -> np.ndarray:
    """What the field `subtype` says of each car: white, coloured or a blank."""
    return np.array([word if word in SUBTYPES else "" for word in _words(cars, "subtype")], object)


def indices_of(words: np.ndarray, choices: list[str]) -> np.ndarray:
    """Each word's place among the choices. A blank comes after them all."""
    return np.fromiter(map([*choices, ""].index, words), np.uint8, len(words))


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
