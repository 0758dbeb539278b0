"""A large index, against scoring everything in memory. Small indexes are called large."""

import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.search import boxes, ranking, retrieval, table, views
from tests.search import world

TOP = 8


@pytest.fixture
def enlarge(monkeypatch):
  def enlarge():
    monkeypatch.setattr(views, "MOST_HELD", 0)
    monkeypatch.setattr(boxes, "MOST_HELD", 0)
    monkeypatch.setattr(boxes, "_SCANNED", 64)
    monkeypatch.setattr(retrieval, "_BLOCK", 4)
    monkeypatch.setattr(table, "_FEW", 2)

  return enlarge


def both(index, query, allowed=None, top=TOP):
  """Returns the quick hits and the exact ones."""
  (search,) = index.learn([query])
  allowed = np.ones(len(index), bool) if allowed is None else allowed
  rankings = (ranking.ranking(search, top, allowed, exact=exact) for exact in (False, True))
  return [[(hit.photo.id, hit.box) for hit in each.hits] for each in rankings]


@pytest.mark.parametrize("words", [{}, {"like": "c1", "use_name": False}], ids=str)
def test_every_view_gets_its_exact_score(species, enlarge, words):
  held = cs.Index(species.path, encoder=world.Network())
  world.scores(held, "c0")
  enlarge()
  for name in ("", "h2", "k1"):  # Each mark adds a kernel column to those that are kept.
    world.mark(species, "c0", "right", name, 2 * bool(name))
    expected = world.scores(held, "c0", **words)
    assert world.scores(species, "c0", **words) == pytest.approx(expected, abs=0.05)
  assert list(species.cache_folder.iterdir())


def test_asking_for_more_reaches_every_photograph_and_keeps_the_first_hits(scenes, enlarge):
  enlarge()
  first, every = (scenes.search("cat", top=top).hits for top in (TOP, 3 * len(scenes)))
  assert every[:TOP] == first
  assert len({hit.digest for hit in every}) == len(scenes)
  assert (np.diff([hit.score for hit in every]) <= 0).all()


@pytest.mark.parametrize("step", [1, 2])
def test_boxes_are_scored_only_where_they_can_win(scenes, enlarge, monkeypatch, step):
  enlarge()
  monkeypatch.setattr(retrieval, "_BLOCK", 1)  # A larger one would round the count up.
  scored, original = [], retrieval.scored
  monkeypatch.setattr(retrieval, "scored", lambda s, p: (scored.append(len(p)), original(s, p))[1])
  allowed = np.arange(len(scenes)) % step == 0
  quick, exact = both(scenes, cs.Query("cat", like="dog"), allowed, top=2)
  assert quick == exact
  assert sum(scored[:-1]) < allowed.sum() == scored[-1]


def test_stored_rows_follow_new_photographs_and_may_be_damaged(enlarge, tmp_path):
  enlarge()
  photos = world.save(tmp_path / "photos", world.SPECIES[4:24], range(4))
  given = {"path": tmp_path / "new.index", "encoder": world.Network()}
  cs.Index.build(photos, preset="whole", **given)
  world.save(photos, ["p3"], [20])
  assert cs.Index.build(photos, **given).search("p3").hits[0].photo.id == "p3-20.png"
  (rows,) = (given["path"] / "cache").iterdir()
  rows.write_bytes(rows.read_bytes()[:-99])
  assert cs.Index(**given).search("p3").hits[0].photo.id == "p3-20.png"


def test_damaged_codes_are_made_again(scenes, enlarge):
  enlarge()
  expected = scenes.search("cat", top=3).hits
  codes = scenes.cache_folder / "boxes.codes"
  codes.write_bytes(codes.read_bytes()[:-99])
  assert cs.Index(scenes.path).search("cat", top=3).hits == expected
