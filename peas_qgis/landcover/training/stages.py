"""A training run, stage by stage. Each stage leaves a model that could be saved."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from torch import nn

from ...geo.grid import Grid
from ...geo.region import no_overlap
from ...nets.device import Device
from ...nets.modelfile import Model, weights_of
from ...runtime.progress import log, stage
from ..architecture import MOST_PROTOTYPES, SLIM_ARCHITECTURE, LandCoverArchitecture, LandCoverModel
from ..dino import DinoEncoder
from ..networks import PROTOTYPES, Fusion, build_network, restore_networks, shared_weights
from ..tones import record_tones
from ..unets import SlimUnet
from .blocks import Blocks, Ground, Patch, split_ground, store_blocks
from .cleaning import NOISY_SHARE, Cleaner
from .distilling import distil
from .learning import learn_early
from .prototypes import find_prototypes
from .recipes import Recipe
from .reference import ReferenceScores
from .stopping import Watch
from .trainer import Runner, Trainer
from .views import ViewEncoder

VALIDATION_BLOCKS = 48
VIEWS_PER_STEP, VIEWS_PER_BLOCK = 10, 4  # Encoding views takes most of the time, so both limit their number.
JUDGED_VIEWS = 96
OWN_PROTOTYPES = 64  # that a model adds to those of its start
# The slim network underfits, so after the stop it trains on for this long, at a falling rate.
REFINING_EPOCHS = 50


class TrainingRun:
    def __init__(
        self,
        ground: Ground,
        names: dict[int, str],
        architecture: LandCoverArchitecture,
        recipe: Recipe,
        device: Device,
        folder: Path,
        rng: np.random.Generator,
    ) -> None:
        """Split the ground, and read its blocks into `folder`."""
        self.ground, self.names, self.recipe, self.folder, self.rng = ground, names, recipe, folder, rng
        self.runner, self.bands = Runner(architecture, device), ground.dates[0].names
        self.cores, self.held_out = split_ground(ground, recipe.core_px, recipe.most_blocks, rng)
        self.blocks = self.training = self._read(ground, self.cores, "training", self.held_out)[0]
        self.validation = self._read(ground, self.held_out[:VALIDATION_BLOCKS], "validation", [])[0]
        self.reference: ReferenceScores | None = None
        self.view_encoder: ViewEncoder | None = None
        self.prototypes = np.empty(0)
        self.fusion = Fusion([])
        self.cleaned_share: float | None = None

    def add_reference(self, truth: Ground, cores: list[Grid]) -> None:
        blocks, cores = self._read(truth, cores, "reference", [])
        if not len(blocks):
            raise no_overlap("`reference`", truth.dates[0])
        labels = np.stack([self.ground.indices[self.ground.labels.read(core)] for core in cores])
        self.reference = ReferenceScores(
            blocks, blocks.core_labels(), labels, len(self.names), self.folder / "reference"
        )

    def encode(self, start: LandCoverModel) -> None:
        """Run the frozen encoder over varied views of the blocks, and mend their labels if they are noisy."""
        judge, encoder, _ = restore_networks(start)
        self.view_encoder = views = ViewEncoder(encoder or DinoEncoder.pretrained(), self.runner.device)
        count = min(VIEWS_PER_STEP * self.recipe.steps, VIEWS_PER_BLOCK * len(self.blocks))
        with stage(0, 0.9):
            self.training = views.varied(self.blocks, count, self.bands, self.folder / "views", self.rng)
        known, own = (
            start.weights[f"{PROTOTYPES}.tokens"],
            find_prototypes(self.training, OWN_PROTOTYPES, self.rng),
        )
        self.prototypes = np.vstack([known, own])[-MOST_PROTOTYPES:]
        with stage(0.9, 0.95):
            self.validation = views.plain(self.validation, self.folder / "validation")
        if self.reference:
            with stage(0.95, 1):
                self.reference.blocks = views.plain(self.reference.blocks, self.reference.folder)

        predict = partial(self.runner.predict, self.runner.device.place(judge))
        cleaner = Cleaner.of(
            predict, list(start.classes.values()), list(self.names.values()), self.ground.region.grid.cell_m
        )
        if cleaner and cleaner.contradicted_share(self.training.few(JUDGED_VIEWS)) > NOISY_SHARE:
            self.cleaned_share = cleaner.clean(self.training)
            cleaner.clean(self.validation)
            log.info(
                f"The labels confuse trees with buildings. Cleaning changed {self.cleaned_share:.1%} of them"
            )

    def learn(self, network: nn.Module, watch: Watch, least_epochs: int, refines: bool) -> None:
        log.info(f"Training on {len(self.blocks)} blocks, and validating on {len(self.validation)}")
        trainer = Trainer(network, self.runner, self.recipe, self.training, self.rng)
        with stage(0, 0.3 if refines else 1):
            self.fusion = learn_early(
                trainer, watch, self.validation, self.reference, least_epochs, self.folder
            )
        if refines:
            log.info("Refining the fused network")
            with stage(0.3, 0.31):
                trainer.fold(self.fusion)
            with stage(0.31, 1):
                trainer.anneal(REFINING_EPOCHS)
            self.fusion = Fusion([trainer.network])

    def distil(self, views: ViewEncoder, recipe: Recipe, is_pretrained: bool) -> None:
        """Replace the dino model by a slim one that it has taught."""
        log.info("Teaching the fast network")

        def teach(pixels: np.ndarray) -> np.ndarray:
            return self.runner.predict(
                self.fusion, Patch(pixels, pixels[..., 0], views.tokens(pixels[None])[0])
            )

        names = list(dict.fromkeys(self.bands))
        bands = [self.bands.index(name) for name in names]
        student = build_network(SLIM_ARCHITECTURE, len(bands), len(self.names))
        if is_pretrained:
            cast(SlimUnet, student).load_pretrained()
        runner = replace(self.runner, architecture=SLIM_ARCHITECTURE)
        self.fusion = distil(teach, self.blocks, bands, student, runner, recipe, self.rng)
        self.runner, self.bands, self.view_encoder = runner, names, None
        for blocks in [self.validation, *([self.reference.blocks] if self.reference else [])]:
            blocks.keep_bands(bands)

    def predict(self, blocks: Blocks) -> np.ndarray:
        """The class indices that the model gives the blocks' cores."""
        return self.runner.predict_cores(self.fusion, blocks).argmax(axis=3)

    def model(self) -> LandCoverModel:
        tones = record_tones(self.ground.dates[0].select(self.bands, "The model"), self.cores)
        architecture = replace(self.runner.architecture, members=len(self.fusion.members), tones=tones)
        weights = weights_of(self.fusion.members)
        if self.view_encoder:
            architecture = replace(architecture, prototypes=len(self.prototypes))
            weights |= shared_weights(self.prototypes, self.view_encoder.encoder)
        return Model(architecture, self.bands, round(self.ground.region.grid.cell_m, 6), self.names, weights)

    def _read(
        self, ground: Ground, cores: list[Grid], name: str, hidden: list[Grid]
    ) -> tuple[Blocks, list[Grid]]:
        return store_blocks(
            ground, cores, self.recipe.core_px, self.recipe.block_px, self.folder / name, hidden
        )
