"""Names as unit vectors, so that like things lie near each other. N: names, D: a vector's size."""

import re
from collections.abc import Sequence

import numpy as np

from comparative_sim import names as spelling
from comparative_sim import progress
from comparative_sim.features import cache, siglip, siglip_network, weights

_BATCH = 8
_SPELLING_SIZE = 4096


def embed(
  names: Sequence[str], descriptions: Sequence[str] | None = None, model: str = siglip.MODEL
) -> np.ndarray:
  """Returns unit float32 rows [N, D] in the space of the `siglip` descriptor.

  `descriptions` has a short text, or "", for each name. Each row is cached by itself.
  """
  texts = [_prompt(*pair) for pair in zip(names, descriptions or [""] * len(names), strict=True)]
  if not texts:
    return np.empty((0, siglip.Siglip(model).size), np.float32)
  identity = weights.identity(model)
  keys = {text: cache.key("text", identity, text) for text in texts}
  rows = {text: row for text, key in keys.items() if (row := cache.read(key)) is not None}
  missing = [text for text in keys if text not in rows]
  for start in progress.track(range(0, len(missing), _BATCH), "Encoding names"):
    batch = missing[start : start + _BATCH]
    encoded = siglip_network.embed_texts(siglip_network.load_text_tower(model), batch)
    for text, row in zip(batch, encoded, strict=True):
      cache.write(keys[text], row)
      rows[text] = row
  return np.stack([rows[text] for text in texts])


def embed_names(names: Sequence[str], model: str = siglip.MODEL) -> tuple[np.ndarray, str]:
  """Returns unit rows [N, D] and their source: "SigLIP", or "spelling" if that cannot be had."""
  try:
    return embed(names, model=model), "SigLIP"
  except weights.Unavailable as error:
    progress.log.warning(f"Names are compared by spelling, not by meaning. {error.cause}")
    return _by_spelling(names), "spelling"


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
