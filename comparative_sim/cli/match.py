"""`match`: give each image's names to its regions, by the Hungarian algorithm."""

import collections
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from comparative_sim import configuration, names
from comparative_sim.cli import layout, preparing, restoring
from comparative_sim.data import files, sheets
from comparative_sim.data.reading import Source
from comparative_sim.data.regions import RegionIndex
from comparative_sim.data.similarity import checking
from comparative_sim.errors import InputError
from comparative_sim.evaluation import matching
from comparative_sim.model import scoring
from comparative_sim.model.model import Model

_HEADER = ("image", "x", "y", "width", "height", "annotated", "name", "score")

Groups = Mapping[str, list[int]]  # By image.


def match(
  path: Path,
  source: Source,
  listed: Path | None = None,
  out: Path | None = None,
  config: configuration.Source = None,
) -> str:
  """Writes the name that each region is given.

  With a `listed` table of each image's names, all regions of those images compete for them.
  Without, it is the paper's test: the test regions that belong to a category give up their names.
  """
  out = out or path / layout.MATCHES
  sheets.refuse_another(out, _HEADER)
  run = restoring.restore(path, config)
  model, dataset = run.model, preparing.read(source)
  index = run.split(dataset).index
  regions, columns = _from_table(model, index, listed) if listed else _from_data(model, index)
  if not regions:
    raise InputError(f"No region of {source.data} has the name of one of the run's categories.")
  features = restoring.features(model, dataset, scoring.needed(model))
  rows = np.concatenate(list(regions.values()))
  needed = np.unique(np.concatenate(list(columns.values())))
  scores = scoring.final(model, {name: values[rows] for name, values in features.items()}, needed)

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
  sheets.write_csv(out, _HEADER, table)

  contested = [row for row in table if len(regions[row[0]]) > 1]
  right = sum(names.fold(row[-3]) == names.fold(row[-2]) for row in contested)
  agreement = (
    " They are the test regions of the run's categories. In images with several, "
    f"{right:,} of {len(contested):,} got their own name back."
  )
  return (
    f"Matched {names.counted(len(table), 'region')} in {names.counted(len(regions), 'image')}."
    f"{'' if listed else agreement}\nThe names are in {out}."
  )


def _from_data(model: Model, index: RegionIndex) -> tuple[Groups, Groups]:
  """Returns each image's regions, and the columns of its names."""
  known = {names.fold(name): column for column, name in enumerate(model.categories)}
  regions, columns = collections.defaultdict(list), collections.defaultdict(list)
  for row in np.flatnonzero(index.is_test | ~index.is_test.any()).tolist():
    if (column := known.get(names.fold(index.names[row]))) is not None:
      regions[str(index.images[row])].append(row)
      columns[str(index.images[row])].append(column)
  return regions, columns


def _from_table(model: Model, index: RegionIndex, listed: Path) -> tuple[Groups, Groups]:
  """As `_from_data`, for a table of `image` and `names`. An image's suffix may be left out."""
  rows = collections.defaultdict(list)
  for row, image in enumerate(index.images.tolist()):
    rows[image].append(row)
  spelling = {names.fold(files.stem(image)): image for image in rows}
  columns, problems = collections.defaultdict(list), []
  for record in sheets.read_records(listed, ("image", "names")):
    given = record["image"]
    image = given if given in rows else spelling.get(names.fold(files.stem(given)))
    try:
      if image is None:
        raise InputError(f"the data has no regions in {given!r}. {names.hint(given, rows)}")
      for name in filter(str.strip, record["names"].split(";")):
        columns[image].append(restoring.column(model, name.strip()))
    except InputError as error:
      problems.append(f"row {record.number}: {error}")
  checking.raise_all(str(listed), problems)
  if not columns:
    raise InputError(f"{listed} lists no names. Write a row an image, with names such as 'a; b'.")
  return {image: rows[image] for image in columns}, columns
