"""A class code means what its file or `class_names` says, and maps are compared only in classes that pair."""

import json
from zipfile import ZipFile

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from files import NORTH, UTM, WEST, box, extent, features, pixels, save_layer, save_raster
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import shapes
from rasterio.transform import from_origin
from rasterio.windows import Window

import peas_qgis as peas
from peas_qgis.geo.coverage import covered_ground

NAMES = ["other", "tree", "building"]


def tag(*names):
    return {"CLASSES": json.dumps(dict(enumerate(names)))}


def outlines(cells):
    found = shapes(cells.astype(np.uint8), cells, transform=from_origin(WEST, NORTH, 0.5, 0.5))
    return [shapely.geometry.shape(outline) for outline, _ in found]


@pytest.fixture(scope="module")
def truth(town):
    return pixels(town / "truth.tif")[0]


@pytest.fixture
def areas(tmp_path):
    """Each class's area in a map, by the name of its field."""

    def summarise(mapped, zone=None, **options):
        zones = save_layer(tmp_path / "zones.gpkg", [zone or box(0, 0, 300, 300)])
        output = peas.summarise_zones(zones=zones, map=mapped, output=tmp_path / "out.gpkg", **options)
        fields = features(output["output"]).fields
        return {name[:-3]: round(values[0], 2) for name, values in fields.items() if name.endswith("_m2")}

    return summarise


@pytest.mark.parametrize(
    ("codes", "tags", "class_names", "expected"),
    [
        ([0, 1, 2, 2], None, None, {"other": 1, "tree": 1, "building": 2}),
        ([0, 1, 1, 1], None, None, {"class_0": 1, "class_1": 3}),
        ([0, 1, 1, 1], None, "1=Buildings", {"other": 1, "building": 3}),
        ([0, 1, 2, 2], None, "1=building, 2=tree", {"other": 1, "building": 1, "tree": 2}),
        ([10, 30, 40, 50], None, "10=tree,30=other,40=other", {"tree": 1, "other": 2, "class_50": 1}),
        ([0, 1, 3, 3], tag(*NAMES), None, {"other": 1, "tree": 1, "building": 0, "class_3": 2}),
        ([0, 1, 3, 3], tag(*NAMES), "1=x,3=water", {"other": 1, "tree": 1, "building": 0, "water": 2}),
    ],
)
def test_a_code_is_named_only_by_its_file_or_by_the_user(areas, tmp_path, codes, tags, class_names, expected):
    mapped = save_raster(tmp_path / "map.tif", np.uint8([codes]), cell=1, tags=tags)
    assert areas(mapped, class_names=class_names) == expected


@pytest.mark.parametrize("text", ["building", "1=", "1=a=b", "after:1=tree"])
def test_class_names_that_cannot_be_read_are_refused(areas, town, text):
    with pytest.raises(peas.InputError, match="Write `class_names` as"):
        areas(town / "truth.tif", class_names=text)


@pytest.mark.parametrize("kind", ["categories", "attribute table", "Esri table"])
def test_names_that_are_kept_beside_a_raster_are_used(areas, tmp_path, kind):
    mapped = save_raster(tmp_path / "map.tif", np.uint8([[0, 1, 2, 2]]), cell=1)
    names = ["Bare", "Water", "Tree", "Snow"]
    if kind == "Esri table":
        columns = [np.arange(4)[::-1], np.array(names[::-1], object)]
        pyogrio.raw.write(
            f"{mapped}.vat.dbf", None, columns, ["Value", "Class_Name"], driver="ESRI Shapefile"
        )
    else:
        categories = "".join(f"<Category>{name}</Category>" for name in names)
        table = "".join(
            f'<FieldDefn index="{n}"><Name>{name}</Name><Type>{2 * n}</Type><Usage>0</Usage></FieldDefn>'
            for n, name in enumerate(["VALUE", "CLASS"])
        ) + "".join(f'<Row index="{n}"><F>{n}</F><F>{name}</F></Row>' for n, name in enumerate(names))
        element, body = (
            ("CategoryNames", categories) if kind == "categories" else ("GDALRasterAttributeTable", table)
        )
        (tmp_path / "map.tif.aux.xml").write_text(
            f'<PAMDataset><PAMRasterBand band="1"><{element}>{body}</{element}></PAMRasterBand></PAMDataset>'
        )
    assert areas(mapped) == {"bare": 1, "water": 1, "tree": 2}


def test_a_code_painted_into_one_of_our_maps_is_counted(areas, town, tmp_path):
    (mapped := tmp_path / "map.tif").write_bytes((town / "truth.tif").read_bytes())
    with rasterio.open(mapped, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as dataset:
        dataset.write(np.full((1, 4, 4), 7, np.uint8), window=Window(9, 9, 4, 4))
    assert areas(mapped)["class_7"] == 4


def test_a_zone_gets_the_classes_of_the_whole_map(areas, tmp_path):
    codes = np.ones((2, 3000), np.uint8)
    codes[:, -1] = 0, 2
    assert areas(save_raster(tmp_path / "a.tif", codes), box(0, 0, 5, 1)) == {
        "other": 0,
        "tree": 5,
        "building": 0,
    }


def test_a_little_of_a_huge_map_costs_little_and_all_of_it_is_refused(areas, truth, tmp_path):
    layout = {"tiled": True, "blockxsize": 2048, "blockysize": 2048, "sparse_ok": True, "bigtiff": "yes"}
    for name, east in [("a.tif", 0), ("b.tif", 1.5)]:
        corner = from_origin(WEST + east, NORTH, 0.5, 0.5)
        with rasterio.open(
            tmp_path / name, "w", "GTiff", 400_000, 400_000, 1, UTM, corner, "uint8", 255, **layout
        ) as dataset:
            dataset.write(truth, 1, window=Window(0, 0, *truth.shape))
    assert areas(tmp_path / "a.tif", box(0, 0, 100, 100))["tree"] == (truth[:200, :200] == 1).sum() / 4
    maps = {"before": tmp_path / "a.tif", "after": tmp_path / "b.tif", "output": tmp_path / "change.tif"}
    result = peas.map_change(**maps, extent=extent(0, 0, 100, 100))
    assert (result["shift_east_m"], result["changed_m2"]) == (1.5, 0)
    with pytest.raises(peas.InputError, match="the limit is.*fewer `zones`"):
        areas(tmp_path / "a.tif", box(0, 0, 200_000, 200_000))


@settings(max_examples=12)
@given(st.lists(st.integers(0, 3), min_size=3, max_size=3, unique=True).filter(lambda c: c != [0, 1, 2]))
def test_other_codes_are_refused_until_named_and_then_change_nothing(town, truth, tmp_path_factory, codes):
    folder = tmp_path_factory.mktemp("codes")
    first, second = town / "truth.tif", save_raster(folder / "a.tif", np.uint8(codes)[truth])
    names = ",".join(f"{code}={name}" for code, name in zip(codes, NAMES, strict=True))
    with pytest.raises(peas.InputError, match="do not pair.*`class_names`"):
        peas.assess_map(map=first, reference=second)
    assert peas.assess_map(map=first, reference=second, class_names=names)["iou"] == dict.fromkeys(NAMES, 1)
    maps = {"before": second, "after": first, "output": folder / "change.tif"}
    with pytest.raises(peas.InputError, match="do not pair.*`class_names`"):
        peas.map_change(**maps)
    assert peas.map_change(**maps, class_names=names)["loss_m2"] == dict.fromkeys(NAMES, 0)


def test_a_mask_pairs_by_its_code_only_where_the_map_bears_that_out(truth, tmp_path):
    mapped = save_raster(tmp_path / "map.tif", truth)
    ones, twos = (save_raster(tmp_path / f"{n}.tif", np.uint8(n * (truth == 2))) for n in (1, 2))
    perfect = {"other": 1, "building": 1}
    assert peas.assess_map(map=mapped, reference=twos)["iou"] == perfect
    with pytest.raises(peas.InputError, match="'building' in the first lies where the second has 'class 1'"):
        peas.assess_map(map=mapped, reference=ones)
    assert peas.assess_map(map=mapped, reference=ones, class_names="1=building")["iou"] == perfect
    maps = {"before": twos, "after": mapped, "output": tmp_path / "change.tif"}
    with pytest.raises(peas.InputError, match="only one has 'tree'"):
        peas.map_change(**maps)
    assert peas.map_change(**maps, class_names="2=building")["changed_m2"] == 0
    assert peas.map_change(**maps, class_names="before:1=tree,2=building")["gain_m2"]["tree"] > 1000


def test_a_poor_map_is_scored_and_not_refused(truth, tmp_path):
    true = save_raster(tmp_path / "true.tif", truth)
    roofs_as_trees = save_raster(tmp_path / "map.tif", truth.clip(0, 1), tags=tag(*NAMES))
    assert peas.assess_map(map=roofs_as_trees, reference=true)["iou"]["building"] == 0


def test_classes_pair_by_name_and_finer_ones_with_other(town, truth, tmp_path):
    finer = np.where(truth == 0, 3 + np.indices(truth.shape)[0] % 2, 3 - truth).astype(np.uint8)
    names = ["other", "Buildings", "TREES", "low vegetation", "paved"]
    second = save_raster(tmp_path / "a.tif", finer, tags=tag(*names))
    assert peas.assess_map(map=second, reference=town / "truth.tif")["miou"] == 1
    assert (
        peas.map_change(before=town / "truth.tif", after=second, output=tmp_path / "b.tif")["sliver_m2"] == 0
    )
    canopy = save_raster(tmp_path / "c.tif", truth, tags=tag("other", "canopy", "building"))
    with pytest.raises(peas.InputError, match="`class_names`, as in canopy=tree"):
        peas.assess_map(map=town / "truth.tif", reference=canopy)
    assert peas.assess_map(map=town / "truth.tif", reference=canopy, class_names="canopy=tree")["miou"] == 1


@pytest.mark.parametrize("form", ["names", "codes", "raster"])
def test_footprints_are_complete_where_they_cover(town, truth, tmp_path, form):
    west = (truth == 2)[:, :400]
    if form == "raster":
        footprints = save_raster(tmp_path / "a.tif", np.uint8(west), nodata=0)
    else:
        roofs = outlines(west)
        footprints = save_layer(
            tmp_path / "a.gpkg", roofs, **{"class": [{"names": "Buildings", "codes": 1}[form]] * len(roofs)}
        )
    options = {"reference": footprints, "class_names": "1=building"}
    assert peas.assess_map(map=town / "truth.tif", **options)["iou"] == {"other": 1, "building": 1}
    useless = save_raster(tmp_path / "map.tif", np.full_like(truth, 2), tags=tag(*NAMES))
    assert peas.assess_map(map=useless, **options)["miou"] < 0.2
    area = save_layer(tmp_path / "area.gpkg", [box(0, 0, 200, 300)])
    assert peas.assess_map(map=useless, area=area, **options)["iou"]["building"] == pytest.approx(west.mean())


def test_a_class_that_a_map_names_but_lacks_is_missing_and_not_other(truth, tmp_path):
    unbuilt = save_raster(tmp_path / "a.tif", np.where(truth == 2, 0, truth).astype(np.uint8))
    built = save_raster(tmp_path / "b.tif", truth)
    assert peas.assess_map(map=unbuilt, reference=built)["iou"]["building"] == 0
    maps = {"before": unbuilt, "after": built, "sliver_width": 0, "output": tmp_path / "change.tif"}
    built_m2 = (truth == 2).sum() / 4
    assert peas.map_change(**maps, class_names="1=tree,2=building")["gain_m2"]["building"] == built_m2
    categories = "".join(f"<Category>{name}</Category>" for name in ["Background", "Trees", "Buildings"])
    (tmp_path / "a.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{categories}</CategoryNames>'
        "</PAMRasterBand></PAMDataset>"
    )
    assert peas.map_change(**maps)["changed_m2"] == built_m2


@pytest.mark.parametrize(("value", "nodata"), [(1, None), (255, None), (1, 0), (255, 0)])
def test_a_mask_in_any_usual_form_is_scored_and_compared(town, truth, tmp_path, value, nodata):
    mask = np.uint8(value * (truth == 2))
    before = save_raster(tmp_path / "a.tif", mask, nodata=nodata)
    mask[:300] = 0
    after = save_raster(tmp_path / "b.tif", mask, nodata=nodata)
    options = {"class_names": f"{value}=building"}
    assert peas.assess_map(map=town / "truth.tif", reference=before, **options)["iou"] == {
        "other": 1,
        "building": 1,
    }
    change = peas.map_change(before=before, after=after, sliver_width=0, output=tmp_path / "c.tif", **options)
    assert change["loss_m2"]["building"] == (truth[:300] == 2).sum() / 4


@pytest.mark.parametrize(
    ("classes", "class_names"), [(["building", None], None), ([31001], "31001=building"), ([], "1=building")]
)
def test_footprints_may_have_blank_classes_large_codes_or_no_field(
    town, truth, tmp_path, classes, class_names
):
    roofs = outlines(truth == 2)
    fields = {"class": (classes * len(roofs))[: len(roofs)]} if classes else {}
    options = {"map": town / "truth.tif", "reference": save_layer(tmp_path / "a.gpkg", roofs, **fields)}
    assert peas.assess_map(**options, class_names=class_names)["iou"] == {"other": 1, "building": 1}


def test_a_reference_may_be_a_zipped_raster(town, tmp_path):
    with ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(town / "truth.tif", "truth.tif")
    assert peas.assess_map(map=town / "truth.tif", reference=tmp_path / "a.zip")["miou"] == 1


def test_one_footprint_alone_needs_an_area(town, tmp_path):
    footprint = save_layer(tmp_path / "a.gpkg", [box(20, 20, 10, 10)], **{"class": ["building"]})
    with pytest.raises(peas.InputError, match="nothing but 'building'.*`area`"):
        peas.assess_map(map=town / "truth.tif", reference=footprint)


def test_footprints_do_not_cover_the_ground_between_two_villages():
    houses = [box(east + step, 0, 10, 10) for east in (3000, 0, 6000) for step in (0, 190)]
    assert covered_ground(np.array(houses), 1).area == pytest.approx(3 * 200 * 10)


def test_points_may_hold_the_maps_codes_but_not_others(town, truth, tmp_path):
    rows, columns = np.random.default_rng(0).integers(0, 600, (2, 300))
    points = shapely.points(WEST + columns / 2 + 0.25, NORTH - rows / 2 - 0.25)
    same = save_layer(tmp_path / "a.gpkg", points, **{"class": truth[rows, columns].astype(int)})
    swapped = save_layer(tmp_path / "b.gpkg", points, **{"class": np.array([0, 2, 1])[truth[rows, columns]]})
    assert peas.assess_map(map=town / "truth.tif", reference=same)["accuracy"] == 1
    with pytest.raises(peas.InputError, match="do not pair"):
        peas.assess_map(map=town / "truth.tif", reference=swapped)
    named = peas.assess_map(map=town / "truth.tif", reference=swapped, class_names="1=building,2=tree")
    assert named["accuracy"] == 1


def test_a_sample_of_a_map_with_merged_codes_is_assessed_in_their_names(truth, tmp_path):
    options = {"map": save_raster(tmp_path / "a.tif", truth + 5), "class_names": "5=other,6=tree,7=other"}
    sample = features(peas.assess_map(**options, sample=tmp_path / "s.gpkg", sample_size=60)["sample"])
    columns, rows = (2 * np.abs(sample.centres() - [WEST, NORTH])).astype(int).T
    answers = np.where(truth[rows, columns] == 1, "trees", "other").tolist()
    result = peas.assess_map(
        **options, reference=save_layer(tmp_path / "b.gpkg", sample.geometries, **{"class": answers})
    )
    assert result["area_m2"]["tree"][0] == pytest.approx((truth == 1).sum() / 4)
