"""The types of the Python functions, generated from the catalogue by `make reference`."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypeAlias, TypedDict

from .errors import InputError as InputError

__version__: str

_Path: TypeAlias = str | PathLike[str]

class _LidarLabelsResult(TypedDict, total=False):
    output: str
    height: str
    ortho: str
    tree_m2: float
    building_m2: float

def lidar_labels(
    *,
    points: _Path | Sequence[_Path],
    rules: Literal["auto", "geometry", "autogeolabel"] = "auto",
    resolution: float = 0.5,
    tree_height: float = 2.0,
    building_classes: str | Sequence[str | int] | None = None,
    tree_classes: str | Sequence[str | int] | None = None,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    height_unit: Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"] = "auto",
    tile_size: int = 1024,
    scheduler: str | Sequence[str | int] | None = None,
    output: _Path,
    height: _Path | None = None,
    ortho: _Path | None = None,
) -> _LidarLabelsResult:
    """Turns a point cloud into a raster of trees and buildings.

    The survey need not be classified. You can use the labels as a map, or give them to 'Train a land
    cover model'. Ground that the survey did not cover is left empty.

    Args:
        points: Point cloud. LAS, LAZ or COPC files of one survey, folders or zip archives of them, or a
            .vpc or .vpz.
        rules: Rules. auto uses the survey's building and vegetation classes where the shape of the
            points agrees with them, and labels the rest by shape. geometry ignores those classes.
            autogeolabel imitates the much noisier labels of the PEAS paper.
        resolution: Cell size (m). The size of the output's cells on the ground.
        tree_height: Least tree height (m). Lower vegetation is labelled as other.
        building_classes: Classes of buildings. The survey's codes for buildings, such as 6,64. Points
            with these codes are buildings whatever their shape. If you name none, class 6 is used
            unless it is plainly foliage.
        tree_classes: Classes of vegetation. The survey's codes for vegetation, such as 4,5,8. High
            points with these codes are trees whatever their shape. If you name none, classes 3 to 5 are
            used unless they are plainly roofs.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        height_unit: Unit of heights. auto takes the unit that each file states, or else the unit of its
            x and y (metres for degrees). If that gives heights that no town has, labelling is refused
            until you name the unit here.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory, and give the same result.
        scheduler: Dask scheduler. To share the work among several machines, give the address of a Dask
            cluster, such as tcp://host:8786. Its machines must see the inputs and the output folder at
            the same paths.
        output: Labels. A raster in which 0 is other, 1 tree, 2 building and 255 not covered.
        height: Height above ground. The height of the highest point in each cell, in metres.
        ortho: Ortho. An image made from the colours of the points.

    Returns a dictionary of:
        output: Its path, if it was written.
        height: Its path, if it was written.
        ortho: Its path, if it was written.
        tree_m2: Tree area (m²).
        building_m2: Building area (m²).

    Example:
        peas_qgis.lidar_labels(points="survey", output="labels.tif")
    """

class _LidarStatisticsResult(TypedDict, total=False):
    output: str
    points: int

def lidar_statistics(
    *,
    points: _Path | Sequence[_Path],
    resolution: float = 0.5,
    diameter: float = 1.5,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    height_unit: Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"] = "auto",
    tile_size: int = 1024,
    scheduler: str | Sequence[str | int] | None = None,
    output: _Path,
) -> _LidarStatisticsResult:
    """Summarises the points within a sliding circle, as 13 named bands.

    The bands are the minimum, maximum, mean and standard deviation of elevation (in metres), number of
    returns and intensity, and the point count. Flagged noise and withheld points don't count.

    Args:
        points: Point cloud. LAS, LAZ or COPC files of one survey, folders or zip archives of them, or a
            .vpc or .vpz.
        resolution: Cell size (m). The size of the output's cells on the ground.
        diameter: Circle diameter (m). Each cell summarises the points in a circle of this diameter
            around its centre.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        height_unit: Unit of heights. auto takes the unit that each file states, or else the unit of its
            x and y (metres for degrees). If that gives heights that no town has, labelling is refused
            until you name the unit here.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory, and give the same result.
        scheduler: Dask scheduler. To share the work among several machines, give the address of a Dask
            cluster, such as tcp://host:8786. Its machines must see the inputs and the output folder at
            the same paths.
        output: Statistics. A raster with 13 bands of 32-bit floats.

    Returns a dictionary of:
        output: Its path, if it was written.
        points: Points read.

    Example:
        peas_qgis.lidar_statistics(points="survey", output="statistics.tif")
    """

class _HeightLabelsResult(TypedDict, total=False):
    output: str
    tree_m2: float
    building_m2: float

def height_labels(
    *,
    height: _Path,
    terrain: _Path | None = None,
    imagery: _Path | Sequence[_Path] | None = None,
    tree_height: float = 2.0,
    resolution: float = 0.5,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    bands: str | Sequence[str | int] | None = None,
    without_infrared: Literal["model", "colour"] = "model",
    height_kind: Literal["auto", "surface", "above-ground"] = "auto",
    height_band: int | None = None,
    height_unit: Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"] = "auto",
    terrain_band: int | None = None,
    terrain_unit: Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"] = "auto",
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    tile_size: int = 1024,
    scheduler: str | Sequence[str | int] | None = None,
    output: _Path,
) -> _HeightLabelsResult:
    """Makes the same labels as from LiDAR, for places that publish only rasters.

    Give a surface model, with its terrain model if there is one, or heights above ground. Add imagery
    if you can, best with near infrared: it tells crowns from roofs far better than heights.

    Args:
        height: Surface model. Elevations of the surface, or heights above ground.
        terrain: Terrain model. Without it, the ground is found in the surface model.
        imagery: Imagery. An orthophoto or satellite image: one file, a VRT or a folder of tiles.
        tree_height: Least tree height (m). Lower vegetation is labelled as other.
        resolution: Cell size (m). The size of the output's cells on the ground.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        bands: Bands. You need this only if the imagery's bands are not named in the file and are not in
            the order red, green, blue, near infrared. Name them in the file's order, such as
            nir,red,green for colour-infrared imagery or blue,green,red,nir. A dash skips a band. You
            can also give the numbers of red, green, blue and near infrared, such as 3,2,1,4.
        without_infrared: Without infrared. If the imagery has no near infrared, the starter model helps
            to tell crowns from roofs, which takes about 30 s for each km² on two cores. colour is less
            accurate, but is far faster and needs no download.
        height_kind: What the surface model holds. Choose surface for elevations, in which an exact 0 is
            the sea or a void. Choose above-ground for heights above the ground, as in a canopy model.
            auto decides by the level of the open ground.
        height_band: Band of the surface model. You need this only if the surface model has several
            bands, and none is named max or dsm.
        height_unit: Unit of heights. auto takes the unit that each file states, or else the unit of its
            x and y (metres for degrees). If that gives heights that no town has, labelling is refused
            until you name the unit here.
        terrain_band: Band of the terrain model. You need this only if the terrain model has several
            bands, and none is named min or dtm.
        terrain_unit: Unit of the terrain model. auto takes the unit of heights if you named one, or
            else the unit that each file states.
        device: Device. Choose where the network runs. auto takes an NVIDIA GPU (cuda) if there is one,
            then an Apple GPU (mps), and otherwise the CPU.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory, and give the same result.
        scheduler: Dask scheduler. To share the work among several machines, give the address of a Dask
            cluster, such as tcp://host:8786. Its machines must see the inputs and the output folder at
            the same paths.
        output: Labels. A raster in which 0 is other, 1 tree, 2 building and 255 not covered.

    Returns a dictionary of:
        output: Its path, if it was written.
        tree_m2: Tree area (m²).
        building_m2: Building area (m²).

    Example:
        peas_qgis.height_labels(height="dsm.tif", terrain="dtm.tif", imagery="ortho.tif",
            output="labels.tif")
    """

class _TrainLandCoverResult(TypedDict, total=False):
    output: str
    report: str
    validation_miou: float
    miou_classes: list[str]
    endpoint: int
    peaks: list[int]
    reference_miou: dict[str, float]

def train_land_cover(
    *,
    imagery: _Path | Sequence[_Path],
    labels: _Path,
    class_field: str | Sequence[str | int] | None = None,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    class_names: str | Sequence[str | int] | None = None,
    between: Literal["auto", "unlabelled", "other"] = "auto",
    recipe: Literal["default", "paper", "fast"] = "default",
    model: _Path | None = None,
    encoder: str | Sequence[str | int] = "hub",
    resolution: float | None = None,
    slowdown: float = 0.97,
    buffer: int = 10,
    peaks: int = 5,
    width: int = 64,
    batch_size: int | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    reference: _Path | None = None,
    reference_area: _Path | None = None,
    bands: str | Sequence[str | int] | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    seed: int = 0,
    output: _Path,
    report: _Path | None = None,
) -> _TrainLandCoverResult:
    """Teaches a network to map land cover from imagery, using labels that may be noisy.

    Training stops by itself, by the PEAS method, when the network has learnt the pattern of the labels
    and before it learns their mistakes. That takes a few minutes, however large the area. The model
    then maps imagery of any year.

    Args:
        imagery: Imagery. An orthophoto or satellite image: one file, a VRT or a folder of tiles. Images
            of the same ground count as different dates, and are all learnt.
        labels: Labels. A raster of class codes, or polygons with a class field.
        class_field: Class field. If the labels are polygons, type the name of the field that holds each
            one's class. By default, the field named class is used.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        between: Ground between polygons. Choose other if the polygons are complete, as a cadastre's
            buildings are. Choose unlabelled if they are only examples. auto means other if they have
            just one class, and otherwise unlabelled.
        recipe: Recipe. default is the most accurate, and holds up best on other imagery. fast trains
            that model and then teaches it to a small network, which maps about 15 times as fast but
            suits only imagery like yours. paper is the method exactly as published, and needs a GPU or
            hours.
        model: Model to start from. An earlier model to fine-tune. By default, the starter model.
        encoder: Pretrained encoder. hub downloads DINOv2-small (88 MB) from Hugging Face once, unless
            set-up has. Or give a folder that holds its model.safetensors. none needs no download, and
            trains the small network from nothing, which is less accurate.
        resolution: Model's cell size (m). By default it is the imagery's cell size, but no finer than
            0.5 m.
        slowdown: Slowdown (r). Early learning ends when the fitted learning curve has lost this share
            of its first slope.
        buffer: Buffer radius (b). The epochs to fuse are chosen within this many epochs of the end of
            early learning.
        peaks: Peaks (m). This many of the best epochs are fused.
        width: Width of the paper's network. The number of channels in its first level.
        batch_size: Batch size. The number of patches in a step, if not the recipe's own.
        steps: Steps in an epoch. The number of steps, if not the recipe's own.
        epochs: Train on until epoch. For research, go on past the stop to see the noise being
            memorised. The saved model is the same.
        reference: Reference. For research, give the true classes. Each epoch is scored on them for the
            report, and they are never learnt from.
        reference_area: Area of the reference. The ground on which the reference is scored. By default
            it is all the imagery outside the area or, with no area, the validation blocks.
        bands: Bands. You need this only if the imagery's bands are not named in the file and are not in
            the order red, green, blue, near infrared. Name them in the file's order, such as
            nir,red,green for colour-infrared imagery or blue,green,red,nir. A dash skips a band. You
            can also give the numbers of red, green, blue and near infrared, such as 3,2,1,4.
        device: Device. Choose where the network runs. auto takes an NVIDIA GPU (cuda) if there is one,
            then an Apple GPU (mps), and otherwise the CPU.
        seed: Random seed. The same seed gives the same result on the same CPU.
        output: Land cover model. The model, for 'Map land cover'.
        report: Report. How training went, with its curves and sample patches.

    Returns a dictionary of:
        output: Its path, if it was written.
        report: Its path, if it was written.
        validation_miou: Agreement with held-out labels (mIoU).
        miou_classes: The classes that this mean is over.
        endpoint: Last epoch of early learning.
        peaks: The epochs that were fused.
        reference_miou: With a reference, the mIoU of each row of the report.

    Example:
        peas_qgis.train_land_cover(imagery="ortho.tif", labels="labels.tif", output="town.peas")
    """

class _MapLandCoverResult(TypedDict, total=False):
    output: str
    confidence: str
    polygons: str
    mapped_m2: float

def map_land_cover(
    *,
    imagery: _Path | Sequence[_Path],
    model: _Path | None = None,
    labels: _Path | None = None,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    class_names: str | Sequence[str | int] | None = None,
    bands: str | Sequence[str | int] | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    tile_size: int = 1536,
    scheduler: str | Sequence[str | int] | None = None,
    output: _Path,
    confidence: _Path | None = None,
    polygons: _Path | None = None,
) -> _MapLandCoverResult:
    """Maps trees, buildings and the ground between them, from imagery of any date and size.

    Without a model of your own, it uses the starter model, whose classes are tree, building, low
    vegetation, paved, water and bare soil. If you have labels from LiDAR of the same date, give them
    too, since they are more accurate than a model. On two cores, allow 30 s for each km².

    Args:
        imagery: Imagery. An orthophoto or satellite image: one file, a VRT or a folder of tiles.
        model: Model. A .peas file from 'Train a land cover model'. By default, the starter model is
            used.
        labels: Labels of the same date. The trees and buildings of these labels are kept as they are,
            and the model maps the ground between them.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        bands: Bands. You need this only if the imagery's bands are not named in the file and are not in
            the order red, green, blue, near infrared. Name them in the file's order, such as
            nir,red,green for colour-infrared imagery or blue,green,red,nir. A dash skips a band. You
            can also give the numbers of red, green, blue and near infrared, such as 3,2,1,4.
        device: Device. Choose where the network runs. auto takes an NVIDIA GPU (cuda) if there is one,
            then an Apple GPU (mps), and otherwise the CPU.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory and take longer. With another size, a few doubtful cells or cars can
            come out differently.
        scheduler: Dask scheduler. To share the work among several machines, give the address of a Dask
            cluster, such as tcp://host:8786. Its machines must see the inputs and the output folder at
            the same paths.
        output: Land cover. A raster of the model's classes, with 255 where there is no imagery.
        confidence: Confidence. The probability of each cell's class, in per cent.
        polygons: Land cover polygons. A polygon for each patch of every class but other, without specks
            and stair steps.

    Returns a dictionary of:
        output: Its path, if it was written.
        confidence: Its path, if it was written.
        polygons: Its path, if it was written.
        mapped_m2: Mapped area (m²).

    Example:
        peas_qgis.map_land_cover(imagery="ortho.tif", output="land_cover.tif")
    """

class _UpdateMapResult(TypedDict, total=False):
    output: str
    mapped_m2: float
    changed_m2: float

def update_map(
    *,
    map: _Path,
    before: _Path | Sequence[_Path],
    after: _Path | Sequence[_Path],
    model: _Path | None = None,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    class_names: str | Sequence[str | int] | None = None,
    bands: str | Sequence[str | int] | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    tile_size: int = 1536,
    scheduler: str | Sequence[str | int] | None = None,
    output: _Path,
) -> _UpdateMapResult:
    """Brings a map up to date, changing it only where the imagery of two dates really differs.

    This shows far less false change than mapping each date by itself, and a map from LiDAR keeps its
    sharp edges. Change that is under 5 m wide, such as the slow growth of a crown, is not found. Ground
    that either date's imagery does not show is left empty.

    Args:
        map: Earlier map. A raster of labels or land cover.
        before: Imagery of the map's date. An orthophoto or satellite image: one file, a VRT or a folder
            of tiles.
        after: Later imagery. An orthophoto or satellite image: one file, a VRT or a folder of tiles.
        model: Model. A .peas file from 'Train a land cover model'. By default, the starter model is
            used.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        bands: Bands. You need this only if the imagery's bands are not named in the file and are not in
            the order red, green, blue, near infrared. Name them in the file's order, such as
            nir,red,green for colour-infrared imagery or blue,green,red,nir. A dash skips a band. You
            can also give the numbers of red, green, blue and near infrared, such as 3,2,1,4.
        device: Device. Choose where the network runs. auto takes an NVIDIA GPU (cuda) if there is one,
            then an Apple GPU (mps), and otherwise the CPU.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory and take longer. With another size, a few doubtful cells or cars can
            come out differently.
        scheduler: Dask scheduler. To share the work among several machines, give the address of a Dask
            cluster, such as tcp://host:8786. Its machines must see the inputs and the output folder at
            the same paths.
        output: Updated map. The map at the later date, on the same grid and with the same classes.

    Returns a dictionary of:
        output: Its path, if it was written.
        mapped_m2: Mapped area (m²).
        changed_m2: Changed area (m²).

    Example:
        peas_qgis.update_map(map="labels.tif", before="2021.tif", after="2024.tif",
            output="map_2024.tif")
    """

class _DetectCarsResult(TypedDict, total=False):
    output: str
    cars: int
    white: int
    coloured: int
    scanned_m2: float

def detect_cars(
    *,
    imagery: _Path | Sequence[_Path],
    model: _Path | None = None,
    threshold: float = 0.4,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    classes: str | Sequence[str | int] | None = None,
    resolution: float | None = None,
    bands: str | Sequence[str | int] | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    tile_size: int = 1536,
    scheduler: str | Sequence[str | int] | None = None,
    output: _Path,
) -> _DetectCarsResult:
    """Finds every car, van and pickup in imagery, and names its colour.

    The detector that comes with PEAS needs no download, and works on aerial and satellite imagery from
    0.05 m to 0.5 m. A second layer in the output holds the ground that was scanned.

    Args:
        imagery: Imagery. An orthophoto or satellite image: one file, a VRT or a folder of tiles.
        model: Detector. A .peas file from 'Train a detector', or an Ultralytics .pt. By default, the
            detector that comes with PEAS is used.
        threshold: Least confidence. A lower value finds more cars, and also more things that are not
            cars.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        classes: Classes to keep. To keep only some of the detector's classes, list their names with
            commas between them.
        resolution: Cell size for a .pt (m). The ground resolution at which an Ultralytics model was
            trained. By default it is the imagery's.
        bands: Bands. You need this only if the imagery's bands are not named in the file and are not in
            the order red, green, blue, near infrared. Name them in the file's order, such as
            nir,red,green for colour-infrared imagery or blue,green,red,nir. A dash skips a band. You
            can also give the numbers of red, green, blue and near infrared, such as 3,2,1,4.
        device: Device. Choose where the network runs. auto takes an NVIDIA GPU (cuda) if there is one,
            then an Apple GPU (mps), and otherwise the CPU.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory and take longer. With another size, a few doubtful cells or cars can
            come out differently.
        scheduler: Dask scheduler. To share the work among several machines, give the address of a Dask
            cluster, such as tcp://host:8786. Its machines must see the inputs and the output folder at
            the same paths.
        output: Cars. Oriented rectangles with confidence, subtype, colour, length_m, width_m and
            heading. The subtype is white or coloured, and coloured includes grey, silver and black.

    Returns a dictionary of:
        output: Its path, if it was written.
        cars: Cars.
        white: White cars.
        coloured: Cars of any colour but white.
        scanned_m2: Scanned area (m²).

    Example:
        peas_qgis.detect_cars(imagery="ortho.tif", output="cars.gpkg")
    """

class _SubtypeCarsResult(TypedDict, total=False):
    output: str
    cars: int
    white: int
    coloured: int

def subtype_cars(
    *,
    imagery: _Path | Sequence[_Path],
    cars: _Path,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    bands: str | Sequence[str | int] | None = None,
    output: _Path,
) -> _SubtypeCarsResult:
    """Adds subtype and colour to cars that were found some other way.

    The colour is read from each car's body. A car outside the imagery gets none.

    Args:
        imagery: Imagery. An orthophoto or satellite image: one file, a VRT or a folder of tiles.
        cars: Cars. Boxes or points, one for each car.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        bands: Bands. You need this only if the imagery's bands are not named in the file and are not in
            the order red, green, blue, near infrared. Name them in the file's order, such as
            nir,red,green for colour-infrared imagery or blue,green,red,nir. A dash skips a band. You
            can also give the numbers of red, green, blue and near infrared, such as 3,2,1,4.
        output: Cars with colours. The same features and fields, with subtype and colour. The subtype is
            white or coloured, and coloured includes grey, silver and black.

    Returns a dictionary of:
        output: Its path, if it was written.
        cars: Cars.
        white: White cars.
        coloured: Cars of any colour but white.

    Example:
        peas_qgis.subtype_cars(imagery="ortho.tif", cars="survey.gpkg", output="coloured.gpkg")
    """

class _TrainDetectorResult(TypedDict, total=False):
    output: str
    report: str
    cars: int
    f1: float | None
    class_f1: float | None
    start_f1: float | None
    agreement: float
    round: int

def train_detector(
    *,
    imagery: _Path | Sequence[_Path],
    labels: _Path | None = None,
    area: _Path | None = None,
    class_field: str | None = None,
    rounds: int = 1,
    recipe: Literal["default", "paper"] = "default",
    model: _Path | None = None,
    resolution: float | None = None,
    object_size: float | None = None,
    steps: int = 1200,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    bands: str | Sequence[str | int] | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    seed: int = 0,
    output: _Path,
    report: _Path | None = None,
) -> _TrainDetectorResult:
    """Adapts the car detector to your imagery, with or without labels.

    Each round scans the imagery and trains the detector on the cars that it found, which are called
    soft labels. Your own labels count for more. If you give the area that you checked, a quarter of it
    is kept for scoring, and the saved detector never scores worse there than the one it started from.
    Without an area there is no F1, because a false car cannot be recognised.

    Args:
        imagery: Imagery. An orthophoto or satellite image: one file, a VRT or a folder of tiles.
        labels: Labels. Boxes or points. If the layer has a colour or subtype field, its values are used
            for training.
        area: Area. With labels, give the ground that you checked. Whatever you did not label there is
            taken to be no car. Without labels, the detector learns only inside these polygons.
        class_field: Class field. Choose a field of the labels to learn kinds of car of your own, or
            other objects of one size.
        rounds: Rounds. How many times to scan and train.
        recipe: Recipe. default scans turned copies of the imagery too, and does not train on doubtful
            cars. paper keeps every soft label, and calls a car white by its grey level.
        model: Detector to start from. A .peas file. By default, the detector that comes with PEAS is
            used.
        resolution: Detector's cell size (m). By default it is that of the first detector or, for
            objects of another size, one that suits them.
        object_size: Length of other objects (m). You need this if the labels are points, and what they
            mark is not a car.
        steps: Steps in a round. With more steps the detector learns more, and takes longer.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        bands: Bands. You need this only if the imagery's bands are not named in the file and are not in
            the order red, green, blue, near infrared. Name them in the file's order, such as
            nir,red,green for colour-infrared imagery or blue,green,red,nir. A dash skips a band. You
            can also give the numbers of red, green, blue and near infrared, such as 3,2,1,4.
        device: Device. Choose where the network runs. auto takes an NVIDIA GPU (cuda) if there is one,
            then an Apple GPU (mps), and otherwise the CPU.
        seed: Random seed. The same seed gives the same result on the same CPU.
        output: Detector. The model, for 'Detect cars'.
        report: Report. Each round's count, white share and scores, with crops of each class.

    Returns a dictionary of:
        output: Its path, if it was written.
        report: Its path, if it was written.
        cars: Cars in the training ground.
        f1: F1 in the held-out part of the area.
        class_f1: The same F1, if a hit also needs the right class.
        start_f1: F1 of the first detector there.
        agreement: Without an area, F1 against the first soft labels.
        round: The round that was saved, or 0 for the first detector.

    Example:
        peas_qgis.train_detector(imagery="ortho.tif", labels="cars.gpkg", area="checked.gpkg",
            output="detector.peas")
    """

class _FindTreesResult(TypedDict, total=False):
    output: str
    trees: int
    scanned_m2: float

def find_trees(
    *,
    points: _Path | Sequence[_Path] | None = None,
    height: _Path | None = None,
    map: _Path | None = None,
    least_height: float = 3.0,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    class_names: str | Sequence[str | int] | None = None,
    building_classes: str | Sequence[str | int] | None = None,
    tree_classes: str | Sequence[str | int] | None = None,
    terrain: _Path | None = None,
    height_kind: Literal["auto", "surface", "above-ground"] = "auto",
    height_band: int | None = None,
    height_unit: Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"] = "auto",
    terrain_band: int | None = None,
    terrain_unit: Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"] = "auto",
    tile_size: int = 1024,
    scheduler: str | Sequence[str | int] | None = None,
    output: _Path,
) -> _FindTreesResult:
    """Outlines each tree's crown, and gives its top, height and diameter.

    Give a point cloud or a raster of heights. Roofs, wires and poles are left out. With a raster, add a
    map if you have one, because heights alone tell crowns from roofs less surely. A tree that stands
    wholly under a taller one is not found.

    Args:
        points: Point cloud. LAS, LAZ or COPC files of one survey, folders or zip archives of them, or a
            .vpc or .vpz.
        height: Heights. In place of a point cloud: heights above ground, such as a canopy height model,
            or a surface model.
        map: Map. Labels or land cover. Only its tree class is searched.
        least_height: Least height (m). Anything lower is taken for a shrub.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        building_classes: Classes of buildings. The survey's codes for buildings, such as 6,64. Points
            with these codes are buildings whatever their shape. If you name none, class 6 is used
            unless it is plainly foliage.
        tree_classes: Classes of vegetation. The survey's codes for vegetation, such as 4,5,8. High
            points with these codes are trees whatever their shape. If you name none, classes 3 to 5 are
            used unless they are plainly roofs.
        terrain: Terrain model. If the heights are a surface model, you can give its terrain model.
            Without it, the ground is found in the surface model.
        height_kind: What the surface model holds. Choose surface for elevations, in which an exact 0 is
            the sea or a void. Choose above-ground for heights above the ground, as in a canopy model.
            auto decides by the level of the open ground.
        height_band: Band of the surface model. You need this only if the surface model has several
            bands, and none is named max or dsm.
        height_unit: Unit of heights. auto takes the unit that each file states, or else the unit of its
            x and y (metres for degrees). If that gives heights that no town has, labelling is refused
            until you name the unit here.
        terrain_band: Band of the terrain model. You need this only if the terrain model has several
            bands, and none is named min or dtm.
        terrain_unit: Unit of the terrain model. auto takes the unit of heights if you named one, or
            else the unit that each file states.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory, and give the same result.
        scheduler: Dask scheduler. To share the work among several machines, give the address of a Dask
            cluster, such as tcp://host:8786. Its machines must see the inputs and the output folder at
            the same paths.
        output: Trees. A crown for each tree, with height_m, crown_m2, diameter_m, top_x and top_y.

    Returns a dictionary of:
        output: Its path, if it was written.
        trees: Trees.
        scanned_m2: Area searched (m²).

    Example:
        peas_qgis.find_trees(points="survey", output="trees.gpkg")
    """

class _OutlineBuildingsResult(TypedDict, total=False):
    output: str
    buildings: int
    area_m2: float
    known: int
    changed: int
    new: int
    demolished: int

def outline_buildings(
    *,
    map: _Path,
    height: _Path | None = None,
    register: _Path | None = None,
    least_area: float = 10.0,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    class_names: str | Sequence[str | int] | None = None,
    terrain: _Path | None = None,
    height_kind: Literal["auto", "surface", "above-ground"] = "auto",
    height_band: int | None = None,
    height_unit: Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"] = "auto",
    terrain_band: int | None = None,
    terrain_unit: Literal["auto", "metre", "foot", "decimetre", "centimetre", "millimetre"] = "auto",
    tile_size: int = 1024,
    output: _Path,
) -> _OutlineBuildingsResult:
    """Draws each building's footprint, with straight walls and square corners.

    Courtyards are kept, and no two footprints overlap. Buildings that touch on the map are one
    footprint. With a register, each is marked as known, changed or new, and the register's buildings
    that have gone are added as demolished.

    Args:
        map: Map. Labels, land cover or any raster with a class of buildings.
        height: Heights. Heights above ground, or a surface model. They give each roof's median height.
        register: Register. Footprints to compare with, such as a cadastre's.
        least_area: Least area (m²). Smaller buildings are left out, and smaller holes in a roof are
            filled.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        terrain: Terrain model. If the heights are a surface model, you can give its terrain model.
            Without it, the ground is found in the surface model.
        height_kind: What the surface model holds. Choose surface for elevations, in which an exact 0 is
            the sea or a void. Choose above-ground for heights above the ground, as in a canopy model.
            auto decides by the level of the open ground.
        height_band: Band of the surface model. You need this only if the surface model has several
            bands, and none is named max or dsm.
        height_unit: Unit of heights. auto takes the unit that each file states, or else the unit of its
            x and y (metres for degrees). If that gives heights that no town has, labelling is refused
            until you name the unit here.
        terrain_band: Band of the terrain model. You need this only if the terrain model has several
            bands, and none is named min or dtm.
        terrain_unit: Unit of the terrain model. auto takes the unit of heights if you named one, or
            else the unit that each file states.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory, and give the same result.
        output: Buildings. Footprints with area_m2, height_m and status.

    Returns a dictionary of:
        output: Its path, if it was written.
        buildings: Buildings on the map.
        area_m2: Their area (m²).
        known: Those that the register has.
        changed: Those that it has with another outline.
        new: Those that it lacks.
        demolished: Its buildings that have gone.

    Example:
        peas_qgis.outline_buildings(map="labels.tif", height="height.tif", output="buildings.gpkg")
    """

class _FindPlantingSpaceResult(TypedDict, total=False):
    output: str
    sites: str
    plantable_m2: float
    site_count: int

def find_planting_space(
    *,
    map: _Path,
    exclude: _Path | None = None,
    setback: float = 3.0,
    clearance: float = 2.0,
    spacing: float = 8.0,
    area: _Path | None = None,
    least_width: float = 2.0,
    least_area: float = 10.0,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    class_names: str | Sequence[str | int] | None = None,
    tile_size: int = 1024,
    output: _Path,
    sites: _Path | None = None,
) -> _FindPlantingSpaceResult:
    """Shows the open ground on which trees could be planted.

    That is low vegetation and bare soil, less a setback from buildings, less what you exclude, less
    scraps too small for a tree. To exclude several layers, run it again on its own output.

    Args:
        map: Map. Land cover that has low vegetation or bare soil.
        exclude: Exclude. Polygons, lines or points to keep clear, such as pitches, pipes or roads.
        setback: Setback (m). Ground this near a building is left out.
        clearance: Clearance (m). Ground this near an excluded line or point is left out. A polygon
            excludes only what it covers.
        spacing: Spacing of sites (m). No two sites are nearer than this.
        area: Area. Work only inside these polygons, which may be in any CRS.
        least_width: Least width (m). Narrower strips are left out.
        least_area: Least area (m²). Smaller patches are left out.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory, and give the same result.
        output: Planting space. A raster in which 0 is other and 1 plantable.
        sites: Sites. A point for each tree that would fit.

    Returns a dictionary of:
        output: Its path, if it was written.
        sites: Its path, if it was written.
        plantable_m2: Plantable area (m²).
        site_count: Sites.

    Example:
        peas_qgis.find_planting_space(map="land_cover.tif", exclude="pitches.gpkg",
            output="plantable.tif")
    """

class _SummariseZonesResult(TypedDict, total=False):
    output: str
    zones: int

def summarise_zones(
    *,
    zones: _Path,
    map: _Path | None = None,
    cars: _Path | None = None,
    trees: _Path | None = None,
    capacity_field: str | None = None,
    prefix: str | Sequence[str | int] | None = None,
    distance: float = 10.0,
    scanned: _Path | None = None,
    class_names: str | Sequence[str | int] | None = None,
    crs: str | None = None,
    output: _Path,
) -> _SummariseZonesResult:
    """Adds the land cover, the trees and the cars by colour to each polygon or street.

    Give a map, trees, cars or any of them together. A cell on a zone's edge counts by the part that is
    inside, a tree by its top and a car by its centre. Shares are of the mapped ground. A map with
    buildings and paving also gives the sealed share, and a change map gives each class's net change. A
    zone that was not mapped or scanned gets NULL.

    Args:
        zones: Zones. Districts, parcels, car parks or any other polygons, or streets as lines.
        map: Map. A raster of labels, land cover or change.
        cars: Cars. The output of 'Detect cars', any boxes or points, or a table of x and y.
        trees: Trees. The output of 'Find trees', or any crowns or points. Their heights are read from a
            field height_m.
        capacity_field: Capacity field. If you choose the field with each zone's parking spaces,
            occupancy_pct is added.
        prefix: Prefix. This is put before each new field's name, so that two dates can share a table.
        distance: Distance from a line (m). If the zones are lines, each car or tree counts for the
            nearest line within this distance, and a line's land cover is that within this distance.
        scanned: Scanned ground. The ground in which cars were looked for. By default it is the layer of
            that name in the cars' file.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        output: Zone summary. The zones with their own fields and the new ones. It may go into the
            GeoPackage that holds the zones.

    Returns a dictionary of:
        output: Its path, if it was written.
        zones: Zones.

    Example:
        peas_qgis.summarise_zones(zones="districts.gpkg", map="land_cover.tif", output="summary.gpkg")
    """

class _ReportZonesResult(TypedDict, total=False):
    report: str
    zones: int

def report_zones(
    *,
    zones: _Path,
    name_field: str | None = None,
    map: _Path | None = None,
    title: str | Sequence[str | int] | None = None,
    class_names: str | Sequence[str | int] | None = None,
    crs: str | None = None,
    report: _Path,
) -> _ReportZonesResult:
    """Presents a zone summary as one page that you can print or send.

    The page has the findings in plain sentences, a map, a ranked table, a chart, and how the figures
    were made. It covers whatever the summary holds, and needs no other file.

    Args:
        zones: Zone summary. The output of 'Summarise by zone'.
        name_field: Name field. The field with each zone's name. By default it is the one called name,
            or else the text field that best tells the zones apart.
        map: Map. A raster of land cover or change, to show beside the map of the zones.
        title: Title. The page's heading. By default it names the main figure.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        report: Report. An HTML page. To make a PDF, print it from a browser.

    Returns a dictionary of:
        report: Its path, if it was written.
        zones: Zones.

    Example:
        peas_qgis.report_zones(zones="summary.gpkg", name_field="name", report="report.html")
    """

class _MapChangeResult(TypedDict, total=False):
    output: str
    changed_m2: float
    gain_m2: dict[str, float]
    loss_m2: dict[str, float]
    sliver_m2: float
    sliver_width_m: float
    sliver_gain_m2: dict[str, float]
    sliver_loss_m2: dict[str, float]
    shift_m: float
    shift_east_m: float
    shift_north_m: float
    same_method: bool

def map_change(
    *,
    before: _Path,
    after: _Path,
    sliver_width: float = 2.0,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    largest_shift: float = 5.0,
    class_names: str | Sequence[str | int] | None = None,
    tile_size: int = 1024,
    output: _Path,
) -> _MapChangeResult:
    """Shows what each class gained and lost between two maps.

    Only ground that is mapped in both counts. A small shift between the maps is measured and removed.
    Slivers of change are set aside, gains and losses alike, and their area is reported.

    Args:
        before: Earlier map. A raster of labels or land cover.
        after: Later map. Its classes are paired with the earlier map's by name.
        sliver_width: Least width of change (m). Narrower change is taken for disagreement about an
            edge. If the maps' cell sizes differ, the width is at least two of the coarser cells, unless
            you set it to 0.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        largest_shift: Largest shift (m). A shift of up to this is removed, and a larger one is refused.
            0 leaves the maps where they are.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        tile_size: Tile size (cells). The work is done in square tiles of at most this size. Smaller
            tiles need less memory, and give the same result.
        output: Change. A raster with a class for each pair, such as 'tree to other' and 'tree
            unchanged'.

    Returns a dictionary of:
        output: Its path, if it was written.
        changed_m2: Changed area (m²).
        gain_m2: What each class gained (m²).
        loss_m2: What each class lost (m²).
        sliver_m2: Slivers set aside (m²).
        sliver_width_m: Least width of change that was used (m).
        sliver_gain_m2: Each class's gains among the slivers (m²).
        sliver_loss_m2: Each class's losses among the slivers (m²).
        shift_m: Shift removed (m).
        shift_east_m: Its part towards the east (m).
        shift_north_m: Its part towards the north (m).
        same_method: Whether the maps came from one tool, model and set of rules.

    Example:
        peas_qgis.map_change(before="2021.tif", after="2024.tif", output="change.tif")
    """

class _AssessMapResult(TypedDict, total=False):
    report: str
    sample: str
    miou: float
    miou_classes: list[str]
    accuracy: float
    iou: dict[str, float]
    users_accuracy: dict[str, float]
    producers_accuracy: dict[str, float]
    assessed_m2: float
    area_m2: dict[str, list[float]]
    net_change_m2: dict[str, list[float]]
    sample_points: int

def assess_map(
    *,
    map: _Path,
    reference: _Path | None = None,
    class_field: str | Sequence[str | int] | None = None,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    sample_size: int = 400,
    class_names: str | Sequence[str | int] | None = None,
    seed: int = 0,
    sampled_map: _Path | None = None,
    report: _Path | None = None,
    sample: _Path | None = None,
) -> _AssessMapResult:
    """Measures a map's accuracy, and each class's area with a confidence interval.

    If you have no reference, it draws a sample of points for you to label without seeing the map's
    answer. Run it again with those points as the reference. Points that you left blank don't count. The
    report then gives each class's area, and its net change, with a 95% interval.

    Args:
        map: Map. A raster of labels, land cover or change.
        reference: Reference. The true classes: a raster, polygons, or points sampled at random within
            each of the map's classes. Polygons of just one class, such as building footprints, are
            taken to be complete in the area or, with no area, on the ground that they span.
        class_field: Class field. If the reference is polygons or points, type the name of its field of
            class names or codes. By default, the field named class is used.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        sample_size: Points in the sample. More points give narrower intervals.
        class_names: Class names. Name the codes that a raster or a class field does not name itself,
            such as 1=building or 10=tree,50=building,30=other. Codes with one name become one class.
            Without names, an input that holds just 0, 1 and 2 means other, tree and building, and any
            other code N is called class N. You can also rename a class, as in canopy=tree, or name a
            code in one input only, as in reference:1=building.
        seed: Random seed. The same seed gives the same result on the same CPU.
        sampled_map: Map that the sample was drawn on. You need this only to assess one map with the
            points that you labelled for another.
        report: Report. Net change and areas with their intervals, each class's accuracy, and the
            confusion matrix.
        sample: Sample. Points to label, in random order. Save them to a file of your own, so that your
            answers are kept.

    Returns a dictionary of:
        report: Its path, if it was written.
        sample: Its path, if it was written.
        miou: Mean IoU.
        miou_classes: The classes that this mean is over.
        accuracy: Overall accuracy.
        iou: Each class's IoU.
        users_accuracy: Each class's user's accuracy.
        producers_accuracy: Each class's producer's accuracy.
        assessed_m2: Area that the points stand for (m²).
        area_m2: From points, each class's [estimate, low, high] area.
        net_change_m2: The same for its net change, on a change map.
        sample_points: Points in the new sample.

    Example:
        peas_qgis.assess_map(map="change.tif", reference="sample.gpkg", report="assessment.html")
    """

class _AssessDetectionsResult(TypedDict, total=False):
    report: str
    errors: str
    f1: float
    precision: float
    recall: float
    detections: int
    reference: int
    count_error_pct: float
    white_f1: float
    subtype_f1: float
    colour_accuracy: float
    recall_by_colour: dict[str, float]

def assess_detections(
    *,
    detections: _Path,
    reference: _Path,
    distance: float = 2.0,
    area: _Path | None = None,
    extent: str | Sequence[float] | None = None,
    crs: str | None = None,
    report: _Path | None = None,
    errors: _Path | None = None,
) -> _AssessDetectionsResult:
    """Compares detected cars with a reference: precision, recall, count and colours.

    Each detection can match one reference car whose centre is near its own. Only ground that was
    scanned counts. If the reference covers less than that, give its area.

    Args:
        detections: Detections. The output of 'Detect cars'.
        reference: Reference. The true cars, as boxes or points, perhaps with a colour field.
        distance: Matching distance (m). A detection and a reference car match only if their centres are
            at most this far apart.
        area: Area. Work only inside these polygons, which may be in any CRS.
        extent: Extent. Work only inside this rectangle. As text it is west,south,east,north in the
            input's CRS, or with another CRS after it in brackets. The results for adjoining extents
            join without a gap or an overlap.
        crs: CRS of the input. Use this CRS for the first input, whatever its file says, and for any
            other input that has none.
        report: Report. The scores and the colour confusion table.
        errors: Errors. A point for each miss and each false alarm.

    Returns a dictionary of:
        report: Its path, if it was written.
        errors: Its path, if it was written.
        f1: F1.
        precision: Precision.
        recall: Recall.
        detections: Detections that count.
        reference: Reference cars that count.
        count_error_pct: Count error (%).
        white_f1: F1 for white, among matched cars.
        subtype_f1: F1, if a hit also needs the right subtype.
        colour_accuracy: Share of matched cars with the right colour.
        recall_by_colour: Recall for each reference colour.

    Example:
        peas_qgis.assess_detections(detections="cars.gpkg", reference="marked.gpkg",
            area="streets.gpkg")
    """
