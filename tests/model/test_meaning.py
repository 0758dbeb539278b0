"""Drafting a similarity table from names."""

import numpy as np
import pytest

from comparative_sim import InputError
from comparative_sim.annotations import similarity
from comparative_sim.features import name_vectors
from comparative_sim.model import meaning

# Each name's direction in a plane, in degrees.
MEANINGS = {
  **{"leopard": 0, "serval": 5, "cat": 20, "lynx": 25, "Horse": 90, "okapi": 100, "zebra": 120},
  **{"oak": 200, "larch": 205, "pine": 220, "hen": 300},
}
COUNTS = dict.fromkeys(["leopard", "cat", "Horse", "zebra", "oak", "pine", "hen"], 50)
RARE = {"serval": 0, "lynx": 2, "okapi": 1}


@pytest.fixture(autouse=True)
def meanings(monkeypatch):
  def embed_names(names, model):
    angles = np.radians([MEANINGS[name] for name in names])
    return np.stack([np.cos(angles), np.sin(angles)], 1), "angles"

  monkeypatch.setattr(name_vectors, "embed_names", embed_names)


def _draft(counts, wanted=()):
  table, source = meaning.draft(counts, wanted)
  assert source == "angles"
  return {category.name: category.aspects["general"].similar for category in table}


def test_rare_names_get_the_nearest_common_ones():
  assert _draft(COUNTS | RARE) == {
    "lynx": ("cat", "leopard"),
    "okapi": ("Horse", "zebra"),
    "serval": ("leopard", "cat"),
  }


def test_wanted_names_may_be_new_or_common_and_take_the_datas_spelling():
  drafted = _draft(COUNTS | RARE, [" larch", "horse", "HORSE"])
  assert list(drafted) == ["larch", "Horse"]
  assert drafted["larch"] == ("oak", "pine")
  assert drafted["Horse"][0] == "zebra"


def test_if_no_name_is_rare_all_are_drafted():
  assert _draft({"cat": 3, "leopard": 3}) == {"cat": ("leopard",), "leopard": ("cat",)}


def test_a_draft_is_a_valid_table(tmp_path):
  table, _ = meaning.draft(COUNTS | RARE)
  similarity.write(table, tmp_path / "similar.csv")
  assert similarity.read(tmp_path / "similar.csv", COUNTS | RARE) == table


def test_neighbours_may_be_rare_and_a_persons_own_rows_stay():
  own = {"lynx": "cat", "okapi": {"general": "zebra", "neighbours": "hen"}, "larch": "oak"}
  table = meaning.with_neighbours(similarity.from_mapping(own, COUNTS | RARE), COUNTS | RARE)
  assert [c.aspects["general"].similar for c in table] == [("cat",), ("zebra",), ("oak",)]
  assert [c.aspects["neighbours"].similar for c in table[:2]] == [("cat", "leopard"), ("hen",)]
  (cat,) = meaning.with_neighbours(similarity.from_mapping({"cat": "hen"}, COUNTS), COUNTS | RARE)
  assert cat.aspects["neighbours"].similar == ("lynx", "leopard")


def test_it_needs_training_regions():
  with pytest.raises(InputError, match="no named training regions"):
    meaning.draft({"cat": 0})
