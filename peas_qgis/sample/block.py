"""One square block of the generated town: two roads, and houses, a shop or a park between them."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from ..cars.training.drawing import cast_shadow, choose_colour, draw_car, paste
from ..geo.codes import BUILDING, OTHER, TREE
from ..geo.filters import blur

BLOCK_M, CELL_M = 100, 0.125
BLOCK_PX = round(BLOCK_M / CELL_M)
ROAD_M, CENTRE_LINE_M, KERB_M = 11, 4.2, 9.6  # from the block's north or west edge
KERB_BAYS_M = range(16, 96, 6)  # along each road
SHOP, PARK = 1, 3  # Of a block's five uses, the other three are housing.
# Red, green, blue and near infrared.
GRASS, ASPHALT, LEAVES = (104, 122, 78, 165), (104, 106, 112, 78), (52, 78, 50, 150)
ROOFS = [(186, 116, 88, 130), (92, 94, 104, 70), (204, 170, 140, 150), (150, 84, 70, 105)]
SUN = np.array([-0.45, -0.55])  # a shadow's reach east and south, for each metre of height

SOUTH, EAST = (np.indices((BLOCK_PX, BLOCK_PX), np.float32) + 0.5) * CELL_M


@dataclass
class Block:
    """Layers on fine cells. `base` is the place (east, south) whose terrain each cell stands on."""

    colours: np.ndarray
    classes: np.ndarray
    height: np.ndarray
    base: np.ndarray
    bays: list[tuple[float, float, float]] = field(default_factory=list)  # east, south and angle
    cars: np.ndarray = field(default_factory=lambda: np.zeros((0, 5)))  # boxes in metres
    paints: list[str] = field(default_factory=list)
    trees: list[tuple[float, float, float, float]] = field(
        default_factory=list
    )  # east, south, radius, height


def build_block(seed: tuple[int, int, int], year: int, white_share: float | None) -> Block:
    """A block in year 0, or in a later year with some trees felled and other cars."""
    rng, yearly = np.random.default_rng(seed), np.random.default_rng([*seed, year + 1])
    ground = _texture(GRASS, 12, 0.08, rng)
    block = Block(ground, np.zeros(EAST.shape, np.uint8), np.zeros_like(EAST), np.stack([EAST, SOUTH]))
    paved = (EAST < ROAD_M) | (SOUTH < ROAD_M)
    block.bays += [(along, KERB_M, 0.0) for along in KERB_BAYS_M]
    block.bays += [(KERB_M, along, np.pi / 2) for along in KERB_BAYS_M]
    use = (seed[1] + 2 * seed[2]) % 5
    if use == SHOP:
        paved |= (EAST < 78) & (SOUTH < 88)
        _add_building(block, (46, 68, rng.uniform(35, 55), rng.uniform(20, 30), 0), 0, rng)
        rows, along = (19, 30.5, 35.7, 46), np.arange(17, 75, 2.6)
        block.bays += [(east, south, np.pi / 2) for south in rows for east in along]
    elif use != PARK:
        for east, south in np.ndindex(3, 3):
            length, width = rng.uniform([10, 7.5], [16, 10])
            house = (27 + 27 * east, 27 + 27 * south, length, width, rng.normal(0, 0.3))
            _add_building(block, house, rng.uniform(0.4, 0.8), rng)
    block.colours[paved] = _texture(ASPHALT, 40, 0.025, rng)[paved]
    dashes = (np.abs(SOUTH - CENTRE_LINE_M) < 0.1) & (EAST % 6 < 3)
    block.colours[dashes | dashes.T] = 215
    roofs = block.classes == BUILDING
    block.colours[roofs] = _roof_colours(block, rng)[roofs]
    room = cv2.distanceTransform((~(paved | roofs)).view(np.uint8), cv2.DIST_L2, 3) * CELL_M
    for east, south, radius in rng.uniform([16, 16, 2.2], [93, 93, 6], (90 if use == PARK else 32, 3)):
        felled = year > 0 and yearly.random() < (0.35 if use == PARK else 0.05)
        if room[int(south / CELL_M), int(east / CELL_M)] > 0.8 * radius and not felled:
            _add_tree(block, east, south, radius)
    crowns = block.classes == TREE
    block.colours[crowns] = _texture(LEAVES, 130, 0.17, rng)[crowns]
    _park_cars(block, yearly, white_share)
    _light(block)
    return block


def _texture(colour: tuple[int, ...], cells: int, contrast: float, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(1, contrast, (cells, cells)).astype(np.float32)
    brightness = cv2.resize(noise, EAST.shape, interpolation=cv2.INTER_CUBIC)
    return brightness[..., None] * np.array(colour, np.float32)


def _around(east: float, south: float, reach: float) -> tuple[slice, ...]:
    return tuple(
        slice(max(int((v - reach) / CELL_M), 0), int((v + reach) / CELL_M) + 1) for v in (south, east)
    )


def _add_building(block: Block, box: tuple[float, ...], pitch: float, rng: np.random.Generator) -> None:
    east, south, length, width, angle = box
    near = _around(east, south, length)
    place = (EAST[near] - east + 1j * (SOUTH[near] - south)) * np.exp(-1j * angle)
    inside = (np.abs(place.real) < length / 2) & (np.abs(place.imag) < width / 2)
    block.classes[near][inside] = BUILDING
    block.height[near][inside] = (rng.uniform(4, 7) + pitch * (width / 2 - np.abs(place.imag)))[inside]
    block.base[:, *near][:, inside] = [[east], [south]]


def _roof_colours(block: Block, rng: np.random.Generator) -> np.ndarray:
    count, roofs = cv2.connectedComponents((block.classes == BUILDING).view(np.uint8))
    materials = np.array(ROOFS, np.float32)[rng.integers(len(ROOFS), size=count)]
    return (materials * rng.uniform(0.9, 1.15, (count, 1)))[roofs]


def _add_tree(block: Block, east: float, south: float, radius: float) -> None:
    near = _around(east, south, radius)
    dome = 1 - ((EAST[near] - east) ** 2 + (SOUTH[near] - south) ** 2) / radius**2
    top = 2 + radius * (0.6 + 1.3 * np.sqrt(dome.clip(0)))
    crown = (dome > 0) & (top > block.height[near])
    block.classes[near][crown], block.height[near][crown] = TREE, top[crown]
    block.trees.append((east, south, radius, float(top.max())))


def visible_trees(block: Block) -> list[tuple[float, float, float, float]]:
    """The trees whose top is not under another crown."""
    return [
        (east, south, radius, height)
        for east, south, radius, height in block.trees
        if block.height[int(south / CELL_M), int(east / CELL_M)] <= height + 0.01
    ]


def _park_cars(block: Block, rng: np.random.Generator, white_share: float | None) -> None:
    bays = [bay for bay in block.bays if block.classes[int(bay[1] / CELL_M), int(bay[0] / CELL_M)] == OTHER]
    places = np.array(bays)[rng.random(len(bays)) < 0.55]
    sizes = rng.normal([4.4, 1.8], [0.25, 0.05], (len(places), 2))
    angles = places[:, 2] + np.pi * rng.integers(2, size=len(places))
    block.cars = np.column_stack([places[:, :2], sizes, angles])
    boxes = block.cars / [CELL_M, CELL_M, CELL_M, CELL_M, 1]
    cast_shadow(block.colours, boxes, 1.4 * SUN / CELL_M, 0.5)
    for box in boxes:
        paint = choose_colour(rng)
        if white_share is not None:
            paint = "white" if rng.random() < white_share else paint.replace("white", "black")
        block.paints.append(paint)
        paste(block.colours, draw_car(paint, rng), box)


def _light(block: Block) -> None:
    """Slopes that face the sun are brighter, and what stands high casts a shadow."""
    shade = np.zeros(EAST.shape, bool)
    for rise in np.arange(0.5, block.height.max(), 0.5):
        east, south = np.rint(-rise * SUN / CELL_M).astype(int)
        shade[:-south, :-east] |= block.height[south:, east:] > block.height[:-south, :-east] + rise
    south, east = np.gradient(block.height, CELL_M)
    facing = 1 + 0.3 * (east * SUN[0] + south * SUN[1]).clip(-1, 1)
    dimming = blur(shade, 1.5)[..., None] * np.array([0.52, 0.48, 0.38, 0.6], np.float32)
    block.colours *= facing[..., None] * (1 - dimming)
