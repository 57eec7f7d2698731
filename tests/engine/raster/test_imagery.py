"""Imagery as it is delivered reads as the clean file does."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from files import NORTH, UTM, WEST, pixels, save_raster
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import Affine, from_origin
from rasterio.vrt import WarpedVRT

from peas_qgis import InputError
from peas_qgis.geo.grid import Grid
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.tools.source import Source

SIDE = 400
GRID = Grid(UTM, 1, 0.25).within((WEST + 100, NORTH - 100, WEST + 200, NORTH))
CORNER = from_origin(WEST + 100, NORTH, 0.25, 0.25)
RGB = ["red", "green", "blue"]


@pytest.fixture(scope="module")
def clean(town):
    return pixels(town / "imagery.tif")[:, :SIDE, SIDE : 2 * SIDE]


def opened(path, bands=None):
    return ImageryInput([Source(str(path))], bands).open()


def read(path, bands=None):
    image = opened(path, bands).read(GRID)
    return image.pixels.transpose(2, 0, 1).astype(int), image.valid


def save(folder, values, name="image.tif", **profile):
    return save_raster(folder / name, values, **{"transform": CORNER, **profile})


@pytest.mark.parametrize(
    ("white", "dtype"),
    [(2047, "uint16"), (4095, "uint16"), (10_000, "int16"), (65_535, "uint16"), (1, "float32")],
)
def test_any_bit_depth_gives_the_same_bytes(clean, tmp_path, white, dtype):
    values, valid = read(save(tmp_path, (clean * (white / 255)).astype(dtype)))
    assert valid.all()
    assert np.abs(values - clean).max() <= 1


def test_scaling_is_decided_once_for_a_folder_of_tiles(clean, tmp_path):
    deep = clean.astype("uint16") * 16
    deep[:, :, :200] //= 4
    save(tmp_path, deep[:, :, :200], "dark.tif")
    save(tmp_path, deep[:, :, 200:], "bright.TIF", transform=CORNER @ Affine.translation(200, 0))
    assert np.abs(read(tmp_path)[0] - deep / 16).max() <= 1.5


def test_bgr_is_read_by_its_tags_or_by_the_users_word(clean, tmp_path):
    tagged = save(tmp_path, clean[2::-1], "tagged.tif", colorinterp=RGB[::-1])
    untagged = save(tmp_path, clean[[2, 1, 0, 3]], "untagged.tif", photometric="minisblack")
    assert (read(tagged)[0] == clean[:3]).all()
    assert (read(untagged, "blue,green,red,nir")[0] == clean).all()
    assert (read(untagged, "3,2,1,4")[0] == clean).all()
    with pytest.raises(InputError, match="has 4 bands"):
        read(untagged, "5,2,1")


def test_infrared_that_is_tagged_as_alpha_is_infrared(clean, tmp_path):
    path = save(tmp_path, clean, colorinterp=[*RGB, "alpha"])
    assert opened(path).names == [*RGB, "nir"]
    assert (read(path)[0] == clean).all()


@pytest.mark.parametrize("form", ["alpha", "value", "nan", "mask", "black collar", "white collar"])
def test_nodata_in_any_form_hides_that_ground_and_no_white_car(clean, tmp_path, form):
    rows, columns = np.indices((SIDE, SIDE))
    hole = (rows + columns < 120) | (rows + columns > 700)
    image = clean[:3].copy()
    image[:, 200:218, 200:207] = 255
    path = {
        "alpha": lambda: save(
            tmp_path, np.vstack([image, np.uint8(~hole)[None] * 255]), colorinterp=[*RGB, "alpha"]
        ),
        "value": lambda: save(tmp_path, np.where(hole, 255, image), nodata=255),
        "nan": lambda: save(tmp_path, np.where(hole, np.nan, image / 255).astype("float32")),
        "mask": lambda: save(tmp_path, image),
        "black collar": lambda: save(tmp_path, np.where(hole, 0, image)),
        "white collar": lambda: save(tmp_path, np.where(hole, 255, image)),
    }[form]()
    if form == "mask":
        with rasterio.open(path, "r+") as dataset:
            dataset.write_mask(~hole)
    values, valid = read(path)
    assert (valid != ~hole).mean() < 0.002
    assert valid[200:218, 200:207].all()
    assert (values == image)[:, ~hole].all()


def test_infrared_is_still_infrared_among_nans_and_eight_bands_resample(clean, tmp_path):
    mostly_empty = np.where(np.indices((SIDE, SIDE))[0] < 385, np.nan, clean / 255).astype("float32")
    assert opened(save(tmp_path, mostly_empty)).names == [*RGB, "nir"]
    imagery = opened(save(tmp_path, np.vstack([clean, clean]), "eight.tif", photometric="minisblack"))
    coarse = imagery.read(GRID.at(0.6)).pixels
    assert (coarse[..., :4] == coarse[..., 4:]).all()
    assert coarse.mean() == pytest.approx(clean.mean(), abs=0.5)


def test_a_vrt_whose_tile_is_gone_is_an_error_and_not_a_hole(clean, tmp_path):
    rasterio.shutil.copy(save(tmp_path, clean[:3]), tmp_path / "all.vrt", "VRT")
    assert (read(tmp_path / "all.vrt")[0] == clean[:3]).all()
    (tmp_path / "image.tif").unlink()
    with pytest.raises(InputError, match="image.tif"):
        read(tmp_path / "all.vrt")


def test_a_white_roof_in_a_corner_is_not_a_collar(clean, tmp_path):
    image = clean[:3].copy()
    image[:, :100, :150] = 255
    assert read(save(tmp_path, image))[1].all()


def test_a_palette_gives_its_colours(clean, tmp_path):
    path = save(tmp_path, clean[0], photometric="palette")
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {i: (i, 255 - i, 7, 255) for i in range(256)})
    assert (read(path)[0] == [clean[0], 255 - clean[0], np.full_like(clean[0], 7)]).all()


def test_south_up_rotated_and_oblong_grids_show_the_same_ground(clean, tmp_path):
    forms = [
        (clean[:, ::-1], CORNER @ Affine(1, 0, 0, 0, -1, SIDE)),
        (clean.transpose(0, 2, 1), CORNER @ Affine(0, 1, 0, 1, 0, 0)),
        (clean.repeat(2, axis=2), CORNER @ Affine.scale(0.5, 1)),
    ]
    for number, (values, transform) in enumerate(forms):
        image, valid = read(save(tmp_path, values, f"{number}.tif", transform=transform))
        assert valid.all()
        assert np.abs(image - clean).mean() < 1


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=31 +datum=WGS84 +units=us-ft"])
def test_cells_are_metres_in_degrees_web_mercator_and_feet(clean, tmp_path, crs):
    with rasterio.open(save(tmp_path, clean[:3], nodata=0)) as source, WarpedVRT(source, crs=crs) as warped:
        rasterio.shutil.copy(warped, tmp_path / "warped.tif")
    assert opened(tmp_path / "warped.tif").grid.cell_m == pytest.approx(0.25, rel=0.2)
    values, valid = read(tmp_path / "warped.tif")
    assert valid.mean() > 0.98
    assert np.abs(values - clean[:3])[:, valid].mean() < 2.5


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {"compress": "jpeg", "photometric": "ycbcr"}),
        ("a.jp2", {"quality": 60}),
        ("a.png", {"worldfile": "yes"}),
        ("a.jpg", {"worldfile": "yes"}),
    ],
)
def test_compressed_formats_are_read(clean, tmp_path, name, options):
    values, valid = read(save(tmp_path, clean[:3], name, **options))
    assert valid.all()
    assert np.abs(values - clean[:3]).mean() < 2.5


def test_a_world_file_without_a_crs_asks_for_one(clean, tmp_path):
    path = save(tmp_path, clean[:3], "a.png", worldfile="yes", crs=None)
    with pytest.raises(InputError, match="a.png has no CRS.*`crs`"):
        opened(path)
    assert ImageryInput([Source(str(path), crs="EPSG:32631")]).open().grid.bounds == GRID.bounds


def test_a_truncated_tile_is_named(clean, tmp_path):
    save(tmp_path, clean[:3, :, :200], "a.tif")
    cut = save(tmp_path, clean[:3, :, 200:], "b.tif", transform=CORNER @ Affine.translation(200, 0))
    cut.write_bytes(cut.read_bytes()[:100_000])
    with pytest.raises(InputError, match="b.tif cannot be read"):
        read(tmp_path)


@given(st.sampled_from([0.2, 0.3, 0.5, 0.8]), st.integers(20, 90))
def test_a_cell_does_not_depend_on_the_window_that_holds_it(town, resolution_m, size):
    imagery = opened(town / "imagery.tif")
    grid = imagery.grid.at(resolution_m).within((WEST, NORTH - 30, WEST + 30, NORTH))
    whole = imagery.read(grid).pixels.astype(int)
    assert all(
        np.abs(imagery.read(tile).pixels - whole[grid.slices(tile)]).max() <= 1 for tile in grid.tiles(size)
    )


def test_public_files_are_read_as_they_should_be(data):
    (deep,) = opened(data / "awkward/rasterio/RGBA.uint16.tif").bands.values()
    assert (deep.numbers, deep.alpha) == ({"red": 3, "green": 2, "blue": 1}, 4)
    assert opened(data / "awkward/rasterio/cogeo.tif").grid.cell_m == pytest.approx(0.473, abs=0.005)
    blank = opened(data / "awkward/rasterio/all-nodata.tif")
    assert not blank.read(blank.grid).valid.any()
