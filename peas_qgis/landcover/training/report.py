"""The report of a training run."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...geo.codes import NODATA
from ...geo.scores import confusion, miou
from ...present.report import new_chart, write_report
from ...present.styles import class_colours
from ...raster.imagery.bands import COLOUR_INFRARED, is_colour_infrared
from .stages import TrainingRun
from .stopping import Watch

if TYPE_CHECKING:
    from matplotlib.axes import Axes


SHOWN_PATCHES, GAP_PX = 6, 4


@dataclass(frozen=True)
class Story:
    """How a run went."""

    watch: Watch
    names: list[str]
    matrix: np.ndarray  # the model's confusion with the held-out labels
    cleaned_share: float | None
    is_refined: bool
    is_distilled: bool
    reference_mious: list[float]
    reference_table: dict[str, list[float]]

    @classmethod
    def of(cls, run: TrainingRun, watch: Watch, is_refined: bool, is_distilled: bool) -> "Story":
        matrix = confusion(run.predict(run.validation), run.validation.core_labels(), len(run.names))
        mious, table = [], {}
        if reference := run.reference:
            mious = reference.mious
            table = reference.table(watch) | {"This model": reference.scores(run.predict(reference.blocks))}
        return cls(
            watch, list(run.names.values()), matrix, run.cleaned_share, is_refined, is_distilled, mious, table
        )

    @property
    def agreement(self) -> float:
        return miou(self.matrix)

    @property
    def scored(self) -> list[str]:
        """The classes that the held-out labels have."""
        return list(compress(self.names, self.matrix.sum(axis=0) > 0))


def write_land_cover_report(path: Path, provenance: dict[str, str], story: Story, run: TrainingRun) -> None:
    palette = np.full((NODATA + 1, 3), 255, np.uint8)
    palette[: len(run.names)] = [colour[:3] for colour in class_colours(run.names).values()]
    shown, columns = run.validation.few(SHOWN_PATCHES), []
    for block, prediction in zip(shown, run.predict(shown), strict=True):
        core = block.centre(shown.core_px)
        pictures = core.pixels[..., _shown_bands(run.bands)], palette[core.labels], palette[prediction]
        gap = [(0, GAP_PX), (0, GAP_PX), (0, 0)]
        columns.append(np.vstack([np.pad(picture, gap, constant_values=255) for picture in pictures]))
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
