import json

import numpy as np
import pytest

from comparative_sim.features import descriptors, extraction, siglip, weights


@pytest.mark.parametrize(
  ("box", "square"),
  [
    ((80, 45, 40, 10), np.s_[24:76, 74:126]),  # 1.3 times the longer side.
    ((99, 49, 1, 1), np.s_[42:57, 92:107]),  # At least 0.075 of the image.
    ((0, 0, 40, 10), np.s_[:31, :46]),
  ],
)
def test_a_region_is_seen_in_a_square(box, square, save_photo, tiny_siglip):
  pixels = np.random.default_rng(0).integers(256, size=(100, 200, 3))
  crop = pixels[square]
  photos = [save_photo(pixels, box), save_photo(crop, (0, 0, *crop.shape[1::-1]))]
  descriptor = descriptors.create("siglip", {"model": str(tiny_siglip)}, [], 0)
  np.testing.assert_allclose(*extraction.describe(photos, {"": descriptor})[""][:], atol=1e-5)


@pytest.fixture
def encoded(monkeypatch):
  """The texts that go through the network."""
  texts, embed = [], siglip.embed_texts
  monkeypatch.setattr(
    siglip, "embed_texts", lambda tower, batch: texts.extend(batch) or embed(tower, batch)
  )
  return texts


def test_each_text_is_encoded_once_whatever_its_company(tiny_siglip, encoded):
  names = [letter * 3 for letter in "abcdefghij"]
  first = siglip.embed(names, model=str(tiny_siglip))
  second = siglip.embed(["new", *names[::-1], "new"], model=str(tiny_siglip))
  assert len(encoded) == 11
  np.testing.assert_array_equal(second[1:-1], first[::-1])
  assert second.dtype == np.float32 and len(np.unique(second, axis=0)) == 11
  np.testing.assert_allclose(np.linalg.norm(second, axis=1), 1, rtol=1e-5)


def test_spellings_of_one_name_are_one_text(tiny_siglip, encoded):
  siglip.embed(["coffee table", "Coffee_Table", " coffee-table"], model=str(tiny_siglip))
  assert len(encoded) == 1 and "coffee table" in encoded[0]


def test_a_description_follows_its_name(tiny_siglip, encoded):
  siglip.embed(["serval", "dog"], ["a spotted cat", ""], str(tiny_siglip))
  assert encoded[0].endswith("serval a spotted cat") and encoded[1].endswith("dog")


def test_no_names_give_no_rows(tiny_siglip):
  assert siglip.embed([], model=str(tiny_siglip)).shape == (0, 16)


def test_names_are_compared_by_meaning(real_siglip):
  rows, source = siglip.embed_names(["sofa", "couch", "soda"])
  assert source == "SigLIP" and rows[0] @ rows[1] > rows[0] @ rows[2]


def test_without_siglip_names_are_compared_by_spelling(tmp_path, caplog):
  absent = str(tmp_path / "absent")
  with pytest.raises(weights.Unavailable):
    siglip.embed(["chair"], model=absent)
  rows, source = siglip.embed_names(["Office_Chair", "chair", "lamp", "猫", "_"], absent)
  assert source == "spelling" and "by spelling" in caplog.text and "sift" not in caplog.text
  assert rows[0] @ rows[1] > 0.5 > 0.1 > rows[0] @ rows[2]
  np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-5)


def test_each_generation_pads_as_it_was_trained(tiny_siglip, tiny_presets):
  first, second = (siglip.load_text_tower(str(m)) for m in (tiny_siglip, tiny_presets["siglip"]))
  assert siglip.tokenize(first, "Ox!") == siglip.tokenize(first, "ox")
  assert siglip.tokenize(first, "ox")[3:] == [2] * 61
  assert siglip.tokenize(second, "Ox!") == siglip.tokenize(second, "ox!")
  assert siglip.tokenize(second, "ox!")[3:] == [1] + [0] * 60


def test_a_saved_tokenizer_s_padding_and_truncation_are_ignored(tiny_siglip):
  pieces = {"<pad>": 0, "<eos>": 1, "o": 2, "x": 3, "ox": 4}
  side = {"direction": "Right"}
  saved = {
    "version": "1.0",
    "truncation": side | {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
    "padding": side
    | {"strategy": {"Fixed": 9}, "pad_id": 0, "pad_type_id": 0, "pad_token": "<pad>"},
    "model": {"type": "BPE", "vocab": pieces, "merges": [["o", "x"]]},
  }
  (tiny_siglip / "spiece.model").unlink()
  (tiny_siglip / "tokenizer.json").write_text(json.dumps(saved))
  tower = siglip.load_text_tower(str(tiny_siglip))
  assert siglip.tokenize(tower, "OXXO") == [4, 3, 2, 1] + [0] * 60
