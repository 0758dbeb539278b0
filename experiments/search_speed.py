"""Times queries on a large index, and compares their hits with those of scoring every box.

  python experiments/search_speed.py --seeds=a.index,b.index --similar=similar.csv --index=big.index

No network describes the large index. Each of its photographs is made up: the records of a real
photograph of the seeds are mixed with those of another, and noise is added. With the default
preset, 100,000 hand-held photographs take 6 GB. A fixed camera's visits stay whole.
The steps are `build`, `recall` and `time`.
"""

import functools
import hashlib
import itertools
import time
import types
import uuid
from pathlib import Path

import numpy as np
from absl import app, flags

import comparative_sim as cs
from comparative_sim import names
from comparative_sim.annotations import similarity
from comparative_sim.index import catalogue, vectors
from comparative_sim.search import ranking, retrieval
from comparative_sim.search.space import Rows

INDEX = flags.DEFINE_string("index", None, "The large index. It is built if it is not there.")
SEEDS = flags.DEFINE_list("seeds", [], "Real indexes of one preset, from which it is built.")
SIZE = flags.DEFINE_integer("size", 100_000, "Its photographs.")
SIMILAR = flags.DEFINE_list("similar", None, "Tables of the seeds' categories and their likes.")
QUERIES = flags.DEFINE_integer("queries", 4, "Categories for each kind of query.")
SEED = flags.DEFINE_integer("seed", 2, "Draws the categories.")
STEPS = flags.DEFINE_list("steps", ["build", "recall", "time"], "What to do.")

KINDS = ("name", "name and likes", "likes alone", "one example", "name, likes and 24 marks")
TOP = 50
NAMES = 30
MOST_MIXED = 0.4  # The largest share of the second photograph.
NOISE = 0.3  # Of each number's standard deviation.
START = 1_600_000_000  # The first photograph's time.
BLOCK = 2000  # Photographs that are written at once.


def build(path, seeds, size):
  snapshots = [cs.Index(seed).snapshot() for seed in seeds]
  networks, random = snapshots[0].networks, np.random.default_rng(0)
  real, visits = [], {}
  for number, snapshot in enumerate(snapshots):
    for each in snapshot.photographs(range(len(snapshot))):
      visits.setdefault((number, each.event), []).append(len(real))
      real.append((snapshot.records_of(each.number), each.photo))
  visits = list(visits.values())
  drawn = (visits[number] for number in random.integers(len(visits), size=size))
  frames = (
    (day, second, own) for day, visit in enumerate(drawn) for second, own in enumerate(visit)
  )
  frames = list(itertools.islice(frames, size))
  others, shares = random.integers(len(real), size=size), random.uniform(0, MOST_MIXED, size)
  noises = {
    name: noise_for(np.concatenate([parts[name] for parts, _ in real]), random)
    for name, dtype in networks.part_types.items()
    if "values" in dtype.names
  }
  path.mkdir(parents=True)
  with catalogue.creating(path) as database:
    # A folder that is not there counts as an unplugged drive, whose photographs are still listed.
    catalogue.insert(database, "roots", absolute=bytes(path / "none"), relative=b"none", prefix=b"")
    vectors.store_recipes(database, networks.recipes)
    for number, (visit, second, own) in enumerate(frames, 1):
      enter(database, number, real[own][1], START + 1000 * visit + second)
    for name, part in vectors.load(database, path, networks.part_types).items():
      for start in range(0, size, BLOCK):
        made = [
          mixed(real[own][0][name], real[others[v]][0][name], shares[v], noises.get(name), v)
          for v, _, own in frames[start : start + BLOCK]
        ]
        spans = vectors.append(part, made)
        spans["photograph"] = start + 1 + np.arange(len(made))
        vectors.store_spans(database, part, spans)
  seconds = time.process_time()
  cs.Index(path)._prepare()
  print(f"Its cache took {time.process_time() - seconds:.0f} s of processor time to make.")


def enter(database, number, photo, taken):
  digest, name = hashlib.sha256(b"%d" % number).digest(), b"%07d.jpg" % number
  shared = {"number": number, "name": name, "digest": digest, "orientation": 1}
  file = {"root": 1, "size": 0, "mtime_ns": 0, "camera": "", "is_twin": 0, "time": taken}
  frame = {"width": photo.width, "height": photo.height, "was_indexed": 1}
  catalogue.insert(database, "files", **shared, **file, photograph=number)
  catalogue.insert(database, "photographs", **shared, **frame, pixels=digest, file=number)
  catalogue.insert(database, "digests", digest=digest, photograph=number, orientation=1, since=0)


def noise_for(records, random):
  """Drawing billions of numbers is slow, so each photograph takes a run of these."""
  deviations = records["values"].std(0, dtype=np.float32)
  return NOISE * deviations * random.standard_normal((100_000, len(deviations)), np.float32)


def mixed(own, other, share, noise, visit):
  """Returns a part of a made-up photograph, which has the boxes of the first real one.

  The frames of a visit get the same noise, so those that share their vectors go on doing so.
  """
  if noise is None or not len(own):
    return own
  other = other if len(other) == len(own) else np.resize(other if len(other) else own, len(own))
  start, made = 7919 * visit % (len(noise) - len(own)), own.copy()
  weights = np.float32(share) * other["step"] / own["step"]
  values = own["values"] * np.float32(1 - share) + other["values"] * weights[:, None]
  values += noise[start : start + len(own)]
  # Averaging shortens vectors, and a network's would keep their length.
  lengths = [np.einsum("nd,nd->n", v, v) for v in (own["values"].astype(np.float32), values)]
  scales = np.abs(values).max(1) / 127
  made["values"] = np.rint(values / scales[:, None])
  made["step"] *= scales * np.sqrt(lengths[0] / lengths[1])
  made["bias"] = (1 - share) * own["bias"] + share * other["bias"]
  return made


def categories():
  """Returns names with likes, taken from the tables in turns."""
  tables = [similarity.read(Path(path)) for path in SIMILAR.value]
  random = np.random.default_rng(SEED.value)
  rows = itertools.chain(
    *zip(*(random.permutation(np.array(t, object)) for t in tables), strict=False)
  )
  found = (cs.Query(row.name, row.aspects[similarity.GENERAL].similar) for row in rows)
  return [query for query in found if query.like]


def posed(index, kind, query):
  """Returns a query of that kind, with its marks made. The name's best hits stand for truth."""
  if kind in KINDS[3:]:
    hits = {hit.digest: hit for hit in index.search(query.category, top=100).hits[::-1]}
    verdicts = ["right"] if kind == "one example" else ["right", "wrong", "similar"] * 8
    ranked = sorted(hits.values(), key=lambda hit: -hit.score)
    for hit, verdict in zip(ranked, sorted(verdicts), strict=False):
      index.mark(query.category, hit.digest, hit.box, verdict)
  like = () if kind in ("name", "one example") else query.like
  return cs.Query(query.category, like, use_name=kind not in ("likes alone", "one example"))


def each_query(index):
  """Yields each kind with a query. Every query is new to the index, and the only one in it."""
  for kind, query in zip(KINDS * QUERIES.value, categories(), strict=False):
    try:
      yield kind, posed(index, kind, query)
    finally:
      for stored in index.queries():
        index.forget(stored.category)


def best_scores(searches):
  """Returns every photograph's exact score [Q, P]. Each box is read once for all the searches."""
  boxes, count = searches[0].scorer.boxes, len(searches[0].snapshot)
  best, read = np.zeros((len(searches), count), np.float32), {}
  if boxes:
    assert all(search.probe for search in searches)  # Trains them while the boxes read as usual.
    space, records = boxes.sample.space, boxes.level.records

    def remembered(part, numbers):
      if (key := (part.__name__, numbers.tobytes())) not in read:
        read[key] = part(records(numbers))
      return read[key]

    parts = {name: functools.partial(remembered, getattr(space, name)) for name in Rows._fields}
    boxes.level.records, boxes.sample.space = lambda own: own, types.SimpleNamespace(**parts)
  for block in np.array_split(np.arange(count), -(-count // 256)):
    read.clear()
    for own, search in zip(best, searches, strict=True):
      found = retrieval.scored(search, block)
      own[found.positions] = found.scores.max(1)
  if boxes:
    boxes.level.records, boxes.sample.space = records, space
  return best


def shared_with_exact(search, best):
  """Returns the share of the exact best hits that a search lists."""
  everything, leading = np.ones(len(best), bool), np.zeros(len(best), bool)
  leading[np.argsort(-best)[: 4 * TOP]] = True  # Exact scoring of the others would change nothing.
  rankings = (
    ranking.ranking(search, TOP, everything),
    ranking.ranking(search, TOP, leading, exact=True),
  )
  quick, exact = ({(hit.digest, hit.box) for hit in each.hits} for each in rankings)
  return len(quick & exact) / len(exact)


def recall(index):
  kinds, searches = zip(*((k, *index.learn([q])) for k, q in each_query(index)), strict=True)
  shares = np.array(list(map(shared_with_exact, searches, best_scores(searches))))
  print(f"Of the exact top {TOP}, a search finds {shares.mean():.1%}.")
  for kind in KINDS:
    own = shares[np.array(kinds) == kind]
    print(f"  {kind:26}{own.mean():7.1%} over {len(own)} queries, and {own.min():.0%} at worst")


def timed(function, *arguments, **keywords):
  """Returns the seconds [2] on the clock and of processor time, and the result."""
  start = np.array([time.perf_counter(), time.process_time()])
  result = function(*arguments, **keywords)
  return np.array([time.perf_counter(), time.process_time()]) - start, result


def read(networks, texts):
  for column in networks.columns:
    if column.reads_text:
      networks.embed_texts(column, texts)


def questions(index):
  """Returns the seconds for an answer and the next questions, once there are a hundred answers."""
  try:
    for query in categories()[:NAMES]:
      index.ask(query)
    found, asked = [], index.questions(106)
    for number, question in enumerate(asked):
      index.answer(question.digests, [question.guesses[0][0]])
      found += [timed(index.questions)[0]] if number >= 100 else []
    return found[1:]
  finally:
    index.unanswer([answer.digest for answer in index.answers()])
    for stored in index.queries():
      index.forget(stored.category)


def times(index):
  *_, spare = categories()
  cold, _ = timed(index.search_all, [spare])
  index.search_all([posed(index, KINDS[-1], spare)])
  index.forget(spare.category)
  warm, again = {kind: [] for kind in KINDS}, []
  for kind, query in each_query(index):
    read(index.networks, [query.category, *query.like])
    seconds, (found,) = timed(index.search_all, [query], top=TOP)
    warm[kind].append(seconds)
    marking, _ = timed(index.mark, query.category, found.hits[0].digest, found.hits[0].box, "right")
    again.append(marking + timed(index.search_all, [query], top=TOP)[0])
  # Words are cached on the disk, so these must be ones that no run has had.
  words = [timed(read, index.networks, [f"cat {uuid.uuid4().hex[:4]}"])[0] for _ in range(4)]
  rows = warm | {"a mark, and ranking again": again, "more for a new word": words[1:]}
  rows[f"a question, {NAMES} names"] = questions(index)
  print(f"The first query in a process takes {cold[0]:.1f} s. Then, in seconds:")
  print(f"  {'':26} Median   Most  Median processor time")
  for kind, seconds in rows.items():
    clock, processor = np.transpose(seconds)
    print(f"  {kind:26}{np.median(clock):7.2f}{clock.max():7.2f}{np.median(processor):7.2f}")
  status = Path("/proc/self/status").read_text().splitlines()
  memory = next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) * 1024
  disk = sum(file.stat().st_size for file in index.path.rglob("*"))
  print(
    f"Memory, apart from mapped files: {memory / 1e6:,.0f} MB. Disk: {disk / 1e9:.1f} GB. That is "
    f"{memory / len(index) / 1e3:.1f} and {disk / len(index) / 1e3:.1f} KB a photograph."
  )


def main(_):
  path = Path(INDEX.value).absolute()
  if "build" in STEPS.value and not path.exists():
    build(path, SEEDS.value, SIZE.value)
  index = cs.Index(path)
  if index.root != path / "none":
    raise app.UsageError(f"This script did not build {path}, and would remove its marks.")
  print(
    f"{names.counted(len(index), 'photograph')} of the preset {index.networks.preset}, made up by "
    "mixing the records of real ones and adding noise."
  )
  if "time" in STEPS.value:
    times(index)
  if "recall" in STEPS.value:
    recall(index)


if __name__ == "__main__":
  flags.mark_flags_as_required([INDEX, SIMILAR])
  app.run(main)
