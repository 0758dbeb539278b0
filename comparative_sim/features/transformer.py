"""The pre-norm transformer encoder (Dosovitskiy et al., ICLR 2021) that every network here uses.

B: sequences, T: tokens, D: width, H: heads.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from comparative_sim.features.weights import Reader


class Dense(NamedTuple):
  weight: jax.Array  # [outputs, inputs]
  bias: jax.Array  # [outputs]

  def __call__(self, x: ArrayLike) -> jax.Array:
    return jnp.inner(x, self.weight) + self.bias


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


def encode(encoder: Encoder, tokens: ArrayLike, used: int | None = None) -> jax.Array:
  """Returns the last layer [B, T, D] for `tokens` [B, T, D].

  With `used`, only that many tokens are attended to, and the rest are padding.
  """
  # Compiling one block serves them all, and unlike a scan it copies no weights.
  for block in encoder.blocks:
    tokens = _apply(block, tokens, used, encoder.heads, encoder.activation)
  return jax.jit(Norm.__call__)(encoder.final_norm, tokens)


def attend(
  attention: Attention, askers: jax.Array, tokens: jax.Array, heads: int, used: int | None = None
) -> jax.Array:
  """Returns what each of `askers` [B, Q, D] gathers from `tokens` [B, T, D]: [B, Q, D]."""

  def split(x: jax.Array) -> jax.Array:  # [B, T, D] -> [H, B, T, D / H]
    return jnp.moveaxis(x.reshape(*x.shape[:2], heads, -1), 2, 0)

  def gather(head: list[jax.Array]) -> jax.Array:
    queries, keys, values = head
    logits = (queries * queries.shape[-1] ** -0.5) @ keys.mT
    if used is not None:
      logits += jnp.where(jnp.arange(tokens.shape[1]) < used, 0, -jnp.inf)
    return jax.nn.softmax(logits) @ values

  projected = attention.query(askers), attention.key(tokens), attention.value(tokens)
  # One head's logits fit the CPU's cache, which makes this twice as fast as all heads at once.
  gathered = jax.lax.map(gather, [split(x) for x in projected])
  return attention.output(jnp.moveaxis(gathered, 0, 2).reshape(askers.shape))


def patches(pixels: np.ndarray, side: int) -> np.ndarray:
  """Cuts `pixels` [height, width, 3] into squares, row by row: [T, 3 * side * side]."""
  height, width, _ = pixels.shape
  squares = pixels.reshape(height // side, side, width // side, side, 3).transpose(0, 2, 4, 1, 3)
  return squares.reshape(-1, 3 * side * side)


def read_dense(read: Reader, name: str, gain: np.ndarray | float = 1.0) -> Dense:
  """Reads a linear layer, or a convolution over `patches`, with its outputs times `gain`."""
  weight = read(f"{name}.weight")
  matrix = weight.reshape(len(weight), -1) * np.reshape(gain, (-1, 1)).astype(np.float32)
  return Dense(jax.device_put(matrix), jax.device_put(read(f"{name}.bias") * gain))


def read_norm(read: Reader, name: str, epsilon: float) -> Norm:
  return Norm(jax.device_put(read(f"{name}.weight")), jax.device_put(read(f"{name}.bias")), epsilon)


@functools.partial(jax.jit, static_argnames=("heads", "activation"))
def _apply(
  block: Block, x: jax.Array, used: int | None, heads: int, activation: Callable
) -> jax.Array:
  normed = block.attention_norm(x)
  x += attend(block.attention, normed, normed, heads, used)
  return x + block.narrow(activation(block.widen(block.mlp_norm(x))))
