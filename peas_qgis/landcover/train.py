"""`train-land-cover`: learn until the PEAS stop, fuse the peaks and, by default, clean and refine."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
import torch
from safetensors.torch import load_file

from ..errors import InputError
from ..geo.classes import NODATA
from ..nets.device import Device, choose_training_device
from ..nets.modelfile import Model, load_model, weights_of
from ..progress import log, stage
from ..tools.job import Job, Result
from .blocks import Blocks, split_ground, store_blocks
from .cleaning import clean_labels
from .encoder import load_encoder
from .ground import open_ground
from .hindsight import Hindsight, open_hindsight
from .mapping import TASK
from .networks import Fusion, SlimUnet, build_network, restore_members
from .recipes import Recipe, choose_recipe
from .report import Story, write_report
from .stopping import Watch
from .tones import record_tones
from .trainer import Trainer

# A network that has finished early learning and agrees with its labels less than this has noisy labels.
# Cleaning mends those, and would blunt good ones.
NOISY_BELOW = 0.65
VALIDATION_BLOCKS = 64
USUAL_ENDPOINT = 10  # for the progress bar, until the real one is known
PLAIN_BYTES = 110  # of memory in training, for each pixel and each unit of the plain network's width


def train_land_cover(job: Job) -> Result:
    recipe, architecture = choose_recipe(job)
    start = load_model(Path(job.model.path), TASK) if job.model else None
    ground, names = open_ground(job, start)
    rng, bands = np.random.default_rng(job.seed), ground.dates[0].names
    torch.manual_seed(job.seed)
    with stage(0, 0.03):
        cores, held_out = split_ground(ground, recipe.patch_px, rng)
        training = store_blocks(ground, cores, recipe.patch_px, job.scratch / "training", held_out)
        validation = store_blocks(
            ground, held_out[:VALIDATION_BLOCKS], recipe.patch_px, job.scratch / "validation", []
        )
    _check_classes(job, training, validation)
    held_out_ground = shapely.union_all([core.outline for core in held_out])
    hindsight = (
        open_hindsight(job, ground, names, held_out_ground, recipe.patch_px) if job.reference else None
    )

    architecture = start.architecture if start else architecture
    device = choose_training_device(job.device)
    _check_memory(recipe, architecture, len(training), device)
    trainer = Trainer(
        _first_network(job, architecture, len(bands), names, start), len(names), recipe, device, rng
    )
    log.info(f"Training on {len(training)} blocks, and validating on {len(validation)}")
    watch = Watch(
        job.slowdown, job.buffer, job.peaks, recipe.least_epochs, recipe.patience, recipe.most_epochs
    )
    early = 0.35 if recipe.refining_epochs else 0.98
    with stage(0.03, early):
        _learn_early(job, trainer, watch, training, validation, hindsight)
    peaks = [_checkpoint(job, epoch) for epoch in watch.peaks]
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
    architecture = {**architecture, "members": len(members), "tones": record_tones(ground.dates[0], cores)}
    model = Model(TASK, architecture, bands, resolution_m, names, weights)
    model.save(job.output, job.provenance)

    final = Trainer(Fusion(restore_members(model)), len(names), recipe, device, rng)
    held_out_labels = np.unique(validation.core_labels())
    scored = [name for index, name in enumerate(names.values()) if index in held_out_labels]
    story = Story(watch, names, final.score(validation), scored, cleaned, bool(recipe.refining_epochs))
    result: Result = {
        "validation_miou": story.agreement,
        "miou_classes": scored,
        "endpoint": watch.endpoint,
        "peaks": watch.peaks,
    }
    if hindsight:
        story.reference_mious = hindsight.mious
        story.table = {
            **hindsight.table(watch),
            "This model": hindsight.scores(final.predict_cores(hindsight.blocks).argmax(axis=3)),
        }
        result["reference_miou"] = {name: scores[0] for name, scores in story.table.items()}
    if job.report:
        shown = validation.few(6)
        write_report(job, story, shown, final.predict_cores(shown).argmax(axis=3), bands)
    return result


def _checkpoint(job: Job, epoch: int) -> Path:
    return job.scratch / f"epoch-{epoch}.safetensors"


def _learn_early(
    job: Job,
    trainer: Trainer,
    watch: Watch,
    training: Blocks,
    validation: Blocks,
    hindsight: Hindsight | None,
) -> None:
    recipe, done = trainer.recipe, 0.0
    while not watch.done or len(watch.training) < (job.epochs or 0):
        epoch = len(watch.training) + 1
        expected = max((watch.endpoint or max(epoch, USUAL_ENDPOINT)) + watch.b, job.epochs or 0)
        with stage(done, done := done + (1 - done) / (expected - epoch + 1)):
            agreement = trainer.train(training, np.full(recipe.steps, recipe.rate))
        if not watch.done:
            trainer.save(_checkpoint(job, epoch))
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
    job: Job, architecture: dict[str, Any], bands: int, names: dict[int, str], start: Model | None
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
        load_encoder(network, job.encoder)
    return network


def _check_classes(job: Job, training: Blocks, validation: Blocks) -> None:
    if not len(training) or not len(validation):
        raise InputError(
            f"{job.imagery[0]} is blank where {job.labels} has labels. Check that they show the same place."
        )
    if np.count_nonzero(training.count_labels()[:NODATA]) < 2:
        raise InputError(
            f"{job.labels} has only one class on this ground, so there is nothing to learn. "
            "Label a second, or widen the area."
        )


def _check_memory(recipe: Recipe, architecture: dict[str, Any], blocks: int, device: Device) -> None:
    needed = PLAIN_BYTES * architecture.get("width", 0) * min(recipe.batch, blocks) * recipe.patch_px**2
    if needed > (free := device.free_bytes()):
        raise InputError(
            f"The paper's recipe needs about {needed / 2**30:.0f} GiB here, and {free / 2**30:.0f} are free. "
            "Lower `batch_size` or `width`, or use the default `recipe`."
        )
