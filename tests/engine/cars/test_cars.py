import os
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
import torch
from files import NORTH, WEST, box, extent, features, pixels, save_layer, save_raster
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from rasterio.vrt import WarpedVRT

import peas_qgis as peas
from peas_qgis.cars.architecture import DetectorArchitecture
from peas_qgis.cars.detections import Detections
from peas_qgis.cars.detector import load_detector_model, open_detector
from peas_qgis.cars.training.dataset import choose_target, read_dataset
from peas_qgis.cars.training.drawing import cast_shadow, choose_colour, draw_car, paste
from peas_qgis.cars.training.evaluation import average_precision
from peas_qgis.cars.training.fitting import Learner
from peas_qgis.cars.training.soft_labels import label_chip
from peas_qgis.cars.training.user_labels import read_user_labels
from peas_qgis.cars.yolo import restore_network
from peas_qgis.geo.boxes import corners, from_outlines, suppress, upright
from peas_qgis.geo.outlines import on_map, trace_mask
from peas_qgis.nets.device import CPU
from peas_qgis.nets.modelfile import load_model
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.raster.imagery.bands import RGB
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.sample.town import write_town
from peas_qgis.tools.source import Source
from peas_qgis.vector.area import EVERYWHERE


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


@given(st.floats(10, 30), st.floats(3, 9), st.floats(-7, 7))
def test_a_box_survives_being_a_polygon(length, width, angle):
    outline = shapely.polygons(corners(np.array([[5, 7, length, width, angle]])))
    assert shapely.hausdorff_distance(outline, shapely.polygons(corners(from_outlines(outline)))) < 1e-6


def test_neighbours_in_a_diagonal_row_survive_and_duplicates_do_not():
    row = np.array([[7 * i, -7 * i, 18, 7, np.pi / 4] for i in range(5)], float)
    _, kept, _ = suppress(
        upright(np.vstack([row, row + np.array([1, 1, 0, 0, 0])])), np.repeat([0.9, 0.8], 5)
    )
    assert kept.tolist() == [0, 1, 2, 3, 4]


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


@pytest.mark.parametrize("share", [1.0, 0.9])
def test_the_papers_control_a_white_fleet_and_one_with_a_tenth_coloured(tmp_path, share):
    write_town(tmp_path, blocks=2, seed=3, white_share=share)
    result = peas.detect_cars(imagery=tmp_path / "imagery.tif", output=tmp_path / "a.gpkg")
    true = features(tmp_path / "cars.geojson").fields["colour"] == "white"
    assert result["white"] / result["cars"] == pytest.approx(true.mean(), abs=0.05)


def test_colours_hold_under_a_cast_and_in_dim_light(town, tmp_path):
    image = pixels(town / "imagery.tif")[:3] * np.array([0.95, 0.85, 0.7])[:, None, None]
    named = peas.subtype_cars(
        imagery=save_raster(tmp_path / "a.tif", image.astype(np.uint8), 0.25),
        cars=town / "cars.geojson",
        output=tmp_path / "a.gpkg",
    )
    fields = features(named["output"]).fields
    assert (fields["colour"] == fields["colour_1"]).mean() > 0.85


def test_points_get_colours_and_keep_their_fields(town, tmp_path):
    true = features(town / "cars.geojson")
    points = [*shapely.centroid(true.geometries), shapely.Point(WEST - 50, NORTH)]
    marked = save_layer(tmp_path / "points.gpkg", points, CRS.from_epsg(4326), number=range(len(points)))
    named = features(
        peas.subtype_cars(imagery=town / "imagery.tif", cars=marked, output=tmp_path / "a.gpkg")["output"]
    )
    assert (named.fields["colour"][:-1] == true.fields["colour"]).mean() > 0.85
    assert (named.fields["colour"][-1], named.fields["number"].tolist()) == (None, list(range(len(points))))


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


def test_an_ultralytics_checkpoint_is_used_with_a_choice_of_its_classes(town, cars, tmp_path):
    network = restore_network(load_detector_model(None))
    network.names = {0: "small vehicle"}
    del network.args
    torch.save({"model": network}, tmp_path / "dota.pt")
    options = {
        "imagery": town / "imagery.tif",
        "model": tmp_path / "dota.pt",
        "resolution": 0.25,
        "output": tmp_path / "a.gpkg",
    }
    result = peas.detect_cars(classes="Small Vehicle", **options)
    scores = assess(result["output"], cars)
    assert min(scores["f1"], scores["colour_accuracy"]) > 0.98
    with pytest.raises(peas.InputError, match="no class 'ship'"):
        peas.detect_cars(classes="ship", **options)


@pytest.mark.parametrize("design", ["yolo11n.yaml", "yolo26n-obb.yaml"])
def test_stock_upright_and_oriented_networks_give_their_own_boxes(tmp_path, design):
    from ultralytics.nn.tasks import DetectionModel, OBBModel

    network = (OBBModel if "obb" in design else DetectionModel)(design, nc=2, verbose=False).eval()
    torch.save({"model": network}, tmp_path / "stock.pt")
    tile = np.random.default_rng(0).integers(255, size=(192, 256, 3), dtype=np.uint8)
    network.model[-1].end2end = False
    with torch.no_grad():
        expected = network(torch.tensor(tile).permute(2, 0, 1)[None] / 255)[0][0].T.numpy()
    rows = open_detector(Source(str(tmp_path / "stock.pt")), CPU).anchors(tile, 0)
    np.testing.assert_allclose(rows[:, [0, 1, 2, 3, 5, 6]], expected[:, :6], rtol=0.02, atol=0.02)


def test_a_checkpoint_that_would_run_code_is_refused(town, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(peas.InputError, match="would run code"):
        peas.detect_cars(imagery=town / "imagery.tif", model=tmp_path / "trap.pt", output=tmp_path / "a.gpkg")
    assert os.listdir(tmp_path) == ["trap.pt"]


def test_average_precision():
    true = np.array([[x, 0, 18, 7, 0] for x in (0, 50, 100, 150)], float)
    found = Detections(
        np.vstack([true[0], [300, 0, 18, 7, 0], true[1], true[1]]),
        np.array([0.9, 0.8, 0.7, 0.6]),
        np.zeros(4),
    )
    assert average_precision(found, true) == pytest.approx((1 + 2 / 3) / 4)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_round_without_labels_gives_a_detector_of_white_and_coloured(town, tmp_path, recipe):
    result = peas.train_detector(
        imagery=town / "imagery.tif",
        recipe=recipe,
        steps=100,
        output=tmp_path / "m.peas",
        report=tmp_path / "r.html",
    )
    assert list(load_model(result["output"], DetectorArchitecture).classes.values()) == ["white", "coloured"]
    found = peas.detect_cars(
        imagery=town / "imagery_later.tif", model=result["output"], output=tmp_path / "a.gpkg"
    )
    scores = assess(found["output"], town / "cars_later.geojson")
    assert scores["f1"] > 0.9
    assert scores["white_f1"] > 0.9 or recipe == "paper"  # whose own classes need far more steps
    assert all(
        words in Path(result["report"]).read_text()
        for words in ("White share", "mAP50", "F1 against confidence")
    )


def test_labels_never_give_a_model_that_scores_worse_and_unchecked_cars_are_not_unlearnt(town, tmp_path):
    true = features(town / "cars.geojson")
    checked = true.take(shapely.contains_xy(box(100, 0, 100, 100), *true.centres().T))
    colours = [None, *checked.fields["colour"][1:]]
    labels = save_layer(tmp_path / "labels.gpkg", shapely.centroid(checked.geometries), colour=colours)
    area = save_layer(tmp_path / "area.gpkg", [box(100, 0, 100, 100)])
    result = peas.train_detector(
        imagery=town / "imagery.tif", labels=labels, area=area, steps=60, output=tmp_path / "m.peas"
    )
    assert result["f1"] >= result["start_f1"] > 0.8
    found = peas.detect_cars(imagery=town / "imagery.tif", model=result["output"], output=tmp_path / "a.gpkg")
    assert assess(found["output"], town / "cars.geojson")["recall"] > 0.9


def test_only_the_checked_area_is_scored_though_the_labels_hold_a_whole_scan(town, tmp_path):
    """The detector's own cars lie outside the area. Inside it, the user has deleted half as false."""
    true = features(town / "cars.geojson")
    inside = shapely.contains_xy(checked := box(100, 0, 100, 100), *true.centres().T)
    labels = save_layer(tmp_path / "labels.gpkg", true.geometries[~inside | (np.arange(len(true)) % 2 == 0)])
    area = save_layer(tmp_path / "area.gpkg", [checked])
    result = peas.train_detector(
        imagery=town / "imagery.tif", labels=labels, area=area, steps=20, output=tmp_path / "m.peas"
    )
    assert result["start_f1"] == pytest.approx(2 / 3, abs=0.12)  # all are found, and half are false


def test_without_an_area_there_is_no_f1_and_the_model_does_not_get_worse(data, tmp_path):
    site = data / "cars/test/car_park"
    result = peas.train_detector(
        imagery=site / "imagery.tif", labels=site / "cars.geojson", steps=20, output=tmp_path / "m.peas"
    )
    assert (result["f1"], result["class_f1"], result["start_f1"]) == (None, None, None)
    found = peas.detect_cars(imagery=site / "imagery.tif", model=result["output"], output=tmp_path / "a.gpkg")
    assert assess(found["output"], site / "cars.geojson", area=site / "area.geojson")["f1"] > 0.95


def test_the_users_colour_wins_whichever_field_they_corrected(town, tmp_path):
    true = features(town / "cars.geojson")
    white = true.geometries[true.fields["colour"] == "white"][:4]
    fields = {"colour": ["white", "Grey", "white", None], "subtype": ["white", "white", "coloured", None]}
    imagery, start = (
        ImageryInput([Source(str(town / "imagery.tif"))]).open().select(RGB, ""),
        load_detector_model(None),
    )
    labels = read_user_labels(
        Source(str(save_layer(tmp_path / "a.gpkg", white, **fields))), None, imagery.grid
    )
    target = choose_target(labels, start, True, None, None)
    region = imagery.region(EVERYWHERE, target.resolution_m)
    chip = read_dataset(imagery, labels, target, region, None, start, np.random.default_rng(0)).chips[0]
    assert label_chip(chip, target, None, paper=False).classes.tolist() == [0, 1, 1, 0]


def test_other_objects_are_learnt_at_a_resolution_that_suits_them(town, tmp_path):

    grid = ClassRaster(Source(str(town / "truth.tif"))).grid
    outlines = on_map(shapely.get_parts(trace_mask(pixels(town / "truth.tif")[0] == 2, grid)), grid)
    houses = outlines[(shapely.area(outlines) > 40) & (shapely.area(outlines) < 200)]
    labels, area = (
        save_layer(tmp_path / "l.gpkg", houses, kind=["House"] * len(houses)),
        save_layer(tmp_path / "a.gpkg", [box(0, 0, 300, 300)]),
    )
    result = peas.train_detector(
        imagery=town / "imagery.tif",
        labels=labels,
        area=area,
        class_field="kind",
        steps=150,
        output=tmp_path / "m.peas",
    )
    assert load_model(result["output"], DetectorArchitecture).resolution_m == pytest.approx(0.72, abs=0.1)
    found = peas.detect_cars(
        imagery=town / "imagery_later.tif", model=result["output"], output=tmp_path / "h.gpkg"
    )
    fields = features(found["output"]).fields
    assert (set(fields["subtype"]), set(fields["colour"])) == ({"house"}, {None})
    assert assess(found["output"], labels, distance=4)["f1"] > 0.8


def test_real_streets(data, tmp_path):
    streets = data / "cars/test/streets"
    found = peas.detect_cars(imagery=streets / "imagery.tif", output=tmp_path / "a.gpkg")
    assert assess(found["output"], streets / "cars.geojson", area=streets / "area.geojson")["f1"] >= 0.85
