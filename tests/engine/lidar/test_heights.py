"""Height rasters as agencies deliver them give the clean raster's labels, or a refusal that helps."""

import numpy as np
import pytest
import rasterio
from files import NORTH, WEST, extent, pixels, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.transform import from_origin
from rasterio.windows import Window

import peas_qgis as peas
from peas_qgis.geo.units import UNITS_M, named_unit_m
from peas_qgis.lidar.terrain.height_kind import Kind, judge_kind

SIDE = 200  # cells of 1 m
SOUTH, EAST = np.indices((SIDE, SIDE), np.float32) + 0.5
HILLSIDE = 0.03 * EAST + np.sin(SOUTH / 40)
NAN = np.float32("nan")


def suburb():
    """Heights above ground: in each plot of 25 m, a house with a pitched roof and a tree."""
    rng = np.random.default_rng(0)
    east, south = EAST % 25, SOUTH % 25
    eaves = np.kron(rng.uniform(3.5, 7, (8, 8)), np.ones((25, 25)))
    house = np.where(
        (np.abs(east - 9) < 6) & (np.abs(south - 8) < 5), eaves + 0.5 * (5 - np.abs(south - 8)), 0
    )
    radius = np.hypot(east - 18, south - 19)
    tree = np.where(radius < 4.5, 11 - 0.3 * radius**2 + rng.normal(0, 0.5, east.shape), 0)
    return (house + tree).astype(np.float32)


ABOVE = suburb()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("heights")


@pytest.fixture(scope="module")
def label(folder):
    def run(height, terrain=None, nodata=None, **options):
        if isinstance(height, np.ndarray):
            height = save_raster(folder / "height.tif", height, 1, nodata=nodata)
        if isinstance(terrain, np.ndarray):
            terrain = save_raster(folder / "terrain.tif", terrain, 1)
        result = peas.height_labels(
            height=height, terrain=terrain, resolution=1, output=folder / "labels.tif", **options
        )
        return pixels(result["output"])[0]

    return run


@pytest.fixture(scope="module")
def clean(label):
    labels = label(ABOVE)
    assert (labels[8::25, 9::25] == 2).all()
    assert (labels[19::25, 6::25] == 0).all()
    assert (labels[19::25, 18::25] == 1).all()
    return labels


def agreement(labels, clean, where=...):
    return (labels == clean)[where].mean()


@pytest.mark.parametrize("elevation", [-5, 3, 12, 700])
@pytest.mark.parametrize("form", ["collar", "scattered"])
@pytest.mark.parametrize("with_terrain", [False, True])
def test_undeclared_zeros_in_a_surface_model_are_nodata(label, clean, elevation, form, with_terrain):
    if form == "collar":
        void = np.maximum(np.abs(EAST - 100), np.abs(SOUTH - 100)) > 75
    else:
        void = np.hypot(EAST % 25 - 6, SOUTH % 25 - 19) < 4.5
    ground = HILLSIDE / 4 + elevation
    labels = label(np.where(void, 0, ABOVE + ground), ground if with_terrain else None)
    assert agreement(labels, clean, ~void) > 0.97
    assert (labels[void] == 255).mean() > 0.9


def test_the_sea_at_zero_is_other_and_the_land_that_rises_from_it_is_ground(label, clean):
    sea = EAST < 50
    labels = label(np.where(sea, 0, ABOVE + 0.08 * (EAST - 50)))
    assert (labels[sea] == 0).mean() > 0.999
    assert agreement(labels, clean, ~sea) > 0.97


@pytest.mark.parametrize(("nodata", "lowest_m"), [(0, 0), (-9999, 2), (np.nan, 3)])
def test_nodata_in_place_of_a_canopy_models_ground_is_ground(label, clean, nodata, lowest_m):
    assert (label(np.where(lowest_m < ABOVE, ABOVE, np.float32(nodata)), nodata=nodata) == clean).all()


def test_nodata_beyond_a_canopy_models_edge_stays_nodata(label, clean):
    labels = label(np.where(EAST < 50, NAN, ABOVE))
    assert (labels[:, :50] == 255).all()
    assert (labels[:, 55:] == clean[:, 55:]).all()


def test_a_roof_that_fills_most_of_a_canopy_model_is_a_building(label):
    roof = (EAST > 50) & (SOUTH > 50)
    assert (label(np.where(roof, np.float32(9), ABOVE))[60:-5, 60:-5] == 2).all()


def test_height_kind_settles_what_the_values_cannot(label):
    """A flat platform amid zeros is a warehouse, or a field in a collar."""
    platform = np.where(np.maximum(np.abs(EAST - 100), np.abs(SOUTH - 100)) < 70, np.float32(9), 0)
    assert label(platform, height_kind="above-ground")[100, [5, 100]].tolist() == [0, 2]
    assert label(platform, height_kind="surface")[100, [5, 100]].tolist() == [255, 0]
    with pytest.raises(peas.InputError, match="Leave out `terrain`"):
        label(platform, HILLSIDE, height_kind="above-ground")


@pytest.mark.parametrize("void", [0, -9999, -32767, 3e38])
def test_a_terrain_models_undeclared_holes_are_filled(label, clean, void):
    ground = HILLSIDE + 40
    assert agreement(label(ABOVE + ground, np.where(ABOVE > 0, np.float32(void), ground)), clean) > 0.995


def test_a_terrain_that_really_is_at_zero_is_no_void(label, clean):
    ground = 0.1 * np.maximum(EAST - 150, 0)
    assert agreement(label(ABOVE + ground, ground), clean) > 0.99


def test_the_ground_is_found_in_the_surface_where_the_terrain_has_a_wide_void(label, clean):
    ground = 40 + 0.1 * EAST
    assert agreement(label(ABOVE + ground, np.where(EAST > 75, 0, ground)), clean) > 0.97


@pytest.mark.parametrize(
    ("height", "terrain", "message"),
    [
        (HILLSIDE + 40, ABOVE + HILLSIDE + 40, "Swap `height` and `terrain`"),
        (ABOVE + HILLSIDE + 42.3, HILLSIDE + 40, "2.3 m or more above its terrain.*leave out `terrain`"),
        (ABOVE + HILLSIDE + 37.7, HILLSIDE + 40, "under its terrain.*leave out `terrain`"),
        (ABOVE, HILLSIDE + 40, "heights above ground, leave out `terrain`"),
        (HILLSIDE + 40, HILLSIDE + 40, "the same as its terrain"),
    ],
    ids=["swapped", "raised", "lowered", "above ground", "same"],
)
def test_a_terrain_that_is_not_under_the_surface_is_refused(label, height, terrain, message):
    with pytest.raises(peas.InputError, match=message):
        label(height, terrain)


def test_a_quarry_that_was_dug_after_the_terrain_was_made_is_no_fault(label, clean):
    quarry = EAST < 50
    ground = HILLSIDE + 40
    assert agreement(label(np.where(quarry, 30, ABOVE + ground), ground), clean, ~quarry) > 0.995


@pytest.mark.parametrize("unit", ["foot", "decimetre", "centimetre", "millimetre"])
@pytest.mark.parametrize("ground", [0, HILLSIDE + 2800], ids=["above ground", "mountain"])
def test_an_unstated_unit_is_refused_until_it_is_named(label, clean, unit, ground):
    stored = (ABOVE + ground) / np.float32(UNITS_M[unit])
    with pytest.raises(peas.InputError, match="seem not to be in metres.*`height_unit`"):
        label(stored)
    assert agreement(label(stored, height_unit=unit), clean) > 0.97


def test_metres_in_a_crs_of_feet_are_refused_until_they_are_named(label, folder):
    transform = from_origin(1e6, 2e5, 1 / 0.3048, 1 / 0.3048)
    path = save_raster(folder / "feet.tif", ABOVE, crs="EPSG:2263", transform=transform)
    with pytest.raises(peas.InputError, match="seem not to be in feet.*`height_unit`"):
        label(path)
    assert (label(path, height_unit="metre")[8::25, 9::25] == 2).all()


def test_a_terrain_may_have_a_unit_of_its_own(label, clean):
    ground = HILLSIDE + 40
    assert agreement(label(ABOVE + ground, 100 * ground, terrain_unit="centimetre"), clean) > 0.999


@pytest.mark.parametrize(
    ("name", "unit_m"),
    [
        ("US survey foot", 0.3048),
        ("ftUS", 0.3048),
        ("mm", 0.001),
        ("Meters above sea", 1),
        ("undefined", None),
    ],
)
def test_units_are_known_by_their_names(name, unit_m):
    assert named_unit_m(name) == unit_m


@settings(max_examples=6)
@given(st.integers(20, 180), st.permutations(["m", "ft", "cm", "dm"]), st.sampled_from([100, 1024]))
def test_tiles_in_any_units_give_the_whole_rasters_labels(label, folder, cut_m, names, tile_size):
    surface = np.kron(ABOVE + HILLSIDE + 40, np.ones((2, 2), np.float32))
    (folder / "tiles").mkdir(exist_ok=True)
    for number, (west, east) in enumerate([(0, cut_m), (cut_m, SIDE)]):
        stored = surface[:, 2 * west : 2 * east] / named_unit_m(names[number])
        transform = from_origin(WEST + west, NORTH, 0.5, 0.5)
        path = save_raster(folder / "tiles" / f"{number}.tif", stored, transform=transform)
        with rasterio.open(path, "r+") as dataset:
            dataset.units = [names[number]]
    whole = label(save_raster(folder / "whole.tif", surface))
    assert agreement(label(folder / "tiles", tile_size=tile_size), whole) > 0.9999


@settings(max_examples=5)
@given(st.integers(0, 150), st.integers(0, 150))
def test_any_extent_is_read_as_the_whole_raster_is(label, west, top):
    coast = np.where(EAST < 50, 0, ABOVE + 0.08 * (EAST - 50))
    assert (label(coast, extent=extent(west, top, 50, 50)) == label(coast)[top:, west:][:50, :50]).all()


def test_a_band_is_chosen_by_its_name_or_its_number(label, clean, folder):
    path = save_raster(folder / "bands.tif", np.stack([HILLSIDE, ABOVE + HILLSIDE, 0 * ABOVE]) + 40, 1)
    for band in (None, 4):
        with pytest.raises(peas.InputError, match="has 3 bands.*`height_band`"):
            label(path, height_band=band)
    assert agreement(label(path, path, height_band=2, terrain_band=1), clean) > 0.999
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = ["min", "max", "count"]
    assert agreement(label(path, path), clean) > 0.999


def real_heights(data, site, side, column, row):
    """A crop of real heights above ground, given in cells of 0.5 m, on cells of 1 m."""
    with rasterio.open(data / "landcover" / site / "height.tif") as dataset:
        return dataset.read(1, window=Window(column, row, side, side))[1::2, 1::2].copy()


@pytest.mark.parametrize("site", ["beziers", "woods"])
@pytest.mark.parametrize("side", [100, 150, 250])
def test_every_crop_of_real_heights_that_reaches_zero_is_above_ground(data, site, side):
    whole = real_heights(data, site, 5000, 0, 0)
    crops = np.lib.stride_tricks.sliding_window_view(whole, (side, side))[::side, ::side]
    kinds = {judge_kind([crop.copy()], 1) for row in crops for crop in row if crop.min() == 0}
    assert kinds == {Kind.ABOVE_GROUND}


@pytest.mark.parametrize("crop", [("beziers", 300, 0, 0), ("beziers", 200, 0, 3000), ("woods", 500, 1500, 0)])
def test_large_roofs_scrub_and_a_pond_leave_real_heights_above_ground(data, label, crop):
    heights = real_heights(data, *crop)
    heights[-25:, :25] = -1
    assert (label(heights) == label(heights, height_kind="above-ground")).all()


@pytest.mark.parametrize("highest_m", [1.8, 100])
def test_real_heights_on_land_that_rises_from_a_sea_are_a_surface(data, highest_m):
    land = np.minimum(0.08 * (EAST - 30), highest_m)
    coast = np.where(land < 0, 0, real_heights(data, "beziers", 400, 200, 600) + land)
    assert judge_kind([coast], 1) is Kind.SURFACE


def test_a_town_a_little_above_zero_is_a_surface():
    assert judge_kind([ABOVE + 0.5 + 0.3 * np.sin(SOUTH / 20) ** 3], 1) is Kind.SURFACE


def test_as_much_town_on_a_platform_as_at_zero_is_refused_until_the_kind_is_named(label, clean):
    heights = ABOVE + np.where(EAST > 100, np.float32(6), np.float32(0.05))
    with pytest.raises(peas.InputError, match="may be land or roofs.*`height_kind`"):
        label(heights)
    assert agreement(label(heights, height_kind="surface"), clean) > 0.9
    assert agreement(label(heights, heights - ABOVE), clean) > 0.99


@pytest.mark.parametrize("elevation", [-3, 0.5])
def test_heights_above_ground_with_a_low_terrain_are_refused(label, elevation):
    with pytest.raises(peas.InputError, match="lies at zero.*leave out `terrain`"):
        label(ABOVE, elevation + 0.01 * EAST)


@pytest.mark.parametrize("offset_m", [-1, -0.8, 0.8, 1])
def test_a_terrain_that_is_off_by_under_a_metre_is_refused(data, label, offset_m):
    ground = HILLSIDE + 40
    with pytest.raises(peas.InputError, match="datums differ.*leave out `terrain`"):
        label(real_heights(data, "beziers", 400, 200, 600) + ground, ground + offset_m)


@pytest.mark.parametrize("void", [-99, -1, -88.8])
def test_any_negative_value_far_under_the_rest_is_nodata(label, clean, void):
    ground = HILLSIDE + 40
    assert agreement(label(ABOVE + ground, np.where(ABOVE > 0, np.float32(void), ground)), clean) > 0.995
    holes = np.hypot(EAST % 25 - 6, SOUTH % 25 - 19) < 4.5
    labels = label(np.where(holes, np.float32(void), ABOVE + ground))
    assert agreement(labels, clean, ~holes) > 0.97
    assert (labels[holes] == 255).mean() > 0.9


@pytest.mark.parametrize(("crs", "unit"), [("EPSG:2154", "metre"), ("EPSG:5698", None)])
def test_a_stated_unit_is_believed_unless_the_heights_are_absurd(label, folder, crs, unit):
    def stated(heights):
        path = save_raster(folder / "stated.tif", heights, 1, crs=crs)
        with rasterio.open(path, "r+") as dataset:
            dataset.units = [unit or ""]
        return path

    with pytest.raises(peas.InputError, match="seem not to be in metres"):
        label(4 * ABOVE)
    tall = stated(4 * ABOVE)
    assert (label(tall) == label(tall, height_unit="metre")).all()
    with pytest.raises(peas.InputError, match="seem not to be in metres"):
        label(stated(100 * ABOVE))


@pytest.mark.parametrize("side", [200, 300])
def test_real_woods_in_metres_in_a_crs_of_feet_are_refused(data, label, folder, side):
    heights = real_heights(data, "woods", side, 0, 0)
    place = {"crs": "EPSG:2263", "transform": from_origin(1e6, 2e5, 1 / 0.3048, 1 / 0.3048)}
    with pytest.raises(peas.InputError, match="seem not to be in feet.*`height_unit`"):
        label(save_raster(folder / "feet.tif", heights, **place))
    assert (label(save_raster(folder / "feet.tif", heights / 0.3048, **place)) == 1).mean() > 0.5


def test_single_missing_cells_change_no_label_around_them(label, clean, folder):
    surface = np.kron(ABOVE + HILLSIDE + 40, np.ones((2, 2), np.float32))
    whole = label(save_raster(folder / "whole.tif", surface))
    missing = np.random.default_rng(0).random(surface.shape) < 0.02
    holed = label(save_raster(folder / "holed.tif", np.where(missing, 0, surface), nodata=0))
    assert agreement(holed, whole, holed != 255) > 0.99


@pytest.mark.parametrize("blank", [0, NAN])
@pytest.mark.parametrize(("plot_m", "street_m"), [(50, 10), (200, 40)])
def test_flat_blocks_that_cover_most_of_the_ground_are_buildings(label, blank, plot_m, street_m):
    blocks = (EAST % plot_m > street_m) & (SOUTH % plot_m > street_m)
    labels = label(np.where(blocks, 8 + EAST // plot_m, np.float32(blank)))
    assert (labels[blocks] == 2).mean() > 0.99
    assert (labels[~blocks] == 0).all()


def test_a_bare_field_in_a_collar_is_no_building(label):
    field = np.maximum(np.abs(EAST - 100), np.abs(SOUTH - 100)) < 65
    assert (label(np.where(field, 9 + HILLSIDE, NAN))[field] == 0).all()


def test_raised_land_beside_a_strip_at_zero_is_a_town_only_if_it_is_too_large_for_a_roof():
    quay = np.where(EAST < 10, np.float32(0.05), ABOVE + 6)
    assert judge_kind([quay], 1) is Kind.UNCLEAR
    assert judge_kind([quay] * 4, 1) is Kind.SURFACE


def test_a_smoothed_surface_model_keeps_its_large_buildings(data, label):
    heights = real_heights(data, "beziers", 400, 40, 60)
    ground = HILLSIDE + 40
    assert agreement(label(heights + ground), label(heights), heights > 4) > 0.9
