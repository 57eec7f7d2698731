"""Learning from noisy labels: train until the PEAS stop, and fuse the peaks."""

import copy
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from ...errors import InputError
from ...nets.device import Device
from ...raster.classes.legend import find_code
from ...runtime.progress import log, stage
from ..architecture import LandCoverArchitecture, LandCoverModel
from ..networks import Fusion, build_network
from .blocks import Blocks
from .recipes import Recipe
from .reference import ReferenceScores
from .stopping import Watch
from .trainer import Trainer

USUAL_ENDPOINT = 10  # for the progress bar, until the real one is known
PLAIN_BYTES = 110  # of memory in training, for each pixel and each unit of the plain network's width


def first_network(
    architecture: LandCoverArchitecture, bands: int, names: list[str], start: LandCoverModel | None
) -> nn.Module:
    """The network before training. A class that the start knows by name begins as it is there.

    Any other class begins as the mean of the start's classes that are left over, as other does from the
    starter's classes of ground.
    """
    network = build_network(architecture, bands, len(names))
    if not start:
        return network
    known = dict(enumerate(start.classes.values()))
    matches = [find_code(name, known) for name in names]
    left_over = [index for index in known if index not in matches] or list(known)
    weights = {
        name.removeprefix("0."): torch.tensor(w) for name, w in start.weights.items() if name.startswith("0.")
    }
    for name, weight in weights.items():
        if "head." in name:
            weights[name] = torch.stack(
                [weight[left_over].mean(0) if i is None else weight[i] for i in matches]
            )
    network.load_state_dict(weights)
    return network


def check_memory(recipe: Recipe, architecture: LandCoverArchitecture, blocks: int, device: Device) -> None:
    needed = PLAIN_BYTES * (architecture.width or 0) * min(recipe.batch, blocks) * recipe.patch_px**2
    if needed > (free := device.free_bytes()):
        raise InputError(
            f"The paper's recipe needs about {needed / 2**30:.0f} GiB here, and {free / 2**30:.0f} are free. "
            "Lower `batch_size` or `width`, or use the default `recipe`."
        )


def learn_early(
    trainer: Trainer,
    watch: Watch,
    validation: Blocks,
    reference: ReferenceScores | None,
    least_epochs: int,
    folder: Path,
) -> Fusion:
    """Train until the watch is done, and for at least so many epochs. Returns the networks at its peaks."""
    network, runner, done = trainer.network, trainer.runner, 0.0
    while not watch.done or len(watch.training) < least_epochs:
        epoch = len(watch.training) + 1
        expected = max((watch.endpoint or max(epoch, USUAL_ENDPOINT)) + watch.b, least_epochs)
        with stage(done, done := done + (1 - done) / (expected - epoch + 1)):
            agreement = trainer.train_epoch()
        if not watch.done:
            save_file(
                {name: w.contiguous() for name, w in network.state_dict().items()}, folder / f"epoch-{epoch}"
            )
        watch.record(agreement, runner.score(network, validation))
        log.info(
            f"Epoch {epoch}: mIoU against the labels {agreement:.3f} in training, "
            f"{watch.validation[-1]:.3f} in validation"
        )
        if reference:
            reference.record(runner.predict_cores(network, reference.blocks))
    log.info(f"Early learning ended at epoch {watch.endpoint}. Peaks: {', '.join(map(str, watch.peaks))}")
    peaks = Fusion(copy.deepcopy(network) for _ in watch.peaks)
    for peak, epoch in zip(peaks.members, watch.peaks, strict=True):
        peak.load_state_dict(load_file(folder / f"epoch-{epoch}"))
    return peaks
