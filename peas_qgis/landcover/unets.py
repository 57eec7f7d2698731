"""The two convolutional U-Nets: the paper's, and the slim one of the fast recipe."""

import torch
from safetensors.torch import load_file
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from segmentation_models_pytorch.encoders import get_encoder
from torch import nn
from torch.nn import functional

from ..nets.eight_bit import limit_activations
from .dino import convolve, enlarge
from .pretrained import RESNET

ACTIVATION_SCALE = 0.3  # ImageNet's activations reach about 20, and those of 8 bits only 6.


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
        # Scaling every normalisation alike scales the activations, and changes nothing else.
        for layer in self.encoder.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.weight.data *= ACTIVATION_SCALE
                layer.bias.data *= ACTIVATION_SCALE

    def limit_to_eight_bits(self) -> "SlimUnet":
        """A joined skip passes a further ReLU. That changes no value, but keeps the join in 8 bits."""
        for block in self.decoder.blocks:
            block.attention1 = nn.ReLU()
        limit_activations(self)
        return self
