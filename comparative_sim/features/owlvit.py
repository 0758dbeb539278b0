"""OWL-ViT (Minderer et al., ECCV 2022): a box for each patch, in one space with text.

W: boxes, E: the joint space's size, D: a tower's width, N: texts, T: tokens.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from comparative_sim.features import transformer, weights

MODEL = "google/owlvit-base-patch32"

_PREPROCESSING = weights.Preprocessing(
  (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
)
_SHARED = {"hidden_act": "quick_gelu", "layer_norm_eps": 1e-5, "num_hidden_layers": 12}
_DEFAULTS = {  # `config.json` may leave out the values that are these.
  "vision": _SHARED | {"image_size": 768, "num_attention_heads": 12, "patch_size": 32},
  "text": _SHARED | {"max_position_embeddings": 16, "num_attention_heads": 8},
}
_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"  # As CLIP splits a text.
_START, _END = "<|startoftext|>", "<|endoftext|>"
_PASS = 32  # Tokens in one pass through the text tower. Few, so that one query is quick.

Tokens = tuple[int, ...]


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


class DetectionTower(NamedTuple):
  preprocessing: weights.Preprocessing
  patch: int  # A patch's side in pixels.
  embed: jax.Array  # [D, 3 * patch * patch]
  positions: np.ndarray  # [side, side, D]
  class_token: np.ndarray  # [D], with its position added
  first_norm: transformer.Norm
  encoder: transformer.Transformer
  heads: Heads


class CausalTextTower(NamedTuple):
  vocabulary: np.ndarray  # [pieces, D]
  positions: np.ndarray  # [most tokens, D]
  encoder: transformer.Transformer
  projection: np.ndarray  # [E, D]


def width(model: str) -> int:
  """Returns the size E of the joint space."""
  _config(model, "vision"), _config(model, "text")
  return weights.config(model, "owlvit").get("projection_dim", 512)


def fetch(model: str) -> str:
  """Downloads what is missing, the small files first. Returns the name to record for the model."""
  width(model), weights.preprocessing(model, _PREPROCESSING)
  _load_tokenizer(model)
  weights.fetch_tensors(model)
  return weights.locate(model)


@weights.once
def load_detector(model: str) -> DetectionTower:
  settings = _config(model, "vision")
  epsilon, tower = settings["layer_norm_eps"], "owlvit.vision_model"
  side = settings["image_size"] // settings["patch_size"]
  with weights.tensors(model) as read:
    positions = read(f"{tower}.embeddings.position_embedding.weight")
    embed = read(f"{tower}.embeddings.patch_embedding.weight")
    return DetectionTower(
      preprocessing=weights.preprocessing(model, _PREPROCESSING),
      patch=settings["patch_size"],
      embed=jax.device_put(embed.reshape(len(embed), -1)),
      positions=positions[1:].reshape(side, side, -1),
      class_token=read(f"{tower}.embeddings.class_embedding") + positions[0],
      first_norm=transformer.read_norm(read, f"{tower}.pre_layernorm", epsilon),
      encoder=transformer.read_clip_encoder(read, tower, "post_layernorm", settings),
      heads=Heads(
        norm=transformer.read_norm(read, "layer_norm", epsilon),
        box=tuple(transformer.read_dense(read, f"box_head.dense{n}") for n in range(3)),
        embedding=transformer.read_dense(read, "class_head.dense0"),
        shift=transformer.read_dense(read, "class_head.logit_shift"),
        scale=transformer.read_dense(read, "class_head.logit_scale"),
      ),
    )


def detect(detector: DetectionTower, pixels: np.ndarray) -> Detections:
  """Returns a box for each patch of uint8 RGB `pixels` [..., height, width, 3].

  The sides must be whole numbers of patches. The network was trained on squeezed squares.
  """
  rows, columns = (extent // detector.patch for extent in pixels.shape[-3:-1])
  tokens, mask = transformer.embed_patches(
    detector.embed,
    pixels.reshape(-1, *pixels.shape[-3:]),
    detector.preprocessing,
    transformer.resized_positions(detector.positions, rows, columns),
    detector.class_token,
    step=transformer.ALIGNMENT,
  )
  tokens = transformer.normalise(detector.first_norm, tokens)
  last = transformer.encode(detector.encoder, tokens, mask)
  fields = jax.device_get(_predict(detector.heads, last, _box_bias(rows, columns)))
  return Detections(*(field.reshape(pixels.shape[:-3] + field.shape[1:]) for field in fields))


@weights.once
def load_text_tower(model: str) -> CausalTextTower:
  settings, tower = _config(model, "text"), "owlvit.text_model"
  with weights.tensors(model) as read:
    return CausalTextTower(
      vocabulary=read(f"{tower}.embeddings.token_embedding.weight"),
      positions=read(f"{tower}.embeddings.position_embedding.weight"),
      encoder=transformer.read_clip_encoder(read, tower, "final_layer_norm", settings),
      projection=read("owlvit.text_projection.weight"),
    )


def tokenize(model: str, text: str) -> Tokens:
  """Returns all of the text's tokens, between a start mark and an end mark."""
  tokenizer = _load_tokenizer(model)
  pieces = tokenizer.encode(text.encode(errors="replace").decode()).ids  # It takes no surrogates.
  return (tokenizer.token_to_id(_START), *pieces, tokenizer.token_to_id(_END))


def max_tokens(model: str) -> int:
  """Returns the length past which `embed_texts` cuts a text short."""
  return _config(model, "text")["max_position_embeddings"]


def embed_texts(model: str, texts: Sequence[str]) -> np.ndarray:
  """Returns unit rows [N, E].

  A token attends only to those before it, so texts that start alike share that work. One pass takes
  many texts: it has one token for each distinct prefix, which attends to its own prefixes.
  """
  tower = load_text_tower(model)
  whole = (tokenize(model, text) for text in texts)
  sequences = [(*tokens[:-1][: len(tower.positions) - 1], tokens[-1]) for tokens in whole]
  size = max(_PASS, len(tower.positions))
  states: dict[Tokens, np.ndarray] = {}
  for prefixes in _passes(sequences, size):
    tokens = np.zeros((tower.positions.shape[1], size), np.float32)
    mask = np.eye(size, dtype=bool)
    for prefix, slot in prefixes.items():
      tokens[:, slot] = tower.vocabulary[prefix[-1]] + tower.positions[len(prefix) - 1]
      mask[[prefixes[prefix[:n]] for n in range(1, len(prefix))], slot] = True
    last = np.asarray(transformer.encode(tower.encoder, tokens, mask)).T
    states |= {prefix: last[slot] for prefix, slot in prefixes.items()}
  ends = np.array([states[sequence] for sequence in sequences], np.float32)
  rows = ends.reshape(-1, tower.projection.shape[1]) @ tower.projection.T
  return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _passes(sequences: Sequence[Tokens], size: int) -> Iterator[dict[Tokens, int]]:
  """Yields groups of at most `size` numbered prefixes. Each sequence has all its own in one."""
  group: dict[Tokens, int] = {}
  for sequence in sorted(set(sequences)):
    prefixes = [sequence[: n + 1] for n in range(len(sequence))]
    if len(group) + sum(prefix not in group for prefix in prefixes) > size:
      yield group
      group = {}
    for prefix in prefixes:
      group.setdefault(prefix, len(group))
  if group:
    yield group


@weights.once
def _load_tokenizer(model: str) -> Any:
  from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

  path = weights.fetch(model, "vocab.json", "tokenizer.json")  # transformers 5 saves the second.
  others = [weights.fetch(model, "merges.txt")] if path.name == "vocab.json" else []
  merges: Any = others[0] if others else None
  try:
    vocabulary: Any = path
    if not merges:
      saved = json.loads(path.read_bytes())["model"]
      vocabulary = saved["vocab"]
      merges = [tuple(pair.split() if isinstance(pair, str) else pair) for pair in saved["merges"]]
    pairs = models.BPE(vocabulary, merges, end_of_word_suffix="</w>", byte_level=True)
    tokenizer = Tokenizer(pairs)
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORDS), "removed", invert=True)
    return tokenizer.compile()
  except Exception as error:  # It raises plain exceptions.
    raise weights.unreadable(path, error, *others) from error


@jax.jit
def _predict(heads: Heads, last: jax.Array, box_bias: jax.Array) -> tuple[jax.Array, ...]:
  """Returns the fields of `Detections`."""
  x = hidden = heads.norm(last[..., 1 : 1 + len(box_bias)] * last[..., :1])
  for layer in heads.box[:-1]:
    hidden = transformer.gelu(layer(hidden))
  embeddings = jnp.moveaxis(heads.embedding(x), 0, -1)
  return (
    jax.nn.sigmoid(jnp.moveaxis(heads.box[-1](hidden), 0, -1) + box_bias),
    embeddings / (jnp.linalg.norm(embeddings, axis=-1, keepdims=True) + 1e-6),
    heads.shift(x)[0],
    jax.nn.elu(heads.scale(x)[0]) + 1,
  )


def _box_bias(rows: int, columns: int) -> np.ndarray:
  """Logits [W, 4] of the box that each patch predicts by default: its size, at its far corner."""
  y, x = np.indices((rows, columns)).reshape(2, -1) + 1
  shares = np.stack([x, y, np.ones_like(x), np.ones_like(y)], 1) / (columns, rows, columns, rows)
  return (np.log(shares + 1e-4) - np.log1p(1e-4 - shares)).astype(np.float32)


def _config(model: str, tower: str) -> dict[str, Any]:
  """Returns the settings of the "vision" or the "text" tower."""
  own = weights.config(model, "owlvit").get(f"{tower}_config") or {}
  return transformer.check(model, _DEFAULTS[tower] | own)
