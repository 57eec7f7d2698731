"""Processing's kinds of parameter, where ours must differ in what they accept or in what they log."""

from typing import Any
from urllib.parse import unquote

from qgis import core

from ..peas_qgis.tools.privacy import may_hold_secret, redact, remember_secrets


class _Discreet:
    def valueAsPythonString(self, value: Any, context: core.QgsProcessingContext) -> str:
        """Processing logs a layer as its source. One that may hold a key is logged by its id instead."""
        text: str = super().valueAsPythonString(value, context)  # type: ignore[misc]
        if not may_hold_secret(unquote(text)):
            return text
        if isinstance(value, list):
            return repr([_public_form(item, context) for item in value])
        return repr(_public_form(value, context))


def _public_form(value: Any, context: core.QgsProcessingContext) -> str:
    is_selection = isinstance(value, core.QgsProcessingFeatureSourceDefinition)
    value = value.source.staticValue() if is_selection else value
    layer = context.getMapLayer(value) if isinstance(value, str) else value
    if isinstance(layer, core.QgsMapLayer):
        return layer.id()
    remember_secrets({"value": unquote(str(value))})
    return redact(unquote(str(value)))


class Raster(_Discreet, core.QgsProcessingParameterRasterLayer):
    pass


class Rasters(_Discreet, core.QgsProcessingParameterMultipleLayers):
    pass


class Features(_Discreet, core.QgsProcessingParameterFeatureSource):
    pass


class AnyLayer(_Discreet, core.QgsProcessingParameterMapLayer):
    pass


class Address(_Discreet, core.QgsProcessingParameterString):
    pass


class Imagery(Raster):
    """It is not marked optional, yet it may be empty, since a folder of tiles may be given in its place."""

    def checkValueIsAcceptable(self, value: Any, context: core.QgsProcessingContext | None = None) -> bool:
        return is_empty(value) or super().checkValueIsAcceptable(value, context)


class Points(_Discreet, core.QgsProcessingParameterPointCloudLayer):
    """As `Imagery`. The engine checks the cloud, because QGIS would load it, which builds an index."""

    def checkValueIsAcceptable(self, value: Any, context: core.QgsProcessingContext | None = None) -> bool:
        return True


class GeoPackage(core.QgsProcessingParameterVectorDestination):
    """An output that may name its table in the usual way, as in city.gpkg|layername=cars."""

    def isSupportedOutputValue(self, value: Any, context: core.QgsProcessingContext) -> tuple[bool, str]:
        path, has_table, _ = destination_text(value).partition("|layername=")
        return super().isSupportedOutputValue(path if has_table else value, context)


def destination_text(value: Any) -> str:
    return str(
        value.sink.staticValue() if isinstance(value, core.QgsProcessingOutputLayerDefinition) else value
    )


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list) and not value) or str(value) == "NULL"
