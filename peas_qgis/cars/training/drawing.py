"""Drawn cars: a sprite of body, glass and roof, and its pasting onto the ground with a shadow."""

import cv2
import numpy as np

# Paint as it shows in sunlight, from its darkest to its lightest, and its share of a usual fleet.
PAINTS = {
    "white": ((228, 228, 226), (255, 255, 255), 0.24),
    "grey": ((88, 91, 96), (182, 186, 192), 0.27),
    "black": ((14, 15, 20), (46, 49, 58), 0.25),
    "red": ((115, 25, 35), (220, 55, 50), 0.09),
    "blue": ((30, 48, 100), (75, 135, 210), 0.10),
    "yellow": ((205, 170, 45), (245, 220, 80), 0.025),
    "green": ((30, 85, 55), (95, 165, 90), 0.025),
}
SPRITE_SHAPE = (24, 56)

_ALONG, _ACROSS = np.meshgrid(*(np.linspace(-1, 1, n, dtype=np.float32) for n in SPRITE_SHAPE[::-1]))


def choose_colour(rng: np.random.Generator) -> str:
    return str(rng.choice(list(PAINTS), p=[share for *_, share in PAINTS.values()]))


def outline(roundness: float = 5) -> np.ndarray:
    """The opacity of a car seen from above."""
    return (4 * (1.1 - np.abs(_ALONG) ** (2 * roundness) - np.abs(_ACROSS) ** roundness)).clip(0, 1)


def draw_car(colour: str, rng: np.random.Generator) -> np.ndarray:
    """An RGBA sprite of a saloon, hatchback, van or pickup that faces right."""
    darkest, lightest, _ = PAINTS[colour]
    paint = np.array(darkest) + rng.random() * np.subtract(lightest, darkest) + rng.normal(0, 2, 3)
    # Where the windscreen's foot, the roof's two ends and the rear window's foot lie, nose at 1.
    shapes = [(0.5, 0.17, -0.42, -0.68), (0.58, 0.22, -0.68, -0.88), (0.72, 0.45, -1, -1),
              (0.52, 0.27, -0.18, -0.27)]  # fmt: skip
    kind = rng.choice(4, p=[0.33, 0.47, 0.12, 0.08])
    screen, front, back, rear = shapes[kind] + rng.normal(0, 0.04, 4)
    # Off nadir, the cabin leans away from the camera.
    along, across = _ALONG - rng.normal(0, 0.04), _ACROSS - rng.normal(0, 0.1)
    bow = rng.uniform(0.05, 0.2) * across**2
    cabin = (along < screen - bow) & (along > rear + bow / 2) & (np.abs(_ACROSS) < 0.86)
    roof = (along < front - bow / 2) & (along > back) & (np.abs(across) < rng.uniform(0.6, 0.85))

    light = 1 - rng.uniform(0, 0.25) * _ACROSS**4 + rng.normal(0, 0.05) * _ACROSS
    sprite = paint * (light + rng.normal(0, 0.03) * _ALONG)[..., None]
    glass = rng.uniform(15, 65) * np.array([0.9, 1, rng.uniform(1, 1.35)])
    sprite[cabin & ~roof] = glass + 70 * rng.random() ** 5  # some glass mirrors the sky
    sprite[roof] += rng.uniform(0, 14)
    if rng.random() < 0.2:
        sprite[roof & (along > front - rng.uniform(0.25, 0.6)) & (np.abs(across) < 0.48)] = glass
    if kind == 3:
        sprite[(along < rear - 0.05) & (_ALONG > -0.93) & (np.abs(across) < 0.75)] *= rng.uniform(0.2, 0.8)
    for _ in range(rng.poisson(0.6)):  # glints of the sun
        spot = (_ALONG - rng.choice([screen, front, back])) ** 2 * 5 + (_ACROSS - rng.uniform(-1, 1)) ** 2
        sprite += rng.uniform(30, 220) * np.exp(-spot / rng.uniform(0.02, 0.12))[..., None]
    return np.dstack([sprite.clip(0, 255), outline(rng.uniform(3, 7))]).astype(np.float32)


def paste(canvas: np.ndarray, sprite: np.ndarray, box: np.ndarray) -> None:
    """Lay an RGBA sprite on a float canvas, in a box of x, y, length, width and angle."""
    x, y, length, width, angle = box
    reach = int(np.hypot(length, width) / 2) + 2
    left, top = max(int(x) - reach, 0), max(int(y) - reach, 0)
    window = canvas[top : max(int(y) + reach, 0), left : max(int(x) + reach, 0), :3]
    if not window.size:
        return
    size = np.array([max(round(length), 1), max(round(width), 1)])
    layer = np.dstack([sprite[..., :3] * sprite[..., 3:], sprite[..., 3]])
    layer = cv2.resize(layer, tuple(size), interpolation=cv2.INTER_AREA)
    cos, sin = np.cos(angle), np.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * ([length, width] / size)
    shift = [x - left - 0.5, y - top - 0.5] - linear @ (size - 1) / 2
    layer = cv2.warpAffine(layer, np.column_stack([linear, shift]), window.shape[1::-1])
    window *= 1 - layer[..., 3:]
    window += layer[..., :3]


def cast_shadow(canvas: np.ndarray, boxes: np.ndarray, sun_px: np.ndarray, depth: float) -> None:
    """Darken the ground under boxes, and as far as `sun_px` from them."""
    shadow = np.zeros(canvas.shape[:2], np.uint8)
    for x, y, length, width, angle in boxes:
        foot = cv2.boxPoints(((x - 0.5, y - 0.5), (0.95 * length, 0.95 * width), np.degrees(angle)))
        crown = cv2.boxPoints(((x - 0.5, y - 0.5), (0.6 * length, 0.8 * width), np.degrees(angle)))
        points = np.rint(8 * np.vstack([foot, foot + sun_px / 2, crown + sun_px])).astype(np.int32)
        cv2.fillConvexPoly(shadow, cv2.convexHull(points), 255, cv2.LINE_AA, shift=3)
    canvas[..., :3] *= 1 - shadow[..., None] * (depth / 255 * np.array([1, 0.97, 0.87], np.float32))
