"""Times every verb that takes an index, and every action of the review page, as one table.

  python experiments/interface_speed.py --indexes=small.index,big.index --similar=checklist.csv

It works on a copy of each index, so it needs that much room in the temporary folder. An action is
the HTTP calls that the page waits for. *Cold* is a verb's first run, with no compiled program on
the disk, or an action's first time on a new server. *Warm* is the median of the later ones. A dash
means that the index cannot do it: that of `search_speed.py` has no files to show.
"""

import functools
import itertools
import json
import logging
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from concurrent import futures
from pathlib import Path

from absl import app, flags

import comparative_sim as cs
from comparative_sim import progress
from comparative_sim.review import server

INDEXES = flags.DEFINE_list("indexes", None, "The indexes, which are left as they are.")
SIMILAR = flags.DEFINE_string("similar", None, "The checklist.")
REPEATS = flags.DEFINE_integer("repeats", 3, "Warm runs of each.", lower_bound=1)
STEPS = flags.DEFINE_list("steps", ["verbs", "page"], "What to time.")
ANSWERS = flags.DEFINE_integer("answers", 0, "Photographs that are named before the page is timed.")
PROCESSOR = flags.DEFINE_bool("processor", False, "Give processor time, for a busy machine.")

PRIVATE = {"keepPeople": False, "keepMetadata": False, "exactCoordinates": False}
REST = 5  # Seconds for which the idle server is watched.


class Unable(Exception):
  """The index cannot do it."""


def now():
  return sum(os.times()[:4]) if PROCESSOR.value else time.perf_counter()


def timed(action, prepare=lambda: ()):
  """Returns the cold and the warm seconds of `action(*prepare())`, or None."""
  seconds = []
  try:
    for _ in range(1 + REPEATS.value):
      arguments, start = prepare(), now()
      action(*arguments)
      seconds.append(now() - start)
  except Unable as error:
    print(error, file=sys.stderr)
    return None
  return seconds[0], statistics.median(seconds[1:])


def verbs(path, scratch):
  index, outs = cs.Index(path), (scratch / f"out{n}" for n in itertools.count())
  category, table = index.queries()[0].category, f"--similar={SIMILAR.value}"
  (hit,) = index.search(category, top=1).hits
  index.mark(category, hit.digest, hit.box, "right")

  def run(cache, verb, *words):
    out = [f"--out={next(outs)}"] if verb in ("search", "label", "export") else []
    command = [sys.executable, "-m", "comparative_sim", verb, f"--index={path}", *words, *out]
    as_by_default = {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    variables = os.environ | as_by_default | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    options = {"env": variables, "text": True}
    with subprocess.Popen(
      command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    ) as job:
      if verb == "review" and job.stdout.readline():
        job.kill()
      elif (errors := job.communicate()[1]) and job.returncode:
        raise Unable(f"{verb}: {errors.strip().splitlines()[-1]}")

  commands = {
    "`index`, with nothing new": ["index", f"--data={index.root}"],
    "`search`, one name": ["search", f"--category={category}"],
    "`search`, the checklist": ["search", table],
    "`review`, until its address": ["review", table, "--nobrowser"],
    "`label`": ["label", table],
  }
  for format in ("records", "megadetector", "coco", "yolo", "csv", "marks", "model"):
    commands[f"`export`, {format}"] = ["export", f"--format={format}"]
  for name, words in commands.items():
    yield name, timed(functools.partial(run, next(outs), *words))


class Page:
  """Makes the requests that the page's scripts make."""

  def __init__(self, address):
    self._root, self._token = address.split("/?")

  def get(self, path, body=None):
    address = f"{self._root}/api/{path}{'&' if '?' in path else '?'}{self._token}"
    try:
      with urllib.request.urlopen(address, body) as response:
        return response.read()
    except urllib.error.HTTPError as error:
      raise Unable(f"{path.split('/')[0]}: {error.read().decode()}") from error

  def post(self, path, **body):
    return json.loads(self.get(path, json.dumps({"where": {}} | body).encode()))

  def questions(self):
    return self.post("questions", count=8, skip=[])["visits"]

  def answer(self, visits, name):
    answers = [{"digests": visit["digests"], "after": [name]} for visit in visits]
    return self.post("edit", answers=answers, seen=2**52)["receipt"]

  def hits(self, category):
    return self.post("hits", category=category, top=40, several=False, skip=[])["hits"]

  def mark(self, category, hit):
    after = [{"box": hit["box"], "verdict": "wrong"}]
    picture = {"category": category, "digest": hit["digest"], "before": [], "after": after}
    self.post("edit", pictures=[picture])

  def export(self, format):
    self.get(
      "export", json.dumps({"format": format, "where": {}, "interval": "30"} | PRIVATE).encode()
    )


def actions(page, name):
  """`name` is a category. What follows an answer is timed after one, as nothing is cached then."""
  post = page.post

  def question():
    return (page.questions()[:1],)

  def after_answer():
    page.answer(*question(), name)
    return ()

  def sheet():
    return post("sheet", category=name, count=16, skip=[])

  def undo(receipt):
    post("revert", receipt=receipt)

  def accept(found):
    undo(page.answer(found["visits"], name))

  def unmarked():
    marked = {mark["digest"] for mark in post("state")["marks"]}
    return name, next(hit for hit in page.hits(name) if hit["digest"] not in marked)

  def rename(old, new):
    (query,) = (each for each in post("state")["queries"] if each["category"] == old)
    post("query", before=query, after=query | {"category": new})

  def picture(size):
    digest = post("photos", offset=0, contains="")[0]["digest"]
    return lambda: page.get(f"photos/{digest}?size={size}")

  yield "Open the page", timed(lambda: post("state"))
  yield "The first questions", timed(page.questions)
  yield "Store an answer", timed(lambda visits: page.answer(visits, name), question)
  yield "The next questions", timed(page.questions, after_answer)
  yield (
    "Progress, after those",
    timed(lambda _: post("progress"), lambda: after_answer() or question()),
  )
  yield "Undo an answer", timed(undo, lambda: [page.answer(*question(), name)])
  yield "A sheet", timed(sheet, after_answer)
  yield "Accept a sheet, and undo it", timed(accept, lambda: [sheet()])
  yield "Named visits", timed(lambda: post("named"))
  yield "The random check", timed(lambda: post("spot-check"))
  yield "The first hits", timed(lambda: page.hits(name))
  yield "Store a mark", timed(page.mark, unmarked)
  yield "The next hits", timed(lambda: page.hits(name), lambda: page.mark(*unmarked()) or ())
  yield (
    "Other boxes",
    timed(lambda _, hit: post("others", category=name, digests=[hit["digest"]]), unmarked),
  )
  yield (
    "The count",
    timed(lambda: post("count", category=name), lambda: page.mark(*unmarked()) or ()),
  )
  yield "Check the count", timed(lambda: post("check", category=name))
  yield "List photographs", timed(lambda: post("photos", offset=0, contains=""))
  yield "Find a file name", timed(lambda: post("photos", offset=0, contains="no such name"))
  yield "Open the filter", timed(lambda: post("choices"))
  yield "A frame", timed(picture(1280))
  yield "Rename, and back", timed(lambda: [rename(name, "a beast"), rename("a beast", name)])
  for format in ("best", "records", "season", "megadetector", "marks"):
    yield f"Download {format}", timed(functools.partial(page.export, format))


def on_the_page(path, _):
  index = cs.Index(path)
  name = index.queries()[0].category
  if ANSWERS.value:
    index.answer([digest for digest, _ in index.photos(0, ANSWERS.value)], [name])
  running = server.Server(index)
  thread = threading.Thread(target=running.run)
  thread.start()
  try:
    yield from actions(Page(running.address), name)
    start = time.process_time()
    time.sleep(REST)
    yield f"The server's processor time in {REST} s of rest", (time.process_time() - start,) * 2
  finally:
    running.stop()
    thread.join()


def measured(original, arguments):
  """Returns the rows of one index. The page comes first, while this process has learned nothing."""
  flags.FLAGS(arguments)
  progress.log.setLevel(logging.ERROR)
  rows = {}
  for step, measure in {"page": on_the_page, "verbs": verbs}.items():
    if step in STEPS.value:
      with tempfile.TemporaryDirectory() as scratch:
        path = shutil.copytree(original, Path(scratch, "copy.index"))
        cs.Index(path).ask_all(SIMILAR.value)
        for name, seconds in measure(path, Path(scratch)):
          rows[name] = seconds
          print(name, *(f"{each:.2f}" for each in seconds or ()), sep="\t", file=sys.stderr)
  return rows


def main(_):
  columns, spawning = [], multiprocessing.get_context("spawn")
  for path in INDEXES.value:  # Each in a new process, in which nothing is imported or compiled.
    with futures.ProcessPoolExecutor(1, spawning) as pool:
      columns.append(pool.submit(measured, path, sys.argv).result())
  sizes = [f"{len(cs.Index(path)):,}" for path in INDEXES.value]
  print("| Seconds |", *(f"{size}, cold | {size}, warm |" for size in sizes))
  print("| --- |" + " --- | --- |" * len(sizes))
  for name in columns[0]:
    cells = (
      "{:.2f} | {:.2f} |".format(*each[name]) if each[name] else "- | - |" for each in columns
    )
    print(f"| {name} |", *cells)


if __name__ == "__main__":
  flags.mark_flags_as_required([INDEXES, SIMILAR])
  app.run(main)
