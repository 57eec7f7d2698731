"""The parameters that several tools share."""

from dataclasses import replace
from typing import Any, Literal

from .parameter import Kind, parameter

DeviceName = Literal["auto", "cpu", "cuda", "mps"]

IMAGERY = parameter(
    "Imagery", "An orthophoto or satellite image: one file, a VRT or a folder of tiles.", Kind.IMAGERY
)
AREA = parameter("Area", "Work only inside these polygons, which may be in any CRS.", Kind.POLYGONS)
EXTENT = parameter(
    "Extent",
    "Work only inside this rectangle. As text it is west,south,east,north in the input's CRS, or with "
    "another CRS after it in brackets. The results for adjoining extents join without a gap or an overlap.",
    Kind.EXTENT,
    advanced=True,
)
CRS = parameter(
    "CRS of the input",
    "Use this CRS for the first input, whatever its file says, and for any other input that has none.",
    Kind.CRS,
    advanced=True,
)
BANDS = parameter(
    "Bands",
    "You need this only if the imagery's bands are not named in the file and are not in the order red, "
    "green, blue, near infrared. Name them in the file's order, such as nir,red,green for colour-infrared "
    "imagery or blue,green,red,nir. A dash skips a band. You can also give the numbers of red, green, blue "
    "and near infrared, such as 3,2,1,4.",
    advanced=True,
)
CLASS_NAMES = parameter(
    "Class names",
    "Name the codes that a raster or a class field does not name itself, such as 1=building or "
    "10=tree,50=building,30=other. Codes with one name become one class. Without names, an input that holds "
    "just 0, 1 and 2 means other, tree and building, and any other code N is called class N. You can also "
    "rename a class, as in canopy=tree, or name a code in one input only, as in reference:1=building.",
    advanced=True,
)
TILE_SIZE = parameter(
    "Tile size",
    "The work is done in square tiles of at most this size. Smaller tiles need less memory, and give the "
    "same result.",
    default=1024,
    limits=(64, 4096),
    unit="cells",
    advanced=True,
)
NETWORK_TILE_SIZE = replace(
    TILE_SIZE,
    help="The work is done in square tiles of at most this size. Smaller tiles need less memory and take "
    "longer. With another size, a few doubtful cells or cars can come out differently.",
    default=1536,
)
DEVICE = parameter(
    "Device",
    "Choose where the network runs. auto takes an NVIDIA GPU (cuda) if there is one, then an Apple GPU "
    "(mps), and otherwise the CPU.",
    default="auto",
    advanced=True,
)
SEED = parameter(
    "Random seed",
    "The same seed gives the same result on the same CPU.",
    default=0,
    limits=(0, 2**31 - 1),
    advanced=True,
)
SCHEDULER = parameter(
    "Dask scheduler",
    "To share the work among several machines, give the address of a Dask cluster, such as tcp://host:8786. "
    "Its machines must see the inputs and the output folder at the same paths.",
    advanced=True,
)


def report_parameter(help: str) -> Any:
    return parameter("Report", help, suffix=".html", usual=True)
