"""The pre-norm transformer encoder (Dosovitskiy et al., ICLR 2021) that every network here uses.

B: sequences, T: tokens, D: width, H: heads.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from comparative_sim.errors import InputError
from comparative_sim.features.weights import Preprocessing, Reader

# A GPU's default is TF32, whose rows would differ from a CPU's under the same cache key.
matmul = functools.partial(jnp.matmul, precision="highest")
inner = functools.partial(jnp.inner, precision="highest")


class Dense(NamedTuple):
  weight: jax.Array  # [outputs, inputs]
  bias: jax.Array  # [outputs]

  def __call__(self, x: ArrayLike) -> jax.Array:
    return inner(x, self.weight) + self.bias


class Norm(NamedTuple):
  scale: jax.Array  # [D]
  bias: jax.Array  # [D]
  epsilon: float

  def __call__(self, x: jax.Array) -> jax.Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + self.epsilon) * self.scale + self.bias


class Attention(NamedTuple):
  query: Dense
  key: Dense
  value: Dense
  output: Dense


class Block(NamedTuple):
  attention_norm: Norm
  attention: Attention
  mlp_norm: Norm
  widen: Dense
  narrow: Dense


class Encoder(NamedTuple):
  blocks: Sequence[Block]
  final_norm: Norm
  heads: int
  activation: Callable[[jax.Array], jax.Array]


def encode(encoder: Encoder, tokens: ArrayLike, mask: ArrayLike | None = None) -> jax.Array:
  """Returns the last layer [B, T, D] for `tokens` [B, T, D].

  `mask` [T] tells which tokens may be attended to; as [T, T], it tells that for each token.
  """
  # Compiling one block serves them all, and unlike a scan it copies no weights.
  for block in encoder.blocks:
    tokens = _apply(block, tokens, mask, encoder.heads, encoder.activation)
  return jax.jit(Norm.__call__)(encoder.final_norm, tokens)


def attend(
  attention: Attention,
  queries: jax.Array,
  tokens: jax.Array,
  heads: int,
  mask: ArrayLike | None = None,
) -> jax.Array:
  """Returns what each of `queries` [B, Q, D] gathers from `tokens` [B, T, D]: [B, Q, D]."""

  def split(x: jax.Array) -> jax.Array:  # [B, T, D] -> [H, B, T, D / H]
    return jnp.moveaxis(x.reshape(*x.shape[:2], heads, -1), 2, 0)

  def gather(head: list[jax.Array]) -> jax.Array:
    q, k, v = head
    logits = matmul(q * q.shape[-1] ** -0.5, k.mT)
    if mask is not None:
      logits += jnp.where(mask, 0, -jnp.inf)
    return matmul(jax.nn.softmax(logits), v)

  projected = attention.query(queries), attention.key(tokens), attention.value(tokens)
  # One head's logits fit the CPU's cache, which makes this twice as fast as all heads at once.
  gathered = jax.lax.map(gather, [split(x) for x in projected])
  return attention.output(jnp.moveaxis(gathered, 0, 2).reshape(queries.shape))


def patches(pixels: np.ndarray, side: int, preprocessing: Preprocessing) -> np.ndarray:
  """Cuts uint8 `pixels` [height, width, 3] into normalised squares: [T, 3 * side * side].

  They go row by row. What is left over at the far edges is dropped, as by a convolution.
  """
  rows, columns = (extent // side for extent in pixels.shape[:2])
  squares = pixels[: rows * side, : columns * side].reshape(rows, side, columns, side, 3)
  planes = squares.transpose(0, 2, 4, 1, 3).reshape(rows * columns, 3, -1).astype(np.float32)
  planes -= np.array(preprocessing.mean, np.float32)[:, None] * 255
  planes /= np.array(preprocessing.deviation, np.float32)[:, None] * 255
  return planes.reshape(rows * columns, -1)


def resized_positions(positions: np.ndarray, rows: int, columns: int) -> np.ndarray:
  """Resamples position embeddings [side, side, D] for another grid: [rows * columns, D]."""
  if positions.shape[:2] != (rows, columns):
    import cv2  # Its bicubic weights are PyTorch's, which the networks know. JAX's are not.

    identity = np.eye(len(positions), dtype=np.float32)
    down, across = (
      cv2.resize(identity, (len(identity), n), interpolation=cv2.INTER_CUBIC)
      for n in (rows, columns)
    )
    positions = across @ np.tensordot(down, positions, 1)
  return positions.reshape(rows * columns, -1)


def gelu(x: jax.Array) -> jax.Array:
  return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2


def quick_gelu(x: jax.Array) -> jax.Array:
  return x * jax.nn.sigmoid(1.702 * x)


ACTIVATIONS = {"gelu": gelu, "gelu_pytorch_tanh": jax.nn.gelu, "quick_gelu": quick_gelu}


def check(model: str, settings: dict[str, Any]) -> dict[str, Any]:
  """Returns a tower's settings, having refused those that `encode` cannot follow."""
  for name, supported in (
    ("hidden_act", [*ACTIVATIONS]),
    ("qkv_bias", [True]),
    ("num_channels", [3]),
  ):
    if settings.get(name, supported[0]) not in supported:
      raise InputError(
        f"{model} has {name} = {settings[name]}, which is not supported. Choose a model with "
        f"{' or '.join(map(str, supported))}."
      )
  return settings


def read_clip_encoder(
  read: Reader, tower: str, final_norm: str, settings: dict[str, Any]
) -> Encoder:
  """Reads an encoder whose tensors are named as CLIP's are."""
  epsilon = settings["layer_norm_eps"]

  def block(name: str) -> Block:
    parts = (f"{name}.self_attn.{part}_proj" for part in ("q", "k", "v", "out"))
    return Block(
      read_norm(read, f"{name}.layer_norm1", epsilon),
      Attention(*(read_dense(read, part) for part in parts)),
      read_norm(read, f"{name}.layer_norm2", epsilon),
      read_dense(read, f"{name}.mlp.fc1"),
      read_dense(read, f"{name}.mlp.fc2"),
    )

  return Encoder(
    blocks=[block(f"{tower}.encoder.layers.{n}") for n in range(settings["num_hidden_layers"])],
    final_norm=read_norm(read, f"{tower}.{final_norm}", epsilon),
    heads=settings["num_attention_heads"],
    activation=ACTIVATIONS[settings["hidden_act"]],
  )


def read_dense(read: Reader, name: str, gain: np.ndarray | None = None) -> Dense:
  """Reads a linear layer, or a convolution over `patches`, with its outputs times `gain`."""
  weight, bias = read(f"{name}.weight"), read(f"{name}.bias")
  matrix = weight.reshape(len(weight), -1)
  if gain is not None:
    matrix, bias = matrix * gain[:, None], bias * gain
  return Dense(jax.device_put(matrix), jax.device_put(bias))


def read_norm(read: Reader, name: str, epsilon: float) -> Norm:
  return Norm(jax.device_put(read(f"{name}.weight")), jax.device_put(read(f"{name}.bias")), epsilon)


@functools.partial(jax.jit, static_argnames=("heads", "activation"))
def _apply(
  block: Block, x: jax.Array, mask: ArrayLike | None, heads: int, activation: Callable
) -> jax.Array:
  normed = block.attention_norm(x)
  x += attend(block.attention, normed, normed, heads, mask)
  return x + block.narrow(activation(block.widen(block.mlp_norm(x))))
