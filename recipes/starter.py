"""Train the starter model. Its encoded views are kept in the work folder, so a second run skips them.

`--without` leaves a place out, for benchmarks in which that place must be new to the model.
"""

import argparse
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from peas_qgis import __version__
from peas_qgis.geo.codes import NODATA
from peas_qgis.landcover.architecture import DINO_ARCHITECTURE, WINDOW_PX
from peas_qgis.landcover.dino import DinoDecoder, DinoEncoder
from peas_qgis.landcover.models import dino_bands
from peas_qgis.landcover.networks import shared_weights
from peas_qgis.landcover.training.augment import crop_view, cut_view
from peas_qgis.landcover.training.blocks import Blocks, Patch, stack_patches
from peas_qgis.landcover.training.prototypes import find_prototypes
from peas_qgis.landcover.training.views import ViewEncoder
from peas_qgis.nets.device import Device, choose_training_device
from peas_qgis.nets.modelfile import Model, weights_of
from peas_qgis.nets.training import train_steps
from peas_qgis.raster.imagery.bands import USUAL
from peas_qgis.raster.imagery.reading import BLANK

from .starter_data import BITS, CELL_M, CLASSES, Place, places

# The number of views of each place, which is also its share of the training.
VIEWS = {
    **{"beziers": 290, "woods": 80, "vineyards": 60, "marsh": 80, "hills": 30},
    **{"austin": 190, "tartu": 180, "vegas": 120, "bishop2020": 15, "eureka2020": 55},
    **{"long_beach2016": 40, "long_beach2018": 150, "long_beach2020": 40, "chico2018": 30, "chico2020": 85},
    **{"palm_springs2016": 15, "palm_springs2018": 35, "palm_springs2020": 15},
    **{"generated": 30, "lakes": 50},
}
BLOCK_PX = 2 * WINDOW_PX
OUTLINED_WEIGHT = 4  # Ground on which all the buildings are outlined gets this many times its share of views.
LEAST_NAMED_SHARE, ENOUGH_NAMED_SHARE = 0.06, 0.25  # of a patch's cells, that have just one class
# Real roofs and car parks are often larger than those in the data, so some views are enlarged.
ENLARGED_CHANCE, ENLARGEMENT = 0.12, 1.6
MEMBERS, PROTOTYPES = 3, 256
STEPS, BATCH, PATCH_PX, RATE, WEIGHT_DECAY, DICE_WEIGHT = 4000, 16, 96, 4e-3, 0.05, 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--without", nargs="*", default=[], choices=list(VIEWS))
    parser.add_argument("--members", type=int, default=MEMBERS)
    arguments = parser.parse_args()
    device = choose_training_device("auto")
    views = encode_places(arguments.data, arguments.work, device)
    paths = [path for name in VIEWS if name not in arguments.without for path in views[name]]
    training = Blocks(paths, WINDOW_PX, WINDOW_PX)
    decoders = [train_decoder(training, device, seed) for seed in range(arguments.members)]
    save_starter(decoders, training, arguments.output)


def save_starter(decoders: list[torch.nn.Module], views: Blocks, path: Path) -> None:
    prototypes = find_prototypes(views, PROTOTYPES, np.random.default_rng(0))
    architecture = replace(DINO_ARCHITECTURE, members=len(decoders), prototypes=PROTOTYPES)
    weights = weights_of(torch.nn.ModuleList(decoders)) | shared_weights(prototypes, None)
    model = Model(architecture, USUAL, CELL_M, CLASSES, weights)
    model.save(path, {"PEAS_TOOL": "make starter", "PEAS_VERSION": __version__})


def encode_places(data: Path, work: Path, device: Device) -> dict[str, list[Path]]:
    paths = {name: [work / name / str(number) for number in range(count)] for name, count in VIEWS.items()}
    if missing := [name for name in VIEWS if not paths[name][-1].exists()]:
        encoder = ViewEncoder(DinoEncoder.pretrained(), device)
        for place in (place for place in places(data, work) if place.name in missing):
            print(f"Encoding {place.name}", flush=True)
            encoder.store(_views_of(place), VIEWS[place.name], WINDOW_PX, work / place.name)
    return paths


def _views_of(place: Place) -> Iterator[Patch]:
    """Endless varied windows, each centred where the labels name classes."""
    rng = np.random.default_rng(zlib.crc32(place.name.encode()))
    names = USUAL[: place.pixels.shape[2]]
    bands = dino_bands(names)
    padding = [(BLOCK_PX // 2,) * 2] * 2
    pixels = np.pad(
        place.pixels[..., [names.index(n) for n in bands]], [*padding, (0, 0)], constant_values=BLANK
    )
    ground = Patch(pixels, np.pad(place.labels, padding, constant_values=NODATA))
    named_share = cv2.blur(_is_named(place.labels).astype(np.float32), (WINDOW_PX // 2,) * 2)
    weights = named_share.clip(0, ENOUGH_NAMED_SHARE) ** 2 * np.where(place.is_outlined, OUTLINED_WEIGHT, 1)
    running_total = np.cumsum(weights, dtype=float)
    while True:
        top, left = divmod(
            int(np.searchsorted(running_total, rng.uniform(0, running_total[-1]))), weights.shape[1]
        )
        block = ground.crop(top, left, BLOCK_PX)
        if rng.random() < ENLARGED_CHANCE:
            middle, size = block.centre(round(BLOCK_PX / ENLARGEMENT)), (BLOCK_PX, BLOCK_PX)
            enlarged = cv2.resize(middle.pixels, size, interpolation=cv2.INTER_CUBIC)
            block = Patch(enlarged, cv2.resize(middle.labels, size, interpolation=cv2.INTER_NEAREST_EXACT))
        yield cut_view(block, 0, bands, rng)


def _is_named(labels: np.ndarray) -> np.ndarray:
    return np.asarray(np.bitwise_count(labels) == 1)


def train_decoder(views: Blocks, device: Device, seed: int) -> torch.nn.Module:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    decoder = device.place(DinoDecoder(len(CLASSES)))
    optimiser = torch.optim.AdamW(decoder.parameters(), RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, STEPS, pct_start=0.1)

    def draw() -> Patch:
        while True:
            patch = crop_view(views.load(int(rng.integers(len(views)))), PATCH_PX, rng)
            if _is_named(patch.labels).mean() > LEAST_NAMED_SHARE:
                return patch

    def loss_of(batch: list[np.ndarray]) -> torch.Tensor:
        pixels, labels, tokens = map(device.upload, batch)
        with device.autocast():
            logits = decoder(DINO_ARCHITECTURE.normalise(pixels), tokens.permute(0, 3, 1, 2).float())
        # Neighbouring cells say much the same, so a quarter of them will do.
        row, column = rng.integers(2, size=2)
        return partial_label_loss(logits[..., row::2, column::2].float(), labels[..., row::2, column::2])

    batches = (stack_patches([draw() for _ in range(BATCH)]) for _ in range(STEPS))
    train_steps(decoder, optimiser, batches, loss_of, schedule)
    return decoder


def partial_label_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Cross entropy of each cell's set of classes, plus each class's Dice where the set settles it."""
    bits = torch.tensor(list(BITS.values()), device=labels.device).view(1, -1, 1, 1)
    allowed, is_labelled = (labels[:, None] & bits) > 0, labels[:, None] != NODATA
    probabilities = logits.contiguous().softmax(1)
    entropy = -((probabilities * allowed).sum(1) + 1e-6).log().sum() / is_labelled.sum()
    is_settled = ~allowed | (allowed.sum(1, keepdim=True) == 1)
    true, predicted = allowed & is_settled, probabilities * is_settled
    dice = (2 * (predicted * true).sum((0, 2, 3)) + 1) / ((predicted + true).sum((0, 2, 3)) + 1)
    return entropy + DICE_WEIGHT * (1 - dice.mean())


if __name__ == "__main__":
    main()
