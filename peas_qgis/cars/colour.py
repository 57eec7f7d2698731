"""A car's colour, from its body's pixels and the light around it.

Lightness runs from 0 for black to 1 for white in the same light. Chroma is a complex number, whose angle is
the hue and whose length is the distance from grey, as a share of brightness.
"""

import cv2
import numpy as np

from ..geo.boxes import locate
from ..raster.imagery.reading import Image

WHITE_FROM, BLACK_BELOW = 0.76, 0.21  # lightness
# The least chroma of a colour. Dark paint mirrors sky and leaves, so all but red need more.
REDDISH, COLOURFUL = 0.1, 0.16
# Each colour's name, under the hue in degrees at which it ends.
HUES = {20: "red", 33: "other", 70: "yellow", 165: "green", 265: "blue", 295: "other", 360: "red"}
# The paper's recipe calls a car white if this quantile of its body is above this grey level.
PAPER_QUANTILE, PAPER_WHITE = 0.8, 200

# Quantiles of brightness. Glass is the darkest third of a car, and glints are the brightest tenth.
PAINT, ITS_GROUND, SUNLIT_GROUND = (0.35, 0.9), (0.4, 0.7), (0.5, 0.85)
MIDDLE_PAINT, UPPER_PAINT = 0.6, (0.6, 0.95)
BRIGHTEST_AROUND, BRIGHTEST_PAINT, DARKEST = 0.995, 0.95, 0.01
# Sunlit white is at least this many times as bright as the ground, and at least this grey level.
WHITE_OVER_GROUND, DIMMEST_WHITE = 2.2, 185
CLIPPED, CLIPPED_WHITE = 248, 280  # Where the brightest is clipped, white may lie this far beyond the scale.
# Shade begins where the ground has SHADE_FROM of the sunlit ground's brightness. It is full where the ground
# is darker by a further SHADE_RAMP, and its log ratio of blue to red is higher by SHADE_BLUENESS.
SHADE_FROM, SHADE_RAMP, SHADE_BLUENESS = 0.7, 0.15, 0.1
SHADED_CAR_OVER_GROUND, DEEPEST_SHADE = 1.25, 0.5  # A roof sees more sky than the ground does.
MOST_CAST_SHARE, MOST_CAST = 1.3, 0.3  # limits on a neutral car's share of the ground's cast, and its chroma
BLACK_OVER_GROUND = 0.6  # Haze lifts black to no more than this share of the ground's brightness.
NOISE_FLOOR = 60  # grey levels. It keeps the noise in a black car from passing for colour.
MOST_BOXES = 30_000  # OpenCV samples fewer than 2**15 rows of points in one call.

# Where pixels are sampled. The body lies inside the outline and the ring a little outside it, both as shares
# of a box's length and width. The surroundings are a square, in pixels from its centre.
ALONG, ACROSS, SURROUNDINGS_PX = 17, 4, 56
_BODY = [
    grid.ravel() for grid in np.meshgrid(np.linspace(-0.42, 0.42, ALONG), np.linspace(-0.24, 0.24, ACROSS))
]
_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_RING = [np.outer([0.68, 0.85], np.cos(_TURN)).ravel(), np.outer([0.9, 1.25], np.sin(_TURN)).ravel()]
_OFFSETS_PX = np.linspace(-SURROUNDINGS_PX, SURROUNDINGS_PX, 24)
_SURROUNDINGS = np.dstack(np.meshgrid(_OFFSETS_PX, _OFFSETS_PX)).reshape(-1, 2)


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


def name_colours(image: Image, boxes: np.ndarray) -> np.ndarray:
    """Each box's colour name. Boxes are in the pixels of an RGB image at about 0.25 m."""
    if not len(boxes):
        return np.zeros(0, object)
    body_samples = _sample(image, locate(boxes, *_BODY))
    body = _Ranked(body_samples)
    ring = _Ranked(_sample(image, locate(boxes, *_RING)))
    surroundings = _Ranked(_sample(image, boxes[:, None, :2] + _SURROUNDINGS))

    black, white = _black_level(body, ring, surroundings), _white_level(body, ring, surroundings)
    is_white = (_upper_level(body, body_samples) - black) / (white - black) > WHITE_FROM
    is_black = (body.level(MIDDLE_PAINT) - black) / (white - black) < BLACK_BELOW
    neutral = np.select([is_white, is_black], ["white", "black"], "grey")

    chroma = _own_chroma(body, ring)
    hue = np.degrees(np.angle(chroma)) % 360
    by_hue = np.array([*HUES.values()])[np.searchsorted([*HUES], hue)]
    is_colourful = np.abs(chroma) > np.where(by_hue == "red", REDDISH, COLOURFUL)
    return np.where(is_colourful, by_hue, neutral).astype(object)


def grey_threshold(image: Image, boxes: np.ndarray) -> np.ndarray:
    """The paper's rule: which cars have a grey level near 255."""
    if not len(boxes):
        return np.zeros(0, bool)
    return _Ranked(_sample(image, locate(boxes, *_BODY))).level(PAPER_QUANTILE) > PAPER_WHITE


def _white_level(body: _Ranked, ring: _Ranked, surroundings: _Ranked) -> np.ndarray:
    """The grey level that white paint would have where each car stands."""
    ground, sunlit = ring.between(*ITS_GROUND), surroundings.between(*SUNLIT_GROUND)
    # Sunlit white is the brightest thing around, unless the ground shows that it would be brighter.
    brightest = np.maximum(surroundings.level(BRIGHTEST_AROUND), body.level(BRIGHTEST_PAINT))
    white = np.maximum(brightest, WHITE_OVER_GROUND * sunlit.mean(axis=1))
    white = white.clip(DIMMEST_WHITE, np.where(brightest > CLIPPED, CLIPPED_WHITE, 255))
    # Shade is both darker and bluer than the sunlit ground around. Dark asphalt is only darker.
    dimming = ground.mean(axis=1) / sunlit.mean(axis=1)
    blueness = np.log(ground[:, 2] / ground[:, 0]) - np.log(sunlit[:, 2] / sunlit[:, 0])
    shade = ((SHADE_FROM - dimming) / SHADE_RAMP).clip(0, 1) * (blueness / SHADE_BLUENESS).clip(0, 1)
    light_in_shade = (SHADED_CAR_OVER_GROUND * dimming).clip(DEEPEST_SHADE, 1)
    return white * (1 - shade * (1 - light_in_shade))


def _black_level(body: _Ranked, ring: _Ranked, surroundings: _Ranked) -> np.ndarray:
    """Haze lifts black to the level of the darkest thing around."""
    darkest = np.quantile(np.hstack([surroundings.levels, ring.levels, body.levels]), DARKEST, axis=1)
    return np.minimum(darkest, BLACK_OVER_GROUND * ring.between(*ITS_GROUND).mean(axis=1))


def _upper_level(body: _Ranked, samples: np.ndarray) -> np.ndarray:
    """White paint is bright in at least two of bonnet, roof and boot, while glare brightens silver in one."""
    lengthwise = samples.reshape(-1, ACROSS, ALONG, 3).mean(axis=(1, 3))
    thirds = [third.max(axis=1) for third in np.array_split(lengthwise, 3, axis=1)]
    return (np.median(thirds, axis=0) + body.between(*UPPER_PAINT).mean(axis=1)) / 2


def _own_chroma(body: _Ranked, ring: _Ranked) -> np.ndarray:
    """A neutral car takes anything from none to all of the ground's cast. Only the rest is its own."""
    chroma, cast = _chroma(body.between(*PAINT)), _chroma(ring.between(*ITS_GROUND))
    share = (chroma * cast.conj()).real / (np.abs(cast) ** 2 + 1e-6)
    most_share = np.minimum(MOST_CAST_SHARE, MOST_CAST / (np.abs(cast) + 1e-6))
    return chroma - cast * share.clip(0, most_share)


def _chroma(rgb: np.ndarray) -> np.ndarray:
    return rgb @ np.exp(2j * np.pi / 3 * np.arange(3)) / (rgb.mean(axis=1) + NOISE_FLOOR)


def _sample(image: Image, points: np.ndarray) -> np.ndarray:
    """RGB (box, point, band) at points (box, point, xy)."""
    parts = np.split(np.float32(points - 0.5), range(MOST_BOXES, len(points), MOST_BOXES))
    samples = [
        cv2.remap(image.pixels, part, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) for part in parts
    ]
    return np.concatenate(samples).astype(np.int16) + 1  # Ratios of these values must not divide by zero.
