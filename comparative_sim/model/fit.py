"""Trains a model: each aspect's machines, and the known names that the discount goes by.

Axis letters: P kept training rows, C categories.
"""

import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.annotations.similarity import GENERAL, NAME, Likeness
from comparative_sim.core import Machine
from comparative_sim.model import problem, sample, score
from comparative_sim.model.model import (
  Aspect,
  CommonNames,
  KernelSpace,
  Model,
  NameAspect,
  RangeCalibration,
)
from comparative_sim.model.online import OnlineTrainer
from comparative_sim.model.problem import (
  BASELINE1,
  COMPARATIVE,
  UNPARTITIONED,
  AspectData,
  CategoryTask,
  Groups,
  Setting,
  TrainingData,
)
from comparative_sim.model.projected import NystromTrainer
from comparative_sim.model.sample import TrainingSample
from comparative_sim.model.trainer import Solver, Trainer

_THUMBNAILS = 4096  # Only a kernel centre's is ever shown.
_REFERENCE_CROPS = 256  # On which names are calibrated, when there is no validation.
_KNOWN_NAMES, _KNOWN_REGIONS = 128, 8  # At most so many, and each with at least so many.
_KNOWN_SETTING = Setting(regularization=0.01, A=0, B=0, C=0, example_weight=1, negative_weight=3)

TRAINERS: dict[str, type[Trainer]] = {"projected": NystromTrainer, "online": OnlineTrainer}


class Choices(NamedTuple):
  """What `tune` learned on held-out training images. The config supplies whatever is missing."""

  settings: Mapping[str, Mapping[str, Setting]] = {}  # By aspect, then by method.
  fusion: Mapping[str, Mapping[str, float]] = {}  # By method, then by aspect.
  discount: Mapping[str, Sequence[float]] = {}  # By method.
  reference: np.ndarray | None = None  # The rows on which names are calibrated.
  notes: tuple[str, ...] = ()


def fit(
  given: TrainingData,
  config: ConfigDict,
  choices: Choices,
  solver: Solver,
  shots: np.ndarray | None = None,
) -> Model:
  """Trains every category of the table. With `shots` [C], each sees only so many examples."""
  kept, rows = given.sample(config.sample_size, config.seed)
  examples = problem.examples_of(given.table, kept.counts) if shots is None else shots
  hidden = () if shots is None else {names.fold(category.name) for category in given.table}
  methods = (*config.methods, UNPARTITIONED) if given.partition else config.methods
  discount = score.discounts(methods, config.discount or 0) | dict(choices.discount)

  aspects: dict[str, Aspect | NameAspect] = {}
  known = None
  for name, data in given.aspects.items():
    if data.table_aspect == NAME:
      aspects[name] = _name_aspect(given, data, kept, choices.reference, config.seed)
      continue
    space, trainer = trainer_for(data, kept, rows, config.gamma, solver, hidden)
    trained = (COMPARATIVE,) if data.role == "control" else config.methods
    settings = choices.settings.get(name) or dict.fromkeys(trained, Setting.of(config))
    if given.partition and data.role != "control":
      settings = {**settings, UNPARTITIONED: settings[COMPARATIVE]}
    tasks_in = functools.partial(
      problem.tasks, given.table, data.table_aspect, examples, hide=bool(hidden)
    )
    todo = tasks_in(given.partition)
    coefficients, calibration, losses = trainer.machines(todo, tasks_in({}), settings)
    present = np.isin(np.arange(len(given.table)), list(todo))
    aspects[name] = Aspect(
      role=data.role,
      table_aspect=data.table_aspect,
      descriptor=data.descriptor,
      space=space,
      rows=trainer.rows,
      settings=settings,
      machine=Machine(trainer.rows[trainer.center_rows], _spread(coefficients, present)),
      center_rows=trainer.center_rows,
      fitted=len(trainer.center_rows),
      calibration=RangeCalibration(*(_spread(values, present) for values in calibration)),
      present=present,
    )
    if name == GENERAL:
      history = losses
      if config.discount != 0:
        known = _known(trainer, kept, hidden)

  if given.thumbnails:
    shown = np.sort(np.argsort(sample.turns(kept.names, config.seed))[:_THUMBNAILS])
    pictures = dict(zip(shown.tolist(), given.thumbnails(rows[shown]), strict=True))
    kept = dataclasses.replace(
      kept, thumbnails=tuple(pictures.get(r, b"") for r in range(len(rows)))
    )
  return Model(
    table=given.table,
    examples=examples,
    config=config,
    sample=kept,
    aspects=aspects,
    fusion=dict.fromkeys(methods, declared_fusion(given)) | dict(choices.fusion),
    discount=discount,
    known=known,
    partition=given.partition,
    history=history,
    notes=choices.notes,
    loss=solver.loss,
    optimizer=solver.optimizer,
  )


def trainer_for(
  data: AspectData,
  kept: TrainingSample,
  rows: np.ndarray,
  gamma: float,
  solver: Solver,
  hidden: Collection[str] = (),
) -> tuple[KernelSpace, Trainer]:
  """Sets up the `rows` [P] of an aspect's features. The `hidden` names can hide their examples."""
  features = np.asarray(data.features[rows], np.float32)
  space = KernelSpace.of(features, data.kernel, gamma)
  groups = group(data, kept, solver, hidden)
  return space, TRAINERS[solver.solver](
    space.kernel, space.prepare(features), groups, kept.total, solver
  )


def group(
  aspect: Aspect | AspectData, kept: TrainingSample, solver: Solver, hidden: Collection[str] = ()
) -> Groups:
  """Groups the rows by name, or by image where the descriptor sees whole images."""
  if aspect.descriptor and aspect.descriptor.whole_image:
    return problem.by_image(kept, solver.seed)
  return problem.by_name(kept, solver.weighting, solver.seed, hidden)


def declared_fusion(given: TrainingData) -> dict[str, float]:
  weights = {name: given.aspects[name].weight for name in score.fused_aspects(given.roles)}
  return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def _known(trainer: Trainer, kept: TrainingSample, unseen: Collection[str]) -> CommonNames | None:
  """Trains an SVM for each of the commonest names, without the regions of the `unseen` names."""
  seen = [name for name in kept.counts if names.fold(name) not in unseen]
  common = [name for name in seen if kept.counts[name] >= _KNOWN_REGIONS]
  chosen = sorted(common, key=lambda name: (-kept.counts[name], name))[:_KNOWN_NAMES]
  if not chosen:
    return None
  rivals = (sample.UNLABELLED, *seen) if unseen else ()
  todo = [CategoryTask(name, Likeness(()), kept.counts[name], rivals=rivals) for name in chosen]
  coefficients = trainer.train(todo, [(BASELINE1, _KNOWN_SETTING)])[0][:, 0]
  return CommonNames(tuple(chosen), coefficients, trainer.bias * coefficients.sum(-1))


def _name_aspect(
  given: TrainingData,
  data: AspectData,
  kept: TrainingSample,
  reference: np.ndarray | None,
  seed: int,
) -> NameAspect:
  from comparative_sim.model import meaning  # It loads the text network.

  if reference is None:
    first_of_each = np.argsort(sample.turns(given.labels.names, seed))[:_REFERENCE_CROPS]
    reference = given.labels.rows[first_of_each]
  return meaning.name_aspect(data, kept.counts, reference, given.table)


def _spread(values: np.ndarray, present: np.ndarray) -> np.ndarray:
  """Returns `values` in the `present` [C] rows of an array that is otherwise 0."""
  if present.all():
    return values
  result = np.zeros((len(present), *values.shape[1:]), values.dtype)
  result[present] = values
  return result
