"""The time that a WMS or WMTS layer shows, as QGIS would ask its server for it."""

from qgis.core import Qgis, QgsDataSourceUri, QgsDateTimeRange, QgsRasterLayer
from qgis.PyQt.QtCore import QDateTime, Qt
from qgis.PyQt.QtXml import QDomDocument, QDomElement

MOMENT, DAY = "yyyy-MM-ddThh:mm:ssZ", "yyyy-MM-dd"
FORMATS = {len(form): form for form in ("yyyy", "yyyyMMdd", DAY)}  # of a WMTS's times, by their length


def shown_time(layer: QgsRasterLayer, uri: QgsDataSourceUri, canvas: QgsDateTimeRange) -> list[QDateTime]:
    """No, one or two moments: the canvas's if the layer follows the temporal controller, or else its own."""
    properties, methods = layer.temporalProperties(), Qgis.TemporalIntervalMatchMethod
    follows = (
        properties.isActive() and properties.mode() == Qgis.RasterTemporalMode.TemporalRangeFromDataProvider
    )
    if follows and canvas.begin().isValid():
        ends = [canvas.begin(), canvas.end()]
    else:
        ends = [
            QDateTime.fromString(text, Qt.DateFormat.ISODateWithMs) for text in uri.param("time").split("/")
        ]
    if uri.param("allowTemporalUpdates") == "false" or not all(end.isValid() for end in ends):
        return []
    offered = [
        span.begin() for span in layer.dataProvider().temporalCapabilities().allAvailableTemporalRanges()
    ]

    def closest(moment: QDateTime) -> QDateTime:
        return max((start for start in offered if start <= moment), default=moment)

    return {
        methods.MatchExactUsingStartOfRange: ends[:1],
        methods.MatchExactUsingEndOfRange: ends[-1:],
        methods.FindClosestMatchToStartOfRange: [closest(ends[0])],
        methods.FindClosestMatchToEndOfRange: [closest(ends[-1])],
    }.get(properties.intervalHandlingMethod(), ends)


def wms_time(moments: list[QDateTime], uri: QgsDataSourceUri) -> str:
    form = DAY if uri.param("enableTime") == "false" else MOMENT
    return "/".join(dict.fromkeys(moment.toString(form) for moment in moments))


def with_dimensions(capabilities: bytes, uri: QgsDataSourceUri, moments: list[QDateTime]) -> str:
    """WMTS capabilities whose defaults are the layer's time and other dimensions: GDAL asks for no others."""
    chosen = dict(pair.partition("=")[::2] for pair in uri.param("tileDimensions").split(";"))
    document = QDomDocument()
    document.setContent(capabilities, True)
    dimensions = document.elementsByTagName("Dimension")
    for dimension in (dimensions.at(n).toElement() for n in range(dimensions.count())):
        name = _child(dimension, "Identifier").text()
        value = chosen.get(name)
        if not value and moments and name.lower() == "time":
            example = _child(dimension, "Value").text().partition("/")[0]
            value = moments[0].toString(FORMATS.get(len(example), MOMENT))
        if value:
            default = document.createElement("Default")
            default.appendChild(document.createTextNode(value))
            dimension.removeChild(_child(dimension, "Default"))
            dimension.appendChild(default)
    return document.toString(-1)


def _child(element: QDomElement, name: str) -> QDomElement:
    return element.elementsByTagName(name).at(0).toElement()
