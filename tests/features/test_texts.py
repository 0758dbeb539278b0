import numpy as np
import pytest
from comparative_sim.configs import index as presets

from comparative_sim.errors import InputError
from comparative_sim.features import siglip
from comparative_sim.features.networks import Networks


@pytest.fixture(params=["detections", "meaning"])
def reader(request):
  networks = Networks.create("quick")
  return networks, next(column for column in networks.columns if column.name == request.param)


def test_a_name_is_the_mean_over_the_templates(tiny_presets):
  config = presets.get_config("whole")
  config.templates = ("{}", "the {}")
  plain, both = Networks.create("whole"), Networks.create(config)
  assert plain.columns == both.columns
  rows = siglip.embed_texts(siglip.load_text_tower(tiny_presets["siglip"]), ["bär", "the bär"])
  for networks, expected in ((plain, rows[0]), (both, rows.sum(0) / np.linalg.norm(rows.sum(0)))):
    found = networks.embed_texts(networks.columns[0], [" Ba\u0308r "])
    np.testing.assert_allclose(found, [expected], atol=1e-6)


def test_a_text_goes_through_the_network_once(monkeypatch):
  read, embed, first = [], siglip.embed_texts, Networks.create("whole")
  monkeypatch.setattr(siglip, "embed_texts", lambda t, texts: read.extend(texts) or embed(t, texts))
  column = first.columns[0]
  expected = first.embed_texts(column, ["ox", "猫", "ox"])
  found = Networks.restore(first.recipes).embed_texts(column, ["new", "猫"])
  assert read == ["ox", "猫", "new"] and (found[1] == expected[1]).all()
  assert first.embed_texts(column, []).shape == first.vocabulary(column).shape == (0, 16)


@pytest.mark.parametrize(
  ("text", "message"),
  [
    *((text, "has no word") for text in ["", " ", "?!", "…。—", "\u200b", "+ $"]),
    *((text, "too long") for text in ["x" * 64, "x " * 10**6]),
  ],
  ids=lambda value: ascii(value[:12]),
)
def test_what_cannot_be_read_is_refused_in_one_line(reader, text, message):
  networks, column = reader
  with pytest.raises(InputError, match=message) as caught:
    networks.embed_texts(column, ["serval", text])
  assert len(str(caught.value)) < 200


def test_any_script_and_any_braces_are_text(reader):
  networks, column = reader
  found = networks.embed_texts(column, ["кошка", "🐆", "{0} {x}", "7", "caf\udce9"])
  assert np.isfinite(found).all() and len(np.unique(found, axis=0)) == 5


def test_a_description_is_broken_into_phrases_that_can_be_read(reader):
  networks, column = reader
  words = ["a", "slender", "cat", "with", "long", "legs", "and", "very", "large", "ears"] * 3
  phrases = networks.phrases(column, f"{' '.join(words)}. --; spotted")
  assert " ".join(phrases[:-1]).split() == words and phrases[-1] == "spotted"
  assert len(networks.embed_texts(column, phrases)) in range(3, 10)
