"""The tools that list what a town has: its trees, its buildings and its room for more trees."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, TypedDict

from . import lidar
from .parameter import Kind, parameter
from .shared import AREA, CLASS_NAMES, CRS, EXTENT, SCHEDULER, TILE_SIZE
from .source import Source
from .tables import BUILDINGS, SITES, TREES
from .tool import About

GROUP = "Analysis"
TERRAIN = replace(
    lidar.TERRAIN,
    help="If the heights are a surface model, you can give its terrain model. Without it, the ground is "
    "found in the surface model.",
    advanced=True,
)


@dataclass(frozen=True)
class FindTrees:
    about = About(
        "Find trees",
        GROUP,
        "analysis.trees.find",
        summary="Outlines each tree's crown, and gives its top, height and diameter.",
        details="Give a point cloud or a raster of heights. Roofs, wires and poles are left out. With a "
        "raster, add a map if you have one, because heights alone tell crowns from roofs less surely. A tree "
        "that stands wholly under a taller one is not found.",
        example="Choose a folder of LAZ tiles and press Run. Then give the crowns to 'Summarise by zone'.",
        arguments='points="survey", output="trees.gpkg"',
        tags="individual tree detection, itd, crown, segmentation, tree tops, chm, inventory, count",
    )

    class Result(TypedDict):
        trees: Annotated[int, "Trees"]
        scanned_m2: Annotated[float, "Area searched (m²)"]

    points: list[Source] | None = lidar.POINTS
    height: Source | None = parameter(
        "Heights",
        "In place of a point cloud: heights above ground, such as a canopy height model, or a surface model.",
        Kind.RASTER,
    )
    map: Source | None = parameter(
        "Map", "Labels or land cover. Only its tree class is searched.", Kind.RASTER
    )
    least_height: float = parameter(
        "Least height", "Anything lower is taken for a shrub.", default=3.0, limits=(2, 100), unit="m"
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    class_names: str | None = CLASS_NAMES
    building_classes: str | None = lidar.BUILDING_CLASSES
    tree_classes: str | None = lidar.TREE_CLASSES
    terrain: Source | None = TERRAIN
    height_kind: lidar.HeightKind = lidar.HEIGHT_KIND
    height_band: int | None = lidar.HEIGHT_BAND
    height_unit: lidar.HeightUnit = lidar.HEIGHT_UNIT
    terrain_band: int | None = lidar.TERRAIN_BAND
    terrain_unit: lidar.HeightUnit = lidar.TERRAIN_UNIT
    tile_size: int = TILE_SIZE
    scheduler: str | None = SCHEDULER
    output: Path = parameter(
        "Trees",
        "A crown for each tree, with height_m, crown_m2, diameter_m, top_x and top_y.",
        suffix=".gpkg",
        table=TREES,
    )


@dataclass(frozen=True)
class OutlineBuildings:
    about = About(
        "Outline buildings",
        GROUP,
        "analysis.buildings.outline",
        summary="Draws each building's footprint, with straight walls and square corners.",
        details="Courtyards are kept, and no two footprints overlap. Buildings that touch on the map are one "
        "footprint. With a register, each is marked as known, changed or new, and the register's buildings "
        "that have gone are added as demolished.",
        example="Give the labels and heights from 'Labels from LiDAR', and your cadastre as the register.",
        arguments='map="labels.tif", height="height.tif", output="buildings.gpkg"',
        tags="footprints, regularise, regularize, orthogonalise, cadastre, roofs, demolished",
    )

    class Result(TypedDict, total=False):
        buildings: Annotated[int, "Buildings on the map"]
        area_m2: Annotated[float, "Their area (m²)"]
        known: Annotated[int, "Those that the register has"]
        changed: Annotated[int, "Those that it has with another outline"]
        new: Annotated[int, "Those that it lacks"]
        demolished: Annotated[int, "Its buildings that have gone"]

    map: Source = parameter("Map", "Labels, land cover or any raster with a class of buildings.", Kind.RASTER)
    height: Source | None = parameter(
        "Heights",
        "Heights above ground, or a surface model. They give each roof's median height.",
        Kind.RASTER,
    )
    register: Source | None = parameter(
        "Register", "Footprints to compare with, such as a cadastre's.", Kind.POLYGONS, table=BUILDINGS
    )
    least_area: float = parameter(
        "Least area",
        "Smaller buildings are left out, and smaller holes in a roof are filled.",
        default=10.0,
        limits=(1, 10_000),
        unit="m²",
    )
    area: Source | None = AREA
    extent: str | None = EXTENT
    crs: str | None = CRS
    class_names: str | None = CLASS_NAMES
    terrain: Source | None = TERRAIN
    height_kind: lidar.HeightKind = lidar.HEIGHT_KIND
    height_band: int | None = lidar.HEIGHT_BAND
    height_unit: lidar.HeightUnit = lidar.HEIGHT_UNIT
    terrain_band: int | None = lidar.TERRAIN_BAND
    terrain_unit: lidar.HeightUnit = lidar.TERRAIN_UNIT
    tile_size: int = TILE_SIZE
    output: Path = parameter(
        "Buildings", "Footprints with area_m2, height_m and status.", suffix=".gpkg", table=BUILDINGS
    )


@dataclass(frozen=True)
class FindPlantingSpace:
    about = About(
        "Find planting space",
        GROUP,
        "analysis.planting.space",
        summary="Shows the open ground on which trees could be planted.",
        details="That is low vegetation and bare soil, less a setback from buildings, less what you exclude, "
        "less scraps too small for a tree. To exclude several layers, run it again on its own output.",
        example="Give a land cover map and exclude your sports pitches. Save the sites too, to see how many "
        "trees would fit.",
        arguments='map="land_cover.tif", exclude="pitches.gpkg", output="plantable.tif"',
        tags="plantable, possible planting area, potential canopy, planting sites",
    )

    class Result(TypedDict, total=False):
        plantable_m2: Annotated[float, "Plantable area (m²)"]
        site_count: Annotated[int, "Sites"]

    map: Source = parameter("Map", "Land cover that has low vegetation or bare soil.", Kind.RASTER)
    exclude: Source | None = parameter(
        "Exclude",
        "Polygons, lines or points to keep clear, such as pitches, pipes or roads.",
        Kind.ANY_FEATURES,
    )
    setback: float = parameter(
        "Setback", "Ground this near a building is left out.", default=3.0, limits=(0, 50), unit="m"
    )
    clearance: float = parameter(
        "Clearance",
        "Ground this near an excluded line or point is left out. A polygon excludes only what it covers.",
        default=2.0,
        limits=(0.1, 100),
        unit="m",
    )
    spacing: float = parameter(
        "Spacing of sites", "No two sites are nearer than this.", default=8.0, limits=(1, 50), unit="m"
    )
    area: Source | None = AREA
    least_width: float = parameter(
        "Least width", "Narrower strips are left out.", default=2.0, limits=(0, 20), unit="m", advanced=True
    )
    least_area: float = parameter(
        "Least area", "Smaller patches are left out.", default=10.0, limits=(0, 500), unit="m²", advanced=True
    )
    extent: str | None = EXTENT
    crs: str | None = CRS
    class_names: str | None = CLASS_NAMES
    tile_size: int = TILE_SIZE
    output: Path = parameter(
        "Planting space", "A raster in which 0 is other and 1 plantable.", suffix=".tif", styled=True
    )
    sites: Path | None = parameter(
        "Sites", "A point for each tree that would fit.", suffix=".gpkg", table=SITES
    )
