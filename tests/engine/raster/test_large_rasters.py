"""Rasters at the size of a city: wide files, VRTs with gaps, and files that change between runs."""

from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
from files import box, bytes_read, features, save_layer, save_raster

import peas_qgis as peas
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.runtime.tiles import run_tiles
from peas_qgis.sample.town import NORTH, WEST
from peas_qgis.tools.source import Source


def imagery_of(path):
    return ImageryInput([Source(str(path))]).open()


def vrt_of(path):
    rasterio.shutil.copy(path, vrt := path.with_name(f"of-{path.stem}.vrt"), "VRT")
    return vrt


@pytest.mark.parametrize("wrap", [Path, vrt_of])
def test_a_wide_file_that_is_stored_in_rows_is_decoded_once_and_not_for_each_tile(tmp_path, wrap):
    image = np.random.default_rng(0).integers(1, 255, (3, 700, 12_000), np.uint8)
    path, mask = save_raster(tmp_path / "a.tif", image, compress="lzw"), np.ones(image.shape[1:], bool)
    mask[300:400, 5000:7000] = False
    with rasterio.open(path, "r+") as dataset:
        dataset.write_mask(mask)
    imagery, before = imagery_of(wrap(path)), bytes_read()
    with rasterio.Env(GDAL_CACHEMAX=2**20):
        for tile, read in run_tiles(imagery.read, list(imagery.grid.tiles(500)), threads=4):
            part = imagery.grid.slices(tile)
            assert (read.valid == mask[part]).all()
            assert (read.pixels == image[:, *part].transpose(1, 2, 0))[read.valid].all()
    assert bytes_read() - before < 1.5 * path.stat().st_size


def mosaic_vrt(path, side, tiles):
    """Square tiles of one band at their columns and rows, with no nodata, as gdalbuildvrt joins them."""
    sources = "".join(
        f'<SimpleSource><SourceFilename>{tile}</SourceFilename><SrcRect xOff="0" yOff="0" xSize="{n}" '
        f'ySize="{n}"/><DstRect xOff="{x}" yOff="{y}" xSize="{n}" ySize="{n}"/></SimpleSource>'
        for tile, (x, y, n) in tiles.items()
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>EPSG:32631</SRS>'
        f"<GeoTransform>{WEST},0.5,0,{NORTH},0,-0.5</GeoTransform>"
        f'<VRTRasterBand dataType="Byte" band="1">{sources}</VRTRasterBand></VRTDataset>'
    )
    return path


def test_ground_where_a_vrt_has_no_tile_is_neither_scanned_nor_mapped(tmp_path):
    places = [(100 * x, 100 * y, 100) for x, y in np.ndindex(3, 3) if (x, y) != (1, 1)]
    tiles = {
        save_raster(tmp_path / f"{n}.tif", np.ones((100, 100), np.uint8)): at for n, at in enumerate(places)
    }
    vrt, zones = (
        mosaic_vrt(tmp_path / "all.vrt", 300, tiles),
        save_layer(tmp_path / "a.gpkg", [box(0, 0, 150, 150)]),
    )
    assert peas.detect_cars(imagery=vrt, output=tmp_path / "cars.gpkg")["scanned_m2"] == 8 * 50**2
    fields = features(peas.summarise_zones(zones=zones, map=vrt, output=tmp_path / "b.gpkg")["output"]).fields
    assert {name: fields[name][0] for name in fields if name.endswith("_m2")} == {
        "class_1_m2": pytest.approx(8 * 50**2)
    }


def test_a_huge_files_collar_is_found_and_costs_nothing_away_from_it(tmp_path):
    image = np.tile(np.random.default_rng(0).integers(1, 255, (100, 9000), np.uint8), (80, 1))
    image[:3000, :5000] = 0
    imagery = imagery_of(path := save_raster(tmp_path / "a.tif", image, tiled=True))
    corner, before = (imagery.grid.column, imagery.grid.row), bytes_read()
    assert imagery.read(imagery.grid.window(corner[0] + 6000, corner[1] + 6000, 500, 500)).valid.all()
    assert bytes_read() - before < path.stat().st_size / 20
    edge = imagery.grid.window(corner[0] + 4800, corner[1] + 2800, 500, 500)
    assert (imagery.read(edge).valid == (image[imagery.grid.slices(edge)] > 0)).all()


@pytest.mark.parametrize("change", ["values", "values behind two VRTs", "world file"])
def test_a_raster_that_changes_between_two_runs_is_read_afresh(tmp_path, change):
    def class_m2():
        result = peas.summarise_zones(zones=zones, map=f"{path}|crs=EPSG:32631", output=tmp_path / "out.gpkg")
        fields = features(result["output"]).fields
        return fields.get("class_1_m2", fields.get("class_7_m2"))[0]

    zones, codes = save_layer(tmp_path / "zones.gpkg", [box(0, 0, 10, 10)]), np.ones((10, 10), np.uint8)
    path = tile = save_raster(tmp_path / "tile.tif", codes, profile="baseline", tfw=True, crs=None)
    (tmp_path / "tile.tif.aux.xml").unlink(missing_ok=True)
    if "VRT" in change:
        path = mosaic_vrt(tmp_path / "outer.vrt", 10, {vrt_of(tile): (0, 0, 10)})
    assert class_m2() == 25
    if change == "world file":
        (tmp_path / "tile.tfw").write_text(f"1\n0\n0\n-1\n{WEST + 0.5}\n{NORTH - 0.5}\n")
    else:
        save_raster(tile, np.triu(7 * codes))
    assert class_m2() == pytest.approx(100 if change == "world file" else 55 / 4)
