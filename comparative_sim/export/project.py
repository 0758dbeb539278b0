"""What a Camtrap DP package says of its study, which only the user knows."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import yaml

from comparative_sim import names
from comparative_sim.errors import InputError

Given: TypeAlias = str | os.PathLike | Mapping[str, Any] | None

_CHOICES = {
  "sampling_design": (
    "simpleRandom", "systematicRandom", "clusteredRandom", "experimental", "targeted",
    "opportunistic",
  ),
  "capture_method": ("activityDetection", "timeLapse"),
}  # fmt: skip
_IN_BRACKETS = re.compile(r"\(([A-Z][a-z]+(?: [a-z-]+){1,2})\)")  # "roe (Capreolus capreolus)"
_MOST_BYTES = 2**18


class Project(NamedTuple):
  """What is empty was not given."""

  title: str = ""
  contributors: tuple[str, ...] = ()
  sampling_design: str = ""
  capture_method: str = "activityDetection"
  license: str = ""
  scientific_names: Mapping[str, str] = {}  # By the category's folded name.

  def scientific_name(self, category: str) -> str:
    within = _IN_BRACKETS.search(category)
    return self.scientific_names.get(names.fold(category)) or (within[1] if within else "")

  def lacking(self, animals: Iterable[str]) -> Iterator[str]:
    """Yields the keys that the package needs, with what stands in for each."""
    if not self.title:
      yield 'title (now "Camera-trap observations")'
    if not self.contributors:
      yield 'contributors (now "Not stated")'
    if not self.sampling_design:
      yield "sampling_design (now opportunistic)"
    if not self.license:
      yield "license (now none, and GBIF needs one)"
    if unnamed := [name for name in animals if not self.scientific_name(name)]:
      yield f"scientific_names of {'; '.join(unnamed)} (now these names themselves)"


def read_project(given: Given) -> Project:
  """Takes a YAML or JSON file, or what it would hold."""
  place = "The project" if isinstance(given, Mapping) else given
  document = given if isinstance(given, Mapping | None) else _load(Path(given))
  if not isinstance(document, Mapping | None):
    raise InputError(f"{place} should have lines such as 'title: Foxes of the Veluwe'.")
  fields: dict[str, Any] = {}
  for key, value in (document or {}).items():
    if (field := names.fold(str(key)).replace(" ", "_")) not in Project._fields:
      raise InputError(f"{place} has the unknown key {key!r}. {names.hint(field, Project._fields)}")
    if value:
      fields[field] = _value(field, value, f"{place}: {key}")
  return Project(**fields)


def _load(path: Path) -> object:
  try:
    if path.stat().st_size > _MOST_BYTES:
      raise InputError(f"{path} has more than {_MOST_BYTES:,} bytes, so it is no project's file.")
    return yaml.load(path.read_bytes(), yaml.BaseLoader)  # It leaves "no" and "2024" as text.
  except OSError as error:
    raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
  except (yaml.YAMLError, RecursionError) as error:
    raise InputError(
      f"Cannot read {path} as YAML. Save it as UTF-8, and put quotes round any text with a colon. "
      f"{error!s:.300}"
    ) from error


def _value(field: str, value: Any, place: str) -> object:
  if field == "scientific_names":
    if not isinstance(value, Mapping):
      raise InputError(f"{place} should have indented lines such as 'fox: Vulpes vulpes'.")
    return {names.fold(str(name)): _text(each, place) for name, each in value.items()}
  if field == "contributors":
    listed = value if isinstance(value, list | tuple) else _text(value, place).split(";")
    return tuple(filter(None, (_text(each, place) for each in listed)))
  text = _text(value, place)
  if choices := _CHOICES.get(field):
    if found := [each for each in choices if each.lower() == re.sub(r"[\W_]", "", text.lower())]:
      return found[0]
    raise InputError(f"{place} is {text!r}. Choose one of {', '.join(choices)}.")
  return text


def _text(value: object, place: str) -> str:
  if not isinstance(value, str):
    raise InputError(f"{place} should be text. Put quotes round it.")
  return names.tidy(value)
