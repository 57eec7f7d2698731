"""The report of a training run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...present.report import new_chart, write_report
from ...present.styles import class_colours
from ...raster.imagery.bands import COLOUR_INFRARED, is_colour_infrared
from .blocks import Blocks
from .stopping import Watch

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass
class Story:
    watch: Watch
    names: dict[int, str]
    agreement: float  # of the final model with the validation labels
    scored: list[str]  # the classes that those hold
    cleaned: float | None
    refined: bool
    reference_mious: list[float] = field(default_factory=list)
    table: dict[str, list[float]] = field(default_factory=dict)


def write_land_cover_report(
    path: Path,
    provenance: dict[str, str],
    story: Story,
    shown: Blocks,
    predicted: np.ndarray,
    bands: list[str],
) -> None:
    palette = np.full((256, 3), 255, np.uint8)
    palette[: len(story.names)] = [colour[:3] for colour in class_colours(story.names).values()]
    columns = []
    for index, prediction in enumerate(predicted):
        pixels, labels = (array[shown.core] for array in shown.load(index))
        pictures = pixels[..., _shown_bands(bands)], palette[labels], palette[prediction]
        columns.append(
            np.vstack([np.pad(p, [(0, 4), (0, 4), (0, 0)], constant_values=255) for p in pictures])
        )
    write_report(
        path,
        "land_cover_training",
        provenance,
        story=story,
        curves=_curves(story),
        patches=np.hstack(columns),
    )


def _shown_bands(bands: list[str]) -> list[int]:
    """The bands to show as red, green and blue. Colour-infrared gets its usual look, with red foliage."""
    if is_colour_infrared(bands):
        return [bands.index(name) for name in COLOUR_INFRARED]
    return [0, 1, 2] if len(bands) >= 3 else [0, 0, 0]


def _curves(story: Story) -> "Axes":
    watch = story.watch
    epochs = np.arange(1, len(watch.training) + 1)
    axes = new_chart("Epoch", "Mean IoU")
    axes.axvspan(watch.zone[0] - 0.5, watch.zone[-1] + 0.5, color="0.94", label="Buffer")
    axes.axvline(watch.endpoint or 0, color="0.4", linewidth=1, label="Endpoint")
    axes.plot(epochs, watch.training, color="C0", label="Training")
    if watch.curve:
        axes.plot(epochs, watch.curve.f(epochs), "--", color="C0", linewidth=1, label="Fitted curve")
    axes.plot(epochs, watch.validation, color="C1", label="Validation")
    axes.plot(
        watch.peaks, [watch.validation[epoch - 1] for epoch in watch.peaks], "o", color="C3", label="Peaks"
    )
    if story.reference_mious:
        axes.plot(epochs, story.reference_mious, color="C2", label="Against the reference")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return axes
