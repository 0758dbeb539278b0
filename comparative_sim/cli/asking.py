"""The flags that say what to look for and where, which the verbs on an index share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from etils import epy

from comparative_sim import names
from comparative_sim.cli import options

with epy.lazy_imports():
  from comparative_sim import configuration
  from comparative_sim.annotations import similarity
  from comparative_sim.index import categories, filters
  from comparative_sim.label import checklist

if TYPE_CHECKING:
  from ml_collections import ConfigDict

  from comparative_sim.index.categories import Query
  from comparative_sim.index_api import Index


def declare_words(flags: options.Parser, category: str) -> None:
  """Declares the words about a category. `category` is the help of that flag."""
  flags.texts("category", "NAMES", category)
  flags.texts("like", "NAMES", 'What it resembles, as "a; b".')
  flags.texts("unlike", "NAMES", "What it should not be taken for.")
  flags.text("description", "TEXT", "A few words on how it looks.")
  flags.switch(
    "use_name", "The name means nothing to the model, as with a part number.", default=True
  )


def declare_filter(flags: options.Parser) -> None:
  flags.text("folder", "DIR", "Only the photographs in this subfolder.")
  flags.text("after", "DATE", "Only those taken on or after this date, such as 2026-03-01.")
  flags.text("before", "DATE", "Only those taken before this date.")
  flags.text("camera", "NAME", "Only those from this camera.")
  flags.text("station", "NAME", "Only those from this station.")


def declare_checklist(flags: options.Parser) -> None:
  flags.path("similar", "FILE", "A checklist to store: a list of names, or a table with likes.")


def declare_interval(flags: options.Parser) -> None:
  about = "How long after the last photograph of its species a detection is independent."
  flags.text("interval", "MINUTES", about, type=float, default=30)


def declare_model(flags: options.Parser) -> None:
  flags.path("model", "DIR", "Categories that were taught elsewhere, from `export --format=model`.")


def declare_config(flags: options.Parser) -> None:
  flags.text("config", "FILE", "A config. --config.search.KEY=VALUE changes one of its settings.")
  flags.overrides()


def where(args: options.Arguments) -> filters.Filter:
  return filters.Filter(args.folder, args.after, args.before, args.camera, args.station)


def config(args: options.Arguments, *groups: str) -> ConfigDict:
  return configuration.of_index(args.config, *groups, **args.overrides)


def table(args: options.Arguments) -> dict[str, Any]:
  """Returns the categories of --similar, by folded name."""
  path = getattr(args, "similar", None)
  return {names.fold(each.name): each for each in similarity.read(path)} if path else {}


def store_checklist(args: options.Arguments, index: Index) -> None:
  if args.similar:
    index.ask_all(args.similar)


def queries(
  args: options.Arguments, index: Index, wanted: list[str], rows: dict[str, Any]
) -> list[Query]:
  """The flags add to the table's `rows`. What neither says of a category is as the index has it."""
  asked = []
  known = [*(query.category for query in index.queries()), *(row.name for row in rows.values())]
  for name in categories.chosen(wanted, known):
    listed = categories.Query(name)
    if row := rows.get(names.fold(name)):
      listed = checklist.worded(listed, row)
    given = {
      "like": [*options.items(args.like), *listed.like] or None,
      "unlike": [*options.items(args.unlike), *listed.unlike] or None,
      "description": args.description or listed.description or None,
    }
    asked.append(index.worded(name, use_name=None if args.use_name else False, **given))
  return asked
