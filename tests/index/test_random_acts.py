"""After any acts, every judgement is there, every photograph is found, and no file has changed."""

import contextlib
import hashlib
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from comparative_sim.index import checksums, indexing
from tests.index.helpers import Colours, Home, draw, shown

NAMES = st.sampled_from(["a.jpg", "b.jpg", "one/a.jpg", "one/c.jpg", "two/d.jpg"])
VERDICTS = st.sampled_from(["right", "wrong", "similar"])
CHOICE = st.integers(0, 11)
# Two objects, with two boxes each. A half turn takes each box to the one at the list's other end.
BOXES = [(4, 4, 20, 12), (5, 4, 20, 12), (39, 32, 20, 12), (40, 32, 20, 12)]
PLACES = st.integers(0, 3)


class Acts(RuleBasedStateMachine):
  """The model knows a picture by its seed, and a mark by its category, picture and object."""

  def __init__(self):
    super().__init__()
    self.home = Home(Path(tempfile.mkdtemp()), Colours())
    self.files = {}  # The seed, whether it is upside down, and the bytes, by name.
    self.judgements = {}  # The number of the unturned box, and the verdict.
    self.seeds, self.turns = {}, {}  # Each photograph's seed, and each digest's turn.
    self.answers = {}  # What each picture was said to hold.
    self.exports = []
    for seed, name in enumerate(["keep.jpg", "a.jpg", "one/a.jpg"]):
      self.put(name, seed, False, "")
    self.home.update(preset="whole")
    self.update("photos")

  def teardown(self):
    shutil.rmtree(self.home.path)

  def choose(self, items, choice):
    return list(items)[choice % len(items)]

  def key(self, mark):
    place = BOXES.index(mark.box)
    place = 3 - place if self.turns[mark.digest] else place
    return (mark.category, self.seeds[mark.photograph], place // 2), place

  def judge(self, mark):
    key, place = self.key(mark)
    self.judgements[key] = place, mark.verdict

  @rule(name=NAMES, seed=st.integers(1, 4), is_turned=st.booleans(), keyword=st.sampled_from("xy"))
  def put(self, name, seed, is_turned, keyword):
    tags = {"Orientation": 3 if is_turned else 1, "Artist": keyword}
    path = draw(self.home / "photos" / name, seed, (64, 48), **tags)
    self.files[name] = seed, is_turned, path.read_bytes()
    self.turns[hashlib.sha256(path.read_bytes()).hexdigest()] = is_turned

  @rule(name=NAMES, is_turned=st.booleans(), keyword=st.sampled_from("xyz"))
  def edit(self, name, is_turned, keyword):
    if name in self.files:
      self.put(name, self.files[name][0], is_turned, keyword)

  @rule(source=NAMES, to=NAMES, is_moved=st.booleans())
  def copy_or_move(self, source, to, is_moved):
    if source in self.files and source != to:
      (self.home / "photos" / to).parent.mkdir(exist_ok=True)
      (shutil.move if is_moved else shutil.copy)(*(self.home / "photos" / n for n in (source, to)))
      self.files[to] = self.files.pop(source) if is_moved else self.files[source]

  @rule(name=NAMES)
  def delete(self, name):
    if self.files.pop(name, None):
      (self.home / "photos" / name).unlink()

  @rule()
  def move_the_project(self):
    former = self.home.path
    self.home = Home(former.rename(former.with_name(f"{former.name}x")), Colours())
    self.index = self.home.open()

  @rule(folder=st.sampled_from(["photos", "photos/one"]))
  def update(self, folder):
    start = folder[len("photos/") :]
    if not any(name.startswith(start) for name in self.files):
      return
    self.home.update(folder)
    self.index = self.home.open()
    self.learn_numbers()
    if not start:
      found = sorted(self.files[name][0] for name in shown(self.index))
      assert found == sorted({seed for seed, *_ in self.files.values()})

  @rule(commits=st.integers(1, 6))
  def interrupt_an_update(self, commits):
    steps = iter(range(commits, -99, -1))

    def update(database, real=checksums.update):
      if not next(steps):
        raise KeyboardInterrupt
      real(database)

    with (
      mock.patch.object(checksums, "update", update),
      mock.patch.object(indexing, "_MOST_A_COMMIT", 1),
      contextlib.suppress(KeyboardInterrupt),
    ):
      self.home.update()
    self.learn_numbers()

  def learn_numbers(self):
    """No photograph ever changes its number, or shares it."""
    for seed, _, content in self.files.values():
      if found := self.index.photograph(hashlib.sha256(content).hexdigest()):
        assert self.seeds.setdefault(found.number, seed) == seed
    assert len(set(self.seeds.values())) == len(self.seeds)

  @rule(category=st.sampled_from(["cat", "dog"]), choice=CHOICE, place=PLACES, verdict=VERDICTS)
  def mark(self, category, choice, place, verdict):
    digest, _ = self.choose(self.index.photos(), choice)
    mark = self.index.mark(category, digest, BOXES[place], verdict)
    assert (mark.box, mark.verdict) == (BOXES[place], verdict)
    self.judge(mark)

  @precondition(lambda self: self.judgements)
  @rule(choice=CHOICE, place=PLACES, verdict=st.none() | VERDICTS)
  def change_or_take_back(self, choice, place, verdict):
    mark = self.choose(self.index.marks(), choice)
    del self.judgements[self.key(mark)[0]]
    if verdict:
      self.judge(self.index.change(mark.id, BOXES[place] if mark.path else None, verdict))
    else:
      self.index.unmark(mark.id)

  @rule(
    choice=CHOICE, holds=st.none() | st.sets(st.sampled_from(["cat", "dog"])), undo=st.booleans()
  )
  def answer(self, choice, holds, undo):
    digest, _ = self.choose(self.index.photos(), choice)
    seed = self.seeds[self.index.photograph(digest).number]
    done = self.index.unanswer(digest) if holds is None else self.index.answer(digest, holds)
    if undo:
      self.index.revert(done)
    elif holds is None:
      self.answers.pop(seed, None)
    else:
      self.answers[seed] = holds
      for key, (_, verdict) in list(self.judgements.items()):
        if key[1] == seed and key[0] not in holds and verdict == "right":
          del self.judgements[key]

  @precondition(lambda self: self.judgements)
  @rule()
  def export(self):
    self.exports.append(f"{len(self.exports)}.json")
    assert self.index.export_marks(self.home / self.exports[-1]) == len(self.judgements)

  @precondition(lambda self: self.exports)
  @rule(choice=CHOICE)
  def import_an_old_export(self, choice):
    self.index.import_marks(self.home / self.choose(self.exports, choice))

  @precondition(lambda self: self.judgements)
  @rule()
  def restore_from_an_export(self):
    self.index.export_marks(self.home / "all.json")
    for query in self.index.queries():
      self.index.forget(query.category)
    self.index.import_marks(self.home / "all.json")

  @invariant()
  def every_judgement_is_there(self):
    found = [(*self.key(mark), mark.verdict) for mark in self.index.marks()]
    assert sorted(found) == sorted((key, *rest) for key, rest in self.judgements.items())

  @invariant()
  def every_answer_is_there(self):
    said = [each for each in self.index.answers() if not each.about]
    assert {self.seeds[each.photograph]: set(each.categories) for each in said} == self.answers

  @invariant()
  def no_file_has_changed(self):
    folder = self.home / "photos"
    found = {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}
    assert found == {name: content for name, (*_, content) in self.files.items()}


TestActs = Acts.TestCase
TestActs.settings = settings(max_examples=15, stateful_step_count=30)
