"""XMP sidecars, in which a photo manager records a turn without touching the photograph."""

import os
from collections.abc import Callable
from pathlib import Path

from lxml import etree

from comparative_sim.photos.suffixes import RAW_SUFFIXES, SUFFIXES

_NAMESPACES = {
  "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
  "tiff": "http://ns.adobe.com/tiff/1.0/",
  "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
_MAX_BYTES = 2**24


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


def orientation(path: Path) -> int | None:
  """Returns the EXIF orientation that a photograph's sidecar states, in place of the file's own.

  A sidecar that is broken states nothing. One that cannot be read raises an `OSError`.
  """
  sidecar = find(str(path), os.path.isfile) if path.name.lower().endswith(SUFFIXES) else None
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
