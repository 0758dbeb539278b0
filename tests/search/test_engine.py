import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import average_precision_score

from comparative_sim.data.regions import Photo
from comparative_sim.search import engine, truth


def scored(number, boxes, scores, signature=None):
  return engine.Scored(Photo(str(number), None, 99, 99), str(number), signature, boxes, scores, ())


@given(st.integers(0, 1000), st.integers(1, 40))
def test_stopping_early_loses_no_hit_and_an_object_gives_one(seed, top):
  random = np.random.default_rng(seed)
  photos = [scored(n, random.integers(1, 40, (9, 4)), random.normal(size=9)) for n in range(12)]
  photos.sort(key=lambda each: -each.scores.max())
  everything = [p.score for each in photos for p in engine.of_detections(each.boxes, each.scores)]
  peaks = engine.best(photos, top, engine.of_detections)
  assert [peak.score for peak in peaks] == sorted(everything, reverse=True)[:top]
  for each in photos:
    boxes = [list(peak.box) for peak in peaks if peak.scored is each]
    assert len(boxes) < 2 or np.triu(mask.iou(boxes, boxes, [0] * len(boxes)), 1).max() <= 0.3


def test_frames_of_a_fixed_camera_are_no_copies(tmp_path, draw):
  empty = Image.open(draw(tmp_path / "empty.png", 0, (1600, 1200)))
  visited = empty.copy()
  ImageDraw.Draw(visited).ellipse((700, 500, 730, 525), "black")
  empty.resize((400, 300)).save(poor := io.BytesIO(), "JPEG", quality=40)
  pictures = [empty, Image.open(poor), visited, empty.convert("L").convert("RGB")]
  box = np.array([[0, 0, 9, 9]])
  photos = [
    scored(n, box, np.array([-n], float), engine.signature(p)) for n, p in enumerate(pictures)
  ]
  assert [peak.scored.digest for peak in engine.best(photos, 9, engine.of_detections)] == [*"023"]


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
  found = truth.measure(hits, objects)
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
