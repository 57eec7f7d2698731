"""Which Python runs the engine, and how to start a program without QGIS's own environment in it."""

import os
import subprocess  # nosec B404
import sys
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsProcessingException, QgsSettings
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy

from .resources import ROOT, icon, tr

SETTING = "PEAS_PYTHON"
# These would make the engine load QGIS's Python, GDAL, PROJ or Qt in place of its own.
FOREIGN = ("PYTHON", "__PYVENV", "VIRTUAL_ENV", "PROJ_", "GDAL_", "GEOTIFF_", "CPL_", "QT_", "QGIS_")


def home() -> Path:
    """Where set-up keeps its environments. The file `current` names the one in use."""
    return Path(QgsApplication.qgisSettingsDirPath()) / "peas"


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def find_python() -> str:
    if named := os.environ.get(SETTING) or QgsSettings().value(
        f"Processing/Configuration/{SETTING}", "", str
    ):
        if not os.path.isfile(named):
            raise QgsProcessingException(
                tr(
                    "{} does not exist. Correct or clear PEAS_PYTHON, or the Python in Settings > "
                    "Options > Processing > Providers > PEAS."
                ).format(named)
            )
        return named
    current = home() / "current"
    if not current.exists() or not (python := python_in(home() / current.read_text())).exists():
        raise QgsProcessingException(
            tr(
                "PEAS is not set up yet. Choose Plugins > PEAS > Set up, or run peas:setup. "
                "It is needed only once."
            )
        )
    return str(python)


def engine_command(python: str, module: str) -> list[str]:
    """The command that runs one of the engine's modules, from the plugin's own folder."""
    code = f"import sys; sys.path[0] = sys.argv.pop(1); from peas_qgis.{module} import main; sys.exit(main())"
    return [python, "-X", "utf8", "-c", code, str(ROOT)]


def start(
    command: list[str], variables: dict[str, str] | None = None, **pipes: Any
) -> "subprocess.Popen[str]":
    return subprocess.Popen(  # nosec B603  # no shell, and the program is our own
        command,
        env={**_clean_environment(), **_proxy_variables(), **(variables or {})},
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        **pipes,
    )


def _clean_environment() -> dict[str, str]:
    prefix = Path(os.environ.get("OSGEO4W_ROOT") or QgsApplication.prefixPath())
    variables = {name: value for name, value in os.environ.items() if not name.upper().startswith(FOREIGN)}
    if len(prefix.parts) > 2 or sys.platform == "win32":  # QGIS has a folder of its own, and is not in /usr
        for name in {
            "PATH",
            "LD_LIBRARY_PATH",
            "SSL_CERT_FILE",
            "SSL_CERT_DIR",
            "CURL_CA_BUNDLE",
            "REQUESTS_CA_BUNDLE",
        } & set(variables):
            kept = [
                part
                for part in variables.pop(name).split(os.pathsep)
                if part and not Path(part).is_relative_to(prefix)
            ]
            variables |= {name: os.pathsep.join(kept)} if kept else {}
    return variables


def _proxy_variables() -> dict[str, str]:
    """QGIS's proxy, in the form that other programs read."""
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    if not proxy.hostName():
        return {}
    url = QUrl()
    url.setScheme("socks5" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http")
    url.setHost(proxy.hostName())
    url.setPort(proxy.port())
    if proxy.user():
        url.setUserName(proxy.user())
        url.setPassword(proxy.password())
    address = bytes(url.toEncoded()).decode()
    direct = ",".join(
        ["localhost", *(QUrl.fromUserInput(entry).host() for entry in manager.noProxyList() if entry)]
    )
    return {
        "http_proxy": address,
        "https_proxy": address,
        "HTTP_PROXY": address,
        "HTTPS_PROXY": address,
        "no_proxy": direct,
    }


def add_setting() -> None:
    from processing.core.ProcessingConfig import ProcessingConfig, Setting

    ProcessingConfig.settingIcons["PEAS"] = icon("peas")
    label = tr("Python with the engine's dependencies (leave empty to use the one that set-up made)")
    setting = Setting("PEAS", SETTING, label, "", valuetype=Setting.FILE)
    ProcessingConfig.addSetting(setting)
    setting.read()


def remove_setting() -> None:
    from processing.core.ProcessingConfig import ProcessingConfig

    ProcessingConfig.removeSetting(SETTING)
