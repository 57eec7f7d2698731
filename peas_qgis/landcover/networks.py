"""The two U-Nets, and the wrapper that turns bytes into classes."""

import torch
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from segmentation_models_pytorch.encoders import get_encoder
from torch import nn
from torch.nn import functional

from .architecture import LandCoverArchitecture, LandCoverModel


def _convolve(inputs: int, outputs: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]


class PlainUnet(nn.Module):
    """The paper's network: four levels down and four up, each with two convolutions."""

    def __init__(self, bands: int, classes: int, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(5)]
        self.levels = nn.ModuleList(
            nn.Sequential(*_convolve(inputs, outputs), *_convolve(outputs, outputs))
            for inputs, outputs in zip([bands, *widths], widths, strict=False)
        )
        self.decoder = UnetDecoder([bands, *widths], widths[-2::-1], n_blocks=4)
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = [images, self.levels[0](images)]
        for level in self.levels[1:]:
            features.append(level(functional.max_pool2d(features[-1], 2)))
        return self.head(self.decoder(features))


class SlimUnet(nn.Module):
    """A U-Net on four levels of ResNet-18, which sees the image at half resolution.

    That makes it four times as fast, and indifferent to how sharp the imagery is. A thin first level
    of its own looks at every pixel, for the edges.
    """

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__()
        self.edges = nn.Sequential(
            nn.Conv2d(bands, 16, 4, 2, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU(inplace=True)
        )
        self.encoder = get_encoder("resnet18", bands, depth=4, weights=None)
        del self.encoder.layer4
        self.decoder = UnetDecoder([bands, 16, *self.encoder.out_channels[1:]], (64, 32, 24, 16), n_blocks=4)
        self.head = nn.Conv2d(16, classes, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        _, *levels = self.encoder(functional.avg_pool2d(images, 2))
        logits = self.head(self.decoder([images, self.edges(images), *levels]))
        return functional.interpolate(logits, scale_factor=2, mode="bilinear")


def build_network(architecture: LandCoverArchitecture, bands: int, classes: int) -> nn.Module:
    match architecture.network:
        case "plain":
            return PlainUnet(bands, classes, architecture.width or 1)
        case "slim":
            return SlimUnet(bands, classes)


def restore_members(model: LandCoverModel) -> nn.ModuleList:
    """A model's networks: the paper's recipe keeps one for each peak, and the default folds them."""
    shape = model.architecture, len(model.bands), len(model.classes)
    with torch.device("meta"):  # This takes no memory, so a small file cannot ask for a large network.
        members = nn.ModuleList(build_network(*shape) for _ in range(model.architecture.members))
    model.restore(members)
    return members


class Fusion(nn.Module):
    """Eq. 7: the mean of the peaks' softmax. It is given as a logarithm, so that it serves as logits."""

    def __init__(self, members: nn.ModuleList) -> None:
        super().__init__()
        self.members = members

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if len(self.members) == 1:
            return self.members[0](images)
        return torch.stack([member(images).float().softmax(1) for member in self.members]).mean(0).log()


class Mapper(nn.Module):
    """From tiles of bytes to two bands of bytes: the class's index, and its confidence in per cent."""

    def __init__(self, model: LandCoverModel) -> None:
        super().__init__()
        self.fusion, self.normalise = Fusion(restore_members(model)), model.architecture.normalise

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        # A pass over each class's plane is several times as fast as an argmax across so few of them.
        first, *others = self.fusion(self.normalise(tiles)).float().unbind(1)
        best, index = first, torch.zeros_like(first)
        for number, logits in enumerate(others, 1):
            index, best = torch.where(logits > best, number, index), torch.maximum(logits, best)
        confidence = 100 / sum((logits - best).exp() for logits in (first, *others))
        return torch.stack([index, confidence + 0.5], 1).to(torch.uint8)  # type: ignore[list-item]
