"""A gesture stores nothing by itself, and what is stored is what the page said that it stored."""

import random
import re

import pytest

from tests.review.browsers import in_one_browser
from tests.review.tabs import PATCH, VERDICTS, answered, stored

expect = pytest.importorskip("playwright.sync_api").expect

SEED = 1
MIDDLE = (64, 54)  # Of the patch.


def boxes(index):
  return [(mark.box, mark.verdict) for mark in index.marks("patch")]


def test_a_box_is_stored_only_with_an_answer(tab, index):
  tab.press("2", "Enter")
  tab.drag((88, 78), (100, 90))
  assert tab("#question").inner_text() == "Is the changed box “patch”?"
  assert boxes(index) == [(PATCH, "right")]
  tab.press("Enter")  # It keeps its verdict.
  assert boxes(index) == [((40, 30, 60, 60), "right")]
  tab.press("b", "ArrowLeft", "Escape", "u")
  tab.drag(MIDDLE, (74, 59))
  tab.click("Wrong")
  assert boxes(index) == [((50, 35, 48, 48), "wrong")]
  tab.press("u")
  tab.drag((115, 14), (146, 36))
  tab.press("Enter")  # A new one has none to keep.
  assert boxes(index) == [(PATCH, "right")]
  tab.press("y")
  tab.drag((110, 10), (150, 40))  # Drawn anew, it is still one box.
  tab.press("m", "f")
  assert boxes(index) == [(PATCH, "right"), ((110, 10, 40, 30), "similar")]
  assert tab("#stage .canvas").bounding_box()["width"] == 160


@in_one_browser
def test_a_box_that_is_given_up_or_undone_is_not_stored(tab, index):
  hit = tab.subject
  tab.press("d")
  tab.click("Marks")
  assert (tab.said, stored(index)) == ("That box was not stored.", [])
  tab.press("1", "b", "ArrowLeft", "u")
  assert (tab.said, stored(index)) == ("That box was not stored.", [])
  tab.press("d", *["Shift+ArrowLeft"] * 3, "y", "u", "y")
  assert boxes(index)[1:] == [(hit.box, "right")]
  hit = tab.subject
  tab.press("b", "Shift+ArrowLeft", "n")
  ((box, verdict),) = boxes(index)[2:]
  assert (verdict, box[:2]) == ("wrong", hit.box[:2]) and box[2] < hit.box[2]
  assert tab.subject == tab.sheet[2]


@in_one_browser
def test_a_slip_changes_nothing_and_a_finger_pans(tab, index):
  tab.press("2", "Enter")
  tab.drag((88, 54), (88.5, 54))
  assert tab("#question").inner_text() == "Is this “patch”?"
  tab.press("z")
  before = tab("#stage").evaluate("(stage) => stage.scrollTop")
  tab.swipe((64, 70), (64, 40))
  assert tab("#stage").evaluate("(stage) => stage.scrollTop") > before
  assert tab("#question").inner_text() == "Is this “patch”?"
  tab.press("z")
  tab.click("Fix the box")
  tab.swipe(MIDDLE, (74, 59))
  assert boxes(index) == [(PATCH, "right")]
  tab.click("Right")
  assert boxes(index) == [((50, 35, 48, 48), "right")]


class History:
  """The plain model: a list of states. An act adds one, and undo and redo move along the list."""

  def __init__(self, state):
    self.states, self.now = [state], 0

  @property
  def state(self):
    return dict(self.states[self.now])

  def act(self, state):
    if state != self.state:
      self.now += 1
      self.states[self.now :] = [state]

  def follow(self, messages):
    self.now += sum(text.startswith("Redid") - text.startswith("Undid") for text in messages)


def gesture(tab, chance, name, canvas):
  """Makes a gesture, and returns what the page said about it."""
  points = [(chance.randrange(4, 156), chance.randrange(4, 116)) for _ in range(2)]
  if name in ("drag", "slip", "swipe"):
    if tab(canvas).is_visible():
      end = (points[0][0] + 0.4, points[0][1]) if name == "slip" else points[1]
      (tab.swipe if name == "swipe" else tab.drag)(points[0], end, canvas)
  elif name.startswith(("#", "[")):
    if (part := tab(name).filter(visible=True)).count() and part.first.is_enabled():
      part.nth(chance.randrange(part.count())).click()
      tab.settle()
  else:
    tab.press(name)
  return tab.page.evaluate("messages.splice(0)")


@in_one_browser
def test_random_gestures_on_boxes(taught, open_tab, index):
  """A verdict falls on the box that is shown, and nothing else changes any mark."""
  index.forget("spot")
  tab, chance = open_tab(), random.Random(SEED)
  history = History({(each.digest, each.box): each.verdict for each in index.marks()})
  buttons = {f"#panel .{verdict}": verdict for verdict in VERDICTS.values()}
  moves = ["ArrowLeft", "ArrowRight", "PageUp", "Escape", "1", "1", "2", "g", "z", "#views button"]
  shaping = ["drag", "drag", "drag", "slip", "swipe", "b", "d", "Shift+ArrowLeft", "Enter"]
  names = [*"ymnruuu", "Shift+U", "Delete", *buttons, *moves, *shaping]
  read = """async () => {
    const [selection, { stage }] = await Promise.all(
      ["selection", "viewer"].map((name) => import(`./static/${name}.js`)));
    const place = (item) => [item.digest, selection.asMarked(item).box];
    const subject = selection.subject()?.box && place(selection.subject());
    return [subject, stage.draft, selection.list.view, selection.shownItems().map(place)];
  }"""
  for step, name in enumerate(chance.choices(names, k=50)):
    subject, draft, view, sheet = tab.page.evaluate(read)
    subject, state = subject and (subject[0], tuple(subject[1])), history.state
    is_offered = name not in buttons or tab(name).is_visible()
    messages = gesture(tab, chance, name, "#stage .canvas")
    found = {(each.digest, each.box): each.verdict for each in index.marks()}
    verdict = is_offered and (VERDICTS | buttons).get(name)
    if said := re.search(r"box is marked (\w+)", " ".join(messages)):
      assert said[1] == (verdict or (name == "Enter" and state[subject])), (step, name)
      drawn = next(key for key in found if key[1] == tuple(draft["box"]))
      # It may take the place of boxes on its own photograph.
      state = {key: old for key, old in state.items() if key[0] != drawn[0] or key in found}
      state[drawn] = said[1]
    elif draft or not subject or any("not marked" in text for text in messages):
      pass
    elif verdict:
      state[subject] = verdict
    elif name == "Delete":
      state.pop(subject, None)
    elif name == "r" and view == "hits":
      state = {(digest, tuple(box)): "wrong" for digest, box in sheet} | state
    history.act(state)
    history.follow(messages)
    assert found == history.state, (step, name, messages)
  expect(tab("#fault")).to_be_hidden()
  assert len(history.states) > 3


@pytest.mark.parametrize("index", ["season"], indirect=True)
@in_one_browser
def test_random_gestures_on_visits(open_tab, index):
  """The model knows nothing but what the page says."""
  tab, chance, history = open_tab(place="view=questions"), random.Random(SEED), History({})
  answering = [*"120+", "Enter", "Enter", "Enter", "Delete", "#asking button", "q", "b"]
  moves = ["ArrowLeft", "ArrowRight", "ArrowDown", "Escape", "Space", "]", "PageDown"]
  touching = ["drag", "swipe", "#sheet .picture", "#reel div", "#naming-views button"]
  names = [*answering, *moves, *touching, "Control+z", "Control+z", "Control+Shift+Z"]
  read = "(all) => all.filter((t) => !t.dataset.verdict).map((t) => t.item.photo.name.slice(0, 4))"
  for step, name in enumerate(chance.choices(names, k=50)):
    if not tab("#visit").is_visible():
      tab.click(chance.choice(["Questions", "Sheets"]))
    tab.look()
    state, rest = history.state, tab("#sheet .tile").evaluate_all(read)
    messages = gesture(tab, chance, name, "#film .canvas")
    for text in messages:
      if said := re.fullmatch(r"(\S{4})\d\.png is (.+)\.", text):
        state[said[1]] = sorted({*said[2].split(" and ")} - {"empty"})
      elif said := re.fullmatch(r"(\S{4})\d\.png has no answer now\.", text):
        del state[said[1]]
      elif said := re.fullmatch(r"Named (\d+) visits? (.+)\.", text):
        assert int(said[1]) == len(rest)
        state |= dict.fromkeys(rest, sorted({said[2]} - {"empty"}))
    history.act(state)
    history.follow(messages)
    assert (answered(index), index.marks()) == (history.state, []), (step, name, messages)
  expect(tab("#fault")).to_be_hidden()
  assert len(history.states) > 3
