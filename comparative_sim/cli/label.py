"""Decide for every photograph whether it holds a category, and count them.

comparative-sim label --index=my.index --category=serval --out=labels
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

if TYPE_CHECKING:
  from comparative_sim.label.counting import Count


def declare(flags: options.Parser) -> None:
  flags.path("index", "DIR", "The index that holds the photographs.", required=True)
  flags.output("out", "DIR", "The folder for labels.csv.", required=True)
  flags.texts("category", "NAMES", 'Only these categories, as "a; b". By default, all.')
  asking.declare_model(flags)
  asking.declare_filter(flags)
  asking.declare_config(flags)


def main(args: options.Arguments) -> str:
  where, config = asking.where(args), asking.config(args)
  index = index_api.Index(args.index, model=args.model)
  done = index.label(options.items(args.category) or None, out=args.out, where=where, config=config)
  events = [each.event for each in done.photographs]
  lines = [line for each in done.categories for line in _summary(each, events)]
  lines.append(
    f"Wrote {names.counted(len(done.categories), 'category')} in "
    f"{names.counted(len(done.photographs), 'photograph')} to {args.out / labels.FILE}."
  )
  lines += done.notes
  if any(decisions.UNSURE in each.decisions or not each.count.checked for each in done.categories):
    model = {"model": args.model} if args.model else {}
    review = layout.command("review", index=args.index, **model)
    lines.append(f"To settle `unsure`, mark more hits, or press Check the count: {review}")
  return "\n".join(lines)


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
  return f"{names.counted(photographs, 'photograph')} in {names.counted(events, 'event')}"


def _total(count: Count) -> str:
  if count.estimate is None or count.estimate_events is None:
    return "not known yet"
  photographs = names.counted(round(count.estimate), "photograph")
  events = names.counted(round(count.estimate_events), "event")
  return (
    f"about {photographs} ({count.low:,} to {count.high:,}) in {events} ({count.low_events:,} to "
    f"{count.high_events:,}), "
    + (f"from {count.checked:,} checked" if count.checked else "unchecked")
  )
