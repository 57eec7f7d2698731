"""What changes at the size of a city: wide files, long layers, endless patches and batches of rows."""

import json
import struct
from pathlib import Path

import numpy as np
import psutil
import pytest
import rasterio.shutil
import shapely
from files import UTM, box, extent, features, load_points, save_layer, save_points, save_raster
from scipy.ndimage import gaussian_filter

import peas_qgis as peas
from peas_qgis.geo.codes import STANDARD
from peas_qgis.geo.region import Region
from peas_qgis.landcover.polygons import MOST_VERTICES, write_polygons
from peas_qgis.raster.classes.reading import ClassRaster
from peas_qgis.raster.imagery.opening import ImageryInput
from peas_qgis.runtime.tiles import run_tiles
from peas_qgis.sample.town import NORTH, WEST
from peas_qgis.tools.source import Source
from peas_qgis.vector.geopackage import write_layer
from peas_qgis.vector.layer import BATCH, Layer


def bytes_read():
    return psutil.Process().io_counters().read_chars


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


def test_ground_between_distant_districts_takes_no_room_in_the_output(tmp_path):
    (tmp_path / "heights").mkdir()
    heights = np.zeros((200, 200), np.float32)
    heights[50:100, 50:100] = 8
    for name, offset in [("a", 0), ("b", 10_000)]:
        corner = rasterio.transform.from_origin(WEST + offset, NORTH - offset, 0.5, 0.5)
        save_raster(tmp_path / "heights" / f"{name}.tif", heights, transform=corner)
    result = peas.height_labels(height=tmp_path / "heights", output=tmp_path / "labels.tif")
    assert result["building_m2"] == pytest.approx(2 * 25**2, rel=0.05)
    assert (tmp_path / "labels.tif").stat().st_size < 100_000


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


def test_rows_of_a_batch_decode_a_point_cloud_once_unless_it_changes(town, tmp_path):
    def label(west):
        before = bytes_read()
        result = peas.lidar_labels(points=path, extent=extent(west, 0, 50, 100), output=tmp_path / "a.tif")
        return result["tree_m2"] + result["building_m2"], bytes_read() - before

    points = load_points(*(town / "survey").iterdir())
    path = save_points(tmp_path / "town.las", **points)
    label(0)
    standing, read = label(50)
    assert standing > 100
    assert read < path.stat().st_size / 4
    save_points(path, **points | {"z": 0 * points["z"]})
    assert label(50)[0] == 0


def test_a_survey_that_the_disk_cannot_hold_is_refused_at_once(tmp_path):
    path = save_points(tmp_path / "a.laz", *np.random.default_rng(0).random((3, 60_000)))
    content = bytearray(path.read_bytes())
    struct.pack_into("<Q", content, 247, 10**14)  # the header's count of points
    path.write_bytes(content)
    with pytest.raises(peas.InputError, match=r"takes 1,200,000\.0 GB .* free"):
        peas.lidar_labels(points=path, output=tmp_path / "a.tif")


def test_a_layer_of_several_batches_keeps_its_order_and_its_nulls_through_every_tool(tmp_path):
    count = 2 * BATCH + 5
    image = np.full((3, 400, 400), 90, np.uint8)
    image[0, :, 200:] = 220
    x, y = np.random.default_rng(0).uniform(5, [35, 95], (count, 2)).T
    x[1::2] += 60  # every other one is on the red half
    boxes = shapely.box(WEST + x - 2, NORTH - y - 0.9, WEST + x + 2, NORTH - y + 0.9)
    boxes[BATCH] = shapely.Polygon()
    numbers = np.ma.array(np.arange(count), mask=np.arange(count) == BATCH + 1)
    write_layer(tmp_path / "cars.gpkg", "cars", Layer(boxes, UTM, {"number": numbers}), "Polygon", {})
    output = save_layer(tmp_path / "project.gpkg", [box(0, 0, 50, 100), box(50, 0, 50, 100)], layer="zones")

    named = peas.subtype_cars(
        imagery=save_raster(tmp_path / "a.tif", image, 0.25), cars=tmp_path / "cars.gpkg", output=output
    )["output"]
    fields = features(named).fields
    assert fields["number"].tolist() == numbers.tolist()
    assert ((fields["colour"] == "red") == np.arange(count) % 2).all()
    summary = peas.summarise_zones(
        zones=f"{output}|layername=zones", cars=named, output=tmp_path / "zones.gpkg"
    )
    fields = features(summary["output"]).fields
    assert (fields["cars"].tolist(), fields["cars_red"].tolist()) == ([count // 2] * 2, [0, count // 2])


def polygons_of(codes, folder, *tile_px):
    mapped = ClassRaster(
        Source(str(save_raster(folder / "map.tif", codes, tags={"CLASSES": json.dumps(STANDARD)})))
    )
    (folder / "map.gpkg").unlink(missing_ok=True)
    write_polygons(mapped, Region(mapped.grid, mapped.mosaic.footprint), folder / "map.gpkg", {}, *tile_px)
    return features(folder / "map.gpkg").geometries


@pytest.mark.parametrize("seed", range(3))
def test_polygons_do_not_depend_on_the_tiles(tmp_path, seed):
    codes = gaussian_filter(np.random.default_rng(seed).random((3, 150, 170)), (0, 2, 2)).argmax(axis=0)
    whole, tiled = (polygons_of(codes.astype(np.uint8), tmp_path, size) for size in (512, 19))
    assert sorted(shapely.area(tiled)) == sorted(shapely.area(whole))
    assert shapely.union_all(tiled).equals(shapely.union_all(whole))


def test_a_patch_without_end_comes_in_pieces_that_meet_exactly(tmp_path):
    clearings = np.arange(2000) % 10 > 4
    pieces = polygons_of((~np.outer(clearings[:1005], clearings[:1995])).astype(np.uint8), tmp_path)
    forest = shapely.union_all(pieces)
    assert len(pieces) > 1
    assert shapely.get_num_coordinates(pieces).max() < 2 * MOST_VERTICES
    assert (forest.geom_type, len(forest.interiors)) == ("Polygon", 100 * 199)
    assert forest.area == pytest.approx(shapely.area(pieces).sum(), abs=1e-6)
