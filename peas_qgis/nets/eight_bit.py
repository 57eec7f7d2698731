"""Convolutions in 8-bit integers, which an x86 CPU runs nearly twice as fast.

A network that is trained with limited activations has one known range throughout. So it needs no
calibration, and its weights stay in full precision for a GPU.
"""

import torch
from torch import nn
from torch.nn.utils.parametrize import register_parametrization

LARGEST_WEIGHT = 63  # AVX2 adds two products in 16 bits, which a weight of all 8 bits could overflow.


class LimitedRelu(nn.ReLU6):
    """A ReLU whose output is at most 6. In 8 bits, that is rounded to one of 256 levels."""

    is_rounded = False

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if self.is_rounded:  # Rounding also limits the values.
            return torch.fake_quantize_per_tensor_affine(values, self.max_val / 255, 0, 0, 255)
        return super().forward(values)


class RoundedWeights(nn.Module):
    """Rounds a convolution's weights, on a scale of its own for each output channel."""

    def __init__(self, weights: torch.Tensor) -> None:
        super().__init__()
        self.steps = weights.detach().abs().flatten(1).amax(1).clamp(min=1e-8) / LARGEST_WEIGHT
        self.zeros = torch.zeros_like(self.steps, dtype=torch.int32)

    def forward(self, weights: torch.Tensor) -> torch.Tensor:
        return torch.fake_quantize_per_channel_affine(weights, self.steps, self.zeros, 0, -128, 127)


def limit_activations(network: nn.Module) -> None:
    """Replace each of a network's ReLUs by a limited one, before it is trained."""
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.ReLU):
            network.set_submodule(name, LimitedRelu(inplace=True))


def round_to_eight_bits(network: nn.Module) -> None:
    """Add the roundings that OpenVINO turns into integer arithmetic, if the activations are limited."""
    activations = [module for module in network.modules() if isinstance(module, LimitedRelu)]
    if not activations:
        return
    for activation in activations:
        activation.is_rounded = True
    for convolution in [module for module in network.modules() if isinstance(module, nn.Conv2d)]:
        register_parametrization(convolution, "weight", RoundedWeights(convolution.weight))
