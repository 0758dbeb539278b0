"""Search on NYU Depth V2, beside OWL-ViT by name alone, with each source taken away in turn.

  python experiments/search_benchmark.py --data=NYU --similar=NYU/similar.csv --workdir=runs/search

The test pools are every third test photograph and all of them; examples come from the training
side. `--split=train` searches each third of the training scenes with examples from the others, and
is where settings are chosen: try one with `--set=regularization=0.5`. A first run describes every
photograph, and takes an hour or two on two cores.
"""

import collections
import dataclasses
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import app, flags

from comparative_sim import names, progress
from comparative_sim.data import parallel, reading, similarity
from comparative_sim.evaluation import boxes
from comparative_sim.features import cache, owlvit, picture
from comparative_sim.index import marks
from comparative_sim.search import engine, examples, indexing, proposals, truth
from comparative_sim.search.catalogue import Catalogue
from comparative_sim.search.query import NoLead, Query
from comparative_sim.search.searcher import Searcher

DATA = flags.DEFINE_string("data", None, "Annotated photographs with a split of their own.")
SIMILAR = flags.DEFINE_string("similar", None, "The similarity table.")
WORKDIR = flags.DEFINE_string("workdir", None, "Keeps the indexes.")
SPLIT = flags.DEFINE_enum("split", "test", ["test", "train"], "Which photographs are searched.")
PRESET = flags.DEFINE_enum("preset", "default", ["default", "quick"], "Of the indexes.")
POOLS = flags.DEFINE_list("pools", ["third", "all"], "Which test pools.")
SET = flags.DEFINE_multi_string("set", [], "KEY=VALUE: changes one of the search's settings.")

PEER, FULL = "OWL-ViT by name", "Name, likes and examples"
FOLDS = 3


class Variant(NamedTuple):
  name: bool = True
  likes: bool = True
  like_examples: bool = True
  own_examples: bool = True
  baseline2: bool = False


VARIANTS = {
  FULL: Variant(),
  "Without likes": Variant(likes=False),
  "Without examples of the likes": Variant(like_examples=False),
  "Without its own examples": Variant(own_examples=False),
  "Baseline 2's loss": Variant(baseline2=True),
  "Without the name": Variant(name=False),
  "Without the name or likes": Variant(name=False, likes=False),
  "Without the name or examples of the likes": Variant(name=False, like_examples=False),
  "Without the name, baseline 2's loss": Variant(name=False, baseline2=True),
}


@dataclasses.dataclass
class Pool:
  """An index of some photographs, with the truth about them and examples from others."""

  searcher: Searcher
  truth: truth.Truth
  examples: dict
  queries: list  # Of the table's categories that occur in it.


def read():
  """Returns the data set's photographs, and a query for each category of the table."""
  photos = reading.read(reading.DataSpec(Path(DATA.value)), need_images=False).photos
  table = similarity.read(Path(SIMILAR.value))
  general = ((c.name, c.aspects.get(similarity.GENERAL)) for c in table)
  queries = [Query(name, rows.similar) for name, rows in general if rows]
  return sorted(photos, key=lambda photo: photo.path.stem), queries


def pools(photos, queries, split):
  """Yields a title and the pools that are reported together under it."""
  training = [photo for photo in photos if photo.split != "test"]
  testing = [photo for photo in photos if photo.split == "test"]
  if split == "test":
    for name in POOLS.value:
      searched = testing[:: {"third": 3, "all": 1}[name]]
      yield f"{len(searched)} test photographs", [pool(name, searched, training, queries)]
    return
  # A scene's photographs have consecutive names, so whole runs of them go into a fold.
  runs = np.cumsum([photo.split == "test" for photo in photos])[[p.split != "test" for p in photos]]
  folds = [[] for _ in range(FOLDS)]
  for run in np.unique(runs):
    min(folds, key=len).extend(photo for photo, n in zip(training, runs, strict=True) if n == run)
  rests = [[photo for other in folds if other is not fold for photo in other] for fold in folds]
  made = [pool(f"fold{n}", folds[n], rests[n], queries) for n in range(FOLDS)]
  yield f"{FOLDS} folds of the training photographs", made


def pool(name, searched, others, queries):
  folder = Path(WORKDIR.value, name)
  folder.mkdir(parents=True, exist_ok=True)
  for photo in searched:
    if not (link := folder / photo.path.name).exists():
      link.symlink_to(photo.path.absolute())
  index = folder.with_name(f"{name}-{PRESET.value}.index")
  indexing.update(index, folder, PRESET.value)
  catalogue = Catalogue(index)
  searcher = Searcher(catalogue, proposals.stored(catalogue, None, None, None))
  changes = {key: json.loads(value) for key, value in (each.split("=") for each in SET.value)}
  searcher.settings = searcher.settings._replace(**changes)
  annotated = truth.of_photos(catalogue, searched)
  present = [query for query in queries if names.fold(query.category) in annotated.objects]
  likes = [name for query in present for name in query.like]
  found = examples.of_names(searcher.proposer, others, [q.category for q in present], likes)
  searcher.embed(present)
  return Pool(searcher, annotated, found, present)


def ours(pool, query, variant):
  """Returns photo AP and box AP, or NaN where the variant leaves nothing to go on."""
  asked = Query(query.category, query.like * variant.likes, use_name=variant.name)
  wanted = [query.category] * variant.own_examples + [*asked.like] * variant.like_examples
  given = {key: pool.examples[key] for key in map(names.fold, wanted) if key in pool.examples}
  pool.searcher.settings = pool.searcher.settings._replace(baseline2=variant.baseline2)
  try:
    return pool.searcher.measure(asked, given, pool.truth, compare=False).search[:2]
  except NoLead:
    return np.nan, np.nan


def peer(pool):
  """All of the detector's boxes at its own resolution, ranked by their logit for the name."""
  prompts = [t.format(q.category) for q in pool.queries for t in ("{}", "a photo of a {}")]
  texts = owlvit.embed_texts(owlvit.MODEL, prompts).reshape(len(pool.queries), 2, -1).sum(1)
  texts /= np.linalg.norm(texts, axis=1, keepdims=True)

  def detections(photo):
    pixels = picture.resized(picture.Picture(photo).pixels, 768, 768)
    return np.column_stack(owlvit.detect(owlvit.load_detector(owlvit.MODEL), pixels))

  def hits(entry):
    key = cache.key("all detections", marks.digest(entry.photo.path))
    found = cache.remember(key, lambda: detections(entry.photo))
    places = proposals.in_pixels(found[:, :4], (entry.photo.width, entry.photo.height))
    logits = (texts @ found[:, 4:-2].T + found[:, -2]) * found[:, -1]
    kept = (boxes.suppressed(places, row, engine.HITS_PER_PHOTO, 0.3) for row in logits)
    return [[(row[n], places[n]) for n in best] for row, best in zip(logits, kept, strict=True)]

  entries = pool.searcher.catalogue.page(0, -1, "")
  by_photo = list(progress.track(parallel.imap(hits, entries), "The peer", len(entries)))
  return [
    truth.measure(
      {entry.number: found[n] for entry, found in zip(entries, by_photo, strict=True)},
      pool.truth.objects[names.fold(query.category)],
    )[:2]
    for n, query in enumerate(pool.queries)
  ]


def cell(values, reference=None):
  """Means of photo AP and box AP [C, 2], or of their paired differences from a reference."""
  if np.isnan(values).all():
    return ""
  if reference is None:
    return " / ".join(f"{mean:.3f}" for mean in np.nanmean(values, 0))
  changes = (values - reference)[~np.isnan(values[:, 0])]
  errors = changes.std(0, ddof=1) / np.sqrt(len(changes))
  return " / ".join(f"{m:+.3f} ± {e:.3f}" for m, e in zip(changes.mean(0), errors, strict=True))


def report(title, group):
  results, has_examples = collections.defaultdict(list), []
  for each in group:
    results[PEER] += peer(each)
    has_examples += [names.fold(query.category) in each.examples for query in each.queries]
    for query in progress.track(each.queries, "Categories"):
      for row, variant in VARIANTS.items():
        results[row].append(ours(each, query, variant))
  some = np.array(has_examples)
  print(f"\n{title}. Photo AP / box AP, then the change from the second row, with paired errors.")
  print(f"| Method | No example ({sum(~some)}) | With examples ({sum(some)}) | Change | Change |")
  full = np.array(results[FULL])
  for row, values in results.items():
    cells = [cell(np.array(values)[which]) for which in (~some, some)]
    cells += [cell(np.array(values)[w], full[w]) * (row != FULL) for w in (~some, some)]
    print(f"| {row} | {' | '.join(cells)} |", flush=True)
  unnamed, alone = (np.array(results[f"Without the name{s}"]) for s in ("", " or likes"))
  print(f"Without the name, likes add {cell(unnamed[some], alone[some])} to examples.")


def main(_):
  for title, group in pools(*read(), SPLIT.value):
    report(title, group)


if __name__ == "__main__":
  flags.mark_flags_as_required([DATA, SIMILAR, WORKDIR])
  app.run(main)
