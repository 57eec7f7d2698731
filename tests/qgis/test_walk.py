import os
import shutil
import subprocess
from pathlib import Path


def test_from_the_zip_to_an_answer_in_a_real_window(profile, town, tmp_path):
    """Set WALK_FOLDER to keep the screenshots."""
    folder = Path(os.environ.get("WALK_FOLDER", tmp_path))
    environment = {
        **{name: value for name, value in os.environ.items() if name != "PEAS_PYTHON"},
        "WALK_FOLDER": str(folder),
        "WALK_TOWN": str(town),
        "WALK_ZIP": str(profile.parents[1] / "peas.zip"),
        "WALK_PYTHON": os.path.realpath(os.environ["PEAS_PYTHON"]),
    }
    settings = tmp_path / "Zoé Müller" / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    settings.parent.mkdir(parents=True)
    settings.write_text(
        "[core]\nNewsFeed\\httpsfeedqgisorg\\disabled=true\n[app]\nplugin_installer\\checkOnStart=false\n"
    )
    command = [
        "qgis",
        "--nologo",
        "--noversioncheck",
        "--profiles-path",
        settings.parents[3],
        "--code",
        Path(__file__).with_name("walk.py"),
    ]
    if shutil.which("xvfb-run"):
        command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24", *command]
        environment["QT_QPA_PLATFORM"] = "xcb"
    try:
        subprocess.run(command, env=environment, check=True, timeout=2400)
    finally:
        shutil.rmtree(settings.parents[1] / "peas", ignore_errors=True)  # several gigabytes
    assert (folder / "outcome").read_text() == "done"
