"""`outline-buildings`: footprints with straight walls, their heights, and their status in a register."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely

from ...errors import InputError
from ...geo.crs import reproject, reproject_outline
from ...geo.grid import Grid
from ...geo.outlines import cells_in
from ...geo.region import Region, choose_region, no_overlap
from ...lidar.height_rasters import Heights, above_ground, height_region, open_surface, open_terrain
from ...lidar.writing import RULES_M
from ...present.styles import CLASS_COLOURS, Field, category_style, single_style
from ...raster.classes.legend import apply_class_names, find_code
from ...raster.classes.reading import ClassRaster
from ...runtime.progress import log, stage
from ...runtime.tiles import run_tiles
from ...runtime.workspace import Workspace
from ...tools.inventory import OutlineBuildings
from ...tools.tables import BUILDINGS
from ...vector.area import AreaOfInterest
from ...vector.geopackage import layer_writer, store_style
from ...vector.layer import Layer
from .footprints import draw_footprints, without_overlaps
from .packed import PackedPolygons
from .register import CHANGED, DEMOLISHED, KNOWN, NEW, Register, open_register

COARSEST_M = 2.5  # In coarser cells, a house has no walls to find.
CONTEXT_M = 300  # The map is traced this far beyond the area, so that a building on its edge is whole.
FIELDS = {"area_m2": Field("Area (m²)", 1), "height_m": Field("Height (m)", 1), "status": Field("Status")}
STATUS_COLOURS = {
    KNOWN: (190, 190, 190, 170),
    CHANGED: (245, 180, 30, 220),
    NEW: (0, 130, 200, 220),
    DEMOLISHED: (220, 30, 110, 220),
}


def outline_buildings(params: OutlineBuildings, workspace: Workspace) -> OutlineBuildings.Result:
    mapped = ClassRaster(params.map, "map")
    wanted = mapped.mosaic.wanted(AreaOfInterest(params.area, params.extent))
    region = choose_region(mapped.grid, mapped.mosaic.footprint, wanted, mapped)
    grid = region.grid
    context = region.outline.buffer(CONTEXT_M / grid.unit_m, join_style="mitre")
    around = choose_region(mapped.grid, mapped.mosaic.footprint, context, mapped)
    mapped, code = _with_buildings(mapped, params.class_names, region)
    register = open_register(params.register, mapped, around) if params.register else None
    heights = None
    if params.height:
        surface = open_surface(params.height, params.height_unit, params.height_band)
        terrain = open_terrain(params.terrain, params.terrain_unit, params.terrain_band, surface)
        if not region.outline.intersects(surface.mosaic.footprint_in(grid.crs)):
            raise no_overlap(mapped, params.height)
        ground = reproject_outline(around.outline, grid.crs, surface.mosaic.grid.crs)
        with stage(0, 0.1):
            measured = height_region(surface, terrain, ground, RULES_M)
            heights = above_ground(surface, terrain, params.height_kind, measured, workspace)

    with stage(0.1, 0.7):
        footprints = PackedPolygons(draw_footprints(mapped, code, around, params.least_area))
    finish = _TileBuildings(footprints, region, params.least_area / grid.unit_m**2, heights, register)
    # A building just inside the region's edge may have its middle in a cell whose centre is just outside.
    tiles = Region(grid.padded(1), region.outline.buffer(grid.cell)).tiles(params.tile_size)
    statuses: Counter[str | None] = Counter()
    area_m2 = 0.0
    with stage(0.7, 1), layer_writer(params.output, BUILDINGS, "Polygon", workspace.provenance) as add:
        for _, buildings in run_tiles(finish, tiles):
            add(buildings)
            statuses.update(buildings.fields["status"])
            area_m2 += float(buildings.fields["area_m2"][buildings.fields["status"] != DEMOLISHED].sum())

    result: OutlineBuildings.Result = {
        "buildings": statuses.total() - statuses[DEMOLISHED],
        "area_m2": area_m2,
    }
    if not register:
        store_style(params.output, BUILDINGS, single_style(CLASS_COLOURS["building"], "fill", FIELDS))
        return result
    if statuses[None]:
        log.warning(
            f"{statuses[None]:,} buildings lie far beyond those of {params.register}, so they have no status."
        )
    style = category_style("status", STATUS_COLOURS, "fill", FIELDS, rest="beyond the register")
    store_style(params.output, BUILDINGS, style)
    return result | {
        "known": statuses[KNOWN],
        "changed": statuses[CHANGED],
        "new": statuses[NEW],
        "demolished": statuses[DEMOLISHED],
    }


def _with_buildings(mapped: ClassRaster, class_names: str | None, region: Region) -> tuple[ClassRaster, int]:
    """The map with its classes named, and the code of its buildings."""
    if coarse := mapped.mosaic.coarser_than(COARSEST_M, region.outline):
        file, cell_m = coarse
        raise InputError(
            f"{file.path} has cells of {cell_m:.3g} m, too coarse to show a building's walls. "
            f"Use a `map` of {COARSEST_M} m or finer."
        )
    (legend,) = apply_class_names(class_names, map=mapped.legend(region.outline))
    mapped = mapped.named(legend)
    code = find_code("building", legend.absent | mapped.names)
    if code is None:
        raise InputError(f"{legend} has no buildings. Name their code with `class_names`, as in 1=building.")
    return mapped.with_open_ground(legend), code


@dataclass(frozen=True)
class _TileBuildings:
    footprints: PackedPolygons
    region: Region
    least_area: float  # in the CRS's unit
    heights: Heights | None
    register: Register | None

    def __call__(self, tile: Grid) -> Layer:
        own = self.footprints.owned_by(tile, self.region)
        standing = without_overlaps(own, self.footprints.around(own), self.least_area)
        heights_m, statuses = self._heights_m(standing), np.full(len(standing), None)
        gone = standing[:0]
        if self.register:
            statuses = self.register.statuses(standing)
            gone = self.register.demolished(tile, self.region, self.least_area)
        polygons = np.concatenate([standing, gone])
        fields = {
            "area_m2": shapely.area(polygons) * tile.unit_m**2,
            "height_m": np.append(heights_m, np.full(len(gone), np.nan)),
            "status": np.append(statuses, np.full(len(gone), DEMOLISHED, object)),
        }
        return Layer(polygons, tile.crs, fields)

    def _heights_m(self, footprints: np.ndarray) -> np.ndarray:
        """The median is that of the roof, whatever chimneys stand on it or branches hang over it."""
        medians_m = np.full(len(footprints), np.nan)
        if not (self.heights and len(footprints)):
            return medians_m
        lattice = self.heights.surface.mosaic.grid.with_cells(RULES_M)
        footprints = reproject(footprints, self.region.grid.crs, lattice.crs)
        window = lattice.around(shapely.total_bounds(footprints)).padded(1)
        height = self.heights.read(window)
        for index, footprint in enumerate(footprints):
            part, is_inside = cells_in(footprint, window)
            if len(roof := height[part][is_inside & ~np.isnan(height[part])]):
                medians_m[index] = np.median(roof)
        return medians_m
