import os
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from files import NORTH, WEST, box, extent, features, pixels, save_layer, save_raster
from rasterio.crs import CRS
from rasterio.transform import from_origin

import peas_qgis as peas
from peas_qgis.landcover.architecture import LandCoverArchitecture
from peas_qgis.landcover.networks import ClassMapper
from peas_qgis.nets.modelfile import load_model


def test_a_model_maps_another_years_imagery(town, mapped):
    assert peas.assess_map(map=mapped, reference=town / "truth_later.tif")["miou"] > 0.85


def test_another_exposure_of_the_same_ground_gives_the_same_map_and_other_ground_is_left_alone(
    town, model, tmp_path, caplog
):
    caplog.set_level("INFO", "peas")
    faded = (
        255 * (pixels(town / "imagery.tif") / 300) ** np.array([0.55, 0.6, 0.75, 0.9])[:, None, None]
    ).astype(np.uint8)

    def map_of(imagery):
        return pixels(peas.map_land_cover(imagery=imagery, model=model, output=tmp_path / "a.tif")["output"])

    plain = map_of(town / "imagery.tif")
    map_of(save_raster(tmp_path / "far.tif", faded, 0.25, crs="EPSG:32632"))
    assert "tones were matched" not in caplog.text
    assert (map_of(save_raster(tmp_path / "faded.tif", faded, 0.25)) != plain).mean() < 0.003


def test_the_report_is_one_file_that_warns_against_reading_agreement_as_accuracy(trained):
    page = Path(trained["report"]).read_text()
    assert "Agreement with noisy labels is not accuracy" in page
    assert page.count("src=") == page.count('src="data:image') == 2


def test_the_tile_size_leaves_no_seam_and_adjoining_extents_join(town, model, mapped, tmp_path):
    def map_with(**options):
        return pixels(
            peas.map_land_cover(
                imagery=town / "imagery_later.tif", model=model, output=tmp_path / "a.tif", **options
            )["output"]
        )

    joined = np.concatenate(
        [map_with(extent=extent(0, 0, 131, 300)), map_with(extent=extent(131, 0, 169, 300))], axis=2
    )
    assert (map_with(tile_size=100) != pixels(mapped)).mean() < 0.001
    assert (joined != pixels(mapped)).mean() < 0.001


def test_openvino_gives_torchs_map(town, model, tmp_path):
    image = pixels(town / "imagery.tif")[:, :768:2, :896:2]
    result = peas.map_land_cover(
        imagery=save_raster(tmp_path / "a.tif", image),
        model=model,
        output=tmp_path / "m.tif",
        confidence=tmp_path / "c.tif",
    )
    with torch.no_grad():
        classes, confidence = (
            ClassMapper(load_model(model, LandCoverArchitecture))
            .eval()(torch.tensor(image).permute(1, 2, 0)[None])[0]
            .numpy()
        )
    inner = np.s_[128:-128, 128:-128]
    assert (pixels(result["output"])[0] != classes)[inner].mean() < 0.005
    assert np.abs(pixels(result["confidence"])[0].astype(int) - confidence)[inner].mean() < 1


def test_polygons_are_valid_whole_across_tiles_and_do_not_overlap(town, model, tmp_path):
    result = peas.map_land_cover(
        imagery=town / "imagery.tif",
        model=model,
        tile_size=128,
        output=tmp_path / "a.tif",
        polygons=tmp_path / "a.gpkg",
    )
    layer = features(result["polygons"])
    roofs = layer.geometries[layer.fields["class"] == "building"]
    assert shapely.union_all(layer.geometries).area == pytest.approx(layer.fields["area_m2"].sum(), rel=0.002)
    assert shapely.area(roofs).sum() == pytest.approx((pixels(result["output"]) == 2).sum() / 4, rel=0.02)
    assert len(shapely.get_parts(shapely.union_all(shapely.buffer(roofs, 0.01)))) == len(roofs)


def test_nodata_and_ground_outside_the_area_are_not_mapped(town, model, tmp_path):
    image = pixels(town / "imagery.tif")[:, :400, :400]
    image[:, :100] = 0
    area = save_layer(
        tmp_path / "area.gpkg", [box(0, 0, 100, 100) - box(50, 50, 50, 50)], CRS.from_epsg(4326)
    )
    result = peas.map_land_cover(
        imagery=save_raster(tmp_path / "a.tif", image, 0.25, nodata=0),
        model=model,
        area=area,
        output=tmp_path / "m.tif",
    )
    assert result["mapped_m2"] == 100 * 25 + 50 * 50


def test_a_model_for_other_bands_is_refused_with_no_output(town, model, tmp_path):
    rgb = save_raster(tmp_path / "rgb.tif", pixels(town / "imagery.tif")[:3])
    with pytest.raises(
        peas.InputError, match="needs the bands red, green, blue, nir, and .*rgb.tif has red, green, blue"
    ):
        peas.map_land_cover(imagery=rgb, model=model, output=tmp_path / "a.tif")
    assert os.listdir(tmp_path) == ["rgb.tif"]


def test_the_edge_of_the_imagery_gets_no_false_strip(town, model, mapped, tmp_path):
    cut = save_raster(tmp_path / "cut.tif", pixels(town / "imagery_later.tif")[:, :, :700], 0.25)
    edge = pixels(peas.map_land_cover(imagery=cut, model=model, output=tmp_path / "a.tif")["output"])[
        0, :, -8:
    ]
    assert (edge != pixels(mapped)[0, :, 342:350]).mean() < 0.03


def test_a_small_network_warns_when_it_is_taken_far_from_its_own_town(town, model, tmp_path, caplog):
    corner = pixels(town / "imagery.tif")[:, :200, :200]
    for east_km in (20, 150):
        assert "km from" not in caplog.text
        imagery = save_raster(
            tmp_path / f"{east_km}.tif",
            corner,
            transform=from_origin(WEST + 1000 * east_km, NORTH, 0.25, 0.25),
        )
        peas.map_land_cover(imagery=imagery, model=model, output=tmp_path / "map.tif")
    assert "has learnt only from imagery over 100 km from" in caplog.text
