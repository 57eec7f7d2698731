"""The open imagery from which the starter model learns, at 0.5 m, with its labels.

Few of the labels name one class. So a cell's label is a set of classes, as one bit for each, and NODATA
stands for any class.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from rasterio.features import geometry_mask
from scipy.ndimage import distance_transform_edt

from peas_qgis.geo.codes import BUILDING, FINER, NODATA, OTHER, STANDARD, TREE
from peas_qgis.geo.filters import blur
from peas_qgis.raster.imagery.reading import BLANK
from peas_qgis.sample.town import write_town
from peas_qgis.tools.source import Source
from peas_qgis.vector.reading import read_layer

from .lakes import flood
from .open_sets import read_rgb

CELL_M = 0.5
CLASSES = dict(enumerate([STANDARD[TREE], STANDARD[BUILDING], *FINER], TREE))
BITS = {name: 1 << number for number, name in enumerate(CLASSES.values())}
GROUND = sum(BITS[name] for name in FINER)
NO_BUILDING = GROUND | BITS["tree"]
# Outlines and strokes that a vision model drew on the imagery, in its cells at 0.5 m. Later ones lie on top.
DRAWN = Path(__file__).with_name("starter_labels.csv")

FRENCH = ("beziers", "woods", "vineyards", "marsh", "hills")
KEPT_OUT = "santa_monica"
VEGAS_TILE_PX, VEGAS_PITCH_PX, VEGAS_COLUMNS = 390, 400, 8
TOWN_SEED = 7  # Tests and the demo use another town.

# Greenness runs from 0 at a flight's bare ground to 1 at its trees, by NDVI.
BARE_PERCENTILE, LIFELESS, NOT_GREEN, GREEN = 20, 0.12, 0.25, 0.6
SUNLIT_SHARE = 0.6  # of the trees' infrared. NDVI is unreliable in shade.
# Every tree has a point. Its crown surely reaches the first distance, and the second where it is green.
TRUNK_M, CROWN_M, WIDEST_CROWN_M = 1.1, 2.5, 9


@dataclass(frozen=True)
class Place:
    name: str
    pixels: np.ndarray  # red, green, blue and perhaps near infrared
    labels: np.ndarray
    is_outlined: np.ndarray  # the ground on which every building was drawn


def places(data: Path, work: Path) -> Iterator[Place]:
    for name in FRENCH:
        yield _french(data / "landcover" / name)
    for path in sorted(data.glob("trees/naip/*/imagery_*.tif")):
        if path.parent.name != KEPT_OUT:
            yield _californian(path)
    for name, file in [("austin", "austin_30cm.tif"), ("tartu", "tartu_20cm.tif")]:
        yield _drawn_on(name, *_read(data / "cars/unlabelled" / file))
    yield _drawn_on("vegas", *_vegas_sheet(data / "cars/unlabelled/vegas_30cm"))
    yield _generated(work / "town")
    yield _flooded(_french(data / "landcover/vineyards"))


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Pixels at 0.5 m, and which of them show the ground."""
    with rasterio.open(path) as dataset:
        pixels, valid, scale = (
            dataset.read().transpose(1, 2, 0),
            dataset.dataset_mask(),
            dataset.res[0] / CELL_M,
        )
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=method)
    valid = cv2.resize(valid, pixels.shape[1::-1]) == 255
    pixels[~valid] = BLANK
    return pixels, valid


def _french(folder: Path) -> Place:
    """IGN's annotation. Where a place has a test area, only its training area is labelled."""
    pixels, valid = _read(folder / "imagery.tif")
    with rasterio.open(folder / "classes.tif") as dataset:
        codes = dataset.read(1)
        if (area := folder / "train_area.geojson").exists():
            outlines = read_layer(Source(str(area))).geometries
            valid &= geometry_mask(outlines, dataset.shape, dataset.transform, invert=True)
    sets = np.full(NODATA + 1, NODATA, np.uint8)
    sets[list(CLASSES)] = list(BITS.values())
    return Place(folder.name, pixels, np.where(valid, sets[codes], NODATA), np.zeros_like(valid))


def _californian(path: Path) -> Place:
    """What the tree points and infrared tell, under the drawn labels."""
    pixels, valid = _read(path)
    year = path.stem.removeprefix("imagery_")
    with rasterio.open(path) as dataset:
        trees = read_layer(Source(str(path.with_name(f"trees_{year}.geojson")))).to(dataset.crs).centres()
        cells = (trees - (dataset.bounds.left, dataset.bounds.top)) / (CELL_M, -CELL_M)
    columns, rows = cells.astype(int).clip(0, np.subtract(valid.shape[::-1], 1)).T
    is_trunk = np.zeros_like(valid)
    is_trunk[rows, columns] = True
    inferred = _from_trees(pixels, valid, is_trunk)

    place = _drawn_on(path.parent.name + year, pixels, valid)
    # Strokes serve every year of a city, so a roof or a street must agree with that year's infrared.
    both = place.labels & inferred
    stands = np.isin(place.labels, [BITS["tree"], BITS["low vegetation"], BITS["water"]])
    labels = np.where(stands, place.labels, np.where(both > 0, both, NODATA))
    return Place(place.name, pixels, np.where(valid, labels, NODATA).astype(np.uint8), place.is_outlined)


def _from_trees(pixels: np.ndarray, valid: np.ndarray, is_trunk: np.ndarray) -> np.ndarray:
    red, _, _, infrared = np.moveaxis(blur(pixels, 0.7), 2, 0)
    ndvi = (infrared - red) / (infrared + red + 1)
    bare = np.percentile(ndvi[valid], BARE_PERCENTILE)
    greenness = (ndvi - bare) / (np.median(ndvi[is_trunk]) - bare)
    is_sunlit = infrared > SUNLIT_SHARE * np.median(infrared[is_trunk])
    distance_m = distance_transform_edt(~is_trunk) * CELL_M
    tree, low, is_green = BITS["tree"], BITS["low vegetation"], greenness > GREEN
    rules = [  # The first that holds decides.
        ((greenness > NOT_GREEN) & (distance_m < TRUNK_M), tree),
        (is_green & is_sunlit & (distance_m < CROWN_M), tree),
        (is_green & is_sunlit & (distance_m > WIDEST_CROWN_M), low),
        (is_green, tree | low),
        ((greenness < LIFELESS) & is_sunlit & (distance_m > CROWN_M), (GROUND & ~low) | BITS["building"]),
        ((greenness < NOT_GREEN) & (distance_m > CROWN_M), GROUND | BITS["building"]),
    ]
    return np.select([cells for cells, _ in rules], [classes for _, classes in rules], NODATA)


def _drawn_on(name: str, pixels: np.ndarray, valid: np.ndarray) -> Place:
    labels, is_outlined = np.full(valid.shape, NODATA, np.uint8), np.zeros(valid.shape, np.uint8)
    with DRAWN.open() as file:
        rows = [row for row in csv.DictReader(file) if name.startswith(row["place"])]
    for row in rows:
        points = shapely.get_coordinates(shapely.from_wkt(row["wkt"])).astype(np.int32)
        classes, radius_px = BITS.get(row["class"], NO_BUILDING), int(row["radius_px"])
        if radius_px:
            cv2.polylines(labels, [np.vstack([points, points[-1:]])], False, classes, 2 * radius_px)
        else:
            cv2.fillPoly(labels, [points], classes)
        if classes == NO_BUILDING:
            cv2.fillPoly(is_outlined, [points], 1)
    return Place(name, pixels, np.where(valid, labels, NODATA), is_outlined > 0)


def _vegas_sheet(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The tiles side by side, with gaps between them."""
    paths = sorted(folder.glob("*.jpg"))
    shape = (len(paths) // VEGAS_COLUMNS + 1) * VEGAS_PITCH_PX, VEGAS_COLUMNS * VEGAS_PITCH_PX
    pixels, valid = np.full((*shape, 3), BLANK, np.uint8), np.zeros(shape, bool)
    for number, path in enumerate(paths):
        top, left = VEGAS_PITCH_PX * np.array(divmod(number, VEGAS_COLUMNS))
        cells = np.s_[top : top + VEGAS_TILE_PX, left : left + VEGAS_TILE_PX]
        pixels[cells] = cv2.resize(read_rgb(path), (VEGAS_TILE_PX,) * 2, interpolation=cv2.INTER_AREA)
        valid[cells] = True
    return pixels, valid


def _generated(folder: Path) -> Place:
    write_town(folder, seed=TOWN_SEED)
    pixels, valid = _read(folder / "imagery.tif")
    with rasterio.open(folder / "truth.tif") as dataset:
        codes = dataset.read(1)
    # Its ground is grass or asphalt, and only grass is brighter in infrared than in red.
    ground = np.where(pixels[..., 3] > pixels[..., 0], BITS["low vegetation"], BITS["paved"])
    labels = np.select([codes == OTHER, codes == TREE], [ground, BITS["tree"]], BITS["building"])
    return Place("generated", pixels, labels.astype(np.uint8), np.zeros_like(valid))


def _flooded(place: Place) -> Place:
    pixels, is_water = flood(place.pixels, np.random.default_rng(0))
    return Place("lakes", pixels, np.where(is_water, BITS["water"], place.labels), place.is_outlined)
