"""Point clouds as they are delivered give the clean file's labels."""

import json
import os
import shutil
import struct

import laspy
import numpy as np
import pyproj
import pytest
from files import NORTH, WEST, extent, load_points, pixels, save_points, take

import peas_qgis as peas
from peas_qgis.lidar.points.survey import list_survey
from peas_qgis.sample.town import terrain
from peas_qgis.tools.source import Source

US_FOOT = 1200 / 3937


@pytest.fixture(scope="module")
def points(town):
    return load_points(min((town / "survey").iterdir()))


@pytest.fixture(scope="module")
def clean(points, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return label(save_points(folder / "clean.las", **points), folder)


def label(points, folder, **options):
    return pixels(peas.lidar_labels(points=points, output=folder / "labels.tif", **options)["output"])


@pytest.mark.parametrize(
    ("version", "point_format"),
    [
        ("1.1", 0),
        ("1.1", 1),
        ("1.2", 2),
        ("1.2", 3),
        ("1.3", 4),
        ("1.3", 5),
        *(("1.4", n) for n in range(6, 11)),
    ],
)
def test_every_version_and_point_format(points, clean, tmp_path, version, point_format):
    path = save_points(tmp_path / "cloud.laz", **points, version=version, point_format=point_format)
    path.rename(tmp_path / "CLOUD.LAZ")
    assert (label(tmp_path, tmp_path) == clean).all()


def test_point_order_file_layout_overlap_and_tile_size_change_nothing(points, clean, tmp_path):
    shuffled = take(points, np.random.default_rng(0).permutation(len(points["x"])))
    middle = np.median(points["x"]), np.median(points["y"])
    for east, north in np.ndindex(2, 2):
        inside = [
            (2 * side - 1) * (shuffled[axis] - cut) > -4
            for side, axis, cut in zip((east, north), "xy", middle, strict=True)
        ]
        save_points(tmp_path / f"{east}{north}.laz", **take(shuffled, inside[0] & inside[1]))
    laspy.create(point_format=6, file_version="1.4").write(tmp_path / "empty.las")
    assert (label(tmp_path, tmp_path, tile_size=64) == clean).all()
    assert peas.lidar_statistics(points=tmp_path, output=tmp_path / "s.tif")["output"]
    whole = peas.lidar_statistics(
        points=save_points(tmp_path / "whole.las", **points), output=tmp_path / "w.tif"
    )
    np.testing.assert_allclose(pixels(tmp_path / "s.tif"), pixels(whole["output"]), atol=1e-3)


@pytest.mark.parametrize(("unit", "metres"), [("ft", 0.3048), ("us-ft", US_FOOT)])
def test_feet(points, clean, tmp_path, unit, metres):
    in_feet = {axis: points[axis] / metres for axis in "xyz"}
    crs = f"+proj=tmerc +lon_0=3 +k=0.9996 +x_0=500000 +datum=WGS84 +units={unit}"
    assert (
        label(save_points(tmp_path / "a.las", **points | in_feet, crs=crs, scale=0.0001), tmp_path) != clean
    ).mean() < 1e-3


def test_heights_in_another_unit_than_x_and_y(points, clean, tmp_path):
    tall = points | {"z": points["z"] / US_FOOT}
    assert (
        label(save_points(tmp_path / "a.las", **tall, crs="EPSG:32631+6360"), tmp_path) != clean
    ).mean() < 1e-3
    assert (
        label(save_points(tmp_path / "b.las", **tall), tmp_path, height_unit="foot") != clean
    ).mean() < 1e-3


def test_tiles_in_degrees_and_in_different_crss(points, clean, tmp_path):
    west = points["x"] < np.median(points["x"])
    longitudes, latitudes = pyproj.Transformer.from_crs(32631, 4326, always_xy=True).transform(
        points["x"], points["y"]
    )
    save_points(
        tmp_path / "a.las",
        **take(points | {"x": longitudes, "y": latitudes}, west),
        crs="EPSG:4326",
        scale=1e-9,
    )
    save_points(tmp_path / "b.las", **take(points, ~west))
    assert (label(tmp_path, tmp_path) != clean).mean() < 1e-3


def test_a_cloud_with_no_crs_asks_for_one_and_leaves_no_output(points, clean, tmp_path):
    path = save_points(tmp_path / "a.las", **points, crs=None)
    with pytest.raises(peas.InputError, match="a.las has no CRS.*`crs`"):
        label(path, tmp_path)
    assert os.listdir(tmp_path) == ["a.las"]
    assert (label(path, tmp_path, crs="EPSG:32631") == clean).all()


@pytest.mark.parametrize("form", ["noise class", "withheld", "unflagged", "stray"])
def test_noise_and_strays_do_not_count(points, clean, tmp_path, form):
    rng = np.random.default_rng(1)
    extra = take(points, rng.choice(len(points["x"]), 5000 if form in ("noise class", "withheld") else 25))
    extra["z"] = extra["z"] + (
        rng.uniform(3, 20, 5000)
        if len(extra["z"]) > 25
        else rng.choice([-1, 1], 25) * rng.uniform(40, 300, 25)
    )
    extra["classification"][:] = 7 if form == "noise class" else 1
    if form == "stray":
        extra["x"][0] += 30_000
    both = {name: np.concatenate([points[name], extra[name]]) for name in points}
    withheld = (np.arange(len(both["x"])) >= len(points["x"])) & (form == "withheld")
    assert (label(save_points(tmp_path / "a.las", **both, withheld=withheld), tmp_path) == clean).all()


def test_wrong_header_bounds_do_not_hide_a_file(points, clean, tmp_path):
    path = save_points(tmp_path / "a.las", **points)
    with path.open("r+b") as file:
        file.seek(179)
        file.write(struct.pack("<4d", 9e8, 8e8, 9e8, 8e8))
    assert (label(path, tmp_path, extent=extent(0, 0, 300, 300)) == clean).all()


def test_heights_that_are_already_normalised(points, clean, tmp_path):

    flat = points | {"z": points["z"] - terrain(points["x"] - WEST, NORTH - points["y"])}
    assert (label(save_points(tmp_path / "a.las", **flat), tmp_path) != clean).mean() < 0.005


def test_colour_in_8_or_16_bits_gives_one_ortho(points, tmp_path):
    for scale in (1, 257):
        path = save_points(
            tmp_path / f"{scale}.las",
            **points,
            point_format=7,
            red=200 * scale,
            green=90 * scale,
            blue=30 * scale,
        )
        peas.lidar_labels(points=path, output=tmp_path / "labels.tif", ortho=tmp_path / "ortho.tif")
        assert np.median(pixels(tmp_path / "ortho.tif"), axis=(1, 2)).tolist() == [200, 90, 30]
    with pytest.raises(peas.InputError, match="no colours"):
        peas.lidar_labels(
            points=save_points(tmp_path / "grey.las", **points),
            output=tmp_path / "labels.tif",
            ortho=tmp_path / "ortho.tif",
        )


def test_a_vpc_and_an_index_beside_its_source_give_each_file_once(town, tmp_path):
    shutil.copy(min((town / "survey").iterdir()), tmp_path / "a.laz")
    shutil.copy(tmp_path / "a.laz", tmp_path / "a.copc.laz")
    assets = {
        "data": {"href": "./a.laz", "roles": ["data"]},
        "overview": {"href": "./gone.laz", "roles": ["overview"]},
    }
    (tmp_path / "all.vpc").write_text(json.dumps({"features": [{"properties": {}, "assets": assets}]}))
    for source in (tmp_path, tmp_path / "all.vpc"):
        assert [
            os.path.basename(file.source.path) for file in list_survey([Source(str(source))], "auto")
        ] == ["a.laz"]


@pytest.mark.parametrize(
    ("suffix", "harm"), [(".las", "cut"), (".laz", "cut"), (".laz", "scrambled"), (".laz", "text")]
)
def test_a_damaged_file_is_named_unless_it_is_outside_the_area(town, points, tmp_path, suffix, harm):
    survey = shutil.copytree(town / "survey", tmp_path / "survey")
    broken = save_points(survey / f"broken{suffix}", **points | {"x": points["x"] + 1000})
    content = broken.read_bytes()
    half = len(content) // 2
    broken.write_bytes(
        {
            "cut": content[:half],
            "scrambled": content[:20_000] + bytes(5000) + content[25_000:],
            "text": b"not a cloud",
        }[harm]
    )
    with pytest.raises(peas.InputError, match="broken.la. is cut short, damaged"):
        label(survey, tmp_path)
    if harm == "scrambled":
        assert label(survey, tmp_path, extent=extent(0, 0, 50, 50)).shape == (1, 100, 100)


@pytest.mark.parametrize(
    ("name", "unit_m", "height_m"),
    [
        ("mvk-thin.las", US_FOOT, US_FOOT),
        ("autzen-thin-srs.las", 0.3048, 0.3048),
        ("autzen-bmx-2023.las", 1, US_FOOT),
    ],
)
def test_public_files_have_the_right_units(data, name, unit_m, height_m):
    (file,) = list_survey([Source(str(data / "awkward/pdal" / name))], "auto")
    assert (file.crs.linear_units_factor[1], file.height_m) == pytest.approx((unit_m, height_m), rel=1e-7)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("pdal/simple-laszip-compressor-version-1.2r0.laz", 1065),
        ("pdal/wontcompress3.las", 105),
        ("pdal/1.2-with-color.copc.laz", 1065),
        ("pdal/extrabytes.las", 1065),
        ("pdal/1.0_0.las", 1),
        ("laspy/simple1_3.las", 999),
    ],
)
def test_public_files_give_their_points(data, tmp_path, name, count):
    assert (
        peas.lidar_statistics(
            points=data / "awkward" / name, crs="EPSG:2992", resolution=5, output=tmp_path / "s.tif"
        )["points"]
        == count
    )
