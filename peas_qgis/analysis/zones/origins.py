"""Where a summary's figures came from. It records that in a tag, so that a report can say so."""

import json
from typing import Any, TypedDict

from ...tools.privacy import public_name
from ...tools.source import Source
from ...tools.tables import ZONES
from ...vector.reading import read_tags

ORIGINS = "PEAS_ORIGINS"


class Origin(TypedDict):
    role: str  # map, trees or cars
    prefix: str  # of its fields
    name: str
    tool: str | None  # that made it, with these parameters
    parameters: dict[str, Any]
    distance_m: float  # from zones that are lines


def origin_of(role: str, source: Source, tags: dict[str, str], prefix: str, distance_m: float) -> Origin:
    return {
        "role": role,
        "prefix": prefix,
        "name": public_name(str(source)),
        "tool": tags.get("PEAS_TOOL"),
        "parameters": json.loads(tags.get("PEAS_PARAMETERS", "{}")),
        "distance_m": distance_m,
    }


def read_origins(summary: Source) -> dict[str, Origin]:
    """By their prefix and role. A layer that is no summary, or is a copy of one, has none."""
    return json.loads(read_tags(summary, ZONES).get(ORIGINS, "{}"))
