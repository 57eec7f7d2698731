"""Drawn scenes: rows of cars, and things that are not cars, on real or drawn ground."""

from collections.abc import Callable

import cv2
import numpy as np

from peas_qgis.cars.training.drawing import cast_shadow, choose_colour, draw_car, paste
from peas_qgis.cars.training.scenes import Scene
from peas_qgis.geo.boxes import locate

from .clutter import blotches, draw_clutter, draw_roof

SIZE_M = 40
DRAWN_M = 0.1  # drawn at twice the resolution at which scenes are kept
SIZE_PX = round(SIZE_M / DRAWN_M)
SHAPE = (SIZE_PX, SIZE_PX)

Sprites = Callable[[], np.ndarray]


def draw_car_park(
    ground: np.ndarray | None, cutout: Sprites, lookalike: Sprites, zoom: float, rng: np.random.Generator
) -> Scene:
    """Cars on `ground` (free of cars; None for asphalt). About half are cut from photographs."""
    canvas = _asphalt(rng) if ground is None else cv2.resize(ground, SHAPE).astype(np.float32)
    bays = _bays(rng)
    if ground is None or rng.random() < 0.3:
        _mark_bays(canvas, bays, rng)
    taken = rng.random(len(bays)) < rng.choice([0.15, 0.5, 0.8, 0.97])
    cars = bays[taken]
    length = rng.normal(4.4, 0.4, len(cars)).clip(3.2, 5.8)
    cars[:, 2:4] = np.column_stack([length, 1.05 + 0.175 * length]) / DRAWN_M
    cars += rng.normal(0, [1.3, 1.3, 0, 0.5, 0.035], cars.shape)
    cars[:, 4] += np.pi * rng.integers(2, size=len(cars))
    clutter = bays[~taken & (rng.random(len(bays)) < rng.choice([0, 0.2, 0.5]))]
    clutter[:, 2:4] = rng.uniform([1.5, 1], [5, 2.3], (len(clutter), 2)) / DRAWN_M

    sun = rng.normal(0, 0.7 / DRAWN_M, 2) * rng.choice([0.4, 1, 1.8])
    cast_shadow(canvas, np.vstack([cars, clutter[::2]]), sun, rng.uniform(0.15, 0.75))
    exposure = rng.uniform(0.8, 1.15)
    for box in cars:
        sprite = cutout() if rng.random() < 0.6 else draw_car(choose_colour(rng), rng)
        paste(canvas, sprite * np.array([exposure, exposure, exposure, 1], np.float32), box)
    for box in clutter:
        paste(canvas, lookalike() if rng.random() < 0.4 else draw_clutter(rng), box)
    return _photograph(canvas, cars, zoom, rng)


def draw_roofscape(lookalike: Sprites, zoom: float, rng: np.random.Generator) -> Scene:
    """Roofs with rows of like things, as dormers and skylights come, or with scattered plant."""
    canvas, places = draw_roof(rng, SIZE_PX), _bays(rng)
    regular = rng.random() < 0.6
    places = places[rng.random(len(places)) < rng.choice([0.5, 1] if regular else [0.1, 0.3])]
    kinds = np.unique(places[:, 1], return_inverse=True)[1] if regular else np.arange(len(places))
    places[:, 2:4] = (rng.uniform([1.2, 0.9], [5, 2.4], (len(places), 2)) / DRAWN_M)[kinds]
    cast_shadow(canvas, places[kinds % 3 > 0], rng.normal(0, 0.7 / DRAWN_M, 2), rng.uniform(0.1, 0.7))
    sprites = {kind: lookalike() if rng.random() < 0.2 else draw_clutter(rng) for kind in set(kinds)}
    for place, kind in zip(places, kinds, strict=True):
        paste(canvas, sprites[kind], place)
    return _photograph(canvas, places[:0], zoom, rng)


def _photograph(canvas: np.ndarray, cars: np.ndarray, zoom: float, rng: np.random.Generator) -> Scene:
    if rng.random() < 0.35:  # the shade of buildings and trees
        shade = cv2.GaussianBlur(np.float32(blotches(rng, int(rng.integers(3, 9)), SHAPE) > 0.4), (0, 0), 1.5)
        canvas *= 1 - shade[..., None] * np.float32(rng.uniform(0.3, 0.65) * np.array([1, 0.95, 0.82]))
    haze = rng.uniform(0, 0.18)
    canvas = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.3, 1.2)).clip(0, 255) * (1 - haze) + 170 * haze
    pixels = cv2.resize(canvas, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.uint8)
    known = np.ones(pixels.shape[:2], bool)
    return Scene(pixels, known, cars * [0.5, 0.5, 0.5, 0.5, 1], np.zeros(len(cars), int), zoom)


def _bays(rng: np.random.Generator) -> np.ndarray:
    """Rows of parking bays, as boxes: side by side, slanted, or nose to tail."""
    rows, y = [], rng.uniform(0, 6)
    while y < SIZE_M:
        angle = rng.choice([np.pi / 2, rng.uniform(0.7, 1.2), 0], p=[0.55, 0.2, 0.25])
        width, length = rng.uniform(2.2, 2.9), rng.uniform(5.1, 6.2)
        step = width / np.sin(angle) if angle else length
        depth = length * np.sin(angle) + width * np.cos(angle)
        for _ in range(rng.integers(1, 3)):
            y += depth / 2
            rows += [(x, y, length, width, angle) for x in np.arange(rng.uniform(0, step), SIZE_M, step)]
            y += depth / 2
        y += rng.uniform(3, 10)
    return np.array(rows) / [DRAWN_M, DRAWN_M, DRAWN_M, DRAWN_M, 1]


def _mark_bays(canvas: np.ndarray, bays: np.ndarray, rng: np.random.Generator) -> None:
    marks = np.zeros(canvas.shape[:2], np.uint8)
    sides = locate(bays, np.array([-0.5, 0.5, 0.5, -0.5]), np.array([-0.5, -0.5, 0.5, 0.5]))
    lines = sides[:, : rng.choice([2, 3, 4])].astype(np.int32)
    cv2.polylines(marks, list(lines), False, 255, int(rng.integers(1, 3)), cv2.LINE_AA)
    canvas += marks[..., None] / 255 * rng.uniform(0, 0.8) * (240 - canvas)
    stains = np.zeros(canvas.shape[:2], np.float32)
    for x, y, length, width, angle in bays:
        oil = ((x, y), (length * rng.uniform(0.1, 0.6), width * rng.uniform(0.2, 0.5)), np.degrees(angle))
        cv2.ellipse(stains, oil, rng.random(), -1)
    canvas *= 1 - cv2.GaussianBlur(stains, (0, 0), 3)[..., None] * 0.45 * rng.random() ** 2


def _asphalt(rng: np.random.Generator) -> np.ndarray:
    texture = sum(rng.uniform(0, 0.06) * blotches(rng, cells, SHAPE) for cells in (5, 20, 120))
    tone = rng.uniform(35, 200) * (1 + rng.normal(0, 0.04) * np.array([1, 0, -1]))
    return np.float32((1 + np.asarray(texture)[..., None]) * tone)  # type: ignore[return-value]
