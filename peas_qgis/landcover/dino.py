"""The default network: a U-Net's decoder on DINOv2-small (Oquab et al. 2023), which stays frozen.

The encoder's deep blocks recognise a roof or a crown in places that look nothing like the training ground.
Its tokens are 4 m wide, so a thin branch on the pixels supplies the edges, and near infrared.
"""

from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import nn
from torch.nn import functional

from .architecture import BLOCK_CHANNELS, DINO_ARCHITECTURE, TOKEN_PX, WINDOW_PX
from .pretrained import DINO

PATCH_PX = 14  # DINOv2's own token, to which ours is enlarged
BLOCKS = [5, 8, 11]  # whose outputs the decoder gets, counted from 0
TOKEN_CHANNELS = BLOCK_CHANNELS * len(BLOCKS)
IMAGENET_MEAN = (123.7, 116.3, 103.5)
WIDTH, DROPOUT = 64, 0.1


def convolve(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]


def enlarge(values: torch.Tensor, factor: int) -> torch.Tensor:
    return functional.interpolate(values, scale_factor=factor, mode="bilinear")


class DinoEncoder(nn.Module):
    """From normalised windows, whose first three bands are visible ones, to their tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.side_px = WINDOW_PX // TOKEN_PX * PATCH_PX
        self.vit: Any = timm.create_model("vit_small_patch14_reg4_dinov2", img_size=self.side_px)

    @classmethod
    def pretrained(cls) -> "DinoEncoder":
        """The weights are rounded to half precision, as a model file holds them."""
        encoder = cls()
        encoder.vit.load_state_dict(checkpoint_filter_fn(load_file(DINO.fetch()), encoder.vit))
        return encoder.half().float()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        mean, std = DINO_ARCHITECTURE.pixel_mean, DINO_ARCHITECTURE.pixel_std
        visible = torch.stack([images[:, n] + (mean - own) / std for n, own in enumerate(IMAGENET_MEAN)], 1)
        enlarged = functional.interpolate(visible, (self.side_px, self.side_px), mode="bicubic")
        return torch.cat(
            self.vit.forward_intermediates(enlarged, BLOCKS, norm=True, intermediates_only=True), 1
        )


class Prototypes(nn.Module):
    """From tokens to a band of likeness: the cosine of each with the nearest of these typical ones."""

    tokens: torch.Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("tokens", torch.empty(count, BLOCK_CHANNELS))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        last_block = functional.normalize(tokens[:, -BLOCK_CHANNELS:])
        likeness = functional.conv2d(last_block, self.tokens[..., None, None]).amax(1, keepdim=True)
        return functional.interpolate(likeness.float().clamp(min=0), scale_factor=TOKEN_PX)


class DinoDecoder(nn.Module):
    """From four bands and their tokens to logits. Without infrared, the fourth band repeats the first."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(*convolve(TOKEN_CHANNELS, WIDTH, 1), nn.Dropout2d(DROPOUT))
        self.mix = nn.Sequential(*convolve(WIDTH, WIDTH))
        self.split_tokens = nn.Sequential(nn.Conv2d(WIDTH, 4 * 32, 1), nn.PixelShuffle(2))
        self.down_to_half = nn.Sequential(*convolve(4, 12, 4, 2))
        self.down_to_quarter = nn.Sequential(*convolve(12, 16, 4, 2))
        self.at_quarter = nn.Sequential(*convolve(32 + 16, 24))
        self.at_half = nn.Sequential(*convolve(24 + 12, 16))
        self.token_head, self.head = nn.Conv2d(WIDTH, classes, 1), nn.Conv2d(16, classes, 1)

    def forward(self, images: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        context = self.reduce(tokens)
        context = context + self.mix(context)
        infrared_excess = images[:, 3:] - images[:, :1]
        half = self.down_to_half(torch.cat([images[:, :3], infrared_excess], 1))
        quarter = self.at_quarter(torch.cat([self.split_tokens(context), self.down_to_quarter(half)], 1))
        half = self.at_half(torch.cat([enlarge(quarter, 2), half], 1))
        return enlarge(self.head(half) + enlarge(self.token_head(context), TOKEN_PX // 2), 2)
