"""A model's prediction for any window of imagery, which does not depend on the window."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

from ..geo.filters import mirror_into_gaps
from ..geo.grid import Grid
from ..nets.device import Device
from ..nets.inference import Inference
from ..raster.imagery.reading import BLANK, Image, Imagery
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


def open_predictor(imagery: Imagery, model: LandCoverModel, name: str, device: Device | str) -> "Predictor":
    bands = bands_for(model, imagery.names)
    imagery = imagery.select(bands, name)
    tones = model.architecture.tones if bands == model.bands else None
    key = "tones", imagery.version, model.digest
    curves = cached(key, lambda: tone_curves(imagery, tones, model.resolution_m))
    if curves is not None:
        log.info("The imagery's tones were matched to the training imagery's, on ground that both show")
    predictor_type = WindowPredictor if model.architecture.network == "dino" else TilePredictor
    return predictor_type(model, imagery, device, curves)


@dataclass(frozen=True)
class Predictor(ABC):
    model: LandCoverModel
    imagery: Imagery  # with the bands that the model is shown
    device: Device | str
    curves: np.ndarray | None  # that give the imagery the tones of the training imagery

    @property
    def threads(self) -> int:
        """How many tiles to have under way."""
        return self._probabilities.threads

    @abstractmethod
    def probabilities(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        """A band for each class, from 0 to 1, and which cells the imagery shows."""

    def classes(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Two bands, the index of each cell's class and its confidence in per cent; and which are shown."""
        probabilities, valid = self.probabilities(tile)
        return most_probable(probabilities), valid

    @cached_property
    def _probabilities(self) -> Inference:
        return inference_of(self.model, self.device, "probabilities")

    def read(self, window: Grid) -> Image:
        """The imagery as the network is shown it."""
        image = self.imagery.read(window)
        pixels = image.pixels
        if self.curves is not None:
            pixels = cv2.LUT(pixels, self.curves[None]).reshape(pixels.shape)
            pixels[~image.valid] = BLANK
        if self.model.architecture.mirrors_edges and image.valid.any():
            pixels = mirror_into_gaps(pixels, image.valid)
        return Image(pixels, image.valid)


class TilePredictor(Predictor):
    """For a convolutional network. It sees a limited distance, so a margin around a tile is enough."""

    def probabilities(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        probabilities, valid = self._run(self._probabilities, tile, len(self.model.classes))
        return probabilities / np.float32(255), valid

    def classes(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        return self._run(self._classes, tile, planes=2)

    @cached_property
    def _classes(self) -> Inference:
        return inference_of(self.model, self.device, "classes")

    def _run(self, inference: Inference, tile: Grid, planes: int) -> tuple[np.ndarray, np.ndarray]:
        architecture = self.model.architecture
        margin_px = WIDE_MARGIN_PX if max(tile.shape) < SMALL_TILE_PX else architecture.margin_px
        window = tile.padded(margin_px, architecture.stride_px)
        image, core = self.read(window), window.slices(tile)
        if not image.valid[core].any():
            return np.zeros((planes, *tile.shape), np.uint8), image.valid[core]
        return inference(image.pixels, lambda bands: bands[:, *core]), image.valid[core]


class WindowPredictor(Predictor):
    """For the dino network, whose attention spans all that it is shown.

    It runs on fixed windows of the lattice, which are blended where they overlap.
    """

    @property
    def threads(self) -> int:
        return 3  # One tile's windows fill the device, while the last tile is written and the next is read.

    @property
    def windows_at_once(self) -> int:
        return self._probabilities.threads

    def window_of(self, core: Grid) -> Grid:
        return core.padded(self.model.architecture.margin_px)

    def probabilities(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        margin_px, stride_px = self.model.architecture.margin_px, self.model.architecture.stride_px
        # Each weight falls to zero across the overlap as its neighbour's rises, so that they add up to one.
        from_edge_px = WINDOW_PX / 2 - np.abs(np.arange(WINDOW_PX, dtype=np.float32) + 0.5 - WINDOW_PX / 2)
        ramp = np.minimum(from_edge_px / (2 * margin_px), 1)
        weights = np.outer(ramp, ramp) / 255

        cores = tile.padded(margin_px, stride_px)
        around = self.window_of(cores)
        image = self.read(around)
        windows = [self.window_of(core) for core in cores.tiles(stride_px)]
        windows = [window for window in windows if image.valid[around.slices(window & tile)].any()]
        pixels = [image.pixels[around.slices(window)] for window in windows]

        blend = np.zeros((len(self.model.classes), *tile.shape), np.float32)
        with ThreadPoolExecutor(self.windows_at_once) as pool:
            for window, bands in zip(windows, pool.map(self.run, windows, pixels), strict=True):
                in_tile, in_window = tile.slices(window & tile), window.slices(window & tile)
                blend[:, *in_tile] += bands[:-1, *in_window] * weights[in_window]
        return blend, image.valid[around.slices(tile)]

    def run(self, window: Grid, pixels: np.ndarray) -> np.ndarray:
        """Bands of bytes: each class's probability, and then the likeness to the model's prototypes."""
        planes = len(self.model.classes) + 1
        kept = cached(("windows", planes), lambda: Cache(KEPT_WINDOW_BYTES // (planes * WINDOW_PX**2)))
        key = self.model.digest, self.imagery.version, self.device, window
        return kept.future(key, partial(self._probabilities, pixels, lambda bands: bands)).result()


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
