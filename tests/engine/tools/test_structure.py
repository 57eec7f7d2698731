"""The two halves stay apart, and what is generated from the catalogue is up to date."""

import ast
import configparser
import inspect
import os
import subprocess
import sys
import zipfile
from importlib import import_module

import pytest
from files import ROOT

import peas_qgis as peas
from peas_qgis.tools import TOOLS


def imported_packages(paths):
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


def test_the_plugin_and_the_catalogue_need_only_qgis_and_the_standard_library():
    paths = ROOT / "__init__.py", *ROOT.glob("processing_algorithms/*.py"), *ROOT.glob("peas_qgis/tools/*.py")
    assert imported_packages(paths) - sys.stdlib_module_names == {"qgis", "processing"}


def test_the_command_starts_without_any_dependency():
    done = subprocess.run(
        [sys.executable, "-S", "-m", "peas_qgis", "--help"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(name in done.stdout for name in TOOLS)


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_each_tool_has_its_function_and_its_python_signature(tool):
    assert callable(getattr(import_module(f"peas_qgis.{tool.module}"), tool.python_name))
    assert list(inspect.signature(getattr(peas, tool.python_name)).parameters) == [
        p.name for p in tool.parameters
    ]


@pytest.mark.parametrize(
    ("script", "path"), [("reference", "docs/tools.md"), ("stub", "peas_qgis/__init__.pyi")]
)
def test_what_is_generated_from_the_catalogue_is_up_to_date(script, path):
    command = [sys.executable, ROOT / f"scripts/build_{script}.py"]
    text = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert text == (ROOT / path).read_text(), "run `make reference`"


USES = """\
import peas_qgis
peas_qgis.detect_cars(imagery="a.tif", threshold=0.5, output="a.gpkg")["cars"] + 1
peas_qgis.detect_cars(imagery="a.tif", treshold=0.5, output="a.gpkg")
peas_qgis.detect_cars(imagery="a.tif", output="a.gpkg")["lorries"]
"""


def test_mypy_accepts_a_right_call_and_catches_a_misspelt_parameter_or_result():
    command = [sys.executable, "-m", "mypy", "--config-file=", "--cache-dir", os.devnull, "-c", USES]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    parameter, key = (line for line in done.stdout.splitlines() if ": error: " in line)
    assert parameter.startswith('<string>:3: error: Unexpected keyword argument "treshold"')
    assert key.startswith("<string>:4: error: ")
    assert 'has no key "lorries"' in key


def test_the_zip_meets_the_plugin_repositorys_rules():
    subprocess.run([sys.executable, ROOT / "scripts/build_zip.py"], check=True)
    with zipfile.ZipFile(ROOT / "dist/peas.zip") as archive:
        names, metadata = archive.namelist(), configparser.ConfigParser()
        metadata.read_string(archive.read("peas/metadata.txt").decode())
        assert not [entry.filename for entry in archive.infolist() if entry.external_attr >> 16 & 0o111]
    assert {name.partition("/")[0] for name in names} == {"peas"}
    assert {"peas/LICENSE", "peas/peas_qgis/cars/cars.peas"} <= set(names)
    assert (ROOT / "dist/peas.zip").stat().st_size < 25e6
    assert metadata["general"]["version"] == peas.__version__
