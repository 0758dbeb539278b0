"""Names and descriptions as vectors, whichever network reads them. T: texts, D: a vector's size."""

import re
import string
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.features import cache
from comparative_sim.features.recipes import Network, Pretrained

_MOST_LETTERS = 1000  # No text model here reads more, so a longer text is not even tokenized.
_SHOWN_LETTERS = 80


class Reader:
  """One column's texts. Each goes through the network once, and is then remembered."""

  def __init__(self, network: Network, templates: Sequence[str]):
    self._network, self._templates = network, tuple(templates)
    self._known: dict[str, np.ndarray] = {}

  def embed(self, texts: Sequence[str]) -> np.ndarray:
    """Returns the vectors [T, D] of names or short phrases."""
    tidied = [names.tidy(text) for text in texts]
    keys = {text: self._key("text", text) for text in tidied if text not in self._known}
    if self._network.has_revision:
      stored = {text: cache.read(key) for text, key in keys.items()}
      self._known |= {text: vector for text, vector in stored.items() if vector is not None}
    if new := [text for text in keys if text not in self._known]:
      for text in new:
        self._check(text)
      for text in progress.track(new, "Reading names"):
        self._known[text] = vector = self._read(text)
        if self._network.has_revision:
          cache.write(keys[text], vector)
    vectors = np.array([self._known[text] for text in tidied], np.float32)
    return vectors.reshape(len(tidied), self._network.size)

  def phrases(self, description: str) -> list[str]:
    """Breaks a description into runs of words that the network can read."""
    found: list[str] = []
    for sentence in re.split(r"[;.]\s", description):
      found.append("")
      for word in sentence.split():
        # Some scripts have no spaces, so a word that is too long is taken letter by letter.
        first, *rest = [word] if self._fits(word, self._templates) else list(word)
        for piece in (f" {first}", *rest):
          if self._fits(longer := (found[-1] + piece).strip(), self._templates):
            found[-1] = longer
          else:
            found.append(piece.strip())
    return [phrase for phrase in found if has_words(phrase)]

  def _read(self, text: str) -> np.ndarray:
    """Returns one text's vector [D]. If it is too long, that is the unit mean of its phrases'.

    In a batch, the rounding would depend on the other texts, and the cache would keep whichever
    vector came first. The same search could then give other scores on another day.
    """
    if self._fits(text, ["{}"]):
      return self._network.read([text], self._templates)[0]
    total = self._network.read(self.phrases(text), self._templates).sum(0)
    return total / np.linalg.norm(total)

  def _key(self, *parts: str) -> str:
    return cache.key(self._network.fingerprint, self._templates, *parts)

  def _fits(self, text: str, templates: Sequence[str]) -> bool:
    prompts = (template.format(text) for template in templates)
    return len(text) <= _MOST_LETTERS and all(map(self._network.fits, prompts))

  def _check(self, text: str) -> None:
    shown = repr(text[:_SHOWN_LETTERS] + "..." * (len(text) > _SHOWN_LETTERS))
    if not has_words(text):
      raise InputError(f"{shown} has no word in it. Give a name of letters or digits.")
    # A detector reads only a few words, and must not set the limit for the other networks.
    is_detector = isinstance(self._network, Pretrained) and self._network.option == "detector"
    if len(text) > _MOST_LETTERS or not (is_detector or self._fits(text, ["{}"])):
      raise InputError(
        f"{shown} is too long for the text model. Shorten it, and put the rest in the description."
      )


def has_words(text: str) -> bool:
  """Tells whether there is more to the text than punctuation and spaces."""
  letters = (letter for letter in text if letter not in string.punctuation)
  return any(unicodedata.category(letter)[0] in "LNS" for letter in letters)


def mean_over(
  templates: Sequence[str], texts: Sequence[str], embed: Callable[[list[str]], np.ndarray]
) -> np.ndarray:
  """Returns each text's unit mean [T, D] over the templates."""
  prompts = [template.format(text) for text in texts for template in templates]
  sums = embed(prompts).reshape(len(texts), len(templates), -1).sum(1)
  return sums / np.linalg.norm(sums, axis=1, keepdims=True)
