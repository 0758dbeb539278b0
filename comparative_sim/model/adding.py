"""One more category in a trained model, or more examples for one that it has."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from comparative_sim import names
from comparative_sim.data.similarity import checking
from comparative_sim.data.similarity.checking import Statement
from comparative_sim.data.similarity.table import GENERAL, Category, Likeness
from comparative_sim.data.similarity.vocabulary import Vocabulary
from comparative_sim.model import aspects, fitting, naming, tasks
from comparative_sim.model.model import Aspect, Model, NameAspect
from comparative_sim.model.sample import UNLABELLED, Sample
from comparative_sim.model.training import Trainer


class Request(NamedTuple):
  """What a person says of a category. Names come as a list, or as one string such as "a; b"."""

  name: str
  like: str | Sequence[str] = ()
  unlike: str | Sequence[str] = ()
  description: str = ""


class Examples(NamedTuple):
  """N regions that a person has judged."""

  features: Mapping[str, np.ndarray]  # [N, D] for each aspect that has machines
  is_right: np.ndarray  # [N] False: it looks like the category, and is not
  thumbnails: Sequence[bytes] = ()


def add(model: Model, request: Request, examples: Examples | None = None) -> Model:
  """Returns a model that also has the requested category, in place of any that has its name.

  The category gets a bank of its own, whose centres include all of its examples. No other
  category's machines change. Examples stay with the model, so those of several calls add up.
  """
  key = names.fold(request.name)
  if examples is not None:
    model = _remember(model, names.tidy(request.name), examples)
  category = category_for(model, request)
  fitting.check_contrast((category,), np.unique(model.sample.names).tolist())
  (category,) = naming.with_neighbours((category,), model.sample.counts, model.aspects.values())
  column = [*map(names.fold, model.categories), key].index(key)
  table = (*model.table[:column], category, *model.table[column + 1 :])
  count = sum(count for name, count in model.sample.counts.items() if names.fold(name) == key)
  counts = np.concatenate([model.examples[:column], [count], model.examples[column + 1 :]])
  model = dataclasses.replace(model, table=table, examples=counts)
  retrained = {
    name: naming.with_category(aspect, column, category)
    if isinstance(aspect, NameAspect)
    else _with_machines(model, aspect, column)
    for name, aspect in model.aspects.items()
  }
  return dataclasses.replace(model, aspects=retrained)


def category_for(model: Model, request: Request) -> Category:
  """Checks the request. What it leaves out of an existing category stays as it was."""
  key = names.fold(request.name)
  blank = Category(names.tidy(request.name), {})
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
  (checked,) = checking.build(f"Adding {old.name!r}", statements, vocabulary)
  description = names.tidy(request.description) or old.description
  return dataclasses.replace(checked, type=old.type, description=description)


def _with_machines(model: Model, aspect: Aspect, column: int) -> Aspect:
  name = model.table[column].name
  task = aspects.tasks_of(aspect, model.table, model.examples, hide=False).get(column)
  if task is None:  # If it replaces a category that had this aspect, those machines must go.
    banks = [b._replace(columns=np.where(b.columns == column, -1, b.columns)) for b in aspect.banks]
    return dataclasses.replace(aspect, banks=tuple(banks))

  labels = model.sample.names.astype(object)
  labels[list(model.sample.rejected.get(names.fold(name), ()))] = tasks.REJECTED
  sample = dataclasses.replace(model.sample, names=labels.astype(str))
  grouping = aspects.group(aspect, sample, model.config)
  is_judged = np.repeat(grouping.mask([name, tasks.REJECTED]), grouping.groups.sizes)
  first = is_judged & (grouping.turns < model.config.budget / 4)
  grouping = dataclasses.replace(grouping, turns=np.where(first, -1, grouping.turns))
  trainer = Trainer(aspect.space.kernel, aspect.rows, grouping, sample.total, model.config)
  return aspects.trained(aspect, trainer, {column: task}, model.partition)


def _remember(model: Model, category: str, examples: Examples) -> Model:
  """Returns the model with the examples in its sample. One that it already has is relabelled."""
  sample, key = model.sample, names.fold(category)
  name = next((known for known in sample.counts if names.fold(known) == key), category)
  trained = {n: aspect for n, aspect in model.aspects.items() if isinstance(aspect, Aspect)}
  rows = {n: aspect.space.prepare(examples.features[n]) for n, aspect in trained.items()}

  judged = [*np.flatnonzero(sample.names == name).tolist(), *sample.rejected.get(key, ())]
  earlier = {model.general.rows[row].tobytes(): row for row in judged}
  places = np.array([earlier.get(row.tobytes(), -1) for row in rows[GENERAL]], int)
  is_new = places < 0
  places[is_new] = len(sample.names) + np.arange(is_new.sum())

  grown = {
    n: dataclasses.replace(aspect, rows=np.concatenate([aspect.rows, rows[n][is_new]]))
    for n, aspect in trained.items()
  }
  sample = _labelled(sample, name, places, is_new, examples)
  return dataclasses.replace(model, sample=sample, aspects={**model.aspects, **grown})


def _labelled(
  sample: Sample, name: str, places: np.ndarray, is_new: np.ndarray, examples: Examples
) -> Sample:
  """Returns the sample with the examples at `places` [N], the new ones past its present end."""
  images = [f"added example {place}" for place in places[is_new]]
  labels = np.array([*sample.names, *[UNLABELLED] * len(images)], object)
  labels[places] = np.where(examples.is_right, name, UNLABELLED)
  count = sample.counts.get(name, 0) + int(np.sum(labels == name) - np.sum(sample.names == name))
  rejected = {*sample.rejected.get(names.fold(name), ()), *places.tolist()}
  pictures = np.array(examples.thumbnails or [b""] * len(places), object)[is_new]
  contents = {image: (label,) for image, label in zip(images, labels[places[is_new]], strict=True)}
  return Sample(
    names=labels.astype(str),
    images=np.array([*sample.images, *images], str),
    counts={**sample.counts, name: count},
    contents={**sample.contents, **contents} if sample.contents else {},
    thumbnails=(*sample.thumbnails, *pictures) if sample.thumbnails else (),
    rejected={
      **sample.rejected,
      names.fold(name): tuple(row for row in sorted(rejected) if labels[row] != name),
    },
  )
