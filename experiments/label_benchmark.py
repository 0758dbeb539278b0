"""A simulated user names a season from a checklist, beside active learning without words.

  python experiments/label_benchmark.py --pool=NAME,INDEX,TRUTH,CHECKLIST,ANSWERS --figures=docs

Repeat --pool for each collection. INDEX is an index without marks, and is left as it is. TRUTH has
the columns `image` and `name`, where "empty" stands for no animal. The user takes four questions at
a time, and stops after so many ANSWERS. Visits that were answered count with that answer.
search_benchmark.py gives the sources of the photographs.
"""

import collections
import csv
import shutil
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from absl import app, flags
from scipy import stats
from sklearn.linear_model import LogisticRegression

import comparative_sim as cs
from comparative_sim import configuration

POOLS = flags.DEFINE_multi_string("pool", [], "NAME,INDEX,TRUTH,CHECKLIST,ANSWERS")
STEPS = flags.DEFINE_list(
  "steps", "no_likes,peer,errors,unlisted,stopping,single", "What to measure besides the main run."
)
PENALTIES = flags.DEFINE_list("peer_c", "300", "The peer's C. Several are tried in turn.")
FIGURES = flags.DEFINE_string("figures", None, "Draws checklist.svg and reliability.svg here.")
TIMED = flags.DEFINE_multi_string("timed", [], "Times the questions on a copy of this index.")
SET = flags.DEFINE_multi_string("set", [], "KEY=VALUE: changes a setting.")

BATCH, SEEDS, SLIPS, UNLISTED, CHECKS = 4, 5, 0.05, 3, 8
SINGLE = 12
BINS = (0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95)


class Run(NamedTuple):
  accuracy: list  # After each batch, from none on.
  answered: list  # Events, in their order.
  ends: list  # What `label` gave with no answer, and after all.


class Pool:
  """A copy of an index, and the truth about its visits."""

  def __init__(self, text, folder):
    self.name, index, truth, checklist, answers = text.split(",")
    self.index, self.answers = cs.Index(shutil.copytree(index, folder / self.name)), int(answers)
    self.config = {k: configuration.parse(v) for k, v in (s.split("=") for s in SET.value)}
    self.likes = {row["category"]: row["similar"] for row in rows(checklist)}
    named = {row["image"]: row["name"] for row in rows(truth)}
    self.truth, self.digests = {}, collections.defaultdict(list)
    for digest, photo in self.index.photos(0, len(self.index)):
      event = self.index.photograph(digest).event
      self.truth[event] = named[photo.id]
      self.digests[event].append(digest)

  def start(self, with_likes=True, without=None):
    self.index.unanswer(answer.digest for answer in self.index.answers())
    wanted = [cs.Query(n, like * with_likes) for n, like in self.likes.items() if n != without]
    stored = self.index.queries()
    for query in stored:
      if query not in wanted:
        self.index.forget(query.category)
    for query in wanted:
      if query not in stored:
        self.index.ask(query)

  def answer(self, event, name=None):
    self.index.answer(self.digests[event], [name or self.truth[event]])

  def run(self, slips=0.0, **start):
    self.start(**start)
    random, accuracy, answered = np.random.default_rng(0), [], []
    first = self.index.label(config=self.config)
    # One slip in each so many answers, so that a short run has its share.
    is_slip = np.diff(np.floor(random.random() + slips * np.arange(self.answers + 1))) > 0
    while True:
      accuracy.append(np.mean([*self.rightness().values()]))
      if len(answered) >= self.answers:
        return Run(accuracy, answered, [first, self.index.label(config=self.config)])
      for question in self.index.questions(BATCH, config=self.config):
        wrong = (n for n, _ in question.guesses if n not in (self.truth[question.event], "unknown"))
        self.answer(question.event, next(wrong) if is_slip[len(answered)] else None)
        answered.append(question.event)

  def rightness(self):
    found = guesses(self.index.best(config=self.config))
    return {event: found[event][0] == name for event, name in self.truth.items()}


def rows(path):
  return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def guesses(best):
  """Returns each event's likeliest name, its probability, and whether a person gave it."""
  found = {}
  for row in np.argsort(best.probabilities, kind="stable"):
    event = best.photographs[best.owners[row]].event
    found[event] = best.categories[row], best.probabilities[row], best.is_marked[row]
  return found


def peer(pool, penalty, seed):
  """Logistic regression on the same appearances. It asks where its two best names are closest."""
  scores, truth = pool.index.scores(), np.array([*pool.truth.values()])
  looks = scores.appearance(np.arange(len(scores.snapshot)))
  looks = np.array([looks[scores.snapshot.events == event].mean(0) for event in pool.truth])
  looks /= np.linalg.norm(looks, axis=1, keepdims=True)
  random, is_asked, accuracy = np.random.default_rng(seed), np.zeros(len(truth), bool), [0.0]
  margins = random.random(len(truth))
  for _ in range(pool.answers // BATCH):
    is_asked[np.argsort(margins + 9 * is_asked)[:BATCH]] = True
    guessed = truth[is_asked][0]
    if len(set(truth[is_asked])) > 1:
      model = LogisticRegression(C=penalty, tol=1e-3).fit(looks[is_asked], truth[is_asked])
      chances = model.predict_proba(looks)
      guessed, margins = model.classes_[chances.argmax(1)], np.ptp(np.sort(chances)[:, -2:], axis=1)
    accuracy.append(np.mean(is_asked | (guessed == truth)))
  return accuracy


def honesty(pool, labels):
  """Prints how far `labels` can be trusted. Returns the guesses' probabilities and rightness."""
  found = {event: each for event, each in guesses(labels.best).items() if not each[2]}
  said = np.array([probability for _, probability, _ in found.values()])
  is_right = np.array([name == pool.truth[event] for event, (name, *_) in found.items()])
  totals = collections.Counter(pool.truth.values())
  counts = [(each.count, totals[each.category]) for each in labels.categories]
  held = sum(count.low_events <= total <= count.high_events for count, total in counts)
  width = np.median([count.high_events - count.low_events for count, _ in counts])
  lost = sum(name == "empty" != pool.truth[event] for event, (name, *_) in found.items())
  truth = np.array([pool.truth[each.event] for each in labels.photographs])
  decided = collections.Counter(
    pair
    for each in labels.categories
    for pair in zip(
      each.decisions[~each.is_marked], (truth == each.category)[~each.is_marked], strict=True
    )
  )
  print(
    f"  After {labels.progress.named} answers: a mean probability of {said.mean():.3f}, and "
    f"{is_right.mean():.3f} right; {held} of {len(counts)} counts hold, {width:.0f} visits wide; "
    f"{lost} of {totals.total() - totals['empty']} visits with an animal called empty.\n"
    "    Rows of labels.csv that hold the category: "
    + "; ".join(
      f"{decided[each, True]} of {decided[each, True] + decided[each, False]} {each}"
      for each in ("yes", "unsure", "no")
    )
  )
  return said, is_right


def unlisted(pool):
  """Leaves out each of the rarest species in turn, and counts the questions until it comes up."""
  totals = collections.Counter(name for name in pool.truth.values() if name in pool.likes)
  for name in sorted(totals, key=lambda name: (totals[name], name))[:UNLISTED]:
    pool.start(without=name)
    found, met = guesses(pool.index.best(config=pool.config)), []
    called = [found[event][0] for event, true in pool.truth.items() if true == name]
    while name not in met:
      for question in pool.index.questions(max(BATCH, len(met) // 2), config=pool.config):
        pool.answer(question.event)
        met.append(pool.truth[question.event])
    print(
      f"  Without {name!r}: it is question {met.index(name) + 1}, where chance gives "
      f"{(len(pool.truth) + 1) / (totals[name] + 1):.0f}; {called.count('unknown')} of its "
      f"{len(called)} visits were called unknown."
    )


def stopping(pool, answered):
  """Does a spot check at several points of a run. The truth is what is right after that check."""
  held, widths = 0, []
  for count in np.linspace(0, len(answered), CHECKS).astype(int):
    pool.start()
    for event in answered[:count]:
      pool.answer(event)
    config = {"label.draws": min(30, int(len(pool.truth) - count) // 3), **pool.config}
    drawn = [question.event for question in pool.index.spot_check(config=config)]
    for event in drawn:
      pool.answer(event)
    said, named = pool.index.progress(config=pool.config).accuracy, {*answered[:count], *drawn}
    rest = np.mean([is_right for event, is_right in pool.rightness().items() if event not in named])
    held += said.low <= rest <= said.high
    widths.append(said.high - said.low)
  print(f"  The stopping interval holds {held} of {CHECKS} times, {np.median(widths):.2f} wide.")


def single(pool):
  """Searches for each of the commonest species by itself, judges its first hits, and checks."""
  pool.start()
  for query in pool.index.queries():
    pool.index.forget(query.category)
  totals, found = collections.Counter(n for n in pool.truth.values() if n in pool.likes), []
  settings = {key: value for key, value in pool.config.items() if key.startswith("search.")}
  for name, total in totals.most_common(SINGLE):
    pool.index.ask(cs.Query(name, pool.likes[name]))
    hits = pool.index.search(name, top=BATCH, by_event=True, config=settings).hits
    for is_checked in (False, True):
      for hit in pool.index.check(name, config=pool.config) if is_checked else hits:
        pool.index.confirm(hit.digest, name, pool.truth[hit.event] == name)
      labels = pool.index.label(config=pool.config)
      (own,) = labels.categories
      holds = np.array([pool.truth[each.event] == name for each in labels.photographs])
      is_held = own.count.low_events <= total <= own.count.high_events
      found.append((is_held, (own.decisions[holds] == "no").sum(), holds.sum()))
    pool.index.unanswer(answer.digest for answer in pool.index.answers())
    pool.index.forget(name)
  sums = np.reshape(found, (-1, 2, 3)).sum(0)
  for title, (held, hidden, finds) in zip((f"{BATCH} hits", "a check"), sums, strict=True):
    print(
      f"  One species, after {title}: {held} of {len(found) // 2} counts hold; "
      f"{hidden} of {finds} photographs of it get a no."
    )


def save(figure, name):
  with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "label"}):
    figure.savefig(Path(FIGURES.value, name), metadata={"Date": None})


def draw_accuracy(curves):
  size = 2.6 * len(curves), 3.2
  figure, panels = plt.subplots(1, len(curves), sharey=True, figsize=size, layout="constrained")
  for axes, (name, rows) in zip(np.atleast_1d(panels), curves.items(), strict=True):
    for title, accuracy in rows.items():
      axes.plot(BATCH * np.arange(len(accuracy)), accuracy, label=title)
    axes.set(title=name, xlabel="Answers", ylim=(0, 1.01))
    axes.xaxis.get_major_locator().set_params(integer=True, nbins=5)
  figure.axes[0].set_ylabel("Share of visits named rightly")
  figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=0)
  save(figure, "checklist.svg")


def draw_reliability(results):
  figure, axes = plt.subplots(figsize=(4.8, 4.4), layout="constrained")
  axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
  for title, pairs in results.items():
    said, is_right = np.hstack(pairs)
    bins = [np.digitize(said, BINS) == number for number in range(len(BINS) + 1)]
    points = [(said[b].mean(), is_right[b].sum(), b.sum()) for b in bins if b.sum() >= 5]
    print(
      title, *(f"{mean:.2f}: {right:.0f} of {count}" for mean, right, count in points), sep="; "
    )
    means, rights, counts = np.array(points).T
    ends = stats.beta.ppf([[0.025], [0.975]], rights + 0.5, counts - rights + 0.5)
    errors = np.abs(ends - rights / counts)
    axes.errorbar(means, rights / counts, errors, marker="o", capsize=2, label=title)
  axes.set(xlabel="Probability in best.csv", ylabel="Share of visits named rightly")
  axes.legend(loc="lower right", frameon=False)
  save(figure, "reliability.svg")


def measured(pool, reliability):
  """Returns each way's accuracy after each batch."""
  print(f"{pool.name}: {len(pool.truth)} visits, {pool.answers} answers", flush=True)
  run = pool.run()
  for title, labels in zip(("With no answer", "After the answers"), run.ends, strict=True):
    reliability[title].append(honesty(pool, labels))
  curves = {"Names and likes": run.accuracy}
  if "no_likes" in STEPS.value:
    curves["Names alone"] = pool.run(with_likes=False).accuracy
  if "errors" in STEPS.value:
    curves["One answer in 20 wrong"] = pool.run(SLIPS).accuracy
  for penalty in PENALTIES.value if "peer" in STEPS.value else ():
    title = "Without words" + f", C = {penalty}" * (len(PENALTIES.value) > 1)
    curves[title] = np.mean([peer(pool, float(penalty), seed) for seed in range(SEEDS)], 0)
  curves["By hand"] = BATCH * np.arange(len(run.accuracy)) / len(pool.truth)
  for title, accuracy in curves.items():
    print(f"  {title}: {accuracy[0]:.3f} / {accuracy[-1]:.3f}", flush=True)
  if "unlisted" in STEPS.value:
    unlisted(pool)
  if "stopping" in STEPS.value:
    stopping(pool, run.answered)
  if "single" in STEPS.value:
    single(pool)
  return curves


def timed(index):
  """Prints how long the next question takes after an answer, with a checklist of 30 names."""
  for colour in ("red", "grey", "black", "spotted", "striped"):
    for kind in ("fox", "deer", "squirrel", "cat", "pig", "bird"):
      index.ask(cs.Query(f"{colour} {kind}", like=kind))
  seconds, asked = [], index.questions()
  for number in range(25):
    index.answer(asked[0].digests, [index.queries()[number % 7].category])
    start = time.perf_counter()
    asked = index.questions()
    middle = time.perf_counter()
    index.progress()
    seconds.append((middle - start, time.perf_counter() - middle))
  question, progress = np.median(seconds, 0)
  print(f"{len(index):,} photographs: {question:.2f} s a question, and {progress:.2f} s progress.")


def main(_):
  warnings.filterwarnings("ignore", "The number of unique classes")  # The peer has few of each.
  for path in TIMED.value:
    with tempfile.TemporaryDirectory() as folder:
      timed(cs.Index(shutil.copytree(path, Path(folder, "timed.index"))))
  curves, reliability = {}, collections.defaultdict(list)
  for text in POOLS.value:
    with tempfile.TemporaryDirectory() as folder:
      pool = Pool(text, Path(folder))
      curves[pool.name] = measured(pool, reliability)
  if FIGURES.value:
    draw_accuracy(curves)
    draw_reliability(reliability)


if __name__ == "__main__":
  app.run(main)
