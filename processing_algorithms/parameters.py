"""The catalogue's parameters as Processing parameters."""

from qgis import core
from qgis.core import Qgis

from ..peas_qgis.tools.spec import Kind, Parameter, Tool
from .resources import tr

Types = Qgis.ProcessingSourceType
FILTERS = {".peas": "PEAS models (*.peas)", ".html": "HTML files (*.html)"}
DATES = "OTHER_DATES"


def define(tool: Tool) -> list[core.QgsProcessingParameterDefinition]:
    """No Processing parameter takes both a layer and a folder, so points and imagery have a twin."""
    definitions = []
    for parameter in tool.parameters:
        twinned = parameter.kind in (Kind.POINTS, Kind.IMAGERY)
        definitions.append(
            _finish(
                _define(parameter),
                parameter.help,
                twinned or (not parameter.required and parameter.default is None),
                parameter.advanced,
            )
        )
        if twinned:
            folder = core.QgsProcessingParameterFile(
                f"{parameter.name.upper()}_FOLDER",
                tr("…or a folder of tiles"),
                Qgis.ProcessingFileParameterBehavior.Folder,
            )
            definitions.append(
                _finish(folder, "All the files in this folder and below it, as one dataset.", True, False)
            )
    if tool.name == "train-land-cover":
        dates = core.QgsProcessingParameterMultipleLayers(DATES, tr("Imagery of other dates"), Types.Raster)
        definitions.append(
            _finish(
                dates, "More images of the same ground, so that one model maps them all alike.", True, True
            )
        )
    return definitions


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
            return core.QgsProcessingParameterPointCloudLayer(name, label)
        case Kind.IMAGERY | Kind.RASTER:
            return core.QgsProcessingParameterRasterLayer(name, label)
        case Kind.POLYGONS:
            return core.QgsProcessingParameterFeatureSource(name, label, [Types.VectorPolygon])
        case Kind.FEATURES:
            return core.QgsProcessingParameterFeatureSource(
                name, label, [Types.VectorPolygon, Types.VectorPoint]
            )
        case Kind.LAYER:
            return core.QgsProcessingParameterMapLayer(
                name, label, types=[Types.Raster, Types.VectorPolygon, Types.VectorPoint]
            )
        case Kind.MODEL:
            return core.QgsProcessingParameterFile(name, label, fileFilter=tr("Models (*.peas *.pt)"))
        case Kind.FIELD:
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
            made = parameter.required or parameter.usual
            if parameter.suffix == ".tif":
                return core.QgsProcessingParameterRasterDestination(name, label, createByDefault=made)
            if parameter.suffix == ".gpkg":
                return core.QgsProcessingParameterVectorDestination(name, label, createByDefault=made)
            return core.QgsProcessingParameterFileDestination(
                name, label, tr(FILTERS[parameter.suffix]), createByDefault=made
            )
