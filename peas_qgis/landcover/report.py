"""The report of a training run."""

from dataclasses import dataclass, field

import numpy as np

from ..geo.bands import COLOUR_INFRARED, is_colour_infrared
from ..geo.styles import class_colours
from ..report import Report
from ..tools.job import Job
from .blocks import Blocks
from .stopping import Watch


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


def write_report(job: Job, story: Story, shown: Blocks, predicted: np.ndarray, bands: list[str]) -> None:
    report = Report("Training of a land cover model")
    report.text(_summary(story))
    report.text(
        f"The model's mean IoU against held-out labels is {story.agreement:.3f}, over the classes that "
        f"they hold: {', '.join(story.scored)}. Agreement with noisy labels is not "
        "accuracy: a model that is right where they are wrong scores lower for it. "
        "Use 'Assess a map' to measure accuracy."
    )
    report.heading("Curves")
    _plot_curves(report, story)
    if story.table:
        report.heading("Against the reference")
        report.text(
            "As in Table II of the PEAS paper. The reference was used for these scores and nothing else. "
            "The mean is over the classes that it holds."
        )
        report.table(
            ["", "mIoU", *story.names.values()], ([name, *scores] for name, scores in story.table.items())
        )
    report.heading("Held-out patches")
    palette = np.full((256, 3), 255, np.uint8)
    palette[: len(story.names)] = [colour[:3] for colour in class_colours(story.names).values()]
    columns = []
    for index, prediction in enumerate(predicted):
        pixels, labels = (array[shown.core] for array in shown.load(index))
        rgb = pixels[..., _shown_bands(bands)]
        columns.append(
            np.vstack(
                [
                    np.pad(p, [(0, 4), (0, 4), (0, 0)], constant_values=255)
                    for p in (rgb, palette[labels], palette[prediction])
                ]
            )
        )
    report.picture(
        np.hstack(columns),
        "From top to bottom: imagery, labels (white where there are none) and the model's map.",
    )
    report.save(job.report, job.provenance)


def _shown_bands(bands: list[str]) -> list[int]:
    """The bands to show as red, green and blue. Colour-infrared gets its usual look, with red foliage."""
    if is_colour_infrared(bands):
        return [bands.index(name) for name in COLOUR_INFRARED]
    return [0, 1, 2] if len(bands) >= 3 else [0, 0, 0]


def _summary(story: Story) -> str:
    watch = story.watch
    sentences = [
        f"Learning slowed at epoch {watch.endpoint}, which PEAS takes as the end of early learning."
        if watch.triggered
        else f"Learning had not slowed by epoch {watch.endpoint}, the limit, so that was taken as the "
        "end of early learning.",
        f"Of epochs {watch.zone[0]} to {watch.zone[-1]}, those that agreed best with held-out labels "
        f"were {', '.join(map(str, watch.peaks))}.",
        "They were folded into one network." if story.refined else "The model averages their predictions.",
    ]
    if story.cleaned is not None:
        sentences.append(
            f"The labels were noisy, so {story.cleaned:.0%} of them were corrected, and the network was "
            "refined on the result."
        )
    elif story.refined:
        sentences.append(
            "The labels were consistent enough to need no cleaning, and the network was refined on them."
        )
    return " ".join(sentences)


def _plot_curves(report: Report, story: Story) -> None:
    watch = story.watch
    epochs = np.arange(1, len(watch.training) + 1)
    with report.plot(
        "Epoch", "Mean IoU", "Agreement with the labels in each epoch of early learning."
    ) as axes:
        axes.axvspan(watch.zone[0] - 0.5, watch.zone[-1] + 0.5, color="0.94", label="Buffer")
        axes.axvline(watch.endpoint or 0, color="0.4", linewidth=1, label="Endpoint")
        axes.plot(epochs, watch.training, color="C0", label="Training")
        if watch.curve:
            axes.plot(epochs, watch.curve.f(epochs), "--", color="C0", linewidth=1, label="Fitted curve")
        axes.plot(epochs, watch.validation, color="C1", label="Validation")
        axes.plot(
            watch.peaks,
            [watch.validation[epoch - 1] for epoch in watch.peaks],
            "o",
            color="C3",
            label="Peaks",
        )
        if story.reference_mious:
            axes.plot(epochs, story.reference_mious, color="C2", label="Against the reference")
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
