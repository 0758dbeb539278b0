"""What an export holds, as plain values: photographs, and the boxes that each of them carries."""

import collections
import datetime
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim.evaluation import boxes
from comparative_sim.label.decisions import NO, YES
from comparative_sim.photos.regions import Box

_SAME_BOX_IOU = 0.5


class Prediction(NamedTuple):
  """What the model decided about one category in one photograph."""

  category: str
  photograph: int  # Its lasting number in the index.
  box: Box | None  # None: the whole photograph.
  probability: float
  decision: str  # "yes", "no" or "unsure"


class Judgement(NamedTuple):
  """What a person said about one box."""

  category: str
  photograph: int
  box: Box
  is_right: bool


class Photograph(NamedTuple):
  """A photograph of the index."""

  number: int  # It lasts, whatever happens to the file.
  name: str  # Its path within the indexed folder.
  path: Path | None  # None: the file is gone or has changed.
  digest: str  # The SHA-256 of one of its files.
  size: tuple[int, int]  # The upright width and height.
  event: int  # The lowest number among the photographs of its event.
  time: datetime.datetime | None = None
  camera: str = ""

  @property
  def frame(self) -> Box:
    return (0, 0, *self.size)


class Source(NamedTuple):
  """What an index knows."""

  photographs: Mapping[int, Photograph]  # By number, with the marked ones whose file is gone.
  judgements: Sequence[Judgement]
  class_numbers: Mapping[str, int]  # From 0, and the same for good.
  roots: Sequence[Path]  # The indexed folders.
  number_of: Callable[[str], int | None]  # By the digest of any file that it has had.


class Request(NamedTuple):
  """What to export. None stands for all categories, for all photographs, and for no predictions."""

  categories: Sequence[str] | None = None
  photographs: Set[int] | None = None
  predicted: Sequence[Prediction] | None = None
  likely: Iterable[Prediction] = ()  # See `annotated`.
  keep_metadata: bool = False


class Rest(NamedTuple):
  """What an earlier export holds, and a narrower one into the same folder must write again."""

  categories: Set[str] = frozenset()
  photographs: Set[int] = frozenset()


class Annotation(NamedTuple):
  """A box on the upright picture."""

  category: str
  box: Box
  probability: float | None = None  # None: a person confirmed it.
  decision: str = YES

  @property
  def is_confirmed(self) -> bool:
    return self.probability is None

  @property
  def source(self) -> str:
    return "mark" if self.is_confirmed else "model"


class Annotated(NamedTuple):
  """A photograph with its boxes, the confirmed ones first."""

  photograph: Photograph
  annotations: Sequence[Annotation]
  is_background: bool = False  # A person said that it holds none of the categories.
  is_unfinished: bool = False  # It probably holds an object that has no box here.


class Contents(NamedTuple):
  """All that a format writes."""

  photographs: Sequence[Annotated]
  categories: Sequence[str]
  class_numbers: Mapping[str, int]  # From 0, of every category that may be named.
  has_predictions: bool = False


def annotated(
  photographs: Iterable[Photograph],
  categories: Collection[str],
  judgements: Iterable[Judgement],
  predicted: Iterable[Prediction] = (),
  likely: Iterable[Prediction] = (),
) -> list[Annotated]:
  """Gives each photograph all its boxes of `categories`, so that none is taken for background.

  Args:
    photographs: those to annotate. The result is in the order of their names.
    categories: the categories of the export.
    judgements: the marks, which always override the model.
    predicted: the predictions to write.
    likely: predictions that are not written, and only show that a photograph is unfinished.
  """
  judged = _by_photograph(judgements)
  told, suspected = _by_photograph(predicted), _by_photograph(likely)
  found = []
  for photograph in sorted(photographs, key=lambda each: (each.name, each.number)):
    marks = judged[photograph.number]
    confirmed = [
      Annotation(mark.category, mark.box)
      for mark in marks
      if mark.is_right and mark.category in categories
    ]
    absent = {mark.category for mark in marks if _rules_out(mark, photograph)}
    proposed = _unjudged(photograph, categories, marks, told[photograph.number])
    missing = _unjudged(photograph, categories, marks, suspected[photograph.number])
    found.append(
      Annotated(
        photograph,
        [*confirmed, *proposed],
        is_background=not confirmed and absent.issuperset(categories),
        is_unfinished=any(each.decision == YES for each in missing),
      )
    )
  return found


def for_training(photographs: Iterable[Annotated]) -> list[Annotated]:
  """A trainer takes every box for true, and every picture without one for a background."""
  sure = (
    each._replace(annotations=[box for box in each.annotations if box.decision == YES])
    for each in photographs
  )
  return [each for each in sure if each.annotations or each.is_background]


def with_boxes(photographs: Iterable[Annotated]) -> list[Annotated]:
  return [each for each in photographs if each.annotations]


def _by_photograph(items: Iterable[Judgement | Prediction]) -> Mapping[int, list]:
  groups = collections.defaultdict(list)
  for item in items:
    groups[item.photograph].append(item)
  return groups


def _rules_out(mark: Judgement, photograph: Photograph) -> bool:
  """A wrong box says nothing about the rest of the photograph. A wrong frame leaves no rest."""
  return not mark.is_right and tuple(mark.box) == photograph.frame


def _unjudged(
  photograph: Photograph,
  categories: Collection[str],
  marks: Sequence[Judgement],
  predictions: Iterable[Prediction],
) -> list[Annotation]:
  """Returns the predicted boxes on which no mark has spoken, the likeliest first."""
  found = []
  for each in sorted(predictions, key=lambda each: -each.probability):
    if each.decision == NO or each.category not in categories:
      continue
    x, y, width, height = map(int, photograph.frame if each.box is None else each.box)
    box = (x, y, width, height)
    annotation = Annotation(each.category, box, float(each.probability), each.decision)
    if not any(_overrides(mark, annotation, photograph) for mark in marks):
      found.append(annotation)
  return found


def _overrides(mark: Judgement, predicted: Annotation, photograph: Photograph) -> bool:
  marked, box = np.array([mark.box]), np.array(predicted.box)
  is_same_box = boxes.iou(marked, box)[0] >= _SAME_BOX_IOU
  if mark.category != predicted.category:
    return mark.is_right and is_same_box and predicted.box != photograph.frame
  if mark.is_right:
    return bool(boxes.overlapping(marked, box)[0])
  return is_same_box or _rules_out(mark, photograph)
