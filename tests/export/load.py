"""Prints, as JSON, what another program's loader sees in an export: python load.py LOADER FOLDER.

It runs in a process of its own, which may have another environment: Datumaro pins older versions
of Pillow and OpenCV, and Ultralytics changes both when it is imported.

A picture is [subset, file name, boxes], and a box is [category, x, y, width, height, redness], with
the share of its pixels that are red in the picture as the loader decoded it.
"""

import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path

MISSING = 77


def seen(subset, path, rgb, boxes):
  found = []
  for name, *corners in boxes:
    left, top, right, bottom = (round(float(value)) for value in corners)
    part = rgb[top:bottom, left:right]
    redness = ((part[..., 0] > 170) & (part[..., 1] < 70)).mean() if part.size else 0
    found.append([name, left, top, right - left, bottom - top, float(redness)])
  return [subset, Path(path).name, found]


def ultralytics_yolo(folder):
  from ultralytics.data import YOLODataset, utils

  data = utils.check_det_dataset(folder / "data.yaml", autodownload=False)
  for subset in ("train", "val"):
    dataset = YOLODataset(img_path=data[subset], data=data, augment=False)
    for number, label in enumerate(dataset.labels):
      dataset.imgsz = max(label["shape"])  # It would resize to any other.
      bgr, (height, width), _ = dataset.load_image(number)
      boxes = [
        [
          data["names"][int(category)],
          *((x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height),
        ]
        for [category], (x, y, w, h) in zip(label["cls"], label["bboxes"], strict=True)
      ]
      yield seen(subset, label["im_file"], bgr[..., ::-1], boxes)


def supervision_yolo(folder):
  from supervision import DetectionDataset

  for subset in ("train", "val"):
    places = (folder / "images" / subset, folder / "labels" / subset, folder / "data.yaml")
    yield from _of_supervision(subset, DetectionDataset.from_yolo(*map(str, places)))


def supervision_coco(folder):
  from supervision import DetectionDataset

  for subset in ("train", "val"):
    places = (folder / "images" / subset, folder / f"annotations/instances_{subset}.json")
    yield from _of_supervision(subset, DetectionDataset.from_coco(*map(str, places)))


def _of_supervision(subset, dataset):
  for path, bgr, found in dataset:
    names = (dataset.classes[number] for number in found.class_id)
    boxes = [[name, *corners] for name, corners in zip(names, found.xyxy, strict=True)]
    yield seen(subset, path, bgr[..., ::-1], boxes)


def datumaro_coco(folder):
  return _of_datumaro(folder, "coco_instances")


def datumaro_yolo(folder):
  return _of_datumaro(folder, "yolo")


def _of_datumaro(folder, format):
  import datumaro

  dataset = datumaro.Dataset.import_from(str(folder), format)
  names = dataset.categories()[datumaro.AnnotationType.label]
  for item in dataset:
    assert all(isinstance(each, datumaro.Bbox) for each in item.annotations), item.annotations
    boxes = [[names[each.label].name, *each.points] for each in item.annotations]
    yield seen(item.subset, item.media.path, item.media.data[..., ::-1], boxes)


def megadetector_validator(folder):
  from megadetector.postprocessing import validate_batch_results as validator

  results = validator.validate_batch_results(str(folder / "megadetector.json"))
  return results["validation_results"]["errors"] + results["validation_results"]["warnings"]


def refuse_the_network(event, _):
  if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
    print(f"A loader tried to use the network: {event}", file=sys.stderr, flush=True)
    os._exit(1)  # An exception could be caught.


def main(loader, folder):
  if not importlib.util.find_spec(loader.partition("_")[0]):
    sys.exit(MISSING)
  sys.addaudithook(refuse_the_network)
  with tempfile.TemporaryDirectory() as settings:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=settings)
    Path(settings, "Ultralytics").mkdir()
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # It would download them.
      Path(settings, "Ultralytics", font).touch()
    found = list(globals()[loader](Path(folder)))
  print(f"\n{json.dumps(found)}")


if __name__ == "__main__":
  main(*sys.argv[1:])
