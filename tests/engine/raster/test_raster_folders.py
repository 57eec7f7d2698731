"""Every tile of a delivery is read or named, and two dates are never taken for one."""

import gzip
import logging
import os
import zipfile

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from files import NORTH, UTM, WEST, extent, pixels, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from rasterio.enums import Resampling
from rasterio.transform import Affine, from_origin
from test_imagery import CORNER, GRID, opened, read, save

import peas_qgis as peas
from peas_qgis.raster.files import list_files
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.raster.mosaic import Mosaic
from peas_qgis.tools.source import Source

EAST = CORNER @ Affine.translation(200, 0)


@pytest.fixture(scope="module")
def clean(town):
    return pixels(town / "imagery.tif")[:3, :400, 400:800]


@pytest.fixture(scope="module")
def later(town):
    return pixels(town / "imagery_later.tif")[:3, :400, 400:800]


@pytest.fixture
def halves(clean, tmp_path):
    """A folder of west.tif and east.tif."""
    folder = tmp_path / "tiles"
    folder.mkdir()
    save(folder, clean[:, :, :200], "west.tif")
    save(folder, clean[:, :, 200:], "east.tif", transform=EAST)
    return folder


def shows(path, image):
    values, valid = read(path)
    return valid.all() and (values == image).all()


def cut_into_tiles(folder, image, side, overlap=0, offset=0, **profile):
    folder.mkdir(parents=True)
    starts = range(-offset, 400, side)
    for top in starts:
        for left in starts:
            rows, columns = (slice(max(start, 0), start + side + overlap) for start in (top, left))
            corner = CORNER @ Affine.translation(columns.start, rows.start)
            save(folder, image[:, rows, columns], f"{top}_{left}.tif", transform=corner, **profile)
    return folder


def move_into_zip(archive, *paths):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in paths:
            packed.write(path, f"data/{path.name}")
            packed.writestr(f"__MACOSX/._{path.name}", "")
            path.unlink()
    return archive


@pytest.mark.parametrize("name", ["plain", "!GIS", "a#b?c%20d", "[1] {2", "Québec & l'île; 北", "old.zip"])
def test_loose_and_zipped_tiles_are_read_below_any_folder(clean, halves, name):
    folder = halves.rename(halves.with_name(name))
    assert shows(folder, clean)
    move_into_zip(folder / f"{name}.ZIP", folder / "east.tif")
    assert shows(folder, clean)


def test_a_zip_is_read_with_its_world_files_and_afresh_when_it_changes(clean, later, tmp_path):
    for image in (clean, later):
        save(tmp_path, image, "a.png", worldfile="yes")
        assert shows(move_into_zip(tmp_path / "b.zip", *tmp_path.glob("a.*")), image)


def test_links_are_followed_even_in_a_circle_and_a_broken_one_is_named(clean, halves, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (halves / "east.tif").rename(elsewhere / "east.tif")
    os.symlink(elsewhere, halves / "more")
    os.symlink(halves, elsewhere / "back")
    assert shows(halves, clean)
    assert len(opened(halves).mosaic.files) == 2
    elsewhere.rename(tmp_path / "unmounted")
    with pytest.raises(peas.InputError, match="more is a link"):
        opened(halves)


@pytest.mark.parametrize(
    ("suffix", "cause"),
    [(".7z", "is packed"), (".tar.gz", "is packed"), (".ecw", "is an ECW")],
)
def test_a_tile_that_cannot_be_read_is_named_unless_its_copy_is_there(clean, halves, suffix, cause):
    (halves / f"east{suffix}").write_bytes(b"packed")
    assert shows(halves, clean)
    (halves / "east.tif").unlink()
    with pytest.raises(peas.InputError, match=f"east{suffix} {cause}"):
        opened(halves)


def test_previews_are_passed_over_by_name_but_a_tile_without_its_place_is_not(clean, halves, caplog):
    cv2.imwrite(str(halves / "index.jpg"), clean[0])
    cv2.imwrite(str(halves / "thumb.tif"), clean[0, ::8, ::8])
    save(halves, 255 - clean[:, ::8, ::8], "look.png", transform=CORNER @ Affine.scale(8), crs=None)
    with caplog.at_level(logging.INFO, "peas"):
        assert shows(halves, clean)
    assert all(name in caplog.text for name in ("index.jpg", "thumb.tif", "look.png"))
    cv2.imwrite(str(halves / "east.tif"), clean[0, :, 200:])
    with pytest.raises(peas.InputError, match="east.tif is not georeferenced"):
        opened(halves)


@pytest.mark.parametrize("suffix", [".xyz", ".xyz.gz", ".txt", ".zip"])
def test_a_folder_of_xyz_grids_holds_their_values(tmp_path, suffix):
    heights = np.random.default_rng(0).uniform(40, 60, (20, 40)).round(2)
    rows, columns = np.indices(heights.shape)
    lines = np.stack([WEST + columns + 0.5, NORTH - rows - 0.5, heights], axis=-1)[::-1]
    for name, part in (("west", lines[:, :20]), ("east", lines[:, 20:])):
        path = tmp_path / (name + suffix.replace(".zip", ".xyz"))
        with (gzip.open if suffix.endswith(".gz") else open)(path, "wt") as file:
            np.savetxt(file, part.reshape(-1, 3), "%.2f")
        if suffix == ".zip":
            move_into_zip(path.with_suffix(".zip"), path)
    (tmp_path / "readme.txt").write_text("Heights in metres.")
    before = sorted(tmp_path.iterdir())

    mosaic = Mosaic(list_files([Source(str(tmp_path), crs="EPSG:32631")]))
    values, _ = mosaic.read(
        mosaic.grid, lambda patch: (patch.read([1]), patch.unmasked()), np.float32([0]), Resampling.bilinear
    )
    assert values[0] == pytest.approx(heights, abs=1e-3)
    assert sorted(tmp_path.iterdir()) == before


@settings(max_examples=12)
@given(st.integers(130, 300), st.integers(0, 200), st.integers(0, 100))
def test_tiles_of_one_flight_read_as_the_whole_however_they_overlap(
    clean, tmp_path_factory, side, overlap, offset
):
    assert shows(cut_into_tiles(tmp_path_factory.mktemp("cut") / "a", clean, side, overlap, offset), clean)


def test_copies_that_were_compressed_balanced_or_clipped_are_one_date(clean, tmp_path):
    below = np.tri(400, dtype=bool)
    save(tmp_path, np.where(below, 0, clean), "a.tif", compress="jpeg")
    save(tmp_path, np.where(np.tri(400, k=150, dtype=bool), clean * 0.8 + 20, 0).astype(np.uint8), "b.tif")
    assert read(tmp_path)[1].all()


@pytest.mark.parametrize("offset", [0, 100])
def test_two_dates_are_refused_by_a_scan_and_learnt_apart(clean, later, tmp_path, offset):
    cut_into_tiles(tmp_path / "years/2015", clean, 200)
    cut_into_tiles(tmp_path / "years/2024", later, 200, offset=offset)
    with pytest.raises(peas.InputError, match=r"2015.* and .*2024.* same ground differently.*`imagery`"):
        peas.detect_cars(imagery=tmp_path / "years", output=tmp_path / "a.gpkg")
    dates = ImageryInput([Source(str(tmp_path / "years"))]).open_dates(0.25)
    for date, image in zip(dates, (clean, later), strict=True):
        assert (date.read(GRID).pixels == image.transpose(1, 2, 0)).all()


def test_real_flights_of_one_town_are_two_dates(data):
    with pytest.raises(peas.InputError, match="same ground differently"):
        opened(data / "trees/naip/chico")


def test_a_surface_model_beside_its_terrain_model_is_refused(tmp_path):
    (tmp_path / "heights").mkdir()
    terrain = np.float32(100 + 0.05 * np.indices((200, 200))[0])
    surface = terrain.copy()
    surface[40:100, 50:120] += 8
    save_raster(tmp_path / "heights/dgm.tif", terrain)
    save_raster(tmp_path / "heights/dom.tif", surface)
    with pytest.raises(peas.InputError, match="dgm.tif and .*dom.tif show the same ground differently"):
        peas.height_labels(height=tmp_path / "heights", output=tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.tif", "z.tif"])
def test_a_coarse_tile_blurs_no_other_and_is_refused_only_where_it_is_needed(clean, halves, tmp_path, name):
    (halves / "east.tif").unlink()
    save(halves, clean[:, ::8, 200::8], name, transform=EAST @ Affine.scale(8))
    assert (read(halves)[0] == clean)[:, :, :200].all()
    west = peas.detect_cars(imagery=halves, extent=extent(100, 0, 50, 100), output=tmp_path / "a.gpkg")
    assert west["scanned_m2"] == 50 * 100
    with pytest.raises(peas.InputError, match=f"{name} has cells of 2 m, too coarse"):
        peas.detect_cars(imagery=halves, output=tmp_path / "a.gpkg")


def save_with_points(folder, image, bend_m=0):
    places = {(row, column): CORNER @ (column, row) for row in (0, 400) for column in (0, 400)}
    points = [
        GroundControlPoint(*pixel, x + bend_m * (pixel == (0, 0)), y) for pixel, (x, y) in places.items()
    ]
    return save(folder, image, transform=None, gcps=points)


def test_control_points_place_an_image_and_its_overviews_unless_it_needs_warping(clean, tmp_path):
    path = save_with_points(tmp_path, clean)
    assert shows(path, clean)
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2])
    overview = ImageryInput([Source(str(path))]).open(1).grid
    assert (overview.cell_m, overview.bounds) == (pytest.approx(0.5), pytest.approx(GRID.bounds))
    with pytest.raises(peas.InputError, match="control points.*Warp it"):
        opened(save_with_points(tmp_path, clean, bend_m=5))


@pytest.mark.parametrize(
    ("easting", "code", "cause"),
    [
        (32_350_000, 25832, r"zone number \(32\).*EPSG:4647"),
        (3_380_000, 25833, r"zone number \(3\)"),
        (350_000, 4647, "far outside.*`crs`"),
        (350_000, 4326, "far outside.*`crs`"),
    ],
)
def test_coordinates_that_their_crs_cannot_have_are_refused_saying_so(clean, tmp_path, easting, code, cause):
    path = save(tmp_path, clean, transform=from_origin(easting, 5_650_000, 0.25, 0.25), crs=f"EPSG:{code}")
    with pytest.raises(peas.InputError, match=cause):
        opened(path)


def test_a_zone_prefix_is_right_in_its_own_crs_and_found_in_any_tile(clean, halves, tmp_path):
    prefixed = from_origin(32_350_000, 5_650_000, 0.25, 0.25)
    assert opened(save(tmp_path, clean, transform=prefixed, crs="EPSG:4647")).grid.cell_m == 0.25
    save(halves, clean, "z.tif", transform=prefixed, crs=UTM)
    with pytest.raises(peas.InputError, match="zone number"):
        opened(halves)


def test_a_tile_in_a_geopackage_is_read_beside_the_others_and_a_note_is_not(clean, halves):
    rasterio.shutil.copy(halves / "east.tif", halves / "east.gpkg", "GPKG", TILE_FORMAT="PNG")
    (halves / "east.tif").unlink()
    (halves / "readme.txt").write_text("Flown in May.")
    assert (read(halves)[0] == clean).all()
