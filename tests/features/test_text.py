import numpy as np
import pytest

from comparative_sim.features import siglip_network, text, weights


@pytest.fixture
def encoded(monkeypatch):
  """The texts that go through the network."""
  texts, embed = [], siglip_network.embed_texts
  monkeypatch.setattr(
    siglip_network, "embed_texts", lambda tower, batch: texts.extend(batch) or embed(tower, batch)
  )
  return texts


def test_each_text_is_encoded_once_whatever_its_company(tiny_siglip, encoded):
  names = [letter * 3 for letter in "abcdefghij"]
  first = text.embed(names, model=str(tiny_siglip))
  second = text.embed(["new", *names[::-1], "new"], model=str(tiny_siglip))
  assert len(encoded) == 11
  np.testing.assert_array_equal(second[1:-1], first[::-1])
  assert second.dtype == np.float32 and len(np.unique(second, axis=0)) == 11
  np.testing.assert_allclose(np.linalg.norm(second, axis=1), 1, rtol=1e-5)


def test_spellings_of_one_name_are_one_text(tiny_siglip, encoded):
  text.embed(["coffee table", "Coffee_Table", " coffee-table"], model=str(tiny_siglip))
  assert len(encoded) == 1 and "coffee table" in encoded[0]


def test_a_description_follows_its_name(tiny_siglip, encoded):
  text.embed(["serval", "dog"], ["a spotted cat", ""], str(tiny_siglip))
  assert encoded[0].endswith("serval a spotted cat") and encoded[1].endswith("dog")


def test_no_names_give_no_rows(tiny_siglip):
  assert text.embed([], model=str(tiny_siglip)).shape == (0, 16)


def test_names_are_compared_by_meaning(real_siglip):
  rows, source = text.embed_names(["sofa", "couch", "soda"])
  assert source == "SigLIP" and rows[0] @ rows[1] > rows[0] @ rows[2]


def test_without_siglip_names_are_compared_by_spelling(tmp_path, caplog):
  absent = str(tmp_path / "absent")
  with pytest.raises(weights.Unavailable):
    text.embed(["chair"], model=absent)
  rows, source = text.embed_names(["Office_Chair", "chair", "lamp", "猫", "_"], absent)
  assert source == "spelling" and "by spelling" in caplog.text and "sift" not in caplog.text
  assert rows[0] @ rows[1] > 0.5 > 0.1 > rows[0] @ rows[2]
  np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-5)
