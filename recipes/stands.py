"""Generated stands of trees, among roofs, hedges and wires, as a laser scanner would see them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from peas_qgis.geo.filters import blur, nearest

SIDE_M, FINE_M = 48, 0.25
FINE_PX = round(SIDE_M / FINE_M)
SOUTH, EAST = (np.indices((FINE_PX, FINE_PX), np.float32) + 0.5) * FINE_M
PLACES = EAST + 1j * SOUTH
GROUND, HEDGE, BUILT = -3, -2, -1  # what is on top, if no tree is
ATTEMPTS, WIDEST_RADIUS_M = 500, 12
LEAST_SHOWN_SHARE = 0.3  # of a crown. A tree that shows less, or whose top is covered, need not be found.


class Stand(NamedTuple):
    height: np.ndarray  # on half-metre cells
    is_foliage: np.ndarray
    crowns: np.ndarray  # east, south and radius, in metres


class Species(NamedTuple):
    height_m: float
    spread: float  # a crown's radius over the tree's height
    depth: float  # a crown's depth over the tree's height
    power: float  # of its profile. A higher one gives a flatter top.
    is_domed: bool  # If not, it is a cone.
    lobes: float  # how uneven it is
    gaps: float  # the share of the pulses that go through it
    sinking: float = 0  # how far the others go in, as a share of the tree's height


@dataclass
class Scene:
    """Layers on fine cells."""

    textures: list[np.ndarray]  # noise at the scales of twigs, branches and limbs
    surface: np.ndarray = field(default_factory=lambda: np.zeros_like(EAST))
    echo: np.ndarray = field(default_factory=lambda: np.zeros_like(EAST))  # where a pulse would first return
    owner: np.ndarray = field(default_factory=lambda: np.full(EAST.shape, GROUND))

    def add(self, near: tuple[slice, ...], top: np.ndarray, echo: np.ndarray, owner: int) -> None:
        self.owner[near][top > self.surface[near]] = owner
        self.surface[near] = np.maximum(self.surface[near], top)
        self.echo[near] = np.maximum(self.echo[near], echo)


def grow_stand(rng: np.random.Generator) -> Stand:
    textures = [blur(rng.standard_normal(EAST.shape, np.float32), sigma) for sigma in (1.2, 3, 6)]
    scene = Scene([texture / texture.std() for texture in textures])
    if rng.random() < 0.45:
        for add, most in [(_add_building, 6), (_add_hedge, 3), (_add_wire, 3)]:
            for _ in range(rng.integers(most + 1)):
                add(scene, rng)
    trees = _plant(scene, rng)
    shown = np.bincount(scene.owner[scene.owner >= 0], minlength=len(trees))
    crowns = [
        (place.real, place.imag, radius_m)
        for number, (place, radius_m) in enumerate(trees)
        if scene.owner[_cell_of(place)] == number
        and shown[number] * FINE_M**2 > LEAST_SHOWN_SHARE * np.pi * radius_m**2
    ]
    is_foliage = _highest_of_four((scene.owner >= 0) | (scene.owner == HEDGE))
    return Stand(_scan(scene.echo, rng), is_foliage, np.reshape(crowns, (-1, 3)))


def _choose_species(rng: np.random.Generator) -> Species:
    if rng.random() < 0.45:
        spread, depth, power, lobes, gaps = rng.uniform([0.05, 0.15, 1, 0.3, 0], [0.17, 0.7, 2.4, 1.4, 0.55])
        return Species(_log_uniform(6, 45, rng), spread, depth, power, False, lobes, gaps)
    spread, depth, power, lobes, gaps = rng.uniform([0.16, 0.2, 1.7, 0.3, 0], [0.6, 0.75, 4.5, 1.5, 0.5])
    if rng.random() < 0.15:  # Pruned trees are smooth and dense.
        power, lobes, gaps = 2, 0, 0
    elif rng.random() < 0.45:  # Many surveys are flown when the trees are bare.
        gaps, sinking = rng.uniform([0.1, 0.03], [0.75, 0.25])
        return Species(_log_uniform(6, 30, rng), spread, depth, power, True, lobes, gaps, sinking)
    return Species(_log_uniform(4.5, 28, rng), spread, depth, power, True, lobes, gaps)


def _plant(scene: Scene, rng: np.random.Generator) -> list[tuple[complex, float]]:
    """Add trees of a few species, in groves, and return their places and radii."""
    kinds = [_choose_species(rng) for _ in range(rng.integers(1, 4))]
    groves = cv2.resize(rng.random((5, 5), np.float32), EAST.shape, interpolation=cv2.INTER_CUBIC)
    is_free = (groves > rng.uniform(-0.4, 0.5)) & (scene.owner != BUILT)
    wanted_m2 = _log_uniform(0.2, 2.5, rng) * is_free.sum() * FINE_M**2
    spacing, age_range, sinking_m = rng.uniform([0.35, 0.1, 0.1], [0.85, 0.55, 0.8])
    places, radii_m = np.zeros(0, complex), np.zeros(0)
    for _ in range(ATTEMPTS):
        kind, place = kinds[rng.integers(len(kinds))], _anywhere(rng)
        height_m = min(kind.height_m * rng.lognormal(-0.1, age_range), 65)
        radius_m = min((0.35 + kind.spread * height_m) * rng.lognormal(0, 0.15), WIDEST_RADIUS_M)
        has_room = (np.abs(places - place) > spacing * (radii_m + radius_m)).all()
        if height_m > 2 and has_room and is_free[_cell_of(place)]:
            near, top, echo = _crown(scene, kind, place, height_m, radius_m, rng)
            scene.add(
                near, top, echo - rng.exponential(sinking_m + kind.sinking * height_m, top.shape), len(places)
            )
            places, radii_m = np.append(places, place), np.append(radii_m, radius_m)
            if np.pi * radii_m @ radii_m > wanted_m2:
                break
    return list(zip(places, radii_m, strict=True))


def _crown(
    scene: Scene, kind: Species, place: complex, height_m: float, radius_m: float, rng: np.random.Generator
) -> tuple[tuple[slice, ...], np.ndarray, np.ndarray]:
    """The cells around a crown, its surface, and that surface without the gaps through which pulses go."""
    reach_px = int(1.4 * radius_m / FINE_M) + 1
    near = tuple(slice(max(middle - reach_px, 0), middle + reach_px + 1) for middle in _cell_of(place))
    offsets = (PLACES[near] - place) * _any_turn(rng)
    rows, columns = offsets.shape
    top_row, left = rng.integers([FINE_PX - rows + 1, FINE_PX - columns + 1])
    twigs, branches, limbs = (
        layer[top_row : top_row + rows, left : left + columns] for layer in scene.textures
    )

    stretch = rng.lognormal(0, 0.1 * min(kind.lobes, 1))
    outward = np.hypot(offsets.real * stretch, offsets.imag / stretch) / radius_m
    outward = (outward * (1 + kind.lobes * (0.09 * branches[::-1] + 0.04 * twigs))).clip(0, 1)
    fall = 1 - np.sqrt(1 - outward**kind.power) if kind.is_domed else outward**kind.power
    bumps = (0.1 + 0.07 * radius_m) * (limbs if radius_m > 4.5 else branches)
    bumps = bumps + (0.15 if kind.is_domed else 0.5) * twigs
    top = (height_m * (1 - kind.depth * fall) + kind.lobes * bumps) * (outward < 1)
    is_hit = rng.random(top.shape) > kind.gaps * (0.5 + outward + 0.4 * twigs[:, ::-1] - 0.2 * branches)
    return near, top, top * is_hit


def _add_building(scene: Scene, rng: np.random.Generator) -> None:
    """A few wings with flat, gabled or hipped roofs, which carry chimneys, dormers and plant."""
    offsets = (PLACES - _anywhere(rng)) * _any_turn(rng)
    size_m, eaves_m = _log_uniform(2, 16, rng), _log_uniform(2.3, 18, rng)
    roof = np.zeros_like(EAST)
    for _ in range(rng.integers(1, 5)):
        wing = (offsets - size_m * complex(*rng.normal(0, 0.7, 2))) * 1j ** rng.integers(2)
        from_end_m = size_m * rng.uniform(0.8, 2) - np.abs(wing.real)
        from_side_m = size_m * rng.uniform(0.5, 1) - np.abs(wing.imag)
        from_edge_m = np.minimum(from_end_m, from_side_m)
        pitch = rng.choice([0, rng.uniform(0.1, 0.6), rng.uniform(0.3, 1.5)])
        rise_m = pitch * np.minimum(from_edge_m if rng.random() < 0.4 else from_side_m, 7)
        roof = np.maximum(roof, (eaves_m * rng.uniform(0.6, 1.2) + rise_m) * (from_edge_m > 0))
    for place in rng.choice(offsets.ravel(), rng.integers(60)):
        half_length_m, half_width_m = rng.uniform(0.25, 1.4, 2)
        is_on = (np.abs(offsets.real - place.real) < half_length_m) & (
            np.abs(offsets.imag - place.imag) < half_width_m
        )
        if (is_on := is_on & (roof > 0)).any():
            roof[is_on] = roof[is_on].mean() + rng.uniform(-1, 2.2)
    echo = roof + _log_uniform(0.01, 0.15, rng) * rng.standard_normal(roof.shape)
    # Beside a roof, pulses return from walls, gutters and balconies.
    wall = cv2.dilate(roof, np.ones((3, 3))) * (roof == 0) * (rng.random(roof.shape) < rng.uniform(0, 0.5))
    scene.add(np.s_[:, :], roof + wall, echo * (roof > 0) + wall * rng.random(roof.shape), BUILT)


def _add_hedge(scene: Scene, rng: np.random.Generator) -> None:
    offsets = (PLACES - _anywhere(rng)) * _any_turn(rng)
    half_length_m, half_width_m, height_m, roughness_m = rng.uniform(
        [4, 0.6, 1.8, 0.03], [25, 1.6, 4.5, 0.15]
    )
    is_in = (np.abs(offsets.real) < half_length_m) & (np.abs(offsets.imag) < half_width_m)
    top = (height_m + roughness_m * (scene.textures[0] + scene.textures[2])) * is_in
    scene.add(np.s_[:, :], top, top - rng.exponential(0.2, top.shape), HEDGE)


def _add_wire(scene: Scene, rng: np.random.Generator) -> None:
    """A wire, or a lamp's arm, on its pole."""
    offsets = (PLACES - _anywhere(rng)) * _any_turn(rng)
    is_wire = (np.abs(offsets.imag) < 0.15) & (np.abs(offsets.real) < rng.choice([1.5, SIDE_M]))
    is_hit = is_wire & (rng.random(EAST.shape) < rng.uniform(0.3, 1))
    top = rng.uniform(4, 18) * (is_hit | (np.abs(offsets) < rng.uniform(0.2, 0.5)))
    scene.add(np.s_[:, :], top, top, BUILT)


def _scan(echo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Heights on half-metre cells, from a survey of any density. Some are coarsened or smoothed, as sold."""
    has_pulse = rng.random(EAST.shape) < _log_uniform(2, 25, rng) * FINE_M**2
    if rng.random() < 0.3:  # The pulses lie in scan lines.
        has_pulse &= np.sin((PLACES * _any_turn(rng)).real * rng.uniform(5, 10)) > -0.4
    cells = _highest_of_four(np.where(has_pulse, echo, -1))
    height = cells.ravel()[nearest(cells >= 0)[1]].astype(np.float32)
    if rng.random() < 0.12:
        height = cv2.resize(_highest_of_four(height), height.shape)
    if rng.random() < 0.15:
        height = blur(cv2.morphologyEx(height, cv2.MORPH_CLOSE, np.ones((3, 3))), rng.uniform(0.3, 2))
    return height


def _highest_of_four(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values) // 2, 2, -1, 2).max(axis=(1, 3))


def _cell_of(place: complex) -> tuple[int, int]:
    return int(place.imag / FINE_M), int(place.real / FINE_M)


def _anywhere(rng: np.random.Generator) -> complex:
    return complex(*rng.uniform(0, SIDE_M, 2))


def _any_turn(rng: np.random.Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.random()))


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
