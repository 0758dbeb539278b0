"""Find a category in photographs, by its name, what it is like, examples and marks.

comparative-sim search --data=photos --index=my.index --category=serval --like=leopard --out=found
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from etils import epy

from comparative_sim import names
from comparative_sim.cli import asking, hit_files, index, layout, measures, options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import index_api, progress
  from comparative_sim.export import people
  from comparative_sim.index import answers, catalogue, marks, model_files, truth
  from comparative_sim.reports import gallery
  from comparative_sim.search import measuring

if TYPE_CHECKING:
  from comparative_sim.search.hits import Ranking
  from comparative_sim.search.scoring import Search


def declare(flags: options.Parser) -> None:
  flags.output("index", "DIR", "The index. With --data, it is made if need be.", required=True)
  flags.output("out", "DIR", "For the tables, hits.json and gallery.html.", required=True)
  flags.path("data", "DIR", "The photographs. The index is brought up to date first.")
  asking.declare_words(flags, 'What to find, in any words. Several: "a; b".')
  flags.path("similar", "FILE", "A similarity table. Without --category, all of it is searched.")
  flags.path("examples", "PATH", "Crops, annotated data, or a file of marks.")
  flags.path("truth", "PATH", "Annotations or a table of image tags: also report AP.")
  flags.number("top", "K", "Hits for each category.", default=50, low=1)
  flags.switch("keep_confirmed", "Also search the photographs that have a right mark.")
  flags.switch("gallery", "Write only the tables. No photograph is opened.", default=True)
  flags.switch("keep_people", "Also put the photographs that show a person into the gallery.")
  asking.declare_model(flags)
  asking.declare_filter(flags)
  asking.declare_config(flags)
  index.declare_networks(flags)
  options.declare_reading(flags, test_data=False)


def main(args: options.Arguments) -> str:
  for flag in ("examples", "truth"):
    if (path := getattr(args, flag)) and not path.exists():
      raise InputError(f"{path} does not exist. Check --{flag}.")
  has_marks = bool(args.examples) and marks.is_marks_file(args.examples)
  config, where, rows = asking.config(args, "search"), asking.where(args), asking.table(args)
  wanted = args.category if options.items(args.category) else [row.name for row in rows.values()]
  wanted = wanted or _implied(args, has_marks)

  optional = {"with_gallery": args.gallery, "with_measures": bool(args.truth)}
  with hit_files.staging(args.out, args.inputs, **optional) as folder:
    # Describing all of an index again takes long, so only `index` does that for a model.
    model = None if catalogue.exists(args.index) else args.model
    lines = [index.update(args, model)] if args.data else []
    opened = _opened(args)
    lines += _import_marks(opened, args) if has_marks else []
    asked = asking.queries(args, opened, wanted, rows)
    annotated = args.truth and truth.read(opened, options.source(args, "truth"))
    examples = options.source(args, "examples") if args.examples and not has_marks else None
    learned = opened.learn(asked, examples=examples, config=config)
    measured: dict[str, measuring.Comparison] = {}
    searches = progress.track(_measuring(learned, annotated, measured), "Searching", len(asked))
    rankings = opened.rankings(
      asked, searches, top=args.top, where=where, keep_confirmed=args.keep_confirmed
    )
    hit_files.write(folder, rankings)
    lines += _write_gallery(folder / layout.GALLERY, opened, rankings, args) if args.gallery else []
    if annotated:
      measures.write(folder / layout.MEASURES, measured)
      lines += measures.table(measured, len(asked), annotated, len(opened))

  total = sum(len(ranking.hits) for ranking in rankings)
  lines.append(f"Wrote {names.counted(total, 'hit')} to {args.out / layout.RANKING}.")
  look = f"Open {args.out / layout.GALLERY}, or mark" if args.gallery else "Mark"
  lines += _notes(rankings, args.gallery)
  return "\n".join([*lines, f"{look} them live: {_command(layout.command, 'review', args)}"])


def _implied(args: options.Arguments, has_marks: bool) -> list[str]:
  """With neither a category nor a table, the model or the examples say what to search."""
  if args.model:
    return [query.category for query, _ in model_files.load(args.model).lessons.values()]
  if has_marks:
    document = marks.read_document(args.examples)
    marked = [entry.mark.category for entry in document.entries]
    answered = (name for each in document.answers for name in each.answer.categories or ())
    return [*marked, *answers.without_empty(answered), *(q.category for q in document.queries)]
  if args.examples and not args.use_name:
    return [args.examples.stem]
  raise InputError(
    "`search` needs --category=NAME, or a table as --similar. If the thing has no name, make one "
    "up and add --nouse_name."
  )


def _opened(args: options.Arguments) -> index_api.Index:
  networks = {"detector": args.detector, "encoder": args.encoder or None}
  opened = index_api.Index(args.index, model=args.model, **networks)
  if args.preset not in (None, opened.networks.preset) and not args.data:
    raise InputError(
      f"This index has the preset {opened.networks.preset}, not {args.preset}. Leave --preset out, "
      "or give --data too, so that the photographs are indexed with it."
    )
  return opened


def _import_marks(opened: index_api.Index, args: options.Arguments) -> list[str]:
  done = opened.import_marks(args.examples)
  if done and not (done.new or done.repeated or done.ignored or any(m.digest for m in done)):
    raise InputError(
      f"No photograph that {args.examples} marks, such as {done[0].image}, is in the index or at "
      "its old place. Index the folder that was marked."
    )
  if not done.kept:
    return done.sentences()
  back = layout.command("search", index=args.index, examples=done.kept, out=args.out)
  return [*done.sentences(), f"To get back what was overruled: {back}"]


def _write_gallery(
  path: Path, opened: index_api.Index, rankings: list[Ranking], args: options.Arguments
) -> list[str]:
  """It is made for sending, so it shows nothing outside the filter, and no one who walked by."""
  marked, snapshot = opened.marks(), opened.snapshot()
  if where := asking.where(args):
    within = set(snapshot.numbers[snapshot.selected(where)[0]].tolist())
    marked = [mark for mark in marked if mark.photograph in within]
  guarded = {names.fold(r.category) for r in rankings if not people.is_person(r.category)}
  hits = (opened.photograph(hit.digest or "") for each in rankings for hit in each.hits)
  among = [*(each.number for each in hits if each), *(mark.photograph for mark in marked)]
  numbers = opened.with_people(guarded, among=among) if guarded and not args.keep_people else ()
  positions = snapshot.positions(numbers)
  private = {each.digest for each in snapshot.photographs(positions[positions >= 0])}
  left_out = set()

  def is_shown(category: str, digest: str | None) -> bool:
    if is_private := digest in private and names.fold(category) in guarded:
      left_out.add(digest)
    return not is_private

  shown = [
    dataclasses.replace(each, hits=[h for h in each.hits if is_shown(each.category, h.digest)])
    for each in rankings
  ]
  files = {"similar": args.similar, "examples": gallery.PLACEHOLDER, "out": args.out}
  learn = _command(layout.command_for_sending, "search", args, **files)
  gallery.write(path, shown, learn, [m for m in marked if is_shown(m.category, m.digest)])
  count = names.counted(len(left_out), "photograph")
  note = f"Left out of the gallery, since they show a person: {count}. --keep_people keeps them."
  return [note] * bool(left_out)


def _measuring(
  searches: Iterable[Search],
  annotated: truth.Truth | None,
  measured: dict[str, measuring.Comparison],
) -> Iterator[Search]:
  """Adds to `measured` as the searches pass, so that no category is learned twice."""
  for search in searches:
    if annotated and (found := measuring.compare(search, annotated)):
      measured[search.query.category] = found
    yield search


def _notes(rankings: list[Ranking], has_gallery: bool, most: int = 6) -> list[str]:
  notes = list(dict.fromkeys(note for ranking in rankings for note in ranking.notes))
  if not has_gallery or len(notes) <= most:
    return notes
  return [*notes[:most], f"The gallery has {names.counted(len(notes) - most, 'further note')}."]


def _command(spell: Callable[..., str], verb: str, args: options.Arguments, **more: object) -> str:
  """Returns a command with this search's index, words, filter and settings."""
  words = {flag: "; ".join(getattr(args, flag)) for flag in ("category", "like", "unlike")}
  words["description"] = args.description
  has_words = verb == "search" or bool(args.category)  # `review` takes them only with a category.
  filters = ("folder", "station", "after", "before", "camera")
  kept = {flag: getattr(args, flag) for flag in (*filters, "config")}
  kept |= {flag: Path(kept[flag]) for flag in ("folder", "config") if kept[flag]}
  kept |= {f"config.{key}": str(value) for key, value in args.overrides.items()}
  flags = {"index": args.index, "model": args.model, **(words if has_words else {}), **kept, **more}
  command = spell(verb, **{flag: value for flag, value in flags.items() if value})
  return command + " --nouse_name" * (has_words and not args.use_name)
