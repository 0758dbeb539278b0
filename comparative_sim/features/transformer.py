"""The pre-norm transformer encoder (Dosovitskiy et al., ICLR 2021) that every network here uses.

Features come first and tokens last: [D, T], or [D, B, T] for a batch. A head is then a run of rows,
so nothing is transposed to split or join heads, and a CPU multiplies fastest in this order.

D: width, B: sequences, T: tokens, Q: queries.
"""

import functools
import math
import platform
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from comparative_sim.errors import InputError
from comparative_sim.features.weights import Preprocessing, Reader

ALIGNMENT = (
  16  # Tokens. 592 of them take a CPU less time than 577, whose rows straddle cache lines.
)


def product(a: jax.Array, b: jax.Array) -> jax.Array:
  """Returns `a @ b` in float32, multiplied in the type of `a`: float32 or bfloat16.

  XLA's bfloat16 kernels for CPUs want a float32 result, and operands that are not transposed.
  A GPU's default for float32 is TF32, whose rows would differ from a CPU's under one cache key.
  """
  precision = "default" if a.dtype == jnp.bfloat16 else "highest"
  return jnp.matmul(a, b.astype(a.dtype), precision=precision, preferred_element_type=jnp.float32)


class Dense(NamedTuple):
  weight: jax.Array  # [outputs, inputs], whose type is that of the arithmetic
  bias: jax.Array  # [outputs]

  def __call__(self, x: jax.Array) -> jax.Array:
    flat = product(self.weight, x.reshape(len(x), -1)) + self.bias[:, None]
    return flat.reshape(-1, *x.shape[1:])


class Norm(NamedTuple):
  scale: jax.Array  # [D]
  bias: jax.Array  # [D]
  epsilon: float

  def __call__(self, x: jax.Array) -> jax.Array:
    centred = x - x.mean(0)
    normed = centred * jax.lax.rsqrt(jnp.square(centred).mean(0) + self.epsilon)
    return normed * _column(self.scale, x) + _column(self.bias, x)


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


class Transformer(NamedTuple):
  blocks: Sequence[Block]
  final_norm: Norm
  heads: int
  activation: Callable[[jax.Array], jax.Array]

  def astype(self, dtype: np.dtype) -> "Transformer":
    """Returns the encoder that multiplies in that type."""
    blocks = jax.tree.map(lambda x: x.astype(dtype) if np.ndim(x) == 2 else x, self.blocks)
    return self._replace(blocks=blocks)


def encode(encoder: Transformer, tokens: ArrayLike, mask: ArrayLike | None = None) -> jax.Array:
  """Returns the last layer for `tokens` [D, T] or [D, B, T].

  `mask` [T, 1] tells which tokens may be attended to. As [T, T], it has a column for each query.
  """
  # Compiling one block serves them all, and unlike a scan it copies no weights.
  apply = _compiled_block(encoder.blocks[0].widen.weight.dtype)
  for block in encoder.blocks:
    tokens = apply(block, tokens, mask, encoder.heads, encoder.activation)
  return normalise(encoder.final_norm, tokens)


normalise = jax.jit(Norm.__call__)


def attend(
  attention: Attention,
  queries: jax.Array,
  tokens: jax.Array,
  heads: int,
  mask: ArrayLike | None = None,
) -> jax.Array:
  """Returns what each of `queries` [D, ..., Q] gathers from `tokens` [D, ..., T]: [D, ..., Q]."""
  dtype = attention.key.weight.dtype

  def split(x: jax.Array) -> jax.Array:
    """[D, ..., T] -> [heads, ..., D / heads, T]"""
    return jnp.moveaxis(x.reshape(heads, -1, *x.shape[1:]), 1, -2).astype(dtype)

  def gather(head: tuple[jax.Array, ...]) -> jax.Array:
    q, k, v = head
    logits = product(k, q)
    if mask is not None:
      logits += jnp.where(mask, 0, -jnp.inf)
    odds = jnp.exp(logits - logits.max(-2, keepdims=True))
    # The softmax divides last, where there are fewer numbers to divide.
    return product(v, odds) / odds.sum(-2, keepdims=True)

  q = split(attention.query(queries) * (len(queries) / heads) ** -0.5)
  k, v = split(attention.key(tokens)).mT, split(attention.value(tokens))
  # One head's logits fit the CPU's cache, which makes this twice as fast as all heads at once.
  gathered = jax.lax.map(gather, (q, k, v))
  return attention.output(jnp.moveaxis(gathered, -2, 1).reshape(queries.shape))


def embed_patches(
  weight: jax.Array,
  pixels: np.ndarray,
  preprocessing: Preprocessing,
  positions: np.ndarray,
  class_token: np.ndarray | None = None,
  step: int = 1,
) -> tuple[jax.Array, np.ndarray]:
  """Returns tokens [D, B, T] and their mask: any class token, those of the patches, then padding.

  Args:
    weight: [D, 3 * side * side], the projection of a patch.
    pixels: [B, height, width, 3], uint8 RGB.
    preprocessing: how they are normalised.
    positions: [patches, D], added to the projections.
    class_token: [D].
    step: The patches are padded to a multiple of this. A larger one means fewer shapes.
  """
  squares = _patches(pixels, math.isqrt(weight.shape[1] // 3))
  offsets = positions if class_token is None else np.vstack([class_token, positions])
  before = len(offsets) - len(positions)
  after = -len(positions) % step + -before % ALIGNMENT
  tokens = _project(
    weight,
    np.pad(squares, ((0, 0), (before, after), (0, 0), (0, 0))),
    np.array([preprocessing.mean, preprocessing.deviation], np.float32) * 255,
    np.pad(offsets, ((0, after), (0, 0))),
    np.arange(len(offsets) + after) >= before,
  )
  return tokens, np.arange(len(offsets) + after)[:, None] < len(offsets)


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
) -> Transformer:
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

  return Transformer(
    blocks=[block(f"{tower}.encoder.layers.{n}") for n in range(settings["num_hidden_layers"])],
    final_norm=read_norm(read, f"{tower}.{final_norm}", epsilon),
    heads=settings["num_attention_heads"],
    activation=ACTIVATIONS[settings["hidden_act"]],
  )


def read_dense(read: Reader, name: str, gain: np.ndarray | None = None) -> Dense:
  """Reads a linear layer, or a convolution over patches, with its outputs times `gain`."""
  weight, bias = read(f"{name}.weight"), read(f"{name}.bias")
  matrix = weight.reshape(len(weight), -1)
  if gain is not None:
    matrix, bias = matrix * gain[:, None], bias * gain
  return Dense(jax.device_put(matrix), jax.device_put(bias))


def read_norm(read: Reader, name: str, epsilon: float) -> Norm:
  return Norm(jax.device_put(read(f"{name}.weight")), jax.device_put(read(f"{name}.bias")), epsilon)


def _column(values: jax.Array, x: jax.Array) -> jax.Array:
  return values.reshape(-1, *[1] * (x.ndim - 1))


def _patches(pixels: np.ndarray, side: int) -> np.ndarray:
  """Cuts `pixels` [B, height, width, 3] into squares [B, T, 3, side * side], row by row.

  What is left over at the far edges is dropped, as by a convolution.
  """
  rows, columns = (extent // side for extent in pixels.shape[1:3])
  squares = pixels[:, : rows * side, : columns * side].reshape(-1, rows, side, columns, side, 3)
  return squares.transpose(0, 1, 3, 5, 2, 4).reshape(len(pixels), rows * columns, 3, -1)


@jax.jit
def _project(
  weight: jax.Array, squares: jax.Array, levels: jax.Array, offsets: jax.Array, is_patch: jax.Array
) -> jax.Array:
  """The squares arrive as bytes, which is a quarter as much to send to a GPU."""
  mean, deviation = levels[..., None]
  normalised = ((squares - mean) / deviation).reshape(*squares.shape[:2], -1)
  projected = jnp.einsum("dp,btp->dbt", weight, normalised, precision="highest")
  return projected * is_patch + offsets.T[:, None]


def _apply(
  block: Block, x: jax.Array, mask: ArrayLike | None, heads: int, activation: Callable
) -> jax.Array:
  normed = block.attention_norm(x)
  x += attend(block.attention, normed, normed, heads, mask)
  return x + block.narrow(activation(block.widen(block.mlp_norm(x))))


@functools.cache
def _compiled_block(dtype: np.dtype) -> Callable[..., jax.Array]:
  options = compiler_options(dtype)
  return jax.jit(_apply, static_argnames=("heads", "activation"), compiler_options=options)


def compiler_options(dtype: np.dtype) -> dict[str, Any]:
  """On x86, XLA's older float32 products are up to a fifth faster at these sizes than its new ones.

  Only the new ones multiply in bfloat16.
  """
  options: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
  if dtype == jnp.float32:
    options["xla_cpu_experimental_ynn_fusion_type"] = ""
  if (jax.default_backend(), platform.system(), platform.machine()) != ("cpu", "Linux", "x86_64"):
    return {}
  try:
    jax.jit(lambda: 0, compiler_options=options).lower().compile()
  except jax.errors.JaxRuntimeError:  # A later XLA may drop them.
    return {}
  return options
