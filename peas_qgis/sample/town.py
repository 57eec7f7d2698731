"""A seeded town of any size as files: a LiDAR survey, two years of imagery, and the truth of each."""

import json
import sys
from pathlib import Path
from typing import Any

import cv2
import laspy
import numpy as np
import pyproj
import shapely
from rasterio.crs import CRS

from ..geo.boxes import corners
from ..geo.codes import OTHER, STANDARD, TREE
from ..geo.filters import blur
from ..geo.grid import Grid
from ..raster.imagery.bands import USUAL
from ..raster.writing import class_writer, raster_writer
from ..runtime.tiles import run_tiles
from .block import BLOCK_M, CELL_M, Block, build_block, visible_trees

EPSG, WEST, NORTH = 32631, 500_000, 5_000_000
IMAGERY_M, TRUTH_M = 0.25, 0.5
PULSES_PER_M2 = 8
LENS_BLUR_PX = 0.7  # in the block's fine cells
FOUR_BANDS: dict[str, Any] = {"photometric": "rgb", "alpha": "unspecified"}  # The fourth is not transparency.
LATER_LIGHT = np.array([1.1, 1.04, 0.94, 0.9], np.float32)  # the second flight's exposure and white balance


def terrain(east: np.ndarray, south: np.ndarray) -> np.ndarray:
    return 120 + 9 * np.sin(east / 130) + 6 * np.cos(south / 90)


def write_town(folder: Path, blocks: int = 4, seed: int = 0, white_share: float | None = None) -> None:
    """A square town of so many 100 m blocks a side.

    The files are survey/*.laz, imagery.tif, truth.tif and cars.geojson; the last three again with
    "_later" in their names; districts.geojson; and trees.geojson, the crowns whose tops show in the survey.
    `white_share` fixes the share of white cars.
    """
    (folder / "survey").mkdir(parents=True, exist_ok=True)
    side = blocks * BLOCK_M
    lattice = Grid(CRS.from_epsg(EPSG), 1, BLOCK_M).within((WEST, NORTH - side, WEST + side, NORTH))
    spaces = np.zeros((blocks, blocks), int)
    fine, coarse = lattice.at(IMAGERY_M), lattice.at(TRUTH_M)
    step, trees = round(TRUTH_M / CELL_M), []
    for year, suffix in enumerate(["", "_later"]):

        def build(tile: Grid, year: int = year) -> Block:
            place = tile.column - lattice.column, tile.row - lattice.row
            return build_block((seed, *place), year, white_share)

        cars, imagery = [], folder / f"imagery{suffix}.tif"
        with (
            raster_writer(imagery, fine, USUAL, "uint8", None, {}, **FOUR_BANDS) as write_image,
            class_writer(folder / f"truth{suffix}.tif", coarse, STANDARD, {}) as write_truth,
        ):
            for tile, block in run_tiles(build, list(lattice.tiles(1))):
                write_image(tile.at(IMAGERY_M), _photograph(block, tile.at(IMAGERY_M), year))
                write_truth(tile.at(TRUTH_M), block.classes[step // 2 :: step, step // 2 :: step])
                outlines = shapely.polygons(tile.to_map(corners(block.cars) / BLOCK_M))
                cars += [(car, {"colour": paint}) for car, paint in zip(outlines, block.paints, strict=True)]
                spaces[lattice.slices(tile)] = len(block.bays)
                if year == 0:
                    _write_points(folder / "survey" / f"{tile.column}_{-tile.row}.laz", block, tile, seed)
                    trees += _crowns(block, tile)
        _write_features(folder / f"cars{suffix}.geojson", cars)
    _write_features(folder / "trees.geojson", trees)
    districts = [
        (tile.outline, {"name": f"District {number}", "spaces": int(spaces[lattice.slices(tile)].sum())})
        for number, tile in enumerate(lattice.tiles(-(-blocks // 3)), 1)
    ]
    _write_features(folder / "districts.geojson", districts)


def _crowns(block: Block, tile: Grid) -> list[tuple[shapely.Geometry, dict[str, Any]]]:
    return [
        (
            shapely.Point(tile.to_map(np.array([east, south]) / BLOCK_M)).buffer(radius, 4),
            {"height_m": height},
        )
        for east, south, radius, height in visible_trees(block)
    ]


def _photograph(block: Block, tile: Grid, year: int) -> np.ndarray:
    """The block as bytes (band, row, column), in that year's light."""
    pixels = cv2.resize(blur(block.colours, LENS_BLUR_PX), tile.shape, interpolation=cv2.INTER_AREA)
    return (pixels * LATER_LIGHT**year).clip(1, 255).astype(np.uint8).transpose(2, 0, 1)


def _write_points(path: Path, block: Block, tile: Grid, seed: int) -> None:
    """Pulses that stop on roofs and the ground, and go on through crowns. Only ground is classified."""
    rng = np.random.default_rng([seed, tile.column, -tile.row])
    places = rng.uniform(0, BLOCK_M - 0.01, (PULSES_PER_M2 * BLOCK_M**2, 2)).round(2)
    cells = tuple((places[:, ::-1] / CELL_M).astype(int).T)
    corner = np.array([tile.bounds[0] - WEST, NORTH - tile.bounds[3]])
    leafy = block.classes[cells] == TREE
    bases = terrain(*(block.base[:, *cells].T + corner).T)
    tops = bases + block.height[cells] - leafy * rng.exponential(0.5, len(places))
    split = leafy & (rng.random(len(places)) < 0.6)
    pulses = np.concatenate([np.arange(len(places)), np.flatnonzero(split)])
    second = np.arange(len(pulses)) >= len(places)

    header = laspy.LasHeader(point_format=7, version="1.4")
    header.scales, header.offsets = np.full(3, 0.01), np.array([WEST, NORTH, 0])
    header.add_crs(pyproj.CRS.from_epsg(EPSG))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y = tile.to_map((places[pulses] + [0, 0.01]) / BLOCK_M).T
    cloud.z = np.concatenate([tops, terrain(*(places[split] + corner).T)]) + rng.normal(0, 0.015, len(pulses))
    cloud.return_number, cloud.number_of_returns = 1 + second, 1 + split[pulses]
    cloud.classification = np.where(second | (block.classes[cells][pulses] == OTHER), 2, 1)
    colours = block.colours[cells][pulses].clip(1, 255).astype(np.uint16) * 257  # LAS has 16 bits.
    cloud.red, cloud.green, cloud.blue, cloud.intensity = colours.T
    cloud.write(path)


def _write_features(path: Path, features: list[tuple[shapely.Geometry, dict[str, Any]]]) -> None:
    crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{EPSG}"}}
    items = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": fields}
        for shape, fields in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": items}))


def main() -> None:
    """python -m peas_qgis.sample.town FOLDER [BLOCKS [SEED]]"""
    folder, *numbers = sys.argv[1:]
    write_town(Path(folder), *map(int, numbers))


if __name__ == "__main__":
    main()
