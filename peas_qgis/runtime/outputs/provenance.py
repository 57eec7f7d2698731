"""What every output records of the run that made it."""

import json
import os
from typing import Any

from ... import __version__
from ...tools.privacy import public_name, redact
from ...tools.source import Source
from ...tools.tool import Tool


def provenance(tool: Tool, values: dict[str, Any]) -> dict[str, str]:
    """Inputs are recorded by name alone: an output that is shared must not show its maker's folders."""
    private = {parameter.name for parameter in tool.outputs} | {"scheduler"}
    given = {name: _public(value) for name, value in values.items() if name not in private}
    parameters = {name: value for name, value in given.items() if value is not None}
    return {
        "PEAS_TOOL": tool.name,
        "PEAS_VERSION": __version__,
        "PEAS_PARAMETERS": json.dumps(parameters, ensure_ascii=False),
    }


def _public(value: Any) -> Any:
    if isinstance(value, list):
        return [_public(item) for item in value]
    if isinstance(value, Source):
        return public_name(str(value))
    if isinstance(value, str):
        is_path = os.path.isabs(value) or os.path.exists(os.path.expanduser(value))
        return public_name(value) if is_path else redact(value)
    return value
