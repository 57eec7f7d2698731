"""Bands in any order give the right result, or a refusal that names the order."""

import numpy as np
import pytest
import rasterio
from files import features, pixels, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from test_imagery import CORNER, RGB, opened, read, save

import peas_qgis as peas
from peas_qgis.landcover.architecture import LandCoverArchitecture
from peas_qgis.nets.modelfile import load_model

USUAL = [*RGB, "nir"]


@pytest.fixture(scope="module")
def clean(town):
    return pixels(town / "imagery.tif")[:, :400, 400:800]


def arranged(image, order):
    return image[[USUAL.index(name) for name in order.split(",")]]


@settings(max_examples=12)
@given(st.permutations(USUAL), st.booleans())
def test_bands_in_any_order_read_the_same_by_the_users_word_or_the_files(
    clean, tmp_path_factory, order, told
):
    path = save(tmp_path_factory.mktemp("bands"), arranged(clean, ",".join(order)))
    if not told:
        with rasterio.open(path, "r+") as dataset:
            dataset.descriptions = order
    assert (read(path, ",".join(order) if told else None)[0] == clean).all()


@pytest.mark.parametrize("order", ["nir,red,green", "nir,red,green,blue"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(16)])
def test_infrared_first_is_refused_until_it_is_named(town, tmp_path, order, scale):
    path = save_raster(tmp_path / "a.tif", arranged(pixels(town / "imagery.tif"), order) * scale, 0.25)
    with pytest.raises(peas.InputError, match=f"Set `bands` to {order} or"):
        opened(path)
    assert opened(path, order).bands[opened(path, order).mosaic.files[0].layout].numbers["nir"] == 1
    assert opened(path, "red,green,blue").names == RGB


@pytest.mark.parametrize(
    "order",
    [
        "nir,red,green",
        "green,red,nir",
        "nir,green,blue",
        "red,green,nir",
        "nir,red,green,blue",
        "blue,green,red",
        "blue,green,red,nir",
    ],
)
@pytest.mark.parametrize("place", ["chico", "long_beach"])
def test_the_true_order_of_real_imagery_is_named(data, tmp_path, place, order):
    image = arranged(pixels(data / f"trees/naip/{place}/imagery_2018.tif"), order)
    with pytest.raises(peas.InputError, match=f"Set `bands` to {order} or"):
        opened(save_raster(tmp_path / "a.tif", image, 0.6))


@pytest.mark.parametrize("place", ["beziers", "woods"])
def test_a_fourth_band_of_heights_does_not_pass_for_infrared(data, tmp_path, place):
    image, heights_m = (pixels(data / f"landcover/{place}/{name}.tif") for name in ("imagery", "height"))
    image[3] = (5 * heights_m).clip(0, 255)
    path = save_raster(tmp_path / "a.tif", image[:, :400, :400])
    with pytest.raises(peas.InputError, match="fourth band .* Set `bands` to red,green,blue to leave it out"):
        opened(path)
    assert opened(path, "red,green,blue").names == RGB


@pytest.mark.parametrize("west_px", range(0, 1200, 200))
def test_the_order_is_judged_as_well_in_an_image_that_is_mostly_collar(town, tmp_path, west_px):
    image = np.zeros((4, 2400, 2400), np.uint8)
    image[:, :1200, 1000:1200] = pixels(town / "imagery.tif")[..., west_px : west_px + 200]
    assert opened(save_raster(tmp_path / "a.tif", image[:3], 0.25)).names == RGB
    with pytest.raises(peas.InputError, match="Set `bands` to nir,red,green,blue or"):
        opened(save_raster(tmp_path / "b.tif", arranged(image, "nir,red,green,blue"), 0.25))


def test_no_real_image_in_the_usual_order_is_refused(data, tmp_path):
    paths = [*data.glob("landcover/**/imagery.tif"), *data.glob("trees/**/imagery*.tif")]
    paths += [*data.glob("cars/test/*/imagery.tif"), *data.glob("cars/unlabelled/*cm.tif")]
    assert len(paths) > 50
    for path in paths:
        with rasterio.open(path) as dataset:
            image, cell_m = dataset.read(window=((0, 1000), (0, 1000))), dataset.res[0]
        untagged = save_raster(tmp_path / "a.tif", image, cell_m, photometric="minisblack")
        assert opened(untagged).names == USUAL[: len(image)]


@pytest.mark.parametrize(
    ("order", "bands"), [("red,green,blue,nir", None), ("nir,red,green", "nir,red,green")]
)
def test_alpha_after_untagged_or_named_bands_hides_its_ground(clean, tmp_path, order, bands):
    alpha = np.full((1, 400, 400), 255, np.uint8)
    alpha[:, 100:200] = 0
    path = save(tmp_path, np.vstack([arranged(clean, order), alpha]), photometric="minisblack")
    assert sorted(opened(path, bands).names) == sorted(order.split(","))
    assert (read(path, bands)[1] == (alpha[0] > 0)).all()


def test_the_words_for_bands_may_be_spelt_out_but_not_run_together(clean, tmp_path):
    path = save(tmp_path, arranged(clean, "nir,red,green,blue"))
    assert (read(path, "Near infrared, red, green, blue")[0] == clean).all()
    with pytest.raises(peas.InputError, match="`bands` is 'cir'"):
        opened(path, "cir")


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(10)])
def test_tiles_with_alpha_with_infrared_and_in_another_order_join_plain_ones(clean, tmp_path, scale):
    image = clean * scale
    forms = [
        (image[:3], RGB),
        (np.vstack([image[:3], np.full_like(image[:1], 255)]), [*RGB, "alpha"]),
        (image, [*RGB, "undefined"]),
        (image[2::-1], RGB[::-1]),
    ]
    (tmp_path / "tiles").mkdir()
    for number, (values, tags) in enumerate(forms):
        corner = CORNER @ rasterio.Affine.translation(100 * number, 0)
        part = values[:, :, 100 * number : 100 * (number + 1)]
        save(tmp_path / "tiles", part, f"{number}.tif", transform=corner, colorinterp=tags)
    values, valid = read(tmp_path / "tiles")
    assert valid.all()
    assert np.abs(values - read(save(tmp_path, image[:3]))[0]).max() <= 3
    with pytest.raises(peas.InputError, match="0.tif has red, green, blue"):
        opened(tmp_path / "tiles").select(USUAL, "The model")


def test_a_grey_tile_among_colour_ones_is_named(clean, tmp_path):
    save(tmp_path, clean[:3, :, :200], "a.tif")
    save(tmp_path, clean[0, :, 200:], "b.tif", transform=CORNER @ rasterio.Affine.translation(200, 0))
    with pytest.raises(peas.InputError, match="b.tif and .*a.tif have different bands"):
        opened(tmp_path)


def test_cars_are_found_in_colour_infrared_and_get_no_colour(town, cars, tmp_path):
    path = save_raster(tmp_path / "a.tif", arranged(pixels(town / "imagery.tif"), "nir,red,green"), 0.25)
    result = peas.detect_cars(imagery=path, bands="nir,red,green", output=tmp_path / "a.gpkg")
    assert result["cars"] == pytest.approx(len(features(cars, "cars")), rel=0.1)
    assert not any(features(result["output"], "cars").fields["colour"])
    with pytest.raises(peas.InputError, match="Naming colours needs the bands red, green, blue"):
        peas.subtype_cars(cars=cars, imagery=path, bands="nir,red,green", output=tmp_path / "b.gpkg")


def test_colour_infrared_tells_trees_from_roofs_as_four_bands_do(town, tmp_path):
    heights = peas.lidar_labels(points=town / "survey", output=tmp_path / "a.tif", height=tmp_path / "h.tif")
    path = save_raster(tmp_path / "cir.tif", arranged(pixels(town / "imagery.tif"), "nir,red,green"), 0.25)
    options = {"height": heights["height"], "output": tmp_path / "b.tif"}
    four = pixels(peas.height_labels(imagery=town / "imagery.tif", **options)["output"])
    three = pixels(peas.height_labels(imagery=path, bands="nir,red,green", **options)["output"])
    assert (three == four).mean() > 0.99


def test_a_model_learns_colour_infrared_and_maps_it_but_not_plain_colour(town, tmp_path):
    image = pixels(town / "imagery.tif")[:, ::2, ::2]
    infrared = save_raster(tmp_path / "cir.tif", arranged(image, "nir,red,green"))
    model = peas.train_land_cover(
        imagery=infrared,
        bands="nir,red,green",
        labels=town / "truth.tif",
        recipe="paper",
        width=4,
        steps=1,
        batch_size=2,
        slowdown=0.5,
        buffer=0,
        output=tmp_path / "m.peas",
        report=tmp_path / "r.html",
    )["output"]
    assert load_model(model, LandCoverArchitecture).bands == ["red", "green", "nir"]

    def mapped(path, bands=None):
        return pixels(
            peas.map_land_cover(imagery=path, bands=bands, model=model, output=tmp_path / "m.tif")["output"]
        )

    assert (mapped(infrared, "nir,red,green") == mapped(save_raster(tmp_path / "four.tif", image))).all()
    with pytest.raises(peas.InputError, match="needs the bands red, green, nir"):
        mapped(save_raster(tmp_path / "rgb.tif", image[:3]))
