"""A model's prediction for any window of imagery, which does not depend on the window.

A convolutional network sees a limited distance, so a margin is enough. The dino network's attention spans
all that it is shown, so it runs on fixed windows of the lattice, which are blended where they overlap.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

from ..geo.filters import mirror_into_gaps
from ..geo.grid import Grid
from ..nets.device import Device
from ..nets.inference import Inference
from ..raster.imagery.reading import BLANK, Imagery
from ..runtime.cache import Cache, cached
from ..runtime.progress import log
from .architecture import WINDOW_PX, LandCoverModel
from .models import bands_for
from .tones import tone_curves

if TYPE_CHECKING:
    from torch import nn

# The coarsest imagery that will do, as a multiple of the model's cell size. Up to this, a map loses little.
# At six times, over half of the canopy is missed.
COARSEST_RATIO = 4
SMALL_TILE_PX, WIDE_MARGIN_PX = 512, 192  # In small tiles, far more cells are near an edge.
KEPT_WINDOW_BYTES = 400 * 2**20  # Neighbouring tiles share windows. This keeps a row of tiles 15 km long.


@dataclass(frozen=True)
class Predictor:
    model: LandCoverModel
    imagery: Imagery  # with the bands that the model is shown
    device: Device | str
    curves: np.ndarray | None  # that give the imagery the tones of the training imagery

    @classmethod
    def on(cls, imagery: Imagery, model: LandCoverModel, name: str, device: Device | str) -> "Predictor":
        bands = bands_for(model, imagery.names)
        imagery = imagery.select(bands, name)
        tones = model.architecture.tones if bands == model.bands else None
        key = "tones", imagery.version, model.digest
        curves = cached(key, lambda: tone_curves(imagery, tones, model.resolution_m))
        if curves is not None:
            log.info("The imagery's tones were matched to the training imagery's, on ground that both show")
        return cls(model, imagery, device, curves)

    @property
    def threads(self) -> int:
        return self._probabilities.threads

    def classes(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Two bands, the index of each cell's class and its confidence in per cent; and which are shown."""
        if self._is_windowed:
            probabilities, valid = self.probabilities(tile)
            return most_probable(probabilities), valid
        return self._run(self._classes, tile, planes=2)

    def probabilities(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        """A band for each class, from 0 to 1, and which cells the imagery shows."""
        if self._is_windowed:
            return self._blend_windows(tile)
        probabilities, valid = self._run(self._probabilities, tile, len(self.model.classes))
        return probabilities / np.float32(255), valid

    @property
    def _is_windowed(self) -> bool:
        return self.model.architecture.network == "dino"

    @cached_property
    def _probabilities(self) -> Inference:
        return inference_of(self.model, self.device, "probabilities")

    @cached_property
    def _classes(self) -> Inference:
        return inference_of(self.model, self.device, "classes")

    def _run(self, inference: Inference, tile: Grid, planes: int) -> tuple[np.ndarray, np.ndarray]:
        architecture, window = self.model.architecture, tile
        if not self._is_windowed:
            is_small = max(tile.shape) < SMALL_TILE_PX
            window = tile.padded(
                WIDE_MARGIN_PX if is_small else architecture.margin_px, architecture.stride_px
            )
        image, core = self.imagery.read(window), window.slices(tile)
        if not image.valid[core].any():
            return np.zeros((planes, *tile.shape), np.uint8), image.valid[core]
        pixels = image.pixels
        if self.curves is not None:
            pixels = cv2.LUT(pixels, self.curves[None]).reshape(pixels.shape)
            pixels[~image.valid] = BLANK
        if architecture.mirrors_edges:
            pixels = mirror_into_gaps(pixels, image.valid)
        return inference(pixels, lambda bands: bands[:, *core]), image.valid[core]

    def _blend_windows(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        margin_px, stride_px = self.model.architecture.margin_px, self.model.architecture.stride_px
        classes = len(self.model.classes)
        windows = cached(("windows", classes), lambda: Cache(KEPT_WINDOW_BYTES // (classes * WINDOW_PX**2)))
        # Each weight falls to zero across the overlap as its neighbour's rises, so that they add up to one.
        from_edge_px = WINDOW_PX / 2 - np.abs(np.arange(WINDOW_PX, dtype=np.float32) + 0.5 - WINDOW_PX / 2)
        ramp = np.minimum(from_edge_px / (2 * margin_px), 1)
        weights = np.outer(ramp, ramp) / 255

        blend, valid = np.zeros((classes, *tile.shape), np.float32), np.zeros(tile.shape, bool)
        for core in tile.padded(margin_px, stride_px).tiles(stride_px):
            window = core.padded(margin_px)
            predict = partial(self._run, self._probabilities, window, classes)
            key = self.model.digest, self.imagery.version, self.device, window
            probabilities, shown = windows.future(key, predict).result()
            in_tile, in_window = tile.slices(window & tile), window.slices(window & tile)
            blend[:, *in_tile] += probabilities[:, *in_window] * weights[in_window]
            valid[in_tile] = shown[in_window]
        return blend, valid


def most_probable(probabilities: np.ndarray) -> np.ndarray:
    """Two bands of bytes: the index of each cell's likeliest class, and its probability in per cent."""
    confidence = np.rint(100 * probabilities.max(axis=0))
    return np.stack([probabilities.argmax(axis=0), confidence]).astype(np.uint8)


def inference_of(
    model: LandCoverModel, device: Device | str, output: Literal["classes", "probabilities"]
) -> Inference:
    side_px = WINDOW_PX if model.architecture.network == "dino" else None
    return Inference(
        f"{model.digest}-{output}", partial(_mapper, model, output), len(model.bands), device, side_px
    )


def _mapper(model: LandCoverModel, output: str) -> "nn.Module":
    from .networks import ClassMapper, ProbabilityMapper

    return ClassMapper(model) if output == "classes" else ProbabilityMapper(model)
