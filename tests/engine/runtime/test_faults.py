"""Whatever goes wrong, the user gets one clear message and loses nothing."""

import json
import os
import pty
import re
import resource
import signal
import sqlite3
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from files import box, extent, features, pixels, save_layer

import peas_qgis as peas
from peas_qgis.tools.source import Source
from peas_qgis.vector.reading import layer_names


def command(*arguments):
    return [sys.executable, "-m", "peas_qgis", *map(str, arguments)]


def run(*arguments, limit=None):
    restrict = limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1])))
    return subprocess.run(
        command(*arguments), capture_output=True, text=True, preexec_fn=restrict, check=False
    )


def test_the_command_prints_one_json_object_and_its_progress_elsewhere(town, tmp_path):
    output = tmp_path / "new folder" / "a.gpkg"
    done = run("detect-cars", "--imagery", town / "imagery.tif", "--tile-size", 300, "--output", output)
    assert json.loads(done.stdout)["cars"] > 100
    assert "Device: " in done.stderr
    progress = [line for line in done.stderr.splitlines() if "%" in line]
    assert progress == [f"{percent}%" for percent in range(10, 101, 10)]


def test_on_a_terminal_the_command_shows_a_bar_with_the_time_left(town, tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    arguments = "--imagery", town / "imagery.tif", "--tile-size", 300, "--output", tmp_path / "a.gpkg"
    with subprocess.Popen(
        command("detect-cars", *arguments), stdout=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # which is how Linux says that the command has closed its terminal
            while more := os.read(screen, 4096):
                shown += more
        assert json.load(process.stdout)["cars"] > 100
    os.close(screen)
    assert re.search(rb"\r *[1-9]\d*% .+ \d\d:\d\d gone, \d\d:\d\d left", shown)
    assert not re.search(rb"%\r?\n", shown)


def test_an_extent_may_start_with_a_minus_sign(town, tmp_path):
    options = "--map", town / "truth.tif", "--reference", town / "truth.tif"
    assert json.loads(run("assess-map", *options, "--extent", "-1,-1,500100,5000000").stdout)["miou"] == 1


def test_an_extent_may_be_four_words(town):
    options = "--map", town / "truth.tif", "--reference", town / "truth.tif"
    as_words = run("assess-map", "--extent", -1, -2, 500100, 5000000, "[EPSG:32631]", *options)
    with_commas = run("assess-map", "--extent=-1,-2,500100,5000000", *options)
    assert json.loads(as_words.stdout) == json.loads(with_commas.stdout)


def test_a_missing_file_exits_2_with_one_line(tmp_path):
    done = run("lidar-labels", "--points", tmp_path / "gone.laz", "--output", tmp_path / "a.tif")
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (2, "", [])
    assert done.stderr == f"peas: {tmp_path / 'gone.laz'} does not exist. Check the path in --points.\n"


def test_a_request_past_a_limit_is_refused_under_a_memory_cap(town, tmp_path):
    done = run(
        "lidar-labels",
        "--points",
        town / "survey",
        "--resolution",
        0.001,
        "--output",
        tmp_path / "a.tif",
        limit=(resource.RLIMIT_AS, 2**31),
    )
    assert (done.returncode, "from 0.1 to 10 m" in done.stderr) == (2, True)


def test_an_output_that_is_an_input_or_cannot_be_written_is_refused(town, labels, tmp_path):
    before = pixels(labels)
    (tmp_path / "link.tif").symlink_to(labels)
    (tmp_path / "file").touch()
    for output, cause in [
        (labels, "is an input"),
        (tmp_path / "link.tif", "is an input"),
        (tmp_path / "file" / "a.tif", "cannot be written"),
        (tmp_path / "a.png", "must end in .tif"),
    ]:
        with pytest.raises(peas.InputError, match=cause):
            peas.map_change(before=labels, after=town / "truth.tif", output=output)
    assert (pixels(labels) == before).all()


@pytest.mark.parametrize("tool", ["lidar-statistics", "map-change", "detect-cars"])
def test_a_write_that_fails_leaves_the_earlier_output_and_nothing_else(town, cars, tmp_path, tool):
    inputs, suffix, room = {
        "lidar-statistics": (
            ["--points", min((town / "survey").iterdir()), "--resolution", 0.2],
            ".tif",
            2_000_000,
        ),
        "map-change": (["--before", town / "truth.tif", "--after", town / "truth_later.tif"], ".tif", 5000),
        "detect-cars": (["--imagery", town / "imagery.tif"], ".gpkg", 100_000),
    }[tool]
    (output := tmp_path / f"a{suffix}").write_text("earlier")
    done = run(tool, *inputs, "--output", output, limit=(resource.RLIMIT_FSIZE, room))
    assert (done.returncode, "Traceback" in done.stderr, "disk" in done.stderr.splitlines()[-1]) == (
        1,
        False,
        True,
    )
    assert (output.read_text(), os.listdir(tmp_path)) == ("earlier", [output.name])


def test_a_killed_run_leaves_the_earlier_output_and_the_next_run_clears_up(town, labels, tmp_path):
    (tmp_path / "a.tif").write_text("earlier")
    with subprocess.Popen(
        command("lidar-labels", "--points", town / "survey", "--output", tmp_path / "a.tif"),
        stderr=subprocess.PIPE,
    ) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGKILL)
    assert ((tmp_path / "a.tif").read_text(), len(os.listdir(tmp_path))) == ("earlier", 2)
    peas.assess_map(map=labels, reference=labels)
    assert os.listdir(tmp_path) == ["a.tif"]


def test_two_jobs_at_once_are_both_right(town, labels, tmp_path):
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda name: run("lidar-labels", "--points", town / "survey", "--output", tmp_path / name),
                ["a.tif", "b.tif"],
            )
        )
    assert (pixels(tmp_path / "a.tif") == pixels(tmp_path / "b.tif")).all()
    assert (pixels(tmp_path / "a.tif") == pixels(labels)).all()


def test_an_open_geopackage_keeps_its_other_layers_and_their_edits(town, tmp_path):
    city = save_layer(tmp_path / "city.gpkg", [box(0, 0, 9, 9)], layer="cars", owner=["council"])
    with closing(sqlite3.connect(city, isolation_level=None)) as editor:
        editor.execute("PRAGMA journal_mode = WAL")
        editor.execute("CREATE TABLE notes AS SELECT 'still in the log' AS text")
        results = [peas.detect_cars(imagery=town / "imagery.tif", output=city) for _ in range(2)]
        assert editor.execute("SELECT count(*) FROM peas_cars").fetchone() == (results[0]["cars"],)
        assert editor.execute("SELECT * FROM notes").fetchall() == [("still in the log",)]
    assert sorted(layer_names(Source(str(city)))) == ["cars", "peas_cars", "peas_scanned"]
    assert features(city, "cars").fields["owner"].tolist() == ["council"]
    assert results[1]["output"] == f"{city}|layername=peas_cars"


def test_a_map_is_not_taken_for_imagery(labels, tmp_path):
    with pytest.raises(peas.InputError, match="is a map of classes. Give `imagery`"):
        peas.train_land_cover(imagery=labels, labels=labels, output=tmp_path / "m.peas")


def test_the_worker_ends_when_its_input_closes_even_during_a_job(town, labels, tmp_path):
    job = {
        "tool": "train-land-cover",
        "arguments": {
            "imagery": str(town / "imagery.tif"),
            "labels": labels,
            "output": str(tmp_path / "m.peas"),
        },
    }
    with subprocess.Popen(
        [sys.executable, "-m", "peas_qgis.worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as worker:
        print(json.dumps(job), file=worker.stdin, flush=True)
        assert "Learning other, tree, building" in json.loads(worker.stdout.readline())["info"]
        worker.stdin.close()
        assert worker.wait(20) == 0
    assert not (tmp_path / "m.peas").exists()


WATCHED = """
import json, os, sys
seen = []
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise SystemExit(seen.append(event))
sys.addaudithook(watch)
import peas_qgis as peas
town, out, extent = sys.argv[1:]
peas.lidar_labels(points=town + "/survey", extent=extent, output=out + "/l.tif")
assert "torch" not in sys.modules
image = town + "/imagery.tif"
peas.train_land_cover(imagery=image, labels=out + "/l.tif", encoder="none",
    extent=extent, steps=1, buffer=0, batch_size=2, output=out + "/m.peas", report=out + "/r.html")
peas.map_land_cover(imagery=image, model=out + "/m.peas", extent=extent, output=out + "/m.tif")
peas.detect_cars(imagery=image, output=out + "/c.gpkg")
print(json.dumps(seen))
"""


def test_a_whole_run_opens_no_connection_and_writes_only_its_outputs_and_our_cache(town, labels, tmp_path):
    places = {name: tmp_path / name for name in ("HOME", "TMPDIR", "PEAS_CACHE", "work", "out")}
    for place in places.values():
        place.mkdir()
    inherited = "PATH", "NUMBA_CACHE_DIR", "OMP_NUM_THREADS"  # and not CI, which keeps some libraries quiet
    environment = {
        **{name: os.environ[name] for name in inherited if name in os.environ},
        **{name: str(places[name]) for name in ("HOME", "TMPDIR", "PEAS_CACHE")},
    }
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, town, places["out"], ",".join(map(str, extent(0, 0, 200, 200)))],
        env=environment,
        cwd=places["work"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout == "[]\n", done.stderr
    assert [path for name in ("HOME", "TMPDIR", "work") for path in places[name].rglob("*")] == []
    assert sorted(os.listdir(places["out"])) == [
        "c.gpkg",
        "l.qml",
        "l.tif",
        "m.peas",
        "m.qml",
        "m.tif",
        "r.html",
    ]
