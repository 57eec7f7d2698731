"""A model's networks in torch, and the wrappers that turn tiles of bytes into maps."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ..nets.modelfile import weights_of
from .architecture import LandCoverArchitecture, LandCoverModel
from .dino import DinoDecoder, DinoEncoder, Prototypes
from .unets import PlainUnet, SlimUnet

# The names of a model's weights begin with the number of their member, or with one of these.
ENCODER, PROTOTYPES = "encoder", "prototypes"


def build_network(architecture: LandCoverArchitecture, bands: int, classes: int) -> nn.Module:
    """One member: the part of a model that is trained."""
    match architecture.network:
        case "plain":
            return PlainUnet(bands, classes, architecture.width or 1)
        case "slim":
            network = SlimUnet(bands, classes)
            return network.limit_to_eight_bits() if architecture.is_eight_bit else network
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


class Networks(NamedTuple):
    """A model's members and, if they are dino decoders, what they share."""

    fusion: Fusion
    encoder: DinoEncoder | None = None
    prototypes: Prototypes | None = None


def restore_networks(model: LandCoverModel) -> Networks:
    architecture = model.architecture
    shape = architecture, len(model.bands), len(model.classes)
    with torch.device("meta"):  # This takes no memory, so a small file cannot ask for a large network.
        members = {str(number): build_network(*shape) for number in range(architecture.members)}
    if architecture.network != "dino":
        model.restore(nn.ModuleDict(members))
        return Networks(Fusion(members.values()))

    prototypes = Prototypes(architecture.prototypes)
    if any(name.startswith(ENCODER) for name in model.weights):
        with torch.device("meta"):
            encoder = DinoEncoder()
        model.restore(nn.ModuleDict(members | {PROTOTYPES: prototypes, ENCODER: encoder}))
    else:  # The starter's file leaves its encoder out.
        model.restore(nn.ModuleDict(members | {PROTOTYPES: prototypes}))
        encoder = DinoEncoder.pretrained()
    return Networks(Fusion(members.values()), encoder, prototypes)


def shared_weights(prototypes: np.ndarray, encoder: DinoEncoder | None) -> dict[str, np.ndarray]:
    """What a dino model holds besides its members' weights."""
    frozen = weights_of(encoder) if encoder else {}
    weights = {f"{ENCODER}.{name}": values.astype(np.float16) for name, values in frozen.items()}
    return weights | {f"{PROTOTYPES}.tokens": prototypes}


class ProbabilityMapper(nn.Module):
    """From tiles of bytes to a band of bytes for each class: its probability, in which 255 is certain.

    A dino model adds a last band, the likeness of the imagery to its prototypes.
    """

    def __init__(self, model: LandCoverModel) -> None:
        super().__init__()
        self.fusion, self.encoder, self.prototypes = restore_networks(model)
        self.normalise = model.architecture.normalise

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        images = self.normalise(tiles)
        if self.encoder and self.prototypes:
            tokens = self.encoder(images)
            bands = torch.cat([self.fusion(images, tokens).float().softmax(1), self.prototypes(tokens)], 1)
        else:
            bands = self.fusion(images).float().softmax(1)
        return (255 * bands + 0.5).to(torch.uint8)


class ClassMapper(ProbabilityMapper):
    """For a convolutional model, two bands instead: the class's index, and its confidence in per cent."""

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        # A pass over each class's plane is several times as fast as an argmax across so few of them.
        first, *others = self.fusion(self.normalise(tiles)).float().unbind(1)
        best, index = first, torch.zeros_like(first)
        for number, logits in enumerate(others, 1):
            index, best = torch.where(logits > best, number, index), torch.maximum(logits, best)
        confidence = 100 / sum((logits - best).exp() for logits in (first, *others))
        return torch.stack([index, confidence + 0.5], 1).to(torch.uint8)  # type: ignore[list-item]
