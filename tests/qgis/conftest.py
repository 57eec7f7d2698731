"""Real QGIS, with the plugin as it is unpacked from its zip into an empty profile."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "scripts"))

from build_zip import build  # noqa: E402
from headless import start_qgis  # noqa: E402


@pytest.fixture(scope="session")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("René's profiles") / "profiles" / "default"
    build(archive := folder.parents[1] / "peas.zip")
    with zipfile.ZipFile(archive) as zipped:
        zipped.extractall(folder / "python" / "plugins")
    return folder


@pytest.fixture(scope="session", autouse=True)
def qgis(profile):
    application, plugin = start_qgis(profile, profile / "python" / "plugins" / "peas")
    yield application
    plugin.unload()


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Béziers town")
    subprocess.run(
        [os.environ["PEAS_PYTHON"], "-E", "-m", "peas_qgis.sample.town", folder, "2"], env={}, check=True
    )
    return folder


@pytest.fixture(autouse=True)
def project():
    from qgis.core import QgsProject

    yield QgsProject.instance()
    QgsProject.instance().clear()


@pytest.fixture
def run():
    import processing

    def run_tool(name, feedback=None, load=False, **values):
        values = {key: str(value) if isinstance(value, Path) else value for key, value in values.items()}
        return (processing.runAndLoadResults if load else processing.run)(
            f"peas:{name}", values, feedback=feedback
        )

    return run_tool
