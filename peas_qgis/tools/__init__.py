"""The catalogue. Dialogs, the command line, the Python functions and the reference all come from it.

This package uses the standard library only, so that QGIS can import it.
"""

from .analysis import AssessDetections, AssessMap, MapChange, ReportZones, SummariseZones
from .cars import DetectCars, SubtypeCars, TrainDetector
from .inventory import FindPlantingSpace, FindTrees, OutlineBuildings
from .landcover import MapLandCover, TrainLandCover, UpdateMap
from .lidar import HeightLabels, LidarLabels, LidarStatistics
from .tool import Tool

DEFINITIONS = (
    LidarLabels,
    LidarStatistics,
    HeightLabels,
    TrainLandCover,
    MapLandCover,
    UpdateMap,
    DetectCars,
    SubtypeCars,
    TrainDetector,
    FindTrees,
    OutlineBuildings,
    FindPlantingSpace,
    SummariseZones,
    ReportZones,
    MapChange,
    AssessMap,
    AssessDetections,
)
TOOLS = {tool.name: tool for tool in map(Tool.defined_by, DEFINITIONS)}
