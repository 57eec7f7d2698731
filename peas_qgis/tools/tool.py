"""A tool as the interfaces see it.

A tool is defined by one frozen dataclass. Its fields are its parameters, in the order of its dialog. Its
`about` holds its texts, and its `Result` lists the figures that it returns. An instance holds the checked
values of one run, in which an output is the path of a draft, or None if it is not wanted.
"""

import re
from dataclasses import dataclass, fields
from textwrap import fill
from typing import Any, get_args

from .parameter import Kind, Parameter


@dataclass(frozen=True)
class About:
    title: str
    group: str
    module: str  # where the tool's entry function is, which has the tool's Python name
    summary: str
    details: str
    example: str  # for the dialog
    arguments: str  # of an example call in Python
    tags: str


@dataclass(frozen=True)
class Figure:
    """A key of a tool's result."""

    name: str
    type: Any
    label: str

    @property
    def is_number(self) -> bool:
        return self.type in (int, float, float | None)


@dataclass(frozen=True)
class Tool(About):
    name: str
    definition: Any
    parameters: tuple[Parameter, ...]
    figures: tuple[Figure, ...]

    @classmethod
    def defined_by(cls, definition: Any) -> "Tool":
        name = re.sub("(?<=.)(?=[A-Z])", "-", definition.__name__).lower()
        described: dict[str, Parameter] = vars(definition)
        parameters = (described[field.name].for_field(field.name, field.type) for field in fields(definition))
        figures = (Figure(key, *get_args(hint)) for key, hint in definition.Result.__annotations__.items())
        return cls(
            **vars(definition.about),
            name=name,
            definition=definition,
            parameters=tuple(parameters),
            figures=tuple(figures),
        )

    @property
    def python_name(self) -> str:
        return self.name.replace("-", "_")

    @property
    def outputs(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.kind == Kind.OUTPUT]

    @property
    def docstring(self) -> str:
        """The text for the tool's Python function."""

        def section(title: str, entries: list[str]) -> str:
            lines = (fill(entry, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for entry in entries)
            return "\n".join([f"{title}:", *lines])

        arguments = [f"{p.name}: {p.label}{p.unit and f' ({p.unit})'}. {p.help}" for p in self.parameters]
        keys = [f"{output.name}: Its path, if it was written." for output in self.outputs]
        keys += [f"{figure.name}: {figure.label}." for figure in self.figures]
        sections = [
            self.summary,
            fill(self.details, 100),
            section("Args", arguments),
            section("Returns a dictionary of", keys),
            section("Example", [f"peas_qgis.{self.python_name}({self.arguments})"]),
        ]
        return "\n\n".join(sections)
