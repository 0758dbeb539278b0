"""Tiny random networks, and the real ones where they can be had."""

import io
import json
import os

import numpy as np
import pytest
import safetensors.numpy
import sentencepiece
from comparative_sim.configs import index as presets

from comparative_sim.features import weights

WIDTH = 16  # Of the tiny networks.

# It waits for the import, so that a subprocess loads nothing that it would not load for a user.
_IN_SUBPROCESSES = """
import importlib.machinery, sys

class Finder(importlib.machinery.PathFinder):
  @classmethod
  def find_spec(cls, name, path, target=None):
    if name == "comparative_sim.configs.index":
      spec = super().find_spec(name, path)
      run = spec.loader.exec_module
      spec.loader.exec_module = lambda module: (run(module), module.MODELS.update({!r}))
      return spec

  @staticmethod
  def find_distributions(*arguments):
    return ()

sys.meta_path.insert(0, Finder)
"""


@pytest.fixture(scope="session")
def real_dinov2():
  return _fetched("facebook/dinov2-small", "config.json", weights.TENSORS)


@pytest.fixture(scope="session")
def real_siglip():
  return _fetched("google/siglip-base-patch16-224", "config.json", "spiece.model", weights.TENSORS)


@pytest.fixture(scope="session")
def real_siglip2():
  files = "config.json", "preprocessor_config.json", "tokenizer.model", weights.TENSORS
  return _fetched("google/siglip2-base-patch16-224", *files)


@pytest.fixture(scope="session")
def real_owlvit():
  files = "config.json", "vocab.json", "merges.txt", weights.TENSORS
  return _fetched("google/owlvit-base-patch32", *files)


@pytest.fixture(scope="session", autouse=True)
def tiny_presets(tmp_path_factory):
  """Every preset uses tiny networks, here and in subprocesses. Returns their folders by family."""
  folder = tmp_path_factory.mktemp("presets")
  savers = {"owlvit": save_owlvit, "siglip": save_siglip2, "dinov2": save_dinov2}
  models = {family: str(save(folder / family)) for family, save in savers.items()}
  (folder / "sitecustomize.py").write_text(_IN_SUBPROCESSES.format(models))
  with pytest.MonkeyPatch.context() as patch:
    patch.setattr(presets, "MODELS", models)
    patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    yield models


@pytest.fixture
def real_presets(real_owlvit, real_siglip2, real_dinov2, monkeypatch):
  """Undoes `tiny_presets` for one test, in this process."""
  models = {"owlvit": real_owlvit, "siglip": real_siglip2, "dinov2": real_dinov2}
  monkeypatch.setattr(presets, "MODELS", models)


@pytest.fixture
def tiny_dinov2(tmp_path):
  return save_dinov2(tmp_path / "dinov2")


@pytest.fixture
def tiny_siglip(tmp_path):
  return save_siglip(tmp_path / "siglip")


@pytest.fixture
def tiny_owlvit(tmp_path):
  return save_owlvit(tmp_path / "owlvit")


def save_dinov2(folder):
  """Makes a folder with a one-layer DINOv2, gated like the giant one."""
  block = "encoder.layer.0"
  layers = {
    "embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14),
    **{f"{block}.attention.attention.{p}": (WIDTH, WIDTH) for p in ("query", "key", "value")},
    f"{block}.attention.output.dense": (WIDTH, WIDTH),
    f"{block}.mlp.weights_in": (4 * WIDTH, WIDTH),
    f"{block}.mlp.weights_out": (WIDTH, 2 * WIDTH),
    **dict.fromkeys([f"{block}.norm1", f"{block}.norm2", "layernorm"], (WIDTH,)),
  }
  others = {
    "embeddings.cls_token": (1, 1, WIDTH),
    "embeddings.position_embeddings": (1, 17, WIDTH),
    **{f"{block}.layer_scale{n}.lambda1": (WIDTH,) for n in (1, 2)},
  }
  config = {"model_type": "dinov2", "image_size": 56, "patch_size": 14, "use_swiglu_ffn": True}
  return _save_model(folder, config | _TINY, layers, others)


def save_siglip(folder, pieces=30):
  """Makes a folder with a one-layer SigLIP."""
  head, square = "vision_model.head", (WIDTH, WIDTH)
  layers = {
    "vision_model.embeddings.patch_embedding": (WIDTH, 3, 16, 16),
    **dict.fromkeys([f"{head}.attention.out_proj", f"{head}.mlp.fc1", f"{head}.mlp.fc2"], square),
    **dict.fromkeys([f"{head}.layernorm", "vision_model.post_layernorm"], (WIDTH,)),
    "text_model.final_layer_norm": (WIDTH,),
    "text_model.head": square,
  }
  layers |= _clip_block("vision_model") | _clip_block("text_model")
  others = {
    "vision_model.embeddings.position_embedding.weight": (4, WIDTH),
    "text_model.embeddings.position_embedding.weight": (64, WIDTH),
    "text_model.embeddings.token_embedding.weight": (pieces, WIDTH),
    f"{head}.probe": (1, 1, WIDTH),
    f"{head}.attention.in_proj_weight": (3 * WIDTH, WIDTH),
    f"{head}.attention.in_proj_bias": (3 * WIDTH,),
  }
  towers = {"vision_config": _TINY | {"image_size": 32}, "text_config": _TINY}
  folder = _save_model(folder, {"model_type": "siglip", **towers}, layers, others)
  (folder / "spiece.model").write_bytes(_pieces(vocab_size=30))
  return folder


def save_siglip2(folder):
  """Makes a folder with a one-layer SigLIP 2, which spells any text byte by byte."""
  marks = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3}  # As Gemma's.
  pieces = _pieces(vocab_size=287, byte_fallback=True, add_dummy_prefix=False, **marks)
  (save_siglip(folder, 287) / "spiece.model").unlink()
  (folder / "tokenizer.model").write_bytes(pieces)
  (folder / "preprocessor_config.json").write_text(json.dumps({"resample": 2}))
  return folder


def _pieces(**settings):
  sentencepiece.SentencePieceTrainer.train(
    sentence_iterator=iter(["the quick brown fox jumps over a lazy dog"]),
    model_writer=(stream := io.BytesIO()),
    model_type="char",
    minloglevel=2,
    **settings,
  )
  return stream.getvalue()


def save_owlvit(folder):
  """Makes a folder with a one-layer OWL-ViT: 6 x 6 patches of 32 pixels, and texts of 32 tokens.

  It spells all words but "a photo of" letter by letter.
  """
  printable = [
    *range(33, 127),
    *range(161, 173),
    *range(174, 256),
  ]  # These bytes are their own.
  letters = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
  merges = ["o f</w>", "p h", "ph o", "t o</w>", "pho to</w>"]
  pieces = [*letters, *(f"{letter}</w>" for letter in letters)]
  pieces += [*(pair.replace(" ", "") for pair in merges), "<|startoftext|>", "<|endoftext|>"]
  vision, text, square = "owlvit.vision_model", "owlvit.text_model", (WIDTH, WIDTH)
  norms = [f"{vision}.pre_layernorm", f"{vision}.post_layernorm", f"{text}.final_layer_norm"]
  layers = {
    **_clip_block(vision),
    **_clip_block(text),
    **dict.fromkeys([*norms, "layer_norm"], (WIDTH,)),
    **dict.fromkeys(["box_head.dense0", "box_head.dense1", "class_head.dense0"], square),
    **dict.fromkeys(["class_head.logit_shift", "class_head.logit_scale"], (1, WIDTH)),
    "box_head.dense2": (4, WIDTH),
  }
  others = {
    f"{vision}.embeddings.class_embedding": (WIDTH,),
    f"{vision}.embeddings.patch_embedding.weight": (WIDTH, 3, 32, 32),
    f"{vision}.embeddings.position_embedding.weight": (37, WIDTH),
    f"{text}.embeddings.position_embedding.weight": (32, WIDTH),
    f"{text}.embeddings.token_embedding.weight": (len(pieces), WIDTH),
    "owlvit.text_projection.weight": square,
  }
  tower = _TINY | {"intermediate_size": WIDTH}
  config = {
    "model_type": "owlvit",
    "projection_dim": WIDTH,
    "vision_config": tower | {"image_size": 192, "patch_size": 32},
    "text_config": tower | {"max_position_embeddings": 32, "vocab_size": len(pieces)},
  }
  _save_model(folder, config, layers, others)
  (folder / "vocab.json").write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
  (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges, ""]))
  return folder


def pattern(height, width):
  """A picture with detail at every scale, the same on every machine."""
  y, x, c = np.ogrid[:height, :width, :3]
  return ((x * x // 37 + y * (3 + c) + (x // 20 * (y // 25)) * 29) % 256).astype(np.uint8)


def _clip_block(tower):
  block = f"{tower}.encoder.layers.0"
  dense = [*(f"self_attn.{part}_proj" for part in ("q", "k", "v", "out")), "mlp.fc1", "mlp.fc2"]
  norms = {f"{block}.layer_norm{n}": (WIDTH,) for n in (1, 2)}
  return {f"{block}.{name}": (WIDTH, WIDTH) for name in dense} | norms


_TINY = {
  "hidden_size": WIDTH,
  "layer_norm_eps": 1e-6,
  "num_attention_heads": 2,
  "num_hidden_layers": 1,
}


def _save_model(folder, config, layers, others):
  shapes = {f"{name}.weight": shape for name, shape in layers.items()}
  shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()} | others
  random = np.random.default_rng(0)
  tensors = {name: random.normal(0, 0.3, shapes[name]).astype("f4") for name in sorted(shapes)}
  folder.mkdir()
  safetensors.numpy.save_file(tensors, folder / weights.TENSORS)
  (folder / "config.json").write_text(json.dumps(config))
  return folder


def _fetched(model, *filenames):
  try:
    for filename in filenames:
      weights.fetch(model, filename)
  except weights.Unavailable as error:
    pytest.skip(error.cause)
  return model
