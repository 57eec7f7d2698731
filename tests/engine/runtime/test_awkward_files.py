"""Each public file in the data's `awkward` folder gives a right result, or is refused for its true cause."""

import laspy
import pytest
import rasterio
import shapely

import peas_qgis as peas

FOOT_M = 0.3048
# The clouds that can be labelled: the EPSG code of each, and the metres of ground in one of its units.
LABELLED = {
    "ign/4_6.las": (2154, 0.781),  # It lies far outside France, where Lambert-93 is not true to scale.
    "ign/test_data_77050_627755_LA93_IGN69_buildings.copc.laz": (2154, 1),
    "laspy/1_4_w_evlr.laz": (2903, FOOT_M),
    "laspy/append-bug.laz": (2154, 1),
    "laspy/file_with_both_wkt_and_geotiff_vlrs.las": (6880, FOOT_M),
    "laspy/fullwave.laz": (32723, 1),
    "pdal/4_6_crop.las": (2903, FOOT_M),
    "pdal/autzen-bmx-2023.las": (2991, 1),
    "pdal/autzen_trim.laz": (2994, FOOT_M),
    "pdal/test1_4.las": (2903, FOOT_M),
    "pdal/wontcompress3.las": (26919, 1),
}
SCANNED = "rasterio/cogeo.tif"
CAUSES = {
    "is too sparse": [
        "laspy/autzen_geo_proj.las",
        "laspy/simple_with_page.copc.laz",
        "pdal/1.0_0.las",
        "pdal/1.0_1.las",
        "pdal/1.1_1.las",
        "pdal/1.2-with-color.copc.laz",
        "pdal/1.2_0.las",
        "pdal/1.2_2.las",
        "pdal/1.2_3.las",
        "pdal/autzen-dd.las",
        "pdal/autzen-thin-srs.las",
        "pdal/autzen-utm.las",
        "pdal/autzen_clip_4326.copc.laz",
        "pdal/autzen_clip_native.copc.laz",
        "pdal/epsg_4326.las",
        "pdal/lots_of_vlr.las",
        "pdal/mvk-thin.las",
        "pdal/spec_3.las",
        "pdal/test_epsg_4326.las",
    ],
    "has no CRS that can be read. Name it with `crs`": [
        "laspy/simple1_3.las",
        "laspy/unregistered_extra_bytes.las",
        "laspy/vegetation_1_3.las",
        "pdal/1.2-empty-geotiff-vlrs.las",
        "pdal/extrabytes.las",
        "pdal/gps-time-nan.las",
        "pdal/noise-dirty.las",
        "pdal/sample_c.las",
        "pdal/sample_nc.las",
        "pdal/simple-laszip-compressor-version-1.2r0.laz",
        "pdal/warsaw_small.las",
        "rasterio/float_nan.tif",
        "rasterio/rotated.tif",
    ],
    "holds no points": ["pdal/no-points.las"],
    "too coarse": [
        "rasterio/RGBA.uint16.tif",
        "rasterio/all-nodata.tif",
        "rasterio/rgb-byte-tenth.tif",
        "rasterio/test_esri_wkt.tif",
        "rasterio/world.rgb.tif",
    ],
}
REFUSED = {name: cause for cause, names in CAUSES.items() for name in names}


@pytest.fixture
def awkward(data):
    return data / "awkward"


def run_on(path, folder):
    if path.suffix == ".tif":
        return peas.detect_cars(imagery=path, output=folder / "cars.gpkg")
    return peas.lidar_labels(points=path, output=folder / "labels.tif")


def test_every_file_has_an_expected_outcome(awkward):
    names = [path.relative_to(awkward).as_posix() for path in awkward.glob("*/*")]
    assert sorted(names) == sorted([*LABELLED, SCANNED, *REFUSED])


@pytest.mark.parametrize("name", LABELLED)
def test_a_dense_cloud_is_labelled_in_its_own_place_in_cells_of_half_a_metre(awkward, tmp_path, name):
    code, unit_m = LABELLED[name]
    with laspy.open(awkward / name) as cloud:
        bounds = shapely.box(*cloud.header.mins[:2], *cloud.header.maxs[:2])
    with rasterio.open(run_on(awkward / name, tmp_path)["output"]) as labels:
        assert (labels.crs.to_epsg(), labels.res[0] * unit_m) == (code, pytest.approx(0.5, rel=0.01))
        assert bounds.buffer(2 * labels.res[0], join_style="mitre").covers(shapely.box(*labels.bounds))
        assert (labels.read() != labels.nodata).sum() > 250


@pytest.mark.parametrize(("name", "cause"), REFUSED.items(), ids=REFUSED)
def test_a_file_that_cannot_be_mapped_is_refused_for_its_true_cause(awkward, tmp_path, name, cause):
    with pytest.raises(peas.InputError, match=f"{(awkward / name).name} .*{cause}"):
        run_on(awkward / name, tmp_path)


def test_web_mercator_imagery_is_measured_on_the_ground(awkward, tmp_path):
    assert run_on(awkward / SCANNED, tmp_path)["scanned_m2"] == pytest.approx((1024 * 0.473) ** 2, rel=0.02)


def test_a_tile_with_no_points_among_others_is_passed_over(awkward, tmp_path):
    tile = awkward / "laspy/fullwave.laz"
    both = peas.lidar_labels(points=[awkward / "pdal/no-points.las", tile], output=tmp_path / "both.tif")
    assert both["tree_m2"] == run_on(tile, tmp_path)["tree_m2"] > 0
