"""From the values in a dialog to the engine's arguments."""

import os
import re
from typing import Any
from urllib.parse import unquote

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsVectorLayer,
)

from ..peas_qgis.tools.parameter import MANY, Kind, Parameter
from ..peas_qgis.tools.privacy import redact
from .definitions import is_empty
from .layers import crs_text, file_source, vector_source
from .parameters import DATES, FOLDER
from .resources import tr


def read_argument(
    algorithm: QgsProcessingAlgorithm,
    parameter: Parameter,
    values: dict[str, Any],
    context: QgsProcessingContext,
) -> Any:
    """A plain value or, for features that are not simply a file, an `Export`."""
    name = parameter.name.upper()
    if parameter.kind in MANY:
        return _datasets(algorithm, parameter, values, context)
    if is_empty(values.get(name)):
        if not (parameter.kind == Kind.OUTPUT and parameter.required):
            return None
        values = {name: QgsProcessing.TEMPORARY_OUTPUT}  # A chain passes on nothing for an unnamed output.
    given = values, name, context
    match parameter.kind:
        case Kind.RASTER | Kind.LAYER:
            layer = _found(algorithm.parameterAsLayer(*given), values[name])
            return (
                vector_source(layer, QgsProcessingFeatureSource(layer, context), True)
                if isinstance(layer, QgsVectorLayer)
                else file_source(layer, context)
            )
        case Kind.POLYGONS | Kind.ZONES | Kind.FEATURES | Kind.ANY_FEATURES:
            features, value = _found(algorithm.parameterAsSource(*given), values[name]), values[name]
            if not isinstance(value, QgsProcessingFeatureSourceDefinition):
                return vector_source(algorithm.parameterAsVectorLayer(*given), features, True)
            whole = not (value.selectedFeaturesOnly or value.filterExpression or value.featureLimit >= 0)
            return vector_source(
                algorithm.parameterAsVectorLayer({name: value.source}, name, context), features, whole
            )
        case Kind.NUMBER | Kind.INTEGER:
            return algorithm.parameterAsDouble(*given)
        case Kind.CRS:
            return crs_text(algorithm.parameterAsCrs(*given))
        case Kind.EXTENT:
            box, crs = algorithm.parameterAsExtent(*given), algorithm.parameterAsExtentCrs(*given)
            return f"{box.xMinimum()},{box.yMinimum()},{box.xMaximum()},{box.yMaximum()}" + (
                f" [{crs_text(crs)}]" if crs.isValid() else ""
            )
        case Kind.OUTPUT if parameter.suffix in (".tif", ".gpkg"):
            return algorithm.parameterAsOutputLayer(*given)
        case Kind.OUTPUT:
            return algorithm.parameterAsFileOutput(*given)
        case _:
            return algorithm.parameterAsString(*given)


def engine_output(destination: str) -> str:
    """Processing's way of naming a table in a GeoPackage, as the engine's."""
    table = re.fullmatch(r"ogr:dbname='(.*)' table=\"(.*)\".*", destination)
    if not table:
        return destination
    path, name = (re.sub(r"\\([\\'\"])", r"\1", part) for part in table.groups())
    return f"{path}|layername={name}"


def _datasets(
    algorithm: QgsProcessingAlgorithm,
    parameter: Parameter,
    values: dict[str, Any],
    context: QgsProcessingContext,
) -> list[str]:
    name, sources = parameter.name.upper(), []
    value = values.get(name)
    if not is_empty(values.get(name + FOLDER)):  # a dialog always shows a layer, if the project has one
        sources.append(algorithm.parameterAsFile(values, name + FOLDER, context))
    elif isinstance(value, str) and os.path.exists(value):
        sources.append(value)
    elif not is_empty(value):
        if parameter.kind == Kind.POINTS:
            layer = algorithm.parameterAsPointCloudLayer(
                values, name, context, QgsProcessing.LayerOptionsFlag.SkipIndexGeneration
            )
        else:
            layer = algorithm.parameterAsRasterLayer(values, name, context)
        sources.append(file_source(_found(layer, value), context))
    if sources and not is_empty(values.get(DATES)):
        sources += [
            file_source(layer, context) for layer in algorithm.parameterAsLayerList(values, DATES, context)
        ]
    return sources


def _found(layer: Any, value: Any) -> Any:
    if layer is None:
        raise QgsProcessingException(
            tr("{} does not exist, or cannot be read. Check the path.").format(redact(unquote(str(value))))
        )
    return layer
