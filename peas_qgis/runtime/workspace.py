"""Where a run does its work, and what its outputs record of it."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workspace:
    scratch: Path  # a folder for temporary files, on the first output's disk
    provenance: dict[str, str]  # tags for every output: the tool, the version and the parameters
    scheduler: str | None = None  # the address of a Dask cluster that computes the tiles
