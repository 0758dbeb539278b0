"""An index from Python: its photographs, its categories and its marks. Search builds on this."""

import contextlib
import json
import os
import threading
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from comparative_sim import names, progress
from comparative_sim.errors import InputError
from comparative_sim.features.columns import Described
from comparative_sim.features.networks import Networks
from comparative_sim.index import (
  answers,
  catalogue,
  categories,
  crops,
  editing,
  exporting,
  importing,
  indexing,
  mark_edits,
  mark_table,
  migration,
  model_files,
  photographs,
  roots,
  teaching,
  vectors,
)
from comparative_sim.index.answers import Known
from comparative_sim.index.catalogue import Database
from comparative_sim.index.categories import Query
from comparative_sim.index.editing import Edit, Step
from comparative_sim.index.importing import Imported
from comparative_sim.index.mark_edits import Change as Change
from comparative_sim.index.mark_edits import Renamed as Renamed
from comparative_sim.index.mark_edits import Stale as Stale
from comparative_sim.index.marks import RIGHT, Answer, Mark
from comparative_sim.index.photographs import Photograph
from comparative_sim.index.pictures import Given, Source
from comparative_sim.index.portable import Portable
from comparative_sim.index.roots import Roots
from comparative_sim.index.snapshot import SEARCHABLE, CatalogueRows, Snapshot
from comparative_sim.photos.regions import Photo


class _Contents(NamedTuple):
  """What changes only when photographs are indexed."""

  revision: str
  recipes: list[Any]  # The rows from which the networks were made.
  networks: Networks
  roots: Roots


class Collection:
  """Described photographs, with the marks made on them. Threads and processes may share it."""

  def __init__(
    self,
    path: str | os.PathLike,
    *,
    detector: Any = None,
    encoder: Any = None,
    model: str | os.PathLike | None = None,
  ):
    """Opens an index.

    Args:
      path: its folder.
      detector: where its detector is, if that has moved.
      encoder: likewise; or the object of the user's own network, if it was made with one.
      model: the folder of an exported model. Its categories join those of the index.
    """
    self.path = roots.absolute(path)
    self._catalogue = migration.opened(self.path)
    self._given = detector, encoder
    self._contents: _Contents | None = None
    self._snapshot: tuple[object, Snapshot] | None = None
    self._snapshot_lock = threading.Lock()
    self._known: tuple[str, dict[int, Known]] = "", {}
    self._uncroppable: set[object] = set()
    networks = self.networks
    if detector or encoder:  # So that they need not be named again.
      with contextlib.suppress(InputError), self._catalogue.writing() as database:
        vectors.update_recipes(database, networks.recipes)
    self.model = Portable() if model is None else model_files.load(model)
    self.check_model(networks)
    with self._catalogue.reading() as database:
      for key in list(self.model.lessons):
        if not categories.find(database, key) and (now := categories.once_called(database, key)):
          self.model = self.model.renamed(key, now.query.category)
        elif categories.is_banished(database, key):
          progress.log.info(f"The model's {key!r} is left out, as it was deleted from this index.")
          self.model = self.model.without(key)

  @classmethod
  def build(
    cls,
    photos: str | os.PathLike,
    path: str | os.PathLike,
    *,
    preset: Any = None,
    detector: Any = None,
    encoder: Any = None,
    model: str | os.PathLike | None = None,
    file_dates: bool | None = None,
    stations: Any = None,
  ) -> Self:
    """Makes an index of the folder `photos` at `path`, or brings the one there up to date.

    Args:
      photos: a folder, which is read with all of its subfolders. If the index has it as a
        subfolder, only that part is updated. If it is another folder, it is added.
      path: the index's folder.
      preset: a name from `configs.index`, or such a config. It may add to an existing index.
      detector: a name on the Hugging Face hub or a folder, in place of the preset's.
      encoder: likewise; or an object with a `name` and `embed_images`; or a list of those.
      model: the folder of an exported model. The index gets its networks, and is opened with it.
      file_dates: whether a clip that records no time has that of its file. The index remembers it.
      stations: a table of stations, as a path or a DataFrame. It replaces the one that is stored.
    """
    given = preset, detector, encoder, model, file_dates, stations
    done = indexing.update(Path(path), Path(photos), *given)
    indexing.warn_of_skipped(done)
    built = cls(path, detector=detector, encoder=encoder, model=model)
    built._finish()
    return built

  def _finish(self) -> None:
    """Ends an update."""
    for warning in self.snapshot().timeline.warnings():
      progress.log.warning(warning)
    self.keep_crops()
    self._prepare()

  def _prepare(self) -> None:
    """Works out, at the end of `build`, whatever makes later use quick."""

  def __len__(self) -> int:
    with self._catalogue.reading() as database:
      return int(database.execute(f"SELECT count(*) {SEARCHABLE}").fetchone()[0])

  def __repr__(self) -> str:
    return f"<{type(self).__name__} of {names.counted(len(self), 'photograph')} in {self.root}>"

  @property
  def roots(self) -> list[Path]:
    """The indexed folders."""
    with self._catalogue.reading() as database:
      return [root.path for root in self._current(database).roots.values()]

  @property
  def root(self) -> Path:
    """The first indexed folder."""
    return self.roots[0]

  @property
  def networks(self) -> Networks:
    with self._catalogue.reading() as database:
      return self._current(database).networks

  @property
  def reads_text(self) -> bool:
    """Whether words mean anything to it. If not, they only pick examples by name."""
    return self.networks.reads_text

  @property
  def revision(self) -> str:
    """A text that changes whenever anything in the index does, whoever changes it."""
    with self._catalogue.reading() as database:
      return str(catalogue.setting(database, catalogue.REVISION))

  @property
  def cache_folder(self) -> Path:
    """Where files that can be made again may be kept. It may not exist yet."""
    return self.path / "cache"

  def snapshot(self) -> Snapshot:
    """Returns what can be searched. It is the same object until photographs or vectors change."""
    with self._snapshot_lock:
      with self._catalogue.reading() as database:
        contents = self._current(database)
        files = database.execute("SELECT file FROM parts").fetchall()
        stamps = [vectors.stamp(self.path / vectors.FOLDER / name) for (name,) in files]
        if self._snapshot and self._snapshot[0] == (contents.revision, stamps):
          return self._snapshot[1]
        rows = CatalogueRows.read(database, self.path, contents.networks)
      found = Snapshot(rows, contents.roots, contents.networks)
      self._snapshot = (contents.revision, stamps), found
    if found.verified:  # The index was copied, most likely. No later search need read all of it.
      with contextlib.suppress(InputError), self._catalogue.writing() as database:
        for part, stamp in found.verified.items():
          catalogue.update(database, "parts", part, stamp=stamp)
    return found

  def photo(self, digest: str) -> Photo | None:
    """Returns the photograph that has or once had a file with that digest, if it is indexed."""
    with self._catalogue.reading() as database:
      found = photographs.find(database, digest)
      return found and photographs.photo(database, self._current(database).roots, found)

  def photograph(self, digest: str) -> Photograph | None:
    """As `photo`, with its number, time, camera and event."""
    with self._catalogue.reading() as database:
      found = photographs.find(database, digest)
    snapshot = self.snapshot()
    (position,) = snapshot.positions([found and found.number])
    return snapshot.photographs([position])[0] if position >= 0 else None

  def photos(
    self, offset: int = 0, limit: int = 100, contains: str = ""
  ) -> list[tuple[str, Photo]]:
    """Returns digests and photographs by name, of those whose name `contains` some text."""
    with self._catalogue.reading() as database:
      found = photographs.by_name(database, self._current(database).roots, offset, limit, contains)
      return list(found)

  def files(self) -> list[photographs.File]:
    """Returns every file, with the copies and those that cannot be decoded."""
    with self._catalogue.reading() as database:
      return photographs.every_file(database, self._current(database).roots)

  def queries(self) -> list[Query]:
    """Returns the categories that were stored by `ask`, or have marks, or are the model's."""
    with self._catalogue.reading() as database:
      return self.model.joined(each.query for each in categories.every(database))

  def query(self, category: str) -> Query:
    """Returns the stored words of a category, in whatever letter case it is named."""
    if self.model.home_of(category):
      return next(q for q in self.queries() if names.fold(q.category) == names.fold(category))
    with self._catalogue.reading() as database:
      return categories.known(database, category).query

  def chosen(self, given: str | Iterable[str]) -> tuple[str, ...]:
    """Returns the names in some texts such as "a; b". A stored name may itself hold a ";"."""
    return categories.chosen(given, (query.category for query in self.queries()))

  def ask(self, query: Query) -> None:
    """Stores the words about a category, in place of earlier ones."""
    self._ask_each([query])

  def _ask_each(self, queries: Sequence[Query]) -> None:
    with self._catalogue.writing() as database:
      for query in queries:
        mark_edits.ask(database, query)
    for query in queries:
      self.model = self.model.reworded(query)

  def forget(self, category: str) -> None:
    """Removes a category, its marks, and what answers say of it."""
    with self._catalogue.writing() as database:
      number = self._listed(database, category).number
      if self.model.home_of(category):
        categories.banish(database, number)
      mark_edits.forget(database, number)
    self.model = self.model.without(category)

  def rename(self, old: str, new: str) -> Renamed:
    """Renames a category, or merges it into the one that has the new name.

    A merge keeps the words of both. Where both have judged one object, the later verdict stands.
    Other categories' likes and unlikes follow the name.
    """
    queries, both = self.queries(), {names.fold(old), names.fold(new)}
    with self._catalogue.writing() as database:
      self._listed(database, old)
      for query in queries:  # Words that only the model has are stored, so that they can change.
        is_concerned = both & set(map(names.fold, (query.category, *query.like, *query.unlike)))
        if is_concerned and self.model.home_of(query.category):
          mark_edits.ask(database, query)
      done = mark_edits.rename(database, self._current(database).roots, old, new)
    self.model = self.model.renamed(old, done.category)
    return done

  def class_numbers(self) -> dict[str, int]:
    """Returns each category's number, from 0. It is never changed, or given to another."""
    with self._catalogue.reading() as database:
      return {each.query.category: each.number - 1 for each in categories.every(database)}

  def notes(self, category: str | None) -> dict[str, Any]:
    """Returns what `set_notes` stored. An unknown category has none."""
    with self._catalogue.reading() as database:
      if category is None:
        return dict(catalogue.setting(database, "notes") or {})
      found = categories.find(database, category)
      return categories.notes(database, found.number) if found else {}

  def set_notes(self, category: str | None, notes: Mapping[str, Any]) -> None:
    """Keeps some JSON with a category, or with None, with the index.

    A category's notes follow a renaming, and are dropped by a merge.
    """
    with self._catalogue.writing() as database:
      if category is None:
        catalogue.store_setting(database, "notes", dict(notes))
      else:
        number = self._listed(database, category).number
        catalogue.update(database, "categories", number, notes=json.dumps(dict(notes)))

  def marks(self, category: str | None = None) -> list[Mark]:
    """Returns the marks in the order in which they were made."""
    with self._catalogue.reading() as database:
      if category is None:
        rows = mark_table.select(database)
      else:
        found = categories.find(database, category)
        rows = mark_table.select(database, category=found.number) if found else []
      return self._as_marks(database, [row for row in rows if row.stands])

  def mark(self, category: str, digest: str, box: Sequence[int], verdict: str) -> Mark:
    """Judges any box of the photograph with that digest as "right", "wrong" or "similar".

    It replaces an earlier mark of that category on the same object.
    """
    with self._catalogue.writing() as database:
      if not (record := photographs.find(database, digest)) or not record.file:
        raise InputError("That photograph is not in the index. Search again.")
      (mark,) = self._as_marks(
        database, [mark_edits.mark(database, category, record, box, verdict)]
      )
    self._keep_crops([mark])
    return mark

  def change(
    self, mark_id: int, box: Sequence[int] | None = None, verdict: str | None = None
  ) -> Mark:
    """Gives a mark another box or verdict."""
    with self._catalogue.writing() as database:
      (mark,) = self._as_marks(database, [mark_edits.change(database, mark_id, box, verdict)])
    self._keep_crops([mark])
    return mark

  def unmark(self, mark_id: int) -> None:
    """Takes a mark back. Later searches are as if it had never been made."""
    with self._catalogue.writing() as database:
      mark_edits.unmark(database, mark_id)

  def apply(self, changes: Iterable[Change]) -> list[Mark | None]:
    """Makes all of the changes, or none, and returns the marks as they then are.

    It opens no photograph, so call `keep_crops` when there is time.

    Raises:
      Stale: a mark is no longer as the caller saw it.
    """
    with self._catalogue.writing() as database:
      found = self._current(database).roots
      rows = [mark_edits.apply(database, found, change) for change in changes]
      return [row and self._as_marks(database, [row])[0] for row in rows]

  def answer(self, digests: str | Iterable[str], categories: str | Iterable[str]) -> Edit:
    """Says that these photographs hold just those categories, or with none, that they are empty.

    A new name makes a category. Marks that say otherwise are taken back, and no box is confirmed.
    """
    given = answers.without_empty(categories)
    return self.edit(Answer(digest, given) for digest in _several(digests))

  def confirm(self, digests: str | Iterable[str], category: str, holds: bool) -> Edit:
    """Says whether these photographs hold one category anywhere, and nothing about any other."""
    return self.edit(editing.confirmations(_several(digests), category, holds))

  def unanswer(self, digests: str | Iterable[str]) -> Edit:
    """Takes back all answers about these photographs. `revert` also brings back their marks."""
    return self.edit(Answer(digest, None) for digest in _several(digests))

  def answers(self) -> list[Answer]:
    """Returns the answers, the oldest first."""
    with self._catalogue.reading() as database:
      rows = [row for row in answers.select(database) if row.stands]
      return answers.as_answers(database, self._current(database).roots, rows)

  def known(self) -> dict[int, Known]:
    """Returns what answers and marks say of the photographs, by their numbers.

    A wrong box says nothing of its photograph, unless it is the whole frame.
    """
    with self._catalogue.reading() as database:
      cached, revision = self._known, catalogue.setting(database, catalogue.REVISION)
      if cached[0] != revision:
        self._known = cached = revision, answers.known(database)
    return dict(cached[1])

  def edit(self, steps: Iterable[Step], seen: int | None = None) -> Edit:
    """Takes all of the steps, or none. As after `apply`, call `keep_crops` when there is time.

    Args:
      steps: each an `Answer`, a `Naming` of a box, or a `Change` of a mark.
      seen: when the caller last looked, in milliseconds since 1970. Nothing later is overruled.

    Raises:
      Stale: a photograph or a mark is no longer as the caller saw it.
    """
    steps = list(steps)
    with self._catalogue.writing() as database:
      return editing.edit(database, self._current(database).roots, steps, seen)

  def revert(self, edit: Edit) -> Edit:
    """Undoes an edit, with all that it took back. Reverting the result does the edit again.

    Raises:
      Stale: one of its photographs has been judged otherwise since.
    """
    with self._catalogue.writing() as database:
      return editing.revert(database, self._current(database).roots, edit)

  def add_example(
    self, category: str, picture: Given, box: Sequence[int] | None = None, verdict: str = RIGHT
  ) -> Mark:
    """Keeps a crop, or a box of a picture, from outside the indexed folders.

    It is not exported, unless that very picture is or becomes a photograph of the index.
    """
    example = mark_edits.OutsideExample.of(Source.of(picture), box, verdict)
    with self._catalogue.writing() as database:
      return self._as_marks(database, [mark_edits.add_example(database, category, example)])[0]

  def thumbnail(self, mark_id: int) -> bytes | None:
    """Returns a JPEG of the mark's box, if a crop of it is kept."""
    with self._catalogue.reading() as database:
      row = mark_table.with_id(database, mark_id)
      crop = row and crops.stored(database, row.photograph, row.box)
    return crops.thumbnail(crop, row.box) if row and crop else None

  def import_marks(self, path: str | os.PathLike) -> Imported:
    """Keeps a file's marks and answers, unless later ones are there. One bad one stops them all.

    Returns:
      A list of the marks whose pictures are not to be found. Those with a digest wait for them.
      Its attributes tell what was new, what was ignored, and what was overruled.
    """
    with self._catalogue.reading() as database:
      found = self._current(database).roots
    done = importing.take(self._catalogue, found, Path(path))
    if done.kept:
      count = names.counted(len(done.overruled), "judgement")
      progress.log.warning(f"{path} overruled {count}. To get them back, import {done.kept}.")
    self.keep_crops()
    return done

  def export_marks(
    self,
    path: str | os.PathLike,
    categories: Iterable[str] | None = None,
    without_crops: Container[int] | None = None,
  ) -> int:
    """Writes the words, marks and answers of some or all categories. Returns the number of marks.

    The marks on the photographs with the numbers `without_crops` get no picture.
    """
    self._catalogue.check()
    self.keep_crops()
    with self._catalogue.reading() as database:
      found, wanted = self._current(database).roots, _chosen(database, categories)
    return exporting.give(self._catalogue, found, Path(path), wanted, without_crops or ())

  def has_exported(self, path: Path) -> bool:
    """Tells whether that very marks file came from this index."""
    with self._catalogue.reading() as database:
      return exporting.gave(database, path)

  def described(self, marks: Sequence[Mark]) -> list[Described]:
    """Returns what each of this index's marks teaches. It is empty if it has no picture yet."""
    return teaching.described(self._catalogue, self.snapshot(), marks)

  def keep_crops(self) -> None:
    """Keeps a crop of each mark that has none yet, if its file is there."""
    with self._catalogue.reading() as database:
      lacking = self._as_marks(database, mark_edits.without_crops(database))
    self._keep_crops(lacking)

  def _keep_crops(self, marks: Sequence[Mark]) -> None:
    todo = [m for m in marks if m.path and (m.path, m.digest, m.box) not in self._uncroppable]
    failed = teaching.keep_crops(self._catalogue, todo)
    self._uncroppable.update((mark.path, mark.digest, mark.box) for mark in failed)

  def _listed(self, database: Database, category: str) -> categories.Category:
    """Returns a category of the index. One of the model is entered first."""
    if lesson := self.model.lessons.get(names.fold(category)):
      return categories.enter(database, lesson.query.category)
    return categories.known(database, category)

  def check_model(self, networks: Networks) -> None:
    if not self.model.fits(networks):
      raise model_files.misfit(self.model, networks, self.path, self.root)

  def _as_marks(self, database: Database, rows: Sequence[mark_table.StoredMark]) -> list[Mark]:
    return mark_table.as_marks(database, self._current(database).roots, rows)

  def _current(self, database: Database) -> _Contents:
    known, revision = self._contents, catalogue.setting(database, catalogue.CONTENTS)
    if known and known.revision == revision:
      return known
    recipes = database.execute("SELECT number, recipe FROM parts").fetchall()
    if known and known.recipes == recipes:
      networks = known.networks
    else:
      networks = Networks.restore(vectors.recipes(database), *self._given)
    self._contents = found = _Contents(revision, recipes, networks, roots.load(database, self.path))
    return found


def _several(digests: str | Iterable[str]) -> Iterable[str]:
  return [digests] if isinstance(digests, str) else digests


def _chosen(database: Database, wanted: Iterable[str] | None) -> list[categories.Category]:
  if wanted is None:
    return categories.every(database)
  given = categories.chosen(wanted, categories.names_by_number(database).values())
  return sorted({categories.known(database, name) for name in given})
