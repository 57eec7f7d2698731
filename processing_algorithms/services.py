"""XYZ, WMS and WMTS layers, described for GDAL. The description never reaches the disk."""

from base64 import b64encode
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.sax.saxutils import escape  # nosec B406  # it only writes

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsBlockingNetworkRequest,
    QgsDataSourceUri,
    QgsDateTimeRange,
    QgsProcessingException,
    QgsRasterLayer,
    QgsUnitTypes,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from .resources import tr
from .service_time import shown_time, with_dimensions, wms_time

HALF_WORLD_M = 20_037_508.342789244
FINEST_WMS_M = 0.0625  # its halvings are the cell sizes of our models


def service_source(layer: QgsRasterLayer, canvas_time: QgsDateTimeRange) -> str:
    uri = QgsDataSourceUri()
    uri.setEncodedUri(layer.source())
    request, moments = _authenticated(uri), shown_time(layer, uri, canvas_time)
    url = request.url().toString()
    headers = "".join(
        f"{bytes(name).decode()}: {bytes(request.rawHeader(name)).decode()}\r\n"
        for name in request.rawHeaderList()
    )
    common = _tags(ZeroBlockHttpCodes=204, Timeout=30, UserAgent=f"QGIS/{Qgis.versionInt()} PEAS")
    if uri.param("type") == "xyz":
        description = f"<GDAL_WMS>{_xyz(url, uri)}{common}</GDAL_WMS>"
    elif uri.param("tileMatrixSet"):
        capabilities = with_dimensions(_capabilities(request, layer), uri, moments)
        description = f"<GDAL_WMTS>{_wmts(uri)}{common}</GDAL_WMTS>|capabilities={capabilities}"
    else:
        description = f"<GDAL_WMS>{_wms(url, uri, layer, wms_time(moments, uri))}{common}</GDAL_WMS>"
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


def _authenticated(uri: QgsDataSourceUri) -> QNetworkRequest:
    """The address and the headers with which QGIS itself would ask."""
    request = QNetworkRequest(QUrl(uri.param("url")))
    uri.httpHeaders().updateNetworkRequest(request)
    if uri.authConfigId():
        done, request = QgsApplication.authManager().updateNetworkRequest(request, uri.authConfigId())
        if not done:
            raise QgsProcessingException(
                tr("The layer's authentication could not be loaded. Check it in the layer's properties.")
            )
    elif user := uri.username() or uri.param("username"):
        login = f"{user}:{uri.password() or uri.param('password')}"
        request.setRawHeader(b"Authorization", b"Basic " + b64encode(login.encode()))
    return request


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


def _capabilities(request: QNetworkRequest, layer: QgsRasterLayer) -> bytes:
    url, download = request.url().toString(), QgsBlockingNetworkRequest()
    if ".xml" not in url:
        request.setUrl(QUrl(_with_query(url, SERVICE="WMTS", REQUEST="GetCapabilities")))
    if download.get(request) != QgsBlockingNetworkRequest.ErrorCode.NoError:
        raise QgsProcessingException(
            tr("{} did not answer. Check that the layer draws in QGIS, and try again.").format(layer.name())
        )
    return bytes(download.reply().content())


def _wmts(uri: QgsDataSourceUri) -> str:
    return _tags(
        Layer=uri.param("layers"),
        Style=uri.param("styles"),
        TileMatrixSet=uri.param("tileMatrixSet"),
        Format=uri.param("format"),
    )


def _wms(url: str, uri: QgsDataSourceUri, layer: QgsRasterLayer, time: str) -> str:
    crs, box = layer.dataProvider().crs(), layer.extent()
    cell = FINEST_WMS_M * QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, crs.mapUnits())
    columns, rows = (int(side / cell / 4096 + 1) * 4096 for side in (box.width(), box.height()))
    request = _tags(
        Version="1.3.0",
        ServerUrl=_with_query(url, **({"TIME": time} if time else {})),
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
