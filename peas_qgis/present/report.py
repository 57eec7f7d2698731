"""Self-contained HTML reports, from the templates beside this file. They escape every value."""

import base64
import io
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .scales import as_hex

if TYPE_CHECKING:
    from matplotlib.axes import Axes

JPEG_QUALITY = 92


def write_report(path: Path, template: str, provenance: dict[str, str], **values: Any) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(
        figure=_as_figure,
        picture=_picture_address,
        chart=_chart_address,
        drawing=_drawing_address,
        hex=as_hex,
        format=format,
    )
    environment.globals.update(zip=zip)
    page = environment.get_template(f"{template}.html").render(provenance=provenance, **values)
    path.write_text(page, "utf-8")


def new_chart(x_label: str, y_label: str) -> "Axes":
    """Axes to draw on, which a template shows through its `chart` filter."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=(8.4, 3.8), dpi=110, layout="constrained").add_subplot(
        xlabel=x_label, ylabel=y_label
    )
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _chart_address(axes: Any) -> str:
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return _drawing_address(axes)


def _drawing_address(axes: Any) -> str:
    axes.figure.savefig(png := io.BytesIO(), format="png", metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def _picture_address(rgb: np.ndarray) -> str:
    import cv2

    _, jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _as_figure(value: object) -> str:
    """A score to three places, a count with its thousands apart, and a dash for what is unknown."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int | np.integer) else str(value)
