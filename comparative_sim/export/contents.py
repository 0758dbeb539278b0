"""What an export holds, as plain values: photographs, and the boxes that each of them carries."""

import collections
import datetime
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim.evaluation import boxes
from comparative_sim.index.answers import Known
from comparative_sim.index.photographs import File
from comparative_sim.label.decisions import NO, YES
from comparative_sim.photos.regions import Box

# Other programs drop fields that they do not know, so a probability of 1 must mean a confirmed box.
MOST_PREDICTED = 0.99

_SAME_BOX_IOU = 0.5
_NOTHING_KNOWN = Known(frozenset(), frozenset(), False, 0, "")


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


class Original(NamedTuple):
  """A photograph of the index."""

  number: int  # It lasts, whatever happens to the file.
  name: str  # Its path within the indexed folder.
  path: Path | None  # None: the file is gone or has changed.
  digest: str  # The SHA-256 of one of its files.
  size: tuple[int, int]  # The upright width and height.
  event: int  # The lowest number among the photographs of its event.
  time: datetime.datetime | None = None
  camera: str = ""
  frame: int | None = None  # Its number in the clip at `path`. None: it is a still.
  frame_rate: float | None = None

  @property
  def whole(self) -> Box:
    return (0, 0, *self.size)


class ExportSource(NamedTuple):
  """What an index knows."""

  photographs: Mapping[int, Original]  # By number, with the marked ones whose file is gone.
  judgements: Sequence[Judgement]
  class_numbers: Mapping[str, int]  # From 0, and the same for good.
  roots: Sequence[Path]  # The indexed folders.
  number_of: Callable[[str], int | None]  # By the digest of any file that it has had.
  known: Mapping[int, Known]
  files: Callable[[], Sequence[File]]


class ExportRequest(NamedTuple):
  """What to export. None stands for all categories, for all photographs, and for no predictions."""

  categories: Sequence[str] | None = None
  photographs: Set[int] | None = None
  predicted: Sequence[Prediction] | None = None
  likely: Iterable[Prediction] = ()  # These are not written, and only show what is unfinished.
  empty: Set[int] = frozenset()  # The photographs in which the model believes there is nothing.
  people: Callable[[Iterable[int]], Set[int]] | None = None  # Picks those that may not be shown.
  keep_metadata: bool = False


class Rest(NamedTuple):
  """What an earlier export holds, and a narrower one into the same folder must write again."""

  categories: Set[str] = frozenset()
  photographs: Set[int] = frozenset()


class ExportedBox(NamedTuple):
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

  photograph: Original
  annotations: Sequence[ExportedBox]
  is_background: bool = False  # A person said that it holds none of the categories.
  is_unfinished: bool = False  # It probably holds an object that has no box here.
  is_empty: bool = False  # It is believed to hold nothing at all, of any category.
  answered: Set[str] = frozenset()  # What a person said it holds, without confirming a box.

  @property
  def unboxed(self) -> list[str]:
    """What it is known to hold, and has not even a predicted box."""
    return sorted(self.answered - {each.category for each in self.annotations})


class Contents(NamedTuple):
  """All that a format writes."""

  photographs: Sequence[Annotated]
  categories: Sequence[str]
  class_numbers: Mapping[str, int]  # From 0, of every category that may be named.
  has_predictions: bool = False
  files: Sequence[File] = ()  # Those of the photographs, and those that cannot be decoded.


def annotated(
  photographs: Iterable[Original],
  categories: Set[str],
  source: ExportSource,
  request: ExportRequest,
) -> list[Annotated]:
  """Gives each photograph all its boxes of `categories`, so that none is taken for background.

  Marks and answers always override the model. The result is in the order of the names.
  """
  judged = _by_photograph(source.judgements)
  told, suspected = _by_photograph(request.predicted or ()), _by_photograph(request.likely)
  asked = {
    *categories,
    *(source.class_numbers if request.categories is None else request.categories),
  }
  found = []
  for photograph in sorted(photographs, key=lambda each: (each.name, each.frame or 0, each.number)):
    marks, known = judged[photograph.number], source.known.get(photograph.number, _NOTHING_KNOWN)
    confirmed = [
      ExportedBox(mark.category, mark.box)
      for mark in marks
      if mark.is_right and mark.category in categories
    ]
    answered = known.holds.intersection(asked) - {each.category for each in confirmed}
    absent = known.lacks | {mark.category for mark in marks if _rules_out(mark, photograph)}
    possible = {name for name in categories if known.says(name) is not False}
    proposed = _unjudged(photograph, possible, marks, told[photograph.number])
    missing = _unjudged(photograph, possible, marks, suspected[photograph.number])
    is_empty = known.is_complete and not known.holds
    is_guessed_empty = photograph.number in request.empty and not known.holds
    found.append(
      Annotated(
        photograph,
        [*confirmed, *proposed],
        is_background=not (confirmed or answered) and (is_empty or absent >= categories),
        is_unfinished=bool(answered) or any(each.decision == YES for each in missing),
        is_empty=is_empty or is_guessed_empty,
        answered=answered,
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


def _rules_out(mark: Judgement, photograph: Original) -> bool:
  """A wrong box says nothing about the rest of the photograph. A wrong frame leaves no rest."""
  return not mark.is_right and tuple(mark.box) == photograph.whole


def _unjudged(
  photograph: Original,
  categories: Collection[str],
  marks: Sequence[Judgement],
  predictions: Iterable[Prediction],
) -> list[ExportedBox]:
  """Returns the predicted boxes on which no mark has spoken, the likeliest first."""
  found = []
  for each in sorted(predictions, key=lambda each: -each.probability):
    if each.decision == NO or each.category not in categories:
      continue
    x, y, width, height = map(int, photograph.whole if each.box is None else each.box)
    box = (x, y, width, height)
    annotation = ExportedBox(each.category, box, float(each.probability), each.decision)
    if not any(_overrides(mark, annotation, photograph) for mark in marks):
      found.append(annotation)
  return found


def _overrides(mark: Judgement, predicted: ExportedBox, photograph: Original) -> bool:
  marked, box = np.array([mark.box]), np.array(predicted.box)
  is_same_box = boxes.iou(marked, box)[0] >= _SAME_BOX_IOU
  if mark.category != predicted.category:
    return mark.is_right and is_same_box and predicted.box != photograph.whole
  if mark.is_right:
    return bool(boxes.overlapping(marked, box)[0])
  return is_same_box or _rules_out(mark, photograph)
