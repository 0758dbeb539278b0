"""SigLIP (Zhai et al., ICCV 2023): images and texts as unit vectors in one space.

B: images or texts, T: tokens, D: width.
"""

import functools
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import sentencepiece

from comparative_sim.features import transformer, weights

_DEFAULTS = {  # `config.json` leaves out the values that are these.
  "hidden_size": 768,
  "image_size": 224,
  "layer_norm_eps": 1e-6,
  "num_attention_heads": 12,
  "num_hidden_layers": 12,
  "patch_size": 16,
}
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Pooler(NamedTuple):
  """Turns an image's tokens into one vector, by letting a learned probe attend to them."""

  probe: jax.Array  # [1, 1, D]
  attention: transformer.Attention
  norm: transformer.Norm
  widen: transformer.Dense
  narrow: transformer.Dense


class ImageTower(NamedTuple):
  side: int  # Of the square image that it takes, in pixels.
  patch: int
  embed: transformer.Dense
  positions: np.ndarray  # [T, D]
  encoder: transformer.Encoder
  pooler: Pooler


class TextTower(NamedTuple):
  tokenizer: sentencepiece.SentencePieceProcessor
  vocabulary: np.ndarray  # [pieces, D]
  positions: np.ndarray  # [T, D]
  encoder: transformer.Encoder
  head: transformer.Dense


def config(model: str, tower: str) -> dict[str, Any]:
  """Returns the settings of the "vision" or the "text" tower."""
  return _DEFAULTS | weights.config(model, "siglip").get(f"{tower}_config", {})


@weights.once
def load_image_tower(model: str) -> ImageTower:
  settings = config(model, "vision")
  with weights.tensors(model) as read:
    return ImageTower(
      side=settings["image_size"],
      patch=settings["patch_size"],
      embed=transformer.read_dense(read, "vision_model.embeddings.patch_embedding"),
      positions=read("vision_model.embeddings.position_embedding.weight"),
      encoder=_read_encoder(read, "vision_model", "post_layernorm", settings),
      pooler=_read_pooler(read, "vision_model.head", settings["layer_norm_eps"]),
    )


@weights.once
def load_text_tower(model: str) -> TextTower:
  settings, pieces = config(model, "text"), weights.fetch(model, "spiece.model")
  try:
    tokenizer = sentencepiece.SentencePieceProcessor(model_proto=pieces.read_bytes())
  except (OSError, RuntimeError) as error:
    raise weights.unreadable(pieces, error) from error
  with weights.tensors(model) as read:
    return TextTower(
      tokenizer=tokenizer,
      vocabulary=read("text_model.embeddings.token_embedding.weight"),
      positions=read("text_model.embeddings.position_embedding.weight"),
      encoder=_read_encoder(read, "text_model", "final_layer_norm", settings),
      head=transformer.read_dense(read, "text_model.head"),
    )


def embed_images(tower: ImageTower, images: np.ndarray) -> np.ndarray:
  """Returns unit rows [B, D] for uint8 RGB `images` [B, side, side, 3]."""
  scaled = images.astype(np.float32) / 127.5 - 1
  patches = np.stack([transformer.patches(image, tower.patch) for image in scaled])
  last = transformer.encode(tower.encoder, tower.embed(patches) + tower.positions)
  return _unit(_pool(tower.pooler, last, tower.encoder.heads))


def tokenize(tower: TextTower, text: str) -> list[int]:
  """Returns the text's pieces [T], cut short or filled up with end marks as in training."""
  plain = " ".join(text.lower().translate(_NO_PUNCTUATION).split())
  pieces = tower.tokenizer.encode(plain)[: len(tower.positions) - 1]
  return pieces + [tower.tokenizer.eos_id()] * (len(tower.positions) - len(pieces))


def embed_texts(tower: TextTower, texts: Sequence[str]) -> np.ndarray:
  """Returns unit rows [B, D]."""
  tokens = tower.vocabulary[[tokenize(tower, text) for text in texts]] + tower.positions
  # The end marks are not padding: the network computes in them, and is read at the last.
  return _unit(tower.head(transformer.encode(tower.encoder, tokens)[:, -1]))


@functools.partial(jax.jit, static_argnames="heads")
def _pool(pooler: Pooler, tokens: jax.Array, heads: int) -> jax.Array:
  probes = pooler.probe.repeat(len(tokens), 0)
  x = transformer.attend(pooler.attention, probes, tokens, heads)[:, 0]
  return x + pooler.narrow(jax.nn.gelu(pooler.widen(pooler.norm(x))))


def _unit(rows: jax.Array) -> np.ndarray:
  return np.asarray(rows) / np.linalg.norm(rows, axis=1, keepdims=True)


def _read_encoder(
  read: weights.Reader, tower: str, final_norm: str, settings: dict[str, Any]
) -> transformer.Encoder:
  epsilon = settings["layer_norm_eps"]

  def block(name: str) -> transformer.Block:
    parts = (f"{name}.self_attn.{part}_proj" for part in ("q", "k", "v", "out"))
    return transformer.Block(
      transformer.read_norm(read, f"{name}.layer_norm1", epsilon),
      transformer.Attention(*(transformer.read_dense(read, part) for part in parts)),
      transformer.read_norm(read, f"{name}.layer_norm2", epsilon),
      transformer.read_dense(read, f"{name}.mlp.fc1"),
      transformer.read_dense(read, f"{name}.mlp.fc2"),
    )

  return transformer.Encoder(
    blocks=[block(f"{tower}.encoder.layers.{n}") for n in range(settings["num_hidden_layers"])],
    final_norm=transformer.read_norm(read, f"{tower}.{final_norm}", epsilon),
    heads=settings["num_attention_heads"],
    activation=jax.nn.gelu,
  )


def _read_pooler(read: weights.Reader, name: str, epsilon: float) -> Pooler:
  matrices, biases = (
    jnp.split(read(f"{name}.attention.in_proj_{part}"), 3) for part in ("weight", "bias")
  )
  query, key, value = map(transformer.Dense, matrices, biases)
  output = transformer.read_dense(read, f"{name}.attention.out_proj")
  return Pooler(
    probe=jnp.asarray(read(f"{name}.probe")),
    attention=transformer.Attention(query, key, value, output),
    norm=transformer.read_norm(read, f"{name}.layernorm", epsilon),
    widen=transformer.read_dense(read, f"{name}.mlp.fc1"),
    narrow=transformer.read_dense(read, f"{name}.mlp.fc2"),
  )
