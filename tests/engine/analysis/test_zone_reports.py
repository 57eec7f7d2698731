"""The figures that a council asks for in each zone or street, and the page that presents them."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
import shapely
from files import NORTH, WEST, box, features, pixels, save_layer, save_raster
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

import peas_qgis as peas
from peas_qgis.present.scales import diverging_scale, sequential_scale
from peas_qgis.vector.cars import COLOURS

NAMES = {"CLASSES": json.dumps({1: "tree", 2: "building", 3: "low vegetation", 4: "paved"})}


def at(east, south):
    return shapely.Point(WEST + east, NORTH - south)


def text_of(report):
    page = re.sub(r"<style>.*</style>", "", Path(report).read_text(), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


@pytest.fixture
def cover(tmp_path):
    """The west has 40% trees and is 30% sealed. The east has 10% trees and is 70% sealed."""
    west, east = np.repeat([1, 2, 3, 4], [40, 10, 30, 20]), np.repeat([1, 2, 3, 4], [10, 30, 20, 40])
    return save_raster(tmp_path / "cover.tif", np.uint8([west, east]).T.repeat(100, axis=1), tags=NAMES)


@pytest.fixture
def wards(tmp_path):
    outlines = [box(0, 0, 50, 50), box(50, 0, 50, 50), box(100, 0, 50, 50)]
    own = {"park_m2": [9, 900, 5], "park_pct": [80, 3, 1]}
    return save_layer(
        tmp_path / "wards.gpkg", outlines, code=["a", "a", "b"], ward=["West", "East", "Beyond"], **own
    )


def test_a_report_gives_the_sealed_share_and_the_ranking_in_plain_sentences(cover, wards, tmp_path):
    summary = peas.summarise_zones(zones=wards, map=cover, output=tmp_path / "summary.gpkg")["output"]
    np.testing.assert_allclose(features(summary).fields["sealed_pct"], [30, 70, np.nan])
    report = peas.report_zones(zones=summary, map=cover, report=tmp_path / "report.html")["report"]
    text = text_of(report)
    assert (
        "Tree cover is 25.0% of the mapped ground, or 1,250 m². It runs from 10.0% in East to 40.0% in West."
        in text
    )
    assert "Buildings and paving seal 50.0% of the ground." in text
    assert "One zone was not mapped." in text
    assert "1 West 40.0 30.0 2 East 10.0 70.0 \N{EN DASH} Beyond \N{EN DASH} \N{EN DASH}" in text
    assert "No data" in text
    assert "The classes are those of cover.tif." in text
    assert re.findall(r'(?:src|href)="(.{14})', Path(report).read_text()) == ["data:image/png"] * 2


def test_a_map_without_paving_has_no_sealed_share(town, tmp_path):
    result = peas.summarise_zones(
        zones=town / "districts.geojson", map=town / "truth.tif", output=tmp_path / "a.gpkg"
    )
    assert "sealed_pct" not in features(result["output"]).fields


def test_net_change_is_gain_less_loss_and_leads_the_report(cover, wards, tmp_path):
    later = pixels(cover)
    later[0, :10, :100], later[0, 40:45, 100:] = 4, 1  # The west paves 10 points, and the east plants 5.
    later = save_raster(tmp_path / "later.tif", later, tags=NAMES)
    change = peas.map_change(before=cover, after=later, largest_shift=0, output=tmp_path / "change.tif")[
        "output"
    ]
    first = peas.summarise_zones(zones=wards, map=cover, prefix="before_", output=tmp_path / "a.gpkg")[
        "output"
    ]
    summary = peas.summarise_zones(zones=first, map=change, output=tmp_path / "b.gpkg")["output"]
    fields = features(summary).fields
    np.testing.assert_allclose(fields["tree_net_m2"], [-250, 125, np.nan])
    np.testing.assert_allclose(fields["tree_net_pct"], [-10, 5, np.nan])
    np.testing.assert_allclose(fields["sealed_net_pct"], [10, 0, np.nan])
    text = text_of(peas.report_zones(zones=summary, report=tmp_path / "report.html")["report"])
    assert (
        "Tree cover fell by 125 m², or 2.5 percentage points. It fell only in West, by 10.0 points." in text
    )
    assert "Before. Tree cover is 25.0%" in text
    assert "1 West \N{MINUS SIGN}10.0" in text


def test_colours_add_up_to_the_count(wards, tmp_path):
    places = [at(5, 5), at(9, 5), at(13, 5), at(60, 5)]
    cars = save_layer(tmp_path / "cars.gpkg", places, colour=["white", "unsure", "Dark blue", ""])
    fields = features(
        peas.summarise_zones(zones=wards, cars=cars, output=tmp_path / "a.gpkg")["output"]
    ).fields
    assert fields["cars_unknown"].tolist() == [1, 1, 0]
    assert (
        sum(fields[f"cars_{colour}"] for colour in [*COLOURS, "unknown"]).tolist() == fields["cars"].tolist()
    )


def test_each_car_counts_for_the_nearest_street_within_the_distance(cover, tmp_path):
    lines = [[at(0, 10), at(200, 10)], [at(50, 0), at(50, 50)], [at(0, 900), at(80, 900)]]
    names = ["High Street", "Mill Lane", "Far Road"]
    streets = save_layer(
        tmp_path / "streets.gpkg", list(map(shapely.LineString, lines)), CRS.from_epsg(4326), name=names
    )
    cars = save_layer(
        tmp_path / "cars.gpkg", [at(20, 14), at(53, 11), at(51, 15), at(53, 13), at(20, 17), at(150, 6)]
    )
    scanned = save_layer(tmp_path / "scanned.gpkg", [box(0, 0, 200, 100)])
    given = {"cars": cars, "scanned": scanned, "map": cover, "distance": 5}
    summary = peas.summarise_zones(zones=streets, **given, output=tmp_path / "a.gpkg")["output"]
    fields = features(summary).fields
    assert fields["cars"].tolist() in ([4, 1, None], [3, 2, None])  # One car is as near to both.
    np.testing.assert_allclose(fields["cars_per_100m"][:2], fields["cars"][:2] / [2, 0.5], rtol=1e-4)
    assert fields["tree_m2"][0] == pytest.approx(500, rel=0.01)
    text = text_of(peas.report_zones(zones=summary, report=tmp_path / "report.html")["report"])
    assert "Cars per 100 m by street" in text
    assert "for the nearest street within 5 m" in text


def test_users_text_stays_text(tmp_path):
    names = ["<script>alert(1)</script>", r"$\frac{$ & 北区 {{ 7 * 7 }}"]
    tags = {"CLASSES": json.dumps({0: "other", 1: '"><img src=x>'})}
    mapped = save_raster(tmp_path / "<b>.tif", np.uint8(np.indices((40, 40))[1] > 9), tags=tags)
    zones = save_layer(tmp_path / "zones.gpkg", [box(0, 0, 10, 20), box(10, 0, 10, 20)], label=names)
    summary = peas.summarise_zones(zones=zones, map=mapped, prefix='<u>"', output=tmp_path / "a.gpkg")[
        "output"
    ]
    given = {"name_field": "LABEL", "title": "</title><i>Ours", "map": mapped}
    report = peas.report_zones(zones=summary, **given, report=tmp_path / "report.html")["report"]
    assert not re.search("<script|<img src=x|<u>|<i>|<b>.tif", Path(report).read_text())
    assert all(text in text_of(report) for text in [*names, "</title><i>Ours", "<b>.tif"])


def test_a_long_ranking_prints_only_its_ends(cover, tmp_path):
    zones = save_layer(tmp_path / "zones.gpkg", [box(5 * x, 5 * y, 5, 5) for x, y in np.ndindex(20, 10)])
    summary = peas.summarise_zones(zones=zones, map=cover, output=tmp_path / "a.gpkg")["output"]
    page = Path(peas.report_zones(zones=summary, report=tmp_path / "report.html")["report"]).read_text()
    printed, folded = page.partition("<details>")[::2]
    assert (printed.count("<td><bdi>"), folded.count("<td><bdi>")) == (24, 200)
    assert "176 more" in printed


def test_zones_that_are_no_summary_are_refused(wards, tmp_path):
    with pytest.raises(peas.InputError, match="Run 'Summarise by zone'"):
        peas.report_zones(zones=wards, report=tmp_path / "report.html")


@given(st.floats(10, 100))
def test_shares_that_are_two_points_apart_never_get_colours_that_are_far_apart(share):
    scale = sequential_scale(share, "", is_green=True)
    lower, higher = map(scale.colours.index, scale.colours_of(np.array([share - 2, share])))
    assert higher - lower <= 1
    assert scale.breaks[0] == 0 < share <= scale.breaks[-1]


@given(st.floats(0.5, 100))
def test_a_loss_is_never_green(points):
    (red, green, _, _), (gain_red, gain_green, _, _) = diverging_scale(points, "", True).colours_of(
        np.array([-points, points])
    )
    assert red > green
    assert gain_green > gain_red


@pytest.mark.parametrize("code", [0, 255])
def test_odd_classes_blank_maps_and_zones_without_a_shape_still_give_a_report(tmp_path, code):
    tags = {"CLASSES": json.dumps({0: "Unmapped", 1: "Trees"})} if code == 0 else None
    mapped = save_raster(tmp_path / "map.tif", np.full((20, 20), code, np.uint8), tags=tags, nodata=255)
    zones = save_layer(tmp_path / "zones.gpkg", [box(0, 0, 10, 10), shapely.Polygon(), at(3, 3)])
    summary = peas.summarise_zones(zones=zones, map=mapped, output=tmp_path / "a.gpkg")["output"]
    text = text_of(peas.report_zones(zones=summary, map=mapped, report=tmp_path / "report.html")["report"])
    assert ("Tree cover is 0.0%" if code == 0 else "3 zones were not mapped") in text
