"""`index` and `search` on the demo's photographs, with no download."""

import json
import shutil

import pytest
from pycocotools.coco import COCO
from sklearn.metrics import average_precision_score

from comparative_sim.data import images
from comparative_sim.index import marks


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
  cli.search(similar=table, top=2, gallery=False, **flags)
  listed = [row["category"] for row in results(flags["out"]).rows("ranking.csv")]
  assert listed == ["serval", "serval", "zorse", "zorse"]
  assert "nothing to go on for 'thing'" in cli.messages


def test_marks_are_kept_and_then_no_photograph_is_opened(cli, flags, demo, results, monkeypatch):
  path, saved = demo.photos / "photo_001.jpg", flags["out"].with_name("marks.json")
  marks.write(saved, [marks.Mark("serval", path.name, path, (9, 145, 91, 84), "right")])
  cli.search(**flags | {"examples": saved})
  first = results(flags["out"]).rows("ranking.csv")
  assert path.name not in {row["image"] for row in first}
  monkeypatch.setattr(images, "_decoded", None)
  monkeypatch.setattr(marks, "digest", None)
  cli.search(index=flags["index"], out=flags["out"], category="serval", gallery=False)
  assert results(flags["out"]).rows("ranking.csv") == first
  assert not (flags["out"] / "gallery.html").exists()


def test_bad_input_gets_one_message(cli, flags, demo, tmp_path):
  (tmp_path / "empty").mkdir()
  (tmp_path / "mine").mkdir()
  (tmp_path / "mine/photos.csv").write_text("mine")
  asked = flags | {"category": "serval", "like": "leopard"}
  for changed, expected in [
    ({"data": tmp_path / "empty", "index": tmp_path / "new.index"}, "holds no photograph"),
    ({"index": tmp_path / "new.index"}, "no index at"),
    ({"category": []}, "needs --category"),
    ({"examples": []}, "reads no words"),
    ({"like": "lepard"}, "no training picture"),
    ({"unlike": "Leopard"}, "both like and unlike"),
    ({"examples": demo.photos, "category": "a; b"}, "crops with no names"),
    ({"truth": tmp_path / "absent.csv"}, "--truth"),
    ({"preset": "quick"}, "preset windows"),
    ({"out": tmp_path / "mine"}, "photos.csv"),
  ]:
    assert expected in cli.refusal("search", **asked | changed)
  assert {path.name for path in tmp_path.iterdir()} == {"empty", "mine", "my.index"}
  assert (tmp_path / "mine/photos.csv").read_text() == "mine"
