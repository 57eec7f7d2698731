"""What an image's bands hold, and how its values become bytes. Both are decided once for a dataset."""

import re
from dataclasses import dataclass

import numpy as np
from rasterio.io import DatasetReader

from ...errors import InputError

RGB = ["red", "green", "blue"]
USUAL = [*RGB, "nir"]
COLOUR_INFRARED = ["nir", "red", "green"]
ALIASES = {
    **{name: name for name in [*USUAL, "grey", "alpha"]},
    **{"r": "red", "g": "green", "b": "blue", "gray": "grey", "pan": "grey"},
    **dict.fromkeys(["n", "ir", "infrared", "nearinfrared", "nir1"], "nir"),
}
# White in reflectance, bytes, 10 to 12 bits, scaled reflectance, and 14 and 16 bits.
FULL_SCALES = np.array([1, 255, 1023, 2047, 4095, 10_000, 16_383, 65_535])
BRIGHT_PERCENTILE, GLINT = 99.9, 1.1  # Glints take reflectance a little past its nominal white.
LEAST_FILLED, STRETCHED = 0.45, 0.9  # Values that fill less of a full scale are stretched to fill this much.
# Alpha is all or nothing, but for a fringe of less than this share. Infrared takes the values between.
ALPHA_FRINGE = 0.1


@dataclass(frozen=True)
class BandLayout:
    """What a file says of its bands: their type, and each one's described name (or "") and colour tag."""

    dtype: str
    described: tuple[str, ...]
    tagged: tuple[str, ...]

    @property
    def count(self) -> int:
        return len(self.tagged)

    @property
    def is_palette(self) -> bool:
        return self.tagged[0] == "palette"

    @property
    def is_described(self) -> bool:
        return sum(name in USUAL for name in self.described) >= 3


@dataclass(frozen=True)
class Bands:
    """The file's band number for each name, and the stored value that is white."""

    numbers: dict[str, int]
    alpha: int | None
    white: float


def band_layout(dataset: DatasetReader) -> BandLayout:
    if not dataset.count:
        raise InputError(f"{dataset.name} holds several rasters. Choose one of them, as a layer in QGIS.")
    words = (re.sub(r"[^a-z0-9]", "", (text or "").lower()) for text in dataset.descriptions)
    described = tuple(ALIASES.get(word, "") for word in words)
    return BandLayout(dataset.dtypes[0], described, tuple(tag.name for tag in dataset.colorinterp))


def name_bands(layout: BandLayout, sample: np.ndarray, given: str | None, path: str) -> list[str]:
    """Each band's name: by the user's word, else by its description, its colour tag or the usual order.

    `sample` holds values (band, ...) from all over the files, with NaN for nodata. A band that the user
    skips is named "". The colours of a palette count as three bands.
    """
    if layout.is_palette:
        return _given_names(given, 3, path) if given else RGB
    names = _given_names(given, layout.count, path) if given else _stated_names(layout)
    if layout.count > 1 and not names[-1] and _is_alpha(sample[-1], layout.tagged[-1] == "alpha"):
        names[-1] = "alpha"
    if given:
        return names
    colours = layout.count - (names[-1] == "alpha")
    if colours <= 4 and not any(names[:colours]):
        usual = USUAL[:colours] if colours > 2 else ["grey"]
        names[: len(usual)] = usual
    if colours == 4 and "nir" not in names and "" in names:
        names[names.index("")] = "nir"
    return [name or f"band{number}" for number, name in enumerate(names, 1)]


def band_numbers(names: list[str]) -> dict[str, int]:
    """The number of each band that shows the ground, in the usual order."""
    used = [name for name in names if name not in ("", "alpha")]
    used.sort(key=lambda name: USUAL.index(name) if name in USUAL else len(USUAL))
    return {name: names.index(name) + 1 for name in used}


def is_colour_infrared(names: list[str]) -> bool:
    """Whether these bands include near infrared, red and green, but no blue."""
    return set(COLOUR_INFRARED) <= set(names) and "blue" not in names


def _given_names(given: str, count: int, path: str) -> list[str]:
    text = re.sub(r"near[ _-]infrared", "nir", given.strip().lower())
    words, names = re.split(r"[,\s]+", text), [""] * count
    # One word that is no band's name, such as "cir", would otherwise make grey imagery of the first band.
    is_abbreviation = count > 1 and len(words) == 1 and text not in ALIASES
    if all(word.isdigit() and 1 <= int(word) <= count for word in words):
        for place, word in enumerate(words):
            names[int(word) - 1] = "grey" if len(words) == 1 else [*USUAL, f"band{place + 1}"][min(place, 4)]
    elif len(words) <= count and not any(word.isdigit() for word in words) and not is_abbreviation:
        names[: len(words)] = ["" if word == "-" else ALIASES.get(word, word) for word in words]
    used = [name for name in names if name not in ("", "alpha")]
    if not used or len(set(used)) < len(used):
        raise InputError(
            f"`bands` is '{given}', and {path} has {count} bands. Name each once, in the file's order "
            "(blue,green,red,nir or nir,red,green), or give the numbers of red, green, blue and nir."
        )
    return names


def _stated_names(layout: BandLayout) -> list[str]:
    if layout.is_described:
        return list(layout.described)
    tagged = [tag if tag in USUAL else "" for tag in layout.tagged]
    return tagged if sum(map(bool, tagged)) >= 3 else [""] * layout.count


def _is_alpha(values: np.ndarray, tagged_as_alpha: bool) -> bool:
    """The values settle it if they can, since GDAL tags any fourth band of bytes as alpha."""
    shown = values[values > 0]
    return bool(np.mean(shown < shown.max()) < ALPHA_FRINGE) if shown.size else tagged_as_alpha


def white_level(values: np.ndarray) -> float:
    """The full scale that the values fill or, if they leave most of it unused, a stretch."""
    values = values[np.isfinite(values) & (values > 0) & (values != 65_535)]
    if not values.size:
        return 255
    bright = float(np.percentile(values, BRIGHT_PERCENTILE))
    full = FULL_SCALES[min(int(np.searchsorted(FULL_SCALES * GLINT, bright)), len(FULL_SCALES) - 1)]
    return float(full) if bright > LEAST_FILLED * full else bright / STRETCHED
