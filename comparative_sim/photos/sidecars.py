"""XMP sidecars, in which a photo manager records a turn or a time beside the photograph."""

import datetime
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from comparative_sim.photos import stamps
from comparative_sim.photos.suffixes import RAW_SUFFIXES, SUFFIXES, VIDEO_TYPES

_NAMESPACES = {
  "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
  "exif": "http://ns.adobe.com/exif/1.0/",
  "tiff": "http://ns.adobe.com/tiff/1.0/",
  "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
_TIMES = ("exif:DateTimeOriginal", "photoshop:DateCreated")
_MAX_BYTES = 2**24


class Stated(NamedTuple):
  orientation: int | None = None  # EXIF's number.
  time: datetime.datetime | None = None


def find(name: str, exists: Callable[[str], bool]) -> str | None:
  """Returns the sidecar of a.jpg: a.jpg.xmp, or else a.xmp unless that is a RAW file's."""

  def present(stem: str, *suffixes: str) -> str | None:
    spellings = (stem + each for suffix in suffixes for each in (suffix, suffix.upper()))
    return next(filter(exists, spellings), None)

  if own := present(name, ".xmp"):
    return own
  stem = name.rpartition(".")[0]
  shared = present(stem, ".xmp")
  # A JPEG that was developed from the RAW file is upright already.
  if shared and not name.lower().endswith(RAW_SUFFIXES) and present(stem, *RAW_SUFFIXES):
    return None
  return shared


def stated(path: Path) -> Stated:
  """Returns what a photograph's or clip's sidecar states, in place of what the file itself does.

  A sidecar that is broken states nothing. One that cannot be read raises an `OSError`.
  """
  is_known = path.name.lower().endswith((*SUFFIXES, *VIDEO_TYPES))
  if not (is_known and (sidecar := find(str(path), os.path.isfile))):
    return Stated()
  try:
    with Path(sidecar).open("rb") as file:
      root = _parsed(file.read(_MAX_BYTES))
  except FileNotFoundError:
    return Stated()
  if root is None:
    return Stated()
  meant_for = _value(root, "photoshop:SidecarForExtension").lower()
  if f".{meant_for}" in RAW_SUFFIXES and path.suffix.lower() not in RAW_SUFFIXES:
    return Stated()
  turn, times = _value(root, "tiff:Orientation"), (_value(root, name) for name in _TIMES)
  time = next(filter(None, map(stamps.parse, times)), None)
  return Stated(int(turn) if turn in set("12345678") else None, time)


def orientation(path: Path) -> int | None:
  return stated(path).orientation


def times_in(packet: bytes) -> list[str]:
  """Returns the times of the shot in the XMP that a file holds, as they are written."""
  root = _parsed(packet)
  return [] if root is None else [_value(root, name) for name in _TIMES]


def _parsed(packet: bytes) -> etree._Element | None:
  parser = etree.XMLParser(resolve_entities=False, no_network=True, recover=True)
  try:
    return etree.fromstring(packet, parser) if packet else None
  except etree.XMLSyntaxError:
    return None


def _value(root: etree._Element, name: str) -> str:
  """Returns a property of the photograph itself, which is an attribute or an element."""
  own = "(//rdf:RDF)[1]/rdf:Description"
  return str(root.xpath(f"string({own}/@{name} | {own}/{name})", namespaces=_NAMESPACES)).strip()
