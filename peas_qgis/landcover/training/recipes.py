"""The settings of the two recipes."""

from dataclasses import dataclass

from ..architecture import Network


@dataclass(frozen=True)
class Recipe:
    network: Network
    patch_px: int
    batch: int
    steps: int  # in an epoch, whatever the area: the criterion depends on what an epoch is
    rate: float
    weight_decay: float
    dice_weight: float
    varied: bool  # whether patches are augmented
    least_epochs: int
    patience: int
    most_epochs: int
    refining_epochs: int  # after the peaks are folded into one network; with 0 they stay apart


RECIPES = {
    "paper": Recipe(
        network="plain",
        patch_px=256,
        batch=50,
        steps=100,
        rate=1e-3,
        weight_decay=1e-8,
        dice_weight=1,
        varied=False,
        least_epochs=1,
        patience=1,
        most_epochs=100,
        refining_epochs=0,
    ),
    "default": Recipe(
        network="slim",
        patch_px=128,
        batch=8,
        steps=40,
        rate=4e-3,
        weight_decay=0,
        dice_weight=0.5,
        varied=True,
        least_epochs=6,
        patience=3,
        most_epochs=25,
        refining_epochs=50,
    ),
}
