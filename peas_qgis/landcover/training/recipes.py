"""How each kind of network is trained."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Recipe:
    core_px: int  # The ground is split into training and validation in squares of this size.
    block_px: int  # A core is stored with the ground around it, from which turned patches are cut.
    patch_px: int
    most_blocks: int  # more than a run has time to look at twice
    batch: int
    steps: int  # in an epoch, whatever the area: the criterion depends on what an epoch is
    rate: float
    weight_decay: float = 0
    dice_weight: float = 0.5
    varied: bool = True  # whether patches are augmented
    # Guards on the criterion, which `Watch` explains.
    least_epochs: int = 6
    patience: int = 3
    most_epochs: int = 25

    def resized(self, batch: int | None, steps: int | None) -> "Recipe":
        return replace(self, batch=batch or self.batch, steps=steps or self.steps)


DINO_RECIPE = Recipe(core_px=128, block_px=384, patch_px=96, most_blocks=600, batch=16, steps=40, rate=2e-3)
SLIM_RECIPE = Recipe(core_px=128, block_px=256, patch_px=128, most_blocks=2048, batch=8, steps=40, rate=4e-3)
PAPER_RECIPE = Recipe(
    core_px=256,
    block_px=512,
    patch_px=256,
    most_blocks=512,
    batch=50,
    steps=100,
    rate=1e-3,
    weight_decay=1e-8,
    dice_weight=1,
    varied=False,
    least_epochs=1,
    patience=1,
    most_epochs=100,
)
