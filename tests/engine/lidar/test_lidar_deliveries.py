"""Every tile of a delivery is read or named, and two dates are never read as one."""

import datetime
import gzip
import json
import zipfile

import laspy
import numpy as np
import pytest
from files import NORTH, WEST, pixels, save_points, take

import peas_qgis as peas

YEAR_S = 365 * 86_400
FLOWN_S = 3e8  # adjusted GPS time, in 2021


def scan(seed=0, tree=True, flown_s=0.0):
    """A flight over 60 m of ground with a house in the west and perhaps a tree in the east."""
    rng = np.random.default_rng(seed)
    east, south = rng.uniform(0, 60, (2, 20_000))
    house = (np.abs(east - 15) < 7) & (np.abs(south - 30) < 5)
    crown = tree & (np.hypot(east - 45, south - 30) < 7)
    z = 50 + 6 * house + crown * rng.uniform(6, 10, len(east))
    return {"x": WEST + east, "y": NORTH - south, "z": z, "gps_time": np.full(len(east), flown_s)}


def save(path, points, written=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_points(path, **points)
    if written:
        cloud = laspy.read(path)
        cloud.header.creation_date = datetime.date(written, 6, 1)
        cloud.write(path)
    return path


def halves(folder, suffix=".laz"):
    points = scan()
    west = points["x"] < WEST + 30
    return save(folder / f"west{suffix}", take(points, west)), save(
        folder / f"east{suffix}", take(points, ~west)
    )


def pack(path, *files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for file in files:
            archive.write(file, f"tiles/{file.name}")
            archive.writestr(f"__MACOSX/tiles/._{file.name}", "attributes")
            file.unlink()
    return path


def index(*hrefs):
    return json.dumps({"features": [{"properties": {}, "assets": {"data": {"href": h}}} for h in hrefs]})


@pytest.fixture
def label(tmp_path):
    return lambda points: pixels(peas.lidar_labels(points=points, output=tmp_path / "labels.tif")["output"])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    labels = pixels(
        peas.lidar_labels(points=save(folder / "a.las", scan()), output=folder / "a.tif")["output"]
    )
    assert labels[0, 60, [30, 90]].tolist() == [2, 1]
    return labels


@pytest.mark.parametrize(("suffix", "method"), [(".laz", zipfile.ZIP_STORED), (".las", zipfile.ZIP_DEFLATED)])
def test_a_zipped_survey_is_read(tmp_path, label, clean, suffix, method):
    assert (label(pack(tmp_path / "survey.ZIP", *halves(tmp_path, suffix), method=method)) == clean).all()


def test_a_folder_gives_its_zipped_tiles_and_passes_over_its_documents(tmp_path, label, clean):
    west, _ = halves(tmp_path)
    pack(tmp_path / "west.zip", west)
    (tmp_path / "report.pdf").write_text("The flight report")
    pack(tmp_path / "documents.zip", tmp_path / "report.pdf")
    (tmp_path / "metadata.xml.gz").write_bytes(gzip.compress(b"<metadata/>"))
    assert (label(tmp_path) == clean).all()


def test_a_linked_folder_gives_its_tiles(tmp_path, label, clean):
    west, _ = halves(tmp_path / "survey")
    (tmp_path / "elsewhere").mkdir()
    west.rename(tmp_path / "elsewhere" / west.name)
    (tmp_path / "survey" / "more").symlink_to(tmp_path / "elsewhere")
    assert (label(tmp_path / "survey") == clean).all()


def test_a_tile_that_is_packed_in_another_way_is_named_until_it_is_unpacked(tmp_path, label, clean):
    west, _ = halves(tmp_path, ".las")
    content = west.read_bytes()
    (tmp_path / "west.las.gz").write_bytes(gzip.compress(content))
    assert (label(tmp_path) == clean).all()
    west.unlink()
    with pytest.raises(peas.InputError, match=r"west.las.gz is packed .* Unpack it"):
        label(tmp_path)


def test_a_zip_inside_a_zip_and_a_zip_cut_short_are_named(tmp_path, label):
    west, _ = halves(tmp_path)
    outer = pack(tmp_path / "outer.zip", pack(tmp_path / "inner.zip", west))
    with pytest.raises(peas.InputError, match="inner.zip cannot be read inside .*outer.zip. Unzip it"):
        label(tmp_path)
    outer.write_bytes(outer.read_bytes()[:1000])
    with pytest.raises(peas.InputError, match="outer.zip is cut short"):
        label(tmp_path)


def test_a_vpz_is_read_and_a_tile_that_it_misses_is_named(tmp_path, label, clean):
    west, _ = halves(tmp_path / "tiles")
    with zipfile.ZipFile(tmp_path / "survey.vpz", "w") as archive:
        archive.writestr("survey.vpc", index("./tiles/west.laz", "./tiles/east.laz"))
    assert (label(tmp_path / "survey.vpz") == clean).all()
    west.unlink()
    with pytest.raises(peas.InputError, match="west.laz, which does not exist"):
        label(tmp_path / "survey.vpz")


def test_a_vpc_of_addresses_is_refused_without_quoting_them(tmp_path, label):
    # pragma: allowlist nextline secret
    (tmp_path / "remote.vpc").write_text(index("https://me:hunter2@tiles.invalid/a.copc.laz?sig=hunter3"))
    with pytest.raises(peas.InputError, match="addresses are not read") as refusal:
        label(tmp_path / "remote.vpc")
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize(
    ("names", "flown_s", "written"),
    [
        (("a.laz", "b.laz"), (FLOWN_S, FLOWN_S + 2 * YEAR_S), (None, None)),
        (("2015/a.laz", "2024/a.laz"), (0, 0), (None, None)),
        (("town_20150412.laz", "town_20240501.laz"), (0, 0), (None, None)),
        (("old/a.laz", "new/a.laz"), (5000, 6000), (2015, 2024)),
    ],
    ids=["GPS times", "folders", "names", "headers"],
)
def test_two_dates_on_the_same_ground_are_refused(tmp_path, label, names, flown_s, written):
    for number in range(2):
        save(tmp_path / names[number], scan(number, number == 0, flown_s[number]), written[number])
    with pytest.raises(peas.InputError, match="same ground at different dates. Give `points`"):
        label(tmp_path)


def test_flight_lines_are_one_survey_even_if_their_numbers_look_like_years(tmp_path, label, clean):
    save(tmp_path / "line_2015.laz", scan(0, flown_s=FLOWN_S))
    save(tmp_path / "line_2016.laz", scan(1, flown_s=FLOWN_S + YEAR_S / 12))
    assert (label(tmp_path) == clean).mean() > 0.99


@pytest.mark.parametrize("buffer_m", [0, 10])
def test_tiles_of_two_dates_may_adjoin_or_share_a_buffer(tmp_path, label, clean, buffer_m):
    for year, side in enumerate((-1, 1)):
        points = scan(flown_s=FLOWN_S + year * YEAR_S)
        save(tmp_path / f"{2020 + year}.laz", take(points, side * (points["x"] - WEST - 45) > -buffer_m))
    assert (label(tmp_path) == clean).all()
