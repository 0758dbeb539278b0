"""The measures of a search, against the tools that define them."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import average_precision_score

import comparative_sim as cs
from comparative_sim.annotations import reading
from comparative_sim.search import measuring, selection


@given(st.integers(0, 1000))
def test_measures_agree_with_scikit_learn_and_pycocotools(seed):
  random = np.random.default_rng(seed)
  places = np.array([[0, 0, 20, 20], [30, 0, 20, 20], [0, 30, 20, 20]])
  objects = {n: places[: random.integers(1, 4)] for n in range(1, 6)}
  hits = {
    n: [
      (s, places[random.integers(3)] + random.integers(0, 7, 4))
      for s in np.sort(random.random(3))[::-1]
    ]
    for n in range(1, 15)
  }
  scores, boxes = (np.array([[hit[n] for hit in each] for each in hits.values()]) for n in (0, 1))
  found = measuring.measure(np.array(list(hits)), boxes, scores, objects, selection.REGIONS)
  best = [each[0][0] for each in hits.values()]
  assert np.isclose(found.photo_ap, average_precision_score([n in objects for n in hits], best))
  assert found.precision_at_10 == np.mean(np.argsort(best)[-10:] < 5)

  def entry(image, box, **more):
    return {"image_id": image, "category_id": 1, "bbox": box.tolist(), "area": 400, **more}

  listed = [entry(n, box, iscrowd=0) for n, boxes in objects.items() for box in boxes]
  coco = COCO()
  coco.dataset = {
    "info": {},
    "images": [{"id": n} for n in hits],
    "categories": [{"id": 1}],
    "annotations": [each | {"id": n} for n, each in enumerate(listed, 1)],
  }
  coco.createIndex()
  results = [entry(n, box, score=score) for n, each in hits.items() for score, box in each]
  judge = COCOeval(coco, coco.loadRes(results), "bbox")
  judge.params.iouThrs, judge.params.areaRng = np.array([0.5]), [[0, 1e9]]
  judge.evaluate()
  right = np.concatenate([image["dtMatches"][0] > 0 for image in judge.evalImgs])
  ranked = np.concatenate([image["dtScores"] for image in judge.evalImgs])
  expected = (
    average_precision_score(right, ranked) * right.sum() / len(listed) if right.any() else 0
  )
  assert np.isclose(found.box_ap, expected)


def test_the_real_networks_find_and_box_things(real_data, real_presets, tmp_path):
  for folder in ("images", "labels"):
    (tmp_path / folder).mkdir()
    for stem in ("0003", "0044", "0067"):
      (source,) = (real_data / "nyu" / folder).glob(f"{stem}.*")
      (tmp_path / folder / source.name).write_bytes(source.read_bytes())
  (tmp_path / "names.txt").write_bytes((real_data / "nyu/names.txt").read_bytes())
  index = cs.Index.build(tmp_path / "images", tmp_path / "my.index")
  photos = reading.read(reading.DataSpec(tmp_path)).photos
  assert [any(r.name == "toilet" for r in photo.regions) for photo in photos].count(True) == 1
  found = index.measure(cs.Query("toilet", like="sink"), tmp_path)
  assert found.search[:2] == (1, 1)
  assert found.name_alone.photo_ap == 1


def test_the_likes_do_not_displace_a_known_name_among_few_kinds(real_data, real_presets, tmp_path):
  """Among four kinds, nothing is near the likes but the likes themselves."""
  rows = [line.split(",") for line in (real_data / "flowers/tune.csv").read_text().splitlines()]
  names = {}
  for kind in ("sunflower", "black-eyed susan", "gazania", "rose"):
    for image in [image for image, name in rows if name == kind][:6]:
      names[image] = kind
      (tmp_path / image).write_bytes((real_data / "flowers/tune" / image).read_bytes())
  index = cs.Index.build(tmp_path, tmp_path / "my.index", preset="whole")
  hits = index.search("sunflower", like="black-eyed susan; gazania", top=6).hits
  assert [names[hit.photo.id] for hit in hits].count("sunflower") >= 5
