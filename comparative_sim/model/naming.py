"""What a category's name tells: how well a crop suits it, and which training names are near it."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import special

from comparative_sim.data.similarity.table import NAME, NEIGHBOURS, Category, Table
from comparative_sim.errors import InputError
from comparative_sim.evaluation.calibration import Calibration
from comparative_sim.features import siglip, text
from comparative_sim.features.base import Descriptor
from comparative_sim.model import suggestion
from comparative_sim.model.model import Aspect, NameAspect
from comparative_sim.model.sample import Sample
from comparative_sim.model.sources import Source

_MOST_RIVALS = 1024
_TEMPERATURE = 0.01

View = Source | Aspect | NameAspect


def build(source: Source, sample: Sample, reference: np.ndarray, table: Table) -> NameAspect:
  """Embeds the table's names, and calibrates them on the `reference` rows [R] of the features."""
  descriptor = source.descriptor
  if descriptor is None or not descriptor.costly:
    raise InputError("An aspect that goes by the category's name needs the descriptor 'siglip'.")
  commonest = sorted(sample.counts, key=lambda name: (-sample.counts[name], name))[:_MOST_RIVALS]
  vocabulary = _embed(descriptor, [Category(name, {}) for name in commonest])
  crops, texts = source.features[reference], _embed(descriptor, table)
  calibration = _calibration(_affinity(crops, texts, vocabulary))
  return NameAspect(source.role, descriptor, vocabulary, crops, texts, calibration)


def with_category(aspect: NameAspect, column: int, category: Category) -> NameAspect:
  """Returns the aspect with `category` in a column that is new, or that it takes over."""
  embedded = _embed(aspect.descriptor, [category])
  extremes = _calibration(_affinity(aspect.reference, embedded, aspect.vocabulary))

  def put(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.concatenate([old[:column], new, old[column + 1 :]])

  calibration = Calibration(*map(put, aspect.calibration, extremes))
  return dataclasses.replace(aspect, texts=put(aspect.texts, embedded), calibration=calibration)


def with_neighbours(table: Table, counts: Mapping[str, int], views: Iterable[View]) -> Table:
  """Drafts the rows of a neighbours aspect, if there is one, with the name aspect's model."""
  descriptors = {view.table_aspect: view.descriptor for view in views}
  if NEIGHBOURS not in descriptors:
    return table
  model = (descriptors.get(NAME) or siglip.Siglip()).values["model"]
  return suggestion.with_neighbours(table, counts, model)


def scores(aspect: NameAspect, crops: np.ndarray, columns: np.ndarray) -> np.ndarray:
  """Returns the calibrated scores [N, K] of embedded `crops` [N, D]."""
  affinity = _affinity(crops, aspect.texts[columns], aspect.vocabulary)
  return aspect.calibration.take(columns)(affinity)


def _affinity(crops: np.ndarray, texts: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
  """Returns the log odds [N, K] of each text against all known names.

  Some crops suit every text a little and others none, which the plain cosine would keep.
  """
  crops = np.asarray(crops, np.float64) / _TEMPERATURE
  rivals = special.logsumexp(crops @ vocabulary.T, axis=1, keepdims=True)
  return (crops @ texts.T - rivals).astype(np.float32)


def _calibration(affinity: np.ndarray) -> Calibration:
  return Calibration(affinity.min(0), affinity.max(0))


def _embed(descriptor: Descriptor, categories: Sequence[Category]) -> np.ndarray:
  return text.embed(
    [category.name for category in categories],
    [category.description for category in categories],
    model=descriptor.values["model"],
  )
