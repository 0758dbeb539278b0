"""Find a category in photographs, by its name, what it is like, examples and marks.

comparative-sim search --data=photos --index=my.index --category=serval --like=leopard --out=found
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from etils import epy

from comparative_sim import names
from comparative_sim.cli import index, layout, options
from comparative_sim.errors import InputError
from comparative_sim.storage import workdir

with epy.lazy_imports():
  from comparative_sim import progress
  from comparative_sim.data import similarity
  from comparative_sim.reports import gallery
  from comparative_sim.search import (
    catalogue,
    first_pass,
    hits,
    marks,
    proposals,
    query,
    searcher,
    session,
    truth,
  )

PHOTOS, MEASURES = "photos.csv", "truth.json"
_MEASURES_VERSION = 1
_FEW = 5  # Photographs of a category, below which its figures are rough.
_MOST_LINES = 30


def declare(flags: options.Parser) -> None:
  flags.output("index", "DIR", "The index. With --data, it is made if need be.", required=True)
  flags.output("out", "DIR", "For the tables, hits.json and gallery.html.", required=True)
  flags.path("data", "DIR", "The photographs. The index is brought up to date first.")
  flags.texts("category", "NAMES", 'What to find, in any words. Several: "a; b".')
  flags.texts("like", "NAMES", 'What it resembles, as "a; b".')
  flags.texts("unlike", "NAMES", "What it should not be taken for.")
  flags.text("description", "TEXT", "A few words on how it looks.")
  flags.path("similar", "FILE", "A similarity table. Without --category, all of it is searched.")
  flags.path("examples", "PATH", "Crops, annotated data, or the marks that a gallery saved.")
  flags.switch(
    "use_name", "The name means nothing to the model, as with a part number.", default=True
  )
  flags.path("truth", "PATH", "Annotations or a table of image tags: also report AP.")
  flags.number("top", "K", "Hits for each category.", default=50, low=1)
  flags.switch("keep_confirmed", "Also search the photographs that have a right mark.")
  flags.switch("gallery", "Write only the tables. No photograph is opened.", default=True)
  index.declare_networks(flags)
  options.declare_reading(flags, test_data=False)


def main(args: options.Arguments) -> str:
  has_marks = bool(args.examples) and marks.is_marks_file(args.examples)
  asked = _queries(args, has_marks)
  if args.examples and not args.examples.exists():
    raise InputError(f"{args.examples} does not exist. Check --examples.")
  if args.truth and not args.truth.exists():
    raise InputError(f"{args.truth} does not exist. Check --truth.")
  optional = {layout.GALLERY: args.gallery, MEASURES: args.truth}
  written = [layout.RANKING, PHOTOS, layout.COCO_HITS, *(n for n in optional if optional[n])]
  outdated = [] if args.truth else [MEASURES]

  with workdir.updating(
    args.out, replaces=written, outdates=outdated, inputs=args.inputs
  ) as staging:
    lines = [index.update(args)] if args.data else []
    opened = catalogue.Catalogue(args.index)
    engine = _searcher(args, opened, asked)
    if has_marks:
      lines += _import_marks(args.index, args.examples)
    spec = options.source(args, "examples") if args.examples and not has_marks else None
    annotated = args.truth and truth.read(opened, options.source(args, "truth"))
    examples = engine.examples(asked, spec)
    rankings = _rankings(engine, asked, examples, args.top, args.keep_confirmed)
    hits.write_ranking(staging / layout.RANKING, rankings)
    hits.write_photos(staging / PHOTOS, rankings)
    hits.write_coco(staging / layout.COCO_HITS, rankings)
    if args.gallery:
      marked = session.Index(args.index).marks()
      files = {"similar": args.similar, "examples": gallery.PLACEHOLDER, "out": args.out}
      learning = _command("search", args, **files)
      gallery.write(staging / layout.GALLERY, rankings, learning, marked)
    if annotated:
      searched = {ranking.category for ranking in rankings if ranking.hits}
      tracked = progress.track([each for each in asked if each.category in searched], "Measuring")
      found = {each.category: engine.measure(each, examples, annotated) for each in tracked}
      measured = {category: each for category, each in found.items() if each}
      _write_measures(staging / MEASURES, measured)
      lines += _measures_table(measured, len(found), annotated, len(opened.spans()))

  total = sum(len(ranking.hits) for ranking in rankings)
  lines.append(f"Wrote {names.counted(total, 'hit')} to {args.out / layout.RANKING}.")
  lines += rankings[0].notes if len(rankings) == 1 else []
  look = f"Open {args.out / layout.GALLERY}, or mark" if args.gallery else "Mark"
  return "\n".join([*lines, f"{look} them live: {_command('review', args)}"])


def _searcher(
  args: options.Arguments, opened: catalogue.Catalogue, asked: Sequence[query.Query]
) -> searcher.Searcher:
  """A large index's codes take a second or two to read. JAX and the text model load meanwhile."""
  with ThreadPoolExecutor(1) as pool:
    loading = pool.submit(first_pass.load, opened)
    proposer = proposals.stored(opened, args.preset, args.detector, args.encoder)
    engine = searcher.Searcher(opened, proposer)
    engine.embed(asked)
    engine.snapshot(loading.result())
  return engine


def _queries(args: options.Arguments, has_marks: bool) -> list[query.Query]:
  """The flags add to the table. With neither a category nor a table, marks say what to search."""
  table = {names.fold(c.name): c for c in similarity.read(args.similar)} if args.similar else {}
  wanted = options.items(args.category) or [category.name for category in table.values()]
  if not wanted and has_marks:
    wanted = [mark.category for mark in marks.read(args.examples, withdrawn=True)]
  if not wanted and args.examples and not args.use_name:
    wanted = [args.examples.stem]
  if not wanted:
    raise InputError(
      "`search` needs --category=NAME, or a table as --similar. If the thing has no name, make one "
      "up and add --nouse_name."
    )
  asked = []
  for name in query.listed(wanted):
    like, unlike, description = options.items(args.like), options.items(args.unlike), ""
    if row := table.get(names.fold(name)):
      general = row.aspects.get(similarity.GENERAL)
      for likeness in [general] if general and general.similar else row.aspects.values():
        like, unlike = [*like, *likeness.similar], [*unlike, *likeness.dissimilar]
      description = row.description
    asked.append(
      query.Query(name, tuple(like), tuple(unlike), args.description or description, args.use_name)
    )
  return asked


def _import_marks(path: Path, marks_file: Path) -> list[str]:
  if not (lost := session.Index(path).import_marks(marks_file)):
    return []
  if len(lost) == len(marks.read(marks_file, withdrawn=True)):
    raise InputError(
      f"No photograph that {marks_file} marks, such as {lost[0].image}, is in the index or at its "
      "old place. Index the folder that was marked."
    )
  return [f"Marks left out, as their photographs are gone: {len(lost):,}, such as {lost[0].image}."]


def _rankings(
  engine: searcher.Searcher,
  asked: Sequence[query.Query],
  examples: searcher.Examples,
  top: int,
  keep_confirmed: bool,
) -> list[hits.Ranking]:
  """Of many categories, one with nothing to go on is only a warning."""
  rankings, refusals = [], []
  for each in progress.track(asked, "Searching"):
    try:
      rankings.append(engine.ranking(each, examples, top, keep_confirmed))
    except query.NoLead as error:
      rankings.append(hits.Ranking(each.category, each.like, [], [str(error)]))
      refusals.append(error)
  if len(refusals) == len(asked):
    raise refusals[0]
  if refusals:
    progress.log.warning(f"Categories without hits: {len(refusals):,}. {refusals[0]}")
  return rankings


def _command(verb: str, args: options.Arguments, **more: object) -> str:
  """Returns a command with this search's index and words."""
  words = {flag: "; ".join(getattr(args, flag)) for flag in ("category", "like", "unlike")}
  words["description"] = args.description
  has_words = verb == "search" or bool(args.category)  # `review` takes them only with a category.
  flags = {"index": args.index, **(words if has_words else {}), **more}
  command = layout.command(verb, **{flag: value for flag, value in flags.items() if value})
  return command + " --nouse_name" * (has_words and not args.use_name)


def _write_measures(path: Path, measured: Mapping[str, truth.Comparison]) -> None:
  def plain(measures: truth.Measures | None) -> dict[str, float | None] | None:
    return measures and {k: None if math.isnan(v) else v for k, v in measures._asdict().items()}

  def entry(found: truth.Comparison) -> dict[str, object]:
    return found._asdict() | {"search": plain(found.search), "name_alone": plain(found.name_alone)}

  document = {
    "format": "comparative-sim search measures",
    "format_version": _MEASURES_VERSION,
    "mean": entry(truth.mean(measured.values())) if measured else None,
    "categories": {category: entry(found) for category, found in measured.items()},
  }
  path.write_text(json.dumps(document, indent=1), "ascii")


def _measures_table(
  measured: Mapping[str, truth.Comparison], searched: int, annotated: truth.Truth, indexed: int
) -> list[str]:
  if not measured:
    known = ", ".join(sorted(annotated.objects)[:10])
    return [f"Nothing was measured: --truth has no searched category. Its names include {known}."]

  def cells(measures: truth.Measures | None) -> str:
    return "".join(
      f"{'-' if math.isnan(v) else f'{v:.3f}':>10}" for v in measures or [math.nan] * 3
    )

  rows = list(measured.items()) if len(measured) <= _MOST_LINES else []
  if len(measured) > 1:
    rows.append((f"Mean of {len(measured):,}", truth.mean(measured.values())))
  width = max(len("Category"), *(len(name) for name, _ in rows))
  titles = f"{'Photo AP':>10}{'Box AP':>10}{'P@10':>10}"
  lines = [
    f"{'':{width + 8}}{'This search':>30}{'The name alone':>30}",
    f"{'Category':{width}}{'Photos':>8}{titles}{titles}",
    *(
      f"{name:{width}}{c.photographs:8,}{cells(c.search)}{cells(c.name_alone)}" for name, c in rows
    ),
    "AP: average precision. P@10: the share of the best ten photographs that hold the category.",
  ]
  few = sum(each.photographs < _FEW for each in measured.values())
  unmeasured, unlisted = searched - len(measured), indexed - annotated.photographs
  remarks = {
    f"Figures on fewer than {_FEW} photographs are rough: {names.counted(few, 'category')}.": few,
    f"Not measured, as --truth has none of them: {unmeasured:,}.": unmeasured,
    f"Photographs that --truth does not list count as holding nothing: {unlisted:,}.": unlisted,
  }
  return lines + [remark for remark, applies in remarks.items() if applies]
