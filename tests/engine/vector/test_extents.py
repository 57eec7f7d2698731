"""An extent is west,south,east,north, and one in QGIS's order is not mistaken for a larger one."""

import pytest
from files import NORTH, UTM, WEST, box, extent

import peas_qgis as peas
from peas_qgis.vector.area import AreaOfInterest

TOWN = box(0, 0, 300, 300)


@pytest.mark.parametrize("tool", ["lidar_labels", "detect_cars", "map_change", "assess_detections"])
def test_an_extent_in_qgis_order_is_refused_with_the_right_one(town, tmp_path, tool):
    cars, truth = town / "cars.geojson", town / "truth.tif"
    arguments = {
        "lidar_labels": {"points": town / "survey", "output": tmp_path / "a.tif"},
        "detect_cars": {"imagery": town / "imagery.tif", "output": tmp_path / "a.gpkg"},
        "map_change": {"before": truth, "after": truth, "output": tmp_path / "a.tif"},
        "assess_detections": {"detections": cars, "reference": cars},
    }
    typed = f"{WEST},{WEST + 100},{NORTH - 100},{NORTH}"
    message = f"xmin,xmax,ymin,ymax.* west,south,east,north: {WEST},{NORTH - 100},{WEST + 100},{NORTH}"
    with pytest.raises(peas.InputError, match=message):
        getattr(peas, tool)(**arguments[tool], extent=typed)


@pytest.mark.parametrize("typed", ["2.99,3.01,45.15,45.16 [EPSG:4326]", "2600000,2600100,1200000,1200100"])
def test_qgis_order_is_named_in_another_crs_and_where_it_makes_no_rectangle(typed):
    with pytest.raises(peas.InputError, match="xmin,xmax,ymin,ymax"):
        AreaOfInterest(extent=typed).outline(UTM, UTM, TOWN)


@pytest.mark.parametrize("overhang_m", [10, 10_000, 400_000])
def test_an_extent_may_overhang_the_input(overhang_m):
    bounds = extent(100, 100, overhang_m + 200, overhang_m + 200)
    assert AreaOfInterest(extent=",".join(map(str, bounds))).outline(UTM, UTM, TOWN).bounds == bounds
