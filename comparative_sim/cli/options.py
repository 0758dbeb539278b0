"""The parser with which a verb declares its flags, and the flags that several verbs share."""

from __future__ import annotations

import argparse
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

from absl import flags as absl_flags
from absl.flags import argparse_flags
from etils import epy

from comparative_sim import names
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import configuration
  from comparative_sim.annotations import reading
  from comparative_sim.features import processes

# A value for each flag, and two more. `overrides`: each --config.KEY's value, by key.
# `inputs`: the files and folders that the command reads, which it must not replace.
Arguments: TypeAlias = argparse.Namespace

_FLAG = re.compile(r"-+([^-=][^=]*)(=.*)?", re.DOTALL)


class Parser(argparse_flags.ArgumentParser):
  """One verb's flags. `doc` is its job, a blank line, and an example of a whole command."""

  def __init__(self, verb: str, doc: str):
    self._absl = absl_flags.FlagValues()  # Empty: JAX's and absl's own flags are not ours.
    super().__init__(
      usage=argparse.SUPPRESS,
      description=inspect.cleandoc(doc).replace("\n\ncomparative-sim", "\n\n  comparative-sim"),
      formatter_class=argparse.RawDescriptionHelpFormatter,
      add_help=False,
      allow_abbrev=False,
      inherited_absl_flags=self._absl,
    )
    self.verb = verb
    self.example = next(line.strip() for line in doc.splitlines() if f"-sim {verb} " in line)
    self.flags: dict[str, argparse.Action] = {}
    self._required: list[str] = []
    self._inputs: list[str] = []
    self._takes_overrides = False
    self._groups = {
      True: self.add_argument_group("Required"),
      False: self.add_argument_group("Optional"),
    }

  def text(
    self, name: str, value: str, about: str, *, required: bool = False, **settings: Any
  ) -> None:
    """Declares --name=VALUE. `settings` are argparse's, such as `choices` and `default`."""
    if settings.get("default"):
      about += f" Default: {settings['default']}."
    self._required += [name] if required else []
    self.flags[name] = self._groups[required].add_argument(
      f"--{name}", metavar=value, help=about.replace("%", "%%"), **settings
    )

  def texts(self, name: str, value: str, about: str, *, required: bool = False) -> None:
    """Declares a flag that may be repeated. `items` splits its list at the semicolons."""
    self.text(name, value, about, required=required, action="append", default=[])

  def path(self, name: str, value: str, about: str, *, required: bool = False) -> None:
    """Declares a file or folder that the verb reads."""
    self.output(name, value, about, required=required)
    self._inputs.append(name)

  def output(self, name: str, value: str, about: str, *, required: bool = False) -> None:
    """Declares a file or folder that the verb writes."""
    self.text(name, value, about, required=required, type=_path)

  def number(
    self,
    name: str,
    value: str,
    about: str,
    *,
    default: int | None = None,
    low: int = 0,
    high: int | None = None,
  ) -> None:
    """Declares a whole number."""
    self.text(name, value, about, default=default, type=_whole_number(low, high))

  def switch(self, name: str, about: str, *, default: bool | None = False) -> None:
    """Declares --name and --noname. `about` describes the one that is not the default."""
    for flag, value in ((name, True), (f"no{name}", False)):
      self.flags[name] = self._groups[False].add_argument(
        f"--{flag}",
        dest=name,
        action="store_const",
        const=value,
        default=default,
        help=argparse.SUPPRESS if value == bool(default) else about.replace("%", "%%"),
      )

  def overrides(self) -> None:
    """Allows --config.KEY=VALUE."""
    self._takes_overrides = True

  def parse(self, words: Sequence[str]) -> Arguments:
    """Returns the values of the flags in `words`, which follow the verb."""
    try:
      words = list(self._spelled(self._absl.read_flags_from_files(words, force_gnu=True)))
    except absl_flags.Error as error:
      raise InputError(f"{str(error).removeprefix('ERROR:: ')}.") from error
    args, overrides = self.parse_known_args(words)
    if missing := [f"--{name}" for name in self._required if not getattr(args, name)]:
      raise InputError(f"`{self.verb}` needs {' and '.join(missing)}. For example: {self.example}")
    settings = (word.removeprefix("--config.").split("=", 1) for word in overrides)
    args.overrides = {key: configuration.parse(text) for key, text in settings}
    args.inputs = [path for name in self._inputs if (path := getattr(args, name))]
    config = _path(getattr(args, "config", None) or "")
    is_written_back = self.verb == "run" and not args.overrides  # Unchanged, so nothing is lost.
    if config.is_file() and not is_written_back:
      args.inputs.append(config)
    return args

  def error(self, message: str) -> NoReturn:
    raise InputError(f"Bad {message.rstrip('.')}.")

  def _spelled(self, typed: Iterable[str]) -> Iterable[str]:
    """Yields absl's spellings as argparse needs them: -min-area 9, --json=true, --config.C -1."""
    words = iter(typed)
    for word in words:
      if not (found := _FLAG.fullmatch(word)):
        raise InputError(f"{word!r} belongs to no flag. Write --flag=value, and quote any spaces.")
      is_override = self._takes_overrides and found[1].startswith("config.")
      name, given = found[1] if is_override else found[1].replace("-", "_"), found[2]
      action = self.flags.get(name) or self.flags.get(name.removeprefix("no"))
      if action and action.nargs == 0:
        yield f"--{name}" if not given or self._is_true(name, given[1:]) else f"--no{name}"
      elif name in self.flags or is_override:
        value = given[1:] if given else next(words, "")
        if not value or value.startswith("--"):
          raise InputError(f"--{name} needs a value, as in --{name}=VALUE.")
        yield f"--{name}={value}"
      else:
        raise InputError(f"`{self.verb}` has no flag --{name}. {names.hint(name, self.flags)}")

  def _is_true(self, name: str, text: str) -> bool:
    if name not in self.flags:
      raise InputError(f"--{name} takes no value.")
    try:
      return absl_flags.BooleanParser().parse(text)
    except ValueError:
      raise InputError(f"--{name} is true or false, and not {text!r}.") from None


def items(values: Iterable[str]) -> list[str]:
  """Returns the items of a flag that was repeated, or given as "a; b"."""
  return [item.strip() for item in ";".join(values).split(";") if item.strip()]


def declare_reading(flags: Parser, *, test_data: bool = True) -> None:
  """Declares how data is read. `source` gathers these flags."""
  if test_data:
    flags.path("test_data", "PATH", "Test on this, and train on all of --data.")
  flags.path("images", "DIR", "Where the images are, if they are not found.")
  flags.text("format", "NAME", "The data's format, if it is not recognised.")
  flags.path("aliases", "FILE", "A table of alias and name, for names that mean the same.")
  flags.path("drop", "FILE", "Names to leave out, one a line.")
  flags.number("min_area", "N", "The fewest pixels in a label map's region.", default=200)
  flags.number(
    "class_level", "N", "Which level of folders names the classes; 1 is the outermost.", low=1
  )
  flags.switch("strict", "Stop at a damaged file, instead of skipping it.")


def source(args: Arguments, flag: str = "data") -> Any:
  """Returns the `DataSpec` that `flag` names, with the flags on how to read it, or None."""
  how: dict[str, Any] = {
    field.name: value
    for field in dataclasses.fields(reading.DataSpec)[1:]
    if (value := getattr(args, field.name, field.default)) != field.default
  }
  if getattr(args, flag):
    return reading.DataSpec(getattr(args, flag), **how)
  if how:
    raise InputError(f"--{next(iter(how))} says how to read --{flag}, which is missing.")
  return None


def declare_kernel_file(flags: Parser) -> None:
  """Declares --config, for a verb that opens a trained run."""
  flags.text("config", "FILE", "The run's config, only if it has a kernel function of yours.")


def declare_job(flags: Parser) -> None:
  """Declares the flags of a job of several processes. `join_job` acts on them."""
  flags.text("coordinator", "HOST:PORT", "The first process, in a job of several.")
  flags.number("num_processes", "N", "How many processes the job has.", low=1)
  flags.number("process_id", "N", "This process's number, from 0.")


def join_job(args: Arguments) -> None:
  """Joins the job, if there is one. Call it before anything uses JAX."""
  if args.coordinator:
    processes.join(args.coordinator, args.num_processes, args.process_id)
  elif args.num_processes or args.process_id is not None:
    raise InputError("A job of several processes needs --coordinator=HOST:PORT.")


def _path(text: str) -> Path:
  """A shell does not expand the tilde in --flag=~/folder."""
  try:
    return Path(text).expanduser()
  except RuntimeError:  # No such user, so the tilde is a part of the name.
    return Path(text)


def _whole_number(low: int, high: int | None) -> Callable[[str], int]:
  parser = absl_flags.IntegerParser(low, high)
  span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"

  def parse(text: str) -> int:
    try:
      return parser.parse(text)
    except ValueError:
      raise argparse.ArgumentTypeError(f"{text!r} is not a whole number {span}") from None

  return parse
