"""`find-planting-space`: open ground that is clear of buildings and exclusions, and large enough."""

import math
from contextlib import ExitStack
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from rasterio.features import geometry_mask

from ...errors import InputError
from ...geo.codes import NODATA, OTHER
from ...geo.filters import larger_than, wider_than
from ...geo.grid import Grid
from ...geo.region import Region, all_blank, choose_region, no_overlap
from ...present.styles import CLASS_COLOURS, single_style
from ...raster.classes.legend import Legend, apply_class_names, find_code
from ...raster.classes.reading import ClassRaster
from ...raster.writing import class_writer
from ...runtime.tiles import run_tiles
from ...runtime.workspace import Workspace
from ...tools.inventory import FindPlantingSpace
from ...tools.source import Source
from ...tools.tables import SITES
from ...vector.area import AreaOfInterest
from ...vector.geopackage import layer_writer, store_style
from ...vector.layer import Layer
from ...vector.reading import read_layer
from .sites import PHASES, place_sites

PLANTABLE = 1
NAMES = {OTHER: "other", PLANTABLE: "plantable"}
OPEN_GROUND = ("low vegetation", "bare soil", "plantable")
LONGEST_SCRAP_PX = 1024  # It bounds the margin that a tile needs.
FAR_M = 20_000  # If all that is excluded lies further than this from the map, its CRS is wrong.


def find_planting_space(params: FindPlantingSpace, workspace: Workspace) -> FindPlantingSpace.Result:
    mapped = ClassRaster(params.map, "map")
    wanted = mapped.mosaic.wanted(AreaOfInterest(params.area, params.extent))
    region = choose_region(mapped.grid, mapped.mosaic.footprint, wanted, mapped)
    (legend,) = apply_class_names(params.class_names, map=mapped.legend(region.outline))
    _check_classes(legend, params.setback)
    grid, mapped = region.grid, mapped.named(legend)
    excluded = (
        _exclusions(params.exclude, params.clearance, mapped) if params.exclude else np.empty(0, object)
    )
    search = _TileSearch(
        mapped,
        region,
        shapely.STRtree(excluded),
        setback_px=params.setback / grid.cell_m,
        width_px=max(math.ceil(round(params.least_width / grid.cell_m, 3)), 1),
        least_cells=params.least_area / grid.cell_m**2,
        spacing_px=params.spacing / grid.cell_m if params.sites else 0,
    )

    tags, mapped_cells, plantable_cells, site_count = workspace.provenance, 0, 0, 0
    with ExitStack() as stack:
        write = stack.enter_context(class_writer(params.output, grid, NAMES, tags))
        add = params.sites and stack.enter_context(layer_writer(params.sites, SITES, "Point", tags))
        for tile, (codes, sites) in run_tiles(search, region.tiles(params.tile_size)):
            write(tile, codes)
            mapped_cells += int(np.count_nonzero(codes != NODATA))
            plantable_cells += int(np.count_nonzero(codes == PLANTABLE))
            site_count += len(sites)
            if add:
                add(Layer(shapely.points(sites), grid.crs))
    if not mapped_cells:
        raise all_blank(mapped)
    result: FindPlantingSpace.Result = {"plantable_m2": plantable_cells * grid.cell_m**2}
    if params.sites:
        store_style(params.sites, SITES, single_style(CLASS_COLOURS["tree"], "marker"))
        result["site_count"] = site_count
    return result


def _check_classes(legend: Legend, setback_m: float) -> None:
    def has(name: str) -> bool:
        return find_code(name, legend.names | legend.absent) is not None

    if not any(map(has, OPEN_GROUND)):
        raise InputError(
            f"{legend} has no low vegetation or bare soil, so it cannot tell a lawn from a road. Make the "
            "`map` with 'Map land cover' and the starter model, or name its classes with `class_names`, as "
            "in grass=low vegetation."
        )
    if setback_m and not (has("building") or has("plantable")):
        raise InputError(
            f"{legend} has no buildings to keep clear of. Name their class with `class_names`, as in "
            "2=building, or set `setback` to 0."
        )


def _exclusions(source: Source, clearance_m: float, mapped: ClassRaster) -> np.ndarray:
    """Polygons as they are, and lines and points with the clearance around them."""
    shapes = shapely.get_parts(read_layer(source).located().to(mapped.grid.crs).geometries)
    is_thin = shapely.get_dimensions(shapes) < 2
    shapes[is_thin] = shapely.buffer(shapes[is_thin], clearance_m / mapped.grid.unit_m)
    if len(shapes) and shapely.distance(shapes, mapped.mosaic.footprint).min() * mapped.grid.unit_m > FAR_M:
        raise no_overlap(source, mapped)
    return shapes


@dataclass(frozen=True)
class _TileSearch:
    mapped: ClassRaster
    region: Region
    excluded: shapely.STRtree
    setback_px: float
    width_px: int
    least_cells: float
    spacing_px: float  # 0 for no sites

    def __call__(self, tile: Grid) -> tuple[np.ndarray, np.ndarray]:
        """A tile's codes, and the coordinates of its sites."""
        square_px = math.ceil(self.spacing_px)
        around_sites = tile.padded((PHASES - 1) * square_px, square_px or 1)
        # A scrap is no longer than its area over its width, nor than twice that if it runs diagonally.
        scrap_px = min(2 * self.least_cells / self.width_px, LONGEST_SCRAP_PX) + 2 * self.width_px
        window = around_sites.padded(math.ceil(self.setback_px + scrap_px) + 1)
        codes = self.mapped.read(window)
        plantable = self._without_scraps(self._open_ground(codes, window))

        core = window.slices(tile)
        is_known = (codes[core] != NODATA) & self.region.covers(tile)
        output = np.where(is_known, plantable[core], np.uint8(NODATA))
        if not self.spacing_px:
            return output, np.zeros((0, 2))
        inner = cv2.erode(plantable.view(np.uint8), np.ones((self.width_px,) * 2, np.uint8)).view(bool)
        is_site = place_sites(inner[window.slices(around_sites)], around_sites, self.spacing_px)
        rows, columns = np.nonzero(is_site[around_sites.slices(tile)] & is_known)
        return output, tile.to_map(np.column_stack([columns, rows]) + 0.5)

    def _open_ground(self, codes: np.ndarray, window: Grid) -> np.ndarray:
        is_open = self._cells_of(codes, OPEN_GROUND)
        if (is_building := self._cells_of(codes, ("building",))).any():
            # The distance is to a building's nearest cell's centre, which is half a cell inside its wall.
            distance_px = cv2.distanceTransform(
                (~is_building).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
            )
            is_open &= distance_px - 0.5 >= self.setback_px
        near = self.excluded.geometries[self.excluded.query(window.outline, "intersects")]
        parts = shapely.clip_by_rect(near, *window.padded(1).bounds)
        if len(parts := parts[~shapely.is_empty(parts)]):
            is_open &= geometry_mask(parts, window.shape, window.transform)
        return is_open

    def _cells_of(self, codes: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
        table = np.zeros(NODATA + 1, np.uint8)
        table[[code for name in names if (code := find_code(name, self.mapped.names)) is not None]] = 1
        return cv2.LUT(codes, table).view(bool)

    def _without_scraps(self, is_open: np.ndarray) -> np.ndarray:
        return larger_than(wider_than(is_open, self.width_px), self.least_cells)
