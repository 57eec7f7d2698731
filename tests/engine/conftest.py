import os
from pathlib import Path

import pytest
from hypothesis import settings

import peas_qgis as peas
from peas_qgis.runtime.folders import cache_folder
from peas_qgis.sample.town import write_town

# Tests import kernels before any tool has told Numba where to keep them.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder("kernels")))
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Béziers 北区 town")
    write_town(folder, blocks=3)
    return folder


@pytest.fixture(scope="session")
def labels(town):
    return peas.lidar_labels(points=town / "survey", output=town / "labels.tif")["output"]


@pytest.fixture(scope="session")
def trained(town, labels):
    return peas.train_land_cover(
        imagery=town / "imagery.tif",
        labels=labels,
        recipe="fast",
        steps=4,
        buffer=3,
        output=town / "model.peas",
        report=town / "training.html",
    )


@pytest.fixture(scope="session")
def model(trained):
    return trained["output"]


@pytest.fixture(scope="session")
def mapped(town, model):
    return peas.map_land_cover(imagery=town / "imagery_later.tif", model=model, output=town / "mapped.tif")[
        "output"
    ]


@pytest.fixture(scope="session")
def cars(town):
    return peas.detect_cars(imagery=town / "imagery.tif", output=town / "cars.gpkg")["output"]


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("PEAS_DATA", Path(__file__).parents[3] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the real data is not in {folder}; set PEAS_DATA")
    return folder
