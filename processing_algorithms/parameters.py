"""The catalogue's parameters as Processing parameters."""

from typing import Any

from qgis import core
from qgis.core import Qgis

from ..peas_qgis.tools.parameter import MANY, Kind, Parameter
from ..peas_qgis.tools.tool import Tool
from .definitions import AnyLayer, Features, GeoPackage, Imagery, Points, Raster, Rasters, is_empty
from .resources import tr

Types = Qgis.ProcessingSourceType
FILTERS = {".peas": "PEAS models (*.peas)", ".html": "HTML files (*.html)"}
DATES = "OTHER_DATES"
FOLDER = "_FOLDER"  # ends the name of a parameter's twin


def define(tool: Tool) -> list[core.QgsProcessingParameterDefinition]:
    """No Processing parameter takes both a layer and a folder, so points and imagery have a twin."""
    definitions = []
    for parameter in tool.parameters:
        optional = not parameter.required and parameter.default is None
        definitions.append(_finish(_define(parameter), parameter.help, optional, parameter.advanced))
        if parameter.kind in MANY:
            folder = core.QgsProcessingParameterFile(
                parameter.name.upper() + FOLDER,
                tr("…or, in its place, a folder of tiles"),
                Qgis.ProcessingFileParameterBehavior.Folder,
            )
            help = "All the files in this folder and below it. The layer above is then not used."
            definitions.append(_finish(folder, help, True, False))
    if tool.name == "train-land-cover":
        dates = Rasters(DATES, tr("Imagery of other dates"), Types.Raster)
        help = "More images of the same ground, so that one model maps them all alike."
        definitions.append(_finish(dates, help, True, True))
    return definitions


def missing_dataset(algorithm: core.QgsProcessingAlgorithm, values: dict[str, Any]) -> str | None:
    """The message for required points or imagery that were given as neither a layer nor a folder."""
    for definition in algorithm.parameterDefinitions():
        name = definition.name()
        is_required = not definition.flags() & Qgis.ProcessingParameterFlag.Optional
        is_missing = is_empty(values.get(name)) and is_empty(values.get(name + FOLDER))
        if isinstance(definition, Imagery | Points) and is_required and is_missing:
            return tr("Choose a layer for '{}', or a folder of tiles.").format(definition.description())
    return None


def _finish(
    definition: core.QgsProcessingParameterDefinition, help: str, optional: bool, advanced: bool
) -> core.QgsProcessingParameterDefinition:
    definition.setHelp(tr(help))
    for flag, wanted in [
        (Qgis.ProcessingParameterFlag.Optional, optional),
        (Qgis.ProcessingParameterFlag.Advanced, advanced),
    ]:
        if wanted:
            definition.setFlags(definition.flags() | flag)
    return definition


def _define(parameter: Parameter) -> core.QgsProcessingParameterDefinition:
    name, default = parameter.name.upper(), parameter.default
    label = tr(parameter.label) + (f" ({tr(parameter.unit)})" if parameter.unit else "")
    match parameter.kind:
        case Kind.POINTS:
            return Points(name, label)
        case Kind.IMAGERY:
            return Imagery(name, label)
        case Kind.RASTER:
            return Raster(name, label)
        case Kind.POLYGONS:
            return Features(name, label, [Types.VectorPolygon])
        case Kind.FEATURES:
            return Features(name, label, [Types.VectorPolygon, Types.VectorPoint])
        case Kind.ZONES:
            return Features(name, label, [Types.VectorPolygon, Types.VectorLine])
        case Kind.ANY_FEATURES:
            return Features(name, label, [Types.VectorAnyGeometry])
        case Kind.LAYER:
            return AnyLayer(name, label, types=[Types.Raster, Types.VectorPolygon, Types.VectorPoint])
        case Kind.MODEL:
            return core.QgsProcessingParameterFile(name, label, fileFilter=tr("Models (*.peas *.pt)"))
        case Kind.FIELD:  # QGIS crashes if its parent can be a raster, so the fields of a LAYER are TEXT
            return core.QgsProcessingParameterField(
                name, label, parentLayerParameterName=parameter.parent.upper()
            )
        case Kind.NUMBER | Kind.INTEGER:
            whole = parameter.kind == Kind.INTEGER
            kind = (
                Qgis.ProcessingNumberParameterType.Integer
                if whole
                else Qgis.ProcessingNumberParameterType.Double
            )
            low, high = parameter.limits
            number = core.QgsProcessingParameterNumber(name, label, kind, default, False, low, high)
            number.setMetadata(
                {} if whole else {"widget_wrapper": {"decimals": 4 if high < 1 and low > 0.1 else 2}}
            )
            return number
        case Kind.CHOICE:
            return core.QgsProcessingParameterEnum(
                name, label, list(parameter.choices), defaultValue=default, usesStaticStrings=True
            )
        case Kind.TEXT:
            return core.QgsProcessingParameterString(name, label, default)
        case Kind.CRS:
            return core.QgsProcessingParameterCrs(name, label)
        case Kind.EXTENT:
            return core.QgsProcessingParameterExtent(name, label)
        case Kind.OUTPUT:
            made = parameter.required or parameter.usual or bool(parameter.unless)
            if parameter.suffix == ".tif":
                return core.QgsProcessingParameterRasterDestination(name, label, createByDefault=made)
            if parameter.suffix == ".gpkg":
                return GeoPackage(name, label, createByDefault=made)
            return core.QgsProcessingParameterFileDestination(
                name, label, tr(FILTERS[parameter.suffix]), createByDefault=made
            )
