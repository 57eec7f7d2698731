"""The open data sets as scenes at 0.2 m, less all that is kept back for scoring."""

from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.windows import from_bounds

from peas_qgis.cars.training.drawing import SPRITE_SHAPE, outline
from peas_qgis.cars.training.scenes import Scene, ignore_boxes
from peas_qgis.geo.boxes import locate, upright

SCENE_M = 0.2
CAR_M = 4.4
ASPECT = 2.35  # a car's length over its width
CAR, MINIBUS = 0, 3
KEPT_BACK = "MunichStreet02"  # the scene on which thresholds are chosen
# The top rows of the Béziers image, on which false cars on roofs and water are counted.
KEPT_BACK_ROWS = 2560
BUILDING, PERVIOUS, IMPERVIOUS, WATER = 1, 2, 3, 5


def read_rgb(path: Path) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def frame(path: Path, zoom: float) -> Scene:
    """A video frame, scaled by the size of its cars, with its upright boxes turned to fit them."""
    pixels = read_rgb(path)
    rows = np.loadtxt(path.with_suffix(".txt"), ndmin=2).reshape(-1, 5)
    kinds, extents = rows[:, 0], rows[:, 1:] * np.tile(pixels.shape[1::-1], 2)
    boxes = np.array([_turn(pixels, *extent) for extent in extents]).reshape(-1, 5)
    cars = np.isin(kinds, [CAR, MINIBUS])
    scale = CAR_M / SCENE_M / np.median(boxes[cars, 2]) if cars.sum() > 3 else 0.5
    pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    boxes[:, :4] *= scale
    known = np.zeros(pixels.shape[:2], bool)
    known[6:-6, 6:-6] = True  # cars that the frame cuts are often unlabelled
    return Scene(pixels, ignore_boxes(known, boxes[kinds == 1]), boxes[cars], np.zeros(cars.sum(), int), zoom)


def _turn(pixels: np.ndarray, x: float, y: float, wide: float, high: float) -> np.ndarray:
    """The oriented box in an upright one. Its shape bounds the angle, and its edges tell the rest."""
    grey = cv2.getRectSubPix(pixels, (int(wide), int(high)), (x, y)).mean(axis=2)
    down, right = np.gradient(cv2.GaussianBlur(grey, (0, 0), 1))
    rows, columns = np.indices(grey.shape)
    weight = np.exp(-4 * ((columns / wide - 0.5) ** 2 + (rows / high - 0.5) ** 2))
    edges = (weight * (right + 1j * down) ** 2).sum()
    ratio = wide / high
    angle = np.arctan2(max(ASPECT - ratio, 0), max(ASPECT * ratio - 1, 0))
    by_edges = (np.angle(edges) / 2) % np.pi - np.pi / 2
    if abs(abs(by_edges) - angle) < 0.3:
        angle = abs(by_edges)
    cos, sin = np.cos(angle), np.sin(angle)
    # Rounded corners keep a turned car from reaching the corners of its box.
    length = max(wide, high) / (max(cos, sin) + 0.7 * min(cos, sin) / ASPECT)
    return upright(np.array([[x, y, length, length / ASPECT, np.copysign(angle, by_edges)]]))[0]


def beziers(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """Pixels and IGN's surface classes. The test car park is blanked, and has class 0."""
    with (
        rasterio.open(data / "cars/unlabelled/beziers_20cm.tif") as image,
        rasterio.open(data / "cars/unlabelled/beziers_surface.tif") as classes,
        rasterio.open(data / "cars/test/car_park/imagery.tif") as test,
    ):
        pixels, surface = np.ascontiguousarray(image.read().transpose(1, 2, 0)), classes.read(1)
        car_park = from_bounds(*test.bounds, image.transform).round_offsets().round_lengths().toslices()
    pixels[car_park] = surface[car_park] = 0
    return pixels[KEPT_BACK_ROWS:], surface[KEPT_BACK_ROWS:]


def vegas(data: Path) -> list[np.ndarray]:
    """The 0.3 m satellite tiles, brightened: they are delivered very dark."""
    tiles = [read_rgb(path) for path in sorted((data / "cars/unlabelled/vegas_30cm").glob("*.jpg"))]
    curve = (255 * np.linspace(0, 1, 256) ** 0.75).astype(np.uint8)
    return [cv2.resize(curve[tile], None, fx=1.5, fy=1.5, interpolation=cv2.INTER_CUBIC) for tile in tiles]


def cutouts(pixels: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
    """What the boxes hold, as sprites."""
    along, across = np.meshgrid(*(np.linspace(-0.5, 0.5, n) for n in SPRITE_SHAPE[::-1]))
    places = np.float32(locate(boxes, along.ravel(), across.ravel()) - 0.5)
    return [
        np.dstack([cv2.remap(pixels, place, None, cv2.INTER_CUBIC), outline()])
        for place in places.reshape(-1, *SPRITE_SHAPE, 2)
    ]
