"""SHIM: the verbs whose own modules have no `declare` and `main` yet. Move each class there."""

from __future__ import annotations

from etils import epy

from comparative_sim.cli import options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim.cli import (
    add,
    rank,
  )
  from comparative_sim.model import adding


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
