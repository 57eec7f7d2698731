"""A model that is damaged, unknown or too large is refused before any work, and so are too many classes."""

import lzma
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from files import STORED, pixels, save_raster

import peas_qgis as peas
from peas_qgis.cars.detector import SHIPPED, load_detector_model
from peas_qgis.cars.yolo import restore_network
from peas_qgis.landcover.architecture import LandCoverArchitecture
from peas_qgis.nets.modelfile import load_model


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.peas"
    path.write_bytes(lzma.decompress((STORED / "paper-1.peas.xz").read_bytes()))
    return load_model(path, LandCoverArchitecture)


def map_with(model, folder, imagery=STORED / "imagery.tif"):
    model.save(folder / "m.peas", {})
    return peas.map_land_cover(imagery=imagery, model=folder / "m.peas", output=folder / "a.tif")


@pytest.mark.parametrize(
    ("architecture", "cause"),
    [
        ({"width": 4096}, "width as 4096, and the limits are 1 to 128"),
        ({"members": 10**6}, "members as 1000000"),
        ({"width": 128, "members": 20}, "do not fit the network"),  # They would take 10 GB.
        ({"width": "wide"}, "is damaged"),
        ({"tones": {"places": [[0, 0, 10**5, 10**5, []]]}}, "side of a place as 100000"),
    ],
)
def test_a_small_model_file_cannot_ask_for_gigabytes(stored, tmp_path, architecture, cause):
    with pytest.raises(peas.InputError, match=cause):
        map_with(replace(stored, architecture=replace(stored.architecture, **architecture)), tmp_path)


def test_a_models_cell_sizes_must_be_possible_and_agree(stored, tmp_path):
    with pytest.raises(peas.InputError, match="resolution_m as 0.0001"):
        map_with(replace(stored, resolution_m=1e-4), tmp_path)
    tones = stored.architecture.tones | {"lattice": [1, 1000, [0, 0]]}
    with pytest.raises(peas.InputError, match="cell sizes in `model` disagree"):
        map_with(replace(stored, architecture=replace(stored.architecture, tones=tones)), tmp_path)


def test_imagery_too_coarse_for_the_model_is_refused(stored, tmp_path):
    image = pixels(STORED / "imagery.tif")[:, :32, :32]
    coarsest = save_raster(tmp_path / "coarse.tif", image, 4 * stored.resolution_m)
    assert map_with(stored, tmp_path, coarsest)["mapped_m2"] == (32 * 4 * stored.resolution_m) ** 2
    with pytest.raises(peas.InputError, match="too coarse for a model that works at"):
        map_with(stored, tmp_path, save_raster(tmp_path / "coarser.tif", image, 5 * stored.resolution_m))


def test_a_checkpoint_whose_weights_repeat_one_stored_value_is_refused(tmp_path):
    network = restore_network(load_detector_model(None))
    network.model[0].conv.weight = torch.nn.Parameter(torch.zeros(1).expand(20_000, 20_000, 3, 3))
    torch.save({"model": network}, tmp_path / "m.pt")
    with pytest.raises(peas.InputError, match="m.pt is too large"):
        peas.detect_cars(imagery=STORED / "imagery.tif", model=tmp_path / "m.pt", output=tmp_path / "a.gpkg")


def test_too_many_classes_are_refused_before_training(town, tmp_path):
    codes = (np.arange(600 * 600) // 2400).astype(np.uint8).reshape(600, 600)
    with pytest.raises(peas.InputError, match="has 150 classes, and the limit is 128"):
        peas.train_land_cover(
            imagery=town / "imagery.tif",
            labels=save_raster(tmp_path / "a.tif", codes),
            output=tmp_path / "m.peas",
        )


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda content: content[:5000], "is damaged"),
        (lambda content: content[:-9] + b"different", "is damaged"),
        (lambda content: content.replace(b'\\"format\\": 1', b'\\"format\\": 9'), "newer version"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_saying_which(town, tmp_path, harm, cause):
    (tmp_path / "m.peas").write_bytes(harm(SHIPPED.read_bytes()))
    with pytest.raises(peas.InputError, match=cause):
        peas.detect_cars(imagery=town / "imagery.tif", model=tmp_path / "m.peas", output=tmp_path / "a.gpkg")


def test_a_model_for_another_task_is_refused(town, tmp_path):
    with pytest.raises(peas.InputError, match="is a car detector model"):
        peas.map_land_cover(imagery=town / "imagery.tif", model=SHIPPED, output=tmp_path / "a.tif")


def test_a_network_that_this_version_does_not_know_is_refused_by_name(stored, tmp_path):
    architecture = copy(stored.architecture)
    vars(architecture)["network"] = "transformer"  # as a later version might write it
    replace(stored, architecture=architecture).save(tmp_path / "m.peas", {})
    with pytest.raises(peas.InputError, match="does not know, 'transformer'. Update PEAS"):
        peas.map_land_cover(
            imagery=STORED / "imagery.tif", model=tmp_path / "m.peas", output=tmp_path / "a.tif"
        )
