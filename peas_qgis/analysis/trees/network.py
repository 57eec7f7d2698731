"""The small U-Net that finds tree tops in heights."""

import torch
from torch import nn
from torch.nn import functional

from ...nets.modelfile import Architecture

BANDS = LAYERS = 3
RARE_LOGIT = -3.0  # Few cells are tops, and training is quicker if it starts by saying so.


def _convolve(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _enlarge(values: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(values, scale_factor=2, mode="bilinear")


class TopsNetwork(nn.Module):
    """From tiles of bytes to the logit of a top, the log of its crown's radius, and the logit of foliage."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.normalise = architecture.normalise
        self.fine = _convolve(BANDS, 16)
        self.middle = nn.Sequential(_convolve(16, 32, stride=2), _convolve(32, 32))
        self.coarse = nn.Sequential(
            _convolve(32, 32, stride=2), _convolve(32, 32), _convolve(32, 32, dilation=2)
        )
        self.back = _convolve(32, 16)
        self.head = nn.Conv2d(16, LAYERS, 3, padding=1)
        self.head.bias = nn.Parameter(torch.tensor([RARE_LOGIT, 1, 0]))

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        fine = self.fine(self.normalise(tiles))
        middle = self.middle(fine)
        context = self.back(middle + _enlarge(self.coarse(middle)))
        return self.head(functional.relu(fine + _enlarge(context)))
