"""`rank`: search new images for one category or several."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comparative_sim import configuration, names
from comparative_sim.cli import layout, restoring, searching
from comparative_sim.cli import pool as pools
from comparative_sim.cli.searching import Find
from comparative_sim.data.reading import Source
from comparative_sim.data.regions import Box, Photo, Region
from comparative_sim.data.similarity.table import GENERAL
from comparative_sim.errors import InputError
from comparative_sim.evaluation import windows
from comparative_sim.features.lazy_rows import LazyRows
from comparative_sim.model import explanation, scoring, tasks
from comparative_sim.model.model import Model
from comparative_sim.progress import log
from comparative_sim.reports import gallery, hits
from comparative_sim.storage import workdir

SHORTLIST = 2  # So many times --top are looked at again by a costly aspect.
_MIN_SHORTLIST = 64
_SUPPORTERS = 4


class _Revisited(NamedTuple):
  """A find, with what the stream did not keep."""

  photo: Photo
  box: Box
  features: dict[str, np.ndarray]  # [D] by aspect
  heat: np.ndarray | None


def rank(
  path: Path,
  source: Source,
  categories: Sequence[str],
  out: Path,
  top: int = 50,
  config: configuration.Source = None,
) -> str:
  """Writes the `top` hits of each category into `out`, in place of an earlier search's."""
  run = restoring.restore(path, config)
  model = run.model
  columns = list(dict.fromkeys(restoring.column(model, name) for name in categories))
  pool = pools.read(model, source)
  what = "windows" if pool.is_bare else "regions"
  log.info(f"Searching the {what} of {names.counted(len(pool), 'image')}.")
  count = max(SHORTLIST * top, _MIN_SHORTLIST) if _costly(model) else top
  with workdir.updating(out, replaces=[layout.COCO_HITS]) as staging:
    finds = searching.best(model, pool, columns, count, run.marks)
    if len(pool.skipped) == len(pool):
      raise InputError(f"No image of {source.data} can be read. Check --data and --images.")
    searches = [
      _search(run, pool, column, found, top) for column, found in zip(columns, finds, strict=True)
    ]
    hits.write_table(staging / layout.RANKING, searches, has_boxes=pool.has_boxes)
    if pool.has_boxes:
      hits.write_coco(staging / layout.COCO_HITS, searches)
    gallery.write(staging / layout.GALLERY, searches)

  lost = len(pool.skipped) + pool.unopened
  skipped = f" Images skipped: {lost:,}." if lost else ""
  from_file = {"data": source.data} if isinstance(pool, pools.FeaturePool) else {}
  total = sum(len(search.hits) for search in searches)
  return (
    f"Wrote {names.counted(total, 'hit')} to {out / layout.RANKING}.{skipped}\n"
    f"Open {out / layout.GALLERY} and mark them. To learn from the saved marks: "
    f"{layout.command('add', workdir=path, examples='MARKS.json', **from_file)}"
  )


def _costly(model: Model) -> list[str]:
  found = ((name, model.aspects[name].descriptor) for name in scoring.needed(model))
  return [name for name, descriptor in found if descriptor and descriptor.costly]


def _search(
  run: restoring.Run, pool: pools.Pool, column: int, finds: Sequence[Find], top: int
) -> gallery.Search:
  category = run.model.table[column]
  likeness = tasks.likeness(category, GENERAL)
  notes = []
  if marked := sum(names.fold(mark.category) == names.fold(category.name) for mark in run.marks):
    notes.append(f"Hits that were already marked are left out: {marked:,}.")
  if _costly(run.model):
    notes.append(f"The best {len(finds):,} were ranked again, with the category's name.")
  found = _hits(run.model, pool, column, finds) if finds else []
  return gallery.Search(category.name, likeness.similar if likeness else (), found[:top], notes)


def _hits(model: Model, pool: pools.Pool, column: int, finds: Sequence[Find]) -> list[gallery.Hit]:
  """Returns the finds as explained hits, in the order of their scores with every aspect."""
  seen = _revisit(model, pool, column, finds)
  features = {name: np.stack([each.features[name] for each in seen]) for name in seen[0].features}
  scores = np.array([find.score for find in finds])
  if costly := _costly(model):
    crops = [dataclasses.replace(each.photo, regions=(Region("", each.box),)) for each in seen]
    for name, descriptor in restoring.descriptors(model, costly).items():
      features[name] = LazyRows(crops, descriptor)[:]
    scores = scoring.final(model, features, np.array([column]))[:, 0]
  shares = explanation.shares(model, features, column)
  rows, gains = explanation.supporters(model, features[GENERAL], column, _SUPPORTERS)
  return [
    gallery.Hit(
      seen[n].photo,
      seen[n].box,
      float(scores[n]),
      seen[n].heat,
      {name: float(share[n]) for name, share in shares.items()},
      [_supporter(model, *pair) for pair in zip(rows[n], gains[n], strict=True) if pair[1] > 0],
    )
    for n in np.argsort(-scores, kind="stable")
  ]


def _revisit(
  model: Model, pool: pools.Pool, column: int, finds: Sequence[Find]
) -> list[_Revisited]:
  wanted = collections.defaultdict(list)
  for find in finds:
    wanted[find.photo].append(find)
  seen = {}
  for (number, photo, boxes, features), scores in searching.scored(
    model, pool.stream(wanted), [column]
  ):
    heat = windows.heat(boxes, scores[:, 0], photo.width, photo.height) if pool.is_bare else None
    for find in wanted[number]:
      rows = {name: values[find.candidate].copy() for name, values in features.items()}
      seen[find] = _Revisited(photo, tuple(boxes[find.candidate].tolist()), rows, heat)
  return [seen[find] for find in finds]


def _supporter(model: Model, row: int, gain: float) -> gallery.Supporter:
  thumbnail = model.sample.thumbnails[row] if model.sample.thumbnails else None
  return gallery.Supporter(
    str(model.sample.names[row]) or "unnamed", thumbnail or None, float(gain)
  )
