"""Mapping with no model of one's own."""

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


def test_the_starter_travels_to_a_city_that_it_has_never_seen(data, tmp_path):
    houston = data / "landcover/houston"
    result = peas.map_land_cover(imagery=houston / "imagery.tif", output=tmp_path / "a.tif")
    scores = peas.assess_map(
        map=result["output"],
        reference=houston / "classes.tif",
        class_names="1=tree,2=building,3=other,4=other,5=other,6=other",
    )
    assert scores["miou"] > 0.62
