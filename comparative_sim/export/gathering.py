"""Gathers from an index the plain values that the formats are written from."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from comparative_sim.errors import InputError
from comparative_sim.export import backup, writing
from comparative_sim.export.contents import Judgement, Photograph, Prediction, Request, Source
from comparative_sim.export.selection import Lost
from comparative_sim.export.writing import Exported
from comparative_sim.index import marks, photographs
from comparative_sim.index.categories import listed
from comparative_sim.index.collection import Collection
from comparative_sim.index.filters import Filter
from comparative_sim.index.marks import Mark

_MARKS = "marks"
OF_BOXES = tuple(writing.FORMATS)
FOR_TRAINING = tuple(name for name, each in writing.FORMATS.items() if each.on_pictures)
FORMATS = (*writing.FORMATS, _MARKS)
MODEL = "model"  # `packing` writes this format.


def write(
  collection: Collection,
  format: str,
  out: str | os.PathLike,
  categories: Iterable[str] | None = None,
  where: Filter | None = None,
  predicted: Sequence[Prediction] | None = None,
  *,
  likely: Iterable[Prediction] = (),
  keep_metadata: bool = False,
  keep_people: bool = False,
) -> Exported:
  """Writes an index's marks into the folder `out`. docs/export.md describes the files.

  Args:
    collection: the index.
    format: one of `FORMATS`.
    out: the folder, which may hold an earlier export.
    categories: in any spelling that the index knows. None: all.
    where: which photographs to take. None: all.
    predicted: what the model decided, on categories that the index knows. It is written too.
    likely: the model's boxes on marked photographs. They are not written, but a photograph on
      which one has no mark is kept out of the subsets "train" and "val".
    keep_metadata: leave in the pictures what the camera recorded, such as its position.
    keep_people: leave in the pictures that show a person.
  """
  if format not in FORMATS:
    raise InputError(f"There is no format {format!r}. Choose {', '.join(FORMATS)} or {MODEL}.")
  wanted = None
  if categories is not None:
    wanted = [collection.query(name).category for name in listed(categories)]
  if format == _MARKS:
    if where or predicted is not None:
      raise InputError(
        "A marks file holds all that a person said about its categories, so it takes neither a "
        "filter nor predictions."
      )
    return backup.write(collection, Path(out), wanted, keep_people)

  within, undated = None, 0
  if where:
    snapshot = collection.snapshot()
    is_selected, undated = snapshot.selected(where)
    within = set(snapshot.numbers[is_selected].tolist())
  if unknown := {each.category for each in predicted or ()} - collection.class_numbers().keys():
    raise InputError(f"The index has no category {min(unknown)!r}, so that has no class number.")
  marked = collection.marks()
  request = Request(wanted, within, predicted, likely, keep_metadata)
  done = writing.write(format, Path(out), _source(collection, marked), request)
  waiting = (
    Lost(mark.category, mark.image, mark.box)
    for mark in marked
    if mark.verdict == marks.RIGHT and mark.image and mark.photograph is None
    if not where and (wanted is None or mark.category in wanted)
  )
  return done._replace(lost=(*done.lost, *waiting), undated=undated)


def _source(collection: Collection, marked: Sequence[Mark]) -> Source:
  snapshot = collection.snapshot()
  known = {each.number: _plain(each) for each in snapshot.photographs(np.arange(len(snapshot)))}
  judgements = []
  for mark in marked:
    number = mark.photograph
    if number is None or not (mark.digest and mark.size):
      continue
    if number not in known:
      gone = Photograph(number, mark.image, None, mark.digest, mark.size, event=number)
      found = collection.photograph(mark.digest)
      known[number] = _plain(found) if found else gone
    judgements.append(Judgement(mark.category, number, mark.box, mark.verdict == marks.RIGHT))
  numbers = {each.digest: number for number, each in known.items()}

  def number_of(digest: str) -> int | None:
    if digest in numbers:
      return numbers[digest]
    found = collection.photograph(digest)
    return found.number if found else None

  return Source(known, judgements, collection.class_numbers(), collection.roots, number_of)


def _plain(each: photographs.Photograph) -> Photograph:
  photo = each.photo
  size = (photo.width, photo.height)
  return Photograph(
    each.number, photo.id, photo.path, each.digest, size, each.event, each.time, each.camera
  )
