"""Train the shipped detector: first on labelled and drawn cars, then also on its own soft labels.

Each finished round is kept in the work folder, so a stopped run goes on from there.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from peas_qgis import __version__
from peas_qgis.cars.architecture import DetectorArchitecture
from peas_qgis.cars.training.fitting import Learner
from peas_qgis.cars.training.scenes import Scene, choose_centre, cut_patch, ignore_boxes
from peas_qgis.cars.training.soft_labels import Scan, detect_augmented
from peas_qgis.cars.yolo import build_network
from peas_qgis.nets.augmentation import vary_camera
from peas_qgis.nets.device import choose_training_device
from peas_qgis.nets.modelfile import Model, load_model, weights_of
from peas_qgis.raster.imagery.bands import RGB

from . import open_sets
from .car_parks import SIZE_M, Sprites, draw_car_park, draw_roofscape
from .open_sets import BUILDING, IMPERVIOUS, PERVIOUS, SCENE_M, WATER

ARCHITECTURE = DetectorArchitecture(width=32)
RESOLUTION_M = 0.25
ZOOM = RESOLUTION_M / SCENE_M
ROUNDS = [(3000, 4e-3), (5000, 3e-3), (16000, 3e-3)]  # steps, and the highest learning rate
SURE, DOUBTFUL = 0.45, 0.12  # between these scores a sighting teaches nothing
CAR_PARKS, ROOFSCAPES = 1600, 900
VEGAS_ROOF = 105  # its asphalt is dark, so ground brighter than this around a sighting is a roof
BLOCK_PX = 1280
VIEWS = 8

# A place for a patch: a scene, and a box in it or None for any.
Spot = tuple[Scene, np.ndarray | None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work", "output"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    device = choose_training_device("auto")
    torch.manual_seed(0)
    network = build_network(ARCHITECTURE, 1)
    learner = Learner(network, ARCHITECTURE, device)
    for number, (steps, rate) in enumerate(ROUNDS):
        kept, started = arguments.work / f"round-{number}.peas", time.time()
        if not kept.exists():
            teacher = learner.scanner() if number else None
            train_round(learner, gather(arguments.data, teacher, number), steps, rate)
            model = Model(ARCHITECTURE, RGB, RESOLUTION_M, {0: "car"}, weights_of(network))
            model.save(kept, {"PEAS_TOOL": "make detector", "PEAS_VERSION": __version__})
            print(f"Round {number} took {time.time() - started:.0f} s", flush=True)
        load_model(kept, DetectorArchitecture).restore(network)
    arguments.output.write_bytes(kept.read_bytes())


def train_round(learner: Learner, pools: list[tuple[float, list[Spot]]], steps: int, rate: float) -> None:
    rng = np.random.default_rng(steps)
    shares = np.array([share for share, _ in pools])

    def draw() -> Scene:
        _, spots = pools[rng.choice(len(pools), p=shares / shares.sum())]
        scene, point = spots[rng.integers(len(spots))]
        centre = choose_centre(scene, rng, 0.7) if point is None else point[:2] + rng.uniform(-40, 40, 2)
        patch = cut_patch(scene, centre, rng)
        return replace(patch, pixels=vary_camera(patch.pixels, rng, rng.uniform(0.3, 1)))

    learner.fit(draw, steps, rate)


def gather(data: Path, teacher: Scan | None, seed: int) -> list[tuple[float, list[Spot]]]:
    """What a round learns from, with each source's share of the patches."""
    rng = np.random.default_rng(seed)
    paths = sorted(data.glob("cars/train/*/*.jpg"))
    frames = [open_sets.frame(path, ZOOM) for path in paths if open_sets.KEPT_BACK not in path.name]
    pixels, surface = open_sets.beziers(data)
    blocks = [
        np.s_[top : top + BLOCK_PX, left : left + BLOCK_PX]
        for top in range(0, surface.shape[0], BLOCK_PX)
        for left in range(0, surface.shape[1], BLOCK_PX)
    ]
    town = [_town(pixels[block].copy(), surface[block], teacher) for block in blocks]
    satellite = [_satellite(tile, teacher) for tile in open_sets.vegas(data)] if teacher else []
    town_scenes, satellite_scenes = ([scene for scene, _ in group] for group in (town, satellite))
    print(
        f"Soft labels: {[sum(len(s.boxes) for s in group) for group in (town_scenes, satellite_scenes)]}",
        flush=True,
    )

    cutout = _sprites([[(s.pixels, s.boxes) for s in group] for group in (frames, town_scenes)], rng)
    anything = [(scene.pixels, _off_cars(scene, rng)) for scene in town_scenes]
    lookalike = _sprites([anything, [(scene.pixels, mistakes) for scene, mistakes in town]], rng)
    car_parks = [
        draw_car_park(_car_free(pixels, surface, rng), cutout, lookalike, ZOOM, rng) for _ in range(CAR_PARKS)
    ]
    roofscapes = [draw_roofscape(lookalike, ZOOM, rng) for _ in range(ROOFSCAPES)]
    sources = [
        (0.16, frames),
        (0.22, car_parks),
        (0.1, roofscapes),
        (0.27, town_scenes),
        (0.14, satellite_scenes),
    ]
    pools: list[tuple[float, list[Spot]]] = [
        (share, [(scene, None) for scene in scenes]) for share, scenes in sources
    ]
    for share, group in [(0.08, town), (0.03, satellite)]:
        pools.append((share, [(scene, box) for scene, mistakes in group for box in mistakes]))
    return [pool for pool in pools if pool[1]]


def _sprites(groups: list[list[tuple[np.ndarray, np.ndarray]]], rng: np.random.Generator) -> Sprites:
    """A function that picks a group, and one of its boxes as a sprite."""
    sprites = [[s for pixels, boxes in group for s in open_sets.cutouts(pixels, boxes)] for group in groups]
    sprites = [group for group in sprites if group]

    def pick() -> np.ndarray:
        group = sprites[rng.integers(len(sprites))]
        return group[rng.integers(len(group))]

    return pick


def _off_cars(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Car-sized boxes on ground known to have none. Pasted, they teach that a pasted edge is no car."""
    empty = cv2.erode(ignore_boxes(scene.known, scene.boxes).view(np.uint8), np.ones((25, 25)))
    boxes = rng.uniform([0, 0, 20, 8, 0], [BLOCK_PX, BLOCK_PX, 24, 10, np.pi], (300, 5))
    return boxes[empty[boxes[:, 1].astype(int), boxes[:, 0].astype(int)] > 0]


def _satellite(pixels: np.ndarray, teacher: Scan) -> tuple[Scene, np.ndarray]:
    """A tile of Las Vegas, and the boxes on roofs that the teacher took for cars."""
    found = detect_augmented(teacher, pixels, VIEWS, ZOOM)
    boxes, scores = found.boxes, found.scores
    columns, rows = boxes[:, :2].clip(0, len(pixels) - 1).astype(int).T
    light = cv2.medianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), 41)[rows, columns] > VEGAS_ROOF
    sure, false = ~light & (scores > SURE), light & (scores < 0.7)
    known = ignore_boxes(np.ones(pixels.shape[:2], bool), boxes[~sure & ~false & (scores > DOUBTFUL)])
    return Scene(pixels, known, boxes[sure], np.zeros(sure.sum(), int), ZOOM), boxes[false & (scores > 0.05)]


def _town(pixels: np.ndarray, surface: np.ndarray, teacher: Scan | None) -> tuple[Scene, np.ndarray]:
    """A block of Béziers, and the boxes on roofs and water that the teacher took for cars."""
    if teacher is None:
        parkable = cv2.dilate(np.isin(surface, [0, PERVIOUS, IMPERVIOUS]).view(np.uint8), np.ones((9, 9)))
        return Scene(pixels, parkable == 0, np.zeros((0, 5)), np.zeros(0, int), ZOOM), np.zeros((0, 5))
    found = detect_augmented(teacher, pixels, VIEWS, ZOOM)
    boxes, scores = found.boxes, found.scores
    columns, rows = boxes[:, :2].clip(0, BLOCK_PX - 1).astype(int).T
    barred = cv2.erode(np.isin(surface, [BUILDING, WATER]).view(np.uint8), np.ones((7, 7)))
    false = barred[rows, columns] > 0
    sure = ~false & (scores > np.where(surface[rows, columns] == IMPERVIOUS, SURE, SURE + 0.15))
    # Cars do stand on parking decks, so the surest sightings on roofs are left in doubt.
    unsure = np.where(false, scores > 0.8, ~sure & (scores > DOUBTFUL))
    scene = Scene(
        pixels, ignore_boxes(surface > 0, boxes[unsure]), boxes[sure], np.zeros(sure.sum(), int), ZOOM
    )
    return scene, boxes[false & ~unsure]


def _car_free(pixels: np.ndarray, surface: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Real ground, mostly unbuilt, with the cars filtered out of its paved parts. Often None."""
    size = round(SIZE_M / SCENE_M)
    while rng.random() < 0.9:
        top, left = rng.integers(np.subtract(surface.shape, size))
        window = np.s_[top : top + size, left : left + size]
        paved = np.isin(surface[window], [PERVIOUS, IMPERVIOUS])
        if surface[window].all() and (surface[window] == BUILDING).mean() < 0.05 and paved.mean() > 0.5:
            paved = cv2.dilate(paved.view(np.uint8), np.ones((9, 9))) > 0
            return np.where(paved[..., None], cv2.medianBlur(pixels[window], 35), pixels[window])
    return None


if __name__ == "__main__":
    main()
