"""`train-land-cover`: learn until the PEAS stop, fuse the peaks and, by default, clean and refine."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
import torch
from safetensors.torch import load_file

from ...errors import InputError
from ...geo.codes import NODATA
from ...nets.device import Device, choose_training_device
from ...nets.modelfile import Model, load_model, weights_of
from ...raster.classes.layers import ClassInput
from ...raster.imagery.opening import ImageryInput
from ...runtime.progress import log, stage
from ...runtime.workspace import Workspace
from ...tools.landcover import TrainLandCover
from ...tools.source import Source
from ...vector.area import AreaOfInterest
from ..architecture import LandCoverArchitecture, LandCoverModel
from ..networks import Fusion, SlimUnet, build_network, restore_members
from ..tones import record_tones
from .blocks import Blocks, split_ground, store_blocks
from .cleaning import clean_labels
from .dataset import Labelling, open_ground
from .encoder import load_encoder
from .recipes import RECIPES, Recipe
from .reference import Hindsight, open_hindsight
from .report import Story, write_land_cover_report
from .stopping import Watch
from .trainer import Trainer

# A network that has finished early learning and agrees with its labels less than this has noisy labels.
# Cleaning mends those, and would blunt good ones.
NOISY_BELOW = 0.65
VALIDATION_BLOCKS = 64
USUAL_ENDPOINT = 10  # for the progress bar, until the real one is known
PLAIN_BYTES = 110  # of memory in training, for each pixel and each unit of the plain network's width


def train_land_cover(params: TrainLandCover, workspace: Workspace) -> TrainLandCover.Result:
    recipe = RECIPES[params.recipe]
    recipe = replace(recipe, batch=params.batch_size or recipe.batch, steps=params.steps or recipe.steps)
    architecture = LandCoverArchitecture(
        network=recipe.network, width=params.width if recipe.network == "plain" else None
    )
    start = load_model(Path(params.model.path), LandCoverArchitecture) if params.model else None
    imagery = ImageryInput(
        params.imagery, params.bands, AreaOfInterest(params.area, params.extent), workspace.scratch
    )
    labels = ClassInput(params.labels, "labels", params.class_field, params.class_names)
    reference = replace(labels, source=params.reference, parameter="reference") if params.reference else None
    labelling = Labelling(labels, params.between, reference)
    ground, names = open_ground(imagery, labelling, params.resolution, start)
    rng, bands = np.random.default_rng(params.seed), ground.dates[0].names
    torch.manual_seed(params.seed)
    with stage(0, 0.03):
        cores, held_out = split_ground(ground, recipe.patch_px, rng)
        training = store_blocks(ground, cores, recipe.patch_px, workspace.scratch / "training", held_out)
        validation = store_blocks(
            ground, held_out[:VALIDATION_BLOCKS], recipe.patch_px, workspace.scratch / "validation", []
        )
    _check_classes(params.imagery[0], params.labels, training, validation)
    held_out_ground = shapely.union_all([core.outline for core in held_out])
    hindsight = (
        open_hindsight(
            labelling,
            params.reference_area,
            ground,
            names,
            None if params.area else held_out_ground,
            recipe.patch_px,
            workspace.scratch / "reference",
        )
        if params.reference
        else None
    )

    architecture = start.architecture if start else architecture
    device = choose_training_device(params.device)
    _check_memory(recipe, architecture, len(training), device)
    trainer = Trainer(
        _first_network(params.encoder, architecture, len(bands), names, start),
        architecture,
        len(names),
        recipe,
        device,
        rng,
    )
    log.info(f"Training on {len(training)} blocks, and validating on {len(validation)}")
    watch = Watch(
        params.slowdown, params.buffer, params.peaks, recipe.least_epochs, recipe.patience, recipe.most_epochs
    )
    early = 0.35 if recipe.refining_epochs else 0.98
    with stage(0.03, early):
        _learn_early(workspace.scratch, params.epochs, trainer, watch, training, validation, hindsight)
    peaks = [_checkpoint(workspace.scratch, epoch) for epoch in watch.peaks]
    log.info(f"Early learning ended at epoch {watch.endpoint}. Peaks: {', '.join(map(str, watch.peaks))}")

    cleaned = None
    if recipe.refining_epochs:
        with stage(early, 0.98):
            cleaned = _refine(trainer, peaks, training)
        members = [weights_of(trainer.network)]
    else:
        members = [{name: weight.numpy() for name, weight in load_file(path).items()} for path in peaks]
    weights = {
        f"{number}.{name}": weight for number, member in enumerate(members) for name, weight in member.items()
    }
    resolution_m = round(ground.region.grid.cell_m, 6)
    architecture = replace(architecture, members=len(members), tones=record_tones(ground.dates[0], cores))
    model = Model(architecture, bands, resolution_m, names, weights)
    model.save(params.output, workspace.provenance)

    final = Trainer(Fusion(restore_members(model)), architecture, len(names), recipe, device, rng)
    held_out_labels = np.unique(validation.core_labels())
    scored = [name for index, name in enumerate(names.values()) if index in held_out_labels]
    story = Story(watch, names, final.score(validation), scored, cleaned, bool(recipe.refining_epochs))
    result: TrainLandCover.Result = {
        "validation_miou": story.agreement,
        "miou_classes": scored,
        "endpoint": watch.endpoint or 0,
        "peaks": watch.peaks,
    }
    if hindsight:
        story.reference_mious = hindsight.mious
        story.table = {
            **hindsight.table(watch),
            "This model": hindsight.scores(final.predict_cores(hindsight.blocks).argmax(axis=3)),
        }
        result["reference_miou"] = {name: scores[0] for name, scores in story.table.items()}
    if params.report:
        shown = validation.few(6)
        write_land_cover_report(
            params.report,
            workspace.provenance,
            story,
            shown,
            final.predict_cores(shown).argmax(axis=3),
            bands,
        )
    return result


def _checkpoint(scratch: Path, epoch: int) -> Path:
    return scratch / f"epoch-{epoch}.safetensors"


def _learn_early(
    scratch: Path,
    least_epochs: int | None,
    trainer: Trainer,
    watch: Watch,
    training: Blocks,
    validation: Blocks,
    hindsight: Hindsight | None,
) -> None:
    recipe, done = trainer.recipe, 0.0
    while not watch.done or len(watch.training) < (least_epochs or 0):
        epoch = len(watch.training) + 1
        expected = max((watch.endpoint or max(epoch, USUAL_ENDPOINT)) + watch.b, least_epochs or 0)
        with stage(done, done := done + (1 - done) / (expected - epoch + 1)):
            agreement = trainer.train(training, np.full(recipe.steps, recipe.rate))
        if not watch.done:
            trainer.save(_checkpoint(scratch, epoch))
        watch.record(agreement, trainer.score(validation))
        log.info(
            f"Epoch {epoch}: mIoU against the labels {agreement:.3f} in training, "
            f"{watch.validation[-1]:.3f} in validation"
        )
        if hindsight:
            hindsight.record(trainer.predict_cores(hindsight.blocks))


def _refine(trainer: Trainer, peaks: list[Path], training: Blocks) -> float | None:
    """Fold the peaks, clean noisy labels, and train on at a falling rate. Returns the share cleaned."""
    recipe, cleaned = trainer.recipe, None
    with stage(0, 0.01):
        trainer.fold(peaks, training)
    if trainer.score(training.few(VALIDATION_BLOCKS)) < NOISY_BELOW:
        with stage(0.01, 0.05):
            cleaned = clean_labels(training, trainer.predict)
        log.info(f"The labels are noisy. Cleaning changed {cleaned:.1%} of them")
    log.info("Refining the fused network")
    along = np.linspace(0, 1, recipe.refining_epochs * recipe.steps + 2)[1:-1]
    with stage(0.05, 1):
        trainer.train(training, recipe.rate * np.minimum(np.minimum(20 * along, 1), 1.5 * (1 - along)))
    return cleaned


def _first_network(
    encoder: str,
    architecture: LandCoverArchitecture,
    bands: int,
    names: dict[int, str],
    start: LandCoverModel | None,
) -> torch.nn.Module:
    network = build_network(architecture, bands, len(names))
    if start:
        # With other classes, the layers that depend on their number start afresh.
        fresh = network.state_dict()
        network.load_state_dict(
            {k: w for k, w in restore_members(start)[0].state_dict().items() if w.shape == fresh[k].shape},
            strict=False,
        )
    elif isinstance(network, SlimUnet):
        load_encoder(network, encoder)
    return network


def _check_classes(imagery: Source, labels: Source, training: Blocks, validation: Blocks) -> None:
    if not len(training) or not len(validation):
        raise InputError(
            f"{imagery} is blank where {labels} has labels. Check that they show the same place."
        )
    if np.count_nonzero(training.count_labels()[:NODATA]) < 2:
        raise InputError(
            f"{labels} has only one class on this ground, so there is nothing to learn. "
            "Label a second, or widen the area."
        )


def _check_memory(recipe: Recipe, architecture: LandCoverArchitecture, blocks: int, device: Device) -> None:
    needed = PLAIN_BYTES * (architecture.width or 0) * min(recipe.batch, blocks) * recipe.patch_px**2
    if needed > (free := device.free_bytes()):
        raise InputError(
            f"The paper's recipe needs about {needed / 2**30:.0f} GiB here, and {free / 2**30:.0f} are free. "
            "Lower `batch_size` or `width`, or use the default `recipe`."
        )
