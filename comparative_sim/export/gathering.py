"""Gathers from an index the plain values that the formats of boxes are written from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from comparative_sim.export import writing
from comparative_sim.export.contents import ExportRequest, ExportSource, Judgement, Original
from comparative_sim.export.selection import Lost
from comparative_sim.export.writing import Exported
from comparative_sim.index import marks, photographs
from comparative_sim.index.collection import Collection
from comparative_sim.index.filters import Filter
from comparative_sim.index.marks import Mark


def write(
  collection: Collection, format: str, out: Path, where: Filter | None, request: ExportRequest
) -> Exported:
  """Writes the boxes of the photographs that a filter keeps, in one of `writing.FORMATS`."""
  undated = 0
  if where:
    snapshot = collection.snapshot()
    is_selected, undated = snapshot.selected(where)
    request = request._replace(photographs=set(snapshot.numbers[is_selected].tolist()))
  marked = collection.marks()
  done = writing.write(format, out, _source(collection, marked), request)
  waiting = (
    Lost(mark.category, mark.image, mark.box)
    for mark in marked
    if mark.verdict == marks.RIGHT and mark.image and mark.photograph is None
    if not where and (request.categories is None or mark.category in request.categories)
  )
  return done._replace(lost=(*done.lost, *waiting), undated=undated)


def _source(collection: Collection, marked: Sequence[Mark]) -> ExportSource:
  snapshot = collection.snapshot()
  plain = {each.number: _plain(each) for each in snapshot.photographs(np.arange(len(snapshot)))}
  judgements = []
  for mark in marked:
    number = mark.photograph
    if number is None or not (mark.digest and mark.size):
      continue
    if number not in plain:
      gone = Original(number, mark.image, None, mark.digest, mark.size, event=number)
      found = collection.photograph(mark.digest)
      plain[number] = _plain(found) if found else gone
    judgements.append(Judgement(mark.category, number, mark.box, mark.verdict == marks.RIGHT))
  numbers = {each.digest: number for number, each in plain.items()}

  def number_of(digest: str) -> int | None:
    if digest in numbers:
      return numbers[digest]
    found = collection.photograph(digest)
    return found.number if found else None

  of_index = collection.class_numbers(), collection.roots, number_of, collection.known()
  return ExportSource(plain, judgements, *of_index, collection.files)


def _plain(each: photographs.Photograph) -> Original:
  photo = each.photo
  size = (photo.width, photo.height)
  taken = each.event, each.time, each.camera, photo.frame, photo.frame_rate
  return Original(each.number, photo.id, photo.path, each.digest, size, *taken)
