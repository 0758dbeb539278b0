"""A network of the user's own."""

import types

import jax.numpy as jnp
import numpy as np
import pytest
from comparative_sim.configs import index as presets

from comparative_sim.features.columns import dequantised
from comparative_sim.features.networks import Networks, Unusable


def colours(pictures):
  return [np.mean(picture, (0, 1)).tolist() for picture in pictures]


def encoder(**changes):
  fields = {"name": "Colour/1", "embed_images": colours}
  return types.SimpleNamespace(**fields | changes)


def reading():
  return encoder(embed_texts=lambda texts: jnp.array([[len(text), 4, 0] for text in texts]))


def test_alone_it_needs_no_other_network(monkeypatch, pictures, index_parts):
  monkeypatch.setattr(presets, "MODELS", {})
  networks = Networks.create("whole", encoder=reading())
  (column,) = networks.columns
  found = np.vstack([dequantised(*parts.values()) for parts in index_parts(networks, pictures)])
  means = np.array(colours(image for image, _ in pictures))
  np.testing.assert_allclose(found, means / np.linalg.norm(means, axis=1)[:, None], atol=0.004)
  np.testing.assert_allclose(networks.embed_texts(column, ["red"]), [[0.6, 0.8, 0]])
  assert networks.phrases(column, "dark red. spotted") == ["dark red", "spotted"]


def test_it_takes_the_place_of_the_view_encoders(pictures, index_parts):
  first = Networks.create("whole", encoder=encoder())
  networks = Networks.restore(first.recipes).extended("quick", encoder=encoder())
  assert [column.name for column in networks.columns[:-1]] == ["detections", "patches"]
  assert networks.columns[-1] == first.columns[0] and not first.reads_text
  assert set(first.columns[0].parts) < index_parts(networks, pictures[:1])[0].keys()


def test_without_it_only_embedding_is_refused(pictures):
  made = Networks.create("whole", encoder=reading())
  networks = Networks.restore(made.recipes)
  assert networks.columns == made.columns
  with pytest.raises(Unusable, match=r"'Colour/1', whose embed_texts.*encoder="):
    networks.embed_texts(networks.columns[0], ["red"])
  with pytest.raises(Unusable, match=r"'Colour/1', whose embed_images.*encoder="):
    networks.describe_picture(pictures[0][0])


def test_another_is_refused_until_it_is_added(pictures):
  first, second = Networks.create("whole", encoder=encoder()), encoder(name="Colour/2")
  with pytest.raises(Unusable, match="made with 'Colour/1', not with 'Colour/2'"):
    Networks.restore(first.recipes, encoder=second)
  with pytest.raises(Unusable, match="made with the built-in networks"):
    Networks.restore(Networks.create("whole").recipes, encoder=second)
  both = Networks.restore(first.extended(encoder=second).recipes, encoder=[second, encoder()])
  assert first.columns[0] in both.columns and len(both.describe_picture(pictures[0][0])) == 3


def test_it_cannot_spoil_the_picture(pictures):
  def careless(given):
    for picture in given:
      picture.thumbnail((8, 8))
    return colours(given)

  image = pictures[0][0].copy()
  Networks.create("whole", encoder=encoder(embed_images=careless)).describe_picture(image)
  assert image.size == (160, 120)


@pytest.mark.parametrize(
  ("result", "message"),
  [
    (np.ones(3), r"shape \[3, 3\], and returned the shape \[3\]"),
    (np.ones((2, 3)), r"returned the shape \[2, 3\]"),
    (np.ones((3, 7, 3)), r"returned the shape \[3, 7, 3\]"),
    (np.ones((3, 4)), "vectors of 4 numbers.*vectors of 3"),
    (np.diag([1, np.nan, 1]), "NaN"),
    (np.diag([1, 0, 1]), "zeros"),
    ([[1, 2, 3], [1], [2]], "array of numbers"),
    ([["1"] * 3] * 3, "array of numbers"),
    (None, "array of numbers, and returned a NoneType"),
  ],
)
def test_a_wrong_result_is_named(result, message, pictures, index_parts):
  recipes = Networks.create("whole", encoder=encoder()).recipes
  networks = Networks.restore(recipes, encoder=encoder(embed_images=lambda _: result))
  with pytest.raises(Unusable, match=f"Colour/1's embed_images.*{message}"):
    index_parts(networks, pictures)


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.int8, bool])
def test_any_type_of_number_will_do(dtype):
  own = encoder(embed_images=lambda pictures: np.ones((len(pictures), 5), dtype))
  assert Networks.create("whole", encoder=own).columns[0].size == 5


@pytest.mark.parametrize(
  ("given", "message"),
  [
    (encoder(name=None), "needs a `name`"),
    (encoder(name=" "), "needs a `name`"),
    (encoder(embed_images=None), r"`embed_images\(pictures\)`"),
    (7, "got a int"),
  ],
)
def test_what_is_no_encoder_is_refused(given, message):
  with pytest.raises(Unusable, match=message):
    Networks.create("whole", encoder=given)
