"""The two halves stay apart, and what is generated from the catalogue is up to date."""

import ast
import configparser
import inspect
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

import peas_qgis as peas
from peas_qgis.tools import TOOLS

ROOT = Path(__file__).parents[2]


def imports(*paths):
    """The top-level names that these files import absolutely, and the modules that they import relatively."""
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    absolute = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    absolute += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    relative = {
        "." * node.level + (node.module or "")
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.level
    }
    return {name.partition(".")[0] for name in absolute}, relative


def test_the_engine_never_imports_qgis():
    assert not imports(*ROOT.glob("peas_qgis/**/*.py"))[0] & {"qgis", "processing", "PyQt5", "PyQt6"}


def test_the_plugin_imports_only_qgis_the_standard_library_and_the_catalogue():
    absolute, relative = imports(
        ROOT / "__init__.py", *ROOT.glob("processing_algorithms/*.py"), *ROOT.glob("peas_qgis/tools/*.py")
    )
    assert absolute - sys.stdlib_module_names == {"qgis", "processing"}
    assert all(name.startswith("..peas_qgis.tools") for name in relative if "peas_qgis" in name)


def test_the_command_starts_without_any_dependency():
    done = subprocess.run(
        [sys.executable, "-S", "-m", "peas_qgis", "--help"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(name in done.stdout for name in TOOLS)


@pytest.mark.parametrize("method", ["lidar", "landcover", "cars"])
def test_the_methods_do_not_import_one_another(method):
    assert not [
        name
        for name in imports(*ROOT.glob(f"peas_qgis/{method}/*.py"))[1]
        if name.startswith(("..lidar", "..landcover", "..cars"))
    ]


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_each_tool_has_its_function_and_its_python_signature(tool):
    assert callable(getattr(import_module(f"peas_qgis.{tool.module}"), tool.python_name))
    assert list(inspect.signature(getattr(peas, tool.python_name)).parameters) == [
        p.name for p in tool.parameters
    ]


def test_the_tool_reference_is_up_to_date():
    page = subprocess.run(
        [sys.executable, ROOT / "scripts/build_reference.py"], capture_output=True, text=True, check=True
    ).stdout
    assert page == (ROOT / "docs/tools.md").read_text(), "run `make reference`"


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
