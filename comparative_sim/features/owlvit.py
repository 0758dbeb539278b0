"""OWL-ViT (Minderer et al., ECCV 2022): a box for each patch, in one space with text.

W: boxes, E: the joint space's size, D: a tower's width.
"""

from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.features import transformer, weights

MODEL = "google/owlvit-base-patch32"

_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32) * 255
_DEVIATION = np.array([0.26862954, 0.26130258, 0.27577711], np.float32) * 255


class Detections(NamedTuple):
  """The logit of a box for a unit text vector t is (embeddings @ t + shifts) * scales."""

  boxes: np.ndarray  # [W, (centre x, centre y, width, height)] as shares of the image
  embeddings: np.ndarray  # [W, E] of unit length
  shifts: np.ndarray  # [W]
  scales: np.ndarray  # [W]


class Heads(NamedTuple):
  norm: transformer.Norm
  box: tuple[transformer.Dense, ...]
  embedding: transformer.Dense
  shift: transformer.Dense
  scale: transformer.Dense


class Detector(NamedTuple):
  patch: int  # A patch's side in pixels.
  embed: jax.Array  # [D, 3 * patch * patch]
  positions: np.ndarray  # [side, side, D]
  class_token: np.ndarray  # [D], with its position added
  first_norm: transformer.Norm
  encoder: transformer.Encoder
  heads: Heads


@weights.once
def load_detector(model: str) -> Detector:
  settings = weights.config(model, "owlvit")["vision_config"]
  epsilon, tower = settings["layer_norm_eps"], "owlvit.vision_model"
  side = settings["image_size"] // settings["patch_size"]
  with weights.tensors(model) as read:
    positions = read(f"{tower}.embeddings.position_embedding.weight")
    embed = read(f"{tower}.embeddings.patch_embedding.weight")
    return Detector(
      patch=settings["patch_size"],
      embed=jax.device_put(embed.reshape(len(embed), -1)),
      positions=positions[1:].reshape(side, side, -1),
      class_token=read(f"{tower}.embeddings.class_embedding") + positions[0],
      first_norm=transformer.read_norm(read, f"{tower}.pre_layernorm", epsilon),
      encoder=_read_encoder(read, tower, "post_layernorm", settings),
      heads=Heads(
        norm=transformer.read_norm(read, "layer_norm", epsilon),
        box=tuple(transformer.read_dense(read, f"box_head.dense{n}") for n in range(3)),
        embedding=transformer.read_dense(read, "class_head.dense0"),
        shift=transformer.read_dense(read, "class_head.logit_shift"),
        scale=transformer.read_dense(read, "class_head.logit_scale"),
      ),
    )


def detect(detector: Detector, pixels: np.ndarray) -> Detections:
  """Returns a box for each patch of uint8 RGB `pixels` [height, width, 3].

  The sides must be whole numbers of patches. The network was trained on squeezed squares.
  """
  rows, columns = (extent // detector.patch for extent in pixels.shape[:2])
  patches = transformer.patches((pixels - _MEAN) / _DEVIATION, detector.patch)
  positions = _resized(detector.positions, rows, columns).reshape(rows * columns, -1)
  tokens = _embed(detector.embed, detector.first_norm, patches, positions, detector.class_token)
  last = transformer.encode(detector.encoder, tokens)
  return jax.device_get(_predict(detector.heads, last, _box_bias(rows, columns)))


@jax.jit
def _embed(
  embed: jax.Array,
  norm: transformer.Norm,
  patches: jax.Array,
  positions: jax.Array,
  class_token: jax.Array,
) -> jax.Array:
  return norm(jnp.vstack([class_token, jnp.inner(patches, embed) + positions]))[None]


@jax.jit
def _predict(heads: Heads, last: jax.Array, box_bias: jax.Array) -> Detections:
  x = hidden = heads.norm(last[0, 1:] * last[0, :1])
  for layer in heads.box[:-1]:
    hidden = jax.nn.gelu(layer(hidden), approximate=False)
  embeddings = heads.embedding(x)
  return Detections(
    boxes=jax.nn.sigmoid(heads.box[-1](hidden) + box_bias),
    embeddings=embeddings / (jnp.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-6),
    shifts=heads.shift(x)[:, 0],
    scales=jax.nn.elu(heads.scale(x)[:, 0]) + 1,
  )


def _box_bias(rows: int, columns: int) -> np.ndarray:
  """Logits [W, 4] of the box that each patch predicts by default: its size, at its far corner."""
  y, x = np.indices((rows, columns)).reshape(2, -1) + 1
  shares = np.stack([x, y, np.ones_like(x), np.ones_like(y)], 1) / (columns, rows, columns, rows)
  return (np.log(shares + 1e-4) - np.log1p(1e-4 - shares)).astype(np.float32)


def _resized(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
  identity = np.eye(len(positions), dtype=np.float32)
  down, across = (
    cv2.resize(identity, (len(identity), n), interpolation=cv2.INTER_CUBIC) for n in (rows, columns)
  )
  return across @ np.tensordot(down, positions, 1)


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
    activation=_quick_gelu,
  )


def _quick_gelu(x: jax.Array) -> jax.Array:
  return x * jax.nn.sigmoid(1.702 * x)
