"""A simulated person marks 30 hits a category. How many photographs of it do they find?

  python experiments/search_feedback.py --data=NYU --similar=NYU/similar.csv --workdir=runs/search

It takes the flags and the indexes of search_benchmark.py. The person gives the name and the likes,
but no example. As on the review page, they judge eight hits a round, one a photograph. A hit is
right if it overlaps a region of the category, and similar if it overlaps one of a like. A category
is hard if the name alone gives it a photo AP under 0.3.
"""

import numpy as np
import search_benchmark as benchmark
from absl import app, flags

from comparative_sim import names, progress
from comparative_sim.evaluation import boxes
from comparative_sim.index import marks
from comparative_sim.search import engine, ledger, query

MARKS, ROUND = 30, 8
LEAST_PHOTOGRAPHS = 3  # With fewer, there is little left to find after the first.
OVERLAP = 0.3  # IoU. A person accepts a box that needs some fixing.
HARD = 0.3
WAYS = ("Learning", "Learning, with no mark called similar", "No learning", "The name alone")


def finds(pool, asked, way):
  searcher, snapshot = pool.searcher, pool.searcher.snapshot()
  words, judged = searcher.words(asked), []

  def overlaps(entry, box, name):
    places = pool.truth.objects.get(names.fold(name), {}).get(entry.number)
    return places is not None and boxes.iou(places, box).max() >= OVERLAP

  while len(judged) < MARKS:
    evidence = searcher.evidence(asked, {}, judged if way in WAYS[:2] else [], snapshot)
    scorer = searcher.scorer(asked, words, evidence, snapshot)
    if way == WAYS[3]:
      scorer = query.name_alone(words.name, snapshot.background)
    marked = [each.mark for each in judged]
    count = min(ROUND, MARKS - len(judged))
    ranked = snapshot.photographs(scorer, count)
    for _, scored, number, _ in engine.best(ranked, count, engine.best_box, marked):
      (entry,) = searcher.catalogue.entries("digest", [scored.digest])[scored.digest]
      box, verdict = scored.boxes[number], marks.WRONG
      if overlaps(entry, box, asked.category):
        verdict = marks.RIGHT
      elif way == WAYS[0] and any(overlaps(entry, box, like) for like in asked.like):
        verdict = marks.SIMILAR
      mark = marks.Mark(asked.category, "-", None, tuple(box), verdict, digest=entry.digest)
      judged.append(ledger.Judged(mark, snapshot.rows[entry.rows][number].tobytes()))
  return len({each.mark.digest for each in judged if each.mark.verdict == marks.RIGHT})


def report(title, group):
  found, present, is_hard = [], [], []
  for pool in group:
    for asked in progress.track(pool.queries, "Categories"):
      if len(pool.truth.objects[names.fold(asked.category)]) >= LEAST_PHOTOGRAPHS:
        measured = pool.searcher.measure(asked, {}, pool.truth)
        found.append([finds(pool, asked, way) for way in WAYS])
        present.append(measured.photographs)
        is_hard.append(measured.name_alone.photo_ap < HARD)
  found, present, is_hard = map(np.array, (found, present, is_hard))
  print(f"\n{title}. Mean finds, and the change from the first column with its paired error.")
  print(f"| Categories | To be found | {' | '.join(WAYS)} |")
  for name, which in (("Easy", ~is_hard), ("Hard", is_hard)):
    changes = found[which] - found[which, :1]
    errors = changes.std(0, ddof=1) / np.sqrt(which.sum())
    cells = [
      f"{mean:.2f}" + f" ({change:+.2f} ± {error:.2f})" * bool(n)
      for n, (mean, change, error) in enumerate(
        zip(found[which].mean(0), changes.mean(0), errors, strict=True)
      )
    ]
    print(f"| {name} ({which.sum()}) | {present[which].mean():.1f} | {' | '.join(cells)} |")


def main(_):
  for title, group in benchmark.pools(*benchmark.read(), benchmark.SPLIT.value):
    report(title, group)


if __name__ == "__main__":
  flags.mark_flags_as_required([benchmark.DATA, benchmark.SIMILAR, benchmark.WORKDIR])
  flags.set_default(benchmark.POOLS, ["all"])
  app.run(main)
