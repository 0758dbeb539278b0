"""Teach a trained run more categories, or learn from a gallery's marks.

comparative-sim add --workdir=runs/first --category=serval --like="leopard; cat"
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etils import epy

from comparative_sim import names
from comparative_sim.cli import layout, options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  from comparative_sim import progress
  from comparative_sim.cli import examples, restoring, results
  from comparative_sim.index import marks
  from comparative_sim.model import add
  from comparative_sim.search import example_reader
  from comparative_sim.storage import checkpoint, ownership, workdir

if TYPE_CHECKING:
  from comparative_sim.annotations.reading import DataSpec
  from comparative_sim.index.marks import Mark
  from comparative_sim.model.model import Model


def declare(flags: options.Parser) -> None:
  flags.output("workdir", "DIR", "The folder of the run.", required=True)
  flags.texts("category", "NAMES", 'The new categories, as "a; b". With marks, all by default.')
  flags.texts("like", "NAMES", 'The training names that each resembles, as "a; b".')
  flags.texts("unlike", "NAMES", "Those that it does not. By default, all others.")
  flags.text("description", "TEXT", "A few words on how it looks, which the config `best` uses.")
  flags.path("examples", "PATH", "Crops, annotated data, or the marks that a gallery saved.")
  flags.switch("overwrite", "Allow a name that the run already has.")
  flags.path(
    "data", "PATH", "What was searched, if the marked images have moved or it is a feature file."
  )
  options.declare_kernel_file(flags)
  options.declare_reading(flags, test_data=False)


def main(args: options.Arguments) -> str:
  path = args.workdir
  said = ("; ".join(args.like), "; ".join(args.unlike), args.description or "")
  wanted, given = _wanted(args, has_words=any(said))
  source = args.examples and options.source(args, "examples")
  searched = args.data and options.source(args)
  is_history_lost = bool(given) and _was_saved_over_history(args.examples, path)

  with workdir.reading(path):  # Refuses a missing workdir, which `updating` would make.
    pass
  with workdir.updating(path, inputs=args.inputs) as staging:
    run = restoring.restore(path, args.config)
    if not args.overwrite and (any(said) or not given):
      _refuse_known(run.model, wanted)
    model, learned, taught = run.model, [] if is_history_lost else run.history, []
    crops = examples.from_data(run, source, wanted) if source and not given else {}
    for name in wanted:
      found = crops.get(name)
      if given:
        own = [mark for mark in given if names.fold(mark.category) == names.fold(name)]
        before = model
        model, found, changes = _with_marks(model, name, own, learned, searched)
        learned = [mark for mark in learned if mark not in changes] + list(changes.values())
        if model is before and not found and not any(said):
          continue
      if found:
        progress.log.info(f"Learning {name!r} from {_tally(found)}.")
      model = add.add(model, add.Addition(name, *said), found)
      taught.append(name)
    if given and not is_history_lost and learned != run.history:
      marks.write(staging / layout.MARKS, learned)
    if not taught:
      return f"{args.examples} holds nothing that the run in {path} has not learned already."
    checkpoint.write(staging / checkpoint.FOLDER, model)
    stale = results.mark_stale(path, staging, taught)
  search = layout.command(
    "rank", workdir=path, data="PHOTOS", category="; ".join(taught), out=path / "found"
  )
  done = f"The run in {path} has learned {', '.join(map(repr, taught))}. To search: {search}"
  return f"{stale}\n{done}".strip()


def _wanted(args: options.Arguments, *, has_words: bool) -> tuple[list[str], list[Mark]]:
  """Returns the categories to teach, and the marks in --examples if that is what it holds."""
  file: Path | None = args.examples
  given = example_reader.marks_in(file, withdrawn=True) if file else []
  if file and given:  # A mark without a date was made no later than its file was saved.
    saved = file.stat().st_mtime_ns // 10**6
    given = [dataclasses.replace(mark, changed=mark.changed or saved) for mark in given]
  marked = _distinct([mark.category for mark in given])
  wanted = _distinct(options.items(args.category))
  if not wanted and not marked:
    cause = f"{file} is not a marks file, so " if file else ""
    raise InputError(f'{cause}`add` needs --category=NAME, with --like="a; b" or --examples.')
  if not wanted and len(marked) > 1 and has_words:
    raise InputError(f"{file} marks {', '.join(marked)}. Choose among them with --category.")
  if len(wanted) > 1 and args.description:
    raise InputError("A --description is of one category. Add these one at a time.")
  for name in wanted:
    if marked and names.fold(name) not in map(names.fold, marked):
      raise InputError(f"{file} has no marks on {name!r}. {names.hint(name, marked)}")
  return wanted or marked, given


def _was_saved_over_history(file: Path, folder: Path) -> bool:
  """If so, the workdir's marks no longer tell what has been learned."""
  history, hashes = folder / layout.MARKS, ownership.read_hashes(folder)
  is_ours = ownership.owner(folder, layout.MARKS, hashes) is ownership.Owner.US
  return history.exists() and history.samefile(file) and not is_ours


def _distinct(spellings: Sequence[str]) -> list[str]:
  return list({names.fold(name): name for name in spellings}.values())


def _refuse_known(model: Model, wanted: Sequence[str]) -> None:
  for name in wanted:
    if names.fold(name) in map(names.fold, model.categories):
      raise InputError(f"The run already has {name!r}. To replace it, pass --overwrite.")


def _with_marks(
  model: Model, name: str, given: Sequence[Mark], learned: Sequence[Mark], searched: DataSpec | None
) -> tuple[Model, add.Examples | None, dict[Mark, Mark]]:
  """Compares one category's marks with the run's history. The latest judgement stands.

  Returns:
    The model without the marks that are taken back; the marks that are new or changed, as
    examples; and each entry for the history, under the mark that it replaces or else itself.
  """
  by_box = collections.defaultdict(list)
  for mark in learned:
    if names.fold(mark.category) == names.fold(name):
      by_box[mark.box].append(mark)
  changes: dict[Mark, Mark] = {}
  fresh, withdrawn, repeated, outdated = {}, [], 0, 0
  for mark in given:
    old = next((each for each in by_box[mark.box] if _is_same_photo(each, mark)), None)
    is_same = mark.verdict == (old.verdict if old else marks.WITHDRAWN)
    repeated += is_same and mark.verdict != marks.WITHDRAWN
    if old and (old.changed or 0) > (mark.changed or 0):
      outdated += not is_same
    elif is_same or mark.verdict == marks.WITHDRAWN:
      entry = dataclasses.replace(old or mark, verdict=mark.verdict, changed=mark.changed)
      changes |= {old or mark: entry} if entry != old else {}
      withdrawn += [old] if old and not is_same else []
    else:
      fresh[old or mark] = mark
  if outdated:
    progress.log.info(f"Marks on {name!r} that were corrected after this file: {outdated:,}.")
  if repeated:
    progress.log.info(f"Marks on {name!r} that were learned before: {repeated:,}.")
  if withdrawn:
    progress.log.info(f"Forgetting {names.counted(len(withdrawn), 'mark')} on {name!r}.")
    model = examples.without_marks(model, name, withdrawn)
  found = None
  located: list[marks.Mark] = []
  if fresh:
    found, located = examples.from_marks(model, list(fresh.values()), searched)
  return model, found, changes | dict(zip(fresh, located, strict=True))


def _is_same_photo(one: Mark, other: Mark) -> bool:
  if one.digest and other.digest:
    return one.digest == other.digest
  return one.path == other.path if one.path else one.image == other.image


def _tally(found: add.Examples) -> str:
  right = int(found.is_right.sum())
  similar = 0 if found.is_similar is None else int(found.is_similar.sum())
  counts = {
    "example": right,
    "similar hit": similar,
    "wrong hit": len(found.is_right) - right - similar,
  }
  return ", ".join(names.counted(count, noun) for noun, count in counts.items() if count)
