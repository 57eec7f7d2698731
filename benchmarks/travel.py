"""The starter model and `update-map`, in places from which they have learnt nothing."""

from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import rasterio

import peas_qgis as peas
from peas_qgis.geo.codes import BUILDING, NODATA, OTHER, TREE
from peas_qgis.geo.filters import dilate, erode
from peas_qgis.geo.scores import confusion, iou, miou
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.tools.source import Source
from peas_qgis.vector.reading import read_layer

from .harness import DATA, WORK, table

LAND_COVER, SANTA_MONICA = DATA / "landcover", DATA / "trees/naip/santa_monica"
YEARS = (2016, 2018, 2020)
LOW_VEGETATION, PAVED, BARE_SOIL = 3, 4, 6
FELLED_M2, FELLINGS = 200, 40


def mapped(imagery: Path, area: Path | None = None) -> ClassRaster:
    output = WORK / f"starter-{imagery.parent.name}-{imagery.stem}.tif"
    peas.map_land_cover(imagery=imagery, area=area, output=output)
    return ClassRaster(Source(str(output)))


def side_by_side(classes: ClassRaster, reference: Path) -> tuple[np.ndarray, np.ndarray]:
    """The codes of a map and of its reference, in the cells that both have."""
    said, true = classes.read(classes.grid), ClassRaster(Source(str(reference))).read(classes.grid)
    both = (said != NODATA) & (true != NODATA)
    return said[both], true[both]


def three_classes(said: np.ndarray, true: np.ndarray) -> np.ndarray:
    return confusion(np.where(said > BUILDING, OTHER, said), np.where(true > BUILDING, OTHER, true), 3)


def sealed_error(said: np.ndarray, true: np.ndarray) -> float:
    return float(100 * (np.isin(said, [BUILDING, PAVED]).mean() - np.isin(true, [BUILDING, PAVED]).mean()))


def starter() -> None:
    houston = side_by_side(mapped(LAND_COVER / "houston/imagery.tif"), LAND_COVER / "houston/classes.tif")
    site = LAND_COVER / "beziers"
    beziers = side_by_side(
        mapped(site / "imagery.tif", area=site / "test_area.geojson"), site / "classes.tif"
    )
    roofs = [
        iou(three_classes(*side_by_side(mapped(place / "imagery.tif"), place / "buildings.tif")))[BUILDING]
        for place in sorted(LAND_COVER.glob("roofs/*"))
    ]
    shares, inside = zip(*map(canopy, YEARS), strict=True)
    rows = [
        ("Houston, mIoU of other, tree and building", miou(three_classes(*houston))),
        ("The same, by class", np.round(iou(three_classes(*houston)), 2)),
        ("Houston, error in the sealed share (points)", sealed_error(*houston)),
        ("Béziers' test area, mIoU", miou(three_classes(*beziers))),
        ("Béziers' test area, error in the sealed share (points)", sealed_error(*beziers)),
        ("Building IoU in five places in Africa and Asia", np.round(roofs, 2)),
        ("Santa Monica, canopy in three flights (%)", np.round(shares, 1)),
        ("Its swing (points)", float(np.ptp(shares))),
        ("Its tree points inside canopy", float(np.mean(inside))),
    ]
    table(["The starter model", "Result"], rows)


def canopy(year: int) -> tuple[float, float]:
    """Santa Monica's canopy share in per cent, and the share of its tree points that lie in it."""
    classes = mapped(SANTA_MONICA / f"imagery_{year}.tif")
    codes, trees = classes.read(classes.grid), read_layer(Source(str(SANTA_MONICA / f"trees_{year}.geojson")))
    cells = classes.grid.to_cells(trees.to(classes.grid.crs).centres()).astype(int)
    at_trees = codes[*cells.clip(0, np.subtract(codes.shape[::-1], 1)).T[::-1]]
    return 100 * np.mean(codes[codes != NODATA] == TREE), np.mean(at_trees[at_trees != NODATA] == TREE)


def updated(earlier: ClassRaster, before: Path, after: Path) -> np.ndarray:
    peas.update_map(map=str(earlier), before=before, after=after, output=WORK / "updated.tif")
    return ClassRaster(Source(str(WORK / "updated.tif"))).read(earlier.grid)


def fell(earlier: ClassRaster, after: Path) -> tuple[Path, np.ndarray]:
    """The imagery with squares of its own open ground pasted on canopy, and those squares on the map."""
    rng, grid = np.random.default_rng(0), earlier.grid
    codes, half_side_px = mapped(after).read(grid), np.sqrt(FELLED_M2) / 2 / grid.cell_m
    is_canopy = erode((earlier.read(grid) == TREE) & (codes == TREE), 0.7 * half_side_px)
    is_open = erode(np.isin(codes, [LOW_VEGETATION, BARE_SOIL]), 1.4 * half_side_px)
    with rasterio.open(after) as dataset:
        original, profile, mask = dataset.read(), dataset.profile, dataset.dataset_mask()
        scale = grid.cell / dataset.res[0]
    pixels, felled = original.copy(), np.zeros(mask.shape, np.uint8)

    def square_at(cell: np.ndarray) -> tuple[slice, slice]:
        side_px = round(2 * half_side_px * scale)
        top, left = np.rint(scale * cell - side_px / 2).clip(0, min(mask.shape) - side_px).astype(int)
        return np.s_[top : top + side_px, left : left + side_px]

    for _ in range(FELLINGS):
        target, source = (rng.choice(np.argwhere(cells)) for cells in (is_canopy, is_open))
        pixels[:, *square_at(target)] = original[:, *square_at(source)]
        felled[square_at(target)] = 1
        cv2.circle(is_canopy.view(np.uint8), target[::-1].tolist(), round(3 * half_side_px), 0, -1)
    path = WORK / "felled.tif"
    with rasterio.open(
        path, "w", **profile | {"compress": "deflate", "photometric": "rgb", "alpha": "no"}
    ) as dataset:
        dataset.write(pixels)
        dataset.write_mask(mask)
    return path, cv2.resize(felled, grid.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0


def felling(before: Path, after: Path) -> tuple[float, float]:
    """The share of the felled canopy that is found, and of the other ground whose canopy changes."""
    earlier = mapped(before)
    felled_imagery, felled = fell(earlier, after)
    old, new = earlier.read(earlier.grid), updated(earlier, before, felled_imagery)
    is_changed, elsewhere = (old == TREE) != (new == TREE), ~dilate(felled, 4) & (new != NODATA)
    return is_changed[felled & (old == TREE)].mean(), is_changed[elsewhere].mean()


def updating() -> None:
    flights = [SANTA_MONICA / f"imagery_{year}.tif" for year in YEARS]
    found, false = np.mean([felling(*pair) for pair in pairwise(flights)], axis=0).tolist()
    texas = LAND_COVER / "texas_change"
    earlier, later = mapped(texas / "before.tif"), mapped(texas / "after.tif")
    old, true = earlier.read(earlier.grid), ClassRaster(Source(str(texas / "change.tif"))).read(earlier.grid)

    def building_f1(new: np.ndarray) -> float:
        known = (new != NODATA) & (true != NODATA)
        said, real = ((old == BUILDING) != (new == BUILDING))[known], true[known] > 0
        return float(2 * np.sum(said & real) / (said.sum() + real.sum()))

    rows = [
        ("Santa Monica, felled canopy found (%)", 100 * found),
        ("Other ground whose canopy changes (%)", 100 * false),
        (
            "Building change in Texas, F1",
            building_f1(updated(earlier, texas / "before.tif", texas / "after.tif")),
        ),
        ("The same from two separate maps", building_f1(later.read(earlier.grid))),
    ]
    table(["`update-map` with the starter", "Result"], rows)
