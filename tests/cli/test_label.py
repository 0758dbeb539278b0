"""`label` and `export --predicted` on the command line."""

import pytest

import comparative_sim as cs
from tests.index.helpers import draw


@pytest.fixture
def flags(tmp_path):
  for number in range(12):
    draw(tmp_path / f"photos/{'north' if number < 9 else 'south'}/{number:02}.png", number)
  index = cs.Index.build(tmp_path / "photos", tmp_path / "my.index", preset="whole")
  index.ask(cs.Query("genet"))
  for digest, photo in index.photos(0, 3):
    index.mark("serval", digest, (0, 0, photo.width, photo.height), "right")
  index.confirm([digest for digest, _ in index.photos(3, 5)], "serval", False)
  return {"index": index.path, "out": tmp_path / "out"}


def test_it_says_what_python_finds(cli, results, flags):
  said = cli.label(**flags)
  genet, serval = cs.Index(flags["index"]).label().categories
  assert [row["decision"] for row in results(flags["out"]).rows("labels.csv")] == [
    *genet.decisions,
    *serval.decisions,
  ]
  assert (
    f"genet: {genet.count.sentence}" in said and "Confirmed:  3 photographs in 3 visits" in said
  )
  assert f"({serval.count.low} to {serval.count.high})" in said


def test_filters_and_thresholds(cli, results, flags):
  lenient = {"config.label.yes": 0, "config.label.no": 0, "folder": "south", "category": "Serval"}
  cli.label(**flags, **lenient)
  rows = results(flags["out"]).rows("labels.csv")
  assert [(row["image"][:5], row["decision"]) for row in rows] == [("south", "yes")] * 3
  assert "0 annotations and 3 predictions" in cli.export(
    format="csv", predicted=True, **flags, **lenient
  )


@pytest.mark.parametrize(
  ("wrong", "message"),
  [
    ({"after": "03/04/2024"}, "could be"),
    ({"camera": "Nikon"}, "No photograph is from"),
    ({"category": "lynx"}, "no category 'lynx'"),
    ({"config.label.yes": 70}, "from 0 to 1"),
  ],
)
def test_bad_input_leaves_the_earlier_table(cli, results, flags, wrong, message):
  cli.label(**flags)
  before = results(flags["out"]).files()
  assert message in cli.refusal("label", **flags, **wrong)
  assert results(flags["out"]).files() == before
