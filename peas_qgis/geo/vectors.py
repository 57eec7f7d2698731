"""Vector layers as arrays: flat, valid geometries with their fields."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import shapely
from rasterio.crs import CRS

from ..errors import InputError
from ..tools.source import Source
from .crs import crs_of, reproject

SCANNED = "scanned"  # the layer beside cars that holds the ground that was searched
BATCH = 8192  # features


@dataclass(frozen=True)
class Layer:
    """Features. A missing geometry is an empty one, and a field with NULLs is a masked array."""

    geometries: np.ndarray
    crs: CRS
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    name: str = ""

    def __len__(self) -> int:
        return len(self.geometries)

    @property
    def kinds(self) -> set[str]:
        return {geometry.geom_type for geometry in self.located().geometries}

    def with_fields(self, new: dict[str, np.ndarray]) -> "Layer":
        """With more fields. One of the layer's own whose name is needed is kept as NAME_1."""
        taken = {name.casefold() for name in [*self.fields, *new]}
        fields = {}
        for name, values in self.fields.items():
            if name.casefold() in map(str.casefold, new):
                name = next(f"{name}_{n}" for n in count(1) if f"{name}_{n}".casefold() not in taken)
            fields[name] = values
        return replace(self, fields={**fields, **new})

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
        """The field of this name, in any letter case."""
        return next((name for name in self.fields if name.casefold() == wanted.casefold()), None)

    def values(self, wanted: str, parameter: str) -> np.ndarray:
        name = wanted if wanted in self.fields else self.find(wanted)
        if name is None:
            fields = ", ".join(self.fields) or "none"
            raise InputError(
                f"{self.name} has no field '{wanted}' (its fields: {fields}). Set `{parameter}`."
            )
        return self.fields[name]

    def labels(self, wanted: str | None) -> np.ndarray:
        """A class field as tidy lower-case text, in which NULL is blank."""
        values = self.values(wanted or "class", "class_field").tolist()
        texts = (
            "" if v is None or v != v else f"{v:.15g}" if isinstance(v, float) else str(v) for v in values
        )
        return np.array([" ".join(text.casefold().split()) for text in texts], object)


def layer_names(source: Source) -> list[str]:
    """The file's layers that have geometries."""
    import pyogrio

    try:
        return [name for name, kind in pyogrio.list_layers(source.path) if kind]
    except pyogrio.errors.DataSourceError as error:
        raise InputError(
            f"{source} cannot be read as a vector layer. Choose a GeoPackage, Shapefile or GeoJSON."
        ) from error


def read_layer(source: Source, usual: str | None = None) -> Layer:
    """The source's layer. Of several it is the one named, or else the one with the `usual` name."""
    return _read(source, _choose_layer(source, usual))


def read_batches(source: Source, usual: str | None = None) -> Iterator[Layer]:
    """As `read_layer`, in at least one part. Only a GeoPackage can be trusted to skip to a feature."""
    name, size = _choose_layer(source, usual), BATCH if source.path.lower().endswith(".gpkg") else None
    for number in count():
        batch = _read(source, name, number * BATCH, size)
        if len(batch) or not number:
            yield batch
        if len(batch) != size:
            return


def _choose_layer(source: Source, usual: str | None) -> str:
    names = layer_names(source)
    choices = [name for name in names if not name.endswith(SCANNED)] or names
    name = source.layer or (choices[0] if len(choices) == 1 else usual)
    if name is None or name not in names:
        raise InputError(
            f"{source} has the layers {', '.join(names) or '(none)'}. "
            f"Choose one, as in {source}|layername=NAME."
        )
    return name


def _read(source: Source, name: str, first: int = 0, most: int | None = None) -> Layer:
    import pyogrio

    try:
        with warnings.catch_warnings(action="ignore"):  # about dropping the M and Z values
            about, _, shapes, columns = pyogrio.raw.read(
                source.path, layer=name, force_2d=True, skip_features=first, max_features=most
            )
    except pyogrio.errors.DataLayerError as error:
        raise InputError(f"{source} is damaged: {error}. Copy it again.") from error
    geometries = shapely.from_wkb(shapes, on_invalid="fix")
    geometries[shapely.is_missing(geometries)] = shapely.Polygon()
    broken = ~shapely.is_valid(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    fields = {
        name: _with_nulls(values, dtype)
        for name, values, dtype in zip(about["fields"], columns, about["dtypes"], strict=True)
    }
    return Layer(geometries, crs_of(source, about["crs"]), fields, source.path)


def read_scanned(cars: Source, crs: CRS) -> shapely.Geometry | None:
    """The ground in which these cars were looked for, if their file records it."""
    name = (cars.layer or "cars").removesuffix("cars") + SCANNED
    if name not in layer_names(cars):
        return None
    return shapely.union_all(read_layer(replace(cars, layer=name)).to(crs).geometries)


def _with_nulls(values: np.ndarray, dtype: str) -> np.ndarray:
    """Whole numbers and booleans come as floats if any is NULL. Give them their type back."""
    if values.dtype.kind == "f" and dtype.startswith(("int", "bool")):
        return np.ma.array(np.nan_to_num(values).astype(dtype), mask=np.isnan(values))
    return values
