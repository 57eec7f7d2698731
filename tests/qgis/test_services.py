"""Tile services, on a server that the test starts on loopback."""

import base64
import re
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from osgeo import gdal
from qgis import core
from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsRasterLayer

HALF = 20_037_508.342789244
EXTENT = "500000,500200,4999800,5000000 [EPSG:32631]"
KEY = "open-sesame"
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
    asked = Counter()

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked[self.path] += 1
            status, content = self.answer(f"http://{self.headers['Host']}")
            self.send_response(status)
            self.send_header("Content-Type", "text/xml" if content.startswith(b"<") else "image/png")
            self.end_headers()
            self.wfile.write(content)

        def answer(self, url):
            query = {name.upper(): value for name, value in parse_qsl(urlsplit(self.path).query)}
            if self.path.startswith("/wmts"):
                return 200, WMTS.format(
                    url=url,
                    levels="".join(
                        LEVEL.format(z, 559082264.0287178 / 2**z, 2**z, HALF) for z in range(15, 21)
                    ),
                ).encode()
            if query.get("REQUEST") == "GetMap":
                name = "imagery_later.tif" if query.get("TIME", "").startswith("2026") else "imagery.tif"
                return 200, render(
                    town / name,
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
            return 200, render(
                town / "imagery.tif", "EPSG:3857", (west, north - side, west + side, north), (256, 256)
            )

        def log_message(self, *_):
            pass

    # In a process of its own, since QGIS waits for capabilities without letting Python's threads run.
    with HTTPServer(("127.0.0.1", 0), Tiles) as server:
        process = get_context("fork").Process(target=server.serve_forever, daemon=True)
        process.start()
        yield f"http://127.0.0.1:{server.server_port}"
        process.kill()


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
    assert f1(run, town, xyz(url, "flaky"), feedback=feedback) > 0.9
    assert "tiles at 0.21 m" in feedback.textLog()


def test_the_layers_authentication_is_used(run, town, url, qgis):
    manager, login = qgis.authManager(), core.QgsAuthMethodConfig("Basic")
    manager.setMasterPassword(KEY, True)
    login.setName("tiles")
    login.setConfigMap({"username": "me", "password": KEY})
    _, stored = manager.storeAuthenticationConfig(login)
    assert f1(run, town, xyz(url, "locked", f"&authcfg={stored.id()}")) > 0.9


def test_wmts_and_wms_with_its_time(run, town, url):
    wmts = "crs=EPSG:3857&format=image/png&layers=ortho&styles=plain&tileMatrixSet=web"
    wmts += f"&url={url}/wmts/WMTSCapabilities.xml"
    wms = f"crs=EPSG:32631&format=image/png&layers=ortho&styles&time=2026-06-01T00:00:00Z&url={url}/wms"
    assert f1(run, town, QgsRasterLayer(wmts, "WMTS", "wms")) > 0.9
    assert f1(run, town, QgsRasterLayer(wms, "WMS", "wms"), "cars_later.geojson") > 0.9


def test_a_blank_tile_is_unscanned_ground(run, url):
    result = run("detectcars", IMAGERY=xyz(url, "patchy"), EXTENT=EXTENT, OUTPUT="TEMPORARY_OUTPUT")
    assert 15_000 < result["SCANNED_M2"] < 25_000


@pytest.mark.parametrize(
    ("mood", "extent", "cause"),
    [
        ("broken", EXTENT, "Aerial answered with HTTP 503"),
        ("good", None, "needs an AREA"),
        ("good", "3,4,45,46 [EPSG:4326]", "the limit is 20,000"),
    ],
)
def test_refusals_name_the_cause_and_never_the_key(run, url, mood, extent, cause):
    with pytest.raises(QgsProcessingException, match=cause) as caught:
        run("detectcars", IMAGERY=xyz(url, mood), EXTENT=extent, OUTPUT="TEMPORARY_OUTPUT")
    assert KEY not in str(caught.value)
