"""An Ultralytics checkpoint can take the place of our detector, and cannot run code."""

import os

import numpy as np
import pytest
import torch

import peas_qgis as peas
from peas_qgis.cars.detector import load_detector_model, open_detector
from peas_qgis.cars.yolo import restore_network
from peas_qgis.nets.device import CPU
from peas_qgis.tools.source import Source


def assess(found, true, **options):
    return peas.assess_detections(detections=found, reference=true, **options)


def test_an_ultralytics_checkpoint_is_used_with_a_choice_of_its_classes(town, cars, tmp_path):
    network = restore_network(load_detector_model(None))
    network.names = {0: "small vehicle"}
    del network.args
    torch.save({"model": network}, tmp_path / "dota.pt")
    options = {
        "imagery": town / "imagery.tif",
        "model": tmp_path / "dota.pt",
        "resolution": 0.25,
        "output": tmp_path / "a.gpkg",
    }
    result = peas.detect_cars(classes="Small Vehicle", **options)
    scores = assess(result["output"], cars)
    assert min(scores["f1"], scores["colour_accuracy"]) > 0.98
    with pytest.raises(peas.InputError, match="no class 'ship'"):
        peas.detect_cars(classes="ship", **options)


@pytest.mark.parametrize("design", ["yolo11n.yaml", "yolo26n-obb.yaml"])
def test_stock_upright_and_oriented_networks_give_their_own_boxes(tmp_path, design):
    from ultralytics.nn.tasks import DetectionModel, OBBModel

    network = (OBBModel if "obb" in design else DetectionModel)(design, nc=2, verbose=False).eval()
    torch.save({"model": network}, tmp_path / "stock.pt")
    tile = np.random.default_rng(0).integers(255, size=(192, 256, 3), dtype=np.uint8)
    network.model[-1].end2end = False
    with torch.no_grad():
        expected = network(torch.tensor(tile).permute(2, 0, 1)[None] / 255)[0][0].T.numpy()
    rows = open_detector(Source(str(tmp_path / "stock.pt")), CPU).anchors(tile, 0)
    np.testing.assert_allclose(rows[:, [0, 1, 2, 3, 5, 6]], expected[:, :6], rtol=0.02, atol=0.02)


def test_a_checkpoint_that_would_run_code_is_refused(town, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Trap()}, tmp_path / "trap.pt")
    with pytest.raises(peas.InputError, match="would run code"):
        peas.detect_cars(imagery=town / "imagery.tif", model=tmp_path / "trap.pt", output=tmp_path / "a.gpkg")
    assert os.listdir(tmp_path) == ["trap.pt"]
