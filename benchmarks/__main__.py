import sys

from . import cars, interfaces, intervals, inventory, land_cover, lidar, scale, travel

SECTIONS = {
    "lidar": lidar.accuracy,
    "lidar-speed": lidar.speed,
    "starter": travel.starter,
    "update-map": travel.updating,
    "land-cover": land_cover.accuracy,
    "land-cover-fast": land_cover.fast,
    "without-infrared": land_cover.without_infrared,
    "land-cover-paper": land_cover.paper,
    "land-cover-speed": land_cover.speed,
    "cars": cars.accuracy,
    "cars-adapt": cars.adaptation,
    "cars-speed": cars.speed,
    "trees": inventory.trees,
    "trees-speed": inventory.tree_speed,
    "footprints": inventory.footprints,
    "intervals": intervals.coverage,
    "interfaces": interfaces.compare,
    "batch": interfaces.batch,
    "scale": scale.growth,
    "inventory-scale": scale.inventory_growth,
    "layout": scale.layout,
    "city": scale.city,
}

for name in sys.argv[1:] or SECTIONS:
    if name not in SECTIONS:
        sys.exit(f"There is no benchmark '{name}'. Choose from: {' '.join(SECTIONS)}")
    print(f"\n## {name}", flush=True)
    SECTIONS[name]()
