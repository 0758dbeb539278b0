"""Tiny random networks, and the real ones where they can be had."""

import io
import json

import numpy as np
import pytest
import safetensors.numpy
import sentencepiece

from comparative_sim.features import weights

WIDTH = 16  # Of the tiny networks.


@pytest.fixture(scope="session")
def real_dinov2():
  return _fetched("facebook/dinov2-small", "config.json", weights.TENSORS)


@pytest.fixture(scope="session")
def real_siglip():
  return _fetched("google/siglip-base-patch16-224", "config.json", "spiece.model", weights.TENSORS)


@pytest.fixture
def tiny_dinov2(tmp_path):
  """A folder with a one-layer DINOv2, gated like the giant one."""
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
  return _save_model(tmp_path / "dinov2", config | _TINY, layers, others)


@pytest.fixture
def tiny_siglip(tmp_path):
  """A folder with a one-layer SigLIP."""
  head, square = "vision_model.head", (WIDTH, WIDTH)
  layers = {
    "vision_model.embeddings.patch_embedding": (WIDTH, 3, 16, 16),
    **dict.fromkeys([f"{head}.attention.out_proj", f"{head}.mlp.fc1", f"{head}.mlp.fc2"], square),
    **dict.fromkeys([f"{head}.layernorm", "vision_model.post_layernorm"], (WIDTH,)),
    "text_model.final_layer_norm": (WIDTH,),
    "text_model.head": square,
  }
  for block in ("vision_model.encoder.layers.0", "text_model.encoder.layers.0"):
    layers |= {f"{block}.self_attn.{part}_proj": square for part in ("q", "k", "v", "out")}
    layers |= {f"{block}.mlp.fc{n}": square for n in (1, 2)}
    layers |= {f"{block}.layer_norm{n}": (WIDTH,) for n in (1, 2)}
  others = {
    "vision_model.embeddings.position_embedding.weight": (4, WIDTH),
    "text_model.embeddings.position_embedding.weight": (64, WIDTH),
    "text_model.embeddings.token_embedding.weight": (30, WIDTH),
    f"{head}.probe": (1, 1, WIDTH),
    f"{head}.attention.in_proj_weight": (3 * WIDTH, WIDTH),
    f"{head}.attention.in_proj_bias": (3 * WIDTH,),
  }
  towers = {"vision_config": _TINY | {"image_size": 32}, "text_config": _TINY}
  folder = _save_model(tmp_path / "siglip", {"model_type": "siglip", **towers}, layers, others)
  pieces = io.BytesIO()
  sentencepiece.SentencePieceTrainer.train(
    sentence_iterator=iter(["the quick brown fox jumps over a lazy dog"]),
    model_writer=pieces,
    model_type="char",
    vocab_size=30,
    minloglevel=2,
  )
  (folder / "spiece.model").write_bytes(pieces.getvalue())
  return folder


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
