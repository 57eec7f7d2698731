"""What changes at the size of a city: long layers and endless patches."""

import json

import numpy as np
import pytest
import shapely
from files import UTM, box, features, save_layer, save_raster
from scipy.ndimage import gaussian_filter

import peas_qgis as peas
from peas_qgis.geo.codes import STANDARD
from peas_qgis.geo.region import Region
from peas_qgis.landcover.polygons import write_polygons
from peas_qgis.raster.classes.patches import MOST_VERTICES
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.sample.town import NORTH, WEST
from peas_qgis.tools.source import Source
from peas_qgis.vector.geopackage import write_layer
from peas_qgis.vector.layer import BATCH, Layer


def test_a_layer_of_several_batches_keeps_its_order_and_its_nulls_through_every_tool(tmp_path):
    count = 2 * BATCH + 5
    image = np.full((3, 400, 400), 90, np.uint8)
    image[0, :, 200:] = 220
    x, y = np.random.default_rng(0).uniform(5, [35, 95], (count, 2)).T
    x[1::2] += 60  # every other one is on the red half
    boxes = shapely.box(WEST + x - 2, NORTH - y - 0.9, WEST + x + 2, NORTH - y + 0.9)
    boxes[BATCH] = shapely.Polygon()
    numbers = np.ma.array(np.arange(count), mask=np.arange(count) == BATCH + 1)
    write_layer(tmp_path / "cars.gpkg", "cars", Layer(boxes, UTM, {"number": numbers}), "Polygon", {})
    output = save_layer(tmp_path / "project.gpkg", [box(0, 0, 50, 100), box(50, 0, 50, 100)], layer="zones")

    named = peas.subtype_cars(
        imagery=save_raster(tmp_path / "a.tif", image, 0.25), cars=tmp_path / "cars.gpkg", output=output
    )["output"]
    fields = features(named).fields
    assert fields["number"].tolist() == numbers.tolist()
    assert ((fields["colour"] == "red") == np.arange(count) % 2).all()
    summary = peas.summarise_zones(
        zones=f"{output}|layername=zones", cars=named, output=tmp_path / "zones.gpkg"
    )
    fields = features(summary["output"]).fields
    assert (fields["cars"].tolist(), fields["cars_red"].tolist()) == ([count // 2] * 2, [0, count // 2])


def polygons_of(codes, folder, *tile_px):
    mapped = ClassRaster(
        Source(str(save_raster(folder / "map.tif", codes, tags={"CLASSES": json.dumps(STANDARD)})))
    )
    (folder / "map.gpkg").unlink(missing_ok=True)
    write_polygons(mapped, Region(mapped.grid, mapped.mosaic.footprint), folder / "map.gpkg", {}, *tile_px)
    return features(folder / "map.gpkg").geometries


@pytest.mark.parametrize("seed", range(3))
def test_polygons_do_not_depend_on_the_tiles(tmp_path, seed):
    codes = gaussian_filter(np.random.default_rng(seed).random((3, 150, 170)), (0, 2, 2)).argmax(axis=0)
    whole, tiled = (polygons_of(codes.astype(np.uint8), tmp_path, size) for size in (512, 19))
    assert sorted(shapely.area(tiled)) == sorted(shapely.area(whole))
    assert shapely.union_all(tiled).equals(shapely.union_all(whole))


def test_a_patch_without_end_comes_in_pieces_that_meet_exactly(tmp_path):
    clearings = np.arange(2000) % 10 > 4
    pieces = polygons_of((~np.outer(clearings[:1005], clearings[:1995])).astype(np.uint8), tmp_path)
    forest = shapely.union_all(pieces)
    assert len(pieces) > 1
    assert shapely.get_num_coordinates(pieces).max() < 2 * MOST_VERTICES
    assert (forest.geom_type, len(forest.interiors)) == ("Polygon", 100 * 199)
    assert forest.area == pytest.approx(shapely.area(pieces).sum(), abs=1e-6)
