"""Our own exports, which give each box twice: on the original photograph, and on a copy of it."""

import re
from pathlib import Path

from comparative_sim.photos import files

GUESS = "it is the model's prediction, which nobody has confirmed"
NO_NAME = ("empty", "unknown")  # What `best.csv` has in the place of a category.

_MANIFEST = "export.manifest"
_UNCONFIRMED = "(predicted|predicted_val|unfinished)"
_NO_ANNOTATIONS = re.compile(
  rf"export\.manifest|(originals|predictions)\.csv|kept/.*|(images|labels)/{_UNCONFIRMED}/.*"
  rf"|annotations/instances_{_UNCONFIRMED}\.json"
)
_ON_ORIGINALS = re.compile(r"annotations\.(json|csv)|megadetector(/.*)?\.json")
_ON_COPIES = re.compile(r"(annotations|images|labels)/.*|data\.yaml")


def surplus(tree: files.Tree, images: Path | None) -> set[Path]:
  """Returns the files of the exports in a tree that are not to be read.

  Args:
    tree: The data set.
    images: The folder of photographs that the user has named. It asks for the originals' boxes.
  """
  found: set[Path] = set()
  for folder in (path.parent for path in tree.files if path.name == _MANIFEST):
    inside = {p.relative_to(folder).as_posix(): p for p in tree.files if p.is_relative_to(folder)}
    unread, on_originals, on_copies = (
      {path for name, path in inside.items() if kind.fullmatch(name)}
      for kind in (_NO_ANNOTATIONS, _ON_ORIGINALS, _ON_COPIES)
    )
    found |= unread
    if on_originals and on_copies:
      is_elsewhere = images and not Path(images).resolve().is_relative_to(folder.resolve())
      found |= on_copies if is_elsewhere and tree.path not in on_copies else on_originals
  return found
