"""DINOv2 (Oquab et al., TMLR 2024): a vector for each patch of an image of any size. D: width."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from comparative_sim.features import base, transformer, weights
from comparative_sim.features.picture import Picture, resized
from comparative_sim.photos.regions import Region

MODEL = "facebook/dinov2-small"

_PREPROCESSING = weights.Preprocessing((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_DEFAULTS = {  # `config.json` may leave out the values that are these.
  "hidden_act": "gelu",
  "hidden_size": 768,
  "image_size": 224,
  "layer_norm_eps": 1e-6,
  "num_attention_heads": 12,
  "num_hidden_layers": 12,
  "patch_size": 14,
}


@dataclasses.dataclass(frozen=True, eq=False)
class Dinov2(base.PretrainedDescriptor):
  """Patch tokens from one pass over the photograph, averaged under the region's mask.

  An image whose only region is all of it is a crop. It gets fewer pixels, because more bring its
  row no nearer to that of the same object in a whole photograph.
  """

  usual_preprocessing = _PREPROCESSING

  model: str = MODEL
  pixels: int = base.setting(448 * 336, 28 * 28, 1036 * 1036)
  crop_pixels: int = base.setting(224 * 168, 28 * 28, 1036 * 1036)

  @functools.cached_property
  def size(self) -> int:
    return width(self.model)

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    photo = picture.photo
    is_crop = [region.box for region in regions] == [(0, 0, photo.width, photo.height)]
    budget = self.crop_pixels if is_crop else self.pixels
    network = load(self.model)._replace(preprocessing=self.preprocessing)
    tokens = picture.shared(
      (self.fingerprint, budget), lambda: patch_tokens(network, picture.pixels, budget)
    )
    return picture.means(tokens, regions)


class VisionTransformer(NamedTuple):
  preprocessing: weights.Preprocessing
  patch: int  # A patch's side in pixels.
  embed: jax.Array  # [D, 3 * patch * patch]
  positions: np.ndarray  # [side, side, D], with the embedding's bias added
  class_token: np.ndarray  # [D], with its position added
  encoder: transformer.Transformer


def width(model: str) -> int:
  return _config(model)["hidden_size"]


def fetch(model: str) -> str:
  """Downloads what is missing, the small files first. Returns the name to record for the model."""
  return Dinov2(model).prepared([], 0).model


@weights.once
def load(model: str) -> VisionTransformer:
  config = _config(model)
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

  with weights.tensors(model, prefix="dinov2.") as read:
    positions = read("embeddings.position_embeddings")[0]
    embed = transformer.read_dense(read, "embeddings.patch_embeddings.projection")
    side = config["image_size"] // config["patch_size"]
    return VisionTransformer(
      preprocessing=weights.preprocessing(model, _PREPROCESSING),
      patch=config["patch_size"],
      embed=embed.weight,
      positions=positions[1:].reshape(side, side, -1) + np.asarray(embed.bias),
      class_token=read("embeddings.cls_token")[0, 0] + positions[0],
      encoder=transformer.Transformer(
        blocks=[block(f"encoder.layer.{n}") for n in range(config["num_hidden_layers"])],
        final_norm=transformer.read_norm(read, "layernorm", epsilon),
        heads=config["num_attention_heads"],
        activation=_swiglu if gated else transformer.ACTIVATIONS[config["hidden_act"]],
      ),
    )


def patch_tokens(
  network: VisionTransformer, image: Image.Image | np.ndarray, pixels: int
) -> np.ndarray:
  """Returns the tokens [rows, columns, D] of an RGB image, scaled up or down to about `pixels`."""
  size = image.size if isinstance(image, Image.Image) else image.shape[1::-1]
  scaled = resized(image, *size_for(network, size, pixels), network.preprocessing.resample)
  return encode(network, scaled)[1]


def size_for(network: VisionTransformer, size: Sequence[int], pixels: int) -> tuple[int, int]:
  """Returns a width and height of whole patches, with about `pixels` and the shape of `size`."""
  rows, columns = grid(size[0], size[1], max(1, pixels // network.patch**2))
  return columns * network.patch, rows * network.patch


def grid(width: int, height: int, patches: int) -> tuple[int, int]:
  """Returns rows and columns in about the image's proportions, with at most `patches`."""
  rows = min(max(round(math.sqrt(patches * height / width)), 1), patches)
  return rows, patches // rows


def encode(network: VisionTransformer, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Returns the class token [..., D] and the patch tokens [..., rows, columns, D].

  The sides of `pixels` [..., height, width, 3], which are uint8 RGB, are whole numbers of patches.
  """
  rows, columns = (extent // network.patch for extent in pixels.shape[-3:-1])
  tokens, mask = transformer.embed_patches(
    network.embed,
    pixels.reshape(-1, *pixels.shape[-3:]),
    network.preprocessing,
    transformer.resized_positions(network.positions, rows, columns),
    network.class_token,
    step=64,  # Most photographs then share one compiled shape.
  )
  last = np.moveaxis(np.asarray(transformer.encode(network.encoder, tokens, mask)), 0, -1)
  patches = np.ascontiguousarray(last[:, 1 : 1 + rows * columns])
  batch = pixels.shape[:-3]
  return last[:, 0].reshape(*batch, -1), patches.reshape(*batch, rows, columns, -1)


def _config(model: str) -> dict[str, Any]:
  return transformer.check(model, _DEFAULTS | weights.config(model, "dinov2"))


def _swiglu(x: jax.Array) -> jax.Array:
  gate, value = jnp.split(x, 2)
  return jax.nn.silu(gate) * value
