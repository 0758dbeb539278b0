"""Name every photograph from a checklist, and count each category.

comparative-sim label --index=my.index --similar=checklist.csv --out=labels
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from etils import epy

from comparative_sim import names
from comparative_sim.cli import asking, layout, options

with epy.lazy_imports():
  from comparative_sim import index_api
  from comparative_sim.label import decisions, labels
  from comparative_sim.reports import detections

if TYPE_CHECKING:
  from comparative_sim.label.counting import Count


def declare(flags: options.Parser) -> None:
  flags.path("index", "DIR", "The index that holds the photographs.", required=True)
  flags.output("out", "DIR", "The folder for best.csv, labels.csv and season.html.", required=True)
  asking.declare_checklist(flags)
  flags.texts("category", "NAMES", 'Only these in labels.csv, as "a; b". By default, all.')
  asking.declare_interval(flags)
  asking.declare_model(flags)
  asking.declare_filter(flags)
  asking.declare_config(flags)


def main(args: options.Arguments) -> str:
  where, config = asking.where(args), asking.config(args)
  index = index_api.Index(args.index, model=args.model)
  asking.store_checklist(args, index)
  categories = index.chosen(args.category) or None
  done = index.label(categories, out=args.out, where=where, interval=args.interval, config=config)
  events, progress = [each.event for each in done.photographs], done.progress
  # A category of which no find is confirmed has nothing decided, and takes one line.
  decided = [each for each in done.categories if each.count.confirmed or _is_decided(each)]
  lines = [line for each in decided for line in _summary(each, events)]
  shown = {each.category for each in done.categories} - {each.category for each in decided}
  listed = {each.category for each in index.queries()}
  if others := [
    f"  {each.category}: {each.count.sentence}"
    for each in progress.species
    if each.category in shown
    or (not args.category and each.category not in listed and each.count.estimate_events)
  ]:
    lines += ["Others, by the model's guesses:" if decided else "By the model's guesses:", *others]
  lines += [
    f"You have named {progress.named:,} of {names.counted(progress.visits, 'visit')}. "
    f"{progress.accuracy.sentence}".strip(),
    f"Wrote the best guesses for {names.counted(len(done.photographs), 'photograph')} to "
    f"{args.out / labels.BEST_FILE}, and the decisions for "
    f"{names.counted(len(done.categories), 'category')} to {args.out / labels.FILE}.",
    f"The detections by species, station and hour are in {args.out / detections.FILE}.",
    *progress.notes,
  ]
  if progress.named < progress.visits:
    # Until a visit is named, only a checklist makes the page open on the questions.
    given = {"index": args.index, "similar": args.similar, "model": args.model}
    review = layout.command("review", **{flag: value for flag, value in given.items() if value})
    lines.append(f"To improve the guesses and narrow the counts, answer some questions: {review}")
  return "\n".join(lines)


def _is_decided(labelled: labels.Labelled) -> bool:
  return bool(((labelled.decisions != decisions.UNSURE) & ~labelled.is_marked).any())


def _summary(labelled: labels.Labelled, events: Sequence[int]) -> Iterator[str]:
  count, is_yes = labelled.count, labelled.decisions == decisions.YES
  visits = len({events[position] for position in is_yes.nonzero()[0]})
  unsure, no = ((labelled.decisions == each).sum() for each in (decisions.UNSURE, decisions.NO))
  yield labelled.category
  yield f"  Confirmed:  {_amount(count.confirmed, count.confirmed_events)}"
  yield f"  Decided:    yes for {_amount(is_yes.sum(), visits)}; {unsure:,} unsure; {no:,} no"
  yield f"  In all:     {_total(count)}"
  if labelled.advice:
    yield f"  {labelled.advice}"


def _amount(photographs: int, events: int) -> str:
  return f"{names.counted(photographs, 'photograph')} in {names.counted(events, 'visit')}"


def _total(count: Count) -> str:
  if count.estimate is None or count.estimate_events is None or count.is_probably_absent:
    return count.sentence
  photographs = names.counted(round(count.estimate), "photograph")
  events = names.counted(round(count.estimate_events), "visit")
  return (
    f"about {photographs} ({count.low:,} to {count.high:,}) in {events} ({count.low_events:,} to "
    f"{count.high_events:,}), "
    + (f"from {count.checked:,} checked" if count.checked else "unchecked")
  )
