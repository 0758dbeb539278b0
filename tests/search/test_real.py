"""What likes are for, and what they must not do, with the real networks on real photographs."""

import csv
import functools

import numpy as np
from sklearn.metrics import average_precision_score

import comparative_sim as cs

# Names that mean little to the network, and likes that it knows.
WEAK = ("bishop of llandaff", "colt's foot", "silverbush", "bolero deep blue")
LIKES = "red deer; mouflon"


def table(path):
  with path.open(encoding="utf-8-sig") as file:
    return [[*row.values()][:2] for row in csv.DictReader(file)]


def indexed(folder, source, images, **options):
  for image in images:
    (folder / "photos" / image).parent.mkdir(parents=True, exist_ok=True)
    (folder / "photos" / image).symlink_to(source / image)
  return cs.Index.build(folder / "photos", folder / "my.index", **options)


def precision(index, truth, meant, category=None, **words):
  hits = index.search(category or meant, top=len(index), by_event=True, **words).hits
  is_right = [truth[hit.photo.id] == meant for hit in hits]
  return average_precision_score(is_right, [hit.score for hit in hits])


def test_likes_find_a_flower_whose_name_means_little(real_presets, real_data, tmp_path):
  flowers = real_data / "flowers"
  likes, truth = dict(table(flowers / "similar.csv")), dict(table(flowers / "tune.csv"))
  near = [like.strip() for name in WEAK for like in likes[name].split(";")]
  counts = dict.fromkeys(list(likes)[::4], 1) | dict.fromkeys((*WEAK, *near), 3)
  images = [i for name, n in counts.items() for i in [i for i in truth if truth[i] == name][:n]]
  index = indexed(tmp_path, flowers / "tune", images, preset="whole")
  bare, helped = (
    np.mean([precision(index, truth, name, like=likes[name] * has_likes) for name in WEAK])
    for has_likes in (False, True)
  )
  assert helped > bare + 0.25


def test_on_a_trap_likes_spare_a_good_name_and_replace_a_bad_one(real_presets, real_data, tmp_path):
  truth = dict(table(real_data / "traps/netherlands.csv"))
  rare = {"roe deer": 10, "wild boar": 10, "red deer": 25, "mouflon": 25}  # Frames, five a visit.
  images = [i for name, n in rare.items() for i in [i for i in truth if truth[i] == name][:n]]
  index = indexed(tmp_path, real_data / "traps/netherlands", images)
  score = functools.partial(precision, index, truth)
  for name in ("roe deer", "wild boar"):  # These likes would do harm, if they were believed.
    assert score(name, like=LIKES) > score(name) - 0.1 > score(name, like=LIKES, use_name=False)
  (search,) = index.learn([cs.Query("roe deer", like=LIKES)])
  assert search.scorer.trained.doubts[0, 0] < 0.1  # Although "animal" fits these pictures well.
  # Among so few visits, one unknown name can be right by luck.
  likes = "pig; warthog"
  alone = score("wild boar", like=likes, use_name=False)
  unknown = ("tasson", "blorf", "species 12", "zwijntje", "qx-7")
  vague = ("unknown species", "mammal sp.", "critter")  # These do fit any animal.
  for names in (unknown, vague):
    bare, helped = (
      np.mean([score("wild boar", name, like=like) for name in names]) for like in ("", likes)
    )
    assert helped > alone - 0.1 > bare
