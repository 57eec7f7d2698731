"""The two convolutional U-Nets: the paper's, and the slim one of the fast recipe."""

import torch
from safetensors.torch import load_file
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from segmentation_models_pytorch.encoders import get_encoder
from torch import nn
from torch.nn import functional

from .dino import convolve, enlarge
from .pretrained import RESNET


class PlainUnet(nn.Module):
    """The paper's network: four levels down and four up, each with two convolutions."""

    def __init__(self, bands: int, classes: int, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(5)]
        self.levels = nn.ModuleList(
            nn.Sequential(*convolve(inputs, outputs), *convolve(outputs, outputs))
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
        self.edges = nn.Sequential(*convolve(bands, 16, 4, 2))
        self.encoder = get_encoder("resnet18", bands, depth=4, weights=None)
        del self.encoder.layer4
        self.decoder = UnetDecoder([bands, 16, *self.encoder.out_channels[1:]], (64, 32, 24, 16), n_blocks=4)
        self.head = nn.Conv2d(16, classes, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        _, *levels = self.encoder(functional.avg_pool2d(images, 2))
        logits = self.head(self.decoder([images, self.edges(images), *levels]))
        return enlarge(logits, 2)

    def load_pretrained(self) -> None:
        """Start the encoder from ImageNet's weights. Bands past the third start as the mean of the three."""
        stored = load_file(RESNET.fetch())
        weights = {name: stored[name] for name in self.encoder.state_dict()}
        stem, bands = weights["conv1.weight"], self.encoder.conv1.in_channels
        grey = stem.mean(1, keepdim=True).expand(-1, bands, -1, -1)
        weights["conv1.weight"] = (torch.cat([stem, grey[:, 3:]], 1) if bands >= 3 else grey) * 3 / bands
        self.encoder.load_state_dict(weights)
