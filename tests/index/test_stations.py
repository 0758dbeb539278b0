"""The table of stations, and times and cameras on their way through an index."""

import datetime
import shutil
import zoneinfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from comparative_sim.errors import InputError
from comparative_sim.index import catalogue, shifts, station_table
from comparative_sim.index.filters import Filter
from comparative_sim.index.shifts import ClockShift
from tests import clips
from tests.index.helpers import BOX, Colours, Home, digest_of, draw, judged

HOUR, DAY = 3600, 86400


def read(tmp_path, *lines):
  (path := tmp_path / "stations.csv").write_text("\n".join(lines), "utf-8")
  listed = ["north/left/a.jpg", "north/right/DCIM/100RECNX/a.jpg", "south/a.jpg"]
  return station_table.read(path, tmp_path / "photos", listed, None)


def cell(tmp_path, column, text):
  quoted = text.replace('"', '""')
  other = {"latitude": "longitude", "longitude": "latitude"}.get(column, "notes")
  ((_, row),) = read(tmp_path, f"folder;station;{other};{column}", f'south;S;1;"{quoted}"')
  return getattr(row, column)


@pytest.mark.parametrize(
  ("column", "expected", "texts"),
  [
    ("latitude", -9.125, "-9.125|-9,125|\u22129.125|9.125 S|S 9.125°|9.125° south|-9.125S"),
    ("latitude", -9.125, "9°07'30\"S|9° 7\u2032 30\u2033 S|9 7 30 S|S9°07.5'|-9:07:30"),
    ("longitude", -179.5, "179.5W|179°30' W"),
    ("longitude", 5, "5|+5.0|E 005|5.0E+00"),
    ("start", datetime.datetime(2024, 3, 25), "2024-03-25|25.03.2024|3/25/2024|Mon, 25 Mar 2024"),
    ("end", datetime.datetime(2024, 3, 25, 23, 59, 59), "2024-03-25|2024-03-25 00:00:00"),
    ("end", datetime.datetime(2024, 3, 25, 14, 30), "25/3/2024 2:30 PM|2024-03-25T14:30+02:00"),
    ("clock_shift", ClockShift(0, -5400), "-1:30|-01:30:00|-1h30m|-90 min|-1,5 hours|-PT1H30M"),
    ("clock_shift", ClockShift(0, -5400), "2024-03-10 21:30 -> 10 March 2024 20:00|-2h +30m"),
    ("clock_shift", ClockShift(84, DAY), "7y 1d|7 Years and 1 day|+7:0:1 0:0:0|P7Y1D|84 mo, 24:00"),
    ("clock_shift", None, "0|00:00:00|NA|-"),
    ("time_zone", datetime.timezone(datetime.timedelta(hours=5.5)), "+05:30|UTC+5:30|5,5|+0530"),
    ("time_zone", datetime.timezone(datetime.timedelta(hours=-5)), "-5|GMT -5|-05:00:00|-500"),
    ("time_zone", zoneinfo.ZoneInfo("America/New_York"), "America/New_York|america/new york"),
  ],
)  # fmt: skip
def test_cells_as_people_type_them(tmp_path, column, expected, texts):
  assert {text: cell(tmp_path, column, text) for text in texts.split("|")} == dict.fromkeys(
    texts.split("|"), expected
  )


@pytest.mark.parametrize(
  ("column", "message", "texts"),
  [
    ("latitude", "not a latitude", "91|9 E|-9 N|1013500|9°61'|9.5 30|nine"),
    ("start", "could be 2 January 2024 or 1 February", "01/02/2024"),
    ("end", "Cannot read", "2024|March 2024|25/03/24|45376"),
    ("clock_shift", "with its units", "1|-3600|2y 3m|1.5 months|-1 day, 23:00:00|999 years|soon"),
    ("time_zone", "not a time zone", "CST|+25|Panama City"),
  ],
)
def test_cells_that_are_wrong_or_ambiguous_are_refused(tmp_path, column, message, texts):
  for text in texts.split("|"):
    with pytest.raises(InputError, match=f"row 2: .*{message}"):
      cell(tmp_path, column, text)


def test_one_clear_date_settles_the_others_and_headers_are_forgiving(tmp_path):
  lines = "Survey 2024", "Station,Folder,Start date,End,Lat (WGS84),Long,Time zone"
  ((_, row),) = read(tmp_path, *lines, "S,south,01/02/2024,25/02/2024,1,2,UTC")
  assert (row.start, row.latitude, row.time_zone) == (
    datetime.datetime(2024, 2, 1),
    1,
    datetime.UTC,
  )


def test_ways_to_name_a_folder(tmp_path):
  (tmp_path / "photos/stolen").mkdir(parents=True)
  (left := tmp_path / "photos/north/left").mkdir(parents=True)
  for text in ("north/left", "North\\Left\\", "./north/left/", "/north/left", "photos/north/left"):
    assert read(tmp_path, "folder,station", f"{text},A")[0][0] == left
  for text, path in {
    left: left,
    ".": left.parents[1],
    "stolen": left.parents[1] / "stolen",
  }.items():
    assert read(tmp_path, "folder,station", f"{text},A")[0][0] == path


def test_all_faults_of_a_table_are_listed(tmp_path):
  rows = "nroth/left,A", "south,B,1,2", "south,C", "north,b,3,2", "north/left,D,1", "..,E"
  with pytest.raises(InputError) as caught:
    read(tmp_path, "folder,station,latitude,longitude", *rows)
  for part in (
    "row 2: there is no folder 'nroth/left'. The nearest known names are 'north/left'",
    "row 4: an earlier row gives this folder another station",
    "row 5: an earlier row puts 'B' at 1.0, 2.0",
    "row 6: a place needs both",
    "row 7: there is no folder '..'",
  ):
    assert part in str(caught.value)


@given(
  st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2100, 1, 1)),
  st.integers(-60, 60),
  st.integers(-(10**6), 10**6),
)
def test_a_shift_is_what_pandas_adds(time, years, seconds):
  time = time.replace(day=min(time.day, 28), microsecond=0)
  shift = shifts.parse(f"{years:+} years {seconds:+} s") or ClockShift()
  expected = pd.Timestamp(time) + pd.DateOffset(years=years) + pd.Timedelta(seconds=seconds)
  assert shift.applied(np.array([time], "M8[s]")).item() == expected


TABLE = """folder,station,latitude,longitude,start,end,clock_shift,time_zone
site/left,Ridge,9.1,-79.8,2024-03-01,2024-03-10,,America/Panama
site/right,ridge,9.1,-79.8,2024-03-05,2024-03-20,+7 years,
stolen,Creek,,,2024-03-01 12:00,2024-03-02,,-5
"""


@pytest.fixture
def paired(tmp_path):
  home = Home(tmp_path, Colours())
  draw(home / "photos/site/left/a.jpg", 0, time="2024:03:10 21:00:00")
  draw(home / "photos/site/right/DCIM/100RECNX/a.jpg", 1, time="2017:03:10 21:00:05")
  draw(home / "photos/other/a.jpg", 2, time="2024:03:10 21:00:00")
  (home / "photos/stolen").mkdir()
  (home / "stations.csv").write_text(TABLE)
  return home


def test_the_index_keeps_its_table(paired):
  paired.update(preset="whole", stations=paired / "stations.csv")
  paired.update()
  (paired / "all").mkdir()
  shutil.move(paired / "photos", paired / "all/2024")
  paired.update("all/2024")
  paired.update("all")
  snapshot = paired.open().snapshot()
  ridge = snapshot.photographs(np.flatnonzero(snapshot.selected(Filter(station="ridge"))[0]))
  assert sorted(str(each.time) for each in ridge) == ["2024-03-10 21:00:00", "2024-03-10 21:00:05"]
  assert len({(each.station, each.event) for each in ridge}) == 1
  assert snapshot.selected(Filter(after="2024"))[0].all()
  with pytest.raises(InputError, match="nearest known names are 'Ridge'"):
    snapshot.selected(Filter(station="Rdige"))
  found = {each.name: each for each in snapshot.timeline.every_station()}
  assert {name: each.trap_days for name, each in found.items()} == {
    "2024/other": None, "Creek": 1.5, "Ridge": 20,
  }  # fmt: skip
  assert found["Ridge"].folders == ("2024/site/left", "2024/site/right")
  assert [str(found[name].time_zone) for name in ("Ridge", "Creek")] == [
    "America/Panama", "UTC-05:00",
  ]  # fmt: skip
  assert snapshot.notes() == []

  (paired / "all/2024/site/left").rename(paired / "all/2024/site/west")
  paired.update("all")
  assert "2024/site/left, which has gone" in paired.open().snapshot().notes()[0]
  paired.update("all", stations=pd.DataFrame({"folder": ["."], "station": [1]}))
  assert set(paired.open().snapshot().stations) == {"1"}


def test_a_wrong_table_stops_before_anything_is_made(paired):
  (paired / "stations.csv").write_text(TABLE.replace("site/left", "site/lfet"))
  with pytest.raises(InputError, match="'site/left'"):
    paired.update(preset="whole", stations=paired / "stations.csv")
  assert not (paired / "my.index").exists()


def test_what_an_earlier_release_read_is_read_again_and_nothing_else_changes(paired):
  cut = draw(paired / "photos/other/cut.jpg", 3)
  content = cut.read_bytes()
  cut.write_bytes(content[:100])
  paired.update(preset="whole")
  index = paired.open()
  index.mark("fox", digest_of(index, "other/a.jpg"), BOX, "right")
  marks, expected = judged(index), index.snapshot().times.tolist()
  with catalogue.Catalogue(paired / "my.index").writing() as database:
    database.execute("UPDATE files SET reading = NULL, time = NULL, camera = 'wrong'")
  (paired / "photos/site/left/a.jpg").rename(paired / "photos/site/left/b.jpg")
  assert paired.update().described == 0
  assert (judged(index), index.snapshot().times.tolist()) == (marks, expected)
  assert index.snapshot().cameras == []

  cut.write_bytes(content[:-500])
  done = paired.update()
  assert (done.photographs, done.skipped, list(done.damaged)) == (4, {}, ["other/cut.jpg"])
  assert "other/cut.jpg,It is damaged" in done.table.read_text()


def test_the_time_in_the_sidecar_of_a_copy_or_a_clip_counts(paired):
  shutil.copy(paired / "photos/other/a.jpg", copy := paired / "photos/other/a copy.jpg")
  copy.with_suffix(".xmp").write_text(
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
    'xmlns:exif="http://ns.adobe.com/exif/1.0/" exif:DateTimeOriginal="2025-01-02T03:04"/>'
    "</rdf:RDF>"
  )
  clips.write(paired / "photos/other/b.avi", clips.walk(6))
  shutil.copy(copy.with_suffix(".xmp"), paired / "photos/other/b.avi.xmp")
  paired.update(preset="whole")
  snapshot = paired.open().snapshot()
  found = snapshot.photographs(np.flatnonzero(snapshot.stations == "other"))
  assert {each.photo.id for each in found} == {"other/a.jpg", "other/b.avi"}
  assert {str(each.time) for each in found} == {"2025-01-02 03:04:00"}


def test_the_missing_part_of_a_frame_is_not_taken_for_an_animal(tmp_path, tiny_presets):
  scene = np.random.default_rng(0).integers(0, 99, (60, 80, 3), np.uint8)
  (tmp_path / "photos").mkdir()
  for n in range(4):
    frame, exif = Image.fromarray(scene).resize((320, 240)), Image.Exif()
    frame.paste("orange", (70 * n, 50, 70 * n + 40, 90))
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"2024:03:10 21:00:0{n}"}
    frame.save(path := tmp_path / f"photos/{n}.jpg", exif=exif)
  path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
  home = Home(tmp_path, None)
  home.update(preset="default")
  snapshot = home.open().snapshot()
  assert np.isnan(snapshot.motion["weight"]).tolist() == [False, False, False, True]
  assert set(snapshot.events) == {1}
