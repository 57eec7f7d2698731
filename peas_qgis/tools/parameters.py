"""The parameters that several tools share."""

from dataclasses import replace

from .spec import Kind, Parameter

AREA = Parameter("area", Kind.POLYGONS, "Area", "Work only inside these polygons, which may be in any CRS.")
EXTENT = Parameter(
    "extent",
    Kind.EXTENT,
    "Extent",
    "Work only inside this rectangle. As text it is west,south,east,north in the input's CRS, or with "
    "another CRS after it in brackets. Results for adjoining extents join exactly.",
    advanced=True,
)
CRS = Parameter(
    "crs",
    Kind.CRS,
    "CRS of the input",
    "Overrides the CRS of the first input, and stands in for that of any other input that has none.",
    advanced=True,
)
BANDS = Parameter(
    "bands",
    Kind.TEXT,
    "Bands",
    "Needed only if the imagery's bands are not named in the file and not in the order red, green, blue, "
    "near infrared. Name them in the file's order, such as nir,red,green for colour-infrared imagery or "
    "blue,green,red,nir, where a dash skips one. Or give the numbers of red, green, blue and near infrared, "
    "such as 3,2,1,4.",
    advanced=True,
)
CLASS_NAMES = Parameter(
    "class_names",
    Kind.TEXT,
    "Class names",
    "Names for the codes that a raster or a class field does not name itself, such as 1=building or "
    "10=tree,50=building,30=other. Codes with one name become one class. Without it, an input that holds "
    "just 0, 1 and 2 means other, tree and building, and any other code N is called class N. You can also "
    "rename a class, as in canopy=tree, or name a code in one input only, as in reference:1=building.",
    advanced=True,
)
TILE_SIZE = Parameter(
    "tile_size",
    Kind.INTEGER,
    "Tile size",
    "Smaller tiles need less memory. The result is the same.",
    default=1024,
    limits=(64, 4096),
    unit="cells",
    advanced=True,
)
DEVICE = Parameter(
    "device",
    Kind.CHOICE,
    "Device",
    "Where the network runs. auto takes an NVIDIA GPU (cuda), then an Apple one (mps), then the CPU.",
    default="auto",
    choices=("auto", "cpu", "cuda", "mps"),
    advanced=True,
)
SEED = Parameter(
    "seed",
    Kind.INTEGER,
    "Random seed",
    "The same seed gives the same result on the same CPU.",
    default=0,
    limits=(0, 2**31 - 1),
    advanced=True,
)
SCHEDULER = Parameter(
    "scheduler",
    Kind.TEXT,
    "Dask scheduler",
    "The address of a Dask cluster that sees the inputs and the output folder at the same paths, "
    "such as tcp://host:8786.",
    advanced=True,
)
IMAGERY = Parameter(
    "imagery",
    Kind.IMAGERY,
    "Imagery",
    "An orthophoto or satellite image: one file, a VRT or a folder of tiles.",
    required=True,
)

WHERE = (AREA, EXTENT, CRS)
TILED = (TILE_SIZE, SCHEDULER)
NETWORK_TILED = (replace(TILE_SIZE, default=1536), SCHEDULER)  # larger, since networks need wide margins


def output(label: str, suffix: str, help: str, table: str = "", styled: bool = False) -> Parameter:
    return Parameter(
        "output", Kind.OUTPUT, label, help, required=True, suffix=suffix, table=table, styled=styled
    )


def report(help: str) -> Parameter:
    return Parameter("report", Kind.OUTPUT, "Report", help, suffix=".html", usual=True)


def recipe(help: str) -> Parameter:
    return Parameter(
        "recipe", Kind.CHOICE, "Recipe", help, default="default", choices=("default", "paper"), advanced=True
    )
