"""XYZ, WMS and WMTS layers, described for GDAL. The description never reaches the disk."""

from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.sax.saxutils import escape  # nosec B406  # it only writes

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsDataSourceUri,
    QgsProcessingException,
    QgsRasterLayer,
    QgsUnitTypes,
)
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from .resources import tr

HALF_WORLD_M = 20_037_508.342789244
FINEST_WMS_M = 0.0625  # its halvings are the cell sizes of our models


def service_source(layer: QgsRasterLayer) -> str:
    uri = QgsDataSourceUri()
    uri.setEncodedUri(layer.source())
    url, headers = _authenticated(uri)
    common = _tags(ZeroBlockHttpCodes=204, Timeout=30, UserAgent=f"QGIS/{Qgis.versionInt()} PEAS")
    if uri.username() or uri.param("username"):
        common += _tags(
            UserPwd=f"{uri.username() or uri.param('username')}:{uri.password() or uri.param('password')}"
        )
    if uri.param("type") == "xyz":
        description = f"<GDAL_WMS>{_xyz(url, uri)}{common}</GDAL_WMS>"
    elif uri.param("tileMatrixSet"):
        description = f"<GDAL_WMTS>{_wmts(url, uri, layer)}{common}</GDAL_WMTS>"
    else:
        description = f"<GDAL_WMS>{_wms(url, uri, layer)}{common}</GDAL_WMS>"
    return f"{description}|title={layer.name()}|headers={headers}"


def _tags(**values: object) -> str:
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in values.items())


def _with_query(url: str, **parameters: str) -> str:
    parts = urlsplit(url)
    kept = [
        (name, value)
        for name, value in parse_qsl(parts.query)
        if name.upper() not in ("SERVICE", "REQUEST", "VERSION", *parameters)
    ]
    return parts._replace(query=urlencode([*kept, *parameters.items()])).geturl()


def _authenticated(uri: QgsDataSourceUri) -> tuple[str, str]:
    """The address and the headers with which QGIS itself would ask."""
    request = QNetworkRequest(QUrl(uri.param("url")))
    uri.httpHeaders().updateNetworkRequest(request)
    if uri.authConfigId():
        done, request = QgsApplication.authManager().updateNetworkRequest(request, uri.authConfigId())
        if not done:
            raise QgsProcessingException(
                tr("The layer's authentication could not be loaded. Check it in the layer's properties.")
            )
    headers = "".join(
        f"{bytes(name).decode()}: {bytes(request.rawHeader(name)).decode()}\r\n"
        for name in request.rawHeaderList()
    )
    return request.url().toString(), headers


def _xyz(url: str, uri: QgsDataSourceUri) -> str:
    template = (
        url.replace("%7B", "{")
        .replace("%7D", "}")
        .replace("{-y}", "{y}")
        .replace("{q}", "{quadkey}")
        .replace("{", "${")
    )
    window = _tags(
        UpperLeftX=-HALF_WORLD_M,
        UpperLeftY=HALF_WORLD_M,
        LowerRightX=HALF_WORLD_M,
        LowerRightY=-HALF_WORLD_M,
        TileLevel=min(int(uri.param("zmax") or 21), 21),
        TileCountX=1,
        TileCountY=1,
        YOrigin="bottom" if "{-y}" in uri.param("url") else "top",
    )
    side = 512 if uri.param("tilePixelRatio") == "2" else 256
    scheme = "VirtualEarth" if "quadkey" in template else "TMS"
    service = f'<Service name="{scheme}">{_tags(ServerUrl=template)}</Service>'
    return f"{service}<DataWindow>{window}</DataWindow>" + _tags(
        Projection="EPSG:3857", BlockSizeX=side, BlockSizeY=side, BandsCount=4
    )


def _wmts(url: str, uri: QgsDataSourceUri, layer: QgsRasterLayer) -> str:
    if uri.param("tileDimensions") or _time(layer, uri):
        raise QgsProcessingException(
            tr(
                "{} is a WMTS layer with a time or another dimension, which GDAL cannot ask for. "
                "Add it as WMS or XYZ."
            ).format(layer.name())
        )
    capabilities = url if ".xml" in url else _with_query(url, SERVICE="WMTS", REQUEST="GetCapabilities")
    return _tags(
        GetCapabilitiesUrl=capabilities,
        Layer=uri.param("layers"),
        Style=uri.param("styles"),
        TileMatrixSet=uri.param("tileMatrixSet"),
    )


def _wms(url: str, uri: QgsDataSourceUri, layer: QgsRasterLayer) -> str:
    crs, box = layer.dataProvider().crs(), layer.extent()
    cell = FINEST_WMS_M * QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, crs.mapUnits())
    columns, rows = (int(side / cell / 4096 + 1) * 4096 for side in (box.width(), box.height()))
    request = _tags(
        Version="1.3.0",
        ServerUrl=_with_query(url, **({"TIME": time} if (time := _time(layer, uri)) else {})),
        CRS=crs.authid(),
        ImageFormat=uri.param("format"),
        Transparent="TRUE",
        Layers=",".join(uri.params("layers")),
        Styles=",".join(uri.params("styles")),
        BBoxOrder="yxYX" if crs.hasAxisInverted() else "xyXY",
    )
    window = _tags(
        UpperLeftX=box.xMinimum(),
        UpperLeftY=box.yMaximum(),
        LowerRightX=box.xMinimum() + columns * cell,
        LowerRightY=box.yMaximum() - rows * cell,
        SizeX=columns,
        SizeY=rows,
    )
    layout = _tags(Projection=crs.authid(), BlockSizeX=512, BlockSizeY=512, BandsCount=4, OverviewCount=9)
    return f'<Service name="WMS">{request}</Service><DataWindow>{window}</DataWindow>{layout}'


def _time(layer: QgsRasterLayer, uri: QgsDataSourceUri) -> str:
    """The time that the layer shows: the canvas's if it follows the temporal controller, or its fixed one."""
    span = layer.dataProvider().temporalCapabilities().requestedTemporalRange()
    if layer.temporalProperties().isActive() and span.begin().isValid():
        ends = [moment.toString(Qt.DateFormat.ISODate) for moment in (span.begin(), span.end())]
    else:
        ends = uri.param("time").split("/")
    return "/".join(dict.fromkeys(ends))
