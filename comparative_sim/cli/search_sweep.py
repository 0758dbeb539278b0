"""`sweep --index`: tries a grid of search's settings on photographs whose truth is known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from etils import epy

from comparative_sim import names
from comparative_sim.cli import asking, layout, options
from comparative_sim.errors import InputError
from comparative_sim.storage import workdir

with epy.lazy_imports():
  from comparative_sim import index_api
  from comparative_sim.search import sweep

TABLE = "sweep.csv"
_FLAGS = ("truth", "examples", "category", "like", "unlike", "description", "alone")


def declare(flags: options.Parser) -> None:
  flags.path("index", "DIR", "Tune search on this index, in place of a run on --data.")
  flags.path("truth", "PATH", "With --index: annotations, or a table of image tags.")
  flags.path("examples", "PATH", "With --index: crops or annotated data, from other photographs.")
  asking.declare_words(flags, "With --index: what to find, if not all of --similar.")
  flags.switch("alone", "With --index: search each category by itself, with no rivals.")


def refuse_flags(args: options.Arguments) -> None:
  """Refuses this file's flags in a sweep of a run."""
  if given := [flag for flag in _FLAGS if getattr(args, flag)] + ["nouse_name"] * (
    not args.use_name
  ):
    raise InputError(f"--{given[0]} is for a sweep of search, which needs --index.")


def main(args: options.Arguments, grid: Mapping[str, Sequence[Any]]) -> str:
  config, rows = asking.config(args, "search"), asking.table(args)
  wanted = args.category if options.items(args.category) else [row.name for row in rows.values()]
  if args.data or not (args.truth and wanted and grid):
    command = layout.command(
      "sweep", index=args.index, truth="tags.csv", similar="similar.csv",
      grid="search.loss=hinge,logistic", workdir=args.workdir,
    )  # fmt: skip
    raise InputError(
      f"A sweep of search takes a truth, a table and a grid, but no --data: {command}"
    )
  with workdir.updating(args.workdir, replaces=[TABLE], inputs=args.inputs) as folder:
    index = index_api.Index(args.index)
    cells = index.sweep(
      asking.queries(args, index, wanted, rows),
      options.source(args, "truth"),
      grid,
      config=config,
      examples=args.examples,
      alone=args.alone,
    )
    sweep.write(folder / TABLE, cells)
  best = sweep.best(cells)
  choice = " ".join(f"--config.{key}={value}" for key, value in best.values.items())
  return (
    f"Best, with a photo AP of {best.mean.photo_ap:.3f} over "
    f"{names.counted(len(best.measures), 'category')}: {choice}\n"
    f"Every cell is in {args.workdir / TABLE}. Check the choice on other photographs."
  )
