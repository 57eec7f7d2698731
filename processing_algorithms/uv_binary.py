"""Fetching uv, the installer, from its wheel on a package index."""

import hashlib
import io
import platform
import re
import sys
import zipfile
from html import unescape
from pathlib import Path

from qgis.core import QgsBlockingNetworkRequest, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from ..peas_qgis.tools.privacy import redact
from .resources import tr

VERSION = "0.14.0"
PYPI = "https://pypi.org/simple"


def fetch_uv(folder: Path, index: str, feedback: QgsProcessingFeedback) -> Path:
    name = "uv.exe" if sys.platform == "win32" else "uv"
    path = folder / f"uv-{VERSION}" / name
    if path.exists():
        return path
    feedback.pushInfo(tr("Downloading the installer uv {}").format(VERSION))
    page = QUrl(f"{index.rstrip('/')}/uv/")
    arm = platform.machine().lower() in ("arm64", "aarch64")
    tag = {
        "win32": "win_" + ("arm64" if arm else "amd64"),
        "darwin": 'macosx[^"]*' + ("arm64" if arm else "x86_64"),
    }.get(sys.platform, 'manylinux[^"]*' + ("aarch64" if arm else "x86_64"))
    link = re.search(
        rf'href="([^"]*uv-{re.escape(VERSION)}-py3-none-{tag}[^"]*)"', _get(page, feedback).decode()
    )
    if not link:
        raise QgsProcessingException(
            tr("{} has no uv {} for this computer. Check the package index.").format(page.host(), VERSION)
        )
    address, _, digest = unescape(link[1]).partition("#sha256=")
    wheel = _get(page.resolved(QUrl(address)), feedback)
    if digest and hashlib.sha256(wheel).hexdigest() != digest:
        raise QgsProcessingException(tr("The download of uv is damaged. Run the set-up again."))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name("draft")
    draft.write_bytes(zipfile.ZipFile(io.BytesIO(wheel)).read(f"uv-{VERSION}.data/scripts/{name}"))
    draft.chmod(0o755)
    return draft.replace(path)


def _get(url: QUrl, feedback: QgsProcessingFeedback) -> bytes:
    request = QgsBlockingNetworkRequest()
    if (
        request.get(QNetworkRequest(url), True, feedback) != QgsBlockingNetworkRequest.ErrorCode.NoError
        or feedback.isCanceled()
    ):
        cause = redact(request.errorMessage())
        raise QgsProcessingException(
            tr(
                "{} cannot be reached: {}. Check the proxy in Settings > Options > Network, or give "
                "your office's package index."
            ).format(url.host(), cause)
        )
    return bytes(request.reply().content())
