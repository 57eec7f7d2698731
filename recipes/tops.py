"""Train the network that finds tree tops, on generated stands alone: python -m recipes.tops OUTPUT."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from peas_qgis import __version__
from peas_qgis.analysis.trees.network import TopsNetwork
from peas_qgis.analysis.trees.tops import BANDS, CELL_M, LAYERS, LOWEST_LEAVES_M, TopsArchitecture, as_bands
from peas_qgis.geo.filters import closing, dilate, opening
from peas_qgis.nets.device import choose_training_device
from peas_qgis.nets.modelfile import Model, weights_of
from peas_qgis.nets.training import train_steps

from .stands import grow_stand

STANDS, STEPS, BATCH, RATE, WEIGHT_DECAY = 3000, 6000, 8, 1e-2, 0.02
# A top's target is a bell, whose width in cells is the first plus the second times the radius in metres.
BELL_PX, BELL_PX_PER_M = 0.9, 0.22
FOLIAGE_WEIGHT, RADIUS_WEIGHT = 0.15, 0.5
MASKED_CHANCE, CUT_CHANCE = 0.2, 0.25


def sample(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A stand's bands, and its targets: the layers of the network, and then which cells stand high."""
    rng = np.random.default_rng(seed)
    height, is_foliage, crowns = grow_stand(rng)
    south, east = (np.indices(height.shape) + 0.5) * CELL_M
    if rng.random() < MASKED_CHANCE:  # It is a canopy model, from which all but the foliage was taken.
        leaves = closing(is_foliage & (height > LOWEST_LEAVES_M), 1.5)
        height = height * (leaves & dilate(opening(leaves, 1), 2.3))
    if rng.random() < CUT_CHANCE:  # The survey ends.
        edge_m = rng.uniform(30, 44)
        height, crowns = height * (east < edge_m), crowns[crowns[:, 0] < edge_m]
    bells, log_radius = np.zeros((2, *height.shape), np.float32)
    for x, y, radius_m in crowns:
        width_m = CELL_M * (BELL_PX + BELL_PX_PER_M * radius_m)
        bell = np.exp(-((east - x) ** 2 + (south - y) ** 2) / (2 * width_m**2))
        log_radius[bell > bells], bells = np.log(radius_m), np.maximum(bells, bell)
    return as_bands(height), np.stack(
        [bells, log_radius, is_foliage, height > LOWEST_LEAVES_M], dtype=np.float16
    )


def main() -> None:
    device, architecture, rng = choose_training_device("auto"), TopsArchitecture(), np.random.default_rng(0)
    with ProcessPoolExecutor() as pool:
        bands, targets = map(np.stack, zip(*pool.map(sample, range(STANDS)), strict=True))
    torch.manual_seed(0)
    network = device.place(TopsNetwork(architecture))
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, STEPS, pct_start=0.1)

    def draw() -> tuple[np.ndarray, np.ndarray]:
        chosen, turns = rng.integers(STANDS, size=BATCH), int(rng.integers(4))
        return np.rot90(bands[chosen], turns, (1, 2)).copy(), np.rot90(targets[chosen], turns, (2, 3)).copy()

    def loss_of(batch: tuple[np.ndarray, np.ndarray]) -> torch.Tensor:
        tiles, wanted = map(device.upload, batch)
        bells, true_log_radius, is_foliage, is_high = wanted.float().unbind(1)
        with device.autocast():
            top, log_radius, foliage = network(tiles).float().contiguous().unbind(1)
        return (
            functional.binary_cross_entropy_with_logits(top, bells)
            + RADIUS_WEIGHT * (bells * (log_radius - true_log_radius).abs()).mean()
            + FOLIAGE_WEIGHT * functional.binary_cross_entropy_with_logits(foliage, is_foliage, is_high)
        )

    train_steps(network, optimiser, (draw() for _ in range(STEPS)), loss_of, schedule)
    model = Model(architecture, BANDS, CELL_M, dict(enumerate(LAYERS)), weights_of(network))
    model.save(Path(sys.argv[1]), {"PEAS_TOOL": "make tops", "PEAS_VERSION": __version__})


if __name__ == "__main__":
    main()
