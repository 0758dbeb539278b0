"""One more category in a trained model, or more examples for one that it has."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from comparative_sim import names
from comparative_sim.annotations import similarity
from comparative_sim.annotations.similarity import (
  GENERAL,
  CategoryLikes,
  Likeness,
  Statement,
  Vocabulary,
)
from comparative_sim.core import Terms
from comparative_sim.model import fit, problem
from comparative_sim.model.model import Aspect, Model, NameAspect, put
from comparative_sim.model.problem import LOOKALIKE, REJECTED
from comparative_sim.model.sample import UNLABELLED, TrainingSample
from comparative_sim.model.trainer import Solver

_ADDED = "added example "  # How the image of such a row begins.


class Addition(NamedTuple):
  """What a person says of a category. Names come as a list, or as one string such as "a; b"."""

  name: str
  like: str | Sequence[str] = ()
  unlike: str | Sequence[str] = ()
  description: str = ""


class Examples(NamedTuple):
  """N regions that a person has judged."""

  features: Mapping[str, np.ndarray]  # [N, D] for each aspect that has machines
  is_right: np.ndarray  # [N] False: it was taken for the category, and is not
  thumbnails: Sequence[bytes] = ()
  is_similar: np.ndarray | None = None  # [N] not the category, but to rank above the dissimilar
  keys: Sequence[str] = ()  # [N] by which a later call can find each region again


def add(model: Model, request: Addition, examples: Examples | None = None) -> Model:
  """Returns a model that also has the requested category, in place of any that has its name.

  Its centres include its examples. No other category's machines change. Examples stay with the
  model, so those of several calls add up. An aspect that they have no features for is dropped.
  """
  if examples is not None:
    model = _remember(model, names.tidy(request.name), examples)
  category = category_for(model, request)
  problem.check_contrast((category,), np.unique(model.sample.names).tolist())
  kinds = {aspect.table_aspect for aspect in model.aspects.values()}
  if kinds & {similarity.NAME, similarity.NEIGHBOURS}:
    from comparative_sim.model import meaning  # It loads the text network.

    (category,) = meaning.for_aspects((category,), model.sample.counts, model.aspects.values())
  key = names.fold(request.name)
  column = [*map(names.fold, model.categories), key].index(key)
  table = (*model.table[:column], category, *model.table[column + 1 :])
  count = problem.examples_of((category,), model.sample.counts)
  model = dataclasses.replace(
    model,
    table=table,
    examples=put(model.examples, column, count),
    added=tuple(dict.fromkeys([*model.added, category.name])),
  )
  aspects, history = dict(model.aspects), model.history
  for name, aspect in model.aspects.items():
    if isinstance(aspect, NameAspect):
      aspects[name] = meaning.with_category(aspect, column, category)
      continue
    aspects[name], losses = _with_machines(model, aspect, column)
    if name == GENERAL:
      history = jax.tree.map(lambda old, new: put(old, column, new), history, losses)
  return dataclasses.replace(model, aspects=aspects, history=history)


def has(model: Model, key: str) -> bool:
  """Tells whether the model holds the example that had this key."""
  return f"{_ADDED}{key}" in model.sample.images


def forget(model: Model, category: str, keys: Sequence[str]) -> Model:
  """Returns the model without the examples of a category that have these keys.

  No machine changes until `add` trains the category again.
  """
  sample, name = model.sample, _spelling(model.sample, category)
  places = _by_key(model, name, keys)
  is_kept = np.ones(len(sample.names), bool)
  is_kept[places[places >= 0]] = False
  moved = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)  # -1 stays -1.

  def renumbered(marked: Mapping[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    return {key: tuple(int(moved[r]) for r in rows if is_kept[r]) for key, rows in marked.items()}

  count = sample.counts.get(name, 0) - int(np.sum(sample.names[~is_kept] == name))
  gone = set(sample.images[~is_kept].tolist())
  sample = TrainingSample(
    names=sample.names[is_kept],
    images=sample.images[is_kept],
    counts={**sample.counts, name: count},
    contents={image: found for image, found in sample.contents.items() if image not in gone},
    thumbnails=tuple(itertools.compress(sample.thumbnails, is_kept)),
    rejected=renumbered(sample.rejected),
    lookalikes=renumbered(sample.lookalikes),
  )
  aspects = {
    key: dataclasses.replace(a, rows=a.rows[is_kept], center_rows=moved[a.center_rows])
    if isinstance(a, Aspect)
    else a
    for key, a in model.aspects.items()
  }
  return dataclasses.replace(model, sample=sample, aspects=aspects)


def category_for(model: Model, request: Addition) -> CategoryLikes:
  """Checks the request. What it leaves out of an existing category stays as it was."""
  key = names.fold(request.name)
  blank = CategoryLikes(names.tidy(request.name), {})
  old = next((category for category in model.table if names.fold(category.name) == key), blank)
  vocabulary = Vocabulary(model.sample.counts, {})
  like, unlike = (
    vocabulary.split(given) if isinstance(given, str) else list(given)
    for given in (request.like, request.unlike)
  )
  kept = {} if like else dict(old.aspects)
  general = kept.pop(GENERAL, Likeness(()))
  statements = [
    Statement("in `like`", old.name, similar=like or general.similar),
    *(Statement(n, old.name, n, row.similar, row.dissimilar) for n, row in kept.items()),
  ]
  if dissimilar := unlike or general.dissimilar:
    statements.append(Statement("in `unlike`", old.name, dissimilar=dissimilar))
  (checked,) = similarity.build(f"Adding {old.name!r}", statements, vocabulary)
  description = names.tidy(request.description) or old.description
  return dataclasses.replace(checked, type=old.type, description=description)


def _with_machines(model: Model, aspect: Aspect, column: int) -> tuple[Aspect, Terms]:
  """Returns the aspect with one category trained, and the history [1, T] of that."""
  category, columns = model.table[column], np.array([column])
  todo, blind = (
    problem.tasks((category,), aspect.table_aspect, model.examples[columns], partition)
    for partition in (model.partition, {})
  )
  if not todo:  # If it replaces a category that had this aspect, those machines must go.
    nothing = np.zeros((1, len(aspect.settings), 0))
    aspect = aspect.with_machines(columns, columns[:0], nothing, aspect.calibration.take([0]))
    return dataclasses.replace(
      aspect, present=put(aspect.present, column, np.zeros(1, bool))
    ), Terms()

  key, labels = names.fold(category.name), model.sample.names.astype(object)
  labels[list(model.sample.rejected.get(key, ()))] = REJECTED
  labels[list(model.sample.lookalikes.get(key, ()))] = LOOKALIKE
  sample = dataclasses.replace(model.sample, names=labels.astype(str))
  solver = Solver.of(model.config, model.loss, model.optimizer)
  groups = fit.group(aspect, sample, solver)
  is_judged = np.repeat(groups.masks([[category.name, REJECTED, LOOKALIKE]])[0], groups.sizes)
  first = is_judged & (groups.turns < solver.budget / 4)
  groups = dataclasses.replace(groups, turns=np.where(first, -1, groups.turns))
  trainer = fit.TRAINERS[solver.solver](
    aspect.space.kernel, aspect.rows, groups, sample.total, solver
  )
  coefficients, calibration, history = trainer.machines(todo, blind, aspect.settings)
  return aspect.with_machines(columns, trainer.center_rows, coefficients, calibration), history


def _spelling(sample: TrainingSample, category: str) -> str:
  key = names.fold(category)
  return next((known for known in sample.counts if names.fold(known) == key), category)


def _judged(sample: TrainingSample, name: str) -> list[int]:
  return [*np.flatnonzero(sample.names == name), *sample.rejected.get(names.fold(name), ())]


def _by_features(model: Model, name: str, features: Mapping[str, np.ndarray]) -> np.ndarray:
  """Finds regions [N] among a name's examples and rejected rows; -1 where they are not."""
  earlier = {model.general.rows[row].tobytes(): row for row in _judged(model.sample, name)}
  rows = model.general.space.prepare(features[GENERAL])
  return np.array([earlier.get(row.tobytes(), -1) for row in rows], int)


def _by_key(model: Model, name: str, keys: Sequence[str]) -> np.ndarray:
  earlier = {model.sample.images[row]: row for row in _judged(model.sample, name)}
  return np.array([earlier.get(f"{_ADDED}{key}", -1) for key in keys], int)


def _remember(model: Model, category: str, examples: Examples) -> Model:
  """Returns the model with the examples in its sample. One that it already has is relabelled."""
  name = _spelling(model.sample, category)
  aspects = {
    key: aspect
    for key, aspect in model.aspects.items()
    if key in examples.features or isinstance(aspect, NameAspect)
  }
  places = _by_features(model, name, examples.features)
  if examples.keys:
    keyed = _by_key(model, name, examples.keys)
    places = np.where(keyed >= 0, keyed, places)
  is_new = places < 0
  places[is_new] = len(model.sample.names) + np.arange(is_new.sum())
  for key, aspect in aspects.items():
    if isinstance(aspect, Aspect):
      rows = aspect.space.prepare(examples.features[key])[is_new]
      aspects[key] = dataclasses.replace(aspect, rows=np.concatenate([aspect.rows, rows]))
  sample = _labelled(model.sample, name, places, is_new, examples)
  return dataclasses.replace(model, sample=sample, aspects=aspects)


def _labelled(
  sample: TrainingSample, name: str, places: np.ndarray, is_new: np.ndarray, examples: Examples
) -> TrainingSample:
  """Returns the sample with the examples at `places` [N], the new ones past its present end."""
  key, taken = names.fold(name), set(sample.images.tolist())
  unused = (f"{_ADDED}{n}" for n in itertools.count(len(taken)) if f"{_ADDED}{n}" not in taken)
  images = [*sample.images.tolist(), *itertools.islice(unused, int(is_new.sum()))]
  added = {place for place in places.tolist() if images[place].startswith(_ADDED)}
  for place, own in zip(places.tolist(), examples.keys, strict=False):
    images[place] = f"{_ADDED}{own}" if place in added else images[place]
  labels = np.array([*sample.names, *[UNLABELLED] * int(is_new.sum())], object)
  labels[places] = np.where(examples.is_right, name, UNLABELLED)
  count = sample.counts.get(name, 0) + int(np.sum(labels == name) - np.sum(sample.names == name))
  pictures = np.array(examples.thumbnails or [b""] * len(places), object)[is_new]
  contents = {images[place]: (labels[place],) for place in sorted(added)}

  def marked(
    earlier: Mapping[str, tuple[int, ...]], mask: np.ndarray
  ) -> dict[str, tuple[int, ...]]:
    rows = {*earlier.get(key, ())} - {*places.tolist()} | {*places[mask].tolist()}
    return {**earlier, key: tuple(row for row in sorted(rows) if labels[row] != name)}

  is_similar = np.zeros(len(places), bool) if examples.is_similar is None else examples.is_similar
  return TrainingSample(
    names=labels.astype(str),
    images=np.array(images, str),
    counts={**sample.counts, name: count},
    contents={**sample.contents, **contents} if sample.contents else {},
    thumbnails=(*sample.thumbnails, *pictures) if sample.thumbnails else (),
    rejected=marked(sample.rejected, ~examples.is_right),
    lookalikes=marked(sample.lookalikes, is_similar),
  )
