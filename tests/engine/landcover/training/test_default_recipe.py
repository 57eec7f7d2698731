import shutil
from pathlib import Path

import numpy as np
import pytest
from files import box, extent, pixels, save_layer, save_raster

import peas_qgis as peas
from peas_qgis.geo.codes import FINER
from peas_qgis.geo.filters import erode
from peas_qgis.landcover.pretrained import DINO
from peas_qgis.landcover.training.blocks import Blocks, Patch
from peas_qgis.landcover.training.cleaning import Cleaner

PART = extent(0, 0, 192, 192)


@pytest.fixture(scope="module")
def from_noise(town, tmp_path_factory):
    """A model from labels in which a wide ring of every roof is called tree."""
    folder, truth = tmp_path_factory.mktemp("noisy"), pixels(town / "truth.tif")[0]
    noisy = save_raster(folder / "noisy.tif", np.where((truth == 2) & ~erode(truth == 2, 4), 1, truth))
    shutil.copy(DINO.fetch(), folder)
    return peas.train_land_cover(
        imagery=town / "imagery.tif",
        labels=noisy,
        extent=PART,
        encoder=folder,
        steps=4,
        buffer=2,
        peaks=2,
        reference=town / "truth.tif",
        reference_area=save_layer(folder / "unseen.gpkg", [box(0, 192, 300, 108)]),
        output=folder / "m.peas",
        report=folder / "report.html",
    )


def test_a_model_beats_labels_that_confuse_trees_with_buildings(from_noise):
    scores = from_noise["reference_miou"]
    assert scores["This model"] > max(scores["Labels"] + 0.15, 0.9)
    assert scores["This model"] == pytest.approx(scores["PEAS (2 peaks)"], abs=0.002)
    assert "were corrected before training" in Path(from_noise["report"]).read_text()


def test_it_maps_imagery_without_infrared_and_needs_no_other_file(town, from_noise, tmp_path, monkeypatch):
    monkeypatch.setenv("PEAS_CACHE", str(tmp_path / "empty cache"))
    rgb = save_raster(tmp_path / "rgb.tif", pixels(town / "imagery_later.tif")[:3, :400, :400], 0.25)
    mapped = peas.map_land_cover(imagery=rgb, model=from_noise["output"], output=tmp_path / "a.tif")["output"]
    assert peas.assess_map(map=mapped, reference=town / "truth_later.tif")["miou"] > 0.8
    assert not list(tmp_path.glob("empty cache/encoder/*"))


def judged(tmp_path, labels, seen):
    """Blocks of these labels, and a cleaner whose model is sure that it sees these of its six classes."""
    blocks = Blocks([tmp_path / "block"], 64, 64)
    blocks.store(0, Patch(np.zeros((64, 64, 4), np.uint8), labels))
    names = ["tree", "building", *FINER]
    return blocks, Cleaner.of(lambda _: np.eye(6)[seen], names, ["other", "tree", "building"], 0.5)


def test_labels_that_are_only_hard_are_not_noisy(tmp_path):
    labels = np.repeat(np.uint8([0, 1, 2, 2]), 16 * 64).reshape(64, 64)
    blocks, cleaner = judged(
        tmp_path, labels, np.where(labels == 2, 3, 2)
    )  # a grey roof and a leafless crown
    assert cleaner.contradicted_share(blocks) == 0


def test_a_large_roof_that_looks_like_paving_stays_a_roof_when_labels_are_mended(tmp_path):
    labels = np.zeros((64, 64), np.uint8)
    labels[8:56, 8:56] = 1
    blocks, cleaner = judged(tmp_path, labels, np.full((64, 64), 3))
    cleaner.clean(blocks)
    assert (blocks.load(0).labels[12:52, 12:52] == 2).all()
