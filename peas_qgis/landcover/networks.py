"""A model's networks in torch, and the wrappers that turn tiles of bytes into maps."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from ..nets.modelfile import weights_of
from .architecture import LandCoverArchitecture, LandCoverModel
from .dino import DinoDecoder, DinoEncoder
from .unets import PlainUnet, SlimUnet

ENCODER = "encoder"  # The weights of a dino model's encoder have this prefix, and each member's its number.


def build_network(architecture: LandCoverArchitecture, bands: int, classes: int) -> nn.Module:
    """One member: the part of a model that is trained."""
    match architecture.network:
        case "plain":
            return PlainUnet(bands, classes, architecture.width or 1)
        case "slim":
            return SlimUnet(bands, classes)
        case "dino":
            return DinoDecoder(classes)


class Fusion(nn.Module):
    """Eq. 7: the mean of the peaks' softmax. It is given as a logarithm, so that it serves as logits."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        if len(self.members) == 1:
            return self.members[0](*inputs)
        return torch.stack([member(*inputs).float().softmax(1) for member in self.members]).mean(0).log()


def restore_networks(model: LandCoverModel) -> tuple[Fusion, DinoEncoder | None]:
    """A model's members, and the encoder that they share. The starter's file leaves its encoder out."""
    shape = model.architecture, len(model.bands), len(model.classes)
    is_dino = model.architecture.network == "dino"
    with torch.device("meta"):  # This takes no memory, so a small file cannot ask for a large network.
        members = {str(number): build_network(*shape) for number in range(model.architecture.members)}
        encoder = (
            DinoEncoder() if is_dino and any(name.startswith(ENCODER) for name in model.weights) else None
        )
    model.restore(nn.ModuleDict(members | ({ENCODER: encoder} if encoder else {})))
    return Fusion(members.values()), encoder or (DinoEncoder.pretrained() if is_dino else None)


def model_weights(fusion: Fusion, encoder: DinoEncoder | None) -> dict[str, np.ndarray]:
    """The weights from which `restore_networks` makes these networks again."""
    frozen = weights_of(encoder) if encoder else {}
    return weights_of(fusion.members) | {
        f"{ENCODER}.{name}": w.astype(np.float16) for name, w in frozen.items()
    }


class ProbabilityMapper(nn.Module):
    """From tiles of bytes to a band of bytes for each class: its probability, in which 255 is certain."""

    def __init__(self, model: LandCoverModel) -> None:
        super().__init__()
        self.fusion, self.encoder = restore_networks(model)
        self.normalise = model.architecture.normalise

    def logits(self, tiles: torch.Tensor) -> torch.Tensor:
        images = self.normalise(tiles)
        return (self.fusion(images, self.encoder(images)) if self.encoder else self.fusion(images)).float()

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        return (255 * self.logits(tiles).softmax(1) + 0.5).to(torch.uint8)


class ClassMapper(ProbabilityMapper):
    """From tiles of bytes to two bands of bytes: the class's index, and its confidence in per cent."""

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        # A pass over each class's plane is several times as fast as an argmax across so few of them.
        first, *others = self.logits(tiles).unbind(1)
        best, index = first, torch.zeros_like(first)
        for number, logits in enumerate(others, 1):
            index, best = torch.where(logits > best, number, index), torch.maximum(logits, best)
        confidence = 100 / sum((logits - best).exp() for logits in (first, *others))
        return torch.stack([index, confidence + 0.5], 1).to(torch.uint8)  # type: ignore[list-item]
