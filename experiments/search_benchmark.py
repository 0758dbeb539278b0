"""Search on species, small species and rooms, beside two peers, with each source taken away.

  python experiments/search_benchmark.py --flowers=FLOWERS --small=SMALL --nyu=NYU --workdir=runs/s

Give any of the three. `--split=tune` uses the photographs on which settings may be chosen. A first
run describes every photograph, which takes about an hour on two cores.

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
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import app, flags

import comparative_sim as cs
from comparative_sim import configuration, names, progress
from comparative_sim.annotations import reading, similarity
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.features import cache, columns, owlvit, picture, proposers
from comparative_sim.index import truth
from comparative_sim.photos import parallel
from comparative_sim.search import evidence, measuring, ranking, selection

FLOWERS = flags.DEFINE_string("flowers", None, "The species.")
SMALL = flags.DEFINE_string("small", None, "The small species. It needs --flowers, for the likes.")
NYU = flags.DEFINE_string("nyu", None, "The rooms.")
WORKDIR = flags.DEFINE_string("workdir", None, "Keeps the indexes.", required=True)
SPLIT = flags.DEFINE_enum("split", "test", ["test", "tune"], "Which photographs are searched.")
PRESET = flags.DEFINE_enum("preset", "default", ["default", "quick", "whole"], "Of the indexes.")
POOLS = flags.DEFINE_list("pools", "species,small,rooms,all_rooms", "Also: misled, thinned.")
ROWS = flags.DEFINE_list("rows", None, "Only the rows whose titles begin with one of these.")
SET = flags.DEFINE_multi_string("set", [], "search.KEY=VALUE: changes a setting.")

SIGLIP, OWLVIT, ALONE = "SigLIP 2 by name", "OWL-ViT by name", "Name and likes, one by one"
WEAK = 0.3  # A name is weak if SigLIP 2's photo AP for it is less.
ROUNDS, MARKS_A_ROUND = 3, 8


class Variant(NamedTuple):
  table: bool = False  # The other categories are rivals.
  name: bool = True
  likes: bool = True
  examples: bool | None = None  # None: only in rooms, where the training side has them.
  settings: tuple = ()


BASELINE2 = tuple((f"search.{level}.baseline2", True) for level in ("views", "boxes"))
VARIANTS = {
  ALONE: Variant(),
  "As a table": Variant(table=True),
  "Without likes": Variant(likes=False),
  "Without likes, as a table": Variant(table=True, likes=False),
  "Without the name": Variant(name=False),
  "Without the views": Variant(settings=(("search.view_weight", 0), ("search.clear_weight", 0))),
  "Without the crops": Variant(settings=(("search.crop_cost", 50),)),
  "Without examples": Variant(examples=False),
  "With examples": Variant(examples=True),
  "With examples, as a table": Variant(table=True, examples=True),
  "With examples, baseline 2's loss": Variant(examples=True, settings=BASELINE2),
}


@dataclasses.dataclass
class Pool:
  """An index, the truth about it, and the table's categories that occur in it."""

  index: cs.Index
  objects: dict
  queries: list
  source: object  # Of examples.
  is_rooms: bool = False

  @classmethod
  def of(cls, name, photos, table, source=None, is_rooms=False):
    folder = Path(WORKDIR.value, name)
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
      if not (link := folder / photo.path.name).exists():
        link.symlink_to(photo.path.absolute())
    index = cs.Index.build(folder, f"{folder}-{PRESET.value}.index", preset=PRESET.value)
    objects = truth.of_photos(index, photos).objects
    rows = ((row.name, row.aspects.get(similarity.GENERAL)) for row in similarity.read(table))
    queries = [cs.Query(n, row.similar) for n, row in rows if row and names.fold(n) in objects]
    return cls(index, objects, queries, source, is_rooms)

  @functools.cached_property
  def examples(self):
    """In rooms, those of the training side. Of a species, one, and none of its likes."""
    config = settings() if self.is_rooms else settings(("search.examples", 1))
    asked = self.queries if self.is_rooms else [cs.Query(q.category) for q in self.queries]
    return evidence.examples(self.index.networks, self.source, asked, config)

  def objects_of(self, query):
    return self.objects[names.fold(query.category)]


def settings(*changes):
  typed = (each.split("=") for each in SET.value)
  return cs.get_config(**{k: configuration.parse(v) for k, v in typed} | dict(changes)).search


def ours(pool, variant):
  """Returns photo AP and box AP [C, 2]."""
  asked = [
    cs.Query(q.category, q.like * variant.likes, use_name=variant.name) for q in pool.queries
  ]
  has_examples = pool.is_rooms if variant.examples is None else variant.examples
  searches = pool.index.learn_under(
    [settings(*variant.settings)],
    asked,
    pool.examples if has_examples else {},
    are_rivals=variant.table,
  )
  return np.array([measuring.of_search(s, pool.objects_of(s.query))[:2] for (s,) in searches])


def siglip_scores(pool):
  """Returns the cosines [C, P] of the whole photographs with "a photo of a NAME."."""
  snapshot = pool.index.snapshot()
  (column,) = (each for each in snapshot.networks.columns if each.reads_text and not each.of_boxes)
  part = snapshot.parts[column.part(columns.WHOLE)]
  texts = [f"a photo of a {query.category}." for query in pool.queries]
  vectors = columns.dequantised(part.records[part.starts])
  return snapshot.networks.embed_texts(column, texts) @ vectors.T


def siglip(pool):
  numbers = pool.index.snapshot().numbers
  none = np.zeros((len(numbers), 1, 4))
  pairs = zip(pool.queries, siglip_scores(pool), strict=True)
  kind = selection.DETECTIONS
  return np.array(
    [measuring.measure(numbers, none, s[:, None], pool.objects_of(q), kind)[:2] for q, s in pairs]
  )


def owl(pool):
  """All of the detector's boxes at its own resolution, ranked by their logit for the name."""
  prompts = [t.format(q.category) for q in pool.queries for t in proposers.TEMPLATES]
  texts = owlvit.embed_texts(owlvit.MODEL, prompts).reshape(len(pool.queries), 2, -1).sum(1)
  texts /= np.linalg.norm(texts, axis=1, keepdims=True)

  def detections(photo):
    pixels = picture.resized(picture.Picture(photo).pixels, 768, 768)
    return np.column_stack(owlvit.detect(owlvit.load_detector(owlvit.MODEL), pixels))

  def scored(each):
    key = cache.key("all detections", each.digest)
    found = cache.remember(key, lambda: detections(each.photo))
    places = proposers.in_pixels(found[:, :4], (each.photo.width, each.photo.height))
    return places, (texts @ found[:, 4:-2].T + found[:, -2]) * found[:, -1]

  def peaks(boxes, scores):
    kept = geometry.suppressed(boxes, scores, selection.HITS_PER_PHOTO, 0.3)
    return [(scores[n], n, boxes[n]) for n in kept]

  snapshot = pool.index.snapshot()
  found = parallel.imap(scored, snapshot.photographs(range(len(snapshot))))
  boxes, logits = map(np.array, zip(*progress.track(found, OWLVIT, len(snapshot)), strict=True))
  kind = selection.DETECTIONS._replace(peaks=peaks)
  return np.array(
    [
      measuring.measure(snapshot.numbers, boxes, logits[:, n], pool.objects_of(query), kind)[:2]
      for n, query in enumerate(pool.queries)
    ]
  )


def found_by_marking(pool, meant, tells_similar, config, query=None):
  """Returns the share of the photographs of what is `meant` that three rounds of marks find."""
  index, found, query = pool.index, set(), query or meant
  index.ask(query)
  try:
    for _ in range(ROUNDS):
      (search,) = next(index.learn_under([config], [query], {}))
      everything = np.ones(len(search.snapshot), bool)
      for hit in ranking.ranking(search, MARKS_A_ROUND, everything).hits:
        number = index.photograph(hit.digest).number
        is_like = any(number in pool.objects.get(names.fold(like), ()) for like in meant.like)
        verdict = "similar" if is_like and tells_similar else "wrong"
        if number in pool.objects_of(meant):
          verdict, found = "right", found | {number}
        index.mark(query.category, hit.digest, hit.box, verdict)
  finally:
    index.forget(query.category)
  return len(found) / len(pool.objects_of(meant))


def cell(values, reference=None):
  """Means of photo AP and box AP [C, 2], or of their paired differences from a reference."""
  changes = values - (0 if reference is None else reference)
  columns = [column for column in changes.T if len(column) and not np.isnan(column).any()]
  if reference is None:
    return " / ".join(f"{column.mean():.3f}" for column in columns)
  return " / ".join(f"{c.mean():+.3f} ± {c.std(ddof=1) / len(c) ** 0.5:.3f}" for c in columns)


def is_wanted(title):
  return not ROWS.value or title.startswith(tuple(ROWS.value))


def report(title, pool):
  results = {SIGLIP: siglip(pool), ALONE: ours(pool, VARIANTS[ALONE])}
  if pool.is_rooms:
    some = np.array([names.fold(query.category) in pool.examples for query in pool.queries])
    groups = {"No example": ~some, "With examples": some}
  else:
    weak = results[SIGLIP][:, 0] < WEAK
    groups = {"All": weak | True, "Weak names": weak, "Other names": ~weak}
  print(f"\n{title}. Photo AP / box AP, then the paired change from {ALONE!r}.")
  heads = [f"{name} ({which.sum()})" for name, which in groups.items()]
  print(f"| Method | {' | '.join(heads)} |{' Change |' * len(groups)}")
  needless = "With examples" if pool.is_rooms else "Without examples"
  for row in (SIGLIP, OWLVIT, *VARIANTS):
    if is_wanted(row) and row != needless and (pool.source or not row.startswith("With ex")):
      if row not in results:
        results[row] = owl(pool) if row == OWLVIT else ours(pool, VARIANTS[row])
      cells = [cell(results[row][which]) for which in groups.values()]
      cells += [cell(results[row][w], results[ALONE][w]) * (row != ALONE) for w in groups.values()]
      print(f"| {row} | {' | '.join(cells)} |", flush=True)
  return groups


def report_marking(pool, is_weak):
  weak = [query for query, each in zip(pool.queries, is_weak, strict=True) if each]
  numbers, count = pool.index.snapshot().numbers, ROUNDS * MARKS_A_ROUND
  firsts = numbers[np.argsort(-siglip_scores(pool)[is_weak])[:, :count]]
  peer = [np.isin([*pool.objects_of(q)], own).mean() for q, own in zip(weak, firsts, strict=True)]
  print(f"\nShare of a weak name's photographs that are found in {count} marks:")
  print(f"| {SIGLIP} | {np.mean(peer):.3f} |")
  rows = {
    "Marks of right and wrong": (False, settings()),
    "Marks of right, similar and wrong": (True, settings()),
    "Marks of all three, baseline 2's loss": (True, settings(*BASELINE2)),
  }
  for row in filter(is_wanted, rows):
    print_shares(row, [found_by_marking(pool, query, *rows[row]) for query in weak])


def report_misled(pool):
  """Every second species is sought under a name that means another."""
  meant = pool.queries[::2]
  by_a_like = [cs.Query(query.like[0]) for query in meant]
  strangers = meant[7:] + meant[:7]
  with_likes = [cs.Query(b.category, a.like) for a, b in zip(meant, strangers, strict=True)]
  rows = {
    "A like's name; marks of right and wrong": (False, by_a_like),
    "A like's name; marks of right, similar and wrong": (True, by_a_like),
    "A stranger's name, with the true likes": (True, with_likes),
    "No name, with the true likes": (True, [cs.Query("x", q.like, use_name=False) for q in meant]),
  }
  print(f"\nShare of the photographs that are found under a misleading name ({len(meant)}):")
  for row in filter(is_wanted, rows):
    tells_similar, asked = rows[row]
    pairs = zip(meant, asked, strict=True)
    print_shares(row, [found_by_marking(pool, a, tells_similar, settings(), b) for a, b in pairs])


def print_shares(title, shares):
  error = np.std(shares, ddof=1) / len(shares) ** 0.5
  print(f"| {title} | {np.mean(shares):.3f} ± {error:.3f} |", flush=True)


def thinned(photos, table):
  """Yields pools with fewer photographs, each with the categories that it is a test of."""
  by_name = {}
  for photo in photos:
    by_name.setdefault(photo.regions[0].name, []).append(photo)
  likes = {row.name: row.aspects[similarity.GENERAL].similar for row in similarity.read(table)}
  half = list(by_name)[::2]
  absent = {like for name in list(by_name)[::4] for like in likes[name]}
  common = sorted(by_name, key=lambda name: -len(by_name[name]))[:10]
  kept = {
    "one photograph of each": (dict.fromkeys(by_name, 1), list(by_name)),
    "one photograph among many": (dict.fromkeys(half, 1), half),
    "many photographs among few": ({name: 1 for name in by_name if name not in common}, common),
    "no like": (dict.fromkeys(absent, 0), [n for n in by_name if absent.issuperset(likes[n])]),
  }
  for title, (counts, tested) in kept.items():
    some = [photo for name, own in by_name.items() for photo in own[: counts.get(name)]]
    pool = Pool.of(f"{SPLIT.value}-{title.replace(' ', '-')}", some, table)
    yield (
      title,
      dataclasses.replace(pool, queries=[q for q in pool.queries if q.category in tested]),
    )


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


def main(_):
  split, wanted = SPLIT.value, POOLS.value
  if FLOWERS.value:
    flowers = Path(FLOWERS.value)
    photos, table = read(flowers / f"{split}.csv", flowers / split), flowers / "similar.csv"
    if "species" in wanted:
      pool = Pool.of(f"{split}-species", photos, table, flowers / "examples")
      report_marking(pool, report("Species", pool)["Weak names"])
    if "misled" in wanted:
      report_misled(Pool.of(f"{split}-species", photos, table))
    for title, pool in thinned(photos, table) if "thinned" in wanted else ():
      report(f"Species, {title}", pool)
    if SMALL.value and "small" in wanted:
      photos = read(Path(SMALL.value, "boxes.csv"), Path(SMALL.value, "photos"))
      report("Small species", Pool.of(f"{split}-small", photos, table))
  if NYU.value:
    nyu = Path(NYU.value) if split == "test" else training_side(Path(NYU.value))
    photos = [photo for photo in read(nyu) if photo.split == "test"]
    for name, searched in (("rooms", photos[::3]), ("all_rooms", photos)):
      if name in wanted:
        table = Path(NYU.value, "similar.csv")
        pool = Pool.of(f"{split}-{name}", searched, table, reading.DataSpec(nyu), is_rooms=True)
        report(f"Rooms, {len(searched)} photographs", pool)


if __name__ == "__main__":
  app.run(main)
