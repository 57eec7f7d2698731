"""PEAS maps trees, buildings and cars without hand labels.

Each tool is a function of keywords that returns a dictionary of its outputs and figures:

    peas_qgis.lidar_labels(points="survey/", output="labels.tif")

The functions are made from the catalogue. `make reference` writes their types to `__init__.pyi`.
"""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from .errors import InputError
from .tools import TOOLS
from .tools.tool import Tool

__version__ = "0.1.0"


def _function(tool: Tool) -> Callable[..., dict[str, Any]]:
    signature = Signature(
        [
            Parameter(p.name, Parameter.KEYWORD_ONLY, default=Parameter.empty if p.required else p.default)
            for p in tool.parameters
        ]
    )

    def function(**arguments: Any) -> dict[str, Any]:
        from .runtime.run import run

        return run(tool, signature.bind(**arguments).arguments)

    function.__name__ = function.__qualname__ = tool.python_name
    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__doc__ = tool.docstring
    return function


_FUNCTIONS = {tool.python_name: _function(tool) for tool in TOOLS.values()}
globals().update(_FUNCTIONS)
__all__ = ["InputError", *_FUNCTIONS]  # noqa: PLE0604
