"""Print peas_qgis/__init__.pyi, the types of the Python functions. `make reference` saves it."""

import subprocess
import sys
from textwrap import indent

from peas_qgis.tools import TOOLS
from peas_qgis.tools.parameter import MANY, SOURCES, Kind, Parameter
from peas_qgis.tools.tool import Tool

HEAD = '''"""The types of the Python functions, generated from the catalogue by `make reference`."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypeAlias, TypedDict

from .errors import InputError as InputError

__version__: str

_Path: TypeAlias = str | PathLike[str]
'''
TYPES = {
    **dict.fromkeys([*SOURCES, Kind.MODEL, Kind.OUTPUT], "_Path"),
    **dict.fromkeys(MANY, "_Path | Sequence[_Path]"),
    **dict.fromkeys([Kind.FIELD, Kind.CRS], "str"),
    Kind.NUMBER: "float",
    Kind.INTEGER: "int",
    Kind.TEXT: "str | Sequence[str | int]",
    Kind.EXTENT: "str | Sequence[float]",
}


def argument(parameter: Parameter) -> str:
    annotation = f"Literal{list(parameter.choices)}" if parameter.choices else TYPES[parameter.kind]
    if parameter.required:
        return f"{parameter.name}: {annotation}"
    if parameter.default is None:
        return f"{parameter.name}: {annotation} | None = None"
    return f"{parameter.name}: {annotation} = {parameter.default!r}"


def function(tool: Tool) -> str:
    result = f"_{tool.definition.__name__}Result"
    keys = [f"{output.name}: str" for output in tool.outputs]
    for figure in tool.figures:
        keys.append(
            f"{figure.name}: {figure.type.__name__ if isinstance(figure.type, type) else figure.type}"
        )
    return "\n".join(
        [
            f"class {result}(TypedDict, total=False):",
            indent("\n".join(keys), "    "),
            f"def {tool.python_name}(*, {', '.join(map(argument, tool.parameters))}) -> {result}:",
            indent(f'"""{tool.docstring}\n"""', "    "),
        ]
    )


if __name__ == "__main__":
    stub = "\n\n".join([HEAD, *map(function, TOOLS.values())])
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "__init__.pyi"]
    subprocess.run(formatter, input=stub.encode(), check=True)
