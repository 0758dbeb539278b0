"""What the page sends, checked, and what the server holds while it answers."""

import contextlib
import dataclasses
import json
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ml_collections import ConfigDict

from comparative_sim import names
from comparative_sim.errors import InputError
from comparative_sim.index import marks
from comparative_sim.index.filters import Filter
from comparative_sim.index_api import Index
from comparative_sim.photos.regions import Box

MAX_UPLOAD = 50 * 2**20  # Bytes of a dropped picture, or of any other request.
_T = TypeVar("_T")


class Conflict(InputError):
  """The page asked for a change to something that has been changed elsewhere since."""


@dataclasses.dataclass(frozen=True)
class Request:
  """One request, with the index that it is about."""

  index: Index
  config: ConfigDict | None  # The settings of searches.
  writing: threading.Lock  # Held from the comparison with what a tab saw until its change is made.
  parameters: Mapping[str, Any]  # From the address.
  body: bytes

  def json(self) -> Any:
    try:
      return json.loads(self.body)
    except (ValueError, RecursionError) as error:
      raise InputError("The request is not JSON.") from error

  @contextlib.contextmanager
  def file(self) -> Iterator[Path]:
    """Gives the body as a file for a reader, whose messages then call it by its own `name`."""
    name = field(self.parameters, "name", str)
    with tempfile.TemporaryDirectory(prefix="comparative-sim-") as folder:
      suffix = name.rpartition(".")[2].lower()
      path = Path(folder, f"file.{suffix if suffix.isalnum() and len(suffix) < 9 else 'txt'}")
      path.write_bytes(self.body)
      try:
        yield path
      except InputError as error:
        raise InputError(str(error).replace(str(path), name)) from error


def record(request: Request) -> dict[str, Any]:
  if not isinstance(given := request.json(), dict):
    raise InputError("The request is not a JSON object.")
  return given


def field(given: object, name: str, kind: type[_T]) -> _T:
  """Returns a field of a JSON object."""
  if not isinstance(given, dict) or not isinstance(given.get(name), kind):
    raise InputError(f"The request needs {name!r}, as a {kind.__name__}.")
  return given[name]


def texts(given: object, name: str) -> list[str]:
  values = field(given, name, list)
  if not all(isinstance(value, str) for value in values):
    raise InputError(f"The request needs {name!r}, as a list of texts.")
  return values


def name(given: object, key: str = "category") -> str:
  if not (text := names.tidy(field(given, key, str))):
    raise InputError("A name cannot be empty.")
  return text


def number(given: Mapping[str, Any], name: str, least: int) -> int:
  """Returns a whole number, which an address gives as text."""
  text = str(given.get(name))
  if not text.isdecimal() or len(text) > 9 or int(text) < least:
    raise InputError(f"{name!r} must be a whole number, {least} or more.")
  return int(text)


def moment(given: object, name: str) -> int:
  """Returns milliseconds since 1970."""
  if not 0 <= (value := field(given, name, int)) < 2**53:
    raise InputError(f"{name!r} must be a time in milliseconds.")
  return value


def box(values: Any) -> Box:
  """Returns a box, given as a list or, in an address, as "x,y,width,height"."""
  if isinstance(values, str):
    values = [
      int(part) if part.isdecimal() and len(part) < 10 else None for part in values.split(",")
    ]
  if not marks.are_pixels(values, [0, 0, 1, 1]):
    raise InputError("A box is x, y, width and height, in whole pixels.")
  x, y, width, height = map(int, values)
  return x, y, width, height


def where(given: object) -> Filter | None:
  values = field(given, "where", dict)
  keys = [key for key in (each.name for each in dataclasses.fields(Filter)) if key in values]
  return Filter(**{key: field(values, key, str) for key in keys}) or None
