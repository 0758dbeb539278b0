"""A sweep's cells are what a search under each setting would measure."""

import csv

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

import comparative_sim as cs
from comparative_sim.search import sweep
from tests.search import world

QUERIES = [cs.Query(f"{f}0", f"{f}1", use_name=False) for f in "abc"]
GRID = {"search.likeness": [0.0, 2.0], "search.dimensions": [12, 256]}


@pytest.fixture(scope="module")
def tags(built_species, tmp_path_factory):
  path = tmp_path_factory.mktemp("truth") / "tags.csv"
  names = (photo.id for _, photo in built_species.photos(0, -1))
  path.write_text("image,name\n" + "".join(f"{name},{name[:2]}\n" for name in names))
  return path


def photo_ap(ranking):
  is_right = [name == ranking.category for name in world.species_of(ranking.hits)]
  return average_precision_score(is_right, [hit.score for hit in ranking.hits])


def test_each_cell_is_scikit_learns_measure_of_that_search(built_species, tags, tmp_path):
  sweep.write(tmp_path / "sweep.csv", built_species.sweep(QUERIES, tags, GRID))
  with (tmp_path / "sweep.csv").open(encoding="utf-8-sig") as file:
    rows = list(csv.DictReader(file))
  configs = [{key: type(GRID[key][0])(row[key]) for key in GRID} for row in rows]
  assert len({tuple(each.values()) for each in configs}) == 4
  rankings = (built_species.search_all(QUERIES, top=999, config=each) for each in configs)
  expected = np.array([[*map(photo_ap, each)] for each in rankings])
  assert np.ptp(expected.mean(1)) > 0.05
  assert [float(row["photo_ap"]) for row in rows] == pytest.approx(expected.mean(1), abs=1e-5)
  errors = stats.sem(expected - expected[expected.mean(1).argmax()], 1)
  assert [float(row["gap_error"]) for row in rows] == pytest.approx(errors, abs=1e-5)
  assert {(row["box_ap"], row["categories"]) for row in rows} == {("", "3")}


def test_alone_a_category_has_no_rivals(built_species, tags):
  queries, grid = [QUERIES[0], cs.Query("a2"), cs.Query("a3")], {"search.likeness": [2]}
  (together,), (alone,) = (
    built_species.sweep(queries, tags, grid, alone=alone) for alone in (False, True)
  )
  (expected,) = built_species.search_all(queries[:1], top=999, config=alone.values)
  assert alone.measures[0].photo_ap == pytest.approx(photo_ap(expected))
  assert together.measures[0].photo_ap > alone.measures[0].photo_ap


@pytest.mark.parametrize(
  ("queries", "grid", "message"),
  [
    (QUERIES, {"seed": [0]}, "not a setting of search"),
    (QUERIES, {"search.crop_csot": [0]}, "no config key"),
    (QUERIES, {"search.lead": range(40), "search.found": range(40)}, "1,600 cells"),
    ([cs.Query("serval")], GRID, "truth has no 'serval'"),
    (
      [cs.Query("a0", use_name=False), cs.Query("serval")],
      {"search.lead": [0]},
      "nothing to go on",
    ),
  ],
)
def test_a_bad_sweep_gets_one_message(built_species, tags, queries, grid, message):
  with pytest.raises(cs.InputError, match=message):
    built_species.sweep(queries, tags, grid)
