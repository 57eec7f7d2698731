"""Tree tops, as a small network sees them in the heights.

A window of fixed size either splits a broad crown or merges narrow ones. The network has learnt the shapes
of whole crowns instead, from generated stands.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from ...geo.filters import blur, disc
from ...nets.device import CPU
from ...nets.inference import Inference
from ...nets.modelfile import Architecture, Model, load_model

if TYPE_CHECKING:
    from torch import nn

MODEL = Path(__file__).with_name("tops.peas")
CELL_M = 0.5
LOWEST_LEAVES_M = 2.0  # As in the labels, lower vegetation is no part of a crown.
BANDS, LAYERS = ["height", "depth", "relief"], ["top", "radius", "foliage"]
TALLEST_M, DEPTH_M, RELIEF_M = 70, 2.0, 0.3  # the scales of the three bands
ENVELOPE_PX = 2.3
PEAK_PX, PEAK_BLUR_PX = 2.3, 0.6  # A top has the best score within this many cells.
# The middle of a wide crown is unsure, which lowers its score. So a faint peak is a top too if its crown is
# that wide, and no better peak lies within so many of its radii.
SURE_SCORE, FAINT_SCORE, WIDE_RADIUS_M, ALONE_RADII = 0.25, 0.1, 2.5, 1.2
# A turret passes for a crown, so this share of what stands around a top must look like foliage. Less will do
# if the rules or a map also call it a tree.
AROUND_PX, LEAFY_SHARE, KNOWN_LEAFY_SHARE = 3, 0.85, 0.4


@dataclass(frozen=True, kw_only=True)
class TopsArchitecture(Architecture):
    task = "tree tops"

    margin_px: int = 28
    stride_px: int = 4
    pixel_mean: float = 128
    pixel_std: float = 128


class Prediction(NamedTuple):
    score: np.ndarray  # of being a top, from 0 to 1
    log_radius: np.ndarray  # of that top's crown, in metres
    foliage: np.ndarray  # its probability


def open_network() -> Inference:
    model = load_model(MODEL, TopsArchitecture)
    return Inference(model.digest, partial(_build, model), len(BANDS), CPU)


def _build(model: Model[TopsArchitecture]) -> "nn.Module":
    from .network import TopsNetwork

    network = TopsNetwork(model.architecture)
    model.restore(network)
    return network


def as_bands(height: np.ndarray) -> np.ndarray:
    """Heights as bytes that keep their detail: the height, the depth under what is near, and the relief."""
    is_high = height > LOWEST_LEAVES_M
    height = np.minimum(height * is_high, TALLEST_M, dtype=np.float32)
    depth = np.exp((height - cv2.dilate(height, disc(ENVELOPE_PX))) / DEPTH_M) * is_high
    relief = 0.5 + np.tanh((height - cv2.blur(height, (3, 3))) / RELIEF_M) / 2
    return cv2.merge(
        [cv2.convertScaleAbs(band, alpha=255) for band in (np.sqrt(height / TALLEST_M), depth, relief)]
    )


def predict(network: Inference, height: np.ndarray) -> Prediction:
    top, log_radius, foliage = network(as_bands(height), lambda layers: layers)
    return Prediction(blur(expit(top), PEAK_BLUR_PX), log_radius, expit(foliage))


def looks_leafy(foliage: np.ndarray, is_high: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    least_share = np.where(is_known, np.float32(KNOWN_LEAFY_SHARE), np.float32(LEAFY_SHARE))
    return blur(foliage * is_high, AROUND_PX) > least_share * blur(is_high, AROUND_PX)


def find_tops(predicted: Prediction, is_allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tops' rows and columns, and their crowns' radii in cells."""
    score = predicted.score
    peaks = np.argwhere(is_allowed & (score > FAINT_SCORE) & (score == cv2.dilate(score, disc(PEAK_PX))))
    scores, radii_m = score[*peaks.T], np.exp(predicted.log_radius[*peaks.T])
    is_top = scores > SURE_SCORE
    faint = np.flatnonzero(~is_top & (radii_m > WIDE_RADIUS_M))
    neighbours = KDTree(peaks).query_ball_point(peaks[faint], ALONE_RADII * radii_m[faint] / CELL_M)
    is_top[faint] = [scores[near].max() == scores[own] for own, near in zip(faint, neighbours, strict=True)]
    return peaks[is_top], radii_m[is_top] / CELL_M
