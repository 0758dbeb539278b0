"""Times queries on large indexes, which are made of a real index's rows with noise added.

  python experiments/search_speed.py --index=runs/search/all-default.index --workdir=runs/large

Each size is measured in a process of its own. 100,000 photographs take 6 GB of disk.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from absl import app, flags

import comparative_sim as cs
from comparative_sim.data.files import Listed
from comparative_sim.search import catalogue as catalogues
from comparative_sim.search import engine, first_pass, ledger, proposals
from comparative_sim.search.catalogue import Catalogue, Described

INDEX = flags.DEFINE_string("index", None, "A real index of indoor photographs.")
WORKDIR = flags.DEFINE_string("workdir", None, "Keeps the large indexes.")
SIZES = flags.DEFINE_list("sizes", ["10000", "100000"], "Numbers of photographs.")
ONLY = flags.DEFINE_enum("only", None, ["build", "measure"], "Do one step, in this process.")

NOISE = 0.3  # Of each feature's standard deviation.
NAMES = ("teapot", "globe", "guitar", "stapler", "toaster", "helmet", "candle", "backpack", "clock")
TOP = 50


def build(path, count):
  """Every photograph is a real one's rows with fresh noise, under a made-up name."""
  source = Catalogue(Path(INDEX.value))
  proposer = proposals.stored(source, None, None, None)
  real, entries = np.array(source.rows(proposer.row_type)), source.page(0, -1, "")
  random = np.random.default_rng(0)
  # Drawing billions of numbers is slow, so each box sums two draws from a bank.
  banks = {
    field: NOISE / 2**0.5 * real[field].std(0) * random.normal(size=(50_000, real[field].shape[1]))
    for field in ("embedding", "appearance")
  }
  banks = {field: bank.round().astype(np.int16) for field, bank in banks.items()}

  def photograph(number):
    entry = entries[number % len(entries)]
    rows = real[entry.rows].copy()
    for field, bank in banks.items():
      first, second = bank[random.integers(len(bank), size=(2, len(rows)))]
      rows[field] = (rows[field] + first + second).clip(-127, 127)
    size = entry.photo.width, entry.photo.height
    return Described(random.bytes(32).hex(), size, rows, random.bytes(len(entry.signature)))

  with catalogues.writing(path):
    root = catalogues.root_setting(path, path.absolute().with_name("no photographs"))
    catalogue = Catalogue.create(path, {"root": root, **proposals.to_settings(proposer)})
    for start in range(0, count, 1000):
      made = {f"{n:07}.jpg": photograph(n) for n in range(start, min(start + 1000, count))}
      catalogue.append(made.values())
      catalogue.record_files({Listed(name, 0, 0, 0): each.digest for name, each in made.items()})
    seconds, _ = timed(first_pass.update, catalogue, catalogue.rows(proposer.row_type))
  print(f"{count:,} photographs: the first pass took {seconds:.0f} s to make.", flush=True)


def timed(function, *arguments, **keywords):
  start = time.perf_counter()
  result = function(*arguments, **keywords)
  return time.perf_counter() - start, result


def unmapped_memory():
  """The process's resident megabytes, apart from mapped files. Linux only."""
  lines = Path("/proc/self/status").read_text().splitlines()
  return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1000


def measure(path, count):
  index = cs.Index(path)
  for query in index.queries():
    index.forget(query.category)
  hit = index.search("warm-up").hits[0]
  index.mark("warm-up", hit.digest, hit.box, "right")
  index.search("warm-up")
  searcher = index._searcher
  snapshot = searcher.snapshot()
  vector = np.random.default_rng(0).normal(size=(1, snapshot.first.codes.d)).astype(np.float32)

  scans, queries, repeats, rounds, found, scorers = [], [], [], [], [], []

  def search(name):
    seconds, ranking = timed(index.search, name, top=TOP)
    found.append({(hit.digest, hit.box) for hit in ranking.hits})
    return seconds, ranking.hits

  def keep_scorer(name):
    asked, judged = cs.Query(name), ledger.judged(searcher.catalogue, name)
    evidence = searcher.evidence(asked, {}, judged, snapshot)
    scorer = searcher.scorer(asked, searcher.words(asked), evidence, snapshot)
    scorers.append((scorer, [each.mark for each in judged]))

  for name in NAMES:
    scans.append(timed(snapshot.first.codes.search, vector, TOP)[0])
    seconds, hits = search(name)  # A new name, so its text is embedded too.
    queries.append(seconds)
    # The same work again, but none of its rows now come from the disk.
    searcher._vectors.clear()
    repeats.append(timed(index.search, name, top=TOP)[0])
    keep_scorer(name)
    index.mark(name, hits[-1].digest, hits[-1].box, "wrong")
    seconds, _ = timed(index.mark, name, hits[0].digest, hits[0].box, "right")
    rounds.append(seconds + search(name)[0])
    keep_scorer(name)
  memory = unmapped_memory()

  # Exact scores of every row, for all queries in one pass over the index.
  best = np.full((len(scorers), count + 1), -np.inf, np.float32)
  for start in range(0, len(snapshot.rows), 8192):
    rows = snapshot.rows[start : start + 8192]
    features = snapshot.space.features(rows)
    for maxima, (scorer, _) in zip(best, scorers, strict=True):
      np.maximum.at(maxima, rows["photograph"], scorer(features))
  shared = []
  for maxima, (scorer, marked), quick in zip(best, scorers, found, strict=True):
    exact = snapshot.scored(scorer, iter(np.argsort(-maxima).tolist()))
    peaks = engine.best(exact, TOP, engine.of_detections, marked)
    hits = {(p.scored.digest, p.box) for p in peaks}
    shared.append(len(hits & quick) / TOP)

  words = [sys.executable, "-m", "comparative_sim", "search", f"--index={path}", "--nogallery"]
  words += [f"--out={path.with_name('found')}"]
  commands = {
    category: [
      timed(subprocess.run, [*words, f"--category={category}"], check=True, capture_output=True)[0]
      for _ in range(4)
    ][1:]
    for category in ("umbrella", NAMES[0])
  }
  disk = sum(file.stat().st_size for file in path.iterdir()) / count / 1000
  peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
  print(
    f"{count:,} photographs, medians: query {np.median(queries):.3f} s, or "
    f"{np.median(repeats):.3f} s with its rows in memory; bare FAISS scan "
    f"{np.median(scans):.3f} s; mark and rank {np.median(rounds):.3f} s; command "
    f"{np.median(commands['umbrella']):.1f} s, with marks {np.median(commands[NAMES[0]]):.1f} s.\n"
    f"Top {TOP} shared with exact scoring: {np.mean(shared[::2]):.1%} by name, "
    f"{np.mean(shared[1::2]):.1%} with marks, {min(shared):.0%} at worst. Disk {disk:.1f} KB a "
    f"photograph. Memory {memory:,.0f} MB; the command's peak, with mapped pages, {peak:,.0f} MB."
  )


def main(_):
  for count in map(int, SIZES.value):
    path = Path(WORKDIR.value, f"{count}.index")
    if ONLY.value:
      {"build": build, "measure": measure}[ONLY.value](path, count)
      continue
    for step in ("build", "measure")[catalogues.exists(path) :]:
      subprocess.run([sys.executable, *sys.argv, f"--sizes={count}", f"--only={step}"], check=True)


if __name__ == "__main__":
  flags.mark_flags_as_required([INDEX, WORKDIR])
  app.run(main)
