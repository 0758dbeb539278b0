import numpy as np
import pytest
from comparative_sim.configs import index as presets

from comparative_sim.errors import InputError
from comparative_sim.features import owlvit, siglip
from comparative_sim.features.networks import Networks

LONG_NAME = "Chevreuil européen (Capreolus capreolus), brocard"


@pytest.fixture(params=["detections", "meaning"])
def reader(request):
  networks = Networks.create("quick")
  return networks, next(column for column in networks.columns if column.name == request.param)


def with_templates(*templates):
  config = presets.get_config("whole")
  config.templates = templates
  return Networks.create(config)


def test_a_name_is_the_mean_over_the_templates(tiny_presets):
  plain, both = with_templates("{}"), with_templates("{}", "the {}")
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
  templates = presets.get_config("whole").templates
  assert read == [each.format(text) for text in ("ox", "猫", "new") for each in templates]
  assert (found[1] == expected[1]).all()
  assert first.embed_texts(column, []).shape == first.vocabulary(column).shape == (0, 16)


@pytest.mark.parametrize(
  ("text", "message"),
  [
    *((text, "has no word") for text in ["", " ", "?!", "…。—", "\u200b", "+ $"]),
    *((text, "too long") for text in ["x" * 1001, "x " * 10**6]),
  ],
  ids=lambda value: ascii(value[:12]),
)
def test_what_cannot_be_read_is_refused_in_one_line(reader, text, message):
  networks, column = reader
  with pytest.raises(InputError, match=message) as caught:
    networks.embed_texts(column, ["serval", text])
  assert len(str(caught.value)) < 200


@pytest.mark.parametrize("reader", ["detections"], indirect=True)
@pytest.mark.parametrize("name", [LONG_NAME, "欧洲狍的成年雄性个体" * 2])
def test_a_name_that_is_too_long_for_the_detector_is_read_in_parts(reader, name):
  networks, column = reader
  phrases = networks.phrases(column, name)
  assert len(phrases) > 1 and phrases[-1][-1] == name[-1]
  total = networks.embed_texts(column, phrases).sum(0)
  found = networks.embed_texts(column, ["ox", name])[1]
  np.testing.assert_allclose(found, total / np.linalg.norm(total), atol=1e-5)


def test_the_long_name_is_too_long_for_the_real_detector_alone(real_siglip2, real_owlvit):
  assert siglip.fits(real_siglip2, LONG_NAME)
  assert len(owlvit.tokenize(real_owlvit, LONG_NAME)) > owlvit.max_tokens(real_owlvit)


def test_a_vector_does_not_depend_on_what_it_was_first_read_with(reader):
  networks, column = reader
  beside = networks.embed_texts(column, ["ant", "cat", "dog", "red fox"])[1]
  alone = networks.embed_texts(column, ["Cat"])[0]  # The networks ignore case; the cache does not.
  np.testing.assert_array_equal(beside, alone)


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
