"""The cache may be copied or damaged, and no run is the worse for it."""

import json
import os
import shutil
import subprocess
import sys

from files import pixels

import peas_qgis as peas
from peas_qgis.cars.detector import load_detector_model
from peas_qgis.landcover.pretrained import RESNET
from peas_qgis.runtime.folders import cache_folder, clear_abandoned, scratch_folder

HARMS = [
    lambda content: b"",
    lambda content: content[: len(content) // 2],
    lambda content: content[: len(content) // 2] + bytes(64) + content[len(content) // 2 + 64 :],
]


def run(cache, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-m", "peas_qgis", *map(str, arguments)],
        env=environment | {"PEAS_CACHE": str(cache)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_run_with_a_copy_of_the_cache_leaves_a_live_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PEAS_CACHE", str(tmp_path / "cache"))
    with scratch_folder(tmp_path) as scratch:
        (scratch / "points").write_text("hours of work")
        shutil.copytree(tmp_path / "cache", tmp_path / "backup")
        monkeypatch.setenv("PEAS_CACHE", str(tmp_path / "backup"))
        clear_abandoned()
        assert (scratch / "points").read_text() == "hours of work"
    clear_abandoned()
    assert sorted(os.listdir(tmp_path)) == ["backup", "cache"]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_network_whose_weights_were_silently_damaged_is_converted_again(town, cars, tmp_path):
    (tmp_path / "networks").mkdir()
    for file in cache_folder("networks").glob(f"*-{load_detector_model(None).digest}.*"):
        shutil.copy(file, tmp_path / "networks")  # The scan for `cars` has converted it already.
    arguments = "detect-cars", "--imagery", town / "imagery.tif", "--output", tmp_path / "a.gpkg"
    first = run(tmp_path, *arguments)
    stored = list(tmp_path.glob("networks/*.bin"))
    assert stored
    for weights in stored:
        content = weights.read_bytes()
        weights.write_bytes(bytes(len(content) // 2) + content[len(content) // 2 :])
    assert run(tmp_path, *arguments) == first


def test_damaged_kernels_are_compiled_again(town, tmp_path):
    tile = min((town / "survey").iterdir())
    first = peas.lidar_statistics(points=tile, output=tmp_path / "a.tif")
    kernels = shutil.copytree(cache_folder("kernels"), tmp_path / "kernels")
    files = sorted(kernels.glob("*/statistics.*.nb[ci]"))
    assert len(files) >= len(HARMS)
    for number, path in enumerate(files):
        path.write_bytes(HARMS[number % len(HARMS)](path.read_bytes()))
    second = run(tmp_path, "lidar-statistics", "--points", tile, "--output", tmp_path / "b.tif")
    assert pixels(second["output"]).tobytes() == pixels(first["output"]).tobytes()


def test_a_damaged_encoder_is_downloaded_again(tmp_path, monkeypatch):
    whole = RESNET.fetch()
    shutil.copytree(cache_folder("encoder"), tmp_path / "encoder")
    monkeypatch.setenv("PEAS_CACHE", str(tmp_path))
    (damaged,) = tmp_path.glob(f"encoder/{RESNET.revision}/model.safetensors")
    damaged.write_bytes(HARMS[2](whole.read_bytes()))
    assert RESNET.fetch().read_bytes() == whole.read_bytes()
