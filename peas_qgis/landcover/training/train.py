"""`train-land-cover`: learn from noisy labels until the PEAS stop, and fuse the peaks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ...errors import InputError
from ...geo.codes import NODATA
from ...nets.device import choose_training_device
from ...raster.classes.layers import ClassInput
from ...raster.imagery.opening import ImageryInput
from ...runtime.progress import stage
from ...runtime.workspace import Workspace
from ...tools.landcover import TrainLandCover
from ...tools.source import Source
from ...vector.area import AreaOfInterest
from ..architecture import SLIM_ARCHITECTURE, LandCoverArchitecture
from ..models import open_model
from ..pretrained import DINO
from .dataset import open_ground, with_bands
from .learning import check_memory, first_network
from .recipes import DINO_RECIPE, PAPER_RECIPE, SLIM_RECIPE
from .reference import reference_ground, scored_outline
from .report import Story, write_land_cover_report
from .stages import TrainingRun
from .stopping import Watch


def train_land_cover(params: TrainLandCover, workspace: Workspace) -> TrainLandCover.Result:
    given = open_model(params.model)[0] if params.model else None
    is_paper, has_encoder = params.recipe == "paper", params.encoder != "none"
    start = given or (open_model(None)[0] if has_encoder and not is_paper else None)
    plain = LandCoverArchitecture(network="plain", width=params.width)
    architecture = start.architecture if start else plain if is_paper else SLIM_ARCHITECTURE
    is_dino = architecture.network == "dino"
    recipe = DINO_RECIPE if is_dino else PAPER_RECIPE if is_paper else SLIM_RECIPE
    recipe = recipe.resized(params.batch_size, params.steps)
    if is_dino and params.encoder not in ("hub", "none"):
        DINO.fetch(Path(params.encoder).expanduser())

    imagery = ImageryInput(
        params.imagery, params.bands, AreaOfInterest(params.area, params.extent), workspace.scratch
    )
    labels = ClassInput(params.labels, "labels", params.class_field, params.class_names)
    resolution_m = params.resolution or (given.resolution_m if given else None)
    known = given.classes if given and given.architecture.tones else None  # The starter has no tones.
    ground, legend = open_ground(imagery, labels, params.between, resolution_m, known)
    ground, names = with_bands(ground, given, is_dino), legend.merged()[1]
    torch.manual_seed(params.seed)
    rng, device = np.random.default_rng(params.seed), choose_training_device(params.device)
    with stage(0, 0.02):
        run = TrainingRun(ground, names, architecture, recipe, device, workspace.scratch, rng)
        _check_labels(run, params.imagery[0], params.labels)
        check_memory(recipe, architecture, len(run.blocks), device)
        if params.reference:
            reference = replace(labels, source=params.reference, parameter="reference")
            wanted = scored_outline(params.reference_area, ground, bool(params.area), run.held_out)
            run.add_reference(*reference_ground(reference, wanted, ground, legend, recipe.core_px))

    watch = Watch(
        params.slowdown, params.buffer, params.peaks, recipe.least_epochs, recipe.patience, recipe.most_epochs
    )
    is_distilled, is_refined = is_dino and params.recipe == "fast", not (is_dino or is_paper)
    with stage(0.02, 0.45 if is_distilled else 0.98):
        if start and is_dino:
            with stage(0, 0.7):
                run.encode(start)
        with stage(0.7 if is_dino else 0, 1):
            network = first_network(architecture, len(run.bands), list(names.values()), start)
            run.learn(network, watch, params.epochs or 0, is_refined)
    if is_distilled and run.view_encoder:
        with stage(0.45, 0.98):
            run.distil(
                run.view_encoder,
                SLIM_RECIPE.resized(params.batch_size, params.steps),
                params.encoder == "hub",
            )
    run.model().save(params.output, workspace.provenance)

    story = Story.of(run, watch, is_refined, is_distilled)
    if params.report:
        write_land_cover_report(params.report, workspace.provenance, story, run)
    result: TrainLandCover.Result = {
        "validation_miou": story.agreement,
        "miou_classes": story.scored,
        "endpoint": watch.zone[-1] - watch.b,
        "peaks": watch.peaks,
    }
    if story.reference_table:
        result["reference_miou"] = {name: scores[0] for name, scores in story.reference_table.items()}
    return result


def _check_labels(run: TrainingRun, imagery: Source, labels: Source) -> None:
    if not len(run.blocks) or not len(run.validation):
        raise InputError(
            f"{imagery} is blank where {labels} has labels. Check that they show the same place."
        )
    if len(set(np.unique(run.blocks.core_labels())) - {NODATA}) < 2:
        raise InputError(
            f"{labels} has only one class on this ground, so there is nothing to learn. Label a second, or "
            f"widen the area."
        )
