"""A car's colour, from its body's pixels and the light around it."""

import cv2
import numpy as np

from ..geo.imagery import Image
from .boxes import locate

NAMES = np.array(["white", "grey", "black", "red", "blue", "yellow", "green", "other"], object)
WHITE, GREY, BLACK, RED, BLUE, YELLOW, GREEN, OTHER = range(8)
SURROUNDINGS_PX = 56  # how far from a car the light is judged

ALONG, ACROSS = 17, 4  # samples of a body
# Shares of a box's length and width: the body inside its outline, and the ground a little outside it.
_BODY = [
    grid.ravel() for grid in np.meshgrid(np.linspace(-0.42, 0.42, ALONG), np.linspace(-0.24, 0.24, ACROSS))
]
_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_RING = [np.outer([0.68, 0.85], np.cos(_TURN)).ravel(), np.outer([0.9, 1.25], np.sin(_TURN)).ravel()]
_WIDE = np.stack(np.meshgrid(*[np.linspace(-SURROUNDINGS_PX, SURROUNDINGS_PX, 24)] * 2), axis=-1).reshape(
    -1, 2
)

WHITE_FROM, BLACK_BELOW = 0.76, 0.21  # lightness, from 0 for black to 1 for white in the same light
# Distance from grey, as a share of brightness. Dark paint mirrors sky and leaves, so all but red need more.
REDDISH, COLOURFUL = 0.1, 0.16
PAPER_WHITE = 200  # the grey level from which the paper's recipe calls a car white
HUES = [(20, RED), (33, OTHER), (70, YELLOW), (165, GREEN), (265, BLUE), (295, OTHER), (360, RED)]


def name_colours(image: Image, boxes: np.ndarray) -> np.ndarray:
    """Each box's colour name. Boxes are in the pixels of an RGB image at about 0.25 m."""
    if not len(boxes):
        return NAMES[:0]
    lightness, chroma = measure(image, boxes)
    hue = np.degrees(np.angle(chroma)) % 360
    by_hue = np.array([colour for _, colour in HUES])[np.searchsorted([end for end, _ in HUES], hue)]
    neutral = np.select([lightness[:, 1] > WHITE_FROM, lightness[:, 0] < BLACK_BELOW], [WHITE, BLACK], GREY)
    return NAMES[np.where(np.abs(chroma) > np.where(by_hue == RED, REDDISH, COLOURFUL), by_hue, neutral)]


def measure(image: Image, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The body's middle and upper lightness, and its chroma: a complex number whose angle is the hue."""
    lengthwise = _sample(image, locate(boxes, *_BODY))
    body = _Ranked(lengthwise)
    ring = _Ranked(_sample(image, locate(boxes, *_RING)))
    wide = _Ranked(_sample(image, boxes[:, None, :2] + _WIDE))
    # Glass is the darkest third of a car, and glints are the brightest tenth.
    paint, ground = body.between(0.35, 0.9), ring.between(0.4, 0.7)
    around = wide.between(0.5, 0.85)
    cast = _chroma(ground)

    # Sunlit white is the brightest thing around, unless the ground shows that it would be brighter.
    # Where the brightest is clipped, it may lie beyond the scale, and silver then looks nearly white.
    brightest = np.maximum(wide.level(0.995), body.level(0.95))
    white = np.maximum(brightest, 2.2 * around.mean(axis=1)).clip(185, np.where(brightest > 248, 280, 255))
    # Shade is both darker and bluer than the sunlit ground around; dark asphalt is only darker.
    dimming = ground.mean(axis=1) / around.mean(axis=1)
    bluer = np.log(ground[:, 2] / ground[:, 0]) - np.log(around[:, 2] / around[:, 0])
    shade = ((0.7 - dimming) / 0.15).clip(0, 1) * (bluer / 0.1).clip(0, 1)
    light = white * (1 - shade * (1 - (1.25 * dimming).clip(0.5, 1)))

    # A neutral car takes anything from none to all of the ground's cast. Only the rest is its own.
    chroma = _chroma(paint)
    share = (chroma * cast.conj()).real / (np.abs(cast) ** 2 + 1e-6)
    chroma -= cast * share.clip(0, np.minimum(1.3, 0.3 / (np.abs(cast) + 1e-6)))
    # Haze lifts black to the level of the darkest thing around.
    darkest = np.quantile(np.hstack([wide.levels, ring.levels, body.levels]), 0.01, axis=1)
    black = np.minimum(darkest, 0.6 * ground.mean(axis=1))[:, None]
    # White paint is bright in at least two of bonnet, roof and boot, while glare brightens silver in one.
    profile = lengthwise.reshape(len(boxes), ACROSS, ALONG, 3).mean(axis=(1, 3))
    second = np.median([third.max(axis=1) for third in np.array_split(profile, 3, axis=1)], axis=0)
    levels = np.column_stack([body.level(0.6), (second + body.between(0.6, 0.95).mean(axis=1)) / 2])
    return (levels - black) / (light[:, None] - black), chroma


def grey_threshold(image: Image, boxes: np.ndarray) -> np.ndarray:
    """The paper's rule: which cars have a grey level near 255."""
    if not len(boxes):
        return np.zeros(0, bool)
    return _Ranked(_sample(image, locate(boxes, *_BODY))).level(0.8) > PAPER_WHITE


def subtypes_of(colours: np.ndarray) -> np.ndarray:
    return np.array([colour and ("white" if colour == "white" else "coloured") for colour in colours], object)


def _sample(image: Image, points: np.ndarray) -> np.ndarray:
    """RGB (box, point, band) at points (box, point, xy)."""
    parts = np.split(np.float32(points - 0.5), range(30_000, len(points), 30_000))  # OpenCV's limit
    samples = [
        cv2.remap(image.pixels, part, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for part in parts
    ]
    return np.concatenate(samples).astype(np.int16) + 1  # never zero, for the ratios


class _Ranked:
    """Each box's samples, from the darkest to the brightest."""

    def __init__(self, samples: np.ndarray) -> None:
        sums = samples[..., 0] + samples[..., 1] + samples[..., 2]
        self._order = np.argsort(sums, axis=1, kind="stable") + sums.shape[1] * np.arange(len(sums))[:, None]
        self._samples, self.levels = samples.reshape(-1, 3), sums.take(self._order) / np.float32(3)

    def level(self, quantile: float) -> np.ndarray:
        below, share = divmod(quantile * (self.levels.shape[1] - 1), 1)
        return self.levels[:, int(below)] * (1 - share) + self.levels[:, int(below) + 1] * share

    def between(self, low: float, high: float) -> np.ndarray:
        """The mean colour of the samples between two quantiles."""
        count = self.levels.shape[1]
        return self._samples.take(self._order[:, int(low * count) : int(high * count)].T, axis=0).mean(axis=0)


def _chroma(rgb: np.ndarray) -> np.ndarray:
    # The offset keeps the noise in a black car from passing for colour.
    return rgb @ np.exp(2j * np.pi / 3 * np.arange(3)) / (rgb.mean(axis=1) + 60)
