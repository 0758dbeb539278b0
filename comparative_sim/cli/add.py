"""`add`: one more category in a trained run, or corrections to one that it has."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from comparative_sim import configuration, names
from comparative_sim.cli import examples as judged
from comparative_sim.cli import layout, restoring
from comparative_sim.data.reading import Source
from comparative_sim.errors import InputError
from comparative_sim.model import adding
from comparative_sim.model.adding import Examples, Request
from comparative_sim.model.model import Model, NameAspect
from comparative_sim.progress import log
from comparative_sim.search import marks
from comparative_sim.search.marks import Mark
from comparative_sim.storage import checkpoint, workdir


def add(
  path: Path,
  request: Request,
  examples: Source | None = None,
  searched: Source | None = None,
  *,
  overwrite: bool = False,
  config: configuration.Source = None,
) -> str:
  """Trains one category, or each one in a file of marks, and updates the checkpoint.

  Args:
    path: the workdir.
    request: what is said of the category. With marks, its name may be empty.
    examples: crops, annotated data or marks.
    searched: where the marked images are now, or the feature file that was marked.
    overwrite: allows a name that the run has. Marks alone need no such leave.
    config: as in `restoring.restore`.
  """
  marked = _marks(examples, request)
  if not marked and not request.name.strip():
    raise InputError('`add` needs --category=NAME, with --like="a; b" or --examples.')
  with workdir.reading(path):  # Refuses a missing workdir, which `updating` would make.
    pass
  with workdir.updating(path) as staging:
    run = restoring.restore(path, config)
    model = run.model
    is_known = names.fold(request.name) in map(names.fold, model.categories)
    if is_known and not overwrite and (not marked or any(request[1:])):
      raise InputError(f"The run already has {request.name!r}. To replace it, pass --overwrite.")
    wanted = list(dict.fromkeys(mark.category for mark in marked)) or [request.name]
    for name in wanted:
      found = None
      if marked:
        found = judged.from_marks(model, [m for m in marked if m.category == name], searched)
      elif examples:
        found = judged.from_data(run, examples, name)
      model = _with_category(model, request._replace(name=name), found)
    checkpoint.write(staging / checkpoint.FOLDER, model)
    if marked:
      marks.write(staging / layout.MARKS, [*run.marks, *marked])
  search = layout.command(
    "rank", workdir=path, data="PHOTOS", category="; ".join(wanted), out=path / "found"
  )
  return f"The run in {path} has learned {', '.join(map(repr, wanted))}. To search: {search}"


def _marks(examples: Source | None, request: Request) -> Sequence[Mark]:
  """Returns the marks on the requested category, or on all if none is named."""
  if examples is None or not marks.is_marks_file(examples.data):
    return ()
  found = marks.read(examples.data)
  listed = sorted({mark.category for mark in found})
  if not request.name and len(listed) > 1 and any(request[1:]):
    raise InputError(f"{examples.data} marks {', '.join(listed)}. Choose one with --category.")
  own = [mark for mark in found if names.fold(request.name) in ("", names.fold(mark.category))]
  if not own:
    hint = names.hint(request.name, listed)
    raise InputError(f"{examples.data} has no marks on {request.name!r}. {hint}")
  return own


def _with_category(model: Model, request: Request, found: Examples | None) -> Model:
  if found:
    right = int(found.is_right.sum())
    wrong = len(found.is_right) - right
    hits = f" and {names.counted(wrong, 'wrong hit')}" if wrong else ""
    log.info(f"Learning {request.name!r} from {names.counted(right, 'example')}{hits}.")
    # A control that these examples have no features for can no longer be trained.
    usable = {
      name: aspect
      for name, aspect in model.aspects.items()
      if name in found.features or isinstance(aspect, NameAspect)
    }
    model = dataclasses.replace(model, aspects=usable)
  return adding.add(model, request, found)
