"""Search on camera traps, species, small species and rooms, beside a search box.

  python experiments/search_benchmark.py --traps=TRAPS --flowers=FLOWERS --small=SMALL --nyu=NYU \
    --workdir=runs/s

Give any of the four. `--split=tune` uses the photographs on which settings may be chosen. A first
run describes every photograph, which takes about half an hour on two cores.

TRAPS holds the folders `netherlands`, `california` (both for tuning) and `panama`, each with the
tables `NAME.csv` of image, name and visit and `NAME_similar.csv`. The first and last are the first
five frames of some sequences of Missouri Camera Traps (Zhang, He, Cao and Cao, 2016). The second is
one camera of North American Camera Trap Images (Tabak et al., 2019). LILA BC publishes both.

FLOWERS is the Oxford 102 Category Flower Dataset (Nilsback and Zisserman, 2008), from
https://www.robots.ox.ac.uk/~vgg/data/flowers/102/, in the split and with the names of
https://github.com/udacity/aipnd-project. It holds `tune/` (that split's `valid`) and `test/`, the
tables `tune.csv` and `test.csv` of image and name, `examples/NAME/` from `train`, and
`similar.csv`.

SMALL holds `photos/` and `boxes.csv`. Each flower of every third species is shrunk to 256 pixels,
and pasted at random into one of NYU's training photographs, enlarged to 1280 x 960.

NYU is the labelled part of NYU Depth V2 (Silberman, Hoiem, Kohli and Fergus, 2012), from
https://cs.nyu.edu/~fergus/datasets/nyu_depth_v2.html, as label maps with the official split, and a
`similar.csv`. Examples come from its training side.
"""

import dataclasses
import functools
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import app, flags
from comparative_sim.configs.index import MODELS
from scipy import special

import comparative_sim as cs
from comparative_sim import configuration, names
from comparative_sim.annotations import reading, similarity
from comparative_sim.evaluation import metrics
from comparative_sim.features import columns, siglip
from comparative_sim.index import truth
from comparative_sim.search import measuring, retrieval

TRAPS = flags.DEFINE_string("traps", None, "The camera traps.")
FLOWERS = flags.DEFINE_string("flowers", None, "The species.")
SMALL = flags.DEFINE_string("small", None, "The small species. It needs --flowers, for the likes.")
NYU = flags.DEFINE_string("nyu", None, "The rooms.")
WORKDIR = flags.DEFINE_string("workdir", None, "Keeps the indexes.", required=True)
SPLIT = flags.DEFINE_enum("split", "test", ["test", "tune"], "Which photographs are searched.")
POOLS = flags.DEFINE_list("pools", "traps,species,small,rooms", "Also: all_rooms.")
ROWS = flags.DEFINE_list("rows", None, "Only the rows whose titles begin with one of these.")
SET = flags.DEFINE_multi_string("set", [], "search.KEY=VALUE: changes a setting.")

PEER, SOFTMAX, ALONE = "SigLIP 2 by name", "SigLIP 2, softmax", "Name and likes"
WEAK = 0.3  # A name is weak if SigLIP 2's photo AP for it is less.
ROUNDS, MARKS_A_ROUND = 3, 8
OUTNUMBERED = 4
MEANINGLESS = ("tasson", "species 17", "morph 3", "unknown species", "mystery beast")


class Variant(NamedTuple):
  table: bool = False  # The other categories are rivals.
  name: bool = True
  likes: bool = True
  example: bool = False  # One of each species. Rooms always have those of the training side.
  settings: tuple = ()


NO_ALPHA, BASELINE2 = (("search.A", 0),), (("search.baseline2", True),)
VARIANTS = {
  ALONE: Variant(),
  "As a table": Variant(table=True),
  "Without likes": Variant(likes=False),
  "Without likes, as a table": Variant(table=True, likes=False),
  "Without the name": Variant(name=False),
  "Alpha at 0": Variant(settings=NO_ALPHA),
  "Alpha at 0, as a table": Variant(table=True, settings=NO_ALPHA),
  "Alpha at 0, without the name": Variant(name=False, settings=NO_ALPHA),
  "Baseline 2": Variant(settings=BASELINE2),
  "Baseline 2, as a table": Variant(table=True, settings=BASELINE2),
  "Baseline 2, without the name": Variant(name=False, settings=BASELINE2),
  "With an example": Variant(example=True),
}


@dataclasses.dataclass
class Pool:
  """An index, the truth about it, and the table's categories that occur in it."""

  title: str
  index: cs.Index
  objects: dict
  queries: list
  source: object = None  # Of examples.
  kind: str = "species"  # Or "trap", whose visits are ranked, or "rooms".

  @classmethod
  def of(cls, name, photos, table, source=None, kind="species", folder=None):
    if not folder:
      (folder := Path(WORKDIR.value, name)).mkdir(parents=True, exist_ok=True)
      for photo in photos:
        if not (link := folder / photo.path.name).exists():
          link.symlink_to(photo.path.absolute())
    index = cs.Index.build(folder, Path(WORKDIR.value, f"{name}-default.index"))
    objects = truth.of_photos(index, photos).objects
    rows = ((row.name, row.aspects.get(similarity.GENERAL)) for row in similarity.read(table))
    queries = [cs.Query(n, row.similar) for n, row in rows if row and names.fold(n) in objects]
    return cls(name, index, objects, queries, source, kind)

  def objects_of(self, query):
    return self.objects[names.fold(query.category)]

  def photo_ap(self, query, positions, scores):
    """Of the photographs at some `positions` [P] or, on a trap, of their visits."""
    snapshot = self.index.snapshot()
    ranked = (snapshot.events if self.kind == "trap" else snapshot.numbers)[positions]
    best, owners = np.full(len(set(ranked)), -np.inf), np.unique(ranked, return_inverse=True)[1]
    np.maximum.at(best, owners, scores)
    is_right = np.isin(snapshot.numbers[positions], list(self.objects_of(query)))
    return metrics.ranking(best, np.unique(owners[is_right])).average_precision()

  @functools.cached_property
  def search_box(self):
    """SigLIP 2's log odds [C, P] of the whole photographs for "a photo of a NAME."."""
    index = self.index
    if self.kind == "trap":  # A burst's frames share their vectors in ours.
      path = Path(WORKDIR.value, f"{self.title}-whole.index")
      index = cs.Index.build(index.root, path, preset="whole")
    snapshot, ours = index.snapshot(), self.index.snapshot()
    (column,) = (c for c in snapshot.networks.columns if c.reads_text and not c.of_boxes)
    part, (scale, offset) = snapshot.parts[column.part("whole")], index.networks.calibration(column)
    numbers = [index.photograph(each.digest).number for each in ours.photographs(range(len(ours)))]
    vectors = columns.dequantised(part.records[part.starts[snapshot.positions(numbers)]])
    prompts = [f"a photo of a {query.category}." for query in self.queries]
    texts = siglip.embed_texts(siglip.load_text_tower(MODELS["siglip"]), prompts)
    return scale * texts @ vectors.T + offset


def settings(*changes):
  typed = (each.split("=") for each in SET.value)
  return {key: configuration.parse(value) for key, value in typed} | dict(changes)


def ours(pool, variant):
  """Returns photo AP and box AP [C, 2]."""
  asked = [
    cs.Query(q.category, q.like * variant.likes, use_name=variant.name) for q in pool.queries
  ]
  how = {"config": settings(*variant.settings), "alone": not variant.table}
  if variant.example:
    how["config"]["search.examples"] = 1
    learned = (pool.index.learn([q], examples=pool.source / q.category, **how)[0] for q in asked)
  else:
    learned = pool.index.learn(asked, examples=pool.source if pool.kind == "rooms" else None, **how)
  return np.array([measured(pool, search) for search in learned])


def measured(pool, search, query=None):
  """The truth is that of the search's own query, unless another is given."""
  query = query or search.query
  if pool.kind != "trap":
    return measuring.of_search(search, pool.objects_of(query))[:2]
  found = retrieval.scored(search, np.flatnonzero(search.searchable))
  return pool.photo_ap(query, found.positions, found.scores.max(1)), np.nan


def peer(pool, is_table):
  scores = special.log_softmax(pool.search_box, 0) if is_table else pool.search_box
  pairs = zip(pool.queries, scores, strict=True)
  return np.array([(pool.photo_ap(q, np.arange(len(own)), own), np.nan) for q, own in pairs])


def found_by_marking(pool, query, config):
  """Returns the share of a category's photographs that three rounds of marks find."""
  index, found = pool.index, set()
  index.ask(query)
  try:
    for _ in range(ROUNDS):
      for hit in index.search(query.category, top=MARKS_A_ROUND, config=config).hits:
        number = index.photograph(hit.digest).number
        is_like = any(number in pool.objects.get(names.fold(like), ()) for like in query.like)
        verdict = "similar" if is_like else "wrong"
        if number in pool.objects_of(query):
          verdict, found = "right", found | {number}
        index.mark(query.category, hit.digest, hit.box, verdict)
  finally:
    index.forget(query.category)
  return len(found) / len(pool.objects_of(query))


def outnumbered(pool, folder):
  """Yields a pool for each category, in which its likes have four times as many visits.

  Its likes are the two other categories whose names are nearest to its own.
  """
  snapshot, listed = pool.index.snapshot(), [query.category for query in pool.queries]
  (column,) = (c for c in snapshot.networks.columns if c.reads_text and not c.of_boxes)
  texts, random = snapshot.networks.embed_texts(column, listed), np.random.default_rng(0)
  visits = [
    np.unique(snapshot.events[snapshot.positions(pool.objects_of(q))]) for q in pool.queries
  ]
  for number, name in enumerate(listed):
    likes = np.argsort(-texts @ texts[number])[1:3]
    kept = max(1, sum(len(visits[like]) for like in likes) // OUTNUMBERED)
    dropped = np.isin(snapshot.events, random.permutation(visits[number])[kept:])
    index = cs.Index(shutil.copytree(pool.index.path, Path(folder, pool.title, name)))
    with index._catalogue.writing() as database:
      gone = zip(snapshot.numbers[dropped].tolist())
      database.executemany("DELETE FROM files WHERE photograph = ?", gone)
    query = cs.Query(name, [listed[like] for like in likes])
    yield dataclasses.replace(pool, index=index, queries=[query])


def cost_of_likes(pool, *changes, table=False):
  """Returns the photo AP [C] that each category loses by its likes."""
  variants = (Variant(table, likes=likes, settings=changes) for likes in (False, True))
  return np.subtract(*(ours(pool, variant) for variant in variants))[:, 0]


def renamed(pool, name):
  """Returns the photo AP [C] of each category's likes under another name."""
  searches = pool.index.learn(
    [cs.Query(name, query.like) for query in pool.queries], config=settings(), alone=True
  )
  pairs = zip(searches, pool.queries, strict=True)
  return np.array([measured(pool, search, query)[0] for search, query in pairs])


def cell(values, reference=None):
  """Means of photo AP and box AP [C, 2], or of their paired differences from a reference."""
  changes = values - (0 if reference is None else reference)
  columns = [column for column in changes.T if len(column) and not np.isnan(column).any()]
  if reference is None:
    return " / ".join(f"{column.mean():.3f}" for column in columns)
  return " / ".join(f"{c.mean():+.3f} ± {c.std(ddof=1) / len(c) ** 0.5:.3f}" for c in columns)


def is_wanted(title):
  return not ROWS.value or title.startswith(tuple(ROWS.value))


def groups_of(pool):
  """Returns masks [C] of the categories that are reported together."""
  if pool.kind == "rooms":
    photos = reading.read(pool.source, need_images=False).photos
    trained = {names.fold(r.name) for p in photos if p.split != "test" for r in p.regions}
    some = np.array([names.fold(query.category) in trained for query in pool.queries])
    return {"No example": ~some, "With examples": some}
  everything = {"All": np.ones(len(pool.queries), bool)}
  return everything | ({"Weak names": peer(pool, False)[:, 0] < WEAK} if pool.source else {})


def report(pool):
  groups, results = groups_of(pool), {ALONE: ours(pool, VARIANTS[ALONE])}
  print(f"\n{pool.title}. Photo AP / box AP, then the paired change from {ALONE!r}.")
  heads = [f"{name} ({which.sum()})" for name, which in groups.items()]
  print(f"| Method | {' | '.join(heads)} |{' Change |' * len(groups)}")
  for row in filter(is_wanted, (PEER, SOFTMAX, *VARIANTS)):
    if row not in VARIANTS:
      results[row] = peer(pool, row == SOFTMAX)
    elif VARIANTS[row].example and "Weak names" not in groups:
      continue
    elif row != ALONE:
      results[row] = ours(pool, VARIANTS[row])
    cells = [cell(results[row][which]) for which in groups.values()]
    cells += [cell(results[row][w], results[ALONE][w]) * (row != ALONE) for w in groups.values()]
    print(f"| {row} | {' | '.join(cells)} |", flush=True)
  if pool.kind == "trap" and is_wanted("Cost"):
    with tempfile.TemporaryDirectory() as folder:
      costs = {
        "alone": cost_of_likes(pool),
        "as a table": cost_of_likes(pool, table=True),
        "outnumbered": np.concatenate([*map(cost_of_likes, outnumbered(pool, folder))]),
      }
    for how, each in costs.items():
      print(f"Cost of likes, {how}: {each.mean():+.3f} on average, and {each.max():.3f} at most.")
  if pool.kind == "trap" and is_wanted("Meaningless"):
    listed = (f"{name} {renamed(pool, name).mean():.3f}" for name in MEANINGLESS)
    print("Meaningless names, with the likes:", "; ".join(listed))
  if "Weak names" in groups:
    report_marking(pool, groups["Weak names"])


def report_marking(pool, is_weak):
  weak = [query for query, each in zip(pool.queries, is_weak, strict=True) if each]
  numbers, count = pool.index.snapshot().numbers, ROUNDS * MARKS_A_ROUND
  firsts = numbers[np.argsort(-pool.search_box[is_weak])[:, :count]]
  pairs = zip(weak, firsts, strict=True)
  print(f"\nShare of a weak name's photographs that are found in {count} marks:")
  print_shares(PEER, [np.isin([*pool.objects_of(query)], own).mean() for query, own in pairs])
  rows = {"Marks": (), "Marks, alpha at 0": NO_ALPHA, "Marks, baseline 2": BASELINE2}
  for row in filter(is_wanted, rows):
    print_shares(row, [found_by_marking(pool, query, settings(*rows[row])) for query in weak])


def print_shares(title, shares):
  error = np.std(shares, ddof=1) / len(shares) ** 0.5
  print(f"| {title} | {np.mean(shares):.3f} ± {error:.3f} |", flush=True)


def read(path, images=None):
  photos = reading.read(reading.DataSpec(Path(path), images=images), need_images=False).photos
  return sorted(photos, key=lambda photo: photo.path.stem)


def training_side(nyu):
  """Returns a folder of NYU's training photographs, split again into examples and a pool."""
  folder, stems = Path(WORKDIR.value, "nyu-training"), (nyu / "train.txt").read_text().split()
  for path in (nyu / "names.txt", *nyu.glob("images/*"), *nyu.glob("labels/*")):
    link = folder / path.relative_to(nyu)
    if path.stem in (*stems, "names") and not link.exists():
      link.parent.mkdir(parents=True, exist_ok=True)
      link.symlink_to(path.absolute())
  for side, name in enumerate(("train.txt", "test.txt")):
    # Neighbours show the same room, so they are kept together.
    own = [stem for number, stem in enumerate(stems) if number // 25 % 2 == side]
    (folder / name).write_text("\n".join(own))
  return folder


def pools(split):
  """Yields those that the flags ask for."""
  wanted = POOLS.value
  if TRAPS.value and "traps" in wanted:
    for name in ["panama"] if split == "test" else ["netherlands", "california"]:
      folder, table = Path(TRAPS.value, name), Path(TRAPS.value, f"{name}_similar.csv")
      yield Pool.of(name, read(folder.with_suffix(".csv"), folder), table, None, "trap", folder)
  if FLOWERS.value:
    flowers, table = Path(FLOWERS.value), Path(FLOWERS.value, "similar.csv")
    if "species" in wanted:
      photos = read(flowers / f"{split}.csv", flowers / split)
      yield Pool.of(f"{split}-species", photos, table, flowers / "examples")
    if SMALL.value and "small" in wanted:
      photos = read(Path(SMALL.value, "boxes.csv"), Path(SMALL.value, "photos"))
      yield Pool.of(f"{split}-small", photos, table)
  if NYU.value:
    nyu = Path(NYU.value) if split == "test" else training_side(Path(NYU.value))
    photos = [photo for photo in read(nyu) if photo.split == "test"]
    for name, searched in (("rooms", photos[::3]), ("all_rooms", photos)):
      if name in wanted:
        table = Path(NYU.value, "similar.csv")
        yield Pool.of(f"{split}-{name}", searched, table, reading.DataSpec(nyu), "rooms")


def main(_):
  for pool in pools(SPLIT.value):
    report(pool)


if __name__ == "__main__":
  app.run(main)
