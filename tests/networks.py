"""Tiny random networks, and the real ones where they can be had."""

import importlib
import io
import json
import os
from typing import NamedTuple

import numpy as np
import pytest
import safetensors.numpy
import sentencepiece
from comparative_sim.configs import index as presets

from comparative_sim.features import weights

WIDTH = 16  # Of the tiny networks.


class Size(NamedTuple):
  """Of an image tower. `experiments/indexing_speed.py` asks for the real networks' sizes."""

  width: int = WIDTH
  layers: int = 1
  heads: int = 2
  hidden: int = WIDTH  # The width of its MLPs.
  side: int = 0  # Of its pictures. By default it is a few patches.


TINY = Size()

# It waits for the imports, so that a subprocess loads nothing that it would not load for a user.
_IN_SUBPROCESSES = """
import importlib.machinery, sys

CHANGES = {{
  "comparative_sim.configs.index": '''MODELS = {!r}''',
  "comparative_sim.features.devices": "arithmetic = lambda: np.dtype('float32')",
}}

class Finder:
  def find_spec(name, path, target=None):
    if name in CHANGES:
      spec = importlib.machinery.PathFinder.find_spec(name, path)
      run = spec.loader.exec_module
      spec.loader.exec_module = lambda module: (run(module), exec(CHANGES[name], vars(module)))
      return spec

sys.meta_path.insert(0, Finder)
"""


@pytest.fixture(scope="session")
def real_dinov2():
  return _fetched("facebook/dinov2-small", "dinov2")


@pytest.fixture(scope="session")
def real_siglip():
  return _fetched("google/siglip-base-patch16-224", "siglip")


@pytest.fixture(scope="session")
def real_siglip2():
  return _fetched("google/siglip2-base-patch16-224", "siglip")


@pytest.fixture(scope="session")
def real_owlvit():
  return _fetched("google/owlvit-base-patch32", "owlvit")


@pytest.fixture(scope="session", autouse=True)
def tiny_presets(tmp_path_factory):
  """Every preset uses tiny networks, here and in subprocesses. Returns their folders by family.

  They multiply in float32, so that results are the same on every processor.
  """
  folder = tmp_path_factory.mktemp("presets")
  savers = {"owlvit": save_owlvit, "siglip": save_siglip2, "dinov2": save_dinov2}
  models = {family: str(save(folder / family)) for family, save in savers.items()}
  (folder / "sitecustomize.py").write_text(_IN_SUBPROCESSES.format(models))
  with pytest.MonkeyPatch.context() as patch:
    patch.setattr(presets, "MODELS", models)
    patch.setattr("comparative_sim.features.devices.arithmetic", lambda: np.dtype("float32"))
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


def save_dinov2(folder, size=TINY):
  """Makes a folder with a DINOv2. The tiny one is gated, like the giant one."""
  width, is_gated = size.width, size == TINY
  layers = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14), "layernorm": (width,)}
  others = {"embeddings.cls_token": (1, 1, width), "embeddings.position_embeddings": (1, 17, width)}
  gated = {"weights_in": (4 * width, width), "weights_out": (width, 2 * width)}
  mlp = gated if is_gated else {"fc1": (size.hidden, width), "fc2": (width, size.hidden)}
  for block in (f"encoder.layer.{n}" for n in range(size.layers)):
    layers |= {
      **{f"{block}.attention.attention.{p}": (width, width) for p in ("query", "key", "value")},
      f"{block}.attention.output.dense": (width, width),
      **{f"{block}.mlp.{name}": shape for name, shape in mlp.items()},
      **dict.fromkeys([f"{block}.norm1", f"{block}.norm2"], (width,)),
    }
    others |= {f"{block}.layer_scale{n}.lambda1": (width,) for n in (1, 2)}
  config = {"model_type": "dinov2", "image_size": 56, "patch_size": 14, "use_swiglu_ffn": is_gated}
  return _save_model(folder, config | _settings(size), layers, others, size)


def save_siglip(folder, size=TINY, pieces=30):
  """Makes a folder with a SigLIP."""
  width, side, text_size = size.width, size.side or 32, size._replace(layers=1)
  head, square = "vision_model.head", (width, width)
  layers = {
    "vision_model.embeddings.patch_embedding": (width, 3, 16, 16),
    f"{head}.attention.out_proj": square,
    f"{head}.mlp.fc1": (size.hidden, width),
    f"{head}.mlp.fc2": (width, size.hidden),
    **dict.fromkeys([f"{head}.layernorm", "vision_model.post_layernorm"], (width,)),
    "text_model.final_layer_norm": (width,),
    "text_model.head": square,
  }
  layers |= _clip_blocks("vision_model", size) | _clip_blocks("text_model", text_size)
  others = {
    "vision_model.embeddings.position_embedding.weight": ((side // 16) ** 2, width),
    "text_model.embeddings.position_embedding.weight": (64, width),
    "text_model.embeddings.token_embedding.weight": (pieces, width),
    f"{head}.probe": (1, 1, width),
    f"{head}.attention.in_proj_weight": (3 * width, width),
    f"{head}.attention.in_proj_bias": (3 * width,),
  }
  towers = {
    "vision_config": _settings(size) | {"image_size": side},
    "text_config": _settings(text_size),
  }
  folder = _save_model(folder, {"model_type": "siglip", **towers}, layers, others, size)
  (folder / "spiece.model").write_bytes(_pieces(vocab_size=30))
  return folder


def save_siglip2(folder, size=TINY):
  """Makes a folder with a SigLIP 2, which spells any text byte by byte."""
  marks = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3}  # As Gemma's.
  pieces = _pieces(vocab_size=287, byte_fallback=True, add_dummy_prefix=False, **marks)
  (save_siglip(folder, size, 287) / "spiece.model").unlink()
  tensors = safetensors.numpy.load_file(folder / weights.TENSORS)
  tensors |= {"logit_scale": np.log(np.float32([10])), "logit_bias": np.float32([-4])}
  safetensors.numpy.save_file(tensors, folder / weights.TENSORS)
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


def save_owlvit(folder, size=TINY):
  """Makes a folder with an OWL-ViT. The tiny one has 6 x 6 patches, and texts of 32 tokens.

  It spells all words but "a photo of" letter by letter.
  """
  width, side, text_size = size.width, size.side or 192, size._replace(layers=1)
  printable = [
    *range(33, 127),
    *range(161, 173),
    *range(174, 256),
  ]  # These bytes are their own.
  letters = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
  merges = ["o f</w>", "p h", "ph o", "t o</w>", "pho to</w>"]
  pieces = [*letters, *(f"{letter}</w>" for letter in letters)]
  pieces += [*(pair.replace(" ", "") for pair in merges), "<|startoftext|>", "<|endoftext|>"]
  vision, text, square = "owlvit.vision_model", "owlvit.text_model", (width, width)
  norms = [f"{vision}.pre_layernorm", f"{vision}.post_layernorm", f"{text}.final_layer_norm"]
  layers = {
    **_clip_blocks(vision, size),
    **_clip_blocks(text, text_size),
    **dict.fromkeys([*norms, "layer_norm"], (width,)),
    **dict.fromkeys(["box_head.dense0", "box_head.dense1", "class_head.dense0"], square),
    **dict.fromkeys(["class_head.logit_shift", "class_head.logit_scale"], (1, width)),
    "box_head.dense2": (4, width),
  }
  others = {
    f"{vision}.embeddings.class_embedding": (width,),
    f"{vision}.embeddings.patch_embedding.weight": (width, 3, 32, 32),
    f"{vision}.embeddings.position_embedding.weight": ((side // 32) ** 2 + 1, width),
    f"{text}.embeddings.position_embedding.weight": (32, width),
    f"{text}.embeddings.token_embedding.weight": (len(pieces), width),
    "owlvit.text_projection.weight": square,
  }
  seeing, reading = (_settings(s) | {"intermediate_size": s.hidden} for s in (size, text_size))
  config = {
    "model_type": "owlvit",
    "projection_dim": width,
    "vision_config": seeing | {"image_size": side, "patch_size": 32},
    "text_config": reading | {"max_position_embeddings": 32, "vocab_size": len(pieces)},
  }
  _save_model(folder, config, layers, others, size)
  (folder / "vocab.json").write_text(json.dumps({piece: n for n, piece in enumerate(pieces)}))
  (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges, ""]))
  return folder


def pattern(height, width):
  """A picture with detail at every scale, the same on every machine."""
  y, x, c = np.ogrid[:height, :width, :3]
  return ((x * x // 37 + y * (3 + c) + (x // 20 * (y // 25)) * 29) % 256).astype(np.uint8)


def _clip_blocks(tower, size):
  parts = {
    **{f"self_attn.{part}_proj": (size.width, size.width) for part in ("q", "k", "v", "out")},
    **{f"layer_norm{n}": (size.width,) for n in (1, 2)},
    "mlp.fc1": (size.hidden, size.width),
    "mlp.fc2": (size.width, size.hidden),
  }
  blocks = [f"{tower}.encoder.layers.{n}" for n in range(size.layers)]
  return {f"{block}.{name}": shape for block in blocks for name, shape in parts.items()}


def _settings(size):
  return {
    "hidden_size": size.width,
    "layer_norm_eps": 1e-6,
    "num_attention_heads": size.heads,
    "num_hidden_layers": size.layers,
  }


def _save_model(folder, config, layers, others, size):
  shapes = {f"{name}.weight": shape for name, shape in layers.items()}
  shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()} | others
  random, deviation = np.random.default_rng(0), 0.3 if size == TINY else 0.02
  tensors = {
    name: random.normal(0, deviation, shapes[name]).astype("f4") for name in sorted(shapes)
  }
  for name, tensor in tensors.items():  # A deep network needs gains near 1 to see its input.
    tensor += size != TINY and tensor.ndim == 1 and name.endswith(("weight", "lambda1"))
  folder.mkdir()
  safetensors.numpy.save_file(tensors, folder / weights.TENSORS)
  (folder / "config.json").write_text(json.dumps(config))
  return folder


def _fetched(model, family):
  """Downloads as the product does. Only a hub that does not have the model skips the test."""
  try:
    weights.fetch(model, "config.json")
  except weights.Unavailable as error:
    pytest.skip(error.cause)
  return importlib.import_module(f"comparative_sim.features.{family}").fetch(model)
