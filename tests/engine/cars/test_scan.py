"""The scan finds each car once, with its size and heading, in drawn and in real imagery."""

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from files import extent, features, pixels, save_raster
from rasterio.vrt import WarpedVRT

import peas_qgis as peas
from peas_qgis.cars.detector import load_detector_model, open_detector
from peas_qgis.cars.training.drawing import cast_shadow, choose_colour, draw_car, paste
from peas_qgis.cars.training.fitting import Learner
from peas_qgis.cars.yolo import restore_network
from peas_qgis.nets.device import CPU


def assess(found, true, **options):
    return peas.assess_detections(detections=found, reference=true, **options)


def car_park(path, boxes, side_px):
    """Cars at 0.25 m, drawn finer and reduced."""
    rng, canvas = np.random.default_rng(0), np.full((2 * side_px, 2 * side_px, 3), 110, np.float32)
    cast_shadow(canvas, boxes * [2, 2, 2, 2, 1], np.array([4, 5]), 0.5)
    for place in boxes * [2, 2, 2, 2, 1]:
        paste(canvas, draw_car(choose_colour(rng), rng), place)
    image = cv2.resize(canvas, (side_px, side_px), interpolation=cv2.INTER_AREA)
    return save_raster(path, image.astype(np.uint8).transpose(2, 0, 1), 0.25)


def test_the_towns_cars_are_found_with_their_colours_and_sizes(town, cars):
    result, fields = assess(cars, town / "cars.geojson"), features(cars).fields
    assert min(result["f1"], result["white_f1"]) > 0.93
    assert result["colour_accuracy"] > 0.85
    assert list(fields) == ["confidence", "subtype", "colour", "length_m", "width_m", "heading"]
    assert np.median([fields["length_m"], fields["width_m"]], axis=1) == pytest.approx([4.4, 1.8], abs=0.2)
    assert shapely.area(features(cars, "scanned").geometries).sum() == 90_000


def test_each_car_is_reported_once_wherever_tiles_and_extents_fall(town, cars, tmp_path):
    def centres(**options):
        found = peas.detect_cars(imagery=town / "imagery.tif", output=tmp_path / "a.gpkg", **options)
        return features(found["output"]).centres()

    whole = features(cars).centres()
    for parts in (
        centres(tile_size=100),
        np.vstack([centres(extent=extent(0, 0, 140, 300)), centres(extent=extent(140, 0, 160, 300))]),
    ):
        assert len(parts) == len(whole)
        assert shapely.hausdorff_distance(shapely.multipoints(parts), shapely.multipoints(whole)) < 0.1


def test_a_tile_of_2000_cars_loses_none_and_knows_their_heading(tmp_path):
    boxes = np.array(
        [
            [20 + 14 * column, 20 + 30 * row, 17.6, 7.2, np.radians(60)]
            for row in range(30)
            for column in range(68)
        ]
    )
    result = peas.detect_cars(imagery=car_park(tmp_path / "a.tif", boxes, 1000), output=tmp_path / "a.gpkg")
    assert result["cars"] == pytest.approx(len(boxes), rel=0.01)
    assert np.median(features(result["output"]).fields["heading"]) == pytest.approx(150, abs=3)


def test_one_band_gives_cars_with_no_colour(town, tmp_path):
    grey = save_raster(tmp_path / "a.tif", pixels(town / "imagery.tif")[1], 0.25)
    result = peas.detect_cars(imagery=grey, output=tmp_path / "a.gpkg")
    assert assess(result["output"], town / "cars.geojson")["f1"] > 0.9
    assert set(features(result["output"]).fields["colour"]) == {None}


def test_imagery_in_degrees_gives_cars_in_degrees_and_lengths_in_metres(town, tmp_path):
    with (
        rasterio.open(town / "imagery.tif") as source,
        WarpedVRT(source, crs="EPSG:4326", nodata=0) as warped,
    ):
        rasterio.shutil.copy(warped, tmp_path / "a.tif")
    result = peas.detect_cars(imagery=tmp_path / "a.tif", output=tmp_path / "a.gpkg")
    found = features(result["output"])
    assert (found.crs.to_epsg(), np.median(found.fields["length_m"])) == (4326, pytest.approx(4.4, abs=0.25))
    assert assess(result["output"], town / "cars.geojson")["f1"] > 0.9


def test_coarse_imagery_is_refused_and_ground_with_no_cars_is_scanned(tmp_path):
    lawn = np.full((3, 200, 200), 90, np.uint8)
    with pytest.raises(peas.InputError, match="too coarse"):
        peas.detect_cars(imagery=save_raster(tmp_path / "a.tif", lawn, 1), output=tmp_path / "a.gpkg")
    result = peas.detect_cars(imagery=save_raster(tmp_path / "a.tif", lawn), output=tmp_path / "a.gpkg")
    assert (result["cars"], result["scanned_m2"], len(features(result["output"]))) == (0, 10_000, 0)


def test_openvino_gives_torchs_boxes(town):
    tile = np.ascontiguousarray(pixels(town / "imagery.tif")[:3, :200, 400:720].transpose(1, 2, 0))
    model = load_detector_model(None)
    expected = Learner(restore_network(model), model.architecture, CPU).scanner()(tile)
    sure = expected[:, 5] > 0.4
    np.testing.assert_allclose(open_detector(None, CPU).anchors(tile, 0)[sure], expected[sure], atol=0.25)
    assert sure.sum() > 50


@pytest.mark.parametrize(
    ("site", "least_precision", "least_recall"),
    [("streets", 0.89, 0.96), ("car_park", 0.97, 0.96), ("isaid_25cm", 0.88, 0.64)],
)
def test_real_cars_that_the_detector_never_saw_are_found(data, tmp_path, site, least_precision, least_recall):
    folder = data / "cars/test" / site
    found = peas.detect_cars(imagery=folder / "imagery.tif", output=tmp_path / "a.gpkg")
    scores = assess(found["output"], folder / "cars.geojson", area=folder / "area.geojson")
    assert scores["precision"] > least_precision
    assert scores["recall"] > least_recall
