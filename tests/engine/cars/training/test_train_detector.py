"""Training adapts the detector to new imagery and to a user's labels, and never makes it worse."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from files import UTM, box, extent, features, pixels, save_layer, save_raster

import peas_qgis as peas
from peas_qgis.cars.architecture import DetectorArchitecture
from peas_qgis.cars.detections import Detections
from peas_qgis.cars.detector import load_detector_model
from peas_qgis.cars.training.dataset import CHIP_PX, MOST_CHIPS, choose_target, choose_tiles, read_dataset
from peas_qgis.cars.training.evaluation import average_precision
from peas_qgis.cars.training.soft_labels import label_chip
from peas_qgis.cars.training.user_labels import read_user_labels
from peas_qgis.geo.grid import Grid
from peas_qgis.geo.outlines import on_map, trace_mask
from peas_qgis.geo.region import Region
from peas_qgis.nets.modelfile import load_model
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.raster.imagery.bands import RGB
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.tools.source import Source
from peas_qgis.vector.area import EVERYWHERE

TRAINING_GROUND, TEST_GROUND = extent(0, 0, 300, 125), extent(0, 125, 300, 175)


def assess(found, true, **options):
    return peas.assess_detections(detections=found, reference=true, **options)


def in_a_new_look(imagery, path):
    """The town at 0.3 m: blurred, under a strong colour cast, and as dim and flat as in a low sun."""
    image = cv2.GaussianBlur(pixels(imagery)[:3].transpose(1, 2, 0) / np.float32(255), (0, 0), 1.5)
    image = 0.1 + 0.55 * image**1.3 * np.array([1.2, 0.95, 0.65], np.float32)
    image = cv2.resize(image, (1000, 1000), interpolation=cv2.INTER_AREA)
    return save_raster(path, np.rint(255 * image).astype(np.uint8).transpose(2, 0, 1), 0.3)


def later_scores(town, imagery, model, folder):
    """Scores on ground that training did not see, in imagery of the later year."""
    found = peas.detect_cars(imagery=imagery, model=model, extent=TEST_GROUND, output=folder / "cars.gpkg")
    return assess(found["output"], town / "cars_later.geojson")


def train_without_labels(imagery, folder, **options):
    """The model's path, once it is known to have both subtypes and a full report."""
    result = peas.train_detector(
        imagery=imagery, extent=TRAINING_GROUND, output=folder / "m.peas", report=folder / "r.html", **options
    )
    assert list(load_model(result["output"], DetectorArchitecture).classes.values()) == ["white", "coloured"]
    page = Path(result["report"]).read_text()
    assert all(words in page for words in ("White share", "mAP50", "F1 against confidence"))
    return result["output"]


def test_average_precision():
    true = np.array([[x, 0, 18, 7, 0] for x in (0, 50, 100, 150)], float)
    found = Detections(
        np.vstack([true[0], [300, 0, 18, 7, 0], true[1], true[1]]),
        np.array([0.9, 0.8, 0.7, 0.6]),
        np.zeros(4),
    )
    assert average_precision(found, true) == pytest.approx((1 + 2 / 3) / 4)


def test_a_round_without_labels_finds_the_cars_that_the_shipped_detector_misses(town, tmp_path):
    first, later = (
        in_a_new_look(town / name, tmp_path / name) for name in ("imagery.tif", "imagery_later.tif")
    )
    assert later_scores(town, later, None, tmp_path)["f1"] < 0.6
    model = train_without_labels(first, tmp_path, steps=60)
    assert later_scores(town, later, model, tmp_path)["f1"] > 0.9
    in_the_usual_look = later_scores(town, town / "imagery_later.tif", model, tmp_path)
    assert min(in_the_usual_look["f1"], in_the_usual_look["white_f1"]) > 0.9


def test_the_papers_recipe_teaches_the_network_itself_to_tell_white_from_coloured(town, tmp_path):
    model = train_without_labels(town / "imagery.tif", tmp_path, recipe="paper", steps=100)
    assert load_model(model, DetectorArchitecture).architecture.subtypes == "learnt"
    scores = later_scores(town, town / "imagery_later.tif", model, tmp_path)
    assert scores["f1"] > 0.9
    assert scores["white_f1"] > 0.6  # An untrained network calls every car white, which scores about 0.4.


def test_labels_never_give_a_model_that_scores_worse_and_unchecked_cars_are_not_unlearnt(town, tmp_path):
    true = features(town / "cars.geojson")
    checked = true.take(shapely.contains_xy(box(100, 0, 100, 100), *true.centres().T))
    colours = [None, *checked.fields["colour"][1:]]
    labels = save_layer(tmp_path / "labels.gpkg", shapely.centroid(checked.geometries), colour=colours)
    area = save_layer(tmp_path / "area.gpkg", [box(100, 0, 100, 100)])
    result = peas.train_detector(
        imagery=town / "imagery.tif",
        labels=labels,
        area=area,
        extent=TRAINING_GROUND,
        steps=60,
        output=tmp_path / "m.peas",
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
        imagery=town / "imagery.tif",
        labels=labels,
        area=area,
        extent=TRAINING_GROUND,
        steps=20,
        output=tmp_path / "m.peas",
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


def test_a_detector_always_learns_from_the_checked_area_however_many_labels_lie_around_it():
    grid = Grid(UTM, 1, load_detector_model(None).resolution_m).within(extent(0, 0, 6000, 6000))
    rng, checked = np.random.default_rng(0), Region(grid, box(3000, 3000, 300, 300))
    centres = grid.to_map(rng.uniform(0, grid.width, (50_000, 2)))
    chosen = choose_tiles(Region(grid, grid.outline), checked, centres, rng)
    assert set(checked.tiles(CHIP_PX)) <= set(chosen)
    assert len(chosen) == len(checked.tiles(CHIP_PX)) + MOST_CHIPS
