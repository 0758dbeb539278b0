"""The folder that is exported to, and what must survive there: inputs, edits and last copies."""

import contextlib
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from comparative_sim.errors import InputError
from comparative_sim.export import manifest, pictures, stripping
from comparative_sim.export.contents import ExportRequest, ExportSource, Rest
from comparative_sim.storage import ownership

KEPT = "kept"


class Destination:
  """A folder as an earlier export left it. Make it while no other export can write there."""

  def __init__(self, path: Path, source: ExportSource) -> None:
    self.path, self._source = path, source
    self.manifest = manifest.read(path)
    written = ownership.read_hashes(path).items()
    self._written = {name: digest for name, digest in written if (path / name).is_file()}

  def holds(self, name: str) -> bool:
    """Tells whether a file of this name is there, and of our making."""
    return name in self._written

  def require_unedited(self, entries: Collection[str]) -> None:
    """A corrected label must be neither replaced, nor parted from its picture."""
    for name, digest in self._written.items():
      if name.partition("/")[0] in entries and ownership.digest(self.path / name) != digest:
        raise InputError(
          f"{self.path / name} has been edited since it was exported, and this would replace it. "
          "Export to another folder, or move that file."
        )

  def rest(self, formats: Iterable[str], request: ExportRequest) -> Rest:
    """Returns what these formats hold here, unless `request` covers it all anyway."""
    rest = Rest()
    if request.categories is not None or request.photographs is not None:
      for format in formats:
        more = self._uncovered(format, request)
        rest = Rest(rest.categories | more.categories, rest.photographs | more.photographs)
    return rest

  def pictures(self) -> dict[int, tuple[Path, str]]:
    """Returns each picture's file and subset, by the number of its photograph."""
    return {
      number: (self.path / name, origin.subset)
      for name, origin in self.manifest.origins.items()
      if self.holds(name) and (number := self._source.number_of(origin.digest)) is not None
    }

  def keep_last_copies(
    self, exists_elsewhere: Callable[[int], bool], keep_metadata: bool
  ) -> list[Path]:
    """Moves aside the pictures that would otherwise be lost, and returns their new places."""
    kept = []
    for name, digest in self._written.items():
      if not name.startswith(f"{pictures.FOLDER}/"):
        continue
      origin = self.manifest.origins.get(name)  # Without one, it is a copy byte for byte.
      number = self._source.number_of(origin.digest if origin else digest)
      if number is None or not exists_elsewhere(number):
        kept.append(keep(self.path, name))
        if not keep_metadata:
          _strip(kept[-1])
    return kept

  def _uncovered(self, format: str, request: ExportRequest) -> Rest:
    scope = self.manifest.scopes.get(format)
    names = {number: name for name, number in self._source.class_numbers.items()}
    if not scope or not names.keys() >= set(scope.class_numbers) or self._is_foreign(scope):
      raise InputError(
        f"{self.path} holds an export of another index, of an older version, or of categories that "
        "have been merged since. A part cannot be added to it. Export to another folder."
      )
    categories = {names[number] for number in scope.class_numbers}
    photographs = set(scope.photographs.values())
    if (request.categories is None or categories <= set(request.categories)) and (
      request.photographs is None or photographs <= request.photographs
    ):
      return Rest()
    if scope.has_predictions:
      raise InputError(
        f"{self.path} holds predictions for other categories or photographs, which this would "
        "delete. Export them all together, or to another folder."
      )
    return Rest(categories, photographs)

  def _is_foreign(self, scope: manifest.Scope) -> bool:
    pairs = ((self._source.number_of(digest), then) for digest, then in scope.photographs.items())
    return {now == then for now, then in pairs if now is not None} != {True}


def keep(folder: Path, name: str) -> Path:
  """Moves a file of `folder` to its subfolder `kept`, from which no export deletes."""
  file = folder / name
  stems = (f"{file.stem}-{number}" if number > 1 else file.stem for number in itertools.count(1))
  places = (folder / KEPT / f"{stem}{file.suffix}" for stem in stems)
  (folder / KEPT).mkdir(exist_ok=True)
  kept = file.rename(next(place for place in places if not os.path.lexists(place)))
  with contextlib.suppress(OSError):  # It stops at the first folder that holds something.
    os.removedirs(file.parent)
  return kept


def _strip(file: Path) -> None:
  draft = file.with_name(f".{file.name}")  # A last copy must outlive an interruption.
  draft.write_bytes(stripping.stripped(file.read_bytes()))
  draft.replace(file)


def is_among_photographs(out: Path, entries: Sequence[str], source: ExportSource) -> bool:
  """Tells whether `out` is an indexed folder, or its `entries` hold indexed photographs.

  A folder within an indexed one is harmless, since indexing passes over the pictures of an export.
  """
  places = [(out / entry).resolve() for entry in entries]
  for root in source.roots:
    home = root.resolve()
    if home == out.resolve() or any(home.is_relative_to(place) for place in places):
      return True
    within = (root / place.relative_to(home) for place in places if place.is_relative_to(home))
    starts = tuple(f"{place}{os.sep}" for place in within)
    if starts and any(str(each.path).startswith(starts) for each in source.photographs.values()):
      return True
  return False
