"""Cars get the right colour, whether the detector found them or a user marked them."""

import numpy as np
import pytest
import shapely
from files import NORTH, WEST, features, pixels, save_layer, save_raster
from rasterio.crs import CRS

import peas_qgis as peas
from peas_qgis.sample.town import write_town


@pytest.mark.parametrize("share", [1.0, 0.9])
def test_the_papers_control_a_white_fleet_and_one_with_a_tenth_coloured(tmp_path, share):
    write_town(tmp_path, blocks=2, seed=3, white_share=share)
    result = peas.detect_cars(imagery=tmp_path / "imagery.tif", output=tmp_path / "a.gpkg")
    true = features(tmp_path / "cars.geojson").fields["colour"] == "white"
    assert result["white"] / result["cars"] == pytest.approx(true.mean(), abs=0.05)


def test_colours_hold_under_a_cast_and_in_dim_light(town, tmp_path):
    image = pixels(town / "imagery.tif")[:3] * np.array([0.95, 0.85, 0.7])[:, None, None]
    named = peas.subtype_cars(
        imagery=save_raster(tmp_path / "a.tif", image.astype(np.uint8), 0.25),
        cars=town / "cars.geojson",
        output=tmp_path / "a.gpkg",
    )
    fields = features(named["output"]).fields
    assert (fields["colour"] == fields["colour_1"]).mean() > 0.85


def test_points_get_colours_and_keep_their_fields(town, tmp_path):
    true = features(town / "cars.geojson")
    points = [*shapely.centroid(true.geometries), shapely.Point(WEST - 50, NORTH)]
    marked = save_layer(tmp_path / "points.gpkg", points, CRS.from_epsg(4326), number=range(len(points)))
    named = features(
        peas.subtype_cars(imagery=town / "imagery.tif", cars=marked, output=tmp_path / "a.gpkg")["output"]
    )
    assert (named.fields["colour"][:-1] == true.fields["colour"]).mean() > 0.85
    assert (named.fields["colour"][-1], named.fields["number"].tolist()) == (None, list(range(len(points))))


@pytest.mark.parametrize(
    ("site", "least_accuracy", "least_white_f1"), [("car_park", 0.8, 0.82), ("streets", 0.62, 0.65)]
)
def test_real_cars_get_their_colours(data, tmp_path, site, least_accuracy, least_white_f1):
    """The reference's colours are a model's, and up to a fifth are wrong, mostly white against silver."""
    folder = data / "cars/test" / site
    named = peas.subtype_cars(
        imagery=folder / "imagery.tif", cars=folder / "cars.geojson", output=tmp_path / "a.gpkg"
    )
    fields = features(named["output"]).fields
    is_sure = fields["colour_1"] != "unsure"
    ours, true = fields["colour"][is_sure], fields["colour_1"][is_sure]
    white_f1 = 2 * np.sum((ours == "white") & (true == "white")) / np.sum([ours == "white", true == "white"])
    assert np.mean(ours == true) > least_accuracy
    assert white_f1 > least_white_f1
