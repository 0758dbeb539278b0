"""Labels and counts from a model that a simulated user taught elsewhere, beside two peers.

  python experiments/label_benchmark.py --flowers=FLOWERS --nyu=NYU --workdir=runs/s

The data, the workdir and --preset are as for search_benchmark.py. The user gives each category's
name and likes, and marks three rounds of eight hits in the `tune` pool. The model is exported, and
labels the `test` pool. `--split=tune` never opens that pool: it cross-validates the labeller and
the peer's settings within `tune`. With --large, an index from search_speed.py is labelled too.
"""

import itertools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import search_benchmark as shared
from absl import app, flags
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

import comparative_sim as cs
from comparative_sim import names
from comparative_sim.evaluation import boxes as geometry
from comparative_sim.index.collection import Change
from comparative_sim.index.marks import Mark
from comparative_sim.label import classifier, credit, judging
from comparative_sim.search import learner

STEPS = flags.DEFINE_list(
  "steps", ["labels", "counts", "home"], "What to measure. `home` counts in the marked pool."
)
LARGE = flags.DEFINE_string("large", None, "Times `label` of 20 categories on this index.")
FIGURE = flags.DEFINE_string("figure", None, "Draws the reliability diagram into this file.")

FOLDS, DRAWS, TIMED = 8, 30, 20
RIGHT_IOU = 0.3  # From which the user accepts a box in a room.
BINS = (0, 0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1)
HEAD = "| Method | Mean F1 | Precision | No `yes` if absent | `yes` | Unsure | Present among `no` |"


class Peer(NamedTuple):
  """Logistic regression on a view's appearance and on the name's score of it."""

  c: float
  name_weight: float
  background: int  # Random views that count as wrong marks.
  class_weight: str | None
  threshold: float = 0.5


GRID = [
  *itertools.product((3, 30, 1000), (0, 0.03, 0.1), (0, 64), (None, "balanced")),
  *itertools.product((30,), (0.2, 0.3, 0.5), (64,), ("balanced",)),
  (3, 0.2, 64, "balanced"),
  (3, 0.1, 256, "balanced"),
]
PEER = Peer(30, 0.3, 64, "balanced", 0.646)  # The best of those within the flowers' `tune` pool.


class Side(NamedTuple):
  """An index, and which of its photographs hold each category."""

  pool: shared.Pool
  queries: list

  @property
  def truth(self):
    """[C, P] in the order of the snapshot."""
    numbers = self.pool.index.snapshot().numbers
    return np.array([np.isin(numbers, [*self.objects_of(query)]) for query in self.queries])

  def objects_of(self, query):
    return self.pool.objects.get(names.fold(query.category), {})

  def copy(self, name, source=None, **keywords):
    """Returns a new copy of its index, or of one that was made from it."""
    shutil.rmtree(path := self.beside(name), ignore_errors=True)
    return cs.Index(shutil.copytree(source or self.pool.index.path, path), **keywords)

  def beside(self, name):
    return self.pool.index.path.with_name(f"{name}-{self.pool.index.path.name}")


def pool_of(kind, split):
  if kind == "species":
    flowers = Path(shared.FLOWERS.value)
    photos = shared.read(flowers / f"{split}.csv", flowers / split)
    return shared.Pool.of(f"{split}-species", photos, flowers / "similar.csv")
  nyu = Path(shared.NYU.value)
  read = shared.read(nyu if split == "test" else shared.training_side(nyu))
  photos = [photo for photo in read if photo.split == "test"]
  return shared.Pool.of(f"{split}-all_rooms", photos, nyu / "similar.csv", is_rooms=True)


def judge(index, side, query, hits, minds_the_box):
  """Marks the hits as the truth has it."""
  objects, changes = side.objects_of(query), []
  for hit in hits:
    boxes = objects.get(index.photograph(hit.digest).number)
    is_right = boxes is not None
    if is_right and minds_the_box:
      is_right = geometry.iou(np.array(boxes), np.array(hit.box)).max() >= RIGHT_IOU
    verdict = "right" if is_right else "wrong"
    changes.append(
      Change(None, Mark(query.category, "", None, hit.box, verdict, digest=hit.digest))
    )
  index.apply(changes)


def taught(home):
  """Returns a copy of the index with the user's words and marks. It is kept for the next run."""
  if not home.beside("taught").exists():
    index = home.copy("teaching")
    minds_the_box = home.pool.is_rooms and bool(index.networks.proposer)
    for query in home.queries:
      index.ask(query)
    for _ in range(shared.ROUNDS):
      rankings = index.search_all(home.queries, top=shared.MARKS_A_ROUND)
      for query, ranking in zip(home.queries, rankings, strict=True):
        judge(index, home, query, ranking.hits, minds_the_box)
    index.path.rename(home.beside("taught"))
  return cs.Index(home.beside("taught"))


def alone(search):
  """Returns the search as it is if no like has marks of its own."""
  return search._replace(evidence={**search.evidence, learner.LIKE: []})


class Regression(NamedTuple):
  """The peer, which `judging.log_odds` takes in place of a classifier."""

  name: np.ndarray
  model: LogisticRegression | None

  @classmethod
  def fit(cls, ours, background, peer):
    """Learns from the marks of our classifier, and from the same score of the name."""
    marked, unmarked = ours.regression.marked, background.take(slice(peer.background))
    is_new = ~classifier.is_among(unmarked, marked.rows)
    blank = cls(peer.name_weight * ours.regression.name, None)
    features = np.vstack([blank.features(marked.rows), blank.features(unmarked.take(is_new))])
    answers = np.append(marked.is_right, np.zeros(is_new.sum(), bool))
    if len(set(answers)) < 2:
      return blank
    model = LogisticRegression(C=peer.c, class_weight=peer.class_weight, tol=1e-3)
    return blank._replace(model=model.fit(features, answers))

  def features(self, rows):
    return np.column_stack([rows.appearance, rows.meaning @ self.name])

  def log_odds(self, rows):
    if not self.model:
      return np.full(len(rows.meaning), np.nan)
    return self.features(rows) @ self.model.coef_[0] + self.model.intercept_


def chances(level, positions, classifiers):
  """Returns probabilities [C, P], with NaN where a classifier abstains."""
  found = special.expit(judging.log_odds(level, positions, classifiers))
  for own, each in zip(found, classifiers, strict=True):
    if not isinstance(each, Regression):
      own[own < credit.earned(each, level.background, each.regression.config).least] = np.nan
  return found


def measures(probabilities, truth, yes):
  """A probability depends on its photograph alone, so a species is taken out by dropping rows."""
  is_yes = probabilities >= yes
  found, wrong = (is_yes & truth).sum(1), (is_yes & ~truth).sum(1)
  f1 = (2 * found / np.maximum(is_yes.sum(1) + truth.sum(1), 1))[truth.any(1)]
  return f1.mean(), found.sum() / max(is_yes.sum(), 1), np.mean(wrong == 0), is_yes.sum()


def row(title, probabilities, truth, yes=None):
  config = cs.get_config().label
  yes = yes or config.yes
  f1, precision, clean, count = measures(probabilities, truth, yes)
  is_no = probabilities < min(config.no, yes)
  unsure, missed = 1 - is_no.mean() - count / truth.size, truth[is_no].sum() / truth.sum()
  cells = f"{f1:.3f} | {precision:.3f} | {clean:.1%} | {count} | {unsure:.1%} | {missed:.1%}"
  print(f"| {title} | {cells} |", flush=True)


def cross_validate(home):
  """Each fold is labelled from the marks on the others. Neighbouring rooms share a fold."""
  index, config, truth = taught(home), cs.get_config().label, home.truth
  searches, snapshot = list(index.learn(home.queries)), index.snapshot()
  level, keys = classifier.level_of(searches[0]), snapshot.event_keys(snapshot.numbers)
  order = np.arange(len(keys))
  order = order if home.pool.is_rooms else np.random.default_rng(0).permutation(order)
  folds = np.array_split(order, FOLDS)

  def refitted(whole, fold):
    marked, name = whole.regression.marked, whole.regression.name
    return classifier.fit(marked.take(~np.isin(marked.events, keys[fold])), name, config)

  def joined(fitted):
    found = [chances(level, *pair) for pair in zip(folds, fitted, strict=True)]
    return np.hstack(found)[:, np.argsort(order)]

  print(HEAD)
  for title, some in (("Each category alone", map(alone, searches)), ("`label`", searches)):
    wholes = [classifier.of_search(search, config) for search in some]
    ours = [[refitted(whole, fold) for whole in wholes] for fold in folds]
    row(title, joined(ours), truth)
  for peer in [PEER] if home.pool.is_rooms else itertools.starmap(Peer, GRID):
    found = joined([[Regression.fit(c, level.background, peer) for c in fold] for fold in ours])
    if not home.pool.is_rooms:
      tried = {round(t, 3): measures(found, truth, t) for t in special.expit(np.arange(-4, 5, 0.2))}
      # As for the labeller: the best F1 at which enough absent species get no `yes`.
      peer = peer._replace(threshold=max(tried, key=lambda t: (tried[t][2] >= 0.97, tried[t][0])))
    row(peer, found, truth, peer.threshold)


def labelled(away, model):
  """Prints the measures of `label` and of its peer, and returns its probabilities [C, P]."""
  index, config, truth = (
    cs.Index(away.pool.index.path, model=model),
    cs.get_config().label,
    away.truth,
  )
  labels = index.label([query.category for query in away.queries])
  places = index.snapshot().positions(each.number for each in labels.photographs)
  found = np.array([each.probabilities for each in labels.categories])[:, np.argsort(places)]
  print(HEAD)
  row("`label`", found, truth)
  searches = list(index.learn(away.queries))
  level, everything = classifier.level_of(searches[0]), np.arange(truth.shape[1])
  singly = [classifier.of_search(alone(search), config) for search in searches]
  row("Each category alone", chances(level, everything, singly), truth)
  ours = (classifier.of_search(search, config) for search in searches)
  peers = [Regression.fit(each, level.background, PEER) for each in ours]
  row("Logistic regression", chances(level, everything, peers), truth, PEER.threshold)
  return found


def uniform_interval(truth, is_open, random):
  """Clopper and Pearson's, from a uniform sample of the open photographs [P]."""
  answers = random.permutation(truth[is_open])[:DRAWS]
  interval = stats.binomtest(int(answers.sum()), len(answers)).proportion_ci()
  known = truth[~is_open].sum() + answers.sum()
  return known + np.multiply(interval, is_open.sum() - len(answers))


def importance_interval(truth, probabilities, is_open, random):
  """DISCount as it was published: draws with replacement, and a normal interval."""
  shares = np.nan_to_num(probabilities[is_open], nan=1)
  drawn = random.choice(len(shares), DRAWS, p=shares / shares.sum())
  ratios = truth[is_open][drawn] * shares.sum() / shares[drawn]
  total = truth[~is_open].sum() + ratios.mean()
  return total + np.array([-1.96, 1.96]) * ratios.std(ddof=1) / DRAWS**0.5


def counted(title, index, side):
  """Checks each category once. The peers' intervals come from as many answers."""
  wanted, random = [query.category for query in side.queries], np.random.default_rng(0)
  before, truth = index.label(wanted), side.truth
  truth = truth[:, index.snapshot().positions(each.number for each in before.photographs)]
  for query in side.queries:
    judge(index, side, query, index.check(query.category), minds_the_box=False)
  pairs = [(own, each.probabilities) for own, each in zip(truth, before.categories, strict=True)]
  pairs = [(own, p.clip(1e-4)) for own, p in pairs]
  intervals = {
    "before the check": [each.count[4:6] for each in before.categories],
    "after it": [each.count[4:6] for each in index.label(wanted).categories],
    "a uniform sample": [uniform_interval(own, p != 1, random) for own, p in pairs],
    "plain DISCount": [importance_interval(own, p, p != 1, random) for own, p in pairs],
  }
  print("| Interval | Categories | Holds the truth | Median width |")
  for method, ends in intervals.items():
    low, high = np.array(ends, float).T
    given, total = ~np.isnan(low), truth.sum(1)
    holds = ((np.floor(low) <= total) & (total <= np.ceil(high)))[given].mean()
    width = np.median((high - low)[given])
    print(f"| {title}, {method} | {given.sum()} | {holds:.1%} | {width:.1f} |", flush=True)


def draw_reliability(results, path):
  figure, axes = plt.subplots(figsize=(4.8, 4.4), layout="constrained")
  axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
  for title, (probabilities, truth) in results.items():
    given = ~np.isnan(probabilities)
    said, truth = probabilities[given], truth[given]
    bins = [np.digitize(said, BINS[1:-1]) == number for number in range(len(BINS) - 1)]
    points = [(said[each].mean(), truth[each].sum(), each.sum()) for each in bins if each.any()]
    print(title, *(f"{mean:.4f}: {right} of {count}" for mean, right, count in points), sep="; ")
    means, rights, counts = np.array(points).T
    ends = stats.beta.ppf([[0.025], [0.975]], rights + 0.5, counts - rights + 0.5)
    errors = np.abs(ends - rights / counts)
    axes.errorbar(means, rights / counts, errors, marker="o", capsize=2, label=title.title())
  axes.set(xlabel="Probability that label gives", ylabel="Share that hold the category")
  axes.legend(loc="lower right", frameon=False)
  with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "label"}):
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


def timed(home):
  """The second run is the one to report: the first may fill caches."""
  model, out = home.beside("timed-model"), home.beside("timed-labels")
  taught(home).export("model", model, [query.category for query in home.queries[:TIMED]])
  verb = ["label", f"--index={LARGE.value}", f"--model={model}", f"--out={out}"]
  for _ in range(2):
    start = time.perf_counter()
    child = subprocess.Popen(
      [sys.executable, "-m", "comparative_sim", *verb], stdout=subprocess.PIPE
    )
    child.stdout.read()
    _, status, used = os.wait4(child.pid, 0)
    assert not status
    print(
      f"{time.perf_counter() - start:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of processor "
      f"time, and {used.ru_maxrss / 2**20:.2f} GB with mapped files."
    )


def main(_):
  results = {}
  for kind, data in (("species", shared.FLOWERS), ("rooms", shared.NYU)):
    if not data.value:
      continue
    print(f"\n{kind.title()}, with the preset {shared.PRESET.value}")
    home = Side(pool := pool_of(kind, "tune"), pool.queries)
    if LARGE.value:
      timed(home)
    if shared.SPLIT.value == "tune":
      cross_validate(home)
      continue
    if {"labels", "counts"} & {*STEPS.value}:
      away, model = Side(pool_of(kind, "test"), home.queries), home.beside("model")
      shutil.rmtree(model, ignore_errors=True)
      taught(home).export("model", model)
    if "labels" in STEPS.value:
      results[kind] = labelled(away, model), away.truth
    if "counts" in STEPS.value:
      counted("New photographs", away.copy("checked", model=model), away)
    if "home" in STEPS.value:
      counted("Those that were marked", home.copy("checked", taught(home).path), home)
  if FIGURE.value:
    draw_reliability(results, FIGURE.value)


if __name__ == "__main__":
  app.run(main)
