"""`find-trees`: a crown for each tree, which belongs to the tile and the extent that hold its top."""

from functools import partial

import shapely

from ...errors import InputError
from ...geo.outlines import on_map
from ...geo.region import all_blank
from ...lidar.height_rasters import above_ground, height_region, open_surface, open_terrain
from ...lidar.labels import Labeller, terrain_of
from ...lidar.points.cloud import open_cloud
from ...lidar.rules.survey_classes import parse_codes
from ...present.scales import TREE_HEIGHTS
from ...present.styles import Field, graduated_style
from ...raster.classes.reading import ClassRaster
from ...runtime.progress import stage
from ...runtime.tiles import run_tiles
from ...runtime.workspace import Workspace
from ...tools.inventory import FindTrees
from ...tools.tables import TREES
from ...vector.area import AreaOfInterest
from ...vector.geopackage import layer_writer, store_style, write_scanned
from .canopy import ReadCanopy, from_heights, from_points, with_map
from .search import TileSearch
from .tops import CELL_M, LOWEST_LEAVES_M, open_network

FIELDS = {
    "height_m": Field("Height (m)", 1),
    "crown_m2": Field("Crown area (m²)", 1),
    "diameter_m": Field("Crown diameter (m)", 1),
    "top_x": Field("Top, x", 2),
    "top_y": Field("Top, y", 2),
}


def find_trees(params: FindTrees, workspace: Workspace) -> FindTrees.Result:
    aoi = AreaOfInterest(params.area, params.extent)
    mapped = ClassRaster(params.map, "map") if params.map else None
    if params.points and not params.height:
        codes = parse_codes(params.building_classes, params.tree_classes, "auto")
        with stage(0, 0.45):
            cloud = open_cloud(params.points, params.height_unit, aoi, workspace)
        with stage(0.45, 0.55):
            ground = terrain_of(cloud, params.height_unit, workspace)
        label = Labeller(cloud, ground, "auto", codes, LOWEST_LEAVES_M, with_height=True)
        read_canopy: ReadCanopy = partial(from_points, label)
        region = cloud.region(CELL_M)
        tile_px, threads = cloud.tile_px(params.tile_size, CELL_M), cloud.threads
    elif params.height and not params.points:
        surface = open_surface(params.height, params.height_unit, params.height_band)
        terrain = open_terrain(params.terrain, params.terrain_unit, params.terrain_band, surface)
        region = height_region(surface, terrain, surface.mosaic.wanted(aoi), CELL_M)
        with stage(0, 0.2):
            heights = above_ground(surface, terrain, params.height_kind, region, workspace)
        read_canopy = partial(from_heights, heights)
        tile_px, threads = params.tile_size, None
    else:
        raise InputError("Trees are found in one source of heights. Give either `points` or `height`.")
    if mapped:
        read_canopy = with_map(read_canopy, mapped, params.class_names, region)

    search = TileSearch(read_canopy, open_network(), region, params.least_height)
    grid, tags, trees, searched = region.grid, workspace.provenance, 0, []
    with stage(0.55 if params.points else 0.2, 1), layer_writer(params.output, TREES, "Polygon", tags) as add:
        for _, (crowns, seen) in run_tiles(search, region.tiles(tile_px), workspace.scheduler, threads):
            add(crowns)
            trees += len(crowns)
            searched.append(seen)
    scanned = on_map(shapely.union_all(searched), grid) & region.outline
    if not scanned.area:
        raise all_blank("The input")
    write_scanned(params.output, TREES, scanned, grid.crs, tags)
    store_style(params.output, TREES, graduated_style("height_m", TREE_HEIGHTS, "fill", FIELDS))
    return {"trees": trees, "scanned_m2": scanned.area * grid.unit_m**2}
