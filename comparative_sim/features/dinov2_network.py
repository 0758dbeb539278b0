"""DINOv2 (Oquab et al., TMLR 2024): a vector for each patch of an image of any size."""

from typing import NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.features import transformer, weights

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Network(NamedTuple):
  """D: width."""

  patch: int  # A patch's side in pixels.
  embed: transformer.Dense
  positions: np.ndarray  # [side, side, D]
  class_token: np.ndarray  # [D], with its position added
  encoder: transformer.Encoder


@weights.once
def load(model: str) -> Network:
  config = weights.config(model, "dinov2")
  epsilon, gated = config["layer_norm_eps"], config.get("use_swiglu_ffn")
  widen, narrow = ("weights_in", "weights_out") if gated else ("fc1", "fc2")

  def block(name: str) -> transformer.Block:
    # LayerScale multiplies a branch's output, so it folds into the branch's last layer.
    gains = [read(f"{name}.layer_scale{n}.lambda1") for n in (1, 2)]
    query, key, value = (
      transformer.read_dense(read, f"{name}.attention.attention.{part}")
      for part in ("query", "key", "value")
    )
    output = transformer.read_dense(read, f"{name}.attention.output.dense", gains[0])
    return transformer.Block(
      transformer.read_norm(read, f"{name}.norm1", epsilon),
      transformer.Attention(query, key, value, output),
      transformer.read_norm(read, f"{name}.norm2", epsilon),
      transformer.read_dense(read, f"{name}.mlp.{widen}"),
      transformer.read_dense(read, f"{name}.mlp.{narrow}", gains[1]),
    )

  with weights.tensors(model) as read:
    positions = read("embeddings.position_embeddings")[0]
    side = config["image_size"] // config["patch_size"]
    return Network(
      patch=config["patch_size"],
      embed=transformer.read_dense(read, "embeddings.patch_embeddings.projection"),
      positions=positions[1:].reshape(side, side, -1),
      class_token=read("embeddings.cls_token")[0, 0] + positions[0],
      encoder=transformer.Encoder(
        blocks=[block(f"encoder.layer.{n}") for n in range(config["num_hidden_layers"])],
        final_norm=transformer.read_norm(read, "layernorm", epsilon),
        heads=config["num_attention_heads"],
        activation=_swiglu if gated else _gelu,
      ),
    )


def encode(network: Network, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Returns the class token [D] and the patch tokens [rows, columns, D] of the last layer.

  The sides of `pixels` [height, width, 3], which are uint8 RGB, must be whole numbers of patches.
  """
  rows, columns = (extent // network.patch for extent in pixels.shape[:2])
  count = rows * columns
  padding = ((0, _padded(count) - count), (0, 0))
  patches = np.pad(transformer.patches((pixels - _MEAN) / _DEVIATION, network.patch), padding)
  positions = np.pad(_resized(network.positions, rows, columns).reshape(count, -1), padding)
  tokens = _embed(network.embed, patches, positions, network.class_token)
  last = np.asarray(transformer.encode(network.encoder, tokens, used=1 + count))[0]
  return last[0], last[1 : 1 + count].reshape(rows, columns, -1)


@jax.jit
def _embed(
  embed: transformer.Dense, patches: jax.Array, positions: jax.Array, class_token: jax.Array
) -> jax.Array:
  return jnp.vstack([class_token, embed(patches) + positions])[None]


def _padded(count: int) -> int:
  """Rounds up to 48, 96 or a multiple of 192, so that few shapes are ever compiled."""
  return next((n for n in (48, 96) if count <= n), -(-count // 192) * 192)


def _resized(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
  """OpenCV's bicubic weights are PyTorch's, which the network was trained with. JAX's are not."""
  identity = np.eye(len(positions), dtype=np.float32)
  down, across = (
    cv2.resize(identity, (len(identity), n), interpolation=cv2.INTER_CUBIC) for n in (rows, columns)
  )
  return across @ np.tensordot(down, positions, 1)


def _gelu(x: jax.Array) -> jax.Array:
  return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2


def _swiglu(x: jax.Array) -> jax.Array:
  gate, value = jnp.split(x, 2, -1)
  return jax.nn.silu(gate) * value
