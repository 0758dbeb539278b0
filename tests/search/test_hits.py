"""The reasons and the files of a search."""

import numpy as np
from pycocotools.coco import COCO

from comparative_sim.photos.regions import Photo
from comparative_sim.search import hits
from comparative_sim.search.hits import Hit, Ranking


def test_only_what_raised_a_score_much_is_a_reason():
  assert hits.reasons({"a": 0.5, "b": 2.0, "slight": 0.1, "against": -3.0}) == ("b", "a")
  assert hits.reasons({"against": -1.0}) == ("nothing in particular",)


def test_the_files_of_a_search(tmp_path):
  photo = Photo("a.jpg", tmp_path / "2024/trip/a.jpg", 120, 90)
  found = [
    Hit(photo, (10, 20, 30, 41), np.float32(0.5), None, ("its name",)),
    Hit(photo, (0, 0, 9, 9), 0.25),
  ]
  rankings = [Ranking("serval", (), found), Ranking("lynx", (), found[1:])]
  hits.write_coco(tmp_path / "hits.json", rankings, tmp_path)
  coco = COCO(tmp_path / "hits.json")
  entry = coco.anns[1]
  assert coco.imgs[entry["image_id"]]["file_name"] == "2024/trip/a.jpg"
  assert (coco.cats[entry["category_id"]]["name"], entry["bbox"]) == ("serval", [10, 20, 30, 41])
  assert (entry["score"], entry["reasons"]) == (0.5, ["its name"])
  hits.write_photos(tmp_path / "photos.csv", rankings)
  lines = (tmp_path / "photos.csv").read_text().splitlines()
  assert lines == ["image,category,score", "a.jpg,serval,0.5", "a.jpg,lynx,0.25"]


def test_a_hit_in_a_clip_names_its_frame(tmp_path):
  photos = [Photo("a.avi", None, 9, 9, frame=n) for n in (0, 12)] + [Photo("b.jpg", None, 9, 9)]
  rankings = [Ranking("fox", (), [Hit(photo, (0, 0, 9, 9), 1) for photo in photos])]
  hits.write_ranking(tmp_path / "ranking.csv", rankings)
  lines = (tmp_path / "ranking.csv").read_text().splitlines()
  assert [line.rpartition(",")[2] for line in lines] == ["frame", "0", "12", ""]
  hits.write_coco(tmp_path / "hits.json", rankings)
  assert [each.get("frame") for each in COCO(tmp_path / "hits.json").imgs.values()] == [0, 12, None]
