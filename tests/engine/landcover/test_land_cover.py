import json
import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
import torch
from files import box, extent, features, pixels, save_layer, save_raster
from rasterio.crs import CRS

import peas_qgis as peas
from peas_qgis.geo.filters import erode
from peas_qgis.geo.region import choose_region
from peas_qgis.geo.scores import confusion, miou
from peas_qgis.landcover.architecture import LandCoverArchitecture
from peas_qgis.landcover.networks import Mapper
from peas_qgis.landcover.training.blocks import Blocks, Ground, split_ground, store_blocks
from peas_qgis.landcover.training.cleaning import clean_labels
from peas_qgis.landcover.training.trainer import joint_loss
from peas_qgis.nets.modelfile import load_model
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.tools.source import Source

BRIEF = {"steps": 1, "buffer": 0, "batch_size": 2, "encoder": "none"}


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
            Mapper(load_model(model, LandCoverArchitecture))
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


def test_labels_elsewhere_and_a_missing_encoder_each_get_a_message(town, labels, tmp_path):
    elsewhere = save_raster(tmp_path / "a.tif", pixels(labels), crs="EPSG:32632")
    with pytest.raises(peas.InputError, match="do not overlap"):
        peas.train_land_cover(imagery=town / "imagery.tif", labels=elsewhere, output=tmp_path / "m.peas")
    with pytest.raises(peas.InputError, match="or to none to train without it"):
        peas.train_land_cover(
            imagery=town / "imagery.tif", labels=labels, encoder=tmp_path, output=tmp_path / "m.peas"
        )
    assert os.listdir(tmp_path) == ["a.tif"]


def test_polygon_labels_with_classes_of_their_own_on_two_dates_fine_tune_a_model(town, model, tmp_path):
    outlines = [box(0, 0, 300, 11), box(110, 110, 90, 90), box(0, 100, 11, 200), box(125, 58, 40, 20)]
    drawn = save_layer(
        tmp_path / "a.gpkg", outlines, CRS.from_epsg(3857), use=["Road ", "park", "road", "shop"]
    )
    dates = [town / "imagery.tif", town / "imagery_later.tif"]
    peas.train_land_cover(
        imagery=dates,
        labels=drawn,
        class_field="use",
        model=model,
        output=tmp_path / "m.peas",
        **BRIEF | {"steps": 2, "batch_size": 4},
    )
    result = peas.map_land_cover(imagery=dates[1], model=tmp_path / "m.peas", output=tmp_path / "map.tif")
    with rasterio.open(result["output"]) as dataset:
        assert sorted(json.loads(dataset.tags()["CLASSES"]).values()) == ["park", "road", "shop"]
    assert peas.assess_map(map=result["output"], reference=drawn, class_field="use")["accuracy"] > 0.8


def test_a_raster_keeps_its_own_codes_and_a_seed_repeats(town, tmp_path):
    coded = save_raster(
        tmp_path / "a.tif", np.uint8([10, 20, 45])[pixels(town / "truth.tif")[:, ::2, ::2]], cell=1
    )
    models = [
        load_model(
            peas.train_land_cover(
                imagery=town / "imagery.tif", labels=coded, bands="1,2,3", output=tmp_path / name, **BRIEF
            )["output"],
            LandCoverArchitecture,
        )
        for name in ("a.peas", "b.peas")
    ]
    assert (list(models[0].classes), models[0].bands) == ([10, 20, 45], ["red", "green", "blue"])
    assert models[0].digest == models[1].digest


def test_the_papers_recipe_keeps_its_peaks_apart_and_gives_table_two(town, labels, tmp_path):
    result = peas.train_land_cover(
        imagery=town / "imagery.tif",
        labels=labels,
        recipe="paper",
        width=4,
        steps=1,
        batch_size=2,
        slowdown=0.5,
        buffer=2,
        peaks=3,
        epochs=12,
        reference=town / "truth.tif",
        output=tmp_path / "m.peas",
        report=tmp_path / "r.html",
    )
    table = result["reference_miou"]
    architecture = load_model(result["output"], LandCoverArchitecture).architecture
    assert (architecture.network, architecture.width, architecture.members) == ("plain", 4, 3)
    assert table["This model"] == pytest.approx(table["PEAS (3 peaks)"], abs=0.005)
    assert table["Labels"] > 0.9
    assert "Against the reference" in (tmp_path / "r.html").read_text()
    assert (
        peas.map_land_cover(imagery=town / "imagery.tif", model=result["output"], output=tmp_path / "a.tif")[
            "mapped_m2"
        ]
        == 90_000
    )


def test_unlabelled_cells_do_not_count_in_the_loss():
    logits = torch.randn(1, 3, 4, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    labels = torch.tensor([[[0, 1, 2, 255]] * 4])
    joint_loss(logits, labels, 1).backward()
    assert logits.grad[..., :3].all()
    assert not logits.grad[..., 3].any()


def test_training_never_sees_the_labels_of_validation_blocks(town, tmp_path):
    classes = ClassRaster(Source(str(town / "truth.tif")))
    region = choose_region(classes.grid, classes.mosaic.footprint, None, "")
    ground = Ground(
        ImageryInput([Source(str(town / "imagery.tif"))]).open_dates(0.5),
        classes,
        np.arange(256, dtype=np.uint8),
        region,
    )
    cores, held_out = split_ground(ground, 128, np.random.default_rng(0))
    blocks, seen = (
        store_blocks(ground, cores, 128, tmp_path / "blocks", held_out),
        np.zeros(classes.grid.padded(256).shape, bool),
    )
    for index, core in enumerate(blocks.cores):
        seen[classes.grid.padded(256).slices(core.padded(64))] |= blocks.load(index)[1] != 255
    assert seen.sum() == classes.grid.size - sum(core.size for core in held_out)


def test_cleaning_takes_the_ring_of_false_trees_off_roofs(town, tmp_path):
    image, truth = (
        pixels(town / "imagery.tif")[:, :1024:2, :1024:2].transpose(1, 2, 0),
        pixels(town / "truth.tif")[0, :512, :512],
    )
    noisy = np.where((truth == 2) & ~erode(truth == 2, 2), 1, truth).astype(np.uint8)
    blocks = Blocks([tmp_path / "block"], [], 256)
    blocks.store(0, image, noisy)
    clean_labels(blocks, lambda _: np.eye(3, dtype=np.float32)[noisy])  # a network that learnt the ring too
    before, after = (miou(confusion(labels, truth, 3)) for labels in (noisy, blocks.load(0)[1]))
    assert (blocks.load(0)[1][noisy != truth] == 1).mean() < 0.1
    assert after > before + 0.05
