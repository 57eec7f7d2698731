"""No token, password or private folder reaches an output, a message or a log."""

import json
import logging
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from multiprocessing import get_context
from pathlib import Path

import pytest
from files import pixels, save_raster

import peas_qgis as peas
from peas_qgis.runtime.outputs.provenance import provenance
from peas_qgis.tools import TOOLS
from peas_qgis.tools.privacy import keeping_secrets, public_name, redact
from peas_qgis.tools.source import Source
from peas_qgis.vector.reading import read_tags


def serve(content, ports):
    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.partition("?")[0].rpartition("/")[2]
            if name not in ("ortho.tif", "cut.tif"):
                return self.send_error(404)
            whole = content if name == "ortho.tif" else content[: len(content) // 2]
            first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
            part = whole[int(first) : int(last or len(whole)) + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(part) - 1}/{len(whole)}")
            self.send_header("Content-Length", len(part))
            self.end_headers()
            return self.command == "GET" and self.wfile.write(part)

        do_HEAD = do_GET

    server = HTTPServer(("127.0.0.1", 0), Ranges)
    ports.put(server.server_port)
    server.serve_forever()


@pytest.fixture(scope="module")
def signed(town, tmp_path_factory):
    """Gives the address of a file, with a secret in each place that one can be."""
    image = save_raster(
        tmp_path_factory.mktemp("served") / "a.tif", pixels(town / "imagery.tif")[:3, :400], 0.25
    )
    context = get_context("spawn")  # GDAL holds the GIL while it waits for an answer
    server = context.Process(target=serve, args=[image.read_bytes(), ports := context.Queue()], daemon=True)
    server.start()
    host = f"127.0.0.1:{ports.get()}"
    # pragma: allowlist nextline secret
    yield lambda name: f"http://me:SECRET@{host}/SECRET/{name}?sv=1&sig=SECRET/SECRET%3D"
    server.kill()


def test_a_signed_address_is_read_and_only_its_files_name_is_recorded(signed, tmp_path, caplog):
    with caplog.at_level(logging.DEBUG, "peas"):
        result = peas.detect_cars(imagery=signed("ortho.tif"), output=tmp_path / "cars.gpkg")
    recorded = json.loads(read_tags(Source(result["output"]))["PEAS_PARAMETERS"])
    assert (recorded["imagery"], result["cars"] > 20) == (["ortho.tif"], True)
    assert "SECRET" not in Path(result["output"]).read_text("latin-1") + caplog.text


@pytest.mark.parametrize("name", ["typo.tif", "cut.tif"])
def test_a_failed_read_quotes_no_secret_even_in_its_traceback(signed, tmp_path, caplog, name):
    with caplog.at_level(logging.INFO), pytest.raises(peas.InputError, match=name) as caught:
        peas.detect_cars(imagery=signed(name), output=tmp_path / "cars.gpkg")
    assert "SECRET" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_an_address_where_a_file_is_needed_is_called_one(signed, town, tmp_path):
    with pytest.raises(peas.InputError, match=r"^http://127.0.0.1:\d+/…/z.gpkg\?… is an address"):
        peas.summarise_zones(zones=signed("z.gpkg"), map=town / "truth.tif", output=tmp_path / "a.gpkg")


@pytest.mark.parametrize(
    ("private", "public"),
    [
        # pragma: allowlist nextline secret
        ("PG:dbname=city password='a b' table=ortho", "PG:dbname=city password=… table=ortho"),
        ("/vsicurl?header.Key=k&url=https%3A%2F%2Fhost%2Fa.tif", "/vsicurl?…"),
        ("No answer at tls://me:p@ss@head:8786. Check it?", "No answer at tls://head:8786. Check it?"),
        ("a.tif?TOKEN123, band 1: failed", "a.tif?… band 1: failed"),
        ("https://me:pa/ss@host/a.tif", "https://host/a.tif"),
        (f"{Path.home()}/maps/a.tif is damaged", "~/maps/a.tif is damaged"),
        ("/data/what?/a.tif has 2 bands", "/data/what?/a.tif has 2 bands"),
    ],
)
def test_what_is_redacted(private, public):
    assert redact(private) == public


@pytest.mark.parametrize(
    "address",
    [
        "http://host/a.tif?rscd=attachment;filename*=UTF-8''b.tif&sig=SECRET",
        "http://host/a.tif;jsessionid=SECRET",
        "http://host/a.tif#access_token=SECRET",
        "http://host:8080/a.tif?user=me@SECRET",
        "/vsicurl/http://host/my maps/SECRET/a.tif?until=2026-01-01 10:00&sig=SECRET",
        "http://me@example.org:SECRET@host/a.tif",  # pragma: allowlist secret
    ],
)
def test_an_address_of_any_form_shows_only_its_host_and_its_file(address):
    with (
        pytest.raises(peas.InputError, match="^'.*host.*/a.tif.*' is damaged$") as caught,
        keeping_secrets({"imagery": [address]}),
    ):
        raise peas.InputError(f"'{address}' is damaged")
    assert ("SECRET" in str(caught.value), public_name(address)) == (False, "a.tif")


def test_no_output_records_a_folder(town, trained, mapped, cars, labels):
    for path in (trained["output"], trained["report"], mapped, cars, labels):
        content = Path(path).read_bytes()
        assert b"PEAS" in content
        assert town.parent.name.encode() not in content
    recorded = provenance(TOOLS["train-land-cover"], {"encoder": str(town), "bands": "red,green,blue"})
    assert json.loads(recorded["PEAS_PARAMETERS"]) == {"encoder": town.name, "bands": "red,green,blue"}
    assert public_name(r"C:\Users\Zoé\ortho.tif") == "ortho.tif"
