import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import rasterio
from files import NORTH, WEST, extent, load_points, pixels, save_points, save_raster, take

import peas_qgis as peas
from peas_qgis.lidar.statistics import BANDS
from peas_qgis.sample.town import terrain

WITH_QGIS = Path(__file__).parents[3] / "scripts" / "with-qgis"


def miou(labels, reference):
    return peas.assess_map(map=labels, reference=reference)["miou"]


def scatter(side, density, seed=0):
    """Metres east and south of the town's corner."""
    return np.random.default_rng(seed).uniform(0, side, (2, int(density * side**2)))


def label(folder, east, south, z, **options):
    dimensions = {name: options.pop(name) for name in ("classification",) if name in options}
    path = save_points(folder / "cloud.las", WEST + east, NORTH - south, z, **dimensions)
    return pixels(peas.lidar_labels(points=path, output=folder / "labels.tif", **options)["output"])[0]


def test_labels_match_the_towns_truth_and_the_papers_rules_are_noisier(town, labels, tmp_path):
    paper = peas.lidar_labels(points=town / "survey", rules="autogeolabel", output=tmp_path / "paper.tif")
    assert miou(labels, town / "truth.tif") > 0.9 > miou(paper["output"], town / "truth.tif") > 0.6


def test_labels_are_a_cog_with_a_palette_names_a_style_and_provenance(labels):
    with rasterio.open(labels) as dataset:
        assert (dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], dataset.nodata, dataset.dtypes) == (
            "COG",
            255,
            ("uint8",),
        )
        assert json.loads(dataset.tags()["CLASSES"]) == {"0": "other", "1": "tree", "2": "building"}
        assert dataset.tags()["PEAS_TOOL"] == "lidar-labels"
        assert dataset.colormap(1)[1][:3] == (38, 140, 62)
    assert 'label="tree"' in Path(labels).with_suffix(".qml").read_text()


def test_our_own_ground_filter_does_as_well_as_the_surveys_class(town, labels, tmp_path):
    points = load_points(*(town / "survey").iterdir()) | {"classification": 1}
    result = peas.lidar_labels(points=save_points(tmp_path / "a.las", **points), output=tmp_path / "a.tif")
    assert miou(result["output"], labels) > 0.98


def test_a_roof_400_m_long_on_a_hillside_is_a_building_whole(tmp_path):
    east, south = scatter(560, 2)
    roof = (np.abs(east - 280) < 200) & (np.abs(south - 280) < 110)
    labels = label(tmp_path, east, south, np.where(roof, 48, 0.1 * south))
    assert (labels[345:775, 165:955] == 2).all()
    assert (labels[:330, 5:-5][5:] == 0).all()


def test_a_steep_bare_ridge_is_ground(tmp_path):
    east, south = scatter(200, 3)
    labels = label(tmp_path, east, south, 100 - 0.6 * np.hypot(east - 100, 8) + 3 * np.sin(south / 15))
    assert (labels[5:-5, 5:-5] == 0).mean() > 0.995


def test_a_pond_is_other_and_a_missing_tile_is_nodata(tmp_path):
    east, south = scatter(300, 2)
    kept = (np.hypot(east - 70, south - 70) > 35) & ((np.abs(east - 200) > 50) | (np.abs(south - 200) > 50))
    labels = label(tmp_path, east[kept], south[kept], np.zeros(kept.sum()))
    assert (labels[60:220, 60:220] == 0).all()
    assert (labels[310:490, 310:490] == 255).all()


def test_auto_trusts_the_surveys_classes_and_geometry_does_not(tmp_path):
    east, south = scatter(80, 8)
    roof, hedge = (
        (np.abs(east - 20) < 8) & (np.abs(south - 40) < 8),
        (np.abs(east - 60) < 8) & (np.abs(south - 40) < 8),
    )
    clipped = hedge * np.random.default_rng(1).uniform(-0.12, 0.12, len(east))
    cloud = east, south, 6.0 * (roof | hedge) + clipped
    kinds = np.select([roof, hedge], [6, 5], 2)
    assert label(tmp_path, *cloud, classification=kinds)[80, [40, 120]].tolist() == [2, 1]
    assert label(tmp_path, *cloud, classification=kinds, rules="geometry")[80, [40, 120]].tolist() == [2, 2]
    # A survey that calls all that is high vegetation has not really classified it.
    assert label(tmp_path, *cloud, classification=np.where(kinds == 6, 5, kinds))[80, 40] == 2


@pytest.mark.parametrize("overlap", [12, 17])
def test_a_bridge_is_other_and_a_strips_overlap_leaves_no_holes_in_a_roof(tmp_path, overlap):
    east, south = scatter(80, 8)
    roof, bridge = (np.abs(east - 20) < 8) & (np.abs(south - 40) < 8), np.abs(east - 60) < 5
    kinds = np.select([bridge, np.arange(len(east)) % 3 == 0, roof], [17, overlap, 6], 2)
    labels = label(tmp_path, east, south, 6.0 * (roof | bridge), classification=kinds)
    assert (labels[68:92, 28:52] == 2).all()
    assert (labels[10:-10, 112:128] == 0).all()


def test_canopy_changes_little_with_point_density(town, tmp_path):
    points = load_points(*(town / "survey").iterdir())
    thin = take(points, np.random.default_rng(0).random(len(points["x"])) < 0.25)
    areas = [
        peas.lidar_labels(points=save_points(tmp_path / "a.las", **p), output=tmp_path / "a.tif")["tree_m2"]
        for p in (points, thin)
    ]
    assert areas[1] == pytest.approx(areas[0], rel=0.1)


def test_tree_height_resolution_and_the_height_output(town, labels, tmp_path):
    result = peas.lidar_labels(
        points=town / "survey",
        tree_height=10,
        resolution=1,
        output=tmp_path / "a.tif",
        height=tmp_path / "h.tif",
    )
    tall, height = pixels(result["output"]) == 1, pixels(result["height"])
    assert tall.shape == (1, 300, 300)
    assert 0 < result["tree_m2"] < 0.6 * (pixels(labels) == 1).sum() / 4
    assert np.percentile(height[tall], 2) > 10


def test_adjoining_extents_join_exactly(town, labels, tmp_path):
    parts = [
        pixels(
            peas.lidar_labels(
                points=town / "survey", extent=extent(west, 0, width, 300), output=tmp_path / "a.tif"
            )["output"]
        )
        for west, width in [(0, 127.3), (127.3, 172.7)]
    ]
    assert (np.concatenate(parts, axis=2) == pixels(labels)).all()


def test_statistics_are_pdals(town, tmp_path):
    cloud = min((town / "survey").iterdir())
    with rasterio.open(
        peas.lidar_statistics(points=cloud, output=tmp_path / "ours.tif")["output"]
    ) as dataset:
        ours, bounds = dict(zip(dataset.descriptions, dataset.read(), strict=True)), dataset.bounds
    assert list(ours) == BANDS
    grid = {
        "origin_x": bounds.left,
        "origin_y": bounds.bottom,
        "width": 200,
        "height": 200,
        "resolution": 0.5,
        "radius": 0.75,
    }
    dimensions = {"elevation": "Z", "returns": "NumberOfReturns", "intensity": "Intensity"}
    writers = [
        {"type": "writers.gdal", "filename": str(tmp_path / f"{q}.tif"), "dimension": d, **grid}
        for q, d in dimensions.items()
    ]
    subprocess.run(
        [WITH_QGIS, "pdal", "pipeline", "--stdin"],
        input=json.dumps([str(cloud), *writers]),
        text=True,
        check=True,
    )
    for quantity in dimensions:
        with rasterio.open(tmp_path / f"{quantity}.tif") as dataset:
            theirs = dict(zip(dataset.descriptions, dataset.read(masked=True).filled(np.nan), strict=True))
        # A point exactly on a circle is inside or outside it by PDAL's rounding.
        same = ours["count"] == np.nan_to_num(theirs["count"])
        assert same.mean() > 0.98
        for name, their_name in [("min", "min"), ("max", "max"), ("mean", "mean"), ("std", "stdev")]:
            np.testing.assert_allclose(
                ours[f"{quantity}_{name}"][same], theirs[their_name][same], rtol=1e-5, atol=1e-3
            )


def test_height_rasters_in_any_form_give_labels(town, tmp_path):
    peas.lidar_labels(points=town / "survey", output=tmp_path / "a.tif", height=tmp_path / "above.tif")
    ground = terrain(*(np.indices((600, 600))[::-1] + 0.5) / 2).astype("float32")
    surface = save_raster(tmp_path / "surface.tif", pixels(tmp_path / "above.tif") + ground)
    holed = save_raster(
        tmp_path / "terrain.tif", np.where(pixels(town / "truth.tif") == 2, np.float32(-9999), ground)
    )
    for given in [
        {"height": tmp_path / "above.tif"},
        {"height": surface},
        {"height": surface, "terrain": holed},
    ]:
        result = peas.height_labels(**given, imagery=town / "imagery.tif", output=tmp_path / "labels.tif")
        assert miou(result["output"], town / "truth.tif") > 0.83
    for given in [{"imagery": town / "imagery.tif", "bands": "1,2,3"}, {}]:
        result = peas.height_labels(height=surface, **given, output=tmp_path / "labels.tif")
        assert miou(result["output"], town / "truth.tif") > 0.7


def test_a_real_suburb_and_a_real_forest(data, tmp_path):
    suburb = peas.lidar_labels(
        points=data / "lidar/suburb_fr/tiles", crs="EPSG:2154", rules="geometry", output=tmp_path / "a.tif"
    )
    assert miou(suburb["output"], data / "lidar/suburb_fr/reference.tif") > 0.9
    forest = peas.lidar_labels(points=data / "lidar/forest_us", output=tmp_path / "b.tif")
    assert forest["building_m2"] < 0.001 * forest["tree_m2"]
