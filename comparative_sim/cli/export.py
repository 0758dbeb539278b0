"""Write annotations, independent detections or a Camtrap DP package, or save marks or a model.

comparative-sim export --index=my.index --format=coco --out=labelled
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from etils import epy

from comparative_sim import names
from comparative_sim.cli import asking, layout, options

with epy.lazy_imports():
  from comparative_sim import export as exports
  from comparative_sim import index_api
  from comparative_sim.export import subsets

_FORMATS = ("coco", "yolo", "csv", "megadetector", "records", "camtrapdp", "marks", "model")
_FEW_TO_VALIDATE = 10


def declare(flags: options.Parser) -> None:
  flags.path("index", "DIR", "The index that holds the marks.", required=True)
  flags.output("out", "DIR", "The folder to write to.", required=True)
  about = f"One of {', '.join(_FORMATS)}."
  flags.text("format", "NAME", about, type=str.lower, choices=_FORMATS, default="coco")
  flags.texts("category", "NAMES", 'Only these categories, as "a; b". By default, all.')
  flags.switch("predicted", "Also write what `label` decides, with its probability.")
  flags.switch("keep_metadata", "Leave GPS positions, serial numbers and the like in the export.")
  flags.switch("keep_people", "Do not leave out the photographs that show a person.")
  asking.declare_interval(flags)
  flags.path("project", "FILE", "For camtrapdp: the study's title, contributors and so on.")
  flags.switch("exact_coordinates", "For camtrapdp: do not round the stations' coordinates.")
  asking.declare_model(flags)
  asking.declare_filter(flags)
  asking.declare_config(flags)


def main(args: options.Arguments) -> str:
  where, categories = asking.where(args), args.category or None
  index = index_api.Index(args.index, model=args.model)
  config = asking.config(args)
  given = {name: getattr(args, name) for name in exports.Options._fields}
  done = index.export(args.format, args.out, categories, where=where, config=config, **given)
  describe = {
    "marks": _of_marks,
    "model": _of_model,
    "records": _of_records,
    "camtrapdp": _of_package,
  }.get(args.format)
  return "\n".join(describe(done) if describe else _of_boxes(done, args, index.root))


def _of_records(done: exports.Exported) -> Iterator[str]:
  yield (
    f"Wrote {names.counted(done.records, 'independent detection')} of "
    f"{names.counted(len(done.categories), 'category')} to {done.path}."
  )
  yield from _of_guesses(done)


def _of_package(done: exports.Exported) -> Iterator[str]:
  yield (
    f"Wrote a package of {names.counted(done.records, 'observation')} and "
    f"{names.counted(done.photographs, 'media file')} to {done.path}."
  )
  yield from _of_guesses(done)


def _of_guesses(done: exports.Exported) -> Iterator[str]:
  if done.predicted:
    confirmed = done.records - done.predicted
    yield f"Confirmed by a person: {confirmed:,}. The model's best guesses: {done.predicted:,}."
  yield from done.notes


def _of_model(done: exports.Exported) -> Iterator[str]:
  categories = names.counted(len(done.categories), "category")
  judged = names.counted(done.photographs, "judged photograph")
  yield f"Wrote a model of {categories}, from {judged}, to {done.path}."
  for path in done.kept:
    yield f"The earlier model held other categories or marks as well, so it is kept as {path}."
  first = layout.command("index", data="PHOTOS", index="new.index", model=done.path)
  second = layout.command("label", index="new.index", model=done.path, out="labels")
  yield f"To use it on other photographs: {first}\n  and then: {second}"


def _of_marks(done: exports.Exported) -> Iterator[str]:
  categories = names.counted(len(done.categories), "category")
  answers = f" and {names.counted(done.answers, 'answer')}" if done.answers else ""
  yield f"Wrote {names.counted(done.boxes, 'mark')}{answers} of {categories} to {done.path}."
  if done.people:
    count = names.counted(done.people, "photograph")
    yield f"Marks without crops, since they show a person: {count}. --keep_people keeps them."
  for path in done.kept:
    yield f"The earlier file held other marks as well, so it is kept as {path}."
  yield "To read them into an index, give that file to `search` as --examples."


def _of_boxes(done: exports.Exported, args: options.Arguments, root: Path) -> Iterator[str]:
  predicted = f" and {names.counted(done.predicted, 'prediction')}" if done.predicted else ""
  yield (
    f"Wrote {names.counted(done.boxes, 'annotation')}{predicted} of "
    f"{names.counted(len(done.categories), 'category')}, on "
    f"{names.counted(done.photographs, 'photograph')}, to {done.path}."
  )
  if done.has_earlier:
    yield "That includes what the folder already held. For this part alone, name another folder."
  if done.undated:
    yield f"Left out by the dates: {names.counted(done.undated, 'photograph')} with no time."
  if done.lost:
    yield (
      f"Boxes left out, since the photograph is gone or has changed: {len(done.lost):,}. "
      f"The first is on {done.lost[0].image}. If it was only moved or tagged, run `index` again."
    )
  if done.kept:
    count = names.counted(len(done.kept), "earlier picture")
    yield f"Moved to {done.kept[0].parent}, as the index has no original: {count}."
    yield "That folder may hold people and other categories, so do not send it."
  yield from done.notes
  if done.subsets:
    yield from _of_subsets(done, args.out / "images")
  elif args.format == "coco":
    yield "No pictures were copied, as indexed photographs lie there. To train, name a new folder."
  images = {} if args.format == "yolo" else {"images": root}
  yield f"To check them: {layout.command('inspect', data=done.path, **images)}"


def _of_subsets(done: exports.Exported, folder: Path) -> Iterator[str]:
  counts = ", ".join(f"{count:,} in {subset}" for subset, count in done.subsets.items())
  yield f"Pictures in {folder}: {counts}."
  if not done.subsets[subsets.VAL]:
    yield (
      "There are too few photographs to validate on, so a trainer may refuse this set. Confirm "
      "each category in at least two separate events."
    )
  elif done.subsets[subsets.VAL] < _FEW_TO_VALIDATE:
    yield "That is too few photographs for a validation score that you can trust."
  if done.subsets[subsets.VAL] and done.unvalidated:
    yield f"These have no box to validate on: {'; '.join(done.unvalidated)}."
  if subsets.UNFINISHED in done.subsets:
    yield (
      f"Those in {subsets.UNFINISHED} probably hold an object that you have not marked, so they "
      "are not trained on. Judge their other boxes in `review`, and export again."
    )
