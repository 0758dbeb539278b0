"""Labels, counts and questions read the score by which a search ranks."""

import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.search import boxes

QUERIES = [cs.Query("cat", like="dog"), cs.Query("fox")]


def by_search(index, scores):
  """Returns each photograph's best hit [P, C], given that something is there."""
  found = np.zeros_like(scores.frames)
  for column, search in enumerate(scores.searches):
    for hit in index.search(search.name, top=3 * len(index), keep_confirmed=True).hits[::-1]:
      (position,) = scores.snapshot.positions([index.photograph(hit.digest).number])
      found[position, column] = hit.score + search.doubt[position]
  return found


@pytest.fixture
def marked(scenes):
  """Returns the index, and the positions of its photographs that have no mark."""
  for query in QUERIES:
    scenes.ask(query)
  hits = [*{hit.digest: hit for hit in scenes.search("cat", top=30).hits}.values()][:4]
  for hit, verdict in zip(hits, ("right", "wrong") * 2, strict=True):
    scenes.mark("cat", hit.digest, hit.box, verdict)
  numbers = [scenes.photograph(hit.digest).number for hit in hits]
  return scenes, ~np.isin(scenes.snapshot().numbers, numbers)


def test_a_photograph_has_the_score_of_its_best_hit(marked):
  index, is_open = marked
  scores = index.scores()
  assert scores.frames[is_open] == pytest.approx(by_search(index, scores)[is_open], abs=1e-3)


def test_holding_out_changes_only_the_judged_photographs(marked):
  index, is_open = marked
  scores = index.scores()
  is_same = np.isclose(scores.held_out().frames, scores.frames, atol=1e-3)
  assert is_same[:, 0].tolist() == is_open.tolist()


def test_a_large_index_estimates_it(marked, monkeypatch):
  index, _ = marked
  exact = index.scores().frames
  monkeypatch.setattr(boxes, "MOST_HELD", 0)
  monkeypatch.setattr(boxes, "_SCANNED", 256)
  estimated = cs.Index(index.path).scores().frames
  assert 0 < np.abs(estimated - exact).mean() < 0.5
