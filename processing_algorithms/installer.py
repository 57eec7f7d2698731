"""Building the engine's environment. A new one replaces the old only once it has been proved."""

import json
import queue
import re
import shutil
import subprocess  # nosec B404
import sys
import uuid
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QLockFile

from ..peas_qgis.tools.privacy import redact
from .engine import follow, lines_until_cancelled, stop_workers
from .interpreter import engine_command, home, python_in, start
from .resources import RESOURCES, tr
from .uv_binary import PYPI, fetch_uv

PYTHONS = ">=3.11,<3.14"
OLDEST_FOR_NEW_CUDA = 7.5  # compute capability; older cards need the CUDA 12.6 build


class StepFailed(QgsProcessingException):
    pass


class Installer:
    """With a `mirror`, nothing else is contacted: Python must be installed, and torch is the mirror's."""

    def __init__(self, mirror: str, python: str, encoder: str, feedback: QgsProcessingFeedback) -> None:
        self.mirror, self.python, self.encoder, self.feedback = mirror, python, encoder, feedback
        self.variables = {
            "UV_PYTHON_INSTALL_DIR": str(home() / "python"),
            "UV_SYSTEM_CERTS": "1",
            "UV_NO_PROGRESS": "1",
            "UV_HTTP_TIMEOUT": "120",
            **({"UV_DEFAULT_INDEX": mirror} if mirror else {}),
        }

    def install(self) -> dict[str, Any]:
        """Set up, and return the engine's own report on itself."""
        home().mkdir(exist_ok=True)
        lock = QLockFile(str(home() / "lock"))
        lock.setStaleLockTime(0)
        if not lock.tryLock(0):
            raise QgsProcessingException(tr("A set-up is already running. Wait for it to finish."))
        current = home() / "current"
        try:
            environment = home() / f"env-{uuid.uuid4().hex[:8]}"
            uv = str(fetch_uv(home(), self.mirror or PYPI, self.feedback))
            self._make_environment(uv, environment)
            self._install_packages(uv, python_in(environment))
            report = self._prove(python_in(environment))
            (home() / "next").write_text(environment.name)
            (home() / "next").replace(current)
            if self.encoder or not self.mirror:
                self._fetch_encoder(python_in(environment))
            stop_workers()
            return report
        finally:
            for folder in home().glob("env-*"):
                if not current.exists() or folder.name != current.read_text():
                    shutil.rmtree(folder, ignore_errors=True)
            lock.unlock()

    def _make_environment(self, uv: str, environment: Path) -> None:
        self._begin(5, tr("Making a private Python environment"))
        command = [uv, "venv", "--no-project", str(environment), "--python"]
        if not (self.mirror or self.python):
            try:
                self._run([*command, "3.12", "--managed-python"])
                return
            except StepFailed:
                self.feedback.pushWarning(
                    tr("Python could not be downloaded. Looking for one on this computer.")
                )
        self._run(
            [*command, self.python or PYTHONS, "--no-python-downloads"],
            tr("Install Python 3.11 to 3.13, or name one in the advanced parameters."),
        )

    def _install_packages(self, uv: str, python: Path) -> None:
        backend = _torch_backend()
        size = "3 GB" if backend != "cpu" or (self.mirror and sys.platform == "linux") else "600 MB"
        self._begin(10, tr("Downloading and installing the engine's libraries: about {}").format(size))
        pins = [
            line
            for line in (RESOURCES / "pins.txt").read_text().splitlines()
            if line and not line.startswith("#")
        ]
        command = [uv, "pip", "install", "--python", str(python), *pins]
        if not self.mirror and sys.platform != "darwin":
            try:
                self._run([*command, f"--torch-backend={backend}"])
                return
            except StepFailed:
                self.feedback.pushWarning(
                    tr("PyTorch's own server cannot be used. Taking PyTorch from the package index.")
                )
        self._run(command, tr("Check the connection and the free disk space, and run the set-up again."))

    def _prove(self, python: Path) -> dict[str, Any]:
        self._begin(85, tr("Trying the engine"))
        report = json.loads(self._run([*engine_command(str(python), "cli"), "doctor"])[-1])
        if report["problems"]:
            raise QgsProcessingException("\n".join(report["problems"]))
        return report

    def _fetch_encoder(self, python: Path) -> None:
        """Only the land cover tools need it, and they try again, so a failure does not undo the set-up."""
        self._begin(92, tr("Fetching the land cover encoder: 88 MB"))
        try:
            self._run([*engine_command(str(python), "cli"), "fetch-encoder", *filter(None, [self.encoder])])
        except StepFailed as error:
            self.feedback.pushWarning(str(error))

    def _begin(self, progress: float, text: str) -> None:
        self.feedback.setProgress(progress)
        self.feedback.setProgressText(text)

    def _run(self, command: list[str], remedy: str = "") -> list[str]:
        process = start(
            command,
            self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        waiting: queue.Queue[str | None] = queue.Queue()
        follow(process.stdout, waiting.put)
        lines, sizes = [], {}
        for line in lines_until_cancelled(waiting, self.feedback):
            lines.append(line.rstrip())
            if size := re.match(r"Downloading (\S+) \(([\d.]+)([MG])iB\)", line):
                sizes[size[1]] = float(size[2]) * (1024 if size[3] == "G" else 1)
            if (done := re.match(r"\s*Downloaded (\S+)", line)) and done[1] in sizes:
                share = sizes[done[1]] / sum(sizes.values())
                self.feedback.setProgress(min(self.feedback.progress() + 70 * share, 80))
            if not line.startswith((" + ", "{")):
                self.feedback.pushConsoleInfo(redact(lines[-1]))
        if self.feedback.isCanceled():
            process.kill()
            process.wait()
            raise QgsProcessingException(tr("Cancelled."))
        if process.wait():
            raise StepFailed(redact("\n".join([*lines[-8:], remedy])))
        return lines


def _torch_backend() -> str:
    """uv's name for the build of torch that suits the NVIDIA card, if there is one."""
    if not (tool := shutil.which("nvidia-smi")):
        return "cpu"
    answer, _ = start(
        [tool, "--query-gpu=compute_cap", "--format=csv,noheader"], stdout=subprocess.PIPE
    ).communicate()
    capabilities = [float(number) for number in re.findall(r"^\d+\.\d+", answer, re.MULTILINE)]
    return "cu126" if capabilities and min(capabilities) < OLDEST_FOR_NEW_CUDA else "auto"
