"""SigLIP (Zhai et al., ICCV 2023): pictures and names as unit vectors in one space.

SigLIP 2 (Tschannen et al., 2025) at a fixed size differs only in its tokenizer.

N: names, B: images or texts, T: tokens, D: width.
"""

import dataclasses
import functools
import re
import string
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim import names as spelling
from comparative_sim import progress
from comparative_sim.features import base, cache, devices, transformer, weights
from comparative_sim.features.picture import Picture, resized
from comparative_sim.photos.regions import Box, Region

MODEL = "google/siglip-base-patch16-224"

_PREPROCESSING = weights.Preprocessing((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
_DEFAULTS = {  # `config.json` leaves out the values that are these.
  "hidden_act": "gelu_pytorch_tanh",
  "hidden_size": 768,
  "image_size": 224,
  "layer_norm_eps": 1e-6,
  "max_position_embeddings": 64,
  "num_attention_heads": 12,
  "num_hidden_layers": 12,
  "patch_size": 16,
}
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FIRST_PIECES = "spiece.model"  # The first SigLIP's tokenizer.
# SigLIP 2's, as it was published and as transformers 5 saves it.
_GEMMA_PIECES, _GEMMA_JSON = "tokenizer.model", "tokenizer.json"
_BATCH = 8
_SPELLING_SIZE = 4096


@dataclasses.dataclass(frozen=True, eq=False)
class Siglip(base.PretrainedDescriptor):
  """A square round the region's box, as a unit vector that can be compared with those of `embed`.

  A square is not distorted on its way in, and a tiny region is better known with its surroundings.
  """

  costly = True
  usual_preprocessing = _PREPROCESSING

  model: str = MODEL
  margin: float = base.setting(0.15, 0, 2)  # On each side, as a share of the box's longer side.
  smallest: float = base.setting(0.075, 0, 1)  # The square's least side, as a share of the image's.

  @functools.cached_property
  def size(self) -> int:
    return width(self.model)

  def describe(self, picture: Picture, regions: Sequence[Region]) -> np.ndarray:
    tower = load_image_tower(self.model)._replace(preprocessing=self.preprocessing)
    crops = [self._crop(picture.pixels, region.box) for region in regions]
    squares = [resized(crop, tower.side, tower.side, self.preprocessing.resample) for crop in crops]
    batches = devices.batches(len(squares), len(tower.positions))
    return np.concatenate([embed_images(tower, np.stack(squares[batch])) for batch in batches])

  def _crop(self, pixels: np.ndarray, box: Box) -> np.ndarray:
    x, y, width, height = box
    side = max((1 + 2 * self.margin) * max(width, height), self.smallest * max(pixels.shape[:2]))
    across, down = round((side - width) / 2), round((side - height) / 2)
    return pixels[max(y - down, 0) : y + height + down, max(x - across, 0) : x + width + across]


def embed(
  names: Sequence[str], descriptions: Sequence[str] | None = None, model: str = MODEL
) -> np.ndarray:
  """Returns unit float32 rows [N, D] for names, so that like things lie near each other.

  `descriptions` has a short text, or "", for each name. Each row is cached by itself.
  """
  texts = [_prompt(*pair) for pair in zip(names, descriptions or [""] * len(names), strict=True)]
  if not texts:
    return np.empty((0, Siglip(model).size), np.float32)
  revision = weights.revision(model)
  keys = {text: cache.key("text", revision, text) for text in texts}
  rows = {text: row for text, key in keys.items() if (row := cache.read(key)) is not None}
  missing = [text for text in keys if text not in rows]
  for start in progress.track(range(0, len(missing), _BATCH), "Encoding names"):
    batch = missing[start : start + _BATCH]
    encoded = embed_texts(load_text_tower(model), batch)
    for text, row in zip(batch, encoded, strict=True):
      cache.write(keys[text], row)
      rows[text] = row
  return np.stack([rows[text] for text in texts])


def embed_names(names: Sequence[str], model: str = MODEL) -> tuple[np.ndarray, str]:
  """Returns unit rows [N, D] and their source: "SigLIP", or "spelling" if that cannot be had."""
  try:
    return embed(names, model=model), "SigLIP"
  except weights.Unavailable as error:
    progress.log.warning(f"Names are compared by spelling, not by meaning. {error.cause}")
    return _by_spelling(names), "spelling"


class Pooler(NamedTuple):
  """Turns an image's tokens into one vector, by letting a learned probe attend to them."""

  probe: jax.Array  # [D, 1, 1]
  attention: transformer.Attention
  norm: transformer.Norm
  widen: transformer.Dense
  narrow: transformer.Dense


class ImageTower(NamedTuple):
  preprocessing: weights.Preprocessing
  side: int  # Of the square image that it takes, in pixels.
  patch: int
  embed: jax.Array  # [D, 3 * patch * patch]
  positions: np.ndarray  # [T, D], with the embedding's bias added
  encoder: transformer.Transformer
  pooler: Pooler


class Tokenizer(NamedTuple):
  pieces: Callable[[str], list[int]]
  end: int
  padding: int


class TextTower(NamedTuple):
  tokenizer: Tokenizer
  table: Callable[[np.ndarray], np.ndarray]  # Each piece's vector. SigLIP 2's take 786 MB.
  positions: np.ndarray  # [T, D]
  encoder: transformer.Transformer
  head: transformer.Dense


def width(model: str) -> int:
  _config(model, "text")
  return _config(model, "vision")["hidden_size"]


def calibration(model: str) -> list[float]:
  """Returns the scale and offset that turn a cosine into the log odds of a match."""
  with weights.tensors(model) as read:
    return [np.exp(read("logit_scale")).item(), read("logit_bias").item()]


def fetch(model: str) -> str:
  """Downloads what is missing, the small files first. Returns the name to record for the model."""
  _load_tokenizer(model)
  return Siglip(model).prepared([], 0).model


@weights.once
def load_image_tower(model: str) -> ImageTower:
  settings = _config(model, "vision")
  with weights.tensors(model) as read:
    embed = transformer.read_dense(read, "vision_model.embeddings.patch_embedding")
    return ImageTower(
      preprocessing=weights.preprocessing(model, _PREPROCESSING),
      side=settings["image_size"],
      patch=settings["patch_size"],
      embed=embed.weight,
      positions=read("vision_model.embeddings.position_embedding.weight") + np.asarray(embed.bias),
      encoder=transformer.read_clip_encoder(read, "vision_model", "post_layernorm", settings),
      pooler=_read_pooler(read, "vision_model.head", settings["layer_norm_eps"]),
    )


@weights.once
def load_text_tower(model: str) -> TextTower:
  settings = _config(model, "text")
  with weights.tensors(model) as read:
    return TextTower(
      tokenizer=_load_tokenizer(model),
      table=weights.mapped(model, "text_model.embeddings.token_embedding.weight"),
      positions=read("text_model.embeddings.position_embedding.weight"),
      encoder=transformer.read_clip_encoder(read, "text_model", "final_layer_norm", settings),
      head=transformer.read_dense(read, "text_model.head"),
    )


def embed_images(tower: ImageTower, images: np.ndarray) -> np.ndarray:
  """Returns unit rows [B, D] for uint8 RGB `images` [B, side, side, 3]."""
  tokens, _ = transformer.embed_patches(tower.embed, images, tower.preprocessing, tower.positions)
  last = transformer.encode(tower.encoder, tokens)
  return _unit(_pool(tower.pooler, last, tower.encoder.heads, tower.encoder.activation))


def fits(model: str, text: str) -> bool:
  """Tells whether the text tower reads the text to its end."""
  return (
    len(_load_tokenizer(model).pieces(text)) < _config(model, "text")["max_position_embeddings"]
  )


def tokenize(tower: TextTower, text: str) -> list[int]:
  """Returns the text's pieces [T], cut short or padded as in training."""
  tokenizer = tower.tokenizer
  pieces = [*tokenizer.pieces(text)[: len(tower.positions) - 1], tokenizer.end]
  return pieces + [tokenizer.padding] * (len(tower.positions) - len(pieces))


def embed_texts(tower: TextTower, texts: Sequence[str]) -> np.ndarray:
  """Returns unit rows [B, D]."""
  pieces = np.array([tokenize(tower, text) for text in texts])
  tokens = tower.table(pieces) + tower.positions
  rows = []
  for batch in progress.track(list(devices.batches(*pieces.shape)), "Reading names"):
    # The padding is not masked: the network computes in it, and is read at the last token.
    last = transformer.encode(tower.encoder, np.moveaxis(tokens[batch], 2, 0))[..., -1]
    rows.append(_unit(tower.head(last)))
  return np.concatenate(rows)


@weights.once
def _load_tokenizer(model: str) -> Tokenizer:
  path = weights.fetch(model, _FIRST_PIECES, _GEMMA_PIECES, _GEMMA_JSON)
  try:
    pieces, end = _from_json(path) if path.name == _GEMMA_JSON else _from_sentencepiece(path)
  except Exception as error:  # `tokenizers` raises plain exceptions.
    raise weights.unreadable(path, error) from error
  if path.name != _FIRST_PIECES:
    return Tokenizer(lambda text: pieces(_lower(text)), end, padding=0)
  return Tokenizer(
    lambda text: pieces(" ".join(_lower(text).translate(_NO_PUNCTUATION).split())), end, padding=end
  )


def _from_sentencepiece(path: Path) -> tuple[Callable[[str], list[int]], int]:
  import sentencepiece

  processor = sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())
  return processor.encode, processor.eos_id()


def _from_json(path: Path) -> tuple[Callable[[str], list[int]], int]:
  import tokenizers

  saved = tokenizers.Tokenizer.from_file(path)
  saved.padding = saved.truncation = None  # They are as its last use left them.
  compiled = saved.compile()
  if (end := compiled.token_to_id("<eos>")) is None:
    raise ValueError("it is not SigLIP 2's tokenizer")
  return lambda text: list(compiled.encode(text, add_special_tokens=False).ids), end


def _lower(text: str) -> str:
  return text.lower().encode(errors="replace").decode()  # The tokenizers take no surrogates.


@functools.partial(jax.jit, static_argnames=("heads", "activation"))
def _pool(pooler: Pooler, tokens: jax.Array, heads: int, activation: Callable) -> jax.Array:
  probes = pooler.probe.repeat(tokens.shape[1], 1)
  x = transformer.attend(pooler.attention, probes, tokens, heads)[..., 0]
  return x + pooler.narrow(activation(pooler.widen(pooler.norm(x))))


def _unit(columns: jax.Array) -> np.ndarray:
  """[D, B] -> [B, D]"""
  rows = np.ascontiguousarray(np.asarray(columns).T)
  return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _read_pooler(read: weights.Reader, name: str, epsilon: float) -> Pooler:
  matrices, biases = (
    jnp.split(read(f"{name}.attention.in_proj_{part}"), 3) for part in ("weight", "bias")
  )
  query, key, value = map(transformer.Dense, matrices, biases)
  output = transformer.read_dense(read, f"{name}.attention.out_proj")
  return Pooler(
    probe=jnp.asarray(read(f"{name}.probe").T),
    attention=transformer.Attention(query, key, value, output),
    norm=transformer.read_norm(read, f"{name}.layernorm", epsilon),
    widen=transformer.read_dense(read, f"{name}.mlp.fc1"),
    narrow=transformer.read_dense(read, f"{name}.mlp.fc2"),
  )


def _config(model: str, tower: str) -> dict[str, Any]:
  """Returns the settings of the "vision" or the "text" tower."""
  settings = _DEFAULTS | (weights.config(model, "siglip").get(f"{tower}_config") or {})
  return transformer.check(model, settings)


def _prompt(name: str, description: str) -> str:
  return f"a photo of a {_words(f'{name} {description}')}"


def _words(text: str) -> str:
  """The tokenizer drops punctuation, which would make one word of "coffee_table"."""
  return spelling.fold(re.sub(r"[-_/.,;:|]", " ", text))


def _by_spelling(names: Sequence[str]) -> np.ndarray:
  from sklearn.feature_extraction.text import HashingVectorizer  # Slow to import.

  runs_of_letters = HashingVectorizer(
    analyzer="char_wb", ngram_range=(3, 5), n_features=_SPELLING_SIZE, dtype=np.float32
  )
  return runs_of_letters.transform([_words(name) or name for name in names]).toarray()
