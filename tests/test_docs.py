"""The examples and links of the README and the manual."""

import csv
import inspect
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask
from sklearn.metrics import roc_auc_score

import comparative_sim as cs
from comparative_sim.cli import main
from comparative_sim.features.picture import Picture
from comparative_sim.index import marks
from comparative_sim.photos.regions import Photo, Region

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PIP_AND_HUB_FLAGS = {"local-dir", "resolution"}


def blocks(page, language):
  return re.findall(rf"```(?:{language})\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_python(page):
  found = {"__name__": __name__}
  exec("".join(blocks(page, "python")), found)
  return found


def commands(page):
  lines = "".join(blocks(page, "sh|bash")).replace("\\\n", "").splitlines()
  return [shlex.split(x, comments=True)[1:] for x in lines if x.startswith("comparative-sim ")]


def boxes(path):
  with Path(path).open(encoding="utf-8-sig") as file:
    rows = list(csv.DictReader(file))
  return [(row, [int(row[key]) for key in ("x", "y", "width", "height")]) for row in rows]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
  monkeypatch.chdir(tmp_path)


@pytest.fixture
def photos():
  """A folder of noise. The presets' networks are tiny and random here, so any pictures will do."""
  random = np.random.default_rng(0)
  for folder in (Path("photos/north"), Path("photos/south")):
    folder.mkdir(parents=True)
    for number in range(6):
      noise = random.integers(0, 256, (6, 8, 3), np.uint8)
      Image.fromarray(noise).resize((160, 120)).save(folder / f"{number}.jpg")


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_python_examples_find_the_hidden_digit(page):
  found = run_python(page)
  assert roc_auc_score(found["y_new"] == 9, found["scores"][:, 0]) > 0.6


def test_the_example_descriptor_describes(tmp_path):
  Image.fromarray(np.uint8([[0, 0, 0, 255]])).save("strip.png")
  picture = Picture(Photo("strip", tmp_path / "strip.png", 4, 1))
  descriptor = run_python("docs/architecture.md")["Brightness"](bins=2)
  assert descriptor.describe(picture, [Region("", (0, 0, 4, 1))]).tolist() == [[0.75, 0.25]]


def test_the_reference_marks_and_exports_its_first_hit(photos):
  found = run_python("docs/reference.md")
  (exported,) = json.loads(Path("labelled/annotations.json").read_text())["annotations"]
  assert exported["bbox"] == list(found["hit"].box)
  assert {Path(hit.photo.id).parent.name for hit in found["best"].hits} == {"north"}
  assert [ranking.category for ranking in found["rankings"]] == ["serval", "genet"]


def test_the_demo_finds_more_servals_after_its_marks():
  def name_of(row, box):
    things = boxes("runs/demo/demo/photos.csv")
    overlaps = [(mask.iou([box], [b], [0]).item(), r["name"]) for r, b in things if same(r, row)]
    return max([(0.3, "nothing"), *overlaps])[1]

  def same(a, b):
    return a["image"] == b["image"]

  def save_marks():
    """As the page says: down the list, until two servals are confirmed."""
    made = []
    for row, box in boxes("found/ranking.csv"):
      verdict = {"serval": "right", "leopard": "similar"}.get(name_of(row, box), "wrong")
      path = Path("runs/demo/demo/photos", row["image"]).resolve()
      if sum(mark.verdict == "right" for mark in made) < 2:
        made.append(marks.Mark("serval", row["image"], path, tuple(box), verdict))
    marks.write(Path("serval-marks.json"), made)
    return made

  for words in commands("docs/demo.md"):
    if "--examples=serval-marks.json" in words:
      made = save_marks()
    if words[0] != "review":
      assert main.execute(words) == 0

  methods = json.loads(Path("runs/demo/metrics.json").read_text())["methods"]
  comparative, baseline = (methods[m]["auc"]["all"]["mean"] for m in ("comparative", "baseline1"))
  assert comparative > max(0.75, baseline)
  before, after = boxes("found/ranking.csv")[len(made) :], boxes("found-again/ranking.csv")
  heights = [
    sum(1 / rank for rank, hit in enumerate(hits, 1) if name_of(*hit) == "serval")
    for hits in (before, after[: len(before)])
  ]
  assert heights[1] > heights[0]
  assert len(json.loads(Path("labelled/annotations.json").read_text())["annotations"]) == 2
  assert "serval" in [name_of(*hit) for hit in boxes("ranked/ranking.csv")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
  for words in commands(page):
    main.parse(words)
  for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
    target = page.parent / file if file else page
    assert target.exists()
    if anchor:
      headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
      assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_flag_that_is_mentioned_exists(page):
  flags = {flag for verb in main.VERBS for flag in main.parser(verb).flags}
  scripts = "".join(file.read_text("utf-8") for file in (ROOT / "experiments").glob("*.py"))
  flags |= {*re.findall(r'(?:DEFINE_\w+\(\s*"|"--)(\w+)', scripts), *PIP_AND_HUB_FLAGS}
  flags |= {"help", "version", "flagfile", "flag"}
  mentioned = set(re.findall(r"(?<![\w-])--([a-z][\w-]*)", page.read_text("utf-8")))
  assert {flag for flag in mentioned if not {flag, flag.removeprefix("no")} & flags} == set()


def test_every_page_can_be_reached_from_the_readme():
  reached = PAGES[:1]
  for page in reached:
    linked = re.findall(r"\]\((?!http)([^)#]+\.md)", page.read_text("utf-8"))
    reached += {(page.parent / file).resolve() for file in linked} - set(reached)
  assert set(reached) == set(PAGES)


def test_every_public_name_is_in_the_manual():
  page = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "reference.md"))
  assert [name for name in cs.__all__ if not re.search(rf"(`|cs\.){name}\b", page)] == []


def test_the_reference_gives_each_call_as_it_is():
  page = (ROOT / "docs/reference.md").read_text("utf-8")
  calls = re.findall(r"(?m)^(?:\| )?`[Ii]ndex\.(\w+)\((.*?)(?:, \.\.\.)?\)`", page)
  assert len(calls) > 15
  for name, documented in calls:  # Further arguments may follow these.
    given = inspect.signature(eval(f"lambda {documented}: None")).parameters.values()
    real = inspect.signature(getattr(cs.Index, name)).parameters.values()
    real = [p.replace(annotation=p.empty) for p in real if p.name != "self"]
    assert list(given) == real[: len(given)], name


def test_the_manuals_new_loss_is_swept_against_the_hinge(photos):
  cs.Index.build("photos", "my.index", preset="whole")
  Path("tags.csv").write_text("image,name\nnorth/0.jpg,serval\nsouth/1.jpg,genet\n")
  for name, number in (("serval", 2), ("genet", 3)):
    Path("crops", name).mkdir(parents=True)
    Path("crops", name, "0.jpg").write_bytes(Path(f"photos/north/{number}.jpg").read_bytes())
  found = run_python("docs/search.md")
  assert [cell.values["search.loss"] for cell in found["cells"]][::2] == ["hinge", found["ramp"]]
  assert all(0 < cell.mean.photo_ap <= 1 for cell in found["cells"])
