"""Fill of one colour is no ground, wherever it lies. Shade and white roofs are."""

import cv2
import numpy as np
import psutil
import pytest
from files import pixels, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from test_imagery import opened

SIDE = 600  # pixels of 0.5 m
SHAPES = {
    "west": [(0, 0), (60, 0), (20, SIDE), (0, SIDE)],
    "east": [(SIDE, 0), (SIDE, SIDE), (540, SIDE), (590, 0)],
    "bay": [(200, 0), (380, 0), (330, 110), (230, 90)],
    "hole": [(250, 250), (330, 260), (300, 330)],
    "lake": [(380, 380), (470, 390), (450, 480), (370, 460)],
    "beside the west": [(30, 400), (150, 420), (140, 520), (10, 530)],
}


@pytest.fixture(scope="module")
def clean(town):
    return pixels(town / "imagery.tif")[:3, ::2, ::2]


def painted(image, values):
    """The image with some of the shapes filled, and where they are."""
    image, filled = image.copy(), np.zeros((SIDE, SIDE), bool)
    for name, value in values.items():
        shape = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [np.array(SHAPES[name])], 1) > 0
        image[:, shape] = value
        filled |= shape
    return image, filled


def shown(folder, image, **profile):
    imagery = opened(save_raster(folder / "a.tif", image, **profile))
    return imagery.read(imagery.grid).valid


@pytest.mark.parametrize(
    "values",
    [
        {"west": 255, "east": 0},
        {"bay": 0},
        {"bay": 255},
        {"hole": 0},
        {"lake": 255},
        {"beside the west": 255, "west": 0},
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["bytes", "jpeg", "16 bits"])
def test_fill_is_blank_in_either_colour_and_at_no_corner(clean, tmp_path, values, form):
    image, filled = painted(clean, values)
    if form == "jpeg":
        valid = shown(tmp_path, image, compress="jpeg", photometric="ycbcr", tiled=True)
        assert (valid == filled).sum() < 0.05 * filled.sum()
    else:
        assert (shown(tmp_path, image * np.uint16(257) if form == "16 bits" else image) == ~filled).all()


def test_deep_shade_and_white_roofs_are_ground(clean, tmp_path):
    image = clean.copy()
    image[:, 300:330, :30] = 0  # shade at the edge
    image[:, 196:324, 196:324] = 240  # an overexposed roof away from it
    image[:, 200:320, 200:320] = 255
    image[:, :100, 100:220] = 255  # a roof at the edge, with a skylight
    image[:, 40:44, 150:154] = 120
    image[:, -106:, 394:526] = 235  # and a spotless one, whose glare fades
    image[:, -100:, 400:520] = 255
    assert shown(tmp_path, image).all()


@pytest.mark.parametrize("colour", [(255, 255, 255), (1, 1, 1), (128, 128, 128), (255, 0, 255)], ids=str)
@pytest.mark.parametrize("shape", ["west", "bay", "lake"])
def test_fill_of_any_colour_is_blank_as_a_collar_a_bay_or_a_hole(clean, tmp_path, shape, colour):
    image, filled = painted(clean, {shape: np.array(colour)[:, None]})
    assert (shown(tmp_path, image) == ~filled).all()


def test_a_flat_grey_roof_that_fades_into_its_edges_is_ground(clean, tmp_path):
    image = clean.copy()
    image[:, 196:324, 196:324] = np.random.default_rng(0).integers(236, 246, (128, 128))
    image[:, 200:320, 200:320] = 241
    assert shown(tmp_path, image).all()


def test_white_of_over_two_hectares_is_blank_anywhere(clean, tmp_path):
    image = clean.copy()
    image[:, 100:400, 100:400] = 255
    assert (~shown(tmp_path, image)).sum() == 300**2


@settings(max_examples=12)
@given(st.dictionaries(st.sampled_from(list(SHAPES)), st.sampled_from([0, 255])), st.integers(40, 400))
def test_what_is_blank_does_not_depend_on_the_tile_size(clean, tmp_path_factory, values, size_px):
    path = save_raster(tmp_path_factory.mktemp("fill") / "a.tif", painted(clean, values)[0])
    imagery = opened(path)
    whole = imagery.read(imagery.grid).valid
    for tile in imagery.grid.tiles(size_px):
        assert (imagery.read(tile).valid == whole[imagery.grid.slices(tile)]).all()


def test_fill_or_a_seam_in_a_large_file_costs_only_the_ground_around_the_window(tmp_path):
    image = np.tile(np.random.default_rng(0).integers(1, 255, (60, 6000), np.uint8), (100, 1))
    image[:2000, 1000:4000] = 0
    image[np.arange(2100, 6000), np.arange(2100, 6000)] = 0
    path = save_raster(tmp_path / "a.tif", image, 0.1, tiled=True)
    imagery = opened(path)
    before = psutil.Process().io_counters().read_chars
    window = imagery.grid.window(imagery.grid.column + 2000, imagery.grid.row + 1990, 300, 300)
    assert (~imagery.read(window).valid).sum() == 10 * 300
    assert psutil.Process().io_counters().read_chars - before < path.stat().st_size / 5


@pytest.mark.parametrize(("dtype", "value"), [(np.float32, -9999), (np.int16, -32768), (np.uint8, 254)])
def test_a_collar_of_an_undeclared_nodata_value_is_no_ground(clean, tmp_path, dtype, value):
    image, filled = painted(clean.astype(dtype), {"west": value})
    assert (shown(tmp_path, image) == ~filled).all()
