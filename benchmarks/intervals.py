"""How often the 95% interval of net canopy change holds the truth, over many samples of `assess-map`."""

import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio

import peas_qgis as peas
from peas_qgis.tools.source import Source
from peas_qgis.vector.geopackage import write_layer
from peas_qgis.vector.layer import Layer
from peas_qgis.vector.reading import read_layer

from .felling import MISSES, Felling, fell
from .harness import DATA, table

SAMPLES = 200
FELLED_SHARES = (0.05, 0.15)


def coverage() -> None:
    rows = []
    for miss, description in MISSES.items():
        rows.append([description])
        for share in FELLED_SHARES:
            with tempfile.TemporaryDirectory() as folder:
                felling = fell(DATA / "landcover/beziers/reference.tif", share, miss, Path(folder))
                rows[-1] += _sample_often(felling, Path(folder))
    columns = [f"{share:.0%} felled: {figure}" for share in FELLED_SHARES for figure in ("held", "width")]
    table(["The map's fault", *columns], rows)


def _sample_often(felling: Felling, folder: Path) -> list[str]:
    """The share of intervals that hold the truth, and their mean width as a share of the ground."""
    with rasterio.open(felling.change) as dataset:
        to_cells, cell_m2 = ~dataset.transform, dataset.res[0] ** 2
        names = json.loads(dataset.tags()["CLASSES"])
    truth_m2 = -cell_m2 * (felling.truth == 3).sum()
    held, widths = [], []
    for seed in range(SAMPLES):
        sample = peas.assess_map(map=felling.change, seed=seed, sample=folder / f"{seed}.gpkg")["sample"]
        points = read_layer(Source(sample))
        columns, rows = np.array(to_cells @ tuple(points.centres().T), int)
        answers = np.array([names[str(code)] for code in felling.truth[rows, columns]], object)
        filled = folder / f"filled-{seed}.gpkg"
        write_layer(filled, "sample", Layer(points.geometries, points.crs, {"class": answers}), "Point", {})
        result = peas.assess_map(map=felling.change, reference=filled)
        _, low, high = result["net_change_m2"]["tree"]
        held.append(low <= truth_m2 <= high)
        widths.append((high - low) / result["assessed_m2"])
    return [f"{np.mean(held):.1%}", f"{np.mean(widths):.2%}"]
