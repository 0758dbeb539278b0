"""From training regions and a similarity table to a model: rehearse, choose, then train."""

import collections
import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.data.similarity.table import GENERAL, NAME, Table
from comparative_sim.errors import InputError
from comparative_sim.model import (
  aspects,
  discount,
  fusion,
  naming,
  sample,
  scoring,
  tasks,
  tuning,
  validation,
)
from comparative_sim.model.methods import UNPARTITIONED, Setting
from comparative_sim.model.model import Aspect, Model, NameAspect
from comparative_sim.model.sample import Labels, Sample
from comparative_sim.model.sources import Source
from comparative_sim.model.training import Trainer
from comparative_sim.model.validation import Validation
from comparative_sim.progress import log

_REFERENCE_CROPS = 256  # On which names are calibrated, when there is no validation.

Settings = Mapping[str, Mapping[str, Setting]]  # By aspect, then by method.


@dataclasses.dataclass(frozen=True)
class Lesson:
  """What there is to learn from."""

  labels: Labels  # The training regions.
  sources: Mapping[str, Source]  # By aspect.
  table: Table
  config: ConfigDict
  partition: Mapping[str, str] = dataclasses.field(default_factory=dict)
  thumbnails: Callable[[np.ndarray], Sequence[bytes]] | None = None  # Of rows of the features.


def fit(lesson: Lesson) -> Model:
  """Trains every category of the table. Nothing but the training regions is read."""
  config = lesson.config
  counts = collections.Counter(lesson.labels.names.tolist())
  check_contrast(lesson.table, list(counts))
  del counts[sample.UNLABELLED]
  table = naming.with_neighbours(lesson.table, counts, lesson.sources.values())
  lesson = dataclasses.replace(lesson, table=table)
  learns_fusion = config.learn_fusion and len(_declared_fusion(lesson.sources)) > 1
  learns_blend = learns_fusion or config.discount is None
  plan, notes = None, []
  if config.tune or learns_blend:
    plan = validation.plan(lesson.labels, lesson.table, config)
    if plan is None:
      notes.append(
        f"Fewer than {validation.MIN_CATEGORIES} categories have examples to validate on, so "
        "nothing was tuned, and the default settings are used."
      )
  settings = _tune(lesson, plan, notes) if plan and config.tune else {}
  for note in notes:
    log.warning(note)

  first_of_each = np.argsort(sample.turns(lesson.labels.names, config.seed))[:_REFERENCE_CROPS]
  reference = plan.held_out.rows if plan else lesson.labels.rows[first_of_each]
  log.info(f"Training {names.counted(len(lesson.table), 'category')}.")
  model = _train(lesson, settings, reference)
  if plan and learns_blend:
    rehearsed = _train(_rehearsal(lesson, plan), settings, reference, plan)
    model = _blend(model, rehearsed, lesson, plan, learns_fusion)
  return dataclasses.replace(model, notes=tuple(notes))


def check_contrast(table: Table, training_names: Sequence[str]) -> None:
  """Refuses a category that has nothing to be told apart from."""
  known = {names.fold(name) for name in training_names}
  for category in table:
    likeness = tasks.likeness(category, GENERAL)
    own = names.fold(category.name)
    alike = {own, *map(names.fold, likeness.similar if likeness and own not in known else ())}
    if known <= alike:
      raise InputError(
        f"All training regions are {category.name!r} or like it, so there is nothing to tell it "
        "apart from. Add regions of other things, or list fewer similar names."
      )


def trials(
  lesson: Lesson, plan: Validation, name: str
) -> tuple[Aspect, Trainer, dict[int, tasks.Task]]:
  """Returns one aspect without the held-out images: untrained, its trainer, and its episodes."""
  kept, rows = draw(_rehearsal(lesson, plan))
  aspect = aspects.untrained(lesson.sources[name], rows, lesson.config)
  episodes = aspects.tasks_of(aspect, plan.table, plan.shots, hide=True)
  episodes = {
    column: tasks.partitioned(task, lesson.partition) for column, task in episodes.items()
  }
  return aspect, trainer_for(aspect, kept, lesson.config, plan), episodes


def _tune(lesson: Lesson, plan: Validation, notes: list[str]) -> Settings:
  config = lesson.config.copy_and_resolve_references()
  config.steps = max(1, round(config.steps * config.tuning.effort))
  lesson = dataclasses.replace(lesson, config=config)
  log.info(f"Tuning on {len(plan.categories)} categories, in held-out training images.")
  settings = {}
  for name, source in lesson.sources.items():
    if source.table_aspect == NAME:
      continue
    aspect, trainer, episodes = trials(lesson, plan, name)
    if len({task.name for task in episodes.values()}) < validation.MIN_CATEGORIES:
      notes.append(f"Too few categories have {name!r} rows and examples, so it was not tuned.")
      continue
    held_out = source.features[plan.held_out.rows]
    settings[name] = tuning.settings(aspect, trainer, episodes, plan, held_out, config)
  return settings


def _train(
  lesson: Lesson, settings: Settings, reference: np.ndarray, plan: Validation | None = None
) -> Model:
  """Trains with the declared fusion and discount. With a `plan`, the table is its episodes."""
  config = lesson.config
  kept, rows = draw(lesson)
  counts = {names.fold(name): count for name, count in kept.counts.items()}
  examples = plan.shots if plan else [counts.get(names.fold(c.name), 0) for c in lesson.table]
  trained: dict[str, Aspect | NameAspect] = {}
  known = None
  for name, source in lesson.sources.items():
    if source.table_aspect == NAME:
      trained[name] = naming.build(source, kept, reference, lesson.table)
      continue
    aspect = aspects.untrained(source, rows, config)
    aspect = dataclasses.replace(aspect, settings=settings.get(name, aspect.settings))
    trainer = trainer_for(aspect, kept, config, plan)
    todo = aspects.tasks_of(aspect, lesson.table, np.array(examples), hide=bool(plan))
    trained[name] = aspects.trained(aspect, trainer, todo, lesson.partition)
    if name == GENERAL and config.discount != 0:
      known = discount.train(trainer, kept, plan.categories if plan else ())

  if lesson.thumbnails:
    kept = dataclasses.replace(kept, thumbnails=tuple(lesson.thumbnails(rows)))
  methods = (*config.methods, UNPARTITIONED) if lesson.partition else config.methods
  strength = discount.DEFAULT if config.discount is None else config.discount
  return Model(
    table=lesson.table,
    examples=np.array(examples),
    config=config,
    sample=kept,
    aspects=trained,
    fusion=dict.fromkeys(methods, _declared_fusion(lesson.sources)),
    discount=dict.fromkeys(methods, [float(strength)] * 2),
    known=known,
    partition=lesson.partition,
  )


def _blend(
  model: Model, rehearsed: Model, lesson: Lesson, plan: Validation, learns_fusion: bool
) -> Model:
  """Returns `model` with the fusion weights and discounts that did best in the rehearsal."""
  rows, columns = plan.held_out.rows, np.arange(len(plan.table))
  features = {name: lesson.sources[name].features[rows] for name in scoring.needed(model)}
  by_method, confidence = scoring.by_aspect(rehearsed, features, columns, model.methods)
  weights, strengths = dict(model.fusion), dict(model.discount)
  for method, scores in by_method.items():
    if learns_fusion:
      weights[method] = fusion.learn(scores, model.roles, weights[method], plan, model.config.seed)
    if model.config.discount is None:
      fused = fusion.fuse(fusion.inputs(scores, model.roles), weights[method])
      strengths[method] = tuning.discount(fused, confidence, plan)
  return dataclasses.replace(model, fusion=weights, discount=strengths)


def _rehearsal(lesson: Lesson, plan: Validation) -> Lesson:
  return dataclasses.replace(lesson, labels=plan.training, table=plan.table, thumbnails=None)


def draw(lesson: Lesson) -> tuple[Sample, np.ndarray]:
  descriptors = [source.descriptor for source in lesson.sources.values() if source.descriptor]
  whole_images = any(descriptor.whole_image for descriptor in descriptors)
  config = lesson.config
  return sample.draw(lesson.labels, config.sample_size, config.seed, with_contents=whole_images)


def trainer_for(
  aspect: Aspect, kept: Sample, config: ConfigDict, plan: Validation | None
) -> Trainer:
  grouping = aspects.group(aspect, kept, config, plan.categories if plan else ())
  return Trainer(aspect.space.kernel, aspect.rows, grouping, kept.total, config)


def _declared_fusion(sources: Mapping[str, Source]) -> dict[str, float]:
  roles = {name: source.role for name, source in sources.items()}
  weights = {name: sources[name].weight for name in fusion.members(roles)}
  return {name: weight / sum(weights.values()) for name, weight in weights.items()}
