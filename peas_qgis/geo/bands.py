"""What an image's bands hold, and how its values become bytes. Both are decided once for a dataset."""

import re
from dataclasses import dataclass

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from ..errors import InputError

RGB = ["red", "green", "blue"]
USUAL = [*RGB, "nir"]
ALIASES = {
    **{name: name for name in [*USUAL, "grey", "alpha"]},
    **{"r": "red", "g": "green", "b": "blue", "gray": "grey", "pan": "grey"},
    **dict.fromkeys(["ir", "infrared", "nearinfrared", "nir1"], "nir"),
}
# White in reflectance, bytes, 10 to 12 bits, scaled reflectance, and 14 and 16 bits.
FULL_SCALES = np.array([1, 255, 1023, 2047, 4095, 10_000, 16_383, 65_535])


@dataclass(frozen=True)
class Bands:
    """The file's band number for each name, and the stored value that is white."""

    numbers: dict[str, int]
    alpha: int | None
    white: float


def resolve_bands(dataset: DatasetReader, sample: np.ndarray, given: str | None) -> Bands:
    """Bands by the user's word, else by their descriptions, colour tags or usual order.

    `sample` holds values (band, pixel) from all over the dataset.
    """
    if dataset.colorinterp[0] == ColorInterp.palette:
        return Bands({name: number for number, name in enumerate(RGB, 1)}, None, 255)
    names = _given_names(dataset, given) if given else _stored_names(dataset, sample)
    numbers = {name: number for number, name in enumerate(names, 1) if name not in ("", "alpha")}
    order = sorted(numbers, key=lambda name: USUAL.index(name) if name in USUAL else len(USUAL))
    alpha = names.index("alpha") + 1 if "alpha" in names else None
    values = sample[[numbers[name] - 1 for name in order[:3]]]
    return Bands({name: numbers[name] for name in order}, alpha, _white(values, dataset.nodata))


def _given_names(dataset: DatasetReader, given: str) -> list[str]:
    words = [word.lower() for word in re.split(r"[,\s]+", given.strip())]
    names = [""] * dataset.count
    if all(word.isdigit() and 1 <= int(word) <= dataset.count for word in words):
        for place, word in enumerate(words):
            names[int(word) - 1] = "grey" if len(words) == 1 else [*USUAL, f"band{place + 1}"][min(place, 4)]
    elif len(words) <= dataset.count and not any(word.isdigit() for word in words):
        names[: len(words)] = ["" if word == "-" else ALIASES.get(word, word) for word in words]
    used = [name for name in names if name not in ("", "alpha")]
    if not used or len(set(used)) < len(used):
        raise InputError(
            f"`bands` is '{given}', and {dataset.name} has {dataset.count} bands. Name each once, in "
            "the file's order (blue,green,red,nir), or give the numbers of red, green, blue and nir."
        )
    return names


def _stored_names(dataset: DatasetReader, sample: np.ndarray) -> list[str]:
    described = [ALIASES.get(re.sub(r"[^a-z0-9]", "", (text or "").lower())) for text in dataset.descriptions]
    tagged = [tag.name if tag.name in USUAL else None for tag in dataset.colorinterp]
    names: list[str | None] = [None] * dataset.count
    if sum(name in USUAL for name in described) >= 3:
        names = described
    elif sum(name in USUAL for name in tagged) >= 3:
        names = tagged
    elif dataset.count <= 4:
        names[:3] = RGB if dataset.count > 2 else ["grey", None][: dataset.count]
    last = sample[-1][sample[-1] > 0]
    if names[-1] is None and dataset.count > 1:
        # Alpha is all or nothing, while infrared, however it is tagged, takes the values between.
        last = last if (last == dataset.nodata).all() else last[last != dataset.nodata]
        if np.mean(last < last.max()) < 0.1 if last.size else dataset.colorinterp[-1] == ColorInterp.alpha:
            names[-1] = "alpha"
    if dataset.count - (names[-1] == "alpha") == 4 and names[3] is None and "nir" not in names:
        names[3] = "nir"
    return [name or f"band{number}" for number, name in enumerate(names, 1)]


def _white(values: np.ndarray, nodata: float | None) -> float:
    """The full scale that the values fill or, if they leave most of it unused, a stretch."""
    if values.dtype == np.uint8:
        return 255
    values = values[np.isfinite(values) & (values != nodata) & (values > 0) & (values != 65_535)]
    if not values.size:
        return 255
    bright = float(np.percentile(values, 99.9))
    # Glints take reflectance a little past its nominal white.
    full = FULL_SCALES[min(int(np.searchsorted(FULL_SCALES * 1.1, bright)), len(FULL_SCALES) - 1)]
    return float(full) if bright > 0.45 * full else bright / 0.9
