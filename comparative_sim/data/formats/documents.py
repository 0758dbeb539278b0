"""XML and JSON files, parsed within limits. A message says what is wrong; the caller says where."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from lxml import etree

from comparative_sim.data import files, images
from comparative_sim.errors import InputError

MAX_JSON_BYTES = 4 * 2**30  # LVIS's training file has 1 GB.
MAX_XML_BYTES = 2**30

Element: TypeAlias = etree._Element


def claim(tree: files.Tree, suffix: str, sign: bytes) -> list[Path]:
  """Returns all files with the suffix if any starts with the sign, as some may be damaged."""
  paths = tree.files if tree.is_file else tree.ending(suffix)
  return paths if any(re.search(sign, files.head(path), re.DOTALL) for path in paths) else []


def load_xml(path: Path) -> Element:
  """Returns the root element. Entities are not expanded, and nothing is fetched."""
  parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
  try:
    root = etree.fromstring(_load(path, MAX_XML_BYTES).lstrip(), parser)
  except etree.XMLSyntaxError as error:
    if "ENCODING" in str(error.error_log) or "encoding" in error.msg.lower():
      raise InputError(f"line {error.lineno} is not in its encoding. Save it as UTF-8") from error
    raise InputError(f"it is not well-formed XML ({error.msg})") from error
  if next(root.iter(etree.Entity), None) is not None:
    raise InputError("it uses XML entities, which are not expanded. Write their text in place")
  return root


def load_json(path: Path, object_hook: Callable[[dict], Any] | None = None) -> Any:
  """Returns the document. `object_hook` can shrink each object as soon as it is parsed."""
  try:
    return json.loads(_load(path, MAX_JSON_BYTES), object_hook=object_hook)
  except UnicodeError as error:
    raise InputError("its encoding is not UTF-8. Save it as UTF-8") from error
  except RecursionError as error:
    raise InputError("it is nested too deeply") from error
  except InputError:
    raise
  except ValueError as error:
    raise InputError(f"it is not well-formed JSON ({error})") from error


def text(element: Element, path: str) -> str:
  """Returns the stripped text of a descendant, or "" where there is none."""
  return (element.findtext(path) or "").strip()


def field(record: Any, key: str, kind: type | tuple[type, ...]) -> Any:
  """Returns `record[key]`, which must be of the given kind."""
  if not isinstance(record, dict) or key not in record:
    raise InputError(f"it has no {key!r}")
  if not isinstance(record[key], kind):
    raise InputError(f"its {key!r} cannot be {record[key]!r:.40}")
  return record[key]


def number(value: Any) -> float:
  """Returns a finite number from a number or its text."""
  try:
    if math.isfinite(float(value)):
      return float(value)
  except (TypeError, ValueError, OverflowError):
    pass
  raise InputError(f"{value!r:.40} stands where a number should")


def size(width: Any, height: Any) -> tuple[int, int] | None:
  """Returns a stated image size. Tools that do not know it write nothing, or zeros."""
  try:
    stated = round(number(width)), round(number(height))
  except InputError:
    return None
  if min(stated) < 1:
    return None
  images.check_size("its image", *stated)
  return stated


def _load(path: Path, limit: int) -> bytes:
  try:
    if (length := path.stat().st_size) > limit:
      raise InputError(f"it holds {length >> 20} MB, and the limit is {limit >> 20} MB. Split it")
    return path.read_bytes()
  except OSError as error:
    raise InputError(f"it cannot be read ({error.strerror})") from error
