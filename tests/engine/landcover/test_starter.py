"""Mapping with no model of one's own."""

import cv2
import numpy as np
import pytest
from files import extent, pixels, save_raster

import peas_qgis as peas
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.tools.source import Source

CORNER = extent(0, 0, 200, 100)


@pytest.fixture(scope="module")
def corner(town):
    return peas.map_land_cover(imagery=town / "imagery.tif", extent=CORNER, output=town / "starter.tif")[
        "output"
    ]


def test_the_starter_maps_six_classes(town, corner):
    names = ClassRaster(Source(corner)).names
    assert names == {1: "tree", 2: "building", 3: "low vegetation", 4: "paved", 5: "water", 6: "bare soil"}
    assert peas.assess_map(map=corner, reference=town / "truth.tif")["miou"] > 0.85


def test_neither_the_tile_size_nor_the_extent_changes_a_cell(town, corner, tmp_path):
    part = peas.map_land_cover(
        imagery=town / "imagery.tif", extent=extent(37, 11, 150, 70), tile_size=100, output=tmp_path / "a.tif"
    )
    np.testing.assert_array_equal(pixels(part["output"]), pixels(corner)[:, 22:162, 74:374])


@pytest.mark.parametrize("bands", ["red,green,blue,-", "red,green,-,nir"])
def test_it_does_without_infrared_or_without_blue(town, corner, tmp_path, bands):
    result = peas.map_land_cover(
        imagery=town / "imagery.tif", bands=bands, extent=extent(0, 0, 80, 80), output=tmp_path / "a.tif"
    )
    assert (pixels(result["output"]) == pixels(corner)[:, :160, :160]).mean() > 0.9


def test_grey_imagery_is_refused(town, tmp_path):
    with pytest.raises(peas.InputError, match="The starter model needs the bands red, green, blue"):
        peas.map_land_cover(imagery=town / "imagery.tif", bands="2", output=tmp_path / "a.tif")


def test_the_labels_trees_and_buildings_stand_and_the_model_adds_the_ground(town, corner, tmp_path):
    labels = pixels(town / "truth.tif")[0, :200, :400]
    labels[:20, :60], labels[20:80], labels[150:] = (
        2,
        0,
        255,
    )  # a building on the road; nothing high; no survey
    path = save_raster(tmp_path / "labels.tif", labels, nodata=255)
    result = peas.map_land_cover(
        imagery=town / "imagery.tif", labels=path, extent=CORNER, output=tmp_path / "a.tif"
    )
    mapped, alone = pixels(result["output"])[0], pixels(corner)[0]
    np.testing.assert_array_equal(np.where(mapped > 2, 0, mapped)[:150], labels[:150])
    is_the_models = (labels == 255) | ((labels == 0) & (alone > 2))
    assert (mapped == alone)[is_the_models].mean() > 0.999


def test_a_mask_of_buildings_leaves_the_trees_to_the_model(town, corner, tmp_path):
    mask = save_raster(tmp_path / "mask.tif", np.uint8(pixels(town / "truth.tif") == 2))
    options = {
        "imagery": town / "imagery.tif",
        "labels": mask,
        "extent": CORNER,
        "output": tmp_path / "a.tif",
    }
    with pytest.raises(peas.InputError, match="neither trees nor buildings"):
        peas.map_land_cover(**options)
    mapped = pixels(peas.map_land_cover(class_names="1=building", **options)["output"])
    assert ((mapped == 1) == (pixels(corner) == 1)).mean() > 0.99


def test_the_starter_travels_to_a_city_that_it_has_never_seen(data, tmp_path, caplog):
    houston = data / "landcover/houston"
    result = peas.map_land_cover(imagery=houston / "imagery.tif", output=tmp_path / "a.tif")
    scores = peas.assess_map(
        map=result["output"],
        reference=houston / "classes.tif",
        class_names="1=tree,2=building,3=other,4=other,5=other,6=other",
    )
    assert scores["miou"] > 0.62
    assert "has learnt from nothing like" not in caplog.text


def street_map(classes):
    drawn = np.uint8([[242, 239, 233], [173, 209, 158], [217, 208, 201]])[classes]
    for row in range(20, len(drawn), 90):
        cv2.line(drawn, (0, row), (len(drawn), row + 30), (252, 214, 164), 8)
        cv2.putText(drawn, "High Street", (row, row), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (40, 40, 40))
    return drawn.transpose(2, 0, 1)


def test_a_street_map_in_place_of_a_photograph_is_pointed_out(town, tmp_path, caplog):
    peas.map_land_cover(imagery=town / "imagery.tif", extent=CORNER, output=tmp_path / "a.tif")
    assert "has learnt from nothing like" not in caplog.text
    drawn = save_raster(tmp_path / "streets.tif", street_map(pixels(town / "truth.tif")[0]))
    peas.map_land_cover(imagery=drawn, extent=CORNER, output=tmp_path / "b.tif")
    assert "The starter model has learnt from nothing like 100% of a sample" in caplog.text


def test_height_labels_without_infrared_know_a_dark_green_roof_from_a_crown(town, tmp_path):
    truth, imagery = (
        pixels(town / "truth.tif")[0, :240, :240],
        pixels(town / "imagery.tif")[:3, :480:2, :480:2],
    )
    rough = np.random.default_rng(0).normal(0, 0.3, truth.shape)  # as matching photographs leaves a roof
    height = save_raster(tmp_path / "height.tif", np.float32((truth > 0) * (8 + rough)))
    painted = np.where(truth == 2, imagery.mean(0) * [[[0.66]], [[0.72]], [[0.72]]], imagery).astype(np.uint8)
    given = {
        "height": height,
        "imagery": save_raster(tmp_path / "rgb.tif", painted),
        "output": tmp_path / "a.tif",
    }
    by_colour, by_model = (
        (pixels(peas.height_labels(**given, without_infrared=method)["output"])[0][truth == 2] == 1).mean()
        for method in ("colour", "model")
    )
    assert by_model < 0.05 < 0.5 < by_colour
