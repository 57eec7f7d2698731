"""A vector layer as arrays: flat, valid geometries with their fields."""

from dataclasses import dataclass, field, replace
from unicodedata import normalize

import numpy as np
import shapely
from rasterio.crs import CRS

from ..errors import InputError
from ..geo.crs import reproject

BATCH = 8192  # features


@dataclass(frozen=True)
class Layer:
    """Features. A missing geometry is an empty one, and a field with NULLs is a masked array."""

    geometries: np.ndarray
    crs: CRS
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    name: str = ""
    is_split: bool = False  # whether some of them are parts of one feature in the file

    def __len__(self) -> int:
        return len(self.geometries)

    def take(self, which: np.ndarray) -> "Layer":
        fields = {name: values[which] for name, values in self.fields.items()}
        return replace(self, geometries=self.geometries[which], fields=fields)

    def to(self, crs: CRS) -> "Layer":
        return replace(self, geometries=reproject(self.geometries, self.crs, crs), crs=crs)

    def located(self) -> "Layer":
        """The features that have a geometry."""
        return self.take(~shapely.is_empty(self.geometries))

    def polygons(self) -> "Layer":
        layer = self.take(shapely.area(self.geometries) > 0)
        if not len(layer):
            raise InputError(f"{self.name} holds no polygons. Choose a polygon layer, and check its filter.")
        return layer

    def centres(self) -> np.ndarray:
        return shapely.get_coordinates(shapely.centroid(self.geometries))

    def find(self, wanted: str) -> str | None:
        """The field of this name, in any letter case and with any spaces around it."""
        return next((name for name in self.fields if name.strip().casefold() == wanted.casefold()), None)

    def values(self, wanted: str, parameter: str) -> np.ndarray:
        name = wanted if wanted in self.fields else self.find(wanted)
        if name is None:
            fields = ", ".join(self.fields) or "none"
            raise InputError(
                f"{self.name} has no field '{wanted}' (its fields: {fields}). Set `{parameter}`."
            )
        return self.fields[name]

    def texts(self, wanted: str, parameter: str) -> list[str]:
        """A field as text, in which NULL is blank."""
        values = self.values(wanted, parameter).tolist()
        texts = [
            "" if v is None or v != v else f"{v:.15g}" if isinstance(v, float) else str(v) for v in values
        ]
        if any("\N{REPLACEMENT CHARACTER}" in text for text in set(texts)):
            raise not_utf8(self.name)
        return texts

    def labels(self, wanted: str | None) -> np.ndarray:
        """A class field as tidy lower-case text."""
        texts = self.texts(wanted or "class", "class_field")
        return np.array([" ".join(normalize("NFKC", text).casefold().split()) for text in texts], object)

    def numbers(self, field: str) -> np.ndarray:
        """A field as floats, in which NULL is NaN. Text that is no number raises ValueError."""
        values = self.values(field, field)
        if values.dtype != object:
            return np.ma.filled(values.astype(float), np.nan)
        texts = ("" if value is None else str(value).strip() for value in values)
        return np.array([float(text.replace(",", ".") or "nan") for text in texts])


def concatenate(parts: list[Layer]) -> Layer:
    """Layers with the same fields and CRS, as one."""
    fields = {}
    for name in parts[0].fields:
        columns = [part.fields[name] for part in parts]
        fields[name] = (np.ma if any(map(np.ma.isMaskedArray, columns)) else np).concatenate(columns)
    return replace(parts[0], geometries=np.concatenate([part.geometries for part in parts]), fields=fields)


def not_utf8(name: object) -> InputError:
    return InputError(
        f"The text in {name} is not UTF-8. "
        "Open it in QGIS with the right encoding, and save it as a GeoPackage."
    )
