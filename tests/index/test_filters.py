import datetime
import shutil

import numpy as np
import pytest

from comparative_sim.errors import InputError
from comparative_sim.index.filters import Filter, moment
from tests.index.helpers import Colours, Home, draw


@pytest.mark.parametrize(
  ("expected", "texts"),
  [
    ("2024-03-31", "2024-03-31|2024/3/31| 2024.03.31 |20240331|2024:03:31|31.3.2024|3/31/2024"),
    (
      "2024-03-31",
      "31 March 2024|Mar 31, 2024|31st of march 2024|31-Mar-2024|2024\u201303\u201331",
    ),
    ("2024-03-01", "2024-03|March 2024|3/2024|2024-03-01|1 Mar. 2024"),
    ("2024-01-01", "2024|1/1/2024|2024-01-01 12:00 am"),
    ("2024-03-31 18:30", "2024-03-31T18:30|2024:03:31 18:30:00|31 March 2024, 6:30 PM"),
  ],
)
def test_dates_as_people_type_them(expected, texts):
  assert {moment(text) for text in texts.split("|")} == {datetime.datetime.fromisoformat(expected)}


def test_ambiguous_and_unreadable_dates_are_refused():
  with pytest.raises(InputError, match="2 January 2024 or 1 February 2024"):
    Filter(after="01/02/2024")
  for text in ("31/3/24", "2024-02-30", "last week", "2024-03-31 25:00", "2024-03-31T10:00+02:00"):
    with pytest.raises(InputError, match="Cannot read"):
      Filter(before=text)
  with pytest.raises(InputError, match="No time is both"):
    Filter(after="2024-03-31", before=datetime.date(2024, 3, 31))


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
  home = Home(tmp_path_factory.mktemp("season"), Colours())
  for seed, (name, time, camera) in enumerate(
    [
      ("Nord/a", "2024:03:01 00:00:00", "Trap 1"), ("Nord/b", "2024:03:01 00:00:50", "Trap 1"),
      ("Nord/c", "2024:03:01 00:00:20", "Trap 12"), ("Nord/d", "0000:00:00 00:00:00", "Trap 1"),
      ("Nord/deep/e", "2024:03:01 00:00:10", "Trap 1"), ("Nordost/f", "2024:04:01 00:00:00", ""),
    ]
  ):  # fmt: skip
    draw(home / f"photos/{name}.jpg", seed, time=time, Model=camera)
  shutil.copy(home / "photos/Nord/a.jpg", home / "photos/Nordost/copy.jpg")
  home.update(preset="whole")
  return home.open().snapshot()


def test_what_a_filter_selects(snapshot):
  folder = snapshot.photographs([4])[0].photo.path.parent
  for keywords, expected, undated in [
    ({}, "abcdef", 0),
    ({"folder": "nord/"}, "abcde", 0),
    ({"folder": r".\Nord\deep"}, "e", 0),
    ({"folder": folder}, "e", 0),
    ({"folder": "Nordost"}, "af", 0),
    ({"camera": "trap 1"}, "abde", 0),
    ({"camera": "Trap"}, "abcde", 0),
    ({"after": "2024-03", "before": "2024-04"}, "abce", 1),
    ({"after": "2024-03-01 00:00:15", "camera": "12"}, "c", 0),
  ]:
    mask, count = snapshot.selected(Filter(**keywords))
    stems = "".join(each.photo.path.stem for each in snapshot.photographs(np.flatnonzero(mask)))
    assert (stems, count) == (expected, undated)
  assert snapshot.events.tolist() == [1, 1, 3, 4, 5, 6]
  assert snapshot.folders == ["Nord", "Nord/deep", "Nordost"]
  assert snapshot.cameras == ["Trap 1", "Trap 12"]
  assert snapshot.positions([6, 7, None, 1]).tolist() == [5, -1, -1, 0]


@pytest.mark.parametrize(
  ("keywords", "message"),
  [
    ({"folder": "Nrod"}, "folder 'Nrod'. The nearest known names are 'Nord'"),
    ({"camera": "Trip"}, "camera 'Trip'. The nearest known names are 'Trap 1'"),
    ({"folder": "Nord/deep", "camera": "Trap 12"}, "Nord/deep has no photograph from 'Trap 12'"),
    ({"after": "2025"}, "from 2024-03-01 00:00:00 to 2024-04-01 00:00:00, and 1 record no time"),
  ],
)
def test_a_filter_that_matches_nothing_says_why(snapshot, keywords, message):
  with pytest.raises(InputError, match=message):
    snapshot.selected(Filter(**keywords))
