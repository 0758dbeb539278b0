"""The expected values are what PyTorch and `transformers` give for the same inputs."""

import numpy as np
from scipy.special import softmax

from comparative_sim.features import dinov2, owlvit, picture, siglip, transformer
from tests.networks import pattern


def test_dinov2_equals_the_reference(real_dinov2):
  class_token, tokens = dinov2.encode(dinov2.load(real_dinov2), pattern(70, 126))
  assert tokens.shape == (5, 9, 384)
  expected = [
    [-0.6449, 1.3105, -3.2745, -3.2511],
    [1.4334, -1.9265, -2.5923, -2.3988],
    [-0.1763, 4.8633, -1.9145, -4.1563],
    [-0.6417, 3.7869, -2.0446, -3.8188],
  ]
  found = np.stack([class_token, tokens[0, 0], tokens[1, 6], tokens[4, 8]])
  np.testing.assert_allclose(found[:, :4], expected, atol=1e-3)


def test_a_gated_dinov2_equals_the_reference(tiny_dinov2):
  _, tokens = dinov2.encode(dinov2.load(str(tiny_dinov2)), pattern(70, 126))
  np.testing.assert_allclose(tokens[1, 6, :4], [-0.1645, 0.2539, 0.0096, -0.0140], atol=2e-4)


def test_siglip_images_equal_the_reference(real_siglip):
  tower = siglip.load_image_tower(real_siglip)
  rows = siglip.embed_images(tower, pattern(224, 224)[None])
  np.testing.assert_allclose(rows[0, :4], [-0.0042, -0.0073, 0.0258, 0.0080], atol=1e-4)


def test_siglip_drops_the_edge_that_fills_no_patch(tiny_siglip):
  tower = siglip.load_image_tower(str(tiny_siglip))  # As so400m does, with 384 pixels by 14.
  rows = siglip.embed_images(tower, pattern(38, 38)[None])
  np.testing.assert_allclose(rows[0, :4], [-0.4041, 0.4088, 0.1753, -0.2375], atol=2e-4)


def test_every_product_is_at_full_precision(tiny_owlvit):
  detector, tokens = owlvit.load_detector(str(tiny_owlvit)), np.ones((16, 1, 37), np.float32)
  squares, levels = np.ones((1, 37, 3, 1024), np.uint8), np.ones((2, 3))
  for lowered in (
    transformer._project.lower(detector.embed, squares, levels, np.ones((37, 16)), True),
    transformer._compiled_block(tokens.dtype).lower(
      detector.encoder.blocks[0], tokens, None, 2, abs
    ),
    owlvit._predict.lower(detector.heads, tokens, np.ones((36, 4))),
  ):
    text = lowered.as_text()
    assert text.count("dot_general") == text.count("[HIGHEST, HIGHEST]") > 0


def test_siglip_2_equals_the_reference(real_siglip2):
  tower = siglip.load_image_tower(real_siglip2)
  square = picture.resized(pattern(150, 200), 224, 224, tower.preprocessing.resample)
  rows = siglip.embed_images(tower, square[None])
  np.testing.assert_allclose(rows[0, :4], [0.0109, -0.0104, 0.0239, -0.0103], atol=1e-4)
  texts = ["Crème brûlée,  T-shirt/top 猫", "Leptailurus serval", "薮猫", "long " * 99]
  expected = [
    [0.0322, 0.0150, 0.0123, 0.0066],
    [-0.0145, -0.0017, 0.0144, -0.0015],
    [-0.0162, 0.0405, 0.0104, 0.0043],
    [0.0129, -0.0356, -0.0352, 0.0109],
  ]
  rows = siglip.embed_texts(siglip.load_text_tower(real_siglip2), texts)
  np.testing.assert_allclose(rows[:, :4], expected, atol=1e-4)


def test_siglip_texts_equal_the_reference(real_siglip):
  texts = ["a photo of a serval.", "Crème brûlée,  T-shirt/top 猫", "long " * 99]
  rows = siglip.embed_texts(siglip.load_text_tower(real_siglip), texts)
  expected = [
    [-0.0046, 0.0234, -0.0271, -0.0201],
    [0.0499, 0.0038, 0.0175, 0.0411],
    [-0.0147, -0.0393, -0.0164, -0.0195],
  ]
  np.testing.assert_allclose(rows[:, :4], expected, atol=1e-4)


def test_attention_equals_a_plain_transcription_and_ignores_padding():
  random = np.random.default_rng(0)
  matrices, biases = random.normal(size=(4, 6, 6)), random.normal(size=(4, 6))
  queries, tokens = random.normal(size=(2, 3, 6)), random.normal(size=(2, 7, 6))
  attention = transformer.Attention(*map(transformer.Dense, np.float32(matrices), biases))
  mask = np.arange(7)[:, None] < 5
  found = transformer.attend(attention, *(np.moveaxis(x, 2, 0) for x in (queries, tokens)), 2, mask)
  found = np.moveaxis(found, 0, 2)
  for row, query, used in zip(found, queries, tokens[:, :5], strict=True):
    q, k, v = (x @ matrices[n].T + biases[n] for n, x in enumerate([query, used, used]))
    heads = [softmax(q[:, h] @ k[:, h].T / 3**0.5, 1) @ v[:, h] for h in ([0, 1, 2], [3, 4, 5])]
    np.testing.assert_allclose(row, np.hstack(heads) @ matrices[3].T + biases[3], atol=1e-4)
