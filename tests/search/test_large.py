"""The first pass of a large index, against scoring everything. Small indexes are called large."""

import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.search import levels, ranking, retrieval, scoring, shortlisting
from tests.search import world

TOP = 8


@pytest.fixture(autouse=True)
def all_are_large(monkeypatch):
  monkeypatch.setattr(levels, "MOST_HELD", dict.fromkeys(levels.MOST_HELD, 0))
  monkeypatch.setattr(retrieval, "_PHOTOGRAPHS", 2 * TOP)


def both(index, query, allowed=None, top=TOP):
  """Returns the quick hits and the exact ones."""
  (search,) = index.learn([query])
  allowed = np.ones(len(index), bool) if allowed is None else allowed
  rankings = (ranking.ranking(search, top, allowed, exact=exact) for exact in (False, True))
  return [[(hit.photo.id, hit.box) for hit in each.hits] for each in rankings]


@pytest.mark.parametrize(
  "query",
  [cs.Query("c0"), cs.Query("c0", like="c1"), cs.Query(world.UNKNOWN, like="c1", use_name=False)],
)
def test_the_best_hits_are_those_of_exact_scoring(species, query):
  quick, exact = both(species, query)
  assert quick == exact
  world.mark(species, query.category, "right", "h2", 2)
  quick, exact = both(species, query)
  assert quick == exact


def test_a_filter_applies_before_the_cut(species):
  quick, exact = both(species, cs.Query("c0"), np.arange(len(species)) % 4 == 0, top=4)
  assert quick == exact


def test_asking_for_more_reaches_every_photograph_and_keeps_the_first_hits(species):
  first, every = (species.search("c0", top=top).hits for top in (TOP, len(species)))
  assert every[:TOP] == first
  assert len({hit.digest for hit in every}) == len(species)
  assert (np.diff([hit.score for hit in every]) <= 0).all()


def test_boxes_are_shortlisted_too(scenes, monkeypatch):
  monkeypatch.setattr(retrieval, "_PHOTOGRAPHS", 6)
  quick, exact = both(scenes, cs.Query("cat", like="dog"), top=3)
  assert quick == exact


def test_a_shortlisted_photograph_is_judged_by_views_that_no_scan_reached(scenes):
  (search,) = scenes.learn([cs.Query("cat", like="dog")])
  category, positions = search.category, np.arange(len(scenes))
  boxes, views = category.levels["boxes"], category.levels["views"]
  unreached = np.full(len(views), -1e3, np.float32)
  guesses = shortlisting._together(category, positions, boxes.numbers(positions), unreached)
  exact = scoring.of_photographs(category, positions).scores.max(1)
  np.testing.assert_allclose(guesses, exact, atol=1e-3)


def test_stored_codes_serve_new_photographs_and_models_and_may_be_damaged(species, tmp_path):
  species.ask(query := cs.Query("c0", like="c1"))
  species.export("model", model := tmp_path / "saved")
  photos = world.save(tmp_path / "photos", world.SPECIES[4:24], range(10, 14))
  given = {"path": tmp_path / "new.index", "encoder": world.Network()}
  cs.Index.build(photos, preset="whole", **given)
  (codes,) = (given["path"] / "cache").iterdir()
  stored = codes.read_bytes()
  quick, exact = both(cs.Index(model=model, **given), query)
  assert quick == exact
  assert codes.read_bytes() == stored

  world.save(photos, ["p3"], [20])
  assert cs.Index.build(photos, **given).search("p3").hits[0].photo.id == "p3-20.png"
  codes.write_bytes(stored[:-99])
  assert cs.Index(**given).search("p3").hits[0].photo.id == "p3-20.png"
