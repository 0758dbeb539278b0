"""Turns the parsed flags into one call of the pipeline.

Each verb imports its own part, since JAX alone takes seconds to load and `inspect` needs none.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from comparative_sim import configuration
from comparative_sim.cli.options import FLAGS, READING
from comparative_sim.data.reading import Source
from comparative_sim.errors import InputError

if TYPE_CHECKING:
  from comparative_sim.cli.preparing import Job

Overrides = Mapping[str, Any]


def call(verb: str, overrides: Mapping[str, str]) -> str:
  """Returns what the verb has to say at its end."""
  if verb != "inspect":
    from comparative_sim.model import compilation

    compilation.use_cache()
  return _VERBS[verb]({key: configuration.parse(text) for key, text in overrides.items()})


def _run(overrides: Overrides) -> str:
  from comparative_sim.cli.run import run

  return run(_job(overrides), _path("workdir"), overwrite=FLAGS.overwrite)


def _sweep(overrides: Overrides) -> str:
  from comparative_sim.cli.sweep import sweep

  grid = {}
  for axis in _items("grid"):
    key, _, text = axis.partition("=")
    if not (values := [configuration.parse(v.strip()) for v in text.split(",") if v.strip()]):
      raise InputError(f"--grid={axis} has no values. Write it as --grid=regularization=0.01,0.1.")
    grid[key.strip()] = values
  return sweep(_job(overrides), _path("workdir"), grid, overwrite=FLAGS.overwrite)


def _evaluate(overrides: Overrides) -> str:
  from comparative_sim.cli.evaluate import evaluate

  return evaluate(_path("workdir"), _source(), _path("out"), FLAGS.config, overrides)


def _inspect(_: Overrides) -> str:
  from comparative_sim.cli.inspect import inspect

  return inspect(_source(), as_json=FLAGS.json, regions=_path("regions"))


def _suggest(_: Overrides) -> str:
  from comparative_sim.cli.suggest import suggest

  return suggest(_source(), _path("out"), _items("category"), overwrite=FLAGS.overwrite)


def _add(_: Overrides) -> str:
  from comparative_sim.cli.add import add
  from comparative_sim.model.adding import Request

  if len(_items("category")) > 1:
    raise InputError("`add` takes one --category at a time, and a name cannot hold a semicolon.")
  name, like, unlike = map("; ".join, (FLAGS.category, FLAGS.like, FLAGS.unlike))
  request = Request(name, like, unlike, FLAGS.description or "")
  examples = FLAGS.examples and _source("examples")
  searched = FLAGS.data and _source()
  return add(
    _path("workdir"), request, examples, searched, overwrite=FLAGS.overwrite, config=FLAGS.config
  )


def _rank(_: Overrides) -> str:
  from comparative_sim.cli.rank import rank

  categories = _items("category") or FLAGS.category
  return rank(_path("workdir"), _source(), categories, _path("out"), FLAGS.top, FLAGS.config)


def _match(_: Overrides) -> str:
  from comparative_sim.cli.match import match

  return match(_path("workdir"), _source(), _path("names"), _path("out"), FLAGS.config)


def _job(overrides: Overrides) -> "Job":
  from comparative_sim.cli.preparing import Job
  from comparative_sim.features import processes

  if FLAGS.coordinator:
    processes.join(FLAGS.coordinator, FLAGS.num_processes, FLAGS.process_id)
  elif FLAGS.num_processes or FLAGS.process_id is not None:
    raise InputError("A job of several processes needs --coordinator=HOST:PORT.")
  files = {flag: _path(flag) for flag in ("similar", "partition", "unlabelled")}
  return Job(_source(), **files, config=FLAGS.config, overrides=overrides)


def _source(flag: str = "data") -> Any:
  """Returns the data that `flag` names, with the flags on how to read it, or None."""
  if FLAGS[flag].value:
    paths = {name: _path(name) for name in ("test_data", "images", "aliases", "drop")}
    plain = {name: getattr(FLAGS, name) for name in ("format", "min_area", "strict")}
    return Source(_path(flag), **paths, **plain)
  if given := [name for name in READING if FLAGS[name].present]:
    raise InputError(f"--{given[0]} says how to read --data, which is missing.")
  return None


def _path(flag: str) -> Any:
  """A shell does not expand the tilde in --flag=~/folder."""
  text = getattr(FLAGS, flag)
  return text and Path(text).expanduser()


def _items(flag: str) -> list[str]:
  return [item.strip() for item in ";".join(getattr(FLAGS, flag)).split(";") if item.strip()]


_VERBS: dict[str, Callable[[Overrides], str]] = {
  "run": _run,
  "evaluate": _evaluate,
  "sweep": _sweep,
  "inspect": _inspect,
  "suggest": _suggest,
  "add": _add,
  "rank": _rank,
  "match": _match,
}
