"""`search` and `sweep --index` on the demo's photographs, with no download."""

import base64
import contextlib
import dataclasses
import json
import re
import shutil
import sqlite3
import threading
import urllib.request

import pytest
from pycocotools.coco import COCO
from sklearn.metrics import average_precision_score

import comparative_sim as cs
from comparative_sim.index import marks
from comparative_sim.photos import images
from comparative_sim.review import server
from comparative_sim.search import scoring
from tests import networks
from tests.index.helpers import draw


@pytest.fixture(scope="module")
def built(cli, demo, tmp_path_factory):
  path = tmp_path_factory.mktemp("search") / "my.index"
  assert "30 photographs, 30 of them new" in cli.index(
    data=demo.photos, index=path, preset="windows"
  )
  return path


@pytest.fixture
def flags(built, demo, tmp_path):
  index = shutil.copytree(built, tmp_path / "my.index")
  return {"index": index, "examples": demo.data, "out": tmp_path / "found"}


@pytest.fixture(scope="module")
def built_with_words(cli, tiny_presets, tmp_path_factory):
  folder = tmp_path_factory.mktemp("words")
  for number in range(8):
    draw(folder / f"photos/{number}.png", number)
  cli.index(data=folder / "photos", index=folder / "my.index")
  return folder / "my.index"


@pytest.fixture
def worded(built_with_words, tmp_path):
  """Flags for an index of the default preset, whose tiny networks read words."""
  index = shutil.copytree(built_with_words, tmp_path / "words.index")
  return {"index": index, "out": tmp_path / "found", "gallery": False}


@contextlib.contextmanager
def page(index):
  """Yields a function that sends a request as the review page does."""
  running = server.Server(index)
  thread = threading.Thread(target=running.run)
  thread.start()
  opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

  def post(path, **body):
    address = running.address.replace("/?", f"/api/{path}?")
    with opener.open(address, json.dumps(body).encode()) as response:
      return json.load(response)

  try:
    yield post
  finally:
    running.stop()
    thread.join()


def test_the_command_the_page_and_python_rank_alike(cli, worded, results):
  def of_command(**flags):
    cli.search(category="serval", top=99, **worded, **flags)
    rows = results(worded["out"]).rows("ranking.csv")
    return [(r["image"], [int(r[key]) for key in ("x", "y", "width", "height")]) for r in rows]

  def of_python(**keywords):
    hits = cs.Index(worded["index"]).search("serval", top=99, **keywords).hits
    return [(hit.photo.id, list(hit.box)) for hit in hits]

  plain = of_command()
  words = {"like": ["leopard"], "unlike": ["dog"], "description": "spotted"}
  expected = of_python(**words)
  with page(cs.Index(worded["index"])) as post:
    post("query", after={"category": "Serval", "useName": True, **words})
    assert of_command() == of_python() == expected != plain
    index = cs.Index(worded["index"])
    index.mark("serval", (hit := index.search("serval").hits[0]).digest, hit.box, "right")
    hits = post("hits", category="serval", top=99, several=False, skip=[], where={})["hits"]
  assert of_command() == of_python() != expected
  best = {}  # The page shows one box of a photograph at first.
  for name, box in of_python():
    best.setdefault(name, box)
  assert [(hit["photo"]["name"], hit["box"]) for hit in hits] == list(best.items())
  changed = {"search.crop_cost": 9}
  assert of_command(**{"config.search.crop_cost": 9}) == of_python(config=changed) != of_python()


def test_the_notes_are_printed(cli, worded, monkeypatch):
  monkeypatch.setattr(scoring, "_LITTLE", 1000)  # Random networks score a name at random.
  said = cli.search(category="cat without spots", **worded)
  assert "seems to mean little" in said
  assert "--unlike" in said


def test_a_sweep_writes_what_search_measures(cli, flags, demo, results, tmp_path):
  asked = {"category": "serval", "like": "leopard", "truth": demo.photos.parent / "photos.csv"}
  out, key = flags.pop("out"), "search.regularization"
  said = cli.sweep(grid=f"{key}=0.3,1000", workdir=tmp_path / "sweep", **asked, **flags)
  rows = results(tmp_path / "sweep").rows("sweep.csv")
  assert [float(row[key]) for row in rows] == [0.3, 1000]
  for row in rows:
    cli.search(out=out, gallery=False, **asked, **flags, **{f"config.{key}": row[key]})
    measured = json.loads((out / "truth.json").read_text())["categories"]["serval"]["search"]
    assert float(row["photo_ap"]) == pytest.approx(measured["photo_ap"], abs=1e-5)
  assert f"--config.{key}={max(rows, key=lambda row: float(row['photo_ap']))[key]}" in said

  before, asked = results(tmp_path / "sweep").files(), asked | flags | {"grid": f"{key}=1,2"}
  for changed, expected in [
    ({"truth": []}, "takes a truth"),
    ({"grid": "search.crop_csot=1"}, "search.crop_cost"),
    ({"grid": f"{key}=much"}, "must be a number"),
    ({"category": "unicorn"}, "truth has no 'unicorn'"),
    ({"index": []}, "needs --index"),
  ]:
    assert expected in cli.refusal("sweep", workdir=tmp_path / "sweep", **asked | changed)
  assert results(tmp_path / "sweep").files() == before


def test_a_likeness_finds_servals_and_the_truth_is_measured(cli, flags, demo, results):
  table = demo.photos.parent / "photos.csv"
  said = cli.search(category="serval", like="leopard", top=500, truth=table, **flags)
  found = results(flags["out"])
  assert ",".join(found.rows("ranking.csv")[0]) == "rank,image,x,y,width,height,score,category"
  servals = {
    row["image"] for row in results(table.parent).rows(table.name) if row["name"] == "serval"
  }
  best = {row["image"]: float(row["score"]) for row in found.rows("photos.csv")}
  expected = average_precision_score([name in servals for name in best], list(best.values()))
  measured = json.loads((flags["out"] / "truth.json").read_text())["categories"]["serval"]
  assert len(best) == 30
  assert measured["search"]["photo_ap"] == pytest.approx(expected)
  assert expected > 0.4  # Twice chance.
  assert f"{expected:.3f}" in said
  assert len(COCO(flags["out"] / "hits.json").anns) == len(found.rows("ranking.csv"))
  assert "its likeness to leopard" in (flags["out"] / "gallery.html").read_text("utf-8")

  tags = flags["out"].with_name("tags.csv")
  tags.write_text("Image;Tags\n" + "".join(f"{name};Serval\n" for name in servals))
  said = cli.search(category="serval", like="leopard", truth=tags, gallery=False, **flags)
  assert f"{expected:.3f}         -" in said
  assert "count as holding nothing: 24." in said


def test_a_table_is_searched_whole(cli, flags, results, tmp_path):
  table = tmp_path / "similar.csv"
  table.write_text("category,similar\nserval,leopard\nzorse,zebra\nthing,unheard of\n")
  said = cli.search(similar=table, top=2, gallery=False, **flags)
  listed = [row["category"] for row in results(flags["out"]).rows("ranking.csv")]
  assert listed == ["serval", "serval", "zorse", "zorse"]
  assert "nothing to go on for 'thing'" in said


def test_marks_are_kept_and_then_no_photograph_is_opened(cli, flags, demo, results, monkeypatch):
  path, saved = demo.photos / "photo_001.jpg", flags["out"].with_name("marks.json")
  marks.write(saved, [marks.Mark("serval", path.name, path, (9, 145, 91, 84), "right")])
  cli.search(**flags | {"examples": saved})
  first = results(flags["out"]).rows("ranking.csv")
  assert path.name not in {row["image"] for row in first}
  monkeypatch.setattr(images, "_decoded", None)
  monkeypatch.setattr(marks, "digest", None)
  out = flags["out"].with_name("again")
  cli.search(index=flags["index"], out=out, category="serval", gallery=False)
  assert results(out).rows("ranking.csv") == first
  assert not (out / "gallery.html").exists()


def test_bad_input_gets_one_message(cli, flags, demo, tmp_path):
  (tmp_path / "empty").mkdir()
  (tmp_path / "mine").mkdir()
  (tmp_path / "mine/photos.csv").write_text("mine")
  asked = flags | {"category": "serval", "like": "leopard"}
  for changed, expected in [
    ({"data": tmp_path / "empty", "index": tmp_path / "new.index"}, "holds no photograph"),
    ({"index": tmp_path / "new.index"}, "no index at"),
    ({"category": []}, "needs --category"),
    ({"examples": []}, "read no words"),
    ({"like": "lepard"}, "no training picture"),
    ({"unlike": "Leopard"}, "both like and unlike"),
    ({"examples": demo.photos, "category": "a; b"}, "which crop shows what"),
    ({"truth": tmp_path / "absent.csv"}, "--truth"),
    ({"preset": "quick"}, "preset windows"),
    ({"out": tmp_path / "mine"}, "photos.csv"),
  ]:
    assert expected in cli.refusal("search", **asked | changed)
  assert {path.name for path in tmp_path.iterdir()} == {"empty", "mine", "my.index"}
  assert (tmp_path / "mine/photos.csv").read_text() == "mine"


def test_bad_words_settings_and_networks_get_one_message(cli, worded, tmp_path):
  other = networks.save_dinov2(tmp_path / "other", networks.Size(width=8))
  for changed, expected in [
    ({"category": "?!"}, "has no word in it"),
    ({"category": "very " * 30 + "long"}, "too long for the text model"),
    ({"config.search.crop_csot": 1}, "search.crop_cost"),
    ({"config.seed": 1}, "begin with 'search.'"),
    ({"encoder": other}, "was made with"),
  ]:
    message = cli.refusal("search", **worded | {"category": "cat"} | changed)
    assert expected in message
    assert message.count("\n") == 1
  with contextlib.closing(sqlite3.connect(worded["index"] / "catalogue.sqlite")) as database:
    database.execute("PRAGMA user_version = 99")
  assert "Upgrade" in cli.refusal("search", category="cat", **worded)
  assert not worded["out"].exists()


def test_with_no_hub_and_no_weights_the_ways_out_are_named(cli, demo, tmp_path, monkeypatch):
  models = dict.fromkeys(networks.presets.MODELS, "maker/model")
  monkeypatch.setattr(networks.presets, "MODELS", models)
  monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
  monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
  places = {"data": demo.photos, "index": tmp_path / "my.index", "out": tmp_path / "found"}
  message = cli.refusal("search", category="serval", **places)
  assert "Cannot download" in message
  assert "--preset=windows" in message
  assert not any(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())


def test_what_is_sent_names_no_folder_and_shows_nothing_that_was_not_asked_for(
  cli, tiny_presets, tmp_path
):
  photos, out = tmp_path / "secret site", tmp_path / "found"
  for number, name in enumerate(["north/a.png", "north/b.png", "north/walker.png", "south/c.png"]):
    draw(photos / name, number, Artist="Ranger Station 7")
  cli.index(data=photos, index=tmp_path / "my.index")
  index = cs.Index(tmp_path / "my.index")
  for name in ("north/a.png", "south/c.png"):
    index.mark("lynx", marks.digest(photos / name), (5, 5, 40, 40), "right")
  index.confirm(marks.digest(photos / "north/walker.png"), "person", True)
  for name in ("a", "b"):
    index.confirm(marks.digest(photos / f"north/{name}.png"), "person", False)
  flags = {"index": index.path, "category": "lynx", "folder": photos / "north"}
  assert "since they show a person: 1 photograph" in cli.search(out=out, **flags)
  page = (out / "gallery.html").read_text("utf-8")
  assert set(re.findall(r"[ns]o\w+/\w+\.png", page)) == {"north/a.png", "north/b.png"}
  cli.search(out=tmp_path / "all", keep_people=True, **flags)
  assert "north/walker.png" in (tmp_path / "all/gallery.html").read_text("utf-8")

  for format in ("marks", "model"):
    cli.export(index=index.path, format=format, out=out / format)
  for file in (file for file in out.rglob("*") if file.is_file()):
    content = file.read_bytes()
    content += b"".join(map(base64.b64decode, re.findall(rb"/9j/[\w+/=]{200,}", content)))
    for private in (tmp_path.parent.name, "secret site", "Ranger"):
      assert private.encode() not in content, file
  cli.index(data=photos, index=tmp_path / "new.index", model=out / "model")
  taught = cs.Index(tmp_path / "new.index", model=out / "model")
  taught.rename("lynx", "bobcat")
  taught.forget("bobcat")
  assert cs.Index(taught.path, model=out / "model").queries() == taught.queries()


def test_an_import_is_reported_and_a_name_with_a_semicolon_is_chosen(cli, worded, tmp_path):
  index = cs.Index(worded["index"])
  mark = index.mark("a;b", index.photos()[0][0], (5, 5, 40, 40), "right")
  marks.write(tmp_path / "theirs.json", [dataclasses.replace(mark, verdict="wrong")])
  said = cli.search(category="a;b", examples=tmp_path / "theirs.json", **worded)
  assert "1 new, 0 known already, 0 ignored. They overruled 1." in said
  hits = json.loads((worded["out"] / "hits.json").read_text())
  assert [each["name"] for each in hits["categories"]] == ["a;b"]
  cli.search(examples=re.search(r"overruled: .*--examples=(\S+)", said)[1], **worded)
  assert [each.verdict for each in index.marks()] == ["right"]
