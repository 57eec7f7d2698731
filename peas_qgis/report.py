"""Self-contained HTML reports. Every piece of text passes through `escape` here, so it stays text."""

import base64
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HEAD = '<!doctype html><html lang="en"><meta charset="utf-8">'
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 56em; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em } h2 { font-size: 1.15em; margin-top: 1.8em }
table { border-collapse: collapse; margin: 1em 0; display: block; overflow-x: auto }
img { max-width: 100% }
td, th { padding: .25em .9em; border-bottom: 1px solid #ddd; text-align: right }
td:first-child, th:first-child { text-align: left } th { border-bottom: 2px solid #999 }
figure { margin: 1em 0 } figcaption, footer { color: #666; font-size: .9em }
footer { margin-top: 3em; overflow-wrap: anywhere }
"""


class Report:
    def __init__(self, title: str) -> None:
        self.title = title
        self.parts = [f"<h1>{escape(title)}</h1>"]

    def heading(self, text: str) -> None:
        self.parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self.parts.append(f"<p>{escape(text)}</p>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
        lines += ["".join(f"<td>{escape(_format(cell))}</td>" for cell in row) for row in rows]
        self.parts.append("<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>")

    def confusion(self, matrix: np.ndarray, names: Sequence[str], rows: str) -> None:
        """A confusion matrix whose columns are the reference."""
        header = [f"{rows} ↓  Reference →", *names, "Total"]
        self.table(
            header, ([name, *row.tolist(), row.sum().item()] for name, row in zip(names, matrix, strict=True))
        )

    def picture(self, pixels: np.ndarray, caption: str) -> None:
        import cv2

        self._figure(
            cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes(),
            "jpeg",
            caption,
        )

    @contextmanager
    def plot(self, x_label: str, y_label: str, caption: str) -> Iterator["Axes"]:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8.4, 3.8), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        figure.savefig(png := io.BytesIO(), format="png", dpi=110, metadata={"Software": None})
        self._figure(png.getvalue(), "png", caption)

    def save(self, path: Path, provenance: dict[str, str]) -> None:
        made = f"PEAS {provenance['PEAS_VERSION']}, {provenance['PEAS_TOOL']} {provenance['PEAS_PARAMETERS']}"
        head = f"{HEAD}<title>{escape(self.title)}</title><style>{STYLE}</style>"
        path.write_text("\n".join([head, *self.parts, f"<footer>{escape(made)}</footer></html>"]), "utf-8")

    def _figure(self, data: bytes, kind: str, caption: str) -> None:
        image = (
            f'<img alt="{escape(caption)}" src="data:image/{kind};base64,{base64.b64encode(data).decode()}">'
        )
        self.parts.append(f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>")


def _format(cell: object) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "\N{EN DASH}"
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
