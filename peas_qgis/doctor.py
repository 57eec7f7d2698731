"""`peas doctor`: what a bug report needs, with each library really loaded and the device really tried."""

import platform
import sys
from importlib import import_module
from typing import Any

from . import __version__
from .errors import InputError
from .runtime.folders import cache_folder

LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "rasterio",
    "pyarrow",
    "pyogrio",
    "shapely",
    "pyproj",
    "laspy",
    "cv2",
    "exactextract",
    "torch",
    "torchvision",
    "segmentation_models_pytorch",
)


def diagnose() -> dict[str, Any]:
    versions, problems = {}, []
    for name in LIBRARIES:
        try:
            versions[name] = getattr(import_module(name), "__version__", "present")
        except Exception as error:  # a broken library can raise anything
            problems.append(f"{name} cannot be loaded: {error}")
    report = {
        "peas": __version__,
        "python": f"{platform.python_version()} at {sys.executable}",
        "system": platform.platform(),
        "cache": str(cache_folder("")),
        "libraries": versions,
        "problems": problems,
    }
    return report if problems else report | _try_machine()


def _try_machine() -> dict[str, Any]:
    import numpy as np
    import psutil
    import rasterio

    from .cars.detector import open_detector
    from .nets.device import CPU, choose_device, present_gpu
    from .runtime.tiles import cores

    try:
        device, gpu_problem = choose_device(present_gpu() or "cpu"), None
    except InputError as error:
        device, gpu_problem = CPU, str(error)
    open_detector(None, device).anchors(np.zeros((64, 64, 3), np.uint8), 0.5)
    return {
        "gdal": rasterio.__gdal_version__,
        "cores": cores(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
        "device": device.label,
        "gpu_problem": gpu_problem,
    }
