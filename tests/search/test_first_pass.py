import numpy as np
import pytest

import comparative_sim as cs
from comparative_sim.data.files import Listed
from comparative_sim.search import first_pass, proposals, retrieval, space
from comparative_sim.search.catalogue import Described


@pytest.fixture
def grow(index, home, monkeypatch):
  """Returns a function that adds photographs whose rows are noisy mixes of the real ones."""
  monkeypatch.setattr(first_pass, "LEAST_ROWS", 1000)
  monkeypatch.setattr(first_pass, "_TRAINING_ROWS", 2000)
  monkeypatch.setattr(retrieval, "_SHORTLIST", 256)
  (home / "photos").rename(home / "unplugged")
  catalogue, dtype = index._catalogue, index._proposer.row_type
  real, random = np.array(catalogue.rows(dtype)), np.random.default_rng(0)

  def add(count, coded=True):
    made = []
    for _ in range(count):
      rows = random.choice(real, 20)
      noisy = (v + v.std(0) * random.normal(size=v.shape) for v in space.dequantised(rows))
      fresh = proposals._rows(rows["box"], *noisy)
      for field in ("objectness", "shift", "scale"):
        fresh[field] = rows[field]
      made.append(Described(random.bytes(32).hex(), (160, 120), fresh, random.bytes(1152)))
    catalogue.append(made)
    catalogue.record_files({Listed(each.digest, 0, 0, 0): each.digest for each in made})
    if coded:
      first_pass.update(catalogue, catalogue.rows(dtype))
    return {each.digest for each in made}

  return add


def both(index, top=10):
  rankings = (index._searcher.ranking(cs.Query("cat"), {}, top, exact=e) for e in (False, True))
  return [[(hit.digest, hit.box) for hit in ranking.hits] for ranking in rankings]


def test_the_first_pass_finds_what_exact_scoring_does(index, home, grow, monkeypatch):
  grow(400)
  grow(100)
  assert len(list((home / "my.index").glob("*.faiss"))) == 1
  newest = grow(250, coded=False)
  scans, shortlist = [], first_pass.FirstPass.shortlist
  monkeypatch.setattr(
    first_pass.FirstPass, "shortlist", lambda *a: scans.append(a) or shortlist(*a)
  )
  for verdict in ("right", "wrong", "similar"):
    quick, exact = both(index)
    assert len(set(quick) & set(exact)) >= 9
    assert newest & {digest for digest, _ in quick}
    index.mark("cat", *quick[0], verdict)
  assert len(scans) == 3


def test_the_shortlist_grows_past_deleted_photographs_and_a_lost_file(index, home, grow):
  digests = sorted(grow(500))
  index._catalogue.record_files({}, digests[8:])
  quick, exact = both(index)
  assert (len(quick), quick) == (10, exact)
  next((home / "my.index").glob("*.faiss")).write_bytes(b"damaged")
  assert len(cs.Index(home / "my.index").search("cat", top=10).hits) == 10
  grow(0)
  assert first_pass.load(index._catalogue).codes.ntotal > 10_000
