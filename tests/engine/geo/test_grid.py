import numpy as np
import pytest
import shapely
from files import UTM
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

from peas_qgis.geo.crs import working_crs
from peas_qgis.geo.grid import Grid
from peas_qgis.geo.region import Region

places, sizes = st.integers(-(10**7), 10**7), st.integers(1, 120)
grids = st.builds(
    Grid,
    st.just(UTM),
    st.just(1.0),
    st.sampled_from([0.1, 0.3, 0.5, 1.64]),
    st.just((0.0, 0.0)),
    places,
    places,
    sizes,
    sizes,
)


@given(grids, st.integers(3, 70))
def test_tiles_cover_a_grid_exactly_once(grid, size):
    covered = np.zeros(grid.shape, int)
    for tile in grid.tiles(size):
        covered[grid.slices(tile)] += 1
    assert (covered == 1).all()


@given(grids, st.floats(0, 1))
def test_adjoining_extents_share_no_cell_and_lose_none(grid, share):
    west, south, east, north = grid.bounds
    cut = west + share * (east - west)
    left, right = grid.within((west, south, cut, north)), grid.within((cut, south, east, north))
    assert (left.column, left.column + left.width, left.width + right.width) == (
        grid.column,
        right.column,
        grid.width,
    )


@given(grids, st.integers(0, 40), st.sampled_from([1, 8, 32]))
def test_a_padded_window_has_its_margin_and_lies_on_whole_strides(grid, margin, stride):
    window = grid.padded(margin, stride)
    assert window & grid.padded(margin) == grid.padded(margin)
    assert [n % stride for n in (window.column, window.row, window.width, window.height)] == [0] * 4


@given(grids, st.integers(3, 70), st.lists(st.tuples(sizes, sizes), min_size=1, max_size=4))
def test_a_regions_tiles_are_those_that_touch_it_in_order(grid, size, places):
    outline = shapely.union_all(
        shapely.buffer(shapely.points(grid.to_map(np.array(places))), 9.1 * grid.cell)
    )
    touching = [tile for tile in grid.tiles(size) if outline.intersects(tile.outline.buffer(-grid.cell / 4))]
    assert Region(grid, outline).tiles(size) == touching


def test_tiles_outside_the_area_are_not_visited():
    grid = Grid(UTM, 1, 1, width=100, height=100)
    region = Region(grid, shapely.box(0, -10, 10, 0) | shapely.box(90, -100, 100, -90))
    assert [(tile.column, tile.row) for tile in region.tiles(10)] == [(0, 0), (90, 90)]


@pytest.mark.parametrize(
    ("code", "x", "y", "working", "unit_m"),
    [
        (2154, 721e3, 6248e3, 2154, 1),
        (3089, 5.21e6, 3.9e6, 3089, 0.3048),
        (3857, 0, 8.4e6, 3857, 0.5),
        (4326, 151, -34, 32756, 1),
    ],
)
def test_lengths_are_metres_on_the_ground(code, x, y, working, unit_m):
    assert working_crs(CRS.from_epsg(code), x, y) == (
        CRS.from_epsg(working),
        pytest.approx(unit_m, rel=0.005),
    )
