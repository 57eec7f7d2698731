"""The catalogue. Dialogs, the command line, the Python functions and the reference all come from it.

This package uses the standard library only, so that QGIS can import it.
"""

from .analysis import ASSESS_DETECTIONS, ASSESS_MAP, MAP_CHANGE, SUMMARISE_ZONES
from .cars import DETECT_CARS, SUBTYPE_CARS, TRAIN_DETECTOR
from .landcover import MAP_LAND_COVER, TRAIN_LAND_COVER
from .lidar import HEIGHT_LABELS, LIDAR_LABELS, LIDAR_STATISTICS

TOOLS = {
    tool.name: tool
    for tool in (
        LIDAR_LABELS,
        LIDAR_STATISTICS,
        HEIGHT_LABELS,
        TRAIN_LAND_COVER,
        MAP_LAND_COVER,
        DETECT_CARS,
        SUBTYPE_CARS,
        TRAIN_DETECTOR,
        SUMMARISE_ZONES,
        MAP_CHANGE,
        ASSESS_MAP,
        ASSESS_DETECTIONS,
    )
}
