"""Print docs/tools.md from the catalogue. `make reference` saves it."""

from collections import Counter

from peas_qgis.tools import TOOLS
from peas_qgis.tools.parameter import Kind, Parameter

INTRODUCTION = """# Tools

This page is generated from the catalogue by `make reference`.

| Interface | Tool | Parameter |
|---|---|---|
| Command line | `peas lidar-labels` | `--tree-height 3` |
| Python | `peas_qgis.lidar_labels` | `tree_height=3` |
| Processing | `peas:lidarlabels` | `TREE_HEIGHT` |

In Processing, a parameter for points or imagery takes a layer, and its twin, such as `IMAGERY_FOLDER`,
takes a folder in its place. `peas:trainlandcover` takes further dates as `OTHER_DATES`. Elsewhere, an input
may be followed by `|layername=NAME` or `|crs=EPSG:2154`. In every interface, a GeoPackage output may be
followed by `|layername=NAME`. Required parameters are in bold.
"""


def table(parameters: list[Parameter]) -> str:
    rows = ["| Parameter | Default | Meaning |", "|---|---|---|"]
    for p in parameters:
        name = f"**`{p.name}`**" if p.required else f"`{p.name}`"
        limits = (
            f" From {p.limits[0]:.10g} to {p.limits[1]:.10g}."
            if p.kind in (Kind.NUMBER, Kind.INTEGER)
            else ""
        )
        label = f"{p.label} ({p.unit or p.suffix})" if p.unit or p.suffix else p.label
        rows.append(f"| {name} | {'' if p.default is None else p.default} | {label}. {p.help}{limits} |")
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    uses = Counter(parameter for tool in TOOLS.values() for parameter in tool.parameters)
    shared = [p for p, count in uses.items() if count > 2 and not p.required]
    print(INTRODUCTION, "## Shared parameters\n", table(shared), sep="\n", end="")
    for tool in TOOLS.values():
        print(f"\n## {tool.name}\n\n**{tool.title}.** {tool.summary} {tool.details}\n")
        print(table([p for p in tool.parameters if p not in shared]))
        print("Also takes " + ", ".join(f"`{p.name}`" for p in tool.parameters if p in shared) + ".")
        print(
            "\n| Result | Meaning |\n|---|---|",
            *(f"| `{f.name}` | {f.label} |" for f in tool.figures),
            sep="\n",
        )
