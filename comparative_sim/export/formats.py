"""Every format by its name, and what each needs of an index and of the model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from etils import epy

from comparative_sim import progress
from comparative_sim.errors import InputError
from comparative_sim.export import (
  backup,
  camtrapdp,
  gathering,
  people,
  records,
  survey,
  writing,
)
from comparative_sim.export.contents import ExportRequest, Prediction
from comparative_sim.export.project import Given, read_project
from comparative_sim.export.writing import Exported
from comparative_sim.index.collection import Collection
from comparative_sim.index.filters import Filter
from comparative_sim.index.marks import RIGHT
from comparative_sim.storage import workdir

with epy.lazy_imports():  # Confirmed boxes can be written without JAX.
  from comparative_sim.export import predicting
  from comparative_sim.label import best

if TYPE_CHECKING:
  from comparative_sim.label.season import Season

RECORDS, PACKAGE, MARKS = "records", "camtrapdp", "marks"
FORMATS = (*writing.FORMATS, RECORDS, PACKAGE, MARKS)
MODEL = "model"  # `packing` writes this format.

Seasons: TypeAlias = Callable[[Filter | None], "Season"]  # It may have to load the networks.


class Options(NamedTuple):
  """The keywords of `Index.export`, which are also the command's flags."""

  predicted: bool = False  # Add the boxes that the model decides on.
  keep_metadata: bool = False  # Leave in the pictures and tables what the camera recorded.
  keep_people: bool = False  # Leave in the photographs that show a person.
  interval: float = survey.INTERVAL  # Minutes from which a detection is independent.
  exact_coordinates: bool = False
  project: Given = None  # The study's title and so on, for Camtrap DP.


def write(
  collection: Collection,
  seasons: Seasons,
  format: str,
  out: Path,
  categories: Iterable[str] | None,
  where: Filter | None,
  options: Options,
) -> Exported:
  """Writes one of `FORMATS` into the folder `out`. docs/export.md describes the files."""
  if format not in FORMATS:
    raise InputError(f"There is no format {format!r}. Choose {', '.join(FORMATS)} or {MODEL}.")
  if format != RECORDS and options.interval != survey.INTERVAL:
    raise InputError(f"The interval has no effect on {format}. Only {RECORDS} has one.")
  wanted = None
  if categories is not None:
    wanted = [collection.query(name).category for name in collection.chosen(categories)]
  if format == MARKS:
    if where or options.predicted:
      raise InputError(
        "A marks file holds all that a person said about its categories, so it takes neither a "
        "filter nor predictions."
      )
    return backup.write(collection, out, wanted, options.keep_people)

  def with_people(among: Iterable[int] | None) -> frozenset[int]:
    if options.keep_people:
      return frozenset()
    return people.left_out(collection, wanted, among, seasons)

  if format in writing.FORMATS:
    request = ExportRequest(wanted, people=with_people, keep_metadata=options.keep_metadata)
    if writing.FORMATS[format].on_pictures:
      request = request._replace(likely=_likely(collection, seasons))
    if options.predicted:
      request = _with_predictions(collection, seasons(where), request)
    return gathering.write(collection, format, out, where, request)

  survey.checked(options.interval)
  about = read_project(options.project)
  entries = records.ENTRIES if format == RECORDS else camtrapdp.ENTRIES
  with workdir.updating(out, replaces=entries, inputs=collection.roots) as staging:
    seen = survey.of(collection, best.best(seasons(where)), where, wanted)
    if format == RECORDS:
      done = records.write(staging, seen, options.interval)
    else:
      private = with_people(each.photograph.number for each in seen.occurrences)
      done = camtrapdp.write(staging, seen, about, options.exact_coordinates, private)
  return done._replace(path=out / entries[0])


def _with_predictions(
  collection: Collection, season: Season, request: ExportRequest
) -> ExportRequest:
  categories: Sequence[str] = request.categories or [q.category for q in collection.queries()]
  predicted = list(predicting.predicted(season, categories))
  for name in {each.category for each in predicted} - collection.class_numbers().keys():
    collection.ask(collection.query(name))  # It came with a model, and needs a class number.
  empty = predicting.empty(season) if request.categories is None else frozenset()
  return request._replace(predicted=predicted, empty=empty)


def _likely(collection: Collection, seasons: Seasons) -> Iterator[Prediction]:
  """Marks can be exported even where the networks cannot be loaded.

  It is lazy, so that an export which is refused has not waited for the networks first.
  """
  marks = [mark for mark in collection.marks() if mark.path]
  try:
    if any(mark.verdict == RIGHT for mark in marks):
      yield from predicting.likely(seasons(None), marks)
  except InputError as error:
    progress.log.warning(f"The photographs were not searched for unmarked objects. {error}")
