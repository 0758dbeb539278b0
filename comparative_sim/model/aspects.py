"""Turns what a config declares about an aspect into its machines."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from ml_collections import ConfigDict

from comparative_sim.data.similarity.table import Table
from comparative_sim.model import grouping, space, tasks
from comparative_sim.model.grouping import Grouping
from comparative_sim.model.methods import COMPARATIVE, UNPARTITIONED, Recipe, Setting
from comparative_sim.model.model import Aspect, Bank
from comparative_sim.model.sample import Sample
from comparative_sim.model.sources import Source
from comparative_sim.model.tasks import Task
from comparative_sim.model.training import Trainer


def untrained(source: Source, kept: np.ndarray, config: ConfigDict) -> Aspect:
  """Returns the aspect over the `kept` rows [P] of its features, with the config's settings."""
  features = np.asarray(source.features[kept], np.float32)
  chosen = space.choose(source.kernel, config.gamma, features)
  methods = (COMPARATIVE,) if source.role == "control" else config.methods
  settings = dict.fromkeys(methods, Setting.of(config))
  rows = chosen.prepare(features)
  return Aspect(source.role, source.table_aspect, source.descriptor, chosen, rows, settings)


def group(
  aspect: Aspect, sample: Sample, config: ConfigDict, divisible: Collection[str] = ()
) -> Grouping:
  """Groups the rows by name, or by image where the descriptor sees whole images."""
  if aspect.descriptor and aspect.descriptor.whole_image:
    return grouping.by_image(sample, config.seed)
  return grouping.by_name(sample, config.weighting, config.seed, divisible)


def tasks_of(aspect: Aspect, table: Table, examples: np.ndarray, *, hide: bool) -> dict[int, Task]:
  """Returns, by column, the task of each category that has the aspect."""
  found = (tasks.likeness(category, aspect.table_aspect) for category in table)
  return {
    column: Task(table[column].name, likeness, int(examples[column]), hide)
    for column, likeness in enumerate(found)
    if likeness is not None
  }


def trained(
  aspect: Aspect, trainer: Trainer, todo: Mapping[int, Task], partition: Mapping[str, str]
) -> Aspect:
  """Returns the aspect with a new bank, which has every method's machine for each task."""
  plain: Sequence[Task] = list(todo.values())
  recipes = [Recipe(*item) for item in aspect.settings.items() if item[0] != UNPARTITIONED]
  coefficients = trainer.train([tasks.partitioned(task, partition) for task in plain], recipes)
  settings = dict(recipes)
  if partition and aspect.role != "control":
    settings[UNPARTITIONED] = settings[COMPARATIVE]
    blind = trainer.train(plain, [Recipe(COMPARATIVE, settings[COMPARATIVE])])
    coefficients = np.concatenate([coefficients, blind], axis=1)
  bank = Bank(
    np.array(list(todo), int), trainer.centers, coefficients, trainer.calibrate(coefficients)
  )
  still_used = [old for old in aspect.banks if not np.isin(old.columns, bank.columns).all()]
  return dataclasses.replace(aspect, settings=settings, banks=(*still_used, bank))
