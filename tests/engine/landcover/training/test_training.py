import json
import os

import numpy as np
import pytest
import rasterio
import torch
from files import box, pixels, save_layer, save_raster
from rasterio.crs import CRS

import peas_qgis as peas
from peas_qgis.geo.region import choose_region
from peas_qgis.landcover.architecture import LandCoverArchitecture
from peas_qgis.landcover.training.blocks import Ground, split_ground, store_blocks
from peas_qgis.landcover.training.trainer import joint_loss
from peas_qgis.nets.modelfile import load_model
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.tools.source import Source

BRIEF = {"steps": 1, "buffer": 0, "batch_size": 2, "encoder": "none"}


def test_labels_elsewhere_and_a_missing_encoder_each_get_a_message(town, labels, tmp_path):
    elsewhere = save_raster(tmp_path / "a.tif", pixels(labels), crs="EPSG:32632")
    with pytest.raises(peas.InputError, match="do not overlap"):
        peas.train_land_cover(imagery=town / "imagery.tif", labels=elsewhere, output=tmp_path / "m.peas")
    with pytest.raises(
        peas.InputError, match="model.safetensors is missing, or is not that of huggingface.co"
    ):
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
    cores, held_out = split_ground(ground, 128, 100, np.random.default_rng(0))
    blocks, cores = store_blocks(ground, cores, 128, 256, tmp_path / "blocks", held_out)
    seen = np.zeros(classes.grid.padded(256).shape, bool)
    for block, core in zip(blocks, cores, strict=True):
        seen[classes.grid.padded(256).slices(core.padded(64))] |= block.labels != 255
    assert seen.sum() == classes.grid.size - sum(core.size for core in held_out)
