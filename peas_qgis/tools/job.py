"""What a tool's function is given, and what it gives back."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

Result = dict[str, Any]


class Job(SimpleNamespace):
    """A tool's checked parameters, as attributes under their catalogue names.

    Inputs are `Source`s. Outputs are paths to write to, which get their real names once the tool has
    succeeded, or None if they are not wanted.
    """

    provenance: dict[str, str]  # tags for every output: the tool, the version and the parameters
    scratch: Path  # for temporary files, on the first output's disk
