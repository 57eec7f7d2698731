import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# A new profile, which asks nothing of the internet.
SETTINGS = r"""
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
[fonts]
downloadMissingFonts=false
[app]
plugin_installer\checkOnStart=false
plugin_repositories\QGIS%20Official%20Plugin%20Repository\url=https://plugins.qgis.org/plugins/plugins.xml
plugin_repositories\QGIS%20Official%20Plugin%20Repository\enabled=false
"""


def test_the_tutorial_runs_from_the_zip_by_mouse_and_keys(profile, town, tmp_path, tmp_path_factory):
    """WALK_FOLDER keeps the screenshots and outputs. `make walk` sets it, and WALK_SURVEY."""
    folder = Path(os.environ.get("WALK_FOLDER", tmp_path))
    environment = {
        **{name: value for name, value in os.environ.items() if name != "PEAS_PYTHON"},
        "QT_QPA_PLATFORM": "xcb",
        "LANG": "C.UTF-8",
        "TMPDIR": str(tmp_path_factory.mktemp("temp")),  # or QGIS would take every output for a temporary one
        "WALK_FOLDER": str(folder),
        "WALK_SCRIPTS": str(Path(__file__).parent),
        "WALK_TOWN": str(town),
        "WALK_ZIP": str(profile.parents[1] / "peas.zip"),
        "WALK_PYTHON": os.path.realpath(os.environ["PEAS_PYTHON"]),
    }
    settings = tmp_path / "Zoé Müller" / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    settings.parent.mkdir(parents=True)
    settings.write_text(SETTINGS)
    display = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24 -dpi 96"]
    display += ["sh", "-c", 'openbox & exec "$@"', "sh"]
    qgis = ["qgis", "--nologo", "--noversioncheck", "--profiles-path", settings.parents[3]]
    try:
        command = [*display, *qgis, "--code", Path(__file__).with_name("walk.py")]
        subprocess.run(command, env=environment, check=True, timeout=5400)
    finally:
        shutil.rmtree(settings.parents[1] / "peas", ignore_errors=True)  # several gigabytes
    assert (folder / "outcome").read_text() == "done"


@pytest.mark.skipif("WALK_SURVEY" not in os.environ, reason="it trains at the defaults; run `make walk`")
def test_the_tutorials_scripts_run_as_they_are_printed(town, tmp_path):
    folder, programs = shutil.copytree(town, tmp_path / "town"), Path(os.environ["PEAS_PYTHON"]).parent
    environment = {"PATH": f"{programs}:/usr/bin:/bin", "HOME": os.environ["HOME"]}
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    for language, code in blocks.items():
        options = ["-ec"] if language == "sh" else ["-c"]
        subprocess.run([language, *options, code], cwd=folder, env=environment, check=True)
    assert {"cover.tif", "cars.gpkg"} < set(os.listdir(folder))
