"""The review page as a person works it. Nothing here waits for a length of time."""

from typing import NamedTuple

import numpy as np

PATCH = (40, 30, 48, 48)
CHECKLIST = ["a0", "b0", "c0", "d0"]
VERDICTS = {"y": "right", "m": "similar", "n": "wrong"}
# A script for a tab that hears nothing of the others, as if it were in another browser.
ALONE = """
BroadcastChannel = class { postMessage() {} };
for (const type of ["focus", "visibilitychange"]) {
  addEventListener(type, (event) => event.stopImmediatePropagation(), true);
}"""
_MESSAGES = """
window.messages = [];
addEventListener("DOMContentLoaded", () => {
  const said = document.querySelector("#said");
  const note = () => said.textContent && messages.push(said.textContent);
  new MutationObserver(note).observe(said, { childList: true });
});"""
# It is asked in the page, since Playwright would look only twice a second.
_SETTLE = """async (main) => {
  const holders = `#viewer:not([hidden], .whole) #close-up, #viewer:not([hidden]) #frames div,
    #viewer.whole:not([hidden]) #stage, #visit:not([hidden], .whole) #close-look,
    #sheet[style*=columns] .picture, .paged .tile .picture, .tile[aria-current=true] .picture`;
  const awaited = () =>
    document.querySelector(`body:not(.waiting) ${main}`)
      ? document.querySelector(`:is(${holders}):not([data-shown-at], .lost)`)?.outerHTML
      : `${main} of ${location.hash}`;
  for (const end = Date.now() + 120000; awaited(); ) {
    if (Date.now() > end) throw new Error(`The page does not settle: ${awaited()}`);
    await new Promise((go) => setTimeout(go, 10));
  }
}"""
_COVERED = """async () => {
  await new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)));
  const main = document.querySelector("main");
  const parts = `h1, #asked:not(:empty), #side > button, #jobs button, #side footer button,
    main input, #categories [aria-current=true], main button:not(.tile *, .grid .options *)`;
  const isCovered = (part) => ({ left, right, top, bottom }) =>
    [left + 3, right - 3].some(
      (x) => !part.contains(document.elementFromPoint(x, (top + bottom) / 2)));
  return [...document.querySelectorAll(parts)]
    .filter((part) => part.checkVisibility() && [...part.getClientRects()].some(isCovered(part)))
    .map((part) => part.textContent || part.outerHTML)
    .concat(main.scrollWidth > main.clientWidth ? "It scrolls sideways." : []);
}"""
# The network between the page and its server. Requests whose address matches `network.down` fail,
# and those that match `network.slow` wait until `network.release()`.
_NETWORK = """{
  const send = fetch.bind(window);
  const waiting = [];
  window.network = {};
  network.release = () => ((network.slow = null), waiting.splice(0).forEach((go) => go()));
  window.fetch = async (address, options) => {
    if (network.slow && address.match(network.slow)) await new Promise((go) => waiting.push(go));
    if (network.down && address.match(network.down)) throw new TypeError("No connection");
    return send(address, options);
  };
}"""


class Subject(NamedTuple):
  """What the keys act on."""

  digest: str
  box: tuple[int, ...]


class Tab:
  def __init__(self, page, address, script=None):
    self.page = page
    page.add_init_script(_NETWORK + _MESSAGES + (script or ""))
    page.goto(address)
    self.settle()

  def __call__(self, selector):
    return self.page.locator(selector)

  def settle(self):
    """Waits until all is stored, and the pictures on the screen and ahead have arrived."""
    self.page.evaluate(_SETTLE, "main[aria-busy=false]")

  def press(self, *keys):
    """Presses the keys and settles. After a verdict, the next key waits only for its picture."""
    for number, key in enumerate(keys, 1):
      self.page.keyboard.press(key)
      if key in VERDICTS and number < len(keys):
        self.page.evaluate(_SETTLE, "main")
      else:
        self.settle()

  def hurry(self, *keys):
    """Presses the keys with no wait for the page."""
    for key in keys:
      self.page.keyboard.press(key)

  def click(self, name):
    self.page.get_by_role("button", name=name).filter(visible=True).last.click()
    self.settle()

  def drag(self, start, end, canvas="#stage .canvas"):
    """Drags between two points of a photograph that is 160 pixels wide."""
    place, mouse = self(canvas).bounding_box(), self.page.mouse
    scale = place["width"] / 160
    for (x, y), act in ((start, mouse.down), (end, mouse.up)):
      mouse.move(round(place["x"] + x * scale), round(place["y"] + y * scale))
      act()
    self.settle()

  def swipe(self, start, end, canvas="#stage .canvas"):
    """As `drag`, with a finger. Only Chromium can be told to."""
    place, session = self(canvas).bounding_box(), self.page.context.new_cdp_session(self.page)
    for kind, share in (("Start", 0), ("Move", 0.3), ("Move", 0.6), ("Move", 1), ("End", None)):
      points = [] if share is None else [(1 - share) * np.array(start) + share * np.array(end)]
      at = [(place["x"], place["y"]) + point * place["width"] / 160 for point in points]
      touches = [{"x": x, "y": y} for x, y in at]
      session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    self.settle()

  def name(self, text, key="Enter"):
    self.page.keyboard.type(text)
    self.press(key)

  def look(self):
    """Lets the page believe that the pictures have been on the screen for a while."""
    self("[data-shown-at]").evaluate_all("(all) => all.forEach((e) => (e.dataset.shownAt = -1e4))")

  def drop(self, *files):
    self("#file").set_input_files(files)
    self.settle()

  def covered(self):
    """Returns the text of each control that lies under something, or outside the window."""
    return self.page.evaluate(_COVERED)

  def front(self):
    self.page.bring_to_front()
    return self

  def network(self, **patterns):
    self.page.evaluate("(patterns) => void Object.assign(network, patterns)", patterns)

  def release(self):
    self.page.evaluate("network.release()")
    self.settle()

  @property
  def subject(self):
    digest, box = self.page.evaluate("(({ digest, box }) => [digest, box])(panel.dataset)")
    return Subject(digest, tuple(map(int, box.split(","))))

  @property
  def sheet(self):
    items = self(".tile").evaluate_all("(all) => all.map(({ item }) => [item.digest, item.box])")
    return [Subject(digest, tuple(box)) for digest, box in items]

  @property
  def visit(self):
    """The file of the visit on show, such as "a0-1" for the frames a0-10.png and a0-11.png."""
    return self("#visit-name").text_content()[:4]

  @property
  def said(self):
    """The latest message, even if it has faded."""
    return self.page.evaluate("window.messages.at(-1)")


def answered(index):
  """Returns what each visit is said to hold. Its two frames must agree."""
  found = {}
  for answer in index.answers():
    found.setdefault(answer.image[:4], []).append(sorted(answer.categories))
  assert all(len(frames) == 2 and frames[0] == frames[1] for frames in found.values())
  return {visit: frames[0] for visit, frames in found.items()}


def stored(index, category="patch"):
  """Returns the verdicts, without the find that the category was taught with."""
  return [mark.verdict for mark in index.marks(category)[1:]]
