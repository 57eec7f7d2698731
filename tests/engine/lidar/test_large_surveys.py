"""Surveys at the size of a city: distant districts, batches of rows, and more than a disk holds."""

import struct

import numpy as np
import pytest
import rasterio.shutil
from files import bytes_read, extent, load_points, save_points, save_raster

import peas_qgis as peas
from peas_qgis.sample.town import NORTH, WEST


def test_ground_between_distant_districts_takes_no_room_in_the_output(tmp_path):
    (tmp_path / "heights").mkdir()
    heights = np.zeros((200, 200), np.float32)
    heights[50:100, 50:100] = 8
    for name, offset in [("a", 0), ("b", 10_000)]:
        corner = rasterio.transform.from_origin(WEST + offset, NORTH - offset, 0.5, 0.5)
        save_raster(tmp_path / "heights" / f"{name}.tif", heights, transform=corner)
    result = peas.height_labels(height=tmp_path / "heights", output=tmp_path / "labels.tif")
    assert result["building_m2"] == pytest.approx(2 * 25**2, rel=0.05)
    assert (tmp_path / "labels.tif").stat().st_size < 100_000


def test_rows_of_a_batch_decode_a_point_cloud_once_unless_it_changes(town, tmp_path):
    def label(west):
        before = bytes_read()
        result = peas.lidar_labels(points=path, extent=extent(west, 0, 50, 100), output=tmp_path / "a.tif")
        return result["tree_m2"] + result["building_m2"], bytes_read() - before

    points = load_points(*(town / "survey").iterdir())
    path = save_points(tmp_path / "town.las", **points)
    label(0)
    standing, read = label(50)
    assert standing > 100
    assert read < path.stat().st_size / 4
    save_points(path, **points | {"z": 0 * points["z"]})
    assert label(50)[0] == 0


def test_a_survey_that_the_disk_cannot_hold_is_refused_at_once(tmp_path):
    path = save_points(tmp_path / "a.laz", *np.random.default_rng(0).random((3, 60_000)))
    content = bytearray(path.read_bytes())
    struct.pack_into("<Q", content, 247, 10**14)  # the header's count of points
    path.write_bytes(content)
    with pytest.raises(peas.InputError, match=r"takes 1,200,000\.0 GB .* free"):
        peas.lidar_labels(points=path, output=tmp_path / "a.tif")
