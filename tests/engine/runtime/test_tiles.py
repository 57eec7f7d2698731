"""The tile runner, on this machine and on a real Dask cluster."""

import os
import signal
from unittest.mock import patch

import numpy as np
import pytest
import torch
from distributed import LocalCluster
from files import features, pixels, save_raster

import peas_qgis as peas
from peas_qgis.runtime.tiles import run_tiles


def test_tiles_come_back_in_order_with_few_under_way():
    started = []
    for tile, result in run_tiles(lambda n: started.append(n) or -n, range(50), threads=2):
        assert (result, len(started) <= tile + 5) == (-tile, True)


@pytest.fixture(scope="module")
def cluster():
    with (
        patch.dict(os.environ),  # Dask sets one thread there, which would slow every later subprocess.
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started,
    ):
        yield started


def test_a_cluster_gives_the_local_results_even_if_a_worker_is_killed(
    cluster, town, labels, model, mapped, cars, tmp_path, caplog
):
    def kill_a_worker(record):
        if getattr(record, "fraction", 0) > 0.7 and not killed:
            killed.append(next(iter(cluster.workers.values())).pid)
            os.kill(killed[0], signal.SIGKILL)
        return True

    killed, shared = [], {"scheduler": cluster.scheduler_address}
    caplog.set_level("DEBUG", "peas")
    caplog.handler.addFilter(kill_a_worker)
    assert (
        pixels(
            peas.lidar_labels(points=town / "survey", output=tmp_path / "a.tif", tile_size=100, **shared)[
                "output"
            ]
        )
        == pixels(labels)
    ).all()
    assert killed
    assert (
        pixels(
            peas.map_land_cover(
                imagery=town / "imagery_later.tif", model=model, output=tmp_path / "b.tif", **shared
            )["output"]
        )
        == pixels(mapped)
    ).all()
    found = peas.detect_cars(imagery=town / "imagery.tif", output=tmp_path / "c.gpkg", **shared)
    np.testing.assert_allclose(
        features(found["output"]).centres(), features(cars).centres(), atol=0.01, rtol=0
    )
    assert "Device: CPU, on " in caplog.text or torch.cuda.is_available()


def test_a_cluster_refuses_a_jpeg_that_is_cut_short_as_one_machine_does(cluster, town, tmp_path):
    path = save_raster(tmp_path / "a.jpg", pixels(town / "imagery.tif")[:3], 0.25)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(peas.InputError, match="a.jpg cannot be read"):
        peas.detect_cars(imagery=path, output=tmp_path / "a.gpkg", scheduler=cluster.scheduler_address)
