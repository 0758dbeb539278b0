"""SHIM: the verbs whose own modules have no `declare` and `main` yet. Move each class there."""

from __future__ import annotations

from typing import Any

from etils import epy

from comparative_sim.cli import options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import configuration
  from comparative_sim.cli import (
    add,
    inspect,
    match,
    preparing,
    rank,
    run,
    suggest,
    sweep,
  )
  from comparative_sim.model import adding

DATA = "A data set's folder or annotation file, or a feature file."


def _declare_training(flags: options.Parser) -> None:
  flags.output("workdir", "DIR", "The folder of the run.", required=True)
  flags.path("data", "PATH", DATA)
  flags.path("similar", "FILE", "A table of category and similar. Without it, one is drafted.")
  flags.text(
    "config",
    "NAME",
    "One of sift, paper, aspects, dinov2 and best, or a file. --config.KEY=VALUE sets a key. "
    "Default: dinov2, which downloads 88 MB; for the demo, sift.",
  )
  flags.overrides()
  flags.path(
    "partition", "FILE", "A table of name and partition, to take negatives from a category's own."
  )
  flags.path("unlabelled", "DIR", "Photographs without outlines, to draw negatives from.")
  flags.switch("overwrite", "Replace the run that is there, with all that `add` taught it.")
  options.declare_reading(flags)
  options.declare_job(flags)


def _job(args: options.Arguments) -> Any:
  options.join_job(args)
  files = {flag: getattr(args, flag) for flag in ("similar", "partition", "unlabelled")}
  return preparing.Job(options.source(args), **files, config=args.config, overrides=args.overrides)


class Run:
  """Train, evaluate and write a report. Without --data, run the synthetic demo.

  comparative-sim run --data=annotations --similar=similar.csv --workdir=runs/first
  """

  declare = staticmethod(_declare_training)

  @staticmethod
  def main(args: options.Arguments) -> str:
    return run.run(_job(args), args.workdir, overwrite=args.overwrite)


class Sweep:
  """Try a grid of settings, and make a run of the one that validates best.

  comparative-sim sweep --data=features.npz --grid=A=1,4 --grid=seed=0,1 --workdir=runs/grid
  """

  @staticmethod
  def declare(flags: options.Parser) -> None:
    flags.texts("grid", "KEY=A,B", "Values to try for a config key. Repeat it for more keys.")
    _declare_training(flags)

  @staticmethod
  def main(args: options.Arguments) -> str:
    grid = {}
    for axis in options.items(args.grid):
      key, _, text = axis.partition("=")
      if not (values := [configuration.parse(v.strip()) for v in text.split(",") if v.strip()]):
        raise InputError(
          f"--grid={axis} has no values. Write it as --grid=regularization=0.01,0.1."
        )
      grid[key.strip()] = values
    return sweep.sweep(_job(args), args.workdir, grid, overwrite=args.overwrite)


class Inspect:
  """Show what a data set holds, and what is skipped.

  comparative-sim inspect --data=annotations
  """

  @staticmethod
  def declare(flags: options.Parser) -> None:
    flags.path("data", "PATH", DATA, required=True)
    flags.switch("json", "Print only JSON.")
    flags.output("regions", "FILE", "Also list every region in this CSV file.")
    options.declare_reading(flags)

  @staticmethod
  def main(args: options.Arguments) -> str:
    return inspect.inspect(options.source(args), as_json=args.json, regions=args.regions)


class Suggest:
  """Draft a similarity table from the names alone.

  comparative-sim suggest --data=annotations --out=similar.csv
  """

  @staticmethod
  def declare(flags: options.Parser) -> None:
    flags.path("data", "PATH", DATA, required=True)
    flags.output("out", "FILE", "The table.", required=True)
    flags.texts("category", "NAMES", 'As "a; b". By default, the rare names.')
    flags.switch("overwrite", "Replace the table that is there.")
    options.declare_reading(flags)

  @staticmethod
  def main(args: options.Arguments) -> str:
    categories = options.items(args.category)
    return suggest.suggest(options.source(args), args.out, categories, overwrite=args.overwrite)


class Add:
  """Teach a trained run one more category, or learn from a gallery's marks.

  comparative-sim add --workdir=runs/first --category=serval --like="leopard; cat"
  """

  @staticmethod
  def declare(flags: options.Parser) -> None:
    flags.output("workdir", "DIR", "The folder of the run.", required=True)
    flags.texts("category", "NAME", "The new category.")
    flags.texts("like", "NAMES", 'The training names that it resembles, as "a; b".')
    flags.texts("unlike", "NAMES", "Those that it does not. By default, all others.")
    flags.text("description", "TEXT", "A few words on how it looks, which the config `best` uses.")
    flags.path("examples", "PATH", "Crops, annotated data, or the marks that a gallery saved.")
    flags.switch("overwrite", "Allow a name that the run already has.")
    flags.path(
      "data", "PATH", "What was searched, if the marked images have moved or it is a feature file."
    )
    options.declare_kernel_file(flags)
    options.declare_reading(flags, test_data=False)

  @staticmethod
  def main(args: options.Arguments) -> str:
    if len(options.items(args.category)) > 1:
      raise InputError("`add` takes one --category at a time, and a name cannot hold a semicolon.")
    name, like, unlike = map("; ".join, (args.category, args.like, args.unlike))
    request = adding.Request(name, like, unlike, args.description or "")
    examples = args.examples and options.source(args, "examples")
    searched = args.data and options.source(args)
    return add.add(
      args.workdir, request, examples, searched, overwrite=args.overwrite, config=args.config
    )


class Rank:
  """Search photographs or annotated regions for a category.

  comparative-sim rank --workdir=runs/first --data=photos --category=serval --out=found
  """

  @staticmethod
  def declare(flags: options.Parser) -> None:
    flags.path("workdir", "DIR", "The folder of the run.", required=True)
    flags.path(
      "data", "PATH", "A folder of photographs, annotated data, or a feature file.", required=True
    )
    flags.texts("category", "NAME", 'A category, or several as "a; b".', required=True)
    flags.output(
      "out",
      "DIR",
      "For ranking.csv, hits.json and gallery.html. It replaces an earlier search's.",
      required=True,
    )
    flags.number("top", "K", "Hits for each category.", default=50, low=1)
    options.declare_kernel_file(flags)
    options.declare_reading(flags, test_data=False)

  @staticmethod
  def main(args: options.Arguments) -> str:
    categories = options.items(args.category) or args.category
    source = options.source(args)
    return rank.rank(args.workdir, source, categories, args.out, args.top, args.config)


class Match:
  """Give each image's names to its regions.

  comparative-sim match --workdir=runs/first --data=annotations
  """

  @staticmethod
  def declare(flags: options.Parser) -> None:
    flags.path("workdir", "DIR", "The folder of the run.", required=True)
    flags.path("data", "PATH", DATA, required=True)
    flags.path(
      "names",
      "FILE",
      "A table of image and names. Without it, the test regions of the run's categories are "
      "matched to their own names.",
    )
    flags.output("out", "FILE", "By default, matches.csv in the workdir.")
    options.declare_kernel_file(flags)
    options.declare_reading(flags)

  @staticmethod
  def main(args: options.Arguments) -> str:
    return match.match(args.workdir, options.source(args), args.names, args.out, args.config)
