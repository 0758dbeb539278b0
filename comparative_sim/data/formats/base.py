"""What a format's reader is given, and what it hands back."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from comparative_sim.data import files
from comparative_sim.data.regions import FeatureSet, Skipped
from comparative_sim.data.shapes import Shape
from comparative_sim.errors import InputError

NO_AREA = "points and lines cover no area"


class Mark(NamedTuple):
  """One object, as it was drawn."""

  name: str
  parts: Sequence[Shape] | None  # None: the whole image.
  place: str = ""  # Where it stands in its file, such as "object 3".


@dataclasses.dataclass(slots=True)
class Entry:
  """What an annotation file says about one image."""

  file: Path
  image_names: Sequence[str]  # Names or paths that the image may have, the likeliest first.
  size: tuple[int, int] | None = None  # width, height
  marks: list[Mark] = dataclasses.field(default_factory=list)
  subset: str | None = None  # "train", "val" or "test"
  shared_file: bool = False  # The file annotates other images too.
  embedded: bool = False  # The file holds a copy of the image.
  upright: bool = True  # Whether the tool applies EXIF orientation, where nothing else tells.


class StrictError(InputError):
  """A fault that --strict does not let pass."""


@dataclasses.dataclass
class Context:
  """The files being read, the settings, and the record of what is left out."""

  tree: files.Tree
  min_area: int = 0
  strict: bool = False
  skipped: list[Skipped] = dataclasses.field(default_factory=list)
  faults: list[Skipped] = dataclasses.field(default_factory=list)

  def omit(self, file: Path, place: str, reason: str) -> None:
    """Records something that is left out by design, such as a line."""
    self.skipped.append(Skipped(", ".join(filter(None, [self.tree.label(file), place])), reason))

  def fault(self, file: Path, place: str, reason: str) -> None:
    """Records something that is left out because it is damaged; under --strict, stops."""
    self.omit(file, place, reason.rstrip("."))
    self.faults.append(self.skipped[-1])
    if self.strict:
      where = ", ".join(filter(None, [str(file), place]))
      raise StrictError(
        f"{where}: {reason.rstrip('.')}. Mend it, or leave out --strict to skip it."
      )

  @contextlib.contextmanager
  def guard(self, file: Path, place: str = "") -> Iterator[None]:
    """Turns an `InputError` in the block into a fault, so that reading goes on after it."""
    try:
      yield
    except StrictError:
      raise
    except InputError as error:
      self.fault(file, place, str(error))


class Format(Protocol):
  """A module that reads one format."""

  def claim(self, tree: files.Tree) -> list[Path]:
    """Returns the files to read; none if the tree does not hold this format."""
    ...

  def read(self, paths: list[Path], context: Context) -> Iterable[Entry] | FeatureSet:
    """Reads the files that `claim` returned."""
    ...


def own_stem_first(file: Path, stated: str) -> list[str]:
  """Returns image names for a file that annotates one image.

  Tools pair such a file with the image of the same stem. The stated name is often stale.
  """
  if files.stem(stated.replace("\\", "/").rpartition("/")[2]) == file.stem:
    return [stated]
  return [file.stem, stated] if stated else [file.stem]
