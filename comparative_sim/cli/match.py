"""Give each image's names to its regions.

comparative-sim match --workdir=runs/first --data=annotations
"""

from __future__ import annotations

import collections
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from etils import epy

from comparative_sim import names
from comparative_sim.cli import layout, options
from comparative_sim.errors import InputError

with epy.lazy_imports():
  import numpy as np

  from comparative_sim.annotations import sheets
  from comparative_sim.cli import preparing, restoring
  from comparative_sim.evaluation import matching
  from comparative_sim.model import score
  from comparative_sim.photos import files
  from comparative_sim.storage import workdir

if TYPE_CHECKING:
  from comparative_sim.annotations.reading import DataSpec
  from comparative_sim.model.model import Model
  from comparative_sim.photos.regions import RegionIndex

_HEADER = ("image", "x", "y", "width", "height", "annotated", "name", "score")

ByImage = Mapping[str, list[int]]


def declare(flags: options.Parser) -> None:
  flags.path("workdir", "DIR", "The folder of the run.", required=True)
  flags.path(
    "data", "PATH", "A data set's folder or annotation file, or a feature file.", required=True
  )
  flags.path(
    "names",
    "FILE",
    "A table of image and names. Without it, the test regions of the run's categories are "
    "matched to their own names.",
  )
  flags.output("out", "FILE", "By default, matches.csv in the workdir.")
  options.declare_kernel_file(flags)
  options.declare_reading(flags)


def main(args: options.Arguments) -> str:
  run, out = restoring.restore(args.workdir, args.config), args.out or args.workdir / layout.MATCHES
  with workdir.updating_table(out, _HEADER, inputs=args.inputs) as draft:
    table = match(run, options.source(args), args.names)
    sheets.write_csv(draft, _HEADER, table)
  sizes = collections.Counter(row[0] for row in table)
  contested = [row for row in table if sizes[row[0]] > 1]
  right = sum(names.fold(row[-3]) == names.fold(row[-2]) for row in contested)
  agreement = (
    " They are the test regions of the run's categories. In images with several, "
    f"{right:,} of {len(contested):,} got their own name back."
  )
  return (
    f"Matched {names.counted(len(table), 'region')} in {names.counted(len(sizes), 'image')}."
    f"{'' if args.names else agreement}\nThe names are in {out}."
  )


def match(run: restoring.Run, source: DataSpec, listed: Path | None) -> list[list[Any]]:
  """Returns a row of `_HEADER` for each region, with the name that the Hungarian algorithm gives.

  With a `listed` table of each image's names, all regions of those images compete for them.
  Without, it is the paper's test: the test regions that belong to a category give up their names.
  """
  model, dataset = run.model, preparing.read(source)
  index = run.split(dataset).index
  regions, columns = _from_table(model, index, listed) if listed else _from_data(model, index)
  if not regions:
    raise InputError(f"No region of {source.data} has the name of one of the run's categories.")
  features = restoring.features(model, dataset, score.needed(model))
  rows = np.concatenate(list(regions.values()))
  needed = np.unique(np.concatenate(list(columns.values())))
  scores = score.final(model, {name: values[rows] for name, values in features.items()}, needed)

  table: list[list[Any]] = []
  random = np.random.default_rng(model.config.seed)
  blocks = np.split(scores, np.cumsum([len(members) for members in regions.values()])[:-1])
  for (image, members), block in zip(regions.items(), blocks, strict=True):
    block = block[:, np.searchsorted(needed, columns[image])]
    for row, own, given in zip(members, block, matching.match(block, random), strict=True):
      box = [None] * 4 if index.boxes is None else index.boxes[row].tolist()
      table.append([image, *box, str(index.names[row]), "", None])
      if given != matching.UNMATCHED:
        table[-1][-2:] = model.categories[columns[image][given]], round(float(own[given]), 6)
  return table


def _from_data(model: Model, index: RegionIndex) -> tuple[ByImage, ByImage]:
  """Returns each image's regions, and the columns of its names."""
  known = {names.fold(name): column for column, name in enumerate(model.categories)}
  regions, columns = collections.defaultdict(list), collections.defaultdict(list)
  for row in np.flatnonzero(index.is_test | ~index.is_test.any()).tolist():
    if (column := known.get(names.fold(index.names[row]))) is not None:
      regions[str(index.images[row])].append(row)
      columns[str(index.images[row])].append(column)
  return regions, columns


def _from_table(model: Model, index: RegionIndex, listed: Path) -> tuple[ByImage, ByImage]:
  """As `_from_data`, for a table of `image` and `names`. An image's suffix may be left out."""
  rows = collections.defaultdict(list)
  for row, image in enumerate(index.images.tolist()):
    rows[image].append(row)
  spelling = {names.fold(files.stem(image)): image for image in rows}
  columns, problems = collections.defaultdict(list), []
  for entry in sheets.read_columns(listed, ("image", "names")):
    given = entry["image"]
    image = given if given in rows else spelling.get(names.fold(files.stem(given)))
    try:
      if image is None:
        raise InputError(f"the data has no regions in {given!r}. {names.hint(given, rows)}")
      for name in filter(str.strip, entry["names"].split(";")):
        columns[image].append(restoring.column(model, name.strip()))
    except InputError as error:
      problems.append(f"row {entry.number}: {error}")
  sheets.raise_all(str(listed), problems)
  if not columns:
    raise InputError(f"{listed} lists no names. Write a row an image, with names such as 'a; b'.")
  return {image: rows[image] for image in columns}, columns
