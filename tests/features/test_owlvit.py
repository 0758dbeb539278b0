"""The expected values are what PyTorch and `transformers` give for the same inputs."""

import os
import subprocess
import sys

import numpy as np
import pytest

from comparative_sim.features import owlvit, weights
from tests.networks import pattern


def boxes_and_logits(model, pixels, texts):
  """Of the first, the eighth and the last patch."""
  found = owlvit.detect(owlvit.load_detector(model), pixels)
  cosines = found.embeddings @ owlvit.embed_texts(model, texts).T
  logits = (cosines + found.shifts[:, None]) * found.scales[:, None]
  assert len(logits) == pixels[::32, ::32, 0].size
  return np.hstack([found.boxes, logits])[[0, 7, -1]]


@pytest.mark.parametrize(
  ("shape", "expected"),
  [
    (
      (192, 192),
      [
        [0.2247, 0.1260, 0.1663, 0.2074, 0.8680, 0.8502, 0.7446],
        [0.4290, 0.2673, 0.1660, 0.1987, 0.9282, 0.9320, 0.8337],
        [0.9999, 0.9999, 0.1651, 0.2128, 0.9896, 0.9844, 0.8647],
      ],
    ),
    (
      (96, 160),
      [
        [0.2645, 0.2648, 0.2003, 0.3969, 0.7898, 0.7640, 0.6587],
        [0.6835, 0.5870, 0.1996, 0.4016, 0.7944, 0.7697, 0.6616],
        [0.9999, 0.9999, 0.1995, 0.4049, 0.9397, 0.9232, 0.8103],
      ],
    ),
  ],
)
def test_a_tiny_detector_equals_the_reference(tiny_owlvit, shape, expected):
  texts = ["a photo of a cat", "a photo of a Crème 🐆", "long " * 20]
  found = boxes_and_logits(str(tiny_owlvit), pattern(*shape), texts)
  np.testing.assert_allclose(found, expected, atol=2e-4)


def test_the_real_detector_equals_the_reference(real_owlvit):
  texts = ["a photo of a serval", "Crème brûlée, men's 2XL 猫 🐆", "long " * 20]
  assert owlvit.tokenize(real_owlvit, texts[1]) == (
    *(49406, 1075, 12138, 614, 711, 127, 119, 75, 13489, 267),
    *(1656, 568, 273, 8833, 163, 234, 360, 2074, 484, 49407),
  )
  assert [len(owlvit.tokenize(real_owlvit, text)) for text in texts] == [8, 20, 22]
  assert owlvit.max_tokens(real_owlvit) == 16
  expected = [
    [0.1154, 0.1428, 0.2318, 0.2739, -6.8111, -6.8134, -6.7650],
    [0.9998, 0.1858, 0.2466, 0.5106, -9.4504, -7.6538, -7.1234],
    [0.9996, 0.9998, 0.4948, 0.5567, -10.2255, -10.0662, -8.8943],
  ]
  found = boxes_and_logits(real_owlvit, pattern(192, 256), texts)
  np.testing.assert_allclose(found, expected, atol=3e-3)


def test_a_text_has_one_row_whatever_its_company(tiny_owlvit):
  random, model = np.random.default_rng(0), str(tiny_owlvit)
  texts = ["".join(random.choice([*"ab "], length)) for length in random.integers(0, 50, 40)]
  texts += [texts[0], "<|endoftext|>", "\udcff"]
  alone = np.vstack([owlvit.embed_texts(model, [text]) for text in texts])
  np.testing.assert_allclose(owlvit.embed_texts(model, texts), alone, atol=1e-5)
  assert owlvit.embed_texts(model, []).shape == (0, 16)


@pytest.mark.parametrize("filename", ["vocab.json", "merges.txt"])
def test_a_damaged_tokenizer_is_named(tiny_owlvit, filename):
  (tiny_owlvit / filename).write_text("<html>Not found</html>")
  with pytest.raises(weights.Unavailable, match=f"Cannot read .*{filename}"):
    owlvit.tokenize(str(tiny_owlvit), "cat")


def test_text_from_a_downloaded_model_needs_no_slow_library(tiny_owlvit, tmp_path):
  snapshots = tmp_path / "hub/models--google--owlvit-base-patch32/snapshots"
  snapshots.mkdir(parents=True)
  tiny_owlvit.rename(snapshots / weights.PINS[owlvit.MODEL].commit)
  code = (
    "import sys; from comparative_sim.features import descriptors, extraction, owlvit;"
    "owlvit.embed_texts(owlvit.fetch(owlvit.MODEL), ['cat']);"
    "print({'cv2', 'sklearn'} & set(sys.modules))"
  )
  environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub")}
  assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"set()"
