"""XMP sidecars, in which a photo manager records a turn without touching the photograph."""

import functools
import os
import time
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from lxml import etree

from comparative_sim.data.suffixes import RAW_SUFFIXES, SUFFIXES

_NAMESPACES = {
  "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
  "tiff": "http://ns.adobe.com/tiff/1.0/",
  "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
_MAX_BYTES = 2**24
_TICK_SECONDS = 2  # FAT's clock. A folder that changed within it may change again unnoticed.
_CACHE_SECONDS = 60  # Some file systems do not date a folder's changes at all.


class Folder:
  """The sidecars among a folder's entries."""

  def __init__(self, entries: Sequence[os.DirEntry]):
    found = (e for e in entries if e.name.lower().endswith(".xmp"))
    self._by_stem = {caseless(e.name[:-4]): e for e in found if os.path.isfile(e)}  # noqa: PTH113
    raws = (e.name for e in entries if e.name.lower().endswith(RAW_SUFFIXES))
    self._raws = {caseless(name.rpartition(".")[0]) for name in raws} if self._by_stem else set()

  def of(self, name: str) -> os.DirEntry | None:
    """Returns the sidecar of a.jpg: a.jpg.xmp, or else a.xmp unless that is a RAW file's."""
    if not self._by_stem:
      return None
    name = caseless(name)
    stem = name.rpartition(".")[0]
    # A JPEG that was developed from the RAW file is upright already.
    is_of_raw = stem in self._raws and not name.endswith(RAW_SUFFIXES)
    return self._by_stem.get(name) or (None if is_of_raw else self._by_stem.get(stem))


def caseless(name: str) -> str:
  """Returns a file name as a file system that ignores case compares it."""
  return unicodedata.normalize("NFC", name).casefold()


def orientation(path: Path) -> int | None:
  """Returns the EXIF orientation that a photograph's sidecar states, in place of the file's own.

  A sidecar that is broken states nothing. One that cannot be read raises an `OSError`.
  """
  sidecar = _folder(path.parent).of(path.name) if path.name.lower().endswith(SUFFIXES) else None
  if sidecar is None:
    return None
  parser = etree.XMLParser(resolve_entities=False, no_network=True, recover=True)
  try:
    with Path(sidecar).open("rb") as file:
      root = etree.fromstring(file.read(_MAX_BYTES), parser)
  except (FileNotFoundError, etree.XMLSyntaxError):
    return None
  if root is None:
    return None
  meant_for = _value(root, "photoshop:SidecarForExtension").lower()
  if f".{meant_for}" in RAW_SUFFIXES and path.suffix.lower() not in RAW_SUFFIXES:
    return None
  stated = _value(root, "tiff:Orientation")
  return int(stated) if stated in set("12345678") else None


def _value(root: etree._Element, name: str) -> str:
  """Returns a property of the photograph itself, which is an attribute or an element."""
  own = "(//rdf:RDF)[1]/rdf:Description"
  return str(root.xpath(f"string({own}/@{name} | {own}/{name})", namespaces=_NAMESPACES)).strip()


def _folder(path: Path) -> Folder:
  """Any letter case takes a listing, and one for each photograph would take quadratic time."""
  try:
    changed, now = path.stat().st_mtime, time.time()
    if abs(now - changed) < _TICK_SECONDS:
      return Folder(list(os.scandir(path)))
    return _listed(path.absolute(), changed, now // _CACHE_SECONDS)
  except (FileNotFoundError, NotADirectoryError, PermissionError):
    return Folder([])


@functools.lru_cache(256)
def _listed(path: Path, *version: float) -> Folder:
  return Folder(list(os.scandir(path)))
