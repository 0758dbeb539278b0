"""Searching from Python: an index, the categories asked of it, and the marks made on it."""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from etils import epy

from comparative_sim import names
from comparative_sim.data.regions import Box, Photo
from comparative_sim.errors import InputError
from comparative_sim.evaluation import boxes
from comparative_sim.index import marks
from comparative_sim.index.marks import Mark
from comparative_sim.search import ledger, proposals, retrieval
from comparative_sim.search import query as queries
from comparative_sim.search.catalogue import Catalogue, Entry
from comparative_sim.search.hits import Ranking
from comparative_sim.search.query import Query
from comparative_sim.search.searcher import Searcher

with epy.lazy_imports():  # A plain search needs none of these, and has few seconds.
  from comparative_sim.data import images, reading
  from comparative_sim.search import examples as outside
  from comparative_sim.search import export as exporting
  from comparative_sim.search import indexing
  from comparative_sim.search import truth as truths

if TYPE_CHECKING:
  from comparative_sim.search.examples import Given

_SAME_OBJECT = 0.6  # The IoU from which an indexed box describes a marked one well enough.


class Index:
  """A folder of described photographs, with the marks made on them. Threads may share it."""

  def __init__(
    self,
    path: str | os.PathLike,
    *,
    detector: str | None = None,
    encoder: str | None = None,
  ):
    """Opens an index. `detector` and `encoder` say where its networks are, if they have moved."""
    self._catalogue = Catalogue(Path(path))
    self._proposer = proposals.stored(self._catalogue, None, detector, encoder)
    self._searcher = Searcher(self._catalogue, self._proposer)

  @classmethod
  def build(
    cls,
    photos: str | os.PathLike,
    path: str | os.PathLike,
    *,
    preset: str | None = None,
    detector: str | None = None,
    encoder: str | None = None,
  ) -> "Index":
    """Makes an index of the folder `photos` at `path`, or brings the one there up to date.

    Args:
      photos: a folder, which is read with all of its subfolders.
      path: the index's folder.
      preset: "default", "quick", or "windows", which needs no download and reads no text.
      detector: an OWL-ViT on the Hugging Face hub, or a folder with its files.
      encoder: a DINOv2, likewise.
    """
    update = indexing.update(Path(path), Path(photos), preset, detector, encoder)
    indexing.warn_of_skipped(update)
    return cls(path)

  def __len__(self) -> int:
    return len(self._catalogue.spans())

  def __repr__(self) -> str:
    return f"<Index of {names.counted(len(self), 'photograph')} in {self.root}>"

  @property
  def root(self) -> Path:
    """The indexed folder."""
    return self._catalogue.root

  @property
  def reads_text(self) -> bool:
    """Whether words mean anything to it. If not, they only pick examples by name."""
    return self._proposer.reads_text

  def search(
    self,
    category: str,
    *,
    like: str | Iterable[str] | None = None,
    unlike: str | Iterable[str] | None = None,
    description: str | None = None,
    use_name: bool | None = None,
    examples: "str | os.PathLike | Sequence[Given] | None" = None,
    top: int = 50,
    keep_confirmed: bool = False,
  ) -> Ranking:
    """Returns the best hits, using the category's marks. What is not given is as `ask` stored it.

    Args:
      category: what to find, in any words.
      like: what it resembles, as a list or as "a; b".
      unlike: what it should not be taken for.
      description: a few words on how it looks.
      use_name: False if the name means nothing to the model, such as a part number.
      examples: crops, as PIL images or paths; or the path of a folder of crops or annotated data.
      top: how many hits.
      keep_confirmed: also look for further hits in photographs that have a right mark.
    """
    given: dict[str, Any] = {"like": like, "unlike": unlike}
    given |= {"description": description, "use_name": use_name}
    stored = ledger.queries(self._catalogue).get(names.fold(category)) or Query(category)
    asked = dataclasses.replace(stored, **{k: v for k, v in given.items() if v is not None})
    described = self._searcher.examples([asked], examples)
    return self._searcher.ranking(asked, described, top, keep_confirmed)

  def measure(
    self,
    query: Query,
    truth: str | os.PathLike,
    examples: "str | os.PathLike | Sequence[Given] | None" = None,
  ) -> "truths.Comparison":
    """Measures a search against annotations or a table of image tags, beside the name alone."""
    annotated = truths.read(self._catalogue, reading.DataSpec(Path(truth)))
    found = self._searcher.measure(query, self._searcher.examples([query], examples), annotated)
    if found is None:
      hint = names.hint(query.category, annotated.objects)
      raise InputError(f"{truth} has no {query.category!r} in an indexed photograph. {hint}")
    return found

  def queries(self) -> list[Query]:
    """Returns the categories that were stored by `ask`, or that have marks."""
    return list(ledger.queries(self._catalogue).values())

  def ask(self, query: Query) -> None:
    """Stores the words about a category, in place of earlier ones."""
    self._searcher.words(query)  # Refuses what could not be searched.
    ledger.store_query(self._catalogue, query)

  def forget(self, category: str) -> None:
    """Removes a category and its marks."""
    ledger.delete_query(self._catalogue, self._known(category))

  def marks(self, category: str | None = None) -> list[Mark]:
    """Returns the marks in the order in which they were made."""
    return [each.mark for each in ledger.judged(self._catalogue, category)]

  def mark(self, category: str, digest: str, box: Sequence[int], verdict: str) -> Mark:
    """Judges any box of the photograph with that digest as "right", "wrong" or "similar"."""
    photo = self._entry(digest).photo
    size = photo.width, photo.height
    mark = Mark(Query(category).category, photo.id, photo.path, (0, 0, *size), verdict, size)
    return self._store(_checked(dataclasses.replace(mark, digest=digest), box, verdict))

  def change(
    self, mark_id: int, box: Sequence[int] | None = None, verdict: str | None = None
  ) -> Mark:
    """Gives a mark another box or verdict."""
    mark, row = ledger.one(self._catalogue, mark_id)
    changed = _checked(mark, mark.box if box is None else box, verdict or mark.verdict)
    if changed.box == mark.box:
      return ledger.store_mark(self._catalogue, changed, row)
    if not mark.path:
      raise InputError("That picture is not in the indexed folder, so its box cannot be changed.")
    return self._store(changed)

  def unmark(self, mark_id: int) -> None:
    """Takes a mark back. Later searches are as if it had never been made."""
    ledger.one(self._catalogue, mark_id)
    ledger.delete_mark(self._catalogue, mark_id)

  def add_example(
    self,
    category: str,
    picture: "Given",
    box: Sequence[int] | None = None,
    verdict: str = "right",
  ) -> Mark:
    """Keeps a crop, or a box of a picture, from outside the indexed folder. It is not exported."""
    content, image, size = outside.opened(self._proposer, picture)
    digest = hashlib.sha256(content).hexdigest()
    mark = Mark(Query(category).category, "", None, (0, 0, *size), verdict, size, digest=digest)
    mark = _checked(mark, mark.box if box is None else box, verdict)
    row = outside.of_boxes(self._proposer, image, size, np.array([mark.box]))
    small = outside.thumbnail(image, size, mark.box)
    return ledger.store_mark(self._catalogue, mark, row.tobytes(), small)

  def import_marks(self, path: str | os.PathLike) -> list[Mark]:
    """Keeps the marks that a gallery saved. Returns those whose photographs are not to be found."""
    lost = []
    for mark in marks.read(Path(path), withdrawn=True):
      on_disk = marks.digest(mark.path) if mark.path and mark.path.is_file() else None
      named = (d for d, photo in self.photos(0, -1, mark.image) if mark.is_on(photo, None))
      digest = mark.digest or on_disk or next(named, "")
      if mark.verdict == marks.WITHDRAWN:
        for each in self.marks(mark.category):
          if (each.digest, each.box) == (digest, mark.box):
            self.unmark(each.id or 0)
      elif mark.upright and (photo := self.photo(digest)):
        box = boxes.rescaled(mark.box, mark.size, (photo.width, photo.height))
        self.mark(mark.category, digest, box, mark.verdict)
      elif mark.upright and mark.path and digest == on_disk:
        size = images.header(mark.path).upright_size
        box = boxes.rescaled(mark.box, mark.size, size)
        self.add_example(mark.category, mark.path, box, mark.verdict)
      else:
        lost.append(mark)
    return lost

  def thumbnail(self, mark_id: int) -> bytes | None:
    """Returns a JPEG of what `add_example` kept."""
    return ledger.thumbnail(self._catalogue, mark_id)

  def photo(self, digest: str) -> Photo | None:
    """Returns the photograph with that digest, if the folder has it."""
    with contextlib.suppress(InputError):
      return self._entry(digest).photo
    return None

  def photos(
    self, offset: int = 0, limit: int = 100, contains: str = ""
  ) -> list[tuple[str, Photo]]:
    """Returns digests and photographs by name, of those whose name `contains` some text."""
    return [(each.digest, each.photo) for each in self._catalogue.page(offset, limit, contains)]

  def export(
    self, format: str, out: str | os.PathLike, categories: Iterable[str] | None = None
  ) -> "exporting.Exported":
    """Writes the confirmed boxes into the folder `out`, as "coco", "yolo" or "csv"."""
    wanted = [None] if categories is None else map(self._known, queries.listed(categories))
    marked = [mark for category in dict.fromkeys(wanted) for mark in self.marks(category)]
    return exporting.write(format, Path(out), marked, self.root)

  def _known(self, category: str) -> str:
    stored = ledger.queries(self._catalogue)
    if names.fold(category) not in stored:
      hint = names.hint(category, [query.category for query in stored.values()])
      raise InputError(f"The index has no category {category!r}. {hint}")
    return stored[names.fold(category)].category

  def _entry(self, digest: str) -> Entry:
    if not (copies := self._catalogue.entries("digest", [digest]).get(digest)):
      raise InputError("That photograph is not in the index. Search again.")
    return next(filter(retrieval.is_there, copies), copies[0])

  def _store(self, mark: Mark) -> Mark:
    """Stores the mark at once with the nearest indexed box's row, and then looks closer."""
    entry = self._entry(str(mark.digest))
    rows = self._catalogue.rows(self._proposer.row_type)[entry.rows]
    overlaps = boxes.iou(rows["box"].astype(int), np.array(mark.box))
    stored = ledger.store_mark(self._catalogue, mark, rows[overlaps.argmax()].tobytes())
    if overlaps.max() < _SAME_OBJECT and entry.photo.path:
      with contextlib.suppress(InputError):  # Without the file or the networks, the nearest stays.
        content, image, size = outside.opened(self._proposer, entry.photo.path)
        if hashlib.sha256(content).hexdigest() == mark.digest:
          row = self._proposer.describe(image, size, np.array([mark.box]))
          ledger.store_row(self._catalogue, stored, row.tobytes())
    return stored


def _checked(mark: Mark, box: Sequence[int], verdict: str) -> Mark:
  """Returns the mark with that box and verdict."""
  if verdict not in marks.VERDICTS:
    raise InputError(f"A verdict is one of {', '.join(marks.VERDICTS)}; got {verdict!r}.")
  width, height = mark.size or (0, 0)
  values = np.asarray(box).tolist()
  if not marks.are_pixels(values, [0, 0, 1, 1]) or np.any(
    np.add(values[:2], values[2:]) > (width, height)
  ):
    raise InputError(
      f"A box is (x, y, width, height) in whole pixels, inside the {width} x {height} picture; "
      f"got {values}."
    )
  whole: Box = tuple(map(int, values))  # type: ignore[assignment]
  return dataclasses.replace(mark, box=whole, verdict=verdict)
