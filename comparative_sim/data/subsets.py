"""A data set's own split, as told by the names of its folders and files, or by lists of images."""

import re
from collections.abc import Iterable
from pathlib import Path

from comparative_sim import names
from comparative_sim.data import files, sheets

_WORD = r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
_EXTRA = r"(?:set|data|list|images?|imgs?|labels?|masks?|annot(?:ation)?s?|xmls?|jsons?)"
_FOLDER = re.compile(rf"(?:{_EXTRA}[-_ ]?)?{_WORD}[-_ ]?(?:\d*|{_EXTRA})", re.IGNORECASE)
_IN_NAME = re.compile(rf"(?<![a-z]){_WORD}(?:set|data)?(?![a-z])", re.IGNORECASE)


def of_folders(folders: Iterable[str]) -> str | None:
  """Returns "train", "val" or "test" for the first folder that is named as one: "val2017"."""
  return next((match.lastgroup for match in map(_FOLDER.fullmatch, folders) if match), None)


def in_name(name: str) -> str | None:
  """Returns the subset that is a word of a name, such as "seg_train"; of several, the last."""
  return next((match.lastgroup for match in reversed([*_IN_NAME.finditer(name)])), None)


def of_file(path: Path) -> str | None:
  """Returns the subset in the name of a file that holds many images: "instances_val2017.json"."""
  return in_name(path.stem)


def held_out(labelled: Iterable[str | None]) -> set[str]:
  """Returns the subsets to test on, given those that have regions; none if they make no split."""
  present = set(labelled)
  chosen = {"test"} if "test" in present else {"val", "test"}
  return chosen if present & chosen and present - chosen else set()


class Lists:
  """The files train.txt, val.txt, trainval.txt and test.txt, which name one image a line."""

  def __init__(self, tree: files.Tree, prefer: str):
    """`prefer` is the folder to use among Pascal VOC's ImageSets, which split differently."""
    paths = tree.ending(".txt")
    if tree.root.name == "Annotations" and not tree.is_file:
      paths += sorted(tree.root.parent.glob("ImageSets/*/*.txt"))
    paths = [path for path in paths if of_folders([path.stem])]
    preferred = {path.parents[1] for path in paths if path.parent.name == prefer}
    self._lists: dict[Path, dict[str, Path]] = {}  # By scope and image: its list.
    self._unused: set[Path] = set()
    # Later lists override earlier ones: trainval.txt repeats val.txt.
    for path in sorted(paths, key=lambda p: ["train", "val", "test"].index(of_file(p) or "train")):
      if path.parent.name != prefer and path.parent.parent in preferred:
        continue
      # VOC2007 and VOC2012 each have their own lists.
      scope = next((p.parent for p in path.parents[:2] if p.name == "ImageSets"), tree.root)
      listed = self._lists.setdefault(scope, {})
      self._unused.add(path)
      for line in sheets.read_lines(path):
        for image in (line, re.split(r"[\s,;]", line)[0]):  # A label or a mask may follow.
          listed |= dict.fromkeys(_endings(image.strip('"')), path)

  def subset(self, annotation: Path, image: str) -> str | None:
    """Returns the subset of the list that names the image, by the longest end of its path."""
    for scope, listed in self._lists.items():
      if annotation.is_relative_to(scope):
        for key in [*_endings(image), names.fold(annotation.stem)]:
          if key in listed:
            self._unused.discard(listed[key])
            return of_folders([listed[key].stem])
    return None

  def unused(self) -> list[Path]:
    """Returns the lists of held-out images in which `subset` has found no image."""
    return sorted(path for path in self._unused if of_folders([path.stem]) != "train")


def _endings(image: str) -> list[str]:
  parts = names.fold(files.stem(image)).replace("\\", "/").split("/")
  return ["/".join(parts[start:]) for start in range(len(parts))]
