"""What users install, and what they have stored."""

import json
import lzma
import subprocess
import sys

import numpy as np
import pytest
from files import ROOT, STORED, pixels

import peas_qgis as peas


def run(*command, **options):
    return subprocess.run(
        [sys.executable, "-m", *map(str, command)], capture_output=True, text=True, check=True, **options
    ).stdout


def test_a_wheel_and_an_install_from_git_hold_the_same_package_which_runs_the_demo(tmp_path):
    run("build", "--wheel", "--outdir", tmp_path, ROOT)
    for name, source in [("wheel", next(tmp_path.glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")]:
        run("pip", "install", "--no-deps", "--no-compile", "--target", tmp_path / name, source)
        assert (tmp_path / name / "bin" / "peas").exists()
        assert (tmp_path / name / "peas_qgis" / "cars" / "cars.peas").exists()
    result = json.loads(
        run("peas_qgis", "demo", tmp_path / "demo", cwd=tmp_path / "wheel")
    )  # which is first on the path
    assert min(result["land_cover_miou"], result["cars_f1"]) > 0.85


def test_doctor_reports_a_sound_engine():
    report = json.loads(run("peas_qgis", "doctor"))
    assert (report["problems"], report["peas"], "torch" in report["libraries"]) == (
        [],
        peas.__version__,
        True,
    )


def test_a_detector_in_format_1_opens_and_works(town, tmp_path):
    found = peas.detect_cars(
        imagery=town / "imagery.tif", model=STORED / "detector-1.peas", output=tmp_path / "a.gpkg"
    )
    assert peas.assess_detections(detections=found["output"], reference=town / "cars.geojson")["f1"] > 0.9


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_land_cover_model_in_format_1_gives_the_map_that_it_always_did(tmp_path, recipe):
    (tmp_path / "m.peas").write_bytes(lzma.decompress((STORED / f"{recipe}-1.peas.xz").read_bytes()))
    mapped = peas.map_land_cover(
        imagery=STORED / "imagery.tif", model=tmp_path / "m.peas", output=tmp_path / "a.tif"
    )
    expected = pixels(STORED / f"{recipe}-1.tif")
    assert len(np.unique(expected)) > 1
    assert (pixels(mapped["output"]) != expected).mean() < 0.01
