"""Tile services, on a server that the test starts on loopback."""

import base64
import json
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit
from urllib.request import ProxyHandler, build_opener

import processing
import pytest
from osgeo import gdal
from qgis import core
from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsRasterLayer
from qgis.PyQt.QtCore import QDateTime, QSize

HALF = 20_037_508.342789244
EXTENT = "500000,500200,4999800,5000000 [EPSG:32631]"
KEY = "open-sesame"
METHODS = ["MatchUsingWholeRange", "MatchExactUsingEndOfRange", "FindClosestMatchToStartOfRange"]
WMS, WMTS, LEVEL = (
    (Path(__file__).parent / "capabilities" / f"{name}.xml").read_text()
    for name in ("wms", "wmts", "wmts_level")
)


def render(path, crs, bounds, size):
    warped = gdal.Warp(
        "",
        gdal.Translate("", str(path), format="VRT", bandList=[1, 2, 3]),
        format="MEM",
        dstSRS=crs,
        outputBounds=bounds,
        width=size[0],
        height=size[1],
        dstAlpha=True,
        resampleAlg="bilinear",
    )
    gdal.Translate("/vsimem/tile.png", warped)
    with gdal.VSIFile("/vsimem/tile.png", "rb") as file:
        return file.read()


@pytest.fixture(scope="module")
def url(town):
    asked, drawing, waiting = Counter(), threading.Lock(), []
    seen = {"times": [], "crowds": []}

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            waiting.append(self)
            time.sleep(0.02)
            with drawing:
                asked[self.path] += 1
                seen["crowds"].append(len(waiting))
                status, content = self.answer(f"http://{self.headers['Host']}")
            waiting.remove(self)
            self.send_response(status)
            self.send_header("Content-Type", "text/xml" if content.startswith(b"<") else "image/png")
            self.end_headers()
            self.wfile.write(content)

        def answer(self, url):
            query = {name.upper(): value for name, value in parse_qsl(urlsplit(self.path).query)}
            if self.path == "/seen":
                report = json.dumps(seen).encode()
                seen.update(times=[], crowds=[])
                return 200, report
            seen["times"] += [query["TIME"]] if "TIME" in query else []
            imagery = town / ("imagery_later.tif" if query.get("TIME", "") >= "2026" else "imagery.tif")
            if self.path.startswith("/wmts"):
                return 200, WMTS.format(
                    url=url,
                    levels="".join(
                        LEVEL.format(z, 559082264.0287178 / 2**z, 2**z, HALF) for z in range(15, 21)
                    ),
                ).encode()
            if query.get("REQUEST") == "GetMap":
                return 200, render(
                    imagery,
                    query["CRS"],
                    [*map(float, query["BBOX"].split(","))],
                    (int(query["WIDTH"]), int(query["HEIGHT"])),
                )
            if self.path.startswith("/wms"):
                return 200, WMS.format(url=url).encode()
            mood, zoom, column, row = re.match(r"/(\w+)/(\d+)/(\d+)/(\d+)", self.path).groups()
            odd, side = int(column) % 2, 2 * HALF / 2 ** int(zoom)
            if (
                mood == "locked"
                and self.headers["Authorization"]
                != "Basic " + base64.b64encode(f"me:{KEY}".encode()).decode()
            ):
                return 401, b""
            if (mood == "broken" and odd) or (
                mood == "flaky" and odd and int(row) % 3 == 0 and asked[self.path] == 1
            ):
                return 503, b""
            if mood == "patchy" and odd:
                return 204, b""
            west, north = int(column) * side - HALF, HALF - int(row) * side
            return 200, render(imagery, "EPSG:3857", (west, north - side, west + side, north), (256, 256))

        def log_message(self, *_):
            pass

    # In a process of its own, since QGIS waits for capabilities without letting Python's threads run.
    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        process = get_context("fork").Process(target=server.serve_forever, daemon=True)
        process.start()
        yield f"http://127.0.0.1:{server.server_port}"
        process.kill()


def seen(url):
    """The times that were asked for, and how many requests were under way at each, since the last look."""
    with build_opener(ProxyHandler({})).open(f"{url}/seen") as answer:
        return json.load(answer)


def xyz(url, mood, extra=""):
    uri = core.QgsDataSourceUri()
    uri.setParam("url", f"{url}/{mood}/{{z}}/{{x}}/{{y}}.png?key={KEY}")
    return QgsRasterLayer(f"type=xyz&zmax=20&{bytes(uri.encodedUri()).decode()}{extra}", "Aerial", "wms")


def f1(run, town, imagery, truth="cars.geojson", feedback=None):
    found = run("detectcars", feedback, IMAGERY=imagery, EXTENT=EXTENT, OUTPUT="TEMPORARY_OUTPUT")
    with open(found["OUTPUT"], "rb") as file:
        assert KEY.encode() not in file.read()
    return run("assessdetections", DETECTIONS=found["OUTPUT"], REFERENCE=town / truth)["F1"]


def test_xyz_is_scanned_at_the_zoom_that_suits_the_model_and_failed_requests_are_retried(run, town, url):
    feedback = QgsProcessingFeedback()
    seen(url)
    assert f1(run, town, xyz(url, "flaky"), feedback=feedback) > 0.9
    assert 2 <= max(seen(url)["crowds"]) <= 4
    assert "tiles at 0.21 m" in feedback.textLog()


def test_the_layers_authentication_is_used(run, town, url, qgis):
    manager, login = qgis.authManager(), core.QgsAuthMethodConfig("Basic")
    manager.setMasterPassword(KEY, True)
    login.setName("tiles")
    login.setConfigMap({"username": "me", "password": KEY})
    _, stored = manager.storeAuthenticationConfig(login)
    assert f1(run, town, xyz(url, "locked", f"&authcfg={stored.id()}")) > 0.9
    assert f1(run, town, xyz(url, "locked", f"&username=me&password={KEY}")) > 0.9


def wmts(url, extra=""):
    uri = "crs=EPSG:3857&format=image/png&layers=ortho&styles=plain&tileMatrixSet=web"
    return QgsRasterLayer(f"{uri}&url={url}/wmts/WMTSCapabilities.xml{extra}", "WMTS", "wms")


def wms(url, extra=""):
    return QgsRasterLayer(
        f"crs=EPSG:32631&format=image/png&layers=ortho&styles&url={url}/wms{extra}", "WMS", "wms"
    )


def test_wmts_and_wms_with_their_times(run, town, url):
    assert f1(run, town, wmts(url)) > 0.9
    assert f1(run, town, wmts(url, "&tileDimensions=Time%3D2026-06-01"), "cars_later.geojson") > 0.9
    assert f1(run, town, wms(url, "&time=2026-06-01T00:00:00Z"), "cars_later.geojson") > 0.9


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("service", [wms, wmts])
def test_a_layer_that_follows_the_temporal_controller_is_asked_for_the_time_that_qgis_draws(
    url, service, method
):
    times = "&type=wmst&temporalSource=provider&timeDimensionExtent=2020-06-01T00:00:00Z,2026-06-01T00:00:00Z"
    layer = service(url, times)
    layer.temporalProperties().setIsActive(True)
    layer.temporalProperties().setIntervalHandlingMethod(
        getattr(core.Qgis.TemporalIntervalMatchMethod, method)
    )
    span = core.QgsDateTimeRange(
        *(QDateTime.fromString(f"{y}-09-01T00:00:00Z", "yyyy-MM-ddThh:mm:sst") for y in (2026, 2027))
    )
    canvas, context = core.QgsMapSettings(), core.QgsProcessingContext()
    canvas.setLayers([layer])
    canvas.setDestinationCrs(core.QgsCoordinateReferenceSystem("EPSG:32631"))
    canvas.setOutputSize(QSize(64, 64))
    west = 500_000 + 60 * METHODS.index(method)  # or QGIS would draw from its cache
    canvas.setExtent(core.QgsRectangle(west, 4999980, west + 20, 5000000))
    canvas.setIsTemporal(True)
    canvas.setTemporalRange(span)
    context.setCurrentTimeRange(span)
    seen(url)
    drawing = core.QgsMapRendererSequentialJob(canvas)
    drawing.start()
    drawing.waitForFinished()
    drawn = set(seen(url)["times"])
    arguments = {
        "IMAGERY": layer,
        "EXTENT": "500000,500020,4999980,5000000 [EPSG:32631]",
        "OUTPUT": "TEMPORARY_OUTPUT",
    }
    processing.run("peas:detectcars", arguments, context=context)
    assert len(drawn) == 1
    assert set(seen(url)["times"]) == drawn


def test_a_blank_tile_is_unscanned_ground(run, url):
    result = run("detectcars", IMAGERY=xyz(url, "patchy"), EXTENT=EXTENT, OUTPUT="TEMPORARY_OUTPUT")
    assert 15_000 < result["SCANNED_M2"] < 25_000


@pytest.mark.parametrize(
    ("mood", "extent", "cause"),
    [
        ("broken", EXTENT, "Aerial answered with HTTP 503"),
        ("good", None, "needs an 'Area' or an 'Extent'"),
        ("good", "3,4,45,46 [EPSG:4326]", "the limit is 20,000"),
    ],
)
def test_refusals_name_the_cause_and_never_the_key(run, url, mood, extent, cause):
    with pytest.raises(QgsProcessingException, match=cause) as caught:
        run("detectcars", IMAGERY=xyz(url, mood), EXTENT=extent, OUTPUT="TEMPORARY_OUTPUT")
    assert KEY not in str(caught.value)
