"""Events, stations and clocks, from the names and times of files alone."""

import datetime
import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from comparative_sim.index.roots import Root
from comparative_sim.index.shifts import ClockShift
from comparative_sim.index.stations import Deployment
from comparative_sim.index.timeline import Files, Timeline

START = np.datetime64("2024-03-10T21:00:00")
HOUR, DAY = 3600, 86400


def timeline(frames, table=(), cameras="Acme", clips=None):
  """`frames` has each photograph's files, as "a.jpg|copy.jpg", and its seconds or its date."""
  paths = [name.split("|") for name in frames]
  files = [(n, each[0]) for n, each in enumerate(paths)]
  files += [(n, name) for n, each in enumerate(paths) for name in each[1:]]
  times = [START + t if isinstance(t, int) else np.datetime64(t) for t in frames.values()]
  return Timeline(
    np.arange(len(frames)) + 1,
    np.array(times, "M8[s]"),
    [cameras] * len(frames) if isinstance(cameras, str) else cameras,
    np.array(clips or [0] * len(frames), int),
    np.zeros(len(frames), int),
    Files(np.array([n for n, _ in files], int), [1] * len(files), [f.encode() for _, f in files]),
    {1: Root(Path("/no/such/photos"), "")},
    table,
  )


def card(times, folder="site"):
  return {f"{folder}/IMG_{n:04}.JPG": time for n, time in enumerate(times)}


def count(frames, **keywords):
  return len(set(timeline(frames, **keywords).events))


def test_no_photographs():
  found = timeline({})
  assert (len(found.events), found.warnings(), found.every_station()) == (0, [], [])


@pytest.mark.parametrize(
  ("folders", "stations"),
  [
    ("a/DCIM/100EK113 a/DCIM/101EK113 a", "a a a"),
    ("a/100RECNX a/117RECNX b/100RECNX", "a a b"),
    ("a/100ABCDE a/101ABCDE a/dcim/Camera", "a a a"),
    ("DCIM/100_BTCF DCIM/101_BTCF", "photos photos"),
    ("101NORTH 102SOUTH 20240310 20240311", "101NORTH 102SOUTH 20240310 20240311"),
    ("DCIM/north DCIM/south", "DCIM/north DCIM/south"),
    ("a/DCIM/100RECNX a/DCIM(2)/100RECNX", "a a/DCIM(2)"),
    ("100MEDIA photos", ". photos"),
  ],
)
def test_a_station_is_a_folder_less_the_cards_own(folders, stations):
  found = timeline({f"{folder}/{n}.jpg": n for n, folder in enumerate(folders.split())})
  assert found.stations.tolist() == stations.split()
  expected = [stations.split().index(name) for name in stations.split()]
  assert (found.events - 1).tolist() == expected
  assert len(set(found.viewpoints)) == len(set(expected))


@pytest.mark.parametrize(
  ("names", "events", "stations"),
  [
    ("fox/0 cat/1|fox/1 cat/2|fox/2 fox/3", [1, 1, 1, 1], "fox fox fox fox"),
    ("fox/0 fox/1 cat/2|fox/2 cat/3", [1, 1, 1, 1], "fox fox fox fox"),
    ("top/a|north/0 north/1 top/b|south/0 south/1", [1, 1, 3, 3], "north north south south"),
    ("all/a|north/0 all/b|north/1 all/c|south/0 all/d|south/1", [1, 1, 3, 3], None),
  ],
)
def test_copies_split_no_burst_and_join_no_sites(names, events, stations):
  found = timeline({name: n for n, name in enumerate(names.split())})
  assert found.events.tolist() == events
  assert found.stations.tolist() == (stations or "north north south south").split()


@given(st.lists(st.tuples(st.integers(0, 1), st.none() | st.integers(0, 400)), max_size=20))
def test_events_are_chains_of_frames_that_are_close_in_time(frames):
  expected = list(range(1, len(frames) + 1))
  for _, (a, one), (b, other) in itertools.product(frames, enumerate(frames), enumerate(frames)):
    if None not in (one[1], other[1]) and one[0] == other[0] and abs(one[1] - other[1]) <= 60:
      expected[a] = min(expected[a], expected[b])
  named = {f"{site}/{n}.jpg": "NaT" if t is None else t for n, (site, t) in enumerate(frames)}
  assert timeline(named).events.tolist() == expected


IRREGULAR = np.cumsum(np.random.default_rng(0).integers(1, 50, 400)).tolist()


@pytest.mark.parametrize(
  ("seconds", "events"),
  [
    (range(0, 240, 2), 1),
    (IRREGULAR, 1),
    ([n // 10 for n in range(300)], 1),
    ([n // 40 * 60 for n in range(120)], 1),
    (range(0, HOUR, 30), 120),
    (range(0, 2 * HOUR, 2), HOUR),
    ([60 * (n // 3) + n % 3 for n in range(300)], 100),
    ([30 * n + n % 2 for n in range(120)], 120),
    ([*range(0, HOUR, 30), 610, 611, 612], 121),
    ([0] * 40, 40),
  ],
  ids=[
    "long visit", "grazing for hours", "ten a second", "no seconds", "time lapse", "rapid lapse",
    "lapse of bursts", "jitter", "lapse and a trigger", "stopped clock",
  ],
)  # fmt: skip
def test_a_long_visit_is_one_event_but_a_time_lapse_is_not(seconds, events):
  assert count(card(seconds)) == events


def test_a_clip_is_one_event_and_joins_the_stills_of_its_trigger():
  frames = {"a/1.jpg": 0, "a/2.avi": 3, "a/3.avi": "NaT", "a/3.avi ": "NaT", "a/4.avi": "NaT"}
  found = timeline(frames, cameras=["Acme", "", "", "", ""], clips=[0, 1, 2, 2, 3])
  assert found.events.tolist() == [1, 1, 3, 3, 5]


@pytest.mark.parametrize(
  ("times", "wrong"),
  [
    ([0, DAY, "1992-01-01T00:05", "1992-01-02T00:05"], [2, 3]),
    ([0, "2017-06-05", "2017-06-09", 9 * DAY], [1, 2]),
    ([0, "2024-01-01T00:01", "2024-02-10", "2024-03-20", 100 * DAY], [1, 2, 3]),
    (["2000-12-24", "2001-01-01T00:07", "2001-06-01"], []),
    ([0, "2017-01-01", "2017-03-01", "2017-01-01T00:09", "2017-02-01"], [1, 2, 3, 4]),
    (["1970-01-01T00:07"], [0]),
    (["2000-01-01T00:07", "2000-04-01"], [0, 1]),
    (["2017-01-01T12:00", 0, DAY], [0]),
    ([0, "2100-01-05"], [1]),
    ([0, -HOUR, DAY], []),
    (["2024-01-01T00:07", 0], []),
    (["1975-06-01", "2019-06-01", 0], []),
    ([0, "2019-06-01", DAY, "2021-08-01"], []),
  ],
)
def test_which_times_are_not_believed(times, wrong):
  found = timeline(card(times))
  assert np.flatnonzero(np.isnat(found.times)).tolist() == wrong
  assert len(found.warnings()) == bool(wrong)


def test_unrelated_names_say_nothing_of_the_clock():
  for other in ("site/owl.JPG", "site/IMG_0500.JPG"):
    assert not timeline({"site/IMG_0001.JPG": 0, other: "2019-06-01"}).warnings()


def test_a_reset_is_reported_and_its_bursts_stay_bursts():
  found = timeline(card([0, "1992-01-01T00:05:00", "1992-01-01T00:05:01", "1992-01-03", "NaT"]))
  assert found.events.tolist() == [1, 2, 2, 4, 5]
  assert found.warnings() == [
    "The clock of the camera at site was reset: it says 1992-01-01 00:05:00. The time of 3 "
    "photographs is not believed (site/IMG_0001.JPG to site/IMG_0003.JPG)."
  ]
  assert found.note(slice(None)) == (
    "1 photograph has no time, so it counts as an event. 3 photographs have no date, since the "
    "camera's clock was wrong."
  )
  assert found.note(np.array([0])) == ""


def test_a_station_joins_cameras_once_their_clocks_are_shifted():
  frames = card([0, 1], "s/left") | card(["1970-01-01T00:07:10"], "s/right") | card([2], "t")
  shift = ClockShift(0, int((START - np.datetime64("1970-01-01T00:07:00")).astype(int)))
  table = [Deployment(1, "s/", "S"), Deployment(1, "s/right/", "S", clock_shift=shift)]
  found = timeline(frames, table)
  assert (found.times - START).astype(int).tolist() == [0, 1, 10, 2]
  assert (found.events.tolist(), len(set(found.viewpoints))) == ([1, 1, 1, 4], 3)
  assert (found.stations.tolist(), found.warnings()) == (["S", "S", "S", "t"], [])


def test_working_dates_vouch_for_a_time_and_expose_a_wrong_one():
  dates = {"start": datetime.datetime(2000, 1, 1), "end": datetime.datetime(2000, 2, 1)}
  found = timeline(card(["2000-01-01T09:00", 0]), [Deployment(1, "", "", **dates)])
  assert (found.stations.tolist(), np.isnat(found.times).any()) == (["site", "site"], False)
  (warning,) = found.warnings()
  assert "1 photograph has a time outside the working dates of site" in warning
