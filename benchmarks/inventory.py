"""Trees and footprints against their references, and the search for trees against lidR."""

import shutil
from pathlib import Path

import numpy as np
import shapely
from rasterio.features import geometry_mask
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

import peas_qgis as peas
from peas_qgis.geo.codes import BUILDING, NODATA
from peas_qgis.geo.matching import Counts
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.runtime.tiles import cores
from peas_qgis.tools.source import Source
from peas_qgis.vector.layer import Layer
from peas_qgis.vector.reading import read_layer

from .harness import DATA, ROOT, WORK, command, measure, python, table
from .inputs import repeat_points
from .interfaces import town_of
from .lidar import DECODE, SITES, variant

RIGHT_ANGLE_DEGREES = 1  # A corner this near to square counts as a right angle.
TREES, LABELS, HEIGHT = WORK / "trees.gpkg", WORK / "labels.tif", WORK / "height.tif"


def tops_of(trees: Layer) -> np.ndarray:
    return shapely.points(trees.fields["top_x"], trees.fields["top_y"])


def matches(found: Path, crowns: Path) -> Counts:
    """A top matches a drawn crown that holds it, one to one."""
    trees = read_layer(Source(str(found)))
    drawn = read_layer(Source(str(crowns))).to(trees.crs).geometries
    pairs = shapely.STRtree(drawn).query(tops_of(trees), "intersects")
    links = csr_array((np.ones(pairs.shape[1]), pairs), (len(trees), len(drawn)))
    return Counts(int((maximum_bipartite_matching(links) >= 0).sum()), len(trees), len(drawn))


def on_roofs(found: Path, reference: Path) -> tuple[int, int]:
    """How many tops stand on the reference's buildings, and how many there are."""
    classes, trees = ClassRaster(Source(str(reference))), read_layer(Source(str(found)))
    cells = classes.grid.to_cells(shapely.get_coordinates(tops_of(trees))).astype(int)
    codes = classes.read(classes.grid.padded(1))[cells[:, 1] + 1, cells[:, 0] + 1]
    return int((codes == BUILDING).sum()), len(trees)


def trees() -> None:
    town = town_of(10)
    sites: dict[str, list[Counts]] = {}
    for plot in sorted(DATA.glob("trees/plots/*")):
        peas.find_trees(points=plot / "points.laz", output=TREES)
        sites.setdefault(plot.name.partition("_")[0], []).append(matches(TREES, plot / "crowns.geojson"))
    counts = {name: Counts(*np.sum(plots, axis=0)) for name, plots in sites.items()}
    counts["All the plots"] = Counts(*np.sum(list(counts.values()), axis=0))
    for title, given in [
        ("points", {"points": town / "survey"}),
        ("heights", {"height": town / "height.tif"}),
    ]:
        peas.find_trees(**given, output=TREES)  # type: ignore[arg-type]
        counts[f"The generated town, from {title}"] = matches(TREES, town / "trees.geojson")
    table(
        ["Tops", "Crowns", "F1", "Precision", "Recall"],
        ([name, count.true, count.f1, count.precision, count.recall] for name, count in counts.items()),
    )

    roofs: dict[str, list[tuple[int, int]]] = {"points": [], "heights": []}
    for site, crs in SITES.items():
        points, reference = variant(site, "ground"), DATA / "lidar" / site / "reference.tif"
        peas.find_trees(points=points, crs=crs, output=TREES)
        roofs["points"].append(on_roofs(TREES, reference))
        peas.lidar_labels(points=points, crs=crs, output=LABELS, height=HEIGHT)
        peas.find_trees(height=HEIGHT, output=TREES)
        roofs["heights"].append(on_roofs(TREES, reference))
    table(
        ["Five surveys, from", "Tops on roofs", "Tops"],
        ([name, *np.sum(own, axis=0)] for name, own in roofs.items()),
    )


def tree_speed() -> None:
    """lidR must be installed for Rscript. It is spared telling roofs from trees."""
    folder = repeat_points(variant("suburb_fr", "ground") / "points.laz", 49)
    command("find-trees", points=folder / "0.laz", crs="EPSG:2154", output=TREES)  # compiles the kernels
    runs = {"`find-trees`": command("find-trees", points=folder, crs="EPSG:2154", output=TREES)}
    runs["Decoding alone"] = python("-c", DECODE, folder)
    if not shutil.which("Rscript"):
        raise SystemExit("Rscript was not found. Install lidR, which conda-forge has as r-lidr.")
    runs["lidR"] = peer = measure("Rscript", ROOT / "benchmarks/lidr.R", folder, cores())
    table(
        ["26 M points", "Seconds", "Times as fast as lidR", "Peak GiB"],
        ([name, run.seconds, peer.seconds / run.seconds, run.gib] for name, run in runs.items()),
    )


def corner_angles(footprints: np.ndarray) -> np.ndarray:
    """The turn at each corner, in degrees."""
    rings = (shapely.get_coordinates(ring) @ [1, 1j] for ring in shapely.get_rings(footprints))
    walls = [np.diff(ring) for ring in rings]
    return np.abs(np.angle(np.concatenate([own / np.roll(own, 1) for own in walls]), deg=True))


def compare_footprints(site: str, crs: str | None) -> tuple[np.ndarray, np.ndarray]:
    """A site's footprints, and the cells that the raster and they share with the reference, and join."""
    peas.lidar_labels(points=variant(site, "ground"), crs=crs, output=LABELS)
    output = peas.outline_buildings(map=LABELS, output=WORK / "buildings.gpkg")["output"]
    true = ClassRaster(Source(str(DATA / "lidar" / site / "reference.tif")))
    footprints, codes = read_layer(Source(output)).geometries, true.read(true.grid)
    is_scored, is_true = codes != NODATA, codes == BUILDING
    cells = ClassRaster(Source(str(LABELS))).read(true.grid) == BUILDING
    drawn = geometry_mask(footprints, true.grid.shape, true.grid.transform, invert=True)
    counts = [[(said & is_true).sum(), ((said | is_true) & is_scored).sum()] for said in (cells, drawn)]
    return footprints, np.array(counts)


def footprints() -> None:
    sites = {site: compare_footprints(site, crs) for site, crs in SITES.items()}
    shapes, counts = zip(*sites.values(), strict=True)
    sites["All"] = np.concatenate(shapes), np.sum(counts, axis=0)
    rows = []
    for site, (drawn, cells) in sites.items():
        square_pct = 100 * np.mean(np.abs(corner_angles(drawn) - 90) < RIGHT_ANGLE_DEGREES)
        corners = np.median([len(corner_angles(np.array([footprint]))) for footprint in drawn])
        rows.append([site, len(drawn), *cells[:, 0] / cells[:, 1], square_pct, corners])
    table(
        [
            "Site",
            "Footprints",
            "IoU of the raster",
            "Of the footprints",
            "Right angles (%)",
            "Median corners",
        ],
        rows,
    )
